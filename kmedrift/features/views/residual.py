"""Views of each column given the others. They see bad joins and unit errors that no column shows by itself."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from kmedrift.features.additive import AdditiveModel
from kmedrift.features.encoding import Rows
from kmedrift.features.variables import NumberVariable, Variable
from kmedrift.features.views import describe
from kmedrift.features.views.base import (
    Binned,
    Change,
    Contrast,
    Family,
    Form,
    Lens,
    Scope,
    Story,
    ViewAspect,
    ViewSet,
)
from kmedrift.features.views.histogram import OrderedAspects, gaussian_gram, tail_cells, witness_features
from kmedrift.features.views.pooled import MODEL_ROWS, Pooled
from kmedrift.stats.binning import Bins
from kmedrift.stats.deviance import NOTABLE, deviance
from kmedrift.stats.effect import Effect, Sides
from kmedrift.tables.columns import Numbers
from kmedrift.verdicts import Figures, Finding, FindingKind, KernelChoice, Measure

# Residuals are counted in whole steps, so that rounding errors are not compared.
STEPS = 2048  # in one standard deviation of the column
_EXACT = 0.01  # standard deviations: what is left of an exact relation is the model's own error
_ASPECTS = OrderedAspects(
    ViewAspect("residual location", Form.SCORE, 0.7),
    ViewAspect("residual spread", Form.SCORE, 0.8),
    ViewAspect("residual tail", Form.CELL, 4.0, rising=0.97),
)


@dataclass(frozen=True, eq=False)
class Residuals(Family):
    variables: list[Variable]
    model: AdditiveModel
    bins: list[Bins]

    @classmethod
    def fit(cls, pooled: Pooled) -> Iterator[Self]:
        if model := pooled.additive:
            bins = [Bins.fit(steps, 0.5, atoms=False, quantiles=24) for steps in _steps(model, pooled.rows)]
            yield cls(pooled.variables, model, bins)

    def sums(self, rows: Rows) -> list[np.ndarray]:
        return [rows.histogram(b(steps), len(b)) for b, steps in zip(self.bins, _steps(self.model, rows), strict=True)]

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        for position, (target, counts) in enumerate(zip(self.model.targets, sums, strict=True)):
            subject = (self.variables[target.index].name,)
            explain = partial(self._explain, position, sums)
            yield from _ASPECTS.views(subject, counts[:-1], explain, prior=1.1 - min(target.noise, 1))

    def effects(self, sums: list[np.ndarray], sides: Sides) -> Iterator[Effect]:
        for position, counts in enumerate(sums):
            yield self._effect(position, counts, sides)

    def kernels(self) -> Iterator[KernelChoice]:
        for target in {target.index: target for target in reversed(self.model.targets)}.values():
            columns = self._names((target.index, *target.parents[:5]))
            how = f"the first column given the others, by a pooled additive model (R² {1 - target.noise**2:.2f})"
            yield KernelChoice("residual", columns, None, how)

    @staticmethod
    def lenses(finding: Finding, pooled: Pooled) -> Iterator[Lens]:
        """A fault that is told by its column alone may show in more rows against the columns that predict it."""
        name, variables = finding.columns[0], pooled.variables
        is_alone = len(finding.columns) == 1 and finding.kind is not FindingKind.NULLS and variables[0].aspect is None
        if finding.kind is not FindingKind.RELATION and not is_alone:
            return
        varying = [
            index
            for index, variable in enumerate(variables)
            if np.count_nonzero(variable.counts[:-1]) > 1 and not variable.is_form
        ]
        if model := AdditiveModel.fit(variables, varying, pooled.rows.head(MODEL_ROWS)):
            for position, target in enumerate(model.targets):
                if variables[target.index].name == name:
                    yield _lens(model, position, pooled)

    def _effect(self, position: int, counts: np.ndarray, sides: Sides) -> Effect:
        # Nulls belong to the columns' own views.
        known = Sides(counts[:-1].sum(axis=0), sides.in_batch)
        return known.effect(counts[:-1], gaussian_gram(self.bins[position].centres, STEPS / 2)[:-1, :-1])

    def _explain(self, position: int, sums: list[np.ndarray], _: int, contrast: Contrast) -> Change | None:
        target, counts, sides = self.model.targets[position], sums[position], contrast.sides
        story = self._story(position, *sides.totals(counts), lambda: contrast.sample(1))
        if story is None:
            return None

        def bins(rows: Rows) -> np.ndarray:
            return self.bins[position](_steps(self.model, rows)[position])

        def retold(reference: Rows, batch: Rows) -> Story | None:
            before, after = (np.bincount(bins(rows), minlength=len(counts)) for rows in (reference, batch))
            return self._story(position, before, after, lambda: batch)

        # Rows that break a tight relation may still be near it in the column's own standard deviations.
        effects = self._effect(position, counts, sides), sides.effect(story.bins[None] @ counts)
        others = [i for i, other in enumerate(self.model.targets) if other.index in target.parents[:3]]
        figures = story.figures
        return Change(
            self._names((target.index, *target.parents))[:3],
            story.kind,
            figures,
            Scope.RELATION,
            story.strength,
            max(effects, key=lambda each: each.squared),
            moved_by=frozenset(self._names(target.movers)),
            clarity=5.0
            if figures.factor
            else 0.2
            if target.unit is None
            else 0.3 + 0.1 * (figures.measure is Measure.SHARE),
            rivals=lambda: (self._explain(other, sums, 0, contrast) for other in others),
            marks=lambda rows: story.bins[bins(rows)],
            retold=retold,
        )

    def _names(self, indexes: tuple[int, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.variables[index].name for index in indexes))

    def _story(
        self, position: int, whole_reference: np.ndarray, whole_batch: np.ndarray, sample: Callable[[], Rows]
    ) -> Story | None:
        """From each side's histogram, with its null bin, and a `sample` of the batch."""
        target, reference, batch = self.model.targets[position], whole_reference[:-1], whole_batch[:-1]
        if not (reference.any() and batch.any()):
            return None
        cells = np.vstack([tail_cells(reference + batch), np.zeros(len(batch))])
        tails = deviance(cells @ reference, cells @ batch, reference.sum(), batch.sum())
        location, spread = describe.score_strengths(reference, batch)
        strength = max(float(tails.max()), location, spread)
        before, after = cells @ reference / reference.sum(), cells @ batch / batch.sum()
        # A tail that has multiplied is a fault in some rows, even when all rows moved a little as well.
        grown = np.where(after > 4 * before, tails, 0)
        stands_out = grown.max() >= max(NOTABLE, strength / 4)
        cell = int(grown.argmax() if stands_out else tails.argmax())
        before, after, far = before[cell], after[cell], np.append(cells[cell] > 0, False)
        figures = describe.share(whole_reference, whole_batch, far)
        if target.unit is None:
            return Story(FindingKind.RELATION, figures, strength, far)
        values, unit = self.bins[position].centres * target.unit / STEPS, self.model.numbers[target.index].unit
        old, new = (describe.quantiles(values, side, (0.1, 0.25, 0.5, 0.75, 0.9)) for side in (reference, batch))
        widths = float(old[3] - old[1]) / 2, float(new[3] - new[1]) / 2
        all_moved = max((new - old).min(), (old - new).min()) > 0.9 * widths[0]
        if not all_moved and (stands_out or (tails.max() >= 0.7 * strength and after > before)):
            if after > 2 * before:
                figures = replace(figures, factor=self._common_ratio(position, far, sample()))
        elif (all_moved or location >= spread) and old[2] != new[2]:
            figures = Figures(Measure.OFFSET, float(old[2]), float(new[2]), unit=unit)
        elif widths[0] != widths[1]:
            figures = Figures(Measure.DISTANCE, *widths, unit=unit)
        return Story(FindingKind.RELATION, figures, strength, far)

    def _common_ratio(self, position: int, cell: np.ndarray, sample: Rows) -> float | None:
        """Value over prediction in the batch's outlying rows, if they agree on it, as after a change of unit."""
        target = self.model.targets[position]
        variable = self.model.numbers[target.index]
        steps = _steps(self.model, sample)[position]
        outlying = cell[self.bins[position](steps)]
        if outlying.sum() < 5 or target.unit is None:
            return None
        standard = sample.standard[target.index]
        with np.errstate(all="ignore"):
            predicted = variable.in_own_units(variable.bounded(standard)) - steps * np.float64(target.unit / STEPS)
            ratios = variable.in_own_units(standard) / predicted
            # The faulty rows pulled the model their way, which shows in the ratio of the others.
            others = ratios[~outlying & np.isfinite(ratios)]
            bias = np.median(others) if len(others) else 1
            low, ratio, high = np.quantile(ratios[outlying], (0.3, 0.5, 0.7)) / bias
        if not 0 < low <= high < np.inf or abs(ratio - 1) < 0.05:
            return None
        return float(ratio) if np.log(high / low) < 0.35 * min(abs(np.log(ratio)), 1) else None


def _lens(model: AdditiveModel, position: int, pooled: Pooled) -> Binned:
    target = model.targets[position]
    variable = pooled.variables[target.index]

    def residuals(rows: Rows) -> np.ndarray:
        return np.round(model.residuals(rows)[position], 3)  # an exact relation leaves only rounding

    def implied(rows: Rows) -> np.ndarray:
        assert isinstance(variable, NumberVariable)
        value = variable.in_own_units(variable.bounded(rows.standard[target.index]))
        return value - model.residuals(rows)[position].astype("float64") * target.unit

    scalar = NumberVariable.fit(variable.name, [Numbers(residuals(pooled.rows))])
    return Binned(
        lambda rows: scalar.bins(scalar.standardise(residuals(rows))),
        witness_features(scalar),
        implied if target.unit is not None and variable.aspect is None else None,
        tuple(dict.fromkeys(pooled.variables[index].name for index in target.parents)),
    )


def _steps(model: AdditiveModel, rows: Rows) -> np.ndarray:
    residuals = model.residuals(rows)
    residuals *= np.abs(residuals) > _EXACT
    residuals *= STEPS
    return np.rint(residuals, out=residuals)
