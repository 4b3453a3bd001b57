"""How far the batch's residuals are from those of the reference's periods, which took part in the same fit."""

from __future__ import annotations

import numpy as np

from kmedrift.checks.conditional.residuals import Residuals
from kmedrift.checks.mmd.usual import unusual_means
from kmedrift.checks.samples import Samples
from kmedrift.stats.multipliers import sums_by

_MEDIAN_ERROR = 1.25  # times that of a mean
_LEAST_SHARE, _LEAST_ROWS = 0.005, 3


def unusual_views(residuals: Residuals, samples: Samples, tested: np.ndarray) -> np.ndarray:
    """Each view's score over the limit of the usual."""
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
    ratios = unusual_means(means, rows, sifted=samples.sifted)
    return np.array([ratios[view.span].max() for view in residuals.views])


def _split(values: np.ndarray, periods: np.ndarray, tested: np.ndarray) -> list[np.ndarray]:
    ordered = np.where(tested, values, np.nan)[np.argsort(periods, kind="stable")]
    return np.split(ordered, np.cumsum(np.bincount(periods))[:-1])
