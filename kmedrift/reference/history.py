"""Which of the reference's rows a batch is compared with, and the period that each of them belongs to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from kmedrift.errors import ConfigurationError, InputError
from kmedrift.periods import DAY, HOUR, Calendar, moment_at, wall_of
from kmedrift.reference.census import Cut
from kmedrift.reference.snapshot import Reference
from kmedrift.settings import FEWEST_PERIODS, Settings
from kmedrift.tables.calendar import Clock, calendar_for, only_clock, timestamp_columns
from kmedrift.tables.dates import read_times

MAX_PERIODS = 10_000  # the latest ones
_ROWS_OUTSIDE_A_PART = 0.2
_LONGEST_PAUSE = 4  # periods


@dataclass(frozen=True, eq=False)
class History:
    """`labels` numbers each reference row's period from 0, oldest first. A row that takes no part has -1."""

    labels: np.ndarray
    sizes: list[tuple[datetime | None, float]]  # the start and the full row count of every whole period
    start: datetime | None  # the batch's
    cut: Cut | None = None  # if a time column made the periods
    sifted: bool = False  # whether the periods are a monitor's batches, less those that drifted

    @property
    def count(self) -> int:
        return int(self.labels.max(initial=-1)) + 1

    @property
    def keeps_up(self) -> bool:
        """Whether a table's periods lead up to the batch, give or take a long weekend, so that it may gain more."""
        latest = self.sizes[-1][0] if self.sizes else None
        if self.cut is None or self.start is None or latest is None:
            return False
        number = self.cut.calendar.number
        return 0 < number(wall_of(self.start)) - number(wall_of(latest)) <= _LONGEST_PAUSE


def history_of_batches(reference: Reference, start: datetime | None) -> History:
    """A reference of earlier batches. An hourly batch meets those of the same hour, once there are enough of them."""
    starts = [period.start for period in reference.periods]
    same_hour = [bool(start and each and each.time() == start.time()) for each in starts]
    used = np.array(same_hour) | (sum(same_hour) < FEWEST_PERIODS or sum(same_hour) > len(starts) / 3)
    labels = np.where(used, np.cumsum(used) - 1, -1)
    sizes = [(period.start, float(period.rows)) for period in reference.periods]
    return History(np.repeat(labels, [len(period.sample) for period in reference.periods]), sizes, start, sifted=True)


def history_by_clock(
    reference: Mapping[str, pd.Series],
    batch: Mapping[str, pd.Series],
    settings: Settings,
    start: datetime | None = None,
    weights: np.ndarray | None = None,
) -> History | None:
    """The reference cut by its time column, or None if it has no periods. A sampled row stands for `weights` rows."""
    name = settings.time_column
    if name is None and settings.period and start is None:
        name = only_clock(reference)
    if name is None:
        return _by_unnamed_clock(reference, batch, settings, weights)
    if name not in reference:
        raise InputError(f"the reference has no time column {name!r}")
    times = read_times(name, reference[name])
    if times.missing().all():
        raise InputError(f"the time column {name!r} is empty in the reference")
    before, after = Clock.of(times), None
    if name in batch:
        try:
            after = Clock.of(read_times(name, batch[name]), before.zone)
        except InputError:
            after = None  # a finding about the batch, and no reason to leave the rest untested
    after = after if after is not None and after.known.any() else None
    if settings.period:
        return _cut(name, before, after, Calendar.of(settings.period), weights)
    calendar = calendar_for(before, after) if after else Calendar(seconds=DAY)
    if calendar is None:
        raise ConfigurationError("the batch spans neither a day, a week nor a month: give a `period`, such as 1D")
    return _cut_or_finer(name, before, after, calendar, weights)


def _by_unnamed_clock(
    reference: Mapping[str, pd.Series], batch: Mapping[str, pd.Series], settings: Settings, weights: np.ndarray | None
) -> History | None:
    """By a timestamp column in which the batch follows the reference. Of several, the one it follows most closely.

    With too few periods the plain rule holds: nobody asked for the usual one, and such a reference may never grow.
    """
    shared = {name: series for name, series in reference.items() if name in batch and name not in settings.exclude}
    old = timestamp_columns(shared)
    found = []
    for name, times in timestamp_columns({name: batch[name] for name in old}).items():
        before = Clock.of(old[name])
        after = Clock.of(times, before.zone)
        if not (before.known.any() and after.known.any()):
            continue
        first, last = after.span()
        overlap = np.mean(before.seconds[before.known] >= first)
        calendar = Calendar.of(settings.period) if settings.period else calendar_for(before, after)
        if calendar is not None and overlap < 0.01:
            found.append((overlap, last - first, name, before, after, calendar))
    for *_, name, before, after, calendar in sorted(found, key=lambda each: each[:3]):
        history = (_cut if settings.period else _cut_or_finer)(name, before, after, calendar, weights)
        if history.count >= FEWEST_PERIODS:
            return history
    return None


def _cut_or_finer(
    name: str, before: Clock, after: Clock | None, calendar: Calendar, weights: np.ndarray | None
) -> History:
    """With too few days to show what is usual, an hour's batch is judged by the hours."""
    history = _cut(name, before, after, calendar, weights)
    if history.count < FEWEST_PERIODS and after is not None:
        first, last = after.span()
        if last - first < HOUR and (last > first or first % DAY):
            return _cut(name, before, after, Calendar(seconds=HOUR), weights)
    return history


def _cut(name: str, before: Clock, after: Clock | None, calendar: Calendar, weights: np.ndarray | None) -> History:
    used, start = before.known.copy(), None
    first, last = after.span() if after else (0, 0)
    if after:
        calendar = calendar.around(first, last)
    numbers = before.period_starts(calendar)
    if after:
        own = after.period_starts(calendar)[(after.seconds >= first) & (after.seconds <= last)]
        start = moment_at(int(own.min()), after.zone)
        inside = used & (before.seconds >= first) & (before.seconds <= last)
        if inside.sum() < used.sum() / 2:
            used &= ~inside  # a reference never contains the batch
    whole, distinct = _numbered(numbers, used)
    counts = np.bincount(whole[whole >= 0], None if weights is None else weights[whole >= 0], len(distinct))
    moments = [moment_at(each, before.zone) for each in distinct.tolist()]
    sizes: list[tuple[datetime | None, float]] = list(zip(moments, counts.tolist(), strict=True))
    used = whole >= 0
    if start is not None and own.min() == own.max():
        walls, begins = np.array([*map(wall_of, moments), 0])[whole], wall_of(start)
        part = _same_part(before.seconds - walls, used, first - begins, last - begins, calendar.length)
        same_hour = part & ((walls - begins) % DAY == 0)
        used = next((rows for rows in (same_hour, part) if len(np.unique(numbers[rows])) >= FEWEST_PERIODS), used)
    # The ends of a reference often fall within a period, and what is left of it says little.
    labels, _ = _numbered(numbers, used)
    rows = np.bincount(labels[used])
    for end in {0, len(rows) - 1} if len(rows) > FEWEST_PERIODS else ():
        if rows[end] < np.sort(rows[1:-1])[0] / 2:
            used = used & (labels != end)
    return History(_numbered(numbers, used)[0], sizes, start, Cut(name, calendar, before.zone))


def _same_part(offsets: np.ndarray, used: np.ndarray, first: int, last: int, length: int) -> np.ndarray:
    """The rows that are as far into their period as the batch's, unless that is most of them anyway."""
    step = next((each for each in (DAY, HOUR, 900, 60) if each <= length / 7 and each <= 4 * (last - first)), 1)
    part = used & (offsets >= first // step * step) & (offsets < (last // step + 1) * step)
    return part if part.sum() < (1 - _ROWS_OUTSIDE_A_PART) * used.sum() else used


def _numbered(numbers: np.ndarray, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Labels from 0 for the latest periods among the used rows, and those periods' numbers."""
    distinct = np.sort(pd.unique(numbers[used]))[-MAX_PERIODS:]
    labels = np.searchsorted(distinct, numbers)
    return np.where(used & (numbers >= distinct[:1].sum()), labels, -1), distinct
