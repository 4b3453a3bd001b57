"""Cutting rows into periods by a time column. They follow the clock on the wall, so a day may have 23 or 25 hours."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta, tzinfo

import numpy as np
import pandas as pd

from kmedrift.errors import ConfigurationError
from kmedrift.settings import parse_period
from kmedrift.tables.columns import Column, Times, read_column
from kmedrift.tables.roles import natural_form

HOUR, DAY, WEEK = 3600, 86_400, 604_800
_MONDAY = 4 * DAY  # the first one after 1970-01-01, so that weeks start on Mondays
_MONTH = 31 * DAY


@dataclass(frozen=True)
class Calendar:
    """Numbered periods of so many `months`, or else `seconds`. Times are seconds on the wall clock since 1970."""

    months: int = 0
    seconds: int = 0
    origin: int = _MONDAY

    @classmethod
    def of(cls, period: str) -> Calendar:
        months, length = parse_period(period)
        return cls(months, length // timedelta(seconds=1))

    @property
    def length(self) -> int:
        """Of the longest period."""
        return self.seconds or self.months * _MONTH

    def number(self, times: np.ndarray) -> np.ndarray:
        if self.months:
            return times.astype("datetime64[s]").astype("datetime64[M]").astype("int64") // self.months
        return (times - self.origin) // self.seconds

    def start(self, numbers: np.ndarray) -> np.ndarray:
        if self.months:
            return (numbers * self.months).astype("datetime64[M]").astype("datetime64[s]").astype("int64")
        return numbers * self.seconds + self.origin

    def around(self, first: int, last: int) -> Calendar:
        """Moved, if need be, so that one period holds this span: a business day need not start at midnight."""
        numbers = self.number(np.array([first, last]))
        if numbers[0] == numbers[1] or last - first >= self.seconds:
            return self
        idle = self.seconds - (last - first)
        return replace(self, origin=first - (idle // 2 if idle > self.seconds // 12 else 0))


@dataclass(frozen=True, eq=False)
class Clock:
    """A time column on the wall clock of `zone`. `seconds` means nothing where `known` is false."""

    seconds: np.ndarray
    known: np.ndarray
    zone: tzinfo | None

    @classmethod
    def of(cls, times: Times, like: Clock | None = None) -> Clock:
        """In the zone of `like`, when both have one. A naive time is read as it stands."""
        values = times.values
        if like is not None and like.zone is not None and values.tz is not None:
            values = values.tz_convert(like.zone)
        wall = values.tz_localize(None).to_numpy().astype("datetime64[s]")
        return cls(wall.astype("int64"), ~np.isnat(wall), values.tz)

    def span(self) -> tuple[int, int]:
        """The first and the last time, leaving out a few rows that lie far from all others, as late arrivals do."""
        times = self.seconds[self.known]
        low, high = np.quantile(times[:: len(times) // 20_000 | 1], (0.05, 0.95), method="nearest")
        near = times[(times >= low - (high - low) // 2) & (times <= high + (high - low) // 2)]
        return int(near.min()), int(near.max())

    def moment(self, seconds: int) -> pd.Timestamp:
        wall = pd.Timestamp(int(seconds), unit="s")
        return wall if self.zone is None else wall.tz_localize(self.zone, ambiguous=True, nonexistent="shift_forward")


def timestamp_columns(columns: Mapping[str, pd.Series]) -> dict[str, Times]:
    """The columns that hold times. A few rows settle that the others do not."""

    def read(series: pd.Series) -> Column:
        return natural_form(read_column(series))

    return {
        name: times
        for name, series in columns.items()
        if getattr(series.dtype, "kind", "O") not in "biuf"
        and isinstance(read(series.iloc[:: len(series) // 64 | 1]), Times)
        and isinstance(times := read(series), Times)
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
