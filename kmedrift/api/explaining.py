"""`witness` and `herd`: which rows make two samples differ, and which few rows stand for many."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from kmedrift.errors import ConfigurationError, InputError
from kmedrift.explain.scoring import check_count
from kmedrift.kernels import Gaussian, Kernel
from kmedrift.kernels.rows import Floats, as_rows, pooled
from kmedrift.stats import herding
from kmedrift.stats.mmd import MAX_ROWS
from kmedrift.stats.witness import kernel_means


@dataclass(frozen=True, eq=False)
class WitnessFunction:
    """f(t) = mean k(t, x) - mean k(t, y). Call it on any rows."""

    kernel: Kernel
    _rows: pd.DataFrame = field(repr=False)
    _weights: Floats = field(repr=False)

    def __call__(self, rows: Any) -> Floats:
        together = pooled(self._rows, as_rows(rows, "rows"))
        own, given = np.split(np.arange(len(together)), [len(self._rows)])
        with np.errstate(over="ignore", invalid="ignore"):  # an overflow is reported as an InputError
            return kernel_means(self.kernel.bind(together), given, own, self._weights)


def witness(x: Any, y: Any, *, kernel: Kernel | None = None) -> WitnessFunction:
    """The witness of the MMD between two samples: positive where `x` has more rows than `y`, negative where fewer.

    Parameters
    ----------
    x, y
        Data frames, series or arrays, as for `mmd_test`.
    kernel
        One of `kmedrift.kernels`; by default Gaussian, at the median distance. For a raw table, use the `witness` of
        the result of `compare`.
    """
    first, second = as_rows(x, "x"), as_rows(y, "y")
    if not (len(first) and len(second)):
        raise InputError(f"x has {len(first):,} rows and y has {len(second):,}: each needs at least 1")
    rows = pooled(first, second)
    weights = np.repeat([1 / len(first), -1 / len(second)], [len(first), len(second)])
    return WitnessFunction(_fitted(kernel, rows), rows, weights)


def herd(x: Any, count: int, *, kernel: Kernel | None = None, weights: Any = None) -> pd.Index:
    """The index labels (for an array, the positions) of `count` rows whose MMD to all of `x` is small.

    The first few are the best few. They are chosen, not drawn, so never test them as a random sample.

    Parameters
    ----------
    x
        A data frame, series or array.
    kernel
        As for `witness`.
    weights
        How much each row counts. A row of weight zero is not chosen.

    References
    ----------
    Chen, Welling and Smola (2010), Super-samples from kernel herding.
    """
    check_count(count)
    rows = as_rows(x, "x")
    if not 0 < len(rows) <= MAX_ROWS:
        raise InputError(f"herding takes from 1 to {MAX_ROWS:,} rows, as its time is quadratic, not {len(rows):,}")
    shares = np.ones(len(rows)) if weights is None else pd.to_numeric(np.ravel(weights), errors="coerce")
    if len(shares) != len(rows) or not (np.isfinite(shares).all() and shares.min() >= 0 and shares.any()):
        raise ConfigurationError("weights must be one number for each row, none negative and not all zero")
    with np.errstate(over="ignore", invalid="ignore"):
        return rows.index[herding.herd(_fitted(kernel, rows).bind(rows), shares.astype("float64"), count)]


def _fitted(kernel: Kernel | None, rows: pd.DataFrame) -> Kernel:
    if not isinstance(kernel, Kernel | None):
        raise ConfigurationError(f"kernel must be a kernel such as kernels.Gaussian(), not {kernel!r}")
    return (Gaussian() if kernel is None else kernel).fitted(rows, np.random.default_rng(0))
