"""The exact HSIC under two kernels, for the observed pairing of rows and for random ones, in bounded memory."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kmedrift.kernels.base import Gram, diagonal
from kmedrift.kernels.rows import Floats
from kmedrift.stats.centring import Centred, checked
from kmedrift.stats.resampling import Resampled
from kmedrift.stats.threads import thread_map

MAX_ROWS = 50_000

_STORED_ROWS = 10_000  # up to here one kernel matrix is kept, in float32, and read in permuted order
_ENTRIES_AT_ONCE = 2**16
_ORDERS_AT_ONCE = 2**24
_MAX_RANK = 300
_RANK_TOLERANCE = 1e-7  # of the trace; finer than float32, in which resamples are summed anyway

Orders = NDArray[np.intp]


def permuted_hsic(gram_x: Gram, gram_y: Gram, n: int, n_resamples: int, rng: np.random.Generator) -> Resampled:
    """tr(KHLH) / n², and its values when the rows of one side are shuffled."""
    (first, size_x), (second, size_y) = (_standardised(gram, n) for gram in (gram_x, gram_y))
    observed = sum(_by_strip(lambda rows: _upper(first, rows).ravel() @ second(*_at(rows)).ravel(), n))
    factor_x = _factor(first, n)
    factor_y = None if factor_x is None else _factor(second, n)
    batch = max(1, _ORDERS_AT_ONCE // n)
    null = []
    for done in range(0, n_resamples, batch):
        orders = np.array([rng.permutation(n) for _ in range(min(batch, n_resamples - done))])
        if factor_x is None or factor_y is None:
            null.append(_shuffled_matrices(first, second, orders))
        else:
            null.append(_shuffled_factors(factor_x, factor_y, orders))
    unit = size_x * size_y / n**2
    values = checked(np.concatenate([[observed], *null]) * unit)
    # A standardised matrix has 1 as its mean diagonal entry, so a resample is about n, a sum of terms about that size.
    return Resampled(max(float(values[0]), 0.0), values[1:], scale=n * unit / 10)


def _standardised(gram: Gram, n: int) -> tuple[Gram, float]:
    """HKH divided by its mean diagonal entry, and that entry; zeros if K is constant but for rounding."""
    means = checked(np.concatenate(_by_strip(lambda rows: gram(rows, slice(None)).mean(axis=1), n)))
    centred = Centred(gram, means - means.mean() / 2)
    size = float(checked(diagonal(centred, n)).mean())
    size = size if size > 1e-13 * np.abs(means).mean() else 0.0
    factor = 1 / size if size else 0.0
    return (lambda first, second: centred(first, second) * factor), size


def _by_strip(work: Callable[[slice], Any], n: int) -> list[Any]:
    def quietly(rows: slice) -> Any:
        with np.errstate(over="ignore", invalid="ignore"):  # the caller reports an overflow
            return work(rows)

    height = max(16, _ENTRIES_AT_ONCE // n)
    strips = [slice(start, start + height) for start in range(0, n, height)]
    return thread_map(quietly, strips)


def _at(rows: slice) -> tuple[slice, slice]:
    return rows, slice(rows.start, None)


def _upper(gram: Gram, rows: slice) -> Floats:
    """A strip from the diagonal rightwards, counted twice where it also stands for its mirror image."""
    strip = gram(*_at(rows))
    strip[:, len(strip) :] *= 2
    return strip


def _shuffled_matrices(first: Gram, second: Gram, orders: Orders) -> Floats:
    n = orders.shape[1]
    read = _stored(second, n) if n <= _STORED_ROWS else second

    def strip_sums(rows: slice) -> list[float]:
        strip: np.ndarray = _upper(first, rows).astype(np.float32 if n <= _STORED_ROWS else np.float64).ravel()
        return [float(strip @ read(order[rows], order[rows.start :]).ravel()) for order in orders]

    return np.sum(_by_strip(strip_sums, n), axis=0)


def _stored(gram: Gram, n: int) -> Callable[[Orders, Orders], np.ndarray]:
    matrix = np.empty((n, n), dtype=np.float32)
    _by_strip(lambda rows: np.copyto(matrix[rows], gram(rows, slice(None)), casting="same_kind"), n)
    # Whole rows, then columns with no bounds check: several times faster than indexing by both at once.
    return lambda first, second: matrix.take(first, axis=0).take(second, axis=1, mode="wrap")


def _factor(gram: Gram, n: int) -> Floats | None:
    """F with F F' equal to a standardised matrix, by pivoted Cholesky, if it is narrow enough to save time.

    Smooth kernels on a few columns, linear kernels and kernels on levels have one. A resample is then linear in n.
    """
    rank_limit = min(_MAX_RANK, int(3 * math.sqrt(n)))
    left = diagonal(gram, n)
    factor = np.empty((rank_limit, n))
    for rank in range(rank_limit):
        if np.abs(left).sum() <= _RANK_TOLERANCE * n:
            return np.ascontiguousarray(factor[:rank].T)
        pivot = int(left.argmax())
        if left[pivot] <= 0:
            break
        column = gram(slice(pivot, pivot + 1), slice(None))[0] - factor[:rank, pivot] @ factor[:rank]
        factor[rank] = column / math.sqrt(left[pivot])
        left -= factor[rank] ** 2
    return None


def _shuffled_factors(first: Floats, second: Floats, orders: Orders) -> Floats:
    def sums(some: Orders) -> list[float]:
        return [np.square(first.T @ second.take(order, axis=0)).sum() for order in some]

    return np.concatenate(thread_map(sums, np.array_split(orders, 16), worthwhile=second.size > 2 * _ENTRIES_AT_ONCE))
