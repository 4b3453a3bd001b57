"""How far each view of a batch is from what the reference's own periods show.

Every period is scored against the others exactly as the batch is scored against them all: in standard deviations
of sampling noise and of the variation between periods. A feature's limit follows from those scores.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kmedrift.drift.period_views import Features, PeriodViews
from kmedrift.drift.views.base import Form

FLOOR = 5.5
OWN = 2.0
FAMILY = 1.4
WIDEN = 6.0
_TINY = np.float32(1e-12)


@dataclass(frozen=True, eq=False)
class Unusualness:
    """Views by batches: each score over its limit. View i is number `within[i]` of the view set `owner[i]`."""

    ratios: np.ndarray
    owner: np.ndarray
    within: np.ndarray

    @property
    def largest(self) -> np.ndarray:
        return self.ratios.max(axis=0, initial=0)


def unusualness(views: PeriodViews, reference: np.ndarray, batches: np.ndarray) -> Unusualness:
    """Judge each of the periods `batches` by the periods `reference`."""
    periods, past = np.concatenate([reference, batches]), len(reference)
    rows = np.maximum(views.rows[periods], 1).astype("float32")
    sizes = rows / np.median(rows[:past])
    cells = _standardised(_cell_scores(views.cells.values[:, periods], rows, past), sizes, past)
    scores = _standardised(_mean_scores(views.scores.values[:, periods], rows, past), sizes, past)
    quantiles = _quantile_scores(views.quantiles.values[:, periods], views.quantile_noise[:, periods], past)
    is_kernel = np.array([each.form is Form.KERNEL for each in views.view_sets], bool)[views.scores.owner]
    singles = Features(scores[~is_kernel], views.scores.owner[~is_kernel], views.scores.within[~is_kernel])
    parts = [
        Features(cells, views.cells.owner, views.cells.within),
        singles,
        _kernel_scores(views, scores, past),
        Features(quantiles, views.quantiles.owner, 0 * views.quantiles.within),
    ]
    return Unusualness(
        np.concatenate([_over_limits(part, past) for part in parts]),
        np.concatenate([part.owner for part in parts]),
        np.concatenate([part.within for part in parts]),
    )


def _peers(sums: np.ndarray, rows: np.ndarray, past: int) -> tuple[np.ndarray, np.ndarray]:
    """For each period, the sums and the rows of the reference's other periods, without the highest and the lowest."""
    means = sums[:, :past] / rows[:past]
    counted = np.zeros(sums.shape, "float32")
    counted[:, :past] = 1
    if past >= 14:
        features = np.arange(len(sums))
        counted[features, means.argmax(axis=1)] = counted[features, means.argmin(axis=1)] = 0
    own_sums, own_rows = sums * counted, rows * counted
    return own_sums.sum(axis=1, keepdims=True) - own_sums, own_rows.sum(axis=1, keepdims=True) - own_rows


def _mean_scores(sums: np.ndarray, rows: np.ndarray, past: int) -> np.ndarray:
    others, other_rows = _peers(sums, rows, past)
    return (sums / rows - others / other_rows) / np.sqrt(1 / rows + 1 / other_rows)


def _cell_scores(counts: np.ndarray, rows: np.ndarray, past: int) -> np.ndarray:
    """The signed root of the binomial deviance, which stays near normal for a cell of a few rows."""
    others, other_rows = _peers(counts, rows, past)
    share = (counts + others) / (rows + other_rows)
    deviance = np.zeros_like(counts)
    for inside, total in (counts, rows), (others, other_rows):
        outside = np.maximum(total - inside, 0)
        deviance += inside * np.log((inside + _TINY) / (total * share + _TINY))
        deviance += outside * np.log((outside + _TINY) / (total * (1 - share) + _TINY))
    return np.copysign(np.sqrt(2 * np.maximum(deviance, 0)), counts - rows * share)


def _standardised(scores: np.ndarray, sizes: np.ndarray, past: int) -> np.ndarray:
    """From units of sampling noise to units of all variation. The part between periods does not shrink with rows."""
    between = np.maximum(_typical_square(scores[:, :past]) - 1, 0)
    return scores / np.sqrt(1 + between * sizes + 0.3 * np.maximum(sizes - 1, 0))


def _typical_square(values: np.ndarray) -> np.ndarray:
    """The variance about zero, robustly: from the mean size of all but the largest few."""
    sizes = np.sort(np.abs(values), axis=1)
    count = sizes.shape[1]
    np.minimum(sizes, sizes[:, count - 1 - max(count // 10, 1), None], out=sizes)
    return np.square(1.33 * sizes.mean(axis=1, keepdims=True))


def _quantile_scores(values: np.ndarray, errors: np.ndarray, past: int) -> np.ndarray:
    ordered = np.sort(values[:, :past], axis=1)
    known = np.count_nonzero(~np.isnan(ordered), axis=1)[:, None]
    gaps = np.nan_to_num(values - np.take_along_axis(ordered, known // 2, axis=1)) * (known > 0.8 * past)
    noise = np.minimum(errors, 3 * np.median(errors[:, :past], axis=1, keepdims=True))
    return gaps / np.sqrt(np.maximum(_typical_square(gaps[:, :past]), np.square(noise)))


def _kernel_scores(views: PeriodViews, scores: np.ndarray, past: int) -> Features:
    """A kernel's view is the root of its features' weighted mean square, in units of its own variation."""
    squares, roots = np.square(scores), {}
    for position, each in enumerate(views.view_sets):
        if each.weights is not None:
            first = np.searchsorted(views.scores.owner, position)
            weights = each.weights / each.weights.sum(axis=1, keepdims=True)
            roots[position] = np.sqrt(weights @ squares[first : first + weights.shape[1]])
    kernels = Features.of(roots, scores.shape[1])
    gaps = kernels.values - np.median(kernels.values[:, :past], axis=1, keepdims=True)
    spread = np.sqrt(np.maximum(_typical_square(gaps[:, :past]), 0.3**2))
    return Features(np.maximum(gaps, 0) / spread, kernels.owner, kernels.within)


def _over_limits(scores: Features, past: int) -> np.ndarray:
    values = scores.values
    if not len(values):
        return values[:, past:]
    is_first = np.diff(scores.owner, prepend=-1) != 0
    widening = 1 + WIDEN / past
    rank = -2 if past >= 14 else -1
    ratios = np.zeros_like(values[:, past:])
    for side in values, -values:
        own = np.sort(side[:, :past], axis=1)[:, rank]
        family = np.sort(np.maximum.reduceat(side[:, :past], np.flatnonzero(is_first)), axis=1)[:, rank]
        limits = np.maximum(np.maximum(OWN * own, FAMILY * family[np.cumsum(is_first) - 1]), FLOOR) * widening
        np.maximum(ratios, side[:, past:] / limits[:, None], out=ratios)
    return ratios


def widening_for(segments: int) -> float:
    """How much wider each segment's limits are, so that together they add few alarms."""
    return 1 + 0.15 * float(np.log(segments))
