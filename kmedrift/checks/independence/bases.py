"""Features of one column, or of several together, and the kernels that weigh them.

A basis is fitted on its own columns with its own random draws. It knows nothing of the other side, nor of the order
of the rows, so under independence its features are as exchangeable as the rows are.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from kmedrift.features.variables import NumberVariable, mid_ranks, unit_variance
from kmedrift.features.vectors import VectorAxes
from kmedrift.kernels.distances import median_distance
from kmedrift.kernels.landmarks import nystrom_map, similarities
from kmedrift.stats.pairings import Features
from kmedrift.tables.columns import Levels, Numbers, Vectors
from kmedrift.verdicts import KernelChoice

# The features a basis may have, as multiples of the degree: the number of cosines that a number has.
LEVEL_WIDTH, VECTOR_WIDTH, JOINT_WIDTH = 4, 16, 4
EXTRA_WIDTH = 5  # a number's trend, spread, tails and most frequent value

SAMPLE_ROWS = 4000
_BINNING_ROWS = 20_000
_REACHES = (3.5, 6.5, 11.5, 19)  # the half-waves across a column at which each kernel fades
# Beside 1 for each bandwidth. They change power, never the level.
_TREND_PRIOR, _SPREAD_PRIOR, _CELL_PRIOR, _NULL_PRIOR = 6.0, 2.5, 0.7, 2.0


@dataclass(frozen=True)
class Weighting:
    """A kernel: the sum over features of weight * feature(x) * feature(x'). `prior` is its share of the test."""

    choice: KernelChoice
    weights: np.ndarray
    prior: float


@dataclass(frozen=True)
class Basis:
    """Features of variance 1. Those that one kernel weighs are uncorrelated, or nearly so."""

    features: Features
    aspects: list[str]  # what each feature is about
    kurtosis: np.ndarray
    kernels: list[Weighting]
    effect: np.ndarray  # the weights of the fixed kernel that effect sizes use
    linear: np.ndarray  # the weights of the plainest kernel, whose features are the coordinates of a joint one


def sample_of(n: int, size: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(n, min(n, size), replace=False)


def number_basis(name: str, column: Numbers, degree: int, rng: np.random.Generator) -> Basis | None:
    """Normal scores for trend and spread, waves of the ranks for finer shapes, cells for few rows, and nulls."""
    variable = NumberVariable.fit(name, [column.take(sample_of(len(column), _BINNING_ROWS, rng))])
    parts = np.array_split(column.values, 1 + len(column) // 2**16)
    codes = np.concatenate([variable.bins(variable.standardise(part)).astype(np.int16) for part in parts])
    counts = np.bincount(codes, minlength=len(variable.bins))
    mass, ranks = counts / len(column), mid_ranks(counts[:-1])
    scores = _polynomials(ndtri(np.clip(ranks, 0.002, 0.998)), mass, 2)
    # Polynomials of cos(pi rank) are the cosines of the rank: the eigenfunctions of smooth kernels on an interval.
    waves = _polynomials(-np.cos(np.pi * ranks), mass, degree)
    waves = waves if len(waves) > 2 else []
    cells = _cells(ranks, mass, variable.bins.is_atom, len(column)) if len(waves) == degree else {}
    nulls = [unit_variance(np.arange(len(mass)) == len(mass) - 1, mass)] if 0 < mass[-1] < 1 else []
    if not scores and not nulls:
        return None
    aspects = ["trend", "spread"][: len(scores)] + ["wave"] * len(waves) + list(cells) + ["nulls"] * len(nulls)

    def weights(trend: float = 0, spread: float = 0, wave: Any = 0, cell: float = 0, null: float = 0) -> np.ndarray:
        on_waves = np.broadcast_to(wave, len(waves))
        return np.concatenate([[trend, spread][: len(scores)], on_waves, [cell] * len(cells), [null] * len(nulls)])

    def kernel(family: str, bandwidth: float | None, prior: float, values: np.ndarray) -> Weighting:
        return Weighting(KernelChoice(family, (name,), bandwidth, "fixed grid on ranks"), values, prior)

    kernels = [
        kernel("linear", None, _TREND_PRIOR, weights(trend=1)),
        kernel("spread", None, _SPREAD_PRIOR, weights(spread=1)),
    ][: len(scores)]
    order = np.arange(1, len(waves) + 1)
    for reach in _REACHES:
        if len(waves) > 0.7 * reach:
            kernels.append(kernel("cosine", 1 / reach, 1.0, weights(wave=1 / (1 + (order / reach) ** 8))))
    if cells or nulls:
        kernels.append(kernel("cell", None, _CELL_PRIOR + _NULL_PRIOR * len(nulls), weights(cell=1, null=1)))
    present, null_variance = 1 - mass[-1], 4 * mass[-1] * (1 - mass[-1])
    if waves:
        effect = weights(wave=present * 0.5 ** (order - 1.0), null=null_variance)
    else:
        effect = weights(trend=present, spread=present / 2, null=null_variance)
    table = np.array([*scores, *waves, *cells.values(), *nulls])
    return _tabulated(codes, table, mass, aspects, kernels, effect, weights(trend=present, null=null_variance))


def _polynomials(position: np.ndarray, mass: np.ndarray, degree: int) -> list[np.ndarray]:
    """Orthonormal under the bins' `mass`, whatever the ties, and 0 for a null. Fewer if the column has few values."""
    if mass[-1] == 1:
        return []
    position = np.append(position, 0)
    found = [np.append(mass[:-1] > 0, 0) / np.sqrt(1 - mass[-1])]
    while len(found) <= min(degree, int(np.count_nonzero(mass[:-1])) - 1):
        earlier, new = np.array(found), position * found[-1]
        for _ in range(2):  # once leaves too much rounding
            new -= (earlier @ (new * mass)) @ earlier
        if (variance := new**2 @ mass) < 1e-16:
            break
        found.append(new / np.sqrt(variance))
    return found[1:]


def _cells(ranks: np.ndarray, mass: np.ndarray, is_atom: np.ndarray, n: int) -> dict[str, np.ndarray]:
    """Tails so small that, under independence, about one row lies in a tail of both sides."""
    tail = 1 / np.sqrt(n)
    cells = {"lowest values": ranks < tail, "highest values": ranks > 1 - tail}
    if is_atom.any():
        cells["most frequent value"] = np.arange(len(ranks)) == np.argmax(mass[:-1] * is_atom)
    found = {aspect: unit_variance(np.append(cell, False), mass) for aspect, cell in cells.items()}
    return {aspect: feature for aspect, feature in found.items() if feature.any()}


def level_basis(name: str, column: Levels, degree: int, rng: np.random.Generator) -> Basis | None:
    """The principal components of the levels' indicators. Past the width allowed, rarer levels share buckets."""
    width = LEVEL_WIDTH * degree
    counts = column.counts
    # Ties are broken at random: labels come in the order of the rows, which the other side shares.
    order = np.lexsort((rng.random(len(counts)), -counts))
    rank = np.argsort(order)
    own = width if len(counts) <= width else width // 2
    bucket = np.where(rank < own, rank, own + rank % (width // 2))
    bucket[counts < 2] = width  # a level seen once can tell nothing but that it is rare
    codes = column.spread(bucket.astype(np.int16), width + 1)
    mass = np.bincount(codes, minlength=width + 2) / len(codes)
    # In a shared bucket, the delta kernel is on average the chance that two of its rows have the same level.
    same = np.bincount(bucket, np.square(counts / len(codes)), width + 2)
    lengths = np.append(np.sqrt(same[:-1]) / np.maximum(mass[:-1], 1e-30), 1)
    variances, directions = _principal(
        (np.diag(mass) - np.outer(mass, mass)) * np.outer(lengths, lengths), width, 1e-10
    )
    directions *= lengths[:, None]
    if not len(variances):
        return None
    table = (directions - mass @ directions).T / np.sqrt(variances)[:, None]
    kernels = [Weighting(KernelChoice("delta", (name,), None, "fixed"), variances / variances[0], 1.0)]
    if len(variances) > 1:
        kernels.append(Weighting(KernelChoice("chi-squared", (name,), None, "fixed"), np.ones(len(variances)), 1.0))
    aspects = ["nulls" if each[-1] ** 2 * mass[-1] > 0.5 and each[-1] ** 2 > 1 else "levels" for each in table]
    return _tabulated(codes, table, mass, aspects, kernels, effect=variances, linear=variances / variances.sum())


def _tabulated(
    codes: np.ndarray,
    table: np.ndarray,
    mass: np.ndarray,
    aspects: list[str],
    kernels: list[Weighting],
    effect: np.ndarray,
    linear: np.ndarray,
) -> Basis:
    by_bin = np.ascontiguousarray(table.T, dtype=np.float32)
    return Basis(lambda rows: by_bin.take(codes.take(rows), axis=0), aspects, table**4 @ mass, kernels, effect, linear)


def vector_basis(name: str, column: Vectors, degree: int, rng: np.random.Generator) -> Basis | None:
    """The principal components of the vectors, then whether the cell is null."""
    sample = sample_of(len(column), SAMPLE_ROWS, rng)
    fitted = VectorAxes.fit(column.take(sample))
    rank = int(np.count_nonzero(fitted.variances > 1e-12 * fitted.limit**2))
    width = min(VECTOR_WIDTH * degree, len(column) // 2, rank)
    share = float(column.missing().mean())
    nulls = int(0 < share < 1)
    if not width + nulls:
        return None
    variances = fitted.variances[:width]
    projection = (fitted.axes[:width].T / np.sqrt(variances * (1 - share))).astype(np.float32)

    def features(rows: np.ndarray) -> np.ndarray:
        offsets, missing = fitted.centred(column.values[rows])
        if not nulls:
            return offsets @ projection
        return np.column_stack([offsets @ projection, (missing - share) / np.sqrt(share * (1 - share))]).astype("f4")

    kernels = [
        replace(kernel, weights=np.append(kernel.weights, [1.0] * nulls))
        for kernel in _spectral("linear", (name,), None, "fixed", variances)
    ]
    linear = np.append(variances / variances.sum() * (1 - share), [4 * share * (1 - share)] * nulls)
    kurtosis = np.append(_kurtosis(features(sample))[:width], [1 / (share * (1 - share) or 1) - 3] * nulls)
    return Basis(features, ["vectors"] * width + ["nulls"] * nulls, kurtosis, kernels, linear, linear)


def joint_basis(names: tuple[str, ...], sample: np.ndarray, degree: int, rng: np.random.Generator) -> Basis:
    """The principal components of a Gaussian kernel, by Nyström's method. Its features take coordinates, not rows."""
    width = min(JOINT_WIDTH * degree, max(len(sample) // 4, 2))
    # With few coordinates there are features to spare for finer structure.
    bandwidth = min(1.0, (sample.shape[1] / 6) ** 0.5) * median_distance(sample[:200].astype(np.float64), rng)
    distinct = np.unique(sample[: 8 * width], axis=0)
    landmarks = distinct[sample_of(len(distinct), width * 3 // 2, rng)].T
    whitening = nystrom_map(landmarks, bandwidth, floor=1e-5).T
    embedded = similarities(landmarks, sample.T, bandwidth).T @ whitening
    variances, axes = _principal(np.atleast_2d(np.cov(embedded.T, bias=True)), width)
    axes /= np.sqrt(variances)
    projection = (whitening @ axes).astype(np.float32)

    def features(coordinates: np.ndarray) -> np.ndarray:
        return similarities(landmarks, coordinates.T, bandwidth).T @ projection

    kernels = _spectral("gaussian", names, bandwidth, "from the median distance of normal scores", variances)
    return Basis(
        features,
        ["joint"] * len(variances),
        _kurtosis((embedded - embedded.mean(axis=0)) @ axes),
        kernels,
        variances,
        variances,
    )


def _spectral(
    family: str, names: tuple[str, ...], bandwidth: float | None, chosen_by: str, variances: np.ndarray
) -> list[Weighting]:
    """A kernel as it is, and regularised so that its finer components count as much as its coarse ones."""
    relative = variances / variances.max(initial=0)
    kernels = [Weighting(KernelChoice(family, names, bandwidth, chosen_by), relative, 1.0)]
    for ridge in (0.1, 0.01, 0.001):
        if (relative < 5 * ridge).any():
            choice = KernelChoice(family, names, bandwidth, f"{chosen_by}, regularised at {ridge}")
            kernels.append(Weighting(choice, (1 + ridge) * relative / (relative + ridge), 1.0))
    return kernels


def _kurtosis(features: np.ndarray) -> np.ndarray:
    return np.mean(np.square(np.square(features)), axis=0)


def _principal(matrix: np.ndarray, width: int, floor: float = 1e-5) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalues and their vectors, but none so small that it may be float32 rounding."""
    values, vectors = np.linalg.eigh(matrix)
    kept = np.flatnonzero(values > max(floor * values[-1], 1e-12))[::-1][:width]
    return values[kept], vectors[:, kept]
