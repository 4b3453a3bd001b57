"""Tails of a degenerate U-statistic's limit, a weighted sum of χ² variables, in place of permutations."""

from __future__ import annotations

import numpy as np
from scipy.special import gammaincc, ndtr

from kmedrift.kernels.rows import Floats

SMALLEST_PVALUE = 1e-12  # an approximation says nothing finer
_NORMAL_FROM = 5000  # terms


def weighted_chi2_pvalue(value: float, weights: Floats) -> float:
    """The chance that the sum of weight (χ² - 1) reaches `value`, by the saddlepoint approximation (Kuonen 1999)."""
    size = float(np.sqrt(2 * weights @ weights))
    if size == 0:
        return 1.0
    weights, target = weights / size, (value + weights.sum()) / size
    low, high = 0.5 / min(weights.min(), -1e-9), 0.5 / max(weights.max(), 1e-9)
    for _ in range(80):
        point = (low + high) / 2
        low, high = (point, high) if (weights / (1 - 2 * point * weights)).sum() < target else (low, point)
    if abs(point) < 1e-3:  # the formula is 0 / 0 at the mean
        return skewed_pvalue(value / size, 1.0, 8 * float((weights**3).sum()))
    signed_root = np.sign(point) * np.sqrt(2 * point * target + np.log1p(-2 * point * weights).sum())
    standardised = point * np.sqrt(2 * np.square(weights / (1 - 2 * point * weights)).sum())
    return max(float(ndtr(-signed_root - np.log(standardised / signed_root) / signed_root)), SMALLEST_PVALUE)


def skewed_pvalue(value: float, variance: float, third_moment: float) -> float:
    """The tail of the gamma distribution with mean 0 and these moments, or of the normal one if it is not skewed."""
    if variance == 0:
        return 1.0
    score, skewness = value / np.sqrt(variance), third_moment / variance**1.5
    shape = 4 / max(skewness, 1e-3) ** 2
    return max(float(gammaincc(shape, max(shape + score * np.sqrt(shape), 0))), SMALLEST_PVALUE)


def symmetric_pvalue(value: float, variance: float, fourth_cumulant: float) -> float:
    """The tail of a sum of products of two normal variables, with as many terms as give these cumulants."""
    if not 0 < 6 * variance**2 < _NORMAL_FROM * fourth_cumulant:
        return skewed_pvalue(value, variance, 0.0)
    terms = max(int(6 * variance**2 / fourth_cumulant), 1)
    return weighted_chi2_pvalue(value, np.repeat([1, -1], terms) * np.sqrt(variance / terms) / 2)
