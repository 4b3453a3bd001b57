"""What to expect of a figure that follows the calendar or a trend, such as a row count."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime

import numpy as np

from kmedrift.checks.usual.rhythms import Rhythm
from kmedrift.checks.usual.rule import median
from kmedrift.periods import DAY, WEEK

_MARGIN = 1.15  # by which a forecast must beat the plainest, in mean error
_MIN_COVERED = 0.6  # of the periods
_FAR = 3.5  # standard deviations
_MAD_TO_SD = 1.48
_LEVEL_PERIODS = 5
_YOUNG = 3 * DAY


def forecast(values: np.ndarray, starts: Sequence[datetime | None], reported: np.ndarray | None = None) -> np.ndarray:
    """For each period and, last, the batch, from the other periods, by the model that forecasts them best.

    The models are the median of the latest few periods; the same within a weekend, weekday or hour, as it is, with
    the median error of the latest five, or along the median slope; and the last value with the usual step. Periods that
    were `reported` as drift take no part in them.

    What the model misses is expected once seen. If the last period on the same weekday, hour or turn of the month was
    over 3.5 standard deviations off its forecast, this one may be off by anything up to as much. Where that period
    was reported and the phase has an earlier one, that must have been off too, unless the phase is a month's turn.
    """
    rhythm, seen = Rhythm.of(starts), np.append(~np.isnan(values[:-1]), False)
    known = seen if reported is None else seen & ~reported

    def error(forecasts: np.ndarray) -> float:
        errors = (values - forecasts)[known]
        if np.isnan(forecasts[-1]) or not len(errors) or np.isnan(errors).mean() > 1 - _MIN_COVERED:
            return np.inf
        return float(np.nanmean(np.abs(errors)))

    plainest, *others = _candidates(values, known, rhythm)
    best = min([(error(plainest) / _MARGIN, plainest), *((error(e), e) for e in others)], key=lambda e: e[0])[1]
    errors = values - best
    spread = _MAD_TO_SD * median(np.where(known, np.abs(errors), np.nan)[None])[0, 0]
    far = np.where(np.abs(errors) > _FAR * spread, errors, 0)
    witnesses = known | (seen & ~_in_outages(seen & ~known, rhythm))
    allowed = [np.zeros(len(values))]
    for phase, needed in rhythm.recurrences:
        if (phase >= 0).any():
            peers, exist = _nearest(np.equal.outer(phase, phase) & (phase >= 0) & witnesses, needed)
            counts = exist & (np.arange(needed) < np.where(known[peers[:, :1]], 1, needed))
            allowed.append(_shared(far[peers], counts))
    if rhythm.is_within_days:  # a new level has yet to be seen at each time of day
        peers, exist = _nearest(np.tri(len(values), dtype=bool) & known, 3)
        allowed.append(_shared(far[peers], exist) * exist.all(axis=1))
    if rhythm.is_within_days and np.ptp(rhythm.walls) < _YOUNG:  # too young for a model of the day
        peers, exist = _nearest(np.equal.outer(rhythm.slot, rhythm.slot) & seen, 1)
        allowed.append(_shared(values[peers] - best[:, None], exist))
    low, high = (best + extreme(np.nan_to_num(allowed), axis=0) for extreme in (np.min, np.max))
    return np.where(np.isnan(values), best, np.clip(values, low, high))


def _candidates(values: np.ndarray, known: np.ndarray, rhythm: Rhythm) -> Iterator[np.ndarray]:
    def among(peers: tuple[np.ndarray, np.ndarray], of: np.ndarray = values) -> np.ndarray:
        return median(np.where(peers[1], of[peers[0]], np.nan))[:, 0]

    position = np.arange(len(values))
    peers, exist = _nearest(np.tile(known, (len(values), 1)), 9)
    yield among((peers, exist))
    yield among((peers[:, :3], exist[:, :3]))
    if known.sum() > 3:
        step, last = np.median(np.diff(values[known]) / np.diff(position[known])), peers[:, 0]
        yield values[last] + step * (position - last)
    for phase, count in rhythm.cycles:
        alike = _nearest(np.equal.outer(phase, phase) & known, count)
        seasonal = among(alike)
        yield seasonal
        latest = peers[:, :_LEVEL_PERIODS], exist[:, :_LEVEL_PERIODS]
        yield seasonal + among(latest, values - seasonal)
        if len(paired := position[known & alike[1][:, 0]]) > 3:
            nearest = alike[0][paired, 0]
            trend = np.median((values[paired] - values[nearest]) / (paired - nearest)) * position
            yield trend + among(alike, values - trend)


def _nearest(may_serve: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each period, so many others that may serve it, and which of them exist. Earlier ones come first."""
    position = np.arange(len(may_serve))
    ago = position[:, None] - position
    distance = np.where(may_serve & (ago != 0), np.where(ago > 0, ago, len(ago) - ago), np.inf)
    peers = np.argsort(distance, axis=1, kind="stable")[:, np.minimum(np.arange(count), len(ago) - 1)]
    return peers, np.isfinite(distance[position[:, None], peers])


def _shared(errors: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The first of each row, if all that count have its sign."""
    agree = (np.sign(errors) == np.sign(errors[:, :1])) | ~counts
    return np.where(counts[:, 0] & agree.all(axis=1), errors[:, 0], 0)


def _in_outages(is_reported: np.ndarray, rhythm: Rhythm) -> np.ndarray:
    """The reported periods in runs of a week or more, which hit every weekday and so say nothing of any."""
    edges = np.flatnonzero(np.diff(is_reported, prepend=False, append=False)).reshape(-1, 2)
    is_long = rhythm.walls[edges[:, 1] - 1] - rhythm.walls[edges[:, 0]] + rhythm.gap >= WEEK
    position = np.arange(len(is_reported))[:, None]
    return ((edges[is_long, 0] <= position) & (position < edges[is_long, 1])).any(axis=1)
