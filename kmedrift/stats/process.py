"""Gaussian-process regression from squared distances, with intervals that cross-validation calibrates."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from kmedrift.kernels.rows import Floats

FOLDS = 5
COVERAGE = 0.9
_WIDTHS = (1.0, 4.0, 32.0)  # h², in median squared distances
_NOISES = np.geomspace(1e-4, 1e2, 19)  # in variances of the signal

# Given the positions of the known items, the matrices of squared distances between all items to choose from.
Distances = Callable[[np.ndarray], Sequence[Floats]]


@dataclass(frozen=True, eq=False)
class Regression:
    """For a known item, `mean` and `margin` come from the folds that did not hold it."""

    mean: Floats
    margin: Floats  # half of the interval
    score: float  # the share of squared error that it saves over the other folds' mean
    error: float  # mean absolute
    baseline_error: float
    choice: int  # of the distances
    bandwidth: float


def regress(distances: Distances, values: Floats) -> Regression:
    """Items are in order of time, and `values` is NaN where unknown. Each fold is a stretch of time, and tunes anew."""
    known = np.flatnonzero(~np.isnan(values))
    mean, spread, choice, bandwidth = _posterior(distances, values, known)
    baseline = np.zeros(len(values))
    for fold in np.array_split(known, FOLDS):
        others = np.setdiff1d(known, fold)
        held_mean, held_spread, *_ = _posterior(distances, values, others)
        mean[fold], spread[fold], baseline[fold] = held_mean[fold], held_spread[fold], values[others].mean()
    errors, plain = np.abs(values - mean)[known], np.abs(values - baseline)[known]
    level = min(np.ceil((len(known) + 1) * COVERAGE) / len(known), 1)
    margin = spread * np.quantile(errors / spread[known], level, method="inverted_cdf")
    score = 1 - np.square(errors).sum() / np.square(plain).sum()
    return Regression(mean, margin, float(score), float(errors.mean()), float(plain.mean()), choice, bandwidth)


def _posterior(distances: Distances, values: Floats, known: np.ndarray) -> tuple[Floats, Floats, int, float]:
    """Under exp(-distance² / 2h²), with the distances, h and noise that have the best marginal likelihood."""
    offset, within = values[known].mean(), np.ix_(known, known)
    centred, floor = values[known] - offset, 1e-12 * np.nanvar(values)
    best = None
    for choice, squared in enumerate(distances(known)):
        median = float(np.median(squared[within][np.triu_indices(len(known), 1)])) or 1.0
        for width in _WIDTHS:
            kernel = np.exp(-squared[:, known] / (2 * width * median)) + 1  # the 1 is for an uncertain offset
            variances, axes = np.linalg.eigh(kernel[known])
            totals = np.maximum(variances, 0) + _NOISES[:, None]
            signals = (np.square(axes.T @ centred) / totals).mean(axis=1) + floor
            costs = np.log(signals) + np.log(totals).mean(axis=1)
            if best is None or costs.min() < best[0]:
                at = int(costs.argmin())
                best = costs[at], kernel, axes, totals[at], signals[at], _NOISES[at], choice, (width * median) ** 0.5
    assert best is not None
    _, kernel, axes, total, signal, noise, choice, bandwidth = best
    along = kernel @ axes
    variance = signal * (np.maximum(2 - (np.square(along) / total).sum(axis=1), 0) + noise)
    return offset + along @ (axes.T @ centred / total), np.sqrt(variance), choice, bandwidth
