"""The aspects of timestamps that stay as they are when the batch is another day, or only a part of one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kmedrift import wording
from kmedrift.tables import aspects
from kmedrift.tables.aspects import DAY, Aspect, seconds_into
from kmedrift.tables.columns import Column, Forms, Levels, Numbers, Table, Times
from kmedrift.tables.hashing import cell_hashes

IN_WINDOW = "in the window"  # an aspect that is no view: it marks the rows whose times of day can be compared
LAG = "lag after "  # and the clock's name: an aspect
_GOLDEN = (5**0.5 - 1) / 2
_YEAR = 365 * DAY
_LOOKED_AT = 50_000  # rows
_OF_A_LIFE = re.compile(r"birth|born|\bdob\b|_dob\b|\bdob_", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class DayWindow:
    """The days and the hours that both sides cover in full. A side's first and last day may be cut short."""

    days: np.ndarray
    hours: tuple[float, float]  # seconds since midnight, with neither end included
    thinned: np.ndarray  # days of which only a share of the rows counts
    share: float = 1.0

    @classmethod
    def shared_by(cls, sides: list[np.ndarray]) -> DayWindow | None:
        whole, partial, low, high = [], [], -1.0, float(DAY)
        for wall in sides:
            if not len(known := wall[~np.isnan(wall)]):
                return None
            days = np.floor(known / DAY)
            first, last = np.quantile(days, (0.05, 0.95), method="nearest")
            if last - first > 1:
                whole.append(np.unique(days[(days > first) & (days < last)]))
                partial += [first, last]
            else:
                fullest, other = (first, last) if (days == first).sum() >= (days == last).sum() else (last, first)
                start, end = np.quantile(known[days == fullest] % DAY, (0.05, 0.95), method="nearest")
                whole.append(np.array([fullest]))
                partial += [other] * bool(other != fullest)
                low, high = max(low, start), min(high, end)
        small, large = sorted((0, 1), key=lambda side: len(sides[side]))
        window = cls(np.setdiff1d(np.concatenate(whole), partial), (low, high), whole[small])
        # If the smaller side had far more of its rows inside, it would vary more than any relabeling does.
        inside = [window.holds(wall).mean() for wall in sides]
        window = replace(window, share=min(1.2 * inside[large] / (inside[small] or 1), 1))
        return window if 0 < window.holds(sides[small]).mean() < 1.5 * window.holds(sides[large]).mean() else None

    def holds(self, wall: np.ndarray) -> np.ndarray:
        days, seconds = np.floor(wall / DAY), seconds_into(wall, DAY)
        inside = np.isin(days, self.days) & (seconds > self.hours[0]) & (seconds < self.hours[1])
        if self.share < 1:
            inside &= ~np.isin(days, self.thinned) | (np.arange(len(wall)) * _GOLDEN % 1 < self.share)
        return inside


@dataclass(frozen=True, eq=False)
class TimestampPlan:
    precisions: tuple[str, ...]  # what each of `aspects.PRECISIONS` is called, or nothing if they are not compared
    window: DayWindow | None
    clock: str | None  # which the lag is measured from
    in_days: bool  # whether that lag is between dates
    is_tied: bool  # whether so many rows share a value that equal rows follow from how many rows a day has

    def __call__(self, column: Column, table: Table) -> Forms:
        assert isinstance(column, Times)
        own, wall = aspects.of_times(column), _wall(column)
        parts = {Aspect.FLAW.value: own[Aspect.FLAW]}
        if self.precisions and isinstance(precision := own[Aspect.PRECISION], Levels):
            codes, labels = pd.factorize(pd.Index(self.precisions))
            parts[Aspect.PRECISION] = Levels(precision.spread(codes, -1), labels)
        if self.window:
            parts[Aspect.TIME_OF_DAY] = Numbers(seconds_into(wall, DAY), wording.TIME_OF_DAY)
            parts[IN_WINDOW] = Numbers(self.window.holds(wall).astype("float32"))
        if self.clock and isinstance(clock := table[self.clock], Times):
            lag = _lag(wall, _wall(clock, column), self.in_days)
            parts[LAG + self.clock] = Numbers(lag, wording.SECONDS)
        return Forms(column.missing(), parts, None if self.is_tied else cell_hashes(column))


@dataclass(frozen=True)
class AsDays:
    """For a date that does not follow the clock."""

    def __call__(self, column: Column, _: Table) -> Numbers:
        assert isinstance(column, Times)
        return Numbers(aspects.wall_seconds(column) / DAY, wording.DATE)


def timestamp_plans(
    reference: Mapping[str, Times], batch: Table, clock: str | None
) -> Iterator[tuple[str, TimestampPlan | AsDays]]:
    old = {name: _some(column) for name, column in reference.items()}
    walls = {name: [_wall(column), _wall(_some(batch[name]))] for name, column in old.items()}
    still = {name for name, sides in walls.items() if name != clock and _stands_still(name, *sides)}
    running = [name for name in old if name not in still and not _is_stamp(walls[name][0])]
    if clock not in old:
        clock = _likeliest_clock({name: walls[name][0] for name in running})
    for name, (before, after) in walls.items():
        if name in still:
            yield name, AsDays()
            continue
        lagged, in_days = False, False
        if clock in running and name in running and name != clock:
            start = _wall(old[clock], old[name])
            in_days = _are_dates(before) or _are_dates(start)
            lagged = _is_steady(_lag(before, start, in_days), start)
        has_hours = name in running and name == clock and not _are_dates(before)
        known = before[~np.isnan(before)]
        yield (
            name,
            TimestampPlan(
                _precisions(before, after) if name in running else (),
                DayWindow.shared_by([before, after]) if has_hours else None,
                clock if lagged else None,
                in_days,
                is_tied=len(pd.unique(known)) < 0.5 * len(known) or name not in running,
            ),
        )


def _likeliest_clock(walls: Mapping[str, np.ndarray]) -> str | None:
    """The earliest of the timestamps whose values lie about closest together, and no mere date if there is a choice."""
    walls = {name: wall for name, wall in walls.items() if not _are_dates(wall)} or walls
    closest = min(map(_spread, walls.values()), default=0)
    close = [name for name, wall in walls.items() if _spread(wall) <= 1.5 * closest]
    return min(close, key=lambda name: _quartiles(walls[name])[1], default=None)


def _some(column: Column) -> Times:
    assert isinstance(column, Times)
    rows = len(column)
    return column if rows <= _LOOKED_AT else column.take(np.random.default_rng(0).choice(rows, _LOOKED_AT, False))


def _wall(column: Times, like: Times | None = None) -> np.ndarray:
    """NaN for a default date too."""
    wall = aspects.wall_seconds(column, like)
    return np.where((np.abs(wall) < DAY) | (wall < -69 * _YEAR) | (wall > 230 * _YEAR), np.nan, wall)


def _lag(wall: np.ndarray, start: np.ndarray, in_days: bool) -> np.ndarray:
    return (np.floor(wall / DAY) - np.floor(start / DAY)) * DAY if in_days else wall - start


def _share(wall: np.ndarray, step: int) -> float:
    """Of the times, those that are whole multiples of so many seconds."""
    known = wall[~np.isnan(wall)]
    return float(np.mean(seconds_into(known, step) == 0)) if len(known) else 0.0


def _are_dates(wall: np.ndarray) -> bool:
    return _share(wall, DAY) > 0.5


def _quartiles(wall: np.ndarray) -> np.ndarray:
    known = wall[~np.isnan(wall)]
    return np.quantile(known, (0.25, 0.5, 0.75)) if len(known) else np.zeros(3)


def _spread(wall: np.ndarray) -> float:
    return float(np.ptp(_quartiles(wall)))


def _is_stamp(wall: np.ndarray) -> bool:
    """Many rows at each of a few odd moments: the times of loads, of which each is one draw and not many."""
    known = wall[~np.isnan(wall)]
    distinct = len(pd.unique(known))
    is_few = distinct < len(known) / 20 and distinct < 0.05 * np.ptp(known) / (60 if _share(known, 60) > 0.5 else 1) + 2
    return not len(known) or (is_few and _share(known, 900) < 0.9)


def _stands_still(name: str, before: np.ndarray, after: np.ndarray) -> bool:
    """Dates over many years that are named for a birth, or that the batch has over the same years."""
    (low, _, high), later = _quartiles(before), _quartiles(after)
    is_overlapping = later[0] < high and later[2] > low and np.ptp(later) > (high - low) / 3
    return bool(high - low > _YEAR and _OF_A_LIFE.search(name)) or bool(high - low > 4 * _YEAR and is_overlapping)


def _is_steady(lag: np.ndarray, start: np.ndarray) -> bool:
    """Whether a lag does not grow or shrink with the clock, as the time since a fixed date does."""
    known = ~np.isnan(lag)
    if known.sum() < 5 or _spread(lag) > max(2 * _spread(start), 90 * DAY):
        return False  # too wide for the reference to show a trend in it
    if np.ptp(lag[known]) == 0 or np.ptp(start[known]) == 0:
        return True
    ranks = pd.DataFrame({"lag": lag[known], "start": start[known]}).rank().to_numpy()
    return bool(abs(np.corrcoef(ranks.T)[0, 1]) < 0.3 + 2 / np.sqrt(known.sum()))


def _precisions(before: np.ndarray, after: np.ndarray) -> tuple[str, ...]:
    """Among round times, midnight is just an hour, which a part of a day has more or less of."""
    on_the_hour = min(_share(before, 3600), _share(after, 3600)) > 0.9
    if not on_the_hour and (_share(before, 60) < 0.5 or _are_dates(before) or _are_dates(after)):
        return aspects.PRECISIONS
    return (aspects.PRECISIONS[1], *aspects.PRECISIONS[1:])
