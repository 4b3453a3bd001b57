"""Views of many small changes at once: linear kernels on all columns."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from kmedrift import wording
from kmedrift.features.encoding import Rows
from kmedrift.features.views.base import Cause, Change, Contrast, Form, ViewSet, even
from kmedrift.features.views.marginal import explain_values
from kmedrift.features.views.scores import Score, evaluate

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
            explain = partial(_explain_table, aspect, scores, sums, histograms)
            if aspect == "locations" and self.axes is not None:
                yield linear_views("all locations", (), self.axes @ sums, self.variances, explain)
            else:
                yield ViewSet(
                    f"all {aspect}", (), Form.KERNEL, sums, even(1), explain, np.ones((1, len(sums)), "float32")
                )
            # A common gain or offset moves every measurement the same way.
            if sum(numeric := [score.level is None for score in scores]) > 1:
                yield ViewSet("common move", (), Form.SCORE, sums[numeric].sum(axis=0)[None], even(1), explain)


def linear_views(
    aspect: str,
    subject: tuple[str, ...],
    sums: np.ndarray,
    variances: np.ndarray,
    explain: Callable[[int, Contrast], Change | None],
) -> ViewSet:
    """The plain linear kernel, and one that whitens all but the faintest axes."""
    relative = variances / variances.mean()
    weights = np.stack([relative, relative / (relative + 0.02)]).astype("float32")
    return ViewSet(aspect, subject, Form.KERNEL, sums, even(2), explain, weights)


def _explain_table(
    aspect: str, scores: list[Score], sums: np.ndarray, histograms: list[np.ndarray], _: int, contrast: Contrast
) -> Change | None:
    reference, batch = contrast.sides.means(sums)
    moves = batch - reference
    shares = np.bincount([score.index for score in scores], np.square(moves))
    if shares.max() > 0.7 * shares.sum():
        return explain_values(int(shares.argmax()), histograms[shares.argmax()], 0, contrast)
    names = tuple(dict.fromkeys(scores[i].variable.name for i in np.argsort(-np.abs(moves))))
    size = np.sqrt(np.square(moves).mean())
    most = wording.listed(names[:3])
    text = f"the {aspect} of many columns moved by about {size:.2g} standard deviations, most of all {most}"
    effect = contrast.sides.effect(sums / np.sqrt(sum(np.square(score.table).max() for score in scores)))
    return Change(names[:3], "shift" if aspect == "locations" else "spread", text, Cause.TABLE, 0.0, effect)
