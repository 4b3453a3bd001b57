"""Views of many small changes at once: linear kernels on all columns, and on each vector column."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from kmedrift.drift import wording
from kmedrift.drift.encoding import Rows
from kmedrift.drift.vectors import VectorAxes
from kmedrift.drift.views.base import Cause, Change, Contrast, Form, ViewSet, even
from kmedrift.drift.views.scores import Score, evaluate
from kmedrift.results import KernelChoice
from kmedrift.stats.effect import Effect, Sides

_MOST_TO_ROTATE = 512


@dataclass(frozen=True, eq=False)
class TableMeans:
    """Its sums are the columns' histograms, so it shares them with the marginal views."""

    locations: list[Score]
    spreads: list[Score]
    axes: np.ndarray | None
    variances: np.ndarray

    @classmethod
    def fit(cls, scores: list[Score], sample: Rows) -> TableMeans:
        locations, spreads = ([score for score in scores if score.order == order] for order in (1, 2))
        if not 1 < len(locations) <= _MOST_TO_ROTATE:
            return cls(locations, spreads, None, np.ones(len(locations)))
        values = evaluate(locations, sample)
        variances, axes = np.linalg.eigh(values @ values.T / np.float32(len(sample)))
        kept = np.flatnonzero(variances > 1e-3)[::-1]
        return cls(locations, spreads, axes.T[kept], variances[kept])

    def views(self, histograms: list[np.ndarray]) -> Iterator[ViewSet]:
        for aspect, scores in ("locations", self.locations), ("spreads", self.spreads):
            if len(scores) < 2:
                continue
            sums = np.stack([score.table @ histograms[score.index] for score in scores])
            explain = partial(_explain_table, aspect, scores, sums)
            if aspect == "locations" and self.axes is not None:
                yield _linear_views("all locations", (), self.axes @ sums, self.variances, explain)
            else:
                yield ViewSet(
                    f"all {aspect}", (), Form.KERNEL, sums, even(1), explain, np.ones((1, len(sums)), "float32")
                )
            # A common gain or offset moves every measurement the same way.
            if sum(numeric := [score.level is None for score in scores]) > 1:
                yield ViewSet("common move", (), Form.SCORE, sums[numeric].sum(axis=0)[None], even(1), explain)


@dataclass(frozen=True, eq=False)
class VectorMean:
    name: str
    axes: VectorAxes

    def sums(self, rows: Rows) -> list[np.ndarray]:
        return [rows.block_sums(self.axes.centred(rows.vectors[self.name])[0].T)]

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        scale = np.sqrt(self.axes.variances.sum())
        rotated = self.axes.axes @ sums[0] / scale
        yield _linear_views("vector mean", (self.name,), rotated, self.axes.variances, partial(self._explain, sums))

    def effects(self, sums: list[np.ndarray], sides: Sides) -> Iterator[Effect]:
        # The linear kernel, scaled so that vectors within twice the typical distance from the mean stay within 1.
        yield sides.effect(sums[0] / (2 * np.sqrt(self.axes.variances.sum())))

    def kernels(self) -> Iterator[KernelChoice]:
        yield KernelChoice("linear", (self.name,), None, f"plain and whitened, on {len(self.axes.axes)} pooled axes")

    def _explain(self, sums: list[np.ndarray], _: int, contrast: Contrast) -> Change:
        effect = next(self.effects(sums, contrast.sides))
        text = (
            f"{self.name}: the mean vector moved by {wording.percent(min(2 * effect.size, 1))} of the vectors' spread"
        )
        rows = contrast.sides.totals(contrast.sides.rows)
        strength = 2 * effect.squared * rows[0] * rows[1] / sum(rows)
        return Change((self.name,), "shift", text, Cause.COLUMN, strength, effect)


def _linear_views(
    aspect: str,
    subject: tuple[str, ...],
    sums: np.ndarray,
    variances: np.ndarray,
    explain: Callable[[int, Contrast], Change],
) -> ViewSet:
    """The plain linear kernel, and one that whitens all but the faintest axes."""
    relative = variances / variances.mean()
    weights = np.stack([relative, relative / (relative + 0.02)]).astype("float32")
    return ViewSet(aspect, subject, Form.KERNEL, sums, even(2), explain, weights)


def _explain_table(aspect: str, scores: list[Score], sums: np.ndarray, _: int, contrast: Contrast) -> Change:
    reference, batch = contrast.sides.means(sums)
    moves = batch - reference
    names = tuple(dict.fromkeys(scores[i].variable.name for i in np.argsort(-np.abs(moves))))
    size = np.sqrt(np.square(moves).mean())
    text = f"the {aspect} of many columns moved a little ({size:.2g} standard units), most of all {wording.listed(names[:3])}"
    effect = contrast.sides.effect(sums / np.sqrt(sum(np.square(score.table).max() for score in scores)))
    return Change(names[:3], "shift" if aspect == "locations" else "spread", text, Cause.TABLE, 0.0, effect)
