"""The MMD between every two of many batches, column by column."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from kmedrift.features.embedding import Embedding
from kmedrift.kernels import landmarks

_FOCUS = 0.8
_TYPICAL_AMONG = 100  # batches


@dataclass(frozen=True, eq=False)
class Cloud:
    """A part is a column, or None for the columns together. A batch that lacks one is at its origin, far from all."""

    parts: list[str | None]
    points: list[np.ndarray]  # for each part: batches by features
    noise: np.ndarray  # parts by batches: what sampling adds to a squared distance
    typical: np.ndarray  # for each part: the median squared distance between batches, noise included

    @classmethod
    def of(cls, embeddings: Sequence[Embedding]) -> Cloud:
        parts = list(dict.fromkeys(part for each in embeddings for part in each.means))
        rows = np.array([each.rows for each in embeddings])
        points, noise, typical = [], [], []
        for part in parts:
            width = next(len(each.means[part]) for each in embeddings if part in each.means)
            means = np.array([each.means.get(part, np.zeros(width)) for each in embeddings], "complex128")
            points.append(means.view("float64") / np.sqrt(width))
            # Every row's features have length 1, so their variance follows from their mean.
            noise.append(np.maximum(1 - np.square(points[-1]).sum(axis=1), 0) / np.maximum(rows - 1, 1))
            some = _squared(points[-1][:: len(embeddings) // _TYPICAL_AMONG + 1])
            between = some[np.triu_indices(len(some), 1)]
            typical.append(max(np.median(between) if len(between) else 0, 0.25 / np.median(rows)))
        return cls(parts, points, np.array(noise), np.array(typical))

    @property
    def even(self) -> np.ndarray:
        """Weights under which distances are MMDs of a kernel bounded by 1."""
        return np.full(len(self.parts), 1 / len(self.parts))

    @property
    def by_usual(self) -> np.ndarray:
        """Weights under which a calm column's move counts for more than a restless one's. Typical distances are 1."""
        return self.even / self.typical

    def focused_on(self, columns: Collection[str]) -> np.ndarray:
        """As `by_usual`, with most of the weight on these columns: or the weekday would outweigh a fault."""
        chosen = np.array([part in columns for part in self.parts])
        focus = _FOCUS * chosen.any()
        return (1 - focus) * self.by_usual + focus * chosen / max(chosen.sum(), 1) / self.typical

    def relevance(self, known: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Weights that favour the parts whose embeddings go with the `values` of the `known` batches."""
        centred = values[known] - values[known].mean()
        features = [each[known] - each[known].mean(axis=0) for each in self.points]
        spreads = np.array([np.square(each).sum() for each in features]) + self.noise[:, known].sum(axis=1) + 1e-9
        explained = np.array([np.square(centred @ each).sum() for each in features]) / spreads + 1e-300
        return np.square(explained / explained.max()) * len(known) / spreads

    def squared_distances(self, weights: np.ndarray) -> np.ndarray:
        """Between the batches as they are, so that a Gaussian function of them is a kernel."""
        return _squared(np.hstack([each * weight**0.5 for each, weight in zip(self.points, weights, strict=True)]))

    def squared_gaps(self, batch: int) -> np.ndarray:
        """Parts by batches: the MMD² to one of them, as if no batch had fewer rows than is typical.

        All noise is not taken out, since the rows of a timetable or a catalogue vary less than a random sample's.
        """
        gaps = np.array([np.square(each - each[batch]).sum(axis=1) for each in self.points])
        extra = np.maximum(self.noise - np.median(self.noise, axis=1, keepdims=True), 0)
        return gaps - extra - extra[:, batch, None]


def _squared(points: np.ndarray) -> np.ndarray:
    centred = (points - points.mean(axis=0)).T
    return landmarks.squared_distances(centred, centred)
