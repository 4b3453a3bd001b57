"""Views of each column by itself: location, spread, shape, tails, single values and levels, and nulls."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from kmedrift.features.encoding import Rows
from kmedrift.features.variables import FEW_VALUES, LevelVariable, NumberVariable, Variable
from kmedrift.features.views import describe
from kmedrift.features.views.base import (
    Binned,
    Change,
    Contrast,
    Explain,
    Family,
    Form,
    Lens,
    Scope,
    Story,
    ViewAspect,
    ViewSet,
    even,
    tilted,
)
from kmedrift.features.views.histogram import OrderedAspects, countable, gaussian_gram, witness_features
from kmedrift.features.views.pooled import Pooled
from kmedrift.stats.deviance import NOTABLE
from kmedrift.stats.effect import Effect, Sides
from kmedrift.verdicts import Condition, Finding, FindingKind, KernelChoice

NULLS = ViewAspect("nulls", Form.CELL, 2.0, rising=0.85)
_ORDERED = OrderedAspects(
    ViewAspect("location", Form.SCORE, 1.3, breadth=0.04),
    ViewAspect("spread", Form.SCORE, 0.5),
    ViewAspect("tail", Form.CELL, 0.8, rising=0.75),
    ViewAspect("shape", Form.KERNEL, 0.6, is_fine=True),
)
_LEVEL = ViewAspect("level", Form.CELL, 3.0, rising=0.7)
_RARE_LEVEL = ViewAspect("rare level", Form.CELL, 2.5, rising=0.9)
_VALUE = ViewAspect("value", Form.CELL, 2.5, rising=0.95)
_UNUSUAL_VALUES = ViewAspect("unusual values", Form.CELL, 0.25, rising=0.9)
_MIX = ViewAspect("mix", Form.KERNEL, 0.5)
_RARE = 0.02


@dataclass(frozen=True, eq=False)
class Marginals(Family):
    variables: list[Variable]

    @classmethod
    def fit(cls, pooled: Pooled) -> Iterator[Self]:
        yield cls(pooled.variables)

    def sums(self, rows: Rows) -> list[np.ndarray]:
        nothing = np.zeros((0, rows.n_blocks))
        return [
            nothing if v.is_form else rows.histogram(bins, len(v.counts))
            for v, bins in zip(self.variables, rows.bins, strict=True)
        ]

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        for index, (variable, counts) in enumerate(zip(self.variables, sums, strict=True)):
            if variable.is_form:
                continue
            subject = (variable.name,)
            totals = counts.sum(axis=1)
            is_first = index == 0 or self.variables[index - 1].name != variable.name
            if 0 < totals[-1] < totals.sum() and is_first:
                yield ViewSet(NULLS, subject, counts[-1:], even(1), partial(_explain_nulls, index, counts))
            if np.count_nonzero(totals[:-1]) < 2:
                continue
            explain = partial(explain_values, index, counts)
            if isinstance(variable, NumberVariable):
                yield from _ORDERED.views(subject, counts[:-1], explain)
            yield from _cell_views(variable, counts[:-1], totals[:-1], explain)

    def effects(self, sums: list[np.ndarray], sides: Sides) -> Iterator[Effect]:
        for variable, counts in zip(self.variables, sums, strict=True):
            if not variable.is_form:
                yield effect_of(variable, counts, sides)

    def kernels(self) -> Iterator[KernelChoice]:
        for variable in (each for each in self.variables if not each.is_form):
            columns = (variable.name,)
            if isinstance(variable, LevelVariable):
                yield KernelChoice("delta", columns, None, f"{len(variable.labels)} pooled levels, the rest, and null")
            elif variable.aspect is None and np.count_nonzero(variable.counts[:-1]) < 2:
                yield KernelChoice("delta", columns, None, "one value or none, and null")
            elif variable.aspect is None:
                how = f"{len(variable.counts) - 1} bins at pooled quantiles, tails and frequent values"
                yield KernelChoice("rank", columns, _spread(variable.centres, variable.counts[:-1]), how)

    @staticmethod
    def lenses(finding: Finding, pooled: Pooled) -> Iterator[Lens]:
        variable = pooled.variables[0]
        if (
            len(finding.columns) == 1
            and finding.kind is not FindingKind.NULLS
            and not any(each.aspect for each in pooled.variables if each.name == variable.name)
        ):
            yield Binned(lambda rows: rows.bins[0], witness_features(variable))


def _cell_views(variable: Variable, counts: np.ndarray, totals: np.ndarray, explain: Explain) -> Iterator[ViewSet]:
    subject = (variable.name,)
    single = variable.bins.is_atom if isinstance(variable, NumberVariable) else np.ones(len(totals), bool)
    cells = single & countable(totals)
    if not cells.any():
        return
    share = totals / totals.sum()
    if isinstance(variable, LevelVariable) or np.count_nonzero(totals) <= FEW_VALUES:
        if (common := cells & (share >= _RARE)).any():
            prior = np.sqrt(share[common])
            yield ViewSet(_LEVEL, subject, counts[common], prior / prior.sum(), explain)
        if (rare := cells & (share < _RARE)).any():
            yield ViewSet(_RARE_LEVEL, subject, counts[rare], even(int(rare.sum())), explain)
    else:
        yield ViewSet(_VALUE, subject, counts[cells], tilted(even(int(cells.sum())), _peaks(totals[cells])), explain)
        if 0 < share[~single].sum() < 0.5:
            unusual = counts[~single].sum(axis=0, keepdims=True)
            yield ViewSet(_UNUSUAL_VALUES, subject, unusual, even(1), explain)
    if cells.sum() > 2 and share[cells].sum() > 0.5:
        # Between Pearson's chi-squared, which weighs all cells alike, and the delta kernel.
        weights = np.sqrt(share[cells])[None].astype("float32")
        yield ViewSet(_MIX, subject, counts[cells], even(1), explain, weights)


def _peaks(counts: np.ndarray) -> np.ndarray:
    """In standard errors, how far each frequent value rises above the two on either side of it."""
    if len(counts) < 3:
        return np.zeros(len(counts))
    roots = 2 * np.sqrt(counts)  # of variance 1
    around = np.convolve(np.pad(roots, 2, "reflect"), [0.25, 0.25, 0, 0.25, 0.25], "valid")
    return np.maximum(roots - around, 0) / np.sqrt(1.25)


def _explain_nulls(index: int, counts: np.ndarray, _: int, contrast: Contrast) -> Change:
    name = contrast.variables[index].name
    tell = partial(describe.of_nulls, rows=Condition(name, is_null=True))
    effect = contrast.sides.effect(np.stack([counts[:-1].sum(axis=0), counts[-1]]))
    return _change(name, index, tell(*contrast.sides.totals(counts)), effect, tell)


def explain_values(
    index: int,
    counts: np.ndarray,
    _: int,
    contrast: Contrast,
    story_of: Callable[..., Story | None] = describe.of_values,
) -> Change | None:
    variable, sides = contrast.variables[index], contrast.sides
    reference, batch = sides.totals(counts)
    tell = partial(story_of, variable=variable)
    story = tell(reference, batch)
    if story is None or story.strength < min(NOTABLE, describe.of_nulls(reference, batch, "").strength):
        return None  # nulls took a share from every value
    gram = _gram(variable, counts, sides)
    # A fault in a few rows is lost in the noise of the whole column, but not in that of their nearness to it.
    near = (story.bins if gram is None else gram[story.bins].max(axis=0, initial=0))[None].astype("float64")
    effect = max(sides.effect(counts, gram), sides.effect(near @ counts), key=lambda each: each.squared)
    return _change(variable.name, index, story, effect, tell)


def _change(
    name: str, index: int, story: Story, effect: Effect, tell: Callable[[np.ndarray, np.ndarray], Story | None]
) -> Change:
    return Change(
        (name,),
        story.kind,
        story.figures,
        Scope.COLUMN,
        story.strength,
        effect,
        marks=lambda rows: story.bins[rows.bins[index]],
        retold=lambda *sides: tell(*(np.bincount(rows.bins[index], minlength=len(story.bins)) for rows in sides)),
    )


def effect_of(variable: Variable, counts: np.ndarray, sides: Sides) -> Effect:
    return sides.effect(counts, _gram(variable, counts, sides))


def _gram(variable: Variable, counts: np.ndarray, sides: Sides) -> np.ndarray | None:
    """The kernel of a column's effect size: Gaussian for a number, and otherwise the identity."""
    if isinstance(variable, LevelVariable):
        return None
    # The reference sets the width, so that effect sizes compare from one batch to the next.
    reference = sides.totals(counts)[0][:-1]
    centres = variable.centres
    width = _spread(centres, reference) or abs(centres[reference.argmax()]) or variable.scale
    return gaussian_gram(centres, width)


def _spread(centres: np.ndarray, counts: np.ndarray) -> float:
    """The mean absolute deviation, in which the outermost 1% at each end has no leverage."""
    low, middle, high = describe.quantiles(centres, counts, (0.01, 0.5, 0.99))
    if low == high:
        low, high = centres[0], centres[-1]
    if np.count_nonzero(counts) < 2:
        return 0.0
    return float(np.abs(np.clip(centres, low, high) - middle) @ (counts / counts.sum()))
