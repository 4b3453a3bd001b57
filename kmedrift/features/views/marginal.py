"""Views of each column by itself: location, spread, shape, tails, single values and levels, and nulls."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from kmedrift.features.encoding import Rows
from kmedrift.features.variables import FEW_VALUES, LevelVariable, NumberVariable, Variable
from kmedrift.features.views import describe
from kmedrift.features.views.base import Cause, Change, Contrast, Form, ViewSet, even
from kmedrift.features.views.histogram import countable, gaussian_gram, ordered_views
from kmedrift.stats.deviance import NOTABLE
from kmedrift.stats.effect import Effect, Sides
from kmedrift.verdicts import KernelChoice

_RARE = 0.02


@dataclass(frozen=True, eq=False)
class Marginals:
    variables: list[Variable]

    def sums(self, rows: Rows) -> list[np.ndarray]:
        return [rows.histogram(bins, len(v.counts)) for v, bins in zip(self.variables, rows.bins, strict=True)]

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        for index, (variable, counts) in enumerate(zip(self.variables, sums, strict=True)):
            subject = (variable.name,)
            totals = counts.sum(axis=1)
            aspect = variable.aspect if isinstance(variable, NumberVariable) else None
            if 0 < totals[-1] < totals.sum() and aspect in (None, "length"):
                of_nulls = partial(_explain_nulls, index, counts)
                yield ViewSet("nulls", subject, Form.CELL, counts[-1:], even(1), of_nulls, rising=0.85)
            if np.count_nonzero(totals[:-1]) < 2:
                continue
            explain = partial(explain_values, index, counts)
            if isinstance(variable, NumberVariable):
                yield from ordered_views("", subject, counts[:-1], explain)
            yield from _cell_views(variable, counts[:-1], totals[:-1], explain)

    def effects(self, sums: list[np.ndarray], sides: Sides) -> Iterator[Effect]:
        for variable, counts in zip(self.variables, sums, strict=True):
            yield sides.effect(counts, _gram(variable, counts, sides))

    def kernels(self) -> Iterator[KernelChoice]:
        for variable in self.variables:
            columns = (variable.name,)
            if isinstance(variable, LevelVariable):
                yield KernelChoice("delta", columns, None, f"{len(variable.labels)} pooled levels, the rest, and null")
            elif variable.aspect is None and np.count_nonzero(variable.counts[:-1]) < 2:
                yield KernelChoice("delta", columns, None, "one value or none, and null")
            elif variable.aspect is None:
                how = f"{len(variable.counts) - 1} bins at pooled quantiles, tails and frequent values"
                yield KernelChoice("rank", columns, _spread(variable.centres, variable.counts[:-1]), how)


def _cell_views(variable: Variable, counts: np.ndarray, totals: np.ndarray, explain: partial) -> Iterator[ViewSet]:
    subject = (variable.name,)
    single = variable.bins.is_atom if isinstance(variable, NumberVariable) else np.ones(len(totals), bool)
    cells = single & countable(totals)
    if not cells.any():
        return
    share = totals / totals.sum()
    if isinstance(variable, LevelVariable) or np.count_nonzero(totals) <= FEW_VALUES:
        if (common := cells & (share >= _RARE)).any():
            prior = np.sqrt(share[common])
            yield ViewSet("level", subject, Form.CELL, counts[common], prior / prior.sum(), explain, rising=0.7)
        if (rare := cells & (share < _RARE)).any():
            yield ViewSet("rare level", subject, Form.CELL, counts[rare], even(int(rare.sum())), explain, rising=0.9)
    else:
        yield ViewSet("value", subject, Form.CELL, counts[cells], even(int(cells.sum())), explain, rising=0.95)
        if 0 < share[~single].sum() < 0.5:
            unusual = counts[~single].sum(axis=0, keepdims=True)
            yield ViewSet("unusual values", subject, Form.CELL, unusual, even(1), explain, rising=0.9)
    if cells.sum() > 2 and share[cells].sum() > 0.5:
        # Between Pearson's chi-squared, which weighs all cells alike, and the delta kernel.
        weights = np.sqrt(share[cells])[None].astype("float32")
        yield ViewSet("mix", subject, Form.KERNEL, counts[cells], even(1), explain, weights)


def _explain_nulls(index: int, counts: np.ndarray, _: int, contrast: Contrast) -> Change:
    name = contrast.variables[index].name
    split = np.stack([counts[:-1].sum(axis=0), counts[-1]])
    story = describe.of_nulls(*contrast.sides.totals(split))
    return Change(
        (name,),
        story.kind,
        f"{name}: {story.text}",
        Cause.COLUMN,
        story.strength,
        contrast.sides.effect(split),
        marks=lambda rows: rows.bins[index] == len(counts) - 1,
    )


def explain_values(index: int, counts: np.ndarray, _: int, contrast: Contrast) -> Change | None:
    variable = contrast.variables[index]
    reference, batch = contrast.sides.totals(counts)
    if not (reference[:-1].any() and batch[:-1].any()):
        return None
    subject = variable.name
    if isinstance(variable, LevelVariable):
        story = describe.of_levels(reference[:-1], batch[:-1], variable.labels)
    else:
        story = describe.of_numbers(reference[:-1], batch[:-1], variable)
        subject += f" ({variable.aspect})" if variable.aspect else ""
    nulls = describe.of_nulls(*([side[:-1].sum(), side[-1]] for side in (reference, batch)))
    if story.strength < min(NOTABLE, nulls.strength):
        return None  # nulls took a share from every value
    gram, marked = _gram(variable, counts, contrast.sides), np.append(story.bins, False)
    # A fault in a few rows is lost in the noise of the whole column, but not in that of their nearness to it.
    near = (marked if gram is None else gram[marked].max(axis=0, initial=0))[None].astype("float64")
    return Change(
        (variable.name,),
        story.kind,
        f"{subject}: {story.text}",
        Cause.COLUMN,
        story.strength,
        max(contrast.sides.effect(counts, gram), contrast.sides.effect(near @ counts), key=lambda each: each.squared),
        marks=lambda rows: marked[rows.bins[index]],
    )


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
