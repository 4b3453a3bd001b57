"""A window over a time column of any form: which rows are in it, and its bounds as the column would write them."""

from __future__ import annotations

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from kmedrift.sources.definitions import Window
from kmedrift.sources.frames import as_series
from kmedrift.tables.dates import DAY_NUMBER, ISO_DATE, PER_SECOND, read_times, time_unit

_ANY_ZONE = timedelta(hours=26)  # the most that two clocks differ by
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def within(window: Window, column: pa.ChunkedArray, date_format: str | None = None) -> np.ndarray:
    return times_within(window, read_times(window.column, as_series(column), date_format, strict=True).values)


def times_within(window: Window, times: pd.DatetimeIndex) -> np.ndarray:
    """Instants are compared where both sides have a zone, and otherwise clocks."""

    def rows_from(bound: datetime) -> np.ndarray:
        if bound.tzinfo is None or times.tz is None:
            return times.tz_localize(None) >= pd.Timestamp(bound.replace(tzinfo=None))
        return times >= pd.Timestamp(bound)

    start, end = window.bounds()
    inside = times.notna()
    if start:
        inside &= rows_from(start)
    if end:
        inside &= ~rows_from(end)
    return inside


def is_outside(window: Window, least: Any, greatest: Any) -> bool:
    """Whether no value between these two can be in the window."""
    bounds = bounds_like(least, window)
    if bounds is None or bounds != bounds_like(greatest, window):
        return False
    if isinstance(least, date):
        least, greatest = str(least), str(greatest)
    return bool((bounds[0] and greatest < bounds[0]) or (bounds[1] and least >= bounds[1]))


def bounds_like(example: Any, window: Window) -> tuple[Any, ...] | None:
    """Bounds around the window in the example's form, or as ISO dates. None for a form that does not sort by time."""
    days = days_around(window)
    if isinstance(example, date) or (isinstance(example, str) and ISO_DATE.match(example)):
        return tuple(day and str(day.date()) for day in days)
    is_digits = isinstance(example, str) and example.isdecimal()
    if not (is_digits or isinstance(example, int | float | Decimal)) or not float(example) > 0:
        return None
    if (unit := time_unit(np.array([float(example)]))) is None:
        return None
    numbers = (day and as_number(day, unit) for day in days)
    return tuple(each and str(each).zfill(len(example)) if is_digits else each for each in numbers)


def days_around(window: Window) -> tuple[datetime | None, datetime | None]:
    """Midnights without a zone, between which the window lies on every clock."""

    def midnight(bound: datetime | None, margin: timedelta) -> datetime | None:
        try:
            return bound and datetime.combine(bound + margin, time())
        except OverflowError:
            return None

    start, end = window.bounds()
    return midnight(start, -_ANY_ZONE), midnight(end, _ANY_ZONE + timedelta(days=1))


def as_date(bound: datetime) -> date:
    """The first date that does not begin before the bound."""
    return bound.date() + timedelta(days=bound.time() != time())


def as_instant(bound: datetime) -> datetime:
    return bound.astimezone(UTC) if bound.tzinfo else bound.replace(tzinfo=UTC)


def as_number(bound: datetime, unit: str) -> int:
    """The least number, such as 20240305 or a count since 1970, that is not before the bound."""
    if unit == DAY_NUMBER:
        return int(as_date(bound).strftime("%Y%m%d"))
    micros = (as_instant(bound) - _EPOCH) // timedelta(microseconds=1)
    return -(-micros * PER_SECOND[unit] // 10**6)
