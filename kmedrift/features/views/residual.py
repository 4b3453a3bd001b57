"""Views of each column given the others. They see bad joins and unit errors that no column shows by itself."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from kmedrift import wording
from kmedrift.features.additive import AdditiveModel
from kmedrift.features.encoding import Rows
from kmedrift.features.variables import Variable
from kmedrift.features.views import describe
from kmedrift.features.views.base import Cause, Change, Contrast, ViewSet
from kmedrift.features.views.histogram import gaussian_gram, ordered_views, tail_cells
from kmedrift.stats.binning import Bins
from kmedrift.stats.deviance import NOTABLE, deviance
from kmedrift.stats.effect import Effect, Sides
from kmedrift.verdicts import KernelChoice

# Residuals are counted in whole steps, so that rounding errors are not compared.
STEPS = 2048  # in one standard deviation of the column
_EXACT = 0.01  # standard deviations: what is left of an exact relation is the model's own error
_FIT_ROWS = 8192
_CLARITY = {"ratio": 5.0, "outliers": 0.4, "typical": 0.3, "vague": 0.2}


@dataclass(frozen=True, eq=False)
class Residuals:
    variables: list[Variable]
    model: AdditiveModel
    bins: list[Bins]

    @classmethod
    def fit(cls, variables: list[Variable], ranked: list[int], sample: Rows) -> Residuals | None:
        model = AdditiveModel.fit(variables, ranked, sample.head(_FIT_ROWS))
        if model is None:
            return None
        return cls(
            variables, model, [Bins.fit(steps, 0.5, atoms=False, quantiles=24) for steps in _steps(model, sample)]
        )

    def sums(self, rows: Rows) -> list[np.ndarray]:
        return [rows.histogram(b(steps), len(b)) for b, steps in zip(self.bins, _steps(self.model, rows), strict=True)]

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        for position, (target, counts) in enumerate(zip(self.model.targets, sums, strict=True)):
            subject = (self.variables[target.index].name,)
            explain = partial(self._explain, position, sums)
            yield from ordered_views(
                "residual ", subject, counts[:-1], explain, prior=1.1 - min(target.noise, 1), rising=0.97
            )

    def effects(self, sums: list[np.ndarray], sides: Sides) -> Iterator[Effect]:
        for position, counts in enumerate(sums):
            yield self._effect(position, counts, sides)

    def kernels(self) -> Iterator[KernelChoice]:
        for target in {target.index: target for target in reversed(self.model.targets)}.values():
            columns = self._names((target.index, *target.parents[:5]))
            how = f"the first column given the others, by a pooled additive model (R² {1 - target.noise**2:.2f})"
            yield KernelChoice("residual", columns, None, how)

    def _effect(self, position: int, counts: np.ndarray, sides: Sides) -> Effect:
        # Nulls belong to the columns' own views.
        known = Sides(counts[:-1].sum(axis=0), sides.in_batch)
        return known.effect(counts[:-1], gaussian_gram(self.bins[position].centres, STEPS / 2)[:-1, :-1])

    def _explain(self, position: int, sums: list[np.ndarray], _: int, contrast: Contrast) -> Change | None:
        target, counts = self.model.targets[position], sums[position]
        reference, batch = contrast.sides.totals(counts[:-1])
        if not (reference.any() and batch.any()):
            return None
        name = self.variables[target.index].name
        parents = [each for each in self._names(target.parents) if each != name]
        verb = "implies" if len(parents) == 1 else "imply"
        implied = f"what {wording.listed(parents[:2])} {verb}" if parents else "what its other parts imply"
        story = self._story(position, reference, batch, implied, contrast)
        others = [i for i, other in enumerate(self.model.targets) if other.index in target.parents[:3]]
        return Change(
            (name, *parents[:2]),
            "relation",
            f"{name}: {story.text}",
            Cause.RELATION,
            story.strength,
            self._effect(position, counts, contrast.sides),
            moved_by=frozenset(self._names(target.movers)),
            clarity=_CLARITY[story.kind],
            rivals=lambda: (self._explain(other, sums, 0, contrast) for other in others),
            marks=lambda rows: np.append(story.bins, False)[self.bins[position](_steps(self.model, rows)[position])],
        )

    def _names(self, indexes: tuple[int, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.variables[index].name for index in indexes))

    def _story(
        self, position: int, reference: np.ndarray, batch: np.ndarray, implied: str, contrast: Contrast
    ) -> describe.Story:
        target, bins = self.model.targets[position], self.bins[position]
        cells = np.vstack([tail_cells(reference + batch), np.zeros(len(batch))])
        tails = deviance(cells @ reference, cells @ batch, reference.sum(), batch.sum())
        location, spread = describe.score_strengths(reference, batch)
        strength = max(float(tails.max()), location, spread)
        before, after = cells @ reference / reference.sum(), cells @ batch / batch.sum()
        # A tail that has multiplied is a fault in some rows, even when all rows moved a little as well.
        grown = np.where(after > 4 * before, tails, 0)
        stands_out = grown.max() >= max(NOTABLE, strength / 4)
        cell = int(grown.argmax() if stands_out else tails.argmax())
        before, after = before[cell], after[cell]
        story = partial(describe.Story, strength=strength, bins=cells[cell] > 0)
        far = f"rows far from {implied}: {wording.percent(before)} to {wording.percent(after)}"
        if target.unit is None:
            return story("vague", far if after > before else f"it follows {implied} in another way")
        if stands_out or (tails.max() >= 0.7 * strength and after > before):
            ratio = self._common_ratio(position, np.append(cells[cell] > 0, False), contrast.sample(1))
            if ratio and after > 2 * before:
                times = wording.two_digits(ratio)
                return story("ratio", f"{wording.percent(after - before)} of rows are about {times} times {implied}")
            return story("outliers", far)
        values = bins.centres * target.unit / STEPS
        quartiles = [describe.quantiles(values, side, (0.25, 0.5, 0.75)) for side in (reference, batch)]
        scale = (target.noise + 1 / STEPS) * target.unit
        if location >= spread:
            gap = quartiles[1][1] - quartiles[0][1]
            side = "above" if gap > 0 else "below"
            return story("typical", f"typically {wording.number(abs(gap), scale)} {side} {implied}")
        widths = [wording.number((side[2] - side[0]) / 2, scale) for side in quartiles]
        return story("typical", f"its typical distance from {implied} went from {widths[0]} to {widths[1]}")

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


def _steps(model: AdditiveModel, rows: Rows) -> np.ndarray:
    residuals = model.residuals(rows)
    residuals *= np.abs(residuals) > _EXACT
    residuals *= STEPS
    return np.rint(residuals, out=residuals)
