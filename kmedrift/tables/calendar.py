"""The calendar of `kmedrift.periods`, applied to a time column."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import cached_property

import numpy as np
import pandas as pd

from kmedrift.errors import ConfigurationError
from kmedrift.periods import DAY, WEEK, Calendar, instant_of, moment_at, wall_of
from kmedrift.tables.columns import Column, Levels, Times, is_empty, read_column
from kmedrift.tables.fields import spelt_times

UNDATED = np.iinfo("int64").min


@dataclass(frozen=True, eq=False)
class Clock:
    """A time column as `seconds` on the wall clock of `zone`, and as `instants`. A null is `UNDATED` in both."""

    seconds: np.ndarray
    instants: np.ndarray
    zone: tzinfo | None

    @classmethod
    def of(cls, times: Times, zone: tzinfo | None = None) -> Clock:
        """In `zone`, or else its own. A naive time is read as it stands."""
        values = times.values
        if zone is not None and values.tz is not None:
            values = values.tz_convert(zone)
        wall = values.tz_localize(None).to_numpy().astype("datetime64[s]").astype("int64")
        if values.tz is None:
            return cls(wall, wall, None)
        return cls(wall, values.tz_convert(None).to_numpy().astype("datetime64[s]").astype("int64"), values.tz)

    @cached_property
    def known(self) -> np.ndarray:
        return self.seconds != UNDATED

    def span(self) -> tuple[int, int]:
        """The first and the last time, leaving out a few rows that lie far from all others, as late arrivals do."""
        times = self.seconds[self.known]
        low, high = np.quantile(times[:: len(times) // 20_000 | 1], (0.05, 0.95), method="nearest")
        near = times[(times >= low - (high - low) // 2) & (times <= high + (high - low) // 2)]
        return int(near.min()), int(near.max())

    def period_starts(self, calendar: Calendar) -> np.ndarray:
        """For each row, the instant at which its period starts."""
        walls, instants = self.seconds[self.known], self.instants[self.known]
        # Rows that share a period or a day on the wall, and an offset, share a period: one is looked up for them all.
        cells = (walls - calendar.origin) // (calendar.seconds or DAY)
        groups, distinct = pd.factorize(cells * 2 * DAY + walls - instants)
        examples = np.zeros(len(distinct), "int64")
        examples[groups] = instants
        starts = np.full(len(self.seconds), UNDATED)
        starts[self.known] = np.array([calendar.start_of(each, self.zone) for each in examples.tolist()])[groups]
        return starts

    def periods(self, calendar: Calendar) -> list[tuple[datetime | None, np.ndarray]]:
        """The start and the rows of each period that has any. Rows without a time come first, and have no start."""
        starts = self.period_starts(calendar)
        order = np.argsort(starts, kind="stable")
        distinct, firsts = np.unique(starts[order], return_index=True)
        moments = [None if each == UNDATED else moment_at(each, self.zone) for each in distinct.tolist()]
        return list(zip(moments, np.split(order, firsts[1:]), strict=True))

    def windows(self, bounds: Sequence[tuple[datetime, datetime]]) -> list[np.ndarray]:
        """The rows from each start to its end. As in a source's window, a naive column meets the bounds' own clock."""
        order = np.argsort(self.instants, kind="stable")
        seconds = wall_of if self.zone is None else instant_of
        edges = np.searchsorted(self.instants[order], [[seconds(start), seconds(end)] for start, end in bounds])
        return [np.sort(order[low:high]) for low, high in edges]


def timestamp_columns(columns: Mapping[str, pd.Series]) -> dict[str, Times]:
    """The columns that hold timestamps, or text that spells them. A few values settle that the others do not."""

    def read(name: str, series: pd.Series) -> Column:
        column = read_column(series)
        times = spelt_times(name, column) if isinstance(column, Levels) else None
        return column if times is None else times

    return {
        name: times
        for name, series in columns.items()
        if getattr(series.dtype, "kind", "O") not in "biuf"
        and (is_empty(few := read(name, series.iloc[:: len(series) // 64 | 1])) or isinstance(few, Times))
        and isinstance(times := read(name, series), Times)
    }


def only_clock(columns: Mapping[str, pd.Series]) -> str:
    """The time column, when a period was given without one."""
    names = list(timestamp_columns(columns))
    if len(names) != 1:
        found = f"there are {len(names)} timestamp columns" if names else "there is no timestamp column"
        raise ConfigurationError(f"a period needs a `time_column`: {found}")
    return names[0]


def calendar_for(reference: Clock, batch: Clock) -> Calendar | None:
    """The period that the batch's span suggests, or None where it is ambiguous. Less than a day is part of a day."""
    first, last = batch.span()
    steps = np.diff(np.unique(reference.seconds[reference.known][:: len(reference.seconds) // 50_000 | 1]))
    # A column of dates gives a whole day one time, and a column of months a whole month.
    days = (last - first + (int(steps.min()) if len(steps) else 0)) / DAY
    if days <= 1 + 1 / 12:
        return Calendar(seconds=DAY)
    if 4 < days <= 7.1:
        return Calendar(seconds=WEEK)
    return Calendar(months=1) if 25 < days <= 31.1 else None
