"""What to expect of a figure that follows the calendar or a trend, such as a row count."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta

import numpy as np

from kmedrift.checks.usual.rule import median, side_variances

_Phase = Callable[[datetime], object]
# Each cycle, and how many of the nearest periods in the same phase a forecast is the median of.
_CYCLES: tuple[tuple[_Phase, int], ...] = (
    (lambda start: start.weekday() >= 5, 5),
    (lambda start: start.weekday(), 3),
    (lambda start: start.time(), 3),
    (lambda start: (start.time(), start.weekday() >= 5), 3),
    (lambda start: (start.time(), start.weekday()), 3),
)
_MARGIN = 1.3  # by which a forecast must beat the plainest, in variance
_MIN_COVERED = 0.6  # of the periods


def forecast(values: np.ndarray, starts: Sequence[datetime | None]) -> np.ndarray:
    """For each period and, last, the batch, from the other periods, by the model that forecasts them best.

    The models are the median of the latest few periods; the same within a weekend, weekday or hour; and the last value
    with the usual step. The turn of a month or a quarter is as far from its forecast as the last such turn was.
    """
    known = ~np.isnan(values)
    known[-1] = False

    def error(forecasts: np.ndarray) -> float:
        errors = (values - forecasts)[known]
        if np.isnan(forecasts[-1]) or not len(errors) or np.isnan(errors).mean() > 1 - _MIN_COVERED:
            return np.inf
        return float(np.mean(side_variances(errors[None])))

    plainest, *others = _candidates(values, known, starts)
    best = min([(error(plainest) / _MARGIN, plainest), *((error(each), each) for each in others)], key=lambda e: e[0])[
        1
    ]
    return _with_month_turns(best, values, known, starts)


def _candidates(values: np.ndarray, known: np.ndarray, starts: Sequence[datetime | None]) -> Iterator[np.ndarray]:
    position = np.arange(len(values))
    ago = position[:, None] - position
    # Earlier periods first. The oldest have none, and take the nearest later ones.
    distance = np.where(known & (ago != 0), np.where(ago > 0, ago, len(values) - ago), np.inf)

    def nearest(distance: np.ndarray, count: int) -> np.ndarray:
        peers = np.argsort(distance, axis=1, kind="stable")[:, :count]
        return median(np.where(np.isfinite(distance[position[:, None], peers]), values[peers], np.nan))[:, 0]

    yield nearest(distance, 9)
    yield nearest(distance, 3)
    if known.sum() > 3:
        step, last = np.median(np.diff(values[known]) / np.diff(position[known])), distance.argmin(axis=1)
        yield values[last] + step * (position - last)
    seen = {(0,) * len(values)}
    for phase, count in _CYCLES if None not in starts else ():
        numbers: dict[object, int] = {}
        phases = tuple(numbers.setdefault(phase(start), len(numbers)) for start in starts if start)
        if phases not in seen:
            seen.add(phases)
            yield nearest(np.where(np.equal.outer(phases, phases), distance, np.inf), count)


def _with_month_turns(
    forecasts: np.ndarray, values: np.ndarray, known: np.ndarray, starts: Sequence[datetime | None]
) -> np.ndarray:
    """The batch may be as the last turn was, or as an ordinary day, or anything between."""

    def turn(start: datetime | None) -> object:
        day = start and (1 if start.day == 1 else -1 if (start + timedelta(days=1)).day == 1 else 0)
        return (day, start.time()) if start and day else None

    alike = [at for at in np.flatnonzero(known).tolist() if turn(starts[-1]) and turn(starts[at]) == turn(starts[-1])]
    if alike and np.isfinite(extra := (values - forecasts)[alike[-1]]):
        forecasts[-1] = np.clip(values[-1], *sorted([forecasts[-1], forecasts[-1] + extra]))
    return forecasts
