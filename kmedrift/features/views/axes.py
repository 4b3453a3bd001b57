"""Views of a vector column's spread along its minor axes, one by one and in runs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from kmedrift.features.encoding import Rows
from kmedrift.features.vectors import MAIN_AXES, VectorAxes
from kmedrift.features.views.base import (
    Change,
    Contrast,
    Dense,
    Family,
    Form,
    Lens,
    Scope,
    ViewAspect,
    ViewSet,
    centred,
)
from kmedrift.features.views.pooled import Pooled
from kmedrift.stats.effect import Sides
from kmedrift.tables.columns import Vectors
from kmedrift.verdicts import Figures, Finding, FindingKind, KernelChoice, Measure

_SPREAD = ViewAspect("minor axes", Form.SCORE, 3.0)
MAX_AXES = 192
RUNS = (1, 3, 8, 24)  # pooled axes of about the same variance are mixtures of the true ones
_MAX_SQUARE = 16


@dataclass(frozen=True, eq=False)
class MinorAxes(Family):
    """The main axes are variables, and have all the views of a column."""

    name: str
    axes: VectorAxes
    whitened: np.ndarray  # one row for each minor axis
    runs: np.ndarray  # the first axis and the number of axes of each

    is_costly = True

    @classmethod
    def fit(cls, pooled: Pooled) -> Iterator[Self]:
        for name, axes in pooled.encoder.axes.items():
            # The floor keeps rounding errors along an empty axis from being compared.
            minor = np.flatnonzero(axes.variances > 1e-3 * axes.variances.mean())[MAIN_AXES:MAX_AXES]
            whitened = (axes.axes[minor] / np.sqrt(axes.variances[minor, None])).astype("float32")
            runs = [(at, size) for size in RUNS for at in range(0, len(minor) - size + 1, max(size // 3, 1))]
            if runs:
                yield cls(name, axes, whitened, np.array(runs))

    def sums(self, rows: Rows) -> list[np.ndarray]:
        return [rows.block_sums(self._squares(rows)), rows.histogram(Vectors(rows.vectors[self.name]).missing(), 2)[:1]]

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        squares, (first, size) = centred(self._in_runs(sums[0]), sums[1][0]), self.runs.T
        prior = np.maximum(size // 3, 1) / (MAIN_AXES + first + size / 2)
        yield ViewSet(_SPREAD, (self.name,), squares, prior / prior.sum(), partial(self._explain, sums))

    def kernels(self) -> Iterator[KernelChoice]:
        yield KernelChoice("product", (self.name,), None, f"squares along {len(self.whitened)} pooled minor axes")

    @staticmethod
    def lenses(finding: Finding, pooled: Pooled) -> Iterator[Lens]:
        if finding.kind is FindingKind.SPREAD and len(finding.columns) == 1:
            for fitted in MinorAxes.fit(pooled):
                yield Dense(fitted._squares)

    def _squares(self, rows: Rows) -> np.ndarray:
        offsets, _ = self.axes.centred(rows.vectors[self.name])
        return np.minimum(np.square(self.whitened @ offsets.T), _MAX_SQUARE)

    def _in_runs(self, squares: np.ndarray) -> np.ndarray:
        """The mean square in each run."""
        running, (first, size) = np.pad(np.cumsum(squares, axis=0), ((1, 0), (0, 0))), self.runs.T
        return (running[first + size] - running[first]) / size[:, None]

    def _explain(self, sums: list[np.ndarray], run: int, contrast: Contrast) -> Change:
        sides, squares = Sides(sums[1][0], contrast.sides.in_batch), self._in_runs(sums[0])[run : run + 1]
        before, after = (float(np.sqrt(side[0])) for side in sides.means(squares))
        first, size = self.runs[run] + (MAIN_AXES + 1, 0)
        where = f"minor axis {first}" if size == 1 else f"minor axes {first} to {first + size - 1}"
        figures = Figures(Measure.DISTANCE, before, after, what=f"the vectors' relative spread along {where} went from")
        rows = sides.totals(sides.rows)
        strength = size * np.log((after + 1e-6) / (before + 1e-6)) ** 2 * rows[0] * rows[1] / max(sum(rows), 1)
        effect = sides.effect(squares / _MAX_SQUARE)
        return Change((self.name,), FindingKind.SPREAD, figures, Scope.COLUMN, float(strength), effect, clarity=0.5)
