"""The principal axes of a vector column, and the scalars that stand for it beside the other columns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kmedrift.stats.threads import thread_map
from kmedrift.tables.columns import Column, Vectors

MAIN_AXES = 12
_MINOR_AXES = 96
_WHITENED_AXES = 64
_FIT_ROWS = 8192
_CELLS_AT_ONCE = 1 << 21


@dataclass(frozen=True, eq=False)
class VectorAxes:
    mean: np.ndarray
    limit: float  # the unit of offsets from the mean; a coordinate that is further has no more leverage
    axes: np.ndarray  # one row each, by falling variance
    variances: np.ndarray

    @classmethod
    def fit(cls, pooled: Column) -> VectorAxes:
        assert isinstance(pooled, Vectors)
        values = pooled.values[~pooled.missing()]
        if len(values) > _FIT_ROWS:
            # Chosen by content, which is blind to the side.
            values = values[np.argsort(values.view(np.uint32).sum(axis=1, dtype=np.uint32) * np.uint32(2654435761))]
            values = values[:_FIT_ROWS]
        if not len(values):
            values = np.zeros((1, pooled.values.shape[1]), "float32")
        values = values.astype("float64")
        middle = np.median(values, axis=0)
        reach = np.abs(values - middle).max(axis=1)
        limit = float(np.clip(4 * np.quantile(reach, 0.95) or reach.max() or 1, 1e-36, 1e36))
        centred = np.clip((values - middle) / limit, -1, 1)
        offset = centred.mean(axis=0)
        centred -= offset
        variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
        kept = np.flatnonzero(variances >= 1e-6 * variances[-1])[::-1]
        mean = (middle + offset * limit).astype("float32")
        return cls(mean, limit, axes.T[kept].astype("float32"), variances[kept] + 1e-12)

    def centred(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Offsets from the mean, zero for missing vectors, and which are missing."""
        missing = Vectors(values).missing()
        with np.errstate(over="ignore"):
            offsets = values - self.mean
            offsets /= self.limit
        np.clip(offsets, -1, 1, out=offsets)
        offsets[missing] = 0
        return offsets, missing

    @cached_property
    def whitening(self) -> np.ndarray:
        """Whitened, a small cluster stands out from the few axes that hold most of the variance."""
        main = self.variances[:_WHITENED_AXES]
        return self.axes[:_WHITENED_AXES] * np.sqrt(main[0] / (main + 1e-3 * main[0])).astype("float32")[:, None]

    def directions(self, values: np.ndarray) -> np.ndarray:
        """Whitened offsets of length 1, and NaN for missing vectors."""
        offsets, missing = self.centred(values)
        points = offsets @ self.whitening.T
        points /= np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-30)
        points[missing] = np.nan
        return points

    def scalars(self, column: Column) -> dict[str, np.ndarray]:
        """Each row's length, its position on the main axes, and its whitened distance from them."""
        assert isinstance(column, Vectors)
        main = self.axes[:MAIN_AXES]
        minor = slice(MAIN_AXES, None, max(len(self.axes) // _MINOR_AXES, 1))
        # The floor keeps rounding errors along an empty axis from being magnified.
        spreads = np.sqrt(self.variances[minor] + 1e-3 * self.variances.mean()).astype("float32")
        whitened = self.axes[minor] / spreads[:, None]
        scalars = np.empty((len(main) + 2, len(column)), "float32")
        step = max(_CELLS_AT_ONCE // len(self.mean), 1)

        def fill(start: int) -> None:
            values, out = column.values[start : start + step], scalars[:, start : start + step]
            offsets, missing = self.centred(values)
            with np.errstate(over="ignore", invalid="ignore"):
                out[0] = np.linalg.norm(values, axis=1)
            out[1] = np.linalg.norm(offsets @ whitened.T, axis=1)
            out[2:] = main @ offsets.T
            out[:, missing] = np.nan

        thread_map(fill, range(0, len(column), step))
        # Unit vectors differ in length by rounding alone, which depends on the precision they were saved in.
        grid = 2e-3 * np.sqrt(self.variances.sum() * self.limit**2 + np.square(self.mean, dtype="float64").sum())
        scalars[0] = np.rint(scalars[0] / grid) * grid
        names = ["length", "distance from the main axes", *(f"position on main axis {i + 1}" for i in range(len(main)))]
        return dict(zip(names, scalars, strict=True))
