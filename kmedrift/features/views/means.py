"""Views of many small changes at once: linear kernels on all columns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from kmedrift.features.views.base import (
    Change,
    Contrast,
    Explain,
    Form,
    Scope,
    ViewAspect,
    ViewSet,
    even,
)
from kmedrift.features.views.marginal import explain_values
from kmedrift.features.views.pooled import Pooled
from kmedrift.features.views.scores import Score, evaluate
from kmedrift.verdicts import Figures, FindingKind, Measure

_LOCATIONS = ViewAspect("all locations", Form.KERNEL, 1.0, breadth=0.12)
_SPREADS = ViewAspect("all spreads", Form.KERNEL, 0.15)
_COMMON_MOVE = ViewAspect("common move", Form.SCORE, 0.25)
_MAX_TO_ROTATE = 512


@dataclass(frozen=True, eq=False)
class TableMeans:
    """Its sums are the columns' histograms, so it shares them with the marginal views."""

    locations: list[Score]
    spreads: list[Score]
    axes: np.ndarray | None
    variances: np.ndarray

    @classmethod
    def fit(cls, pooled: Pooled) -> TableMeans:
        locations, spreads = ([score for score in pooled.scores if score.order == order] for order in (1, 2))
        if not 1 < len(locations) <= _MAX_TO_ROTATE:
            return cls(locations, spreads, None, np.ones(len(locations)))
        values = evaluate(locations, pooled.few)
        variances, axes = np.linalg.eigh(values @ values.T / np.float32(len(pooled.few)))
        kept = np.flatnonzero(variances > 1e-3)[::-1]
        return cls(locations, spreads, axes.T[kept], variances[kept])

    def views(self, histograms: list[np.ndarray]) -> Iterator[ViewSet]:
        for aspect, scores in (_LOCATIONS, self.locations), (_SPREADS, self.spreads):
            if len(scores) < 2:
                continue
            sums = np.stack([score.table @ histograms[score.index] for score in scores])
            explain = partial(_explain_table, aspect, scores, sums, histograms)
            if aspect is _LOCATIONS and self.axes is not None:
                yield linear_views(aspect, (), self.axes @ sums, self.variances, explain, whitened=0.15)
            else:
                yield ViewSet(aspect, (), sums, even(1), explain, np.ones((1, len(sums)), "float32"))
            # A common gain or offset moves every measurement the same way.
            if sum(numeric := [score.level is None for score in scores]) > 1:
                yield ViewSet(_COMMON_MOVE, (), sums[numeric].sum(axis=0)[None], even(1), explain)


def linear_views(
    aspect: ViewAspect,
    subject: tuple[str, ...],
    sums: np.ndarray,
    variances: np.ndarray,
    explain: Explain,
    whitened: float = 0.5,
) -> ViewSet:
    """The plain linear kernel, and with a share of the prior one that whitens all but the faintest axes."""
    relative = variances / variances.mean()
    weights = np.stack([relative, relative / (relative + 0.02)]).astype("float32")
    return ViewSet(aspect, subject, sums, np.array([1 - whitened, whitened]), explain, weights)


def _explain_table(
    aspect: ViewAspect, scores: list[Score], sums: np.ndarray, histograms: list[np.ndarray], _: int, contrast: Contrast
) -> Change | None:
    reference, batch = contrast.sides.means(sums)
    moves = batch - reference
    shares = np.bincount([score.index for score in scores], np.square(moves))
    if shares.max() > 0.7 * shares.sum():
        return explain_values(int(shares.argmax()), histograms[shares.argmax()], 0, contrast)
    names = tuple(dict.fromkeys(scores[i].variable.name for i in np.argsort(-np.abs(moves))))
    kind, noun = (FindingKind.SHIFT, "locations") if aspect is _LOCATIONS else (FindingKind.SPREAD, "spreads")
    what = f"it moved most, but the {noun} of all {len(names):,} columns moved by an average of"
    figures = Figures(
        Measure.DISTANCE, None, float(np.sqrt(np.square(moves).mean())), what=what, unit="standard deviations"
    )
    effect = contrast.sides.effect(sums / np.sqrt(sum(np.square(score.table).max() for score in scores)))
    return Change(names[:3], kind, figures, Scope.TABLE, 0.0, effect)
