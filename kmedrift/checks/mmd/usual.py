"""How far each view of a batch is from what the reference's own periods show.

Every period is scored against the others as the batch is scored against them all, in standard deviations of sampling
noise and of the variation between periods together. A feature's limit follows from the periods' scores: its own, and
the largest of its view set. Arrays have a row for each feature, and a column for each period, the `past` ones first.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kmedrift.checks.mmd.period_views import Features, PeriodViews
from kmedrift.features.views.base import Form, ViewSet

# Each is a pair: for views that vary by chance alone, and for restless ones, whose tails are heavier than they look.
# benchmarks/history.py measures what they give.
_FLOOR = (6.0, 11.0)  # standard deviations
_TIMES_OWN = (2.0, 4.0)
_TIMES_SET = (1.3, 2.2)
_WIDENING = (3.0, 12.0)  # divided by the number of periods

_BROAD = 2.0  # views of many columns move with any of them, and there are many such views
_SIFTED = 0.6  # a reference without its storms looks calmer than it is, and would grow calmer with each
_VANISHED = 4.5
_HALF_RESTLESS = {"nulls": 1.0, "residual tail": 12.0}  # the swing at which a view is half restless; 3 for the others
_DIP = 3.0  # a bin that empties has only lost rows to its neighbours
_KERNEL = 0.4  # the least deviation of a kernel's root mean square
_SPILL = 0.03  # how much of the variation in the middle of an ordered column reaches its rare cells
_ONE_BAD_PERIOD_FROM = 14  # periods; among fewer, the one that stands out may be the only Saturday
_ORDERED = ("value", "location", "spread", "shape", "tail", "unusual values")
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


def unusualness(views: PeriodViews, reference: np.ndarray, batches: np.ndarray, *, sifted: bool = False) -> Unusualness:
    """Judge each of the periods `batches` by the periods `reference`: `sifted` ones if drifts were left out."""
    periods, past, sets = np.concatenate([reference, batches]), len(reference), views.view_sets
    rows = np.maximum(views.rows[periods], 1).astype("float32")
    sizes = rows / np.median(rows[:past])
    cells, bins, scores, quantiles = (
        each.holding(each.values.take(periods, axis=1))
        for each in (views.cells, views.bins, views.scores, views.quantiles)
    )
    vanished = _vanished(cells.where(np.array([each.aspect.name == "level" for each in sets], bool)), rows, past)
    novel = _novel_patterns(
        cells.where(np.array([each.aspect.name == "null pattern" for each in sets], bool)), rows, past
    )
    cells = cells.holding(_cell_scores(cells.values, rows, past))
    # Among its neighbours a default value is a spike, however the column as a whole has moved.
    bins = bins.holding(np.maximum(_cell_scores(bins.values, views.neighbours.take(periods, axis=1), past), -_DIP))
    scores = scores.holding(_mean_scores(scores.values, rows, past))
    swings = [np.maximum(_typical_square(each.values[:, :past]) - 1, 0) for each in (cells, bins, scores)]
    of_sets = _swings_of_sets(sets, np.append(cells.owner, scores.owner), np.vstack([swings[0], swings[2]])[:, 0])
    spill = _spills(sets, of_sets)
    spilt = spill[cells.owner], spill[bins.owner] / 10, spill[scores.owner]
    swings = [np.maximum(own, more[:, None], dtype="float32") for own, more in zip(swings, spilt, strict=True)]
    cells, bins, scores = (
        each.holding(each.values / _deviations(swing, sizes))
        for each, swing in zip((cells, bins, scores), swings, strict=True)
    )
    is_kernel = np.array([each.form is Form.KERNEL for each in sets], bool)
    restless = of_sets / (of_sets + np.array([_HALF_RESTLESS.get(each.aspect.name, 3.0) for each in sets]))
    scored = [
        cells,
        scores.where(~is_kernel),
        _kernel_scores(sets, scores, past),
        quantiles.holding(_quantile_scores(quantiles, views.quantile_noise[:, periods], past)),
    ]
    parts = [
        *(each.holding(_over_limits(each, past, restless)) for each in scored),
        bins.holding(_over_limits(bins, past, 0 * restless)),
        vanished,
    ]
    allowance = np.array([1 if each.subject else _BROAD for each in sets]) * (1 + sifted * _SIFTED * restless)
    parts = [*(part.holding(part.values / allowance[part.owner, None]) for part in parts), novel]
    return Unusualness(
        *(np.concatenate([getattr(part, name) for part in parts]) for name in ("values", "owner", "within"))
    )


def widening_for(segments: int) -> float:
    """How much wider each segment's limits are, so that together they add few alarms."""
    return 1 + 0.15 * float(np.log(segments))


def _peers(sums: np.ndarray, rows: np.ndarray, past: int) -> tuple[np.ndarray, np.ndarray]:
    """For each period, the sums and the rows of the reference's other periods, without the highest and the lowest."""
    means = sums[:, :past] / rows[..., :past]
    counted = np.zeros(sums.shape, "float32")
    counted[:, :past] = 1
    if past >= _ONE_BAD_PERIOD_FROM:
        features = np.arange(len(sums))
        counted[features, means.argmax(axis=1)] = counted[features, means.argmin(axis=1)] = 0
    own_sums, own_rows = sums * counted, rows * counted
    return own_sums.sum(axis=1, keepdims=True) - own_sums, own_rows.sum(axis=1, keepdims=True) - own_rows


def _mean_scores(sums: np.ndarray, rows: np.ndarray, past: int) -> np.ndarray:
    others, other_rows = _peers(sums, rows, past)
    return (sums / rows - others / other_rows) / np.sqrt(1 / rows + 1 / other_rows)


def _cell_scores(counts: np.ndarray, rows: np.ndarray, past: int) -> np.ndarray:
    """The signed root of the deviance, which stays near normal for a cell of a few rows."""
    is_most = counts[:, :past].sum(axis=1, keepdims=True) > rows[..., :past].sum(axis=-1, keepdims=True) / 2
    counts = np.where(is_most, rows - counts, counts)
    others, other_rows = _peers(counts, rows, past)
    share = (counts + others) / (rows + other_rows)
    deviance = counts * np.log((counts + _TINY) / (rows * share + _TINY))
    deviance += others * np.log((others + _TINY) / (other_rows * share + _TINY))
    roots = np.sqrt(2 * np.maximum(deviance, 0) / np.maximum(1 - share, 0.25))
    return np.copysign(roots, np.where(is_most, -1, 1).astype("float32") * (counts - rows * share))


def _typical_square(values: np.ndarray) -> np.ndarray:
    """The variance about zero, robustly: from the mean size, with the largest tenth cut down to the rest."""
    sizes = np.sort(np.abs(values), axis=1)
    count = sizes.shape[1]
    np.minimum(sizes, sizes[:, count - 1 - max(count // 10, 1), None], out=sizes)
    return np.square(1.33 * sizes.mean(axis=1, keepdims=True))


def _deviations(swings: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """In units of a period's sampling noise. A swing is the variance between periods in those of a typical period.

    A batch larger than the periods would show swings that are too small for them to have revealed.
    """
    return np.sqrt(1 + swings * sizes + 0.3 * np.maximum(sizes - 1, 0))


def _swings_of_sets(view_sets: list[ViewSet], owners: np.ndarray, swings: np.ndarray) -> np.ndarray:
    """The ordered views of a column, or of its residual, share one: a tail looks calm until the storm comes."""
    means = np.bincount(owners, swings, len(view_sets)) / np.maximum(np.bincount(owners, minlength=len(view_sets)), 1)
    names = [
        (each.subject, each.aspect.name.startswith("residual")) if each.aspect.name.endswith(_ORDERED) else position
        for position, each in enumerate(view_sets)
    ]
    largest: dict[object, float] = {}
    for name, swing in zip(names, means.tolist(), strict=True):
        largest[name] = max(largest.get(name, 0), swing)
    return np.array([largest[name] for name in names])


def _spills(view_sets: list[ViewSet], swings: np.ndarray) -> np.ndarray:
    """The least swing of each set's features. A record day fills cells, and clusters, that no other day has entered."""
    is_ordered = np.array([each.aspect.name.endswith(_ORDERED) for each in view_sets], bool)
    is_cluster = np.array([each.aspect.name.startswith("cluster") for each in view_sets], bool)
    # A residual is narrow beside the errors of a bad join, so little of its swing reaches that far.
    reach = np.array([0.15 if each.aspect.name == "residual tail" else 1 for each in view_sets])
    return _SPILL * (swings * is_ordered * reach + swings[is_ordered].max(initial=0) * is_cluster)


def _extreme(values: np.ndarray, past: int) -> np.ndarray:
    """The largest value among the past periods, setting one bad period aside where there are enough."""
    return np.sort(values[:, :past], axis=1)[:, -2 if past >= _ONE_BAD_PERIOD_FROM else -1]


def _vanished(levels: Features, rows: np.ndarray, past: int) -> Features:
    """However much a level's share swings, it is unusual for it to be gone if it never came near that."""
    fewest = -_extreme(-levels.values / rows, past)[:, None] * np.minimum(rows[past:], np.median(rows[:past]))
    if not len(fewest):
        return levels.holding(fewest)
    # Unless levels of that size came and went before, as the products of a catalogue do.
    counts = levels.values[:, :past]
    gone = ~counts[:, -2:].any(axis=1) * counts.sum(axis=1) / np.maximum(np.count_nonzero(counts, axis=1), 1)
    earlier = np.sqrt(2 * np.maximum.reduceat(gone, levels.firsts))[levels.sets, None]
    limit = np.maximum(_VANISHED, _TIMES_OWN[0] * earlier) * (1 + _WIDENING[0] / past)
    return levels.holding(np.where(levels.values[:, past:] == 0, np.sqrt(2 * fewest) / limit, 0))


def _novel_patterns(patterns: Features, rows: np.ndarray, past: int) -> Features:
    """However the nulls of a table swing together, it is unusual for columns to be null in a way they never were."""
    scores = _cell_scores(patterns.values, rows, past)[:, past:] / _deviations(
        np.zeros(1), rows[past:] / rows[:past].mean()
    )
    never = _extreme(patterns.values, past)[:, None] == 0
    return patterns.holding(never * np.maximum(scores, 0) / (_FLOOR[1] * (1 + _WIDENING[1] / past)))


def _quantile_scores(quantiles: Features, errors: np.ndarray, past: int) -> np.ndarray:
    """A batch scores only with a quantile outside the range of the column's values: within it, ranks tell more."""
    values = quantiles.values
    if not len(values):
        return values
    known = np.count_nonzero(~np.isnan(values[:, :past]), axis=1)[:, None]
    middle = np.take_along_axis(np.sort(values[:, :past], axis=1), known // 2, axis=1)
    gaps = np.nan_to_num(values - middle) * (known > 0.8 * past)
    high, low = (
        _extreme(np.nan_to_num(np.fmax.reduceat(side, quantiles.firsts), nan=-np.inf), past)[quantiles.sets, None]
        for side in (values, -values)
    )
    gaps[:, past:] *= (values[:, past:] > high) | (values[:, past:] < -low)
    noise = np.minimum(errors, 3 * np.median(errors[:, :past], axis=1, keepdims=True))
    return gaps / np.sqrt(np.maximum(_typical_square(gaps[:, :past]), np.square(noise)))


def _kernel_scores(view_sets: list[ViewSet], scores: Features, past: int) -> Features:
    """A kernel's view is the root of its features' weighted mean square, in units of its own variation."""
    roots = {}
    for position, first in zip(scores.owner[scores.firsts].tolist(), scores.firsts, strict=True):
        if (weights := view_sets[position].weights) is not None:
            squares = np.square(scores.values[first : first + weights.shape[1]])
            roots[position] = np.sqrt(weights @ squares / weights.sum(axis=1, keepdims=True))
    kernels = Features.of(roots, scores.values.shape[1])
    gaps = kernels.values - np.sort(kernels.values[:, :past], axis=1)[:, past // 2, None]
    return kernels.holding(np.maximum(gaps, 0) / np.sqrt(np.maximum(_typical_square(gaps[:, :past]), _KERNEL**2)))


def _over_limits(scores: Features, past: int, restlessness: np.ndarray) -> np.ndarray:
    """Rises and falls have their own limits, since nulls and delays run wild in one direction only."""
    ratios = np.zeros_like(scores.values[:, past:])
    if not len(ratios):
        return ratios
    floor, times_own, times_set, widening = (
        calm + (wild - calm) * restlessness[scores.owner] for calm, wild in (_FLOOR, _TIMES_OWN, _TIMES_SET, _WIDENING)
    )
    for side in scores.values, -scores.values:
        of_set = _extreme(np.maximum.reduceat(side[:, :past], scores.firsts), past)[scores.sets]
        limits = np.maximum.reduce([floor, times_own * _extreme(side, past), times_set * of_set]) * (
            1 + widening / past
        )
        np.maximum(ratios, side[:, past:] / limits[:, None].astype("float32"), out=ratios)
    return ratios
