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
    """Instants are compared where both sides have a zone, and otherwise clocks."""
    times = read_times(window.column, as_series(column), date_format, strict=True).values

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
    """Whether no value between these two can be in the window, in any time zone."""
    start, end = days_around(window)
    if isinstance(least, date) or (isinstance(least, str) and ISO_DATE.match(least) and ISO_DATE.match(greatest)):
        return bool((start and str(greatest) < str(start.date())) or (end and str(least) >= str(end.date())))
    if isinstance(least, str) and least.isdecimal() and greatest.isdecimal() and len(least) == len(greatest):
        least, greatest = int(least), int(greatest)
    if not isinstance(least, int | float | Decimal):
        return False
    unit, other = (time_unit(np.array([each], "float64")) for each in (least, greatest))
    if unit is None or unit != other:
        return False
    return bool((start and greatest < as_number(start, unit)) or (end and least >= as_number(end, unit)))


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
