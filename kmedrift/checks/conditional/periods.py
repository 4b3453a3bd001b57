"""How far the batch's residuals are from those of the reference's periods, which took part in the same fit."""

from __future__ import annotations

import numpy as np

from kmedrift.checks.conditional.residuals import TargetResiduals
from kmedrift.checks.limits import STANDARD_SCORE, Variation
from kmedrift.checks.samples import Samples
from kmedrift.stats.multipliers import sums_by

_MEDIAN_ERROR = 1.25  # times that of a mean
_LEAST_SHARE, _LEAST_ROWS = 0.005, 3
_MIN_LIMIT, _WIDENING = 6.0, 3.0  # standard deviations, and more with few periods
_SIFTED = 1.1  # a reference without its storms looks calmer than it is


def variation_of(residuals: TargetResiduals, samples: Samples, tested: np.ndarray) -> Variation:
    """Each feature's mean as a standard score. Rises and falls have limits of their own."""
    assert samples.periods is not None
    past = int(samples.periods.max()) + 1
    periods = np.append(samples.periods, np.full(len(tested) - len(samples.periods), past))
    rows = np.maximum(np.bincount(periods, tested), 1)
    means = sums_by(residuals.features, periods, past + 1) / rows
    for at, share in residuals.shares.items():
        # A cell's rows swing by factors, so a storm is far out in rows but not in their logarithm.
        base = (share + _LEAST_SHARE + _LEAST_ROWS / np.median(rows)) / residuals.units[at]
        means[at] = base * np.log1p(np.maximum(means[at] / base, -0.95))
    for view in (each for each in residuals.views if each.aspect == "location"):
        # The test's own feature is bounded, which would make a gross shift look like a few ordinary days.
        values = residuals.standard[view.targets[0]]
        middles = [np.nanmedian(own) if np.isfinite(own).any() else 0 for own in _split(values, periods, tested)]
        means[view.span] = np.divide(middles, _MEDIAN_ERROR)
    scores = _standard_scores(means, rows)
    scores *= np.sign(scores[:, -1:])
    floor = _MIN_LIMIT * (1 + _WIDENING / past)
    batch, spans = scores[:, -1] / (_SIFTED if samples.sifted else 1), [view.span for view in residuals.views]
    return Variation(batch, scores[:, :-1], STANDARD_SCORE, floor, spans=spans)


def _standard_scores(means: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each period's mean against the other past periods', in units of sampling noise and between-period variance.

    A row adds a variance of 1. One wild period neither moves the centre far nor widens the scale.
    """
    past = np.arange(len(rows)) < len(rows) - 1
    clipped = np.clip(means, *np.quantile(means[:, past], (0.07, 0.93), axis=1, method="nearest", keepdims=True))
    sums, other_rows = clipped * rows * past, rows[past].sum() - rows * past
    scores = (means - (sums.sum(axis=1, keepdims=True) - sums) / other_rows) / np.sqrt(1 / rows + 1 / other_rows)
    sizes = np.sort(np.abs(scores[:, past]))
    typical = 1.33 * np.minimum(sizes, sizes[:, -1 - max(sizes.shape[1] // 10, 1), None]).mean(axis=1, keepdims=True)
    relative = rows / np.median(rows[past])
    # A batch larger than the periods would show variation that is too small for them to have revealed.
    return scores / np.sqrt(1 + np.maximum(typical**2 - 1, 0) * relative + 0.3 * np.maximum(relative - 1, 0))


def _split(values: np.ndarray, periods: np.ndarray, tested: np.ndarray) -> list[np.ndarray]:
    ordered = np.where(tested, values, np.nan)[np.argsort(periods, kind="stable")]
    return np.split(ordered, np.cumsum(np.bincount(periods))[:-1])
