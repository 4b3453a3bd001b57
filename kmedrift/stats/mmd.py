"""The exact MMD under one kernel, for the observed labelling and for random ones, in bounded memory."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from kmedrift.kernels.base import Gram
from kmedrift.kernels.rows import Floats
from kmedrift.stats.centring import checked, roughly_centred
from kmedrift.stats.resampling import Resampled, relabelings
from kmedrift.stats.threads import thread_map

MAX_ROWS = 200_000

_TILE = (256, 384)  # a float64 tile and its float32 copy fit a core's own cache
_LABELS_AT_ONCE = 2**26


@dataclass(frozen=True)
class KernelSums:
    """For each labelling, the sums of k(i, j) over i ≠ j within and across its sides, and of k(i, i) on each."""

    within_first: Floats
    within_second: Floats
    across: Floats
    own_first: Floats
    own_second: Floats


def unbiased(sums: KernelSums, m: int, n: int) -> Floats:
    return sums.within_first / (m * (m - 1)) + sums.within_second / (n * (n - 1)) - 2 * sums.across / (m * n)


def biased(sums: KernelSums, m: int, n: int) -> Floats:
    within = (sums.within_first + sums.own_first) / m**2 + (sums.within_second + sums.own_second) / n**2
    return within - 2 * sums.across / (m * n)


Estimator = Callable[[KernelSums, int, int], Floats]
ESTIMATORS: dict[str, Estimator] = {"unbiased": unbiased, "biased": biased}


def permuted_mmd(
    gram: Gram, m: int, n: int, estimator: Estimator, n_resamples: int, rng: np.random.Generator
) -> Resampled:
    """MMD² between the first `m` rows of `gram` and its other `n`, and under `n_resamples` random relabelings."""
    centred, size = roughly_centred(gram, m + n, rng)
    size = size or 1.0
    batch = _LABELS_AT_ONCE // (m + n)
    null = []
    for done in range(0, n_resamples, batch):
        labels = relabelings(m, n, min(batch, n_resamples - done), rng)
        values = checked(estimator(_kernel_sums(centred, labels, size), m, n))
        null.append(values[1:])
    return Resampled(float(values[0]), np.concatenate(null), scale=size * (1 / m + 1 / n))


def _kernel_sums(gram: Gram, labels: NDArray[np.float32], size: float) -> KernelSums:
    """Every sum follows from the row sums and one quadratic form a labelling. Overwrites `labels`."""
    total = labels.shape[1]
    # Labels about zero keep the float32 sums small. The shift has few digits, so subtracting it is exact.
    shift = round(float(labels[0].mean()) * 2**20) / 2**20
    labels -= shift
    strips = [slice(start, min(start + _TILE[0], total)) for start in range(0, total, _TILE[0])]
    shares = [strips[first::8] for first in range(min(8, len(strips)))]
    parts = thread_map(partial(_sums, gram, labels, size), shares, worthwhile=len(strips) > 2)
    forms, row_sums, own = (np.sum(each, axis=0) for each in zip(*parts, strict=True))
    everything = row_sums.sum()
    both = np.column_stack([row_sums, own])
    on_rows, on_own = np.concatenate([labels[row : row + 8] @ both for row in range(0, len(labels), 8)]).T
    within_second = forms + 2 * shift * on_rows + shift**2 * everything
    second_with_all, own_second = on_rows + shift * everything, on_own + shift * own.sum()
    return KernelSums(
        within_first=everything - 2 * second_with_all + within_second,
        within_second=within_second,
        across=second_with_all - within_second,
        own_first=own.sum() - own_second,
        own_second=own_second,
    )


def _sums(gram: Gram, labels: NDArray[np.float32], size: float, strips: list[slice]) -> tuple[Floats, Floats, Floats]:
    """What some strips of the upper triangle, and their mirror images, add to the forms, row sums and diagonal."""
    total = labels.shape[1]
    forms, row_sums, own = np.zeros(len(labels)), np.zeros(total), np.zeros(total)
    observed = labels[0].astype(np.float64)
    with np.errstate(over="ignore", invalid="ignore"):  # the caller reports an overflow
        for rows in strips:
            products = np.zeros((len(labels) - 1, rows.stop - rows.start), dtype=np.float32)
            for columns in [rows, *(slice(start, start + _TILE[1]) for start in range(rows.stop, total, _TILE[1]))]:
                tile = gram(rows, columns)
                if columns is rows:
                    own[rows] = tile.diagonal()
                    tile = np.triu(tile, 1)
                row_sums[rows] += tile @ np.ones(tile.shape[1])
                row_sums[columns] += np.ones(len(tile)) @ tile
                forms[0] += 2 * observed[rows] @ tile @ observed[columns]
                single = np.multiply(tile, 1 / size, out=np.empty(tile.shape, np.float32), casting="same_kind")
                products += labels[1:, columns] @ single.T
            forms[1:] += 2 * size * (products * labels[1:, rows]).sum(axis=1, dtype=np.float64)
    return forms, row_sums, own
