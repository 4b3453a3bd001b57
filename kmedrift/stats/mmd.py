"""The exact MMD under one kernel, for the observed labelling and for random ones, in bounded memory."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from kmedrift.kernels.base import Gram
from kmedrift.kernels.rows import Floats
from kmedrift.stats.asymptotic import weighted_chi2_pvalue
from kmedrift.stats.centring import checked, roughly_centred, u_centred
from kmedrift.stats.effect import Effect
from kmedrift.stats.resampling import permutation_pvalue, relabelings
from kmedrift.stats.threads import thread_map

MAX_ROWS = 200_000

_TILE = (256, 384)  # a float64 tile and its float32 copy fit a core's own cache
_LABELS_AT_ONCE = 2**26
_SPECTRUM_ROWS, _EFFECT_ROWS = 768, 192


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


@dataclass(frozen=True, eq=False)
class Estimate:
    statistic: float
    pvalue: float
    null: Floats  # empty if the p-value is asymptotic
    rows_used: tuple[int, int]
    squared: float  # MMD² without bias
    null_error: float  # about its standard deviation, if the samples are alike


def exact_mmd(
    gram: Gram,
    m: int,
    n: int,
    estimator: str,
    n_resamples: int,
    rng: np.random.Generator,
    pull: Floats | None = None,
) -> Estimate:
    """MMD² between the first `m` rows of `gram` and its next `n`, and under `n_resamples` random relabelings.

    With `pull`, each row of the second side adds its entry to the statistic.
    """
    centred, size = roughly_centred(gram, m + n, rng)
    size = size or 1.0
    batch = _LABELS_AT_ONCE // (m + n)
    parts = []
    for done in range(0, n_resamples, batch):
        labels = relabelings(m, n, min(batch, n_resamples - done), rng)
        added = 0 if pull is None else _labelled_sums(labels, pull)
        sums = _kernel_sums(centred, labels, size)
        values = checked(ESTIMATORS[estimator](sums, m, n) + added)
        parts.append(values[1:])
    null, unit = np.concatenate(parts), size * (1 / m + 1 / n)
    pvalue = permutation_pvalue(values[0], null, scale=unit)
    plain = unbiased(sums, m, n) / unit
    return Estimate(float(values[0]), pvalue, null, (m, n), unit * float(plain[0]), unit * float(np.std(plain[1:])))


def asymptotic_mmd(gram: Gram, m: int, n: int, estimator: str, rng: np.random.Generator) -> Estimate:
    """The same statistic, with a p-value from the spectrum of the pooled rows' kernel matrix (Gretton et al. 2009)."""
    centred, size = roughly_centred(gram, m + n, rng)
    sums = _kernel_sums(centred, relabelings(m, n, 0, rng), size or 1.0)
    statistic, without_bias = (float(checked(ESTIMATORS[name](sums, m, n))[0]) for name in (estimator, "unbiased"))
    rows = rng.permutation(m + n)[:_SPECTRUM_ROWS]
    matrix, unit = u_centred(centred(rows, rows) / (size or 1.0)), (size or 1.0) * (1 / m + 1 / n)
    weights = np.linalg.eigvalsh(matrix) / (len(rows) - 2)
    # Sums over few rows of one side vary more than those over the pooled rows suggest.
    weights *= np.sqrt(1 / (m * (m - 1)) + 1 / (n * (n - 1)) + 2 / (m * n)) / (1 / m + 1 / n)
    error = float(np.sqrt(2 * weights @ weights))
    pvalue = weighted_chi2_pvalue(without_bias / unit, weights) if error > 1e-6 else 1.0
    return Estimate(statistic, pvalue, np.zeros(0), (m, n), without_bias, error * unit)


def relative_effect(gram: Gram, m: int, n: int, found: Estimate, rng: np.random.Generator) -> Effect:
    """MMD² over twice the variance of an even mixture of the samples in feature space: at most 2 for any kernel."""
    half = min(m, n, _EFFECT_ROWS) // 2
    rows = np.concatenate([start + rng.choice(count, 2 * half, replace=False) for start, count in ((0, m), (m, n))])
    matrix = gram(rows, rows)
    variance = float(matrix.diagonal().mean() - matrix.mean())
    if not variance > 1e-12 * np.abs(matrix).mean():
        return Effect(0.0, 0.0)
    matrix = u_centred(matrix / (2 * variance))
    # The covariance of two independent witnesses is the variance of the true one.
    parts = matrix.reshape(2, 2 * half, 2, 2, half).mean(axis=4)
    witnesses = parts[:, :, 1] - parts[:, :, 0]
    spreads = np.prod(witnesses - witnesses.mean(axis=1, keepdims=True), axis=2).mean(axis=1)
    error = np.sqrt(4 * np.maximum(spreads, 0) @ [1 / m, 1 / n] + (found.null_error / (2 * variance)) ** 2)
    return Effect(found.squared / (2 * variance), float(error))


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
    on_rows, on_own = _labelled_sums(labels, both).T
    within_second = forms + 2 * shift * on_rows + shift**2 * everything
    second_with_all, own_second = on_rows + shift * everything, on_own + shift * own.sum()
    return KernelSums(
        within_first=everything - 2 * second_with_all + within_second,
        within_second=within_second,
        across=second_with_all - within_second,
        own_first=own.sum() - own_second,
        own_second=own_second,
    )


def _labelled_sums(labels: NDArray[np.float32], values: Floats) -> Floats:
    """In float64, without a copy of all the labels."""
    return np.concatenate([labels[row : row + 8] @ values for row in range(0, len(labels), 8)])


def _sums(gram: Gram, labels: NDArray[np.float32], size: float, strips: list[slice]) -> tuple[Floats, Floats, Floats]:
    """What some strips of the upper triangle, and their mirror images, add to the forms, row sums and diagonal."""
    total = labels.shape[1]
    forms, row_sums, own = np.zeros(len(labels)), np.zeros(total), np.zeros(total)
    observed = labels[0].astype(np.float64)
    with np.errstate(over="ignore", invalid="ignore"):  # the caller reports an overflow
        for rows in strips:
            products = np.zeros((len(labels) - 1, rows.stop - rows.start), dtype=np.float32)
            for columns in [
                rows,
                *(slice(start, min(start + _TILE[1], total)) for start in range(rows.stop, total, _TILE[1])),
            ]:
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
