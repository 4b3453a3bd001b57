"""Dates and times as files spell them. A column has one format, and none is guessed."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kmedrift.errors import InputError
from kmedrift.tables.columns import Levels, Numbers, Times, read_column
from kmedrift.tables.roles import natural_form

_ISO = r"\d{4}-\d\d-\d\d"
_DATES = (
    *(mark.join(order) for mark in "/-." for order in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"), ("%Y", "%m", "%d"))),
    *("%d/%m/%y", "%m/%d/%y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y"),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_FORMATS = tuple(day + time for day, time in product(_DATES, _TIMES) if day != "%m.%d.%Y")
_LOOKS_LIKE_DATE = re.compile(r"(\d{1,4}[-/. ]\w{1,9}[-/. ]|[A-Za-z]{3,9} \d\d?,? )\d")


def read_times(name: str, series: pd.Series) -> Times:
    """The column that was named as the time: timestamps, dates, ISO text, 20240131, or a count since 1970."""
    column = natural_form(read_column(series))
    if isinstance(column, Times):
        return column
    if column.missing().all():
        return Times(pd.DatetimeIndex(np.full(len(column), np.datetime64("NaT", "s"))))
    if isinstance(column, Numbers):
        values = np.where(np.isfinite(column.values), column.values, np.nan)
        typical = np.nanmedian(values)
        if 19000101 <= typical <= 22000101:
            parts = {"year": values // 10_000, "month": values // 100 % 100, "day": values % 100}
            return Times(pd.DatetimeIndex(pd.to_datetime(pd.DataFrame(parts), errors="coerce")))
        for per_second in (1, 1e3, 1e6, 1e9):
            if 1e8 < typical / per_second < 1e10:
                return Times(pd.to_datetime(values // per_second, unit="s", errors="coerce"))
    found = "text that is not ISO dates" if isinstance(column, Levels) else "values that are not times"
    raise InputError(f"the time column {name!r} holds {found}")


def parse_dates(cells: pa.ChunkedArray, date_format: str | None, column: str) -> pa.Array | pa.ChunkedArray | None:
    """The cells as timestamps, or None when they are not all dates. `column` names them in an error."""
    first = cells.drop_null()[0].as_py()
    if date_format and _fits(first, date_format):
        formats = [date_format]
    elif re.match(_ISO, first):
        return _parse_iso(cells, first)
    elif _LOOKS_LIKE_DATE.match(first):
        formats = [each for each in _FORMATS if _fits(first, each)]
    else:
        return None
    if not formats:
        return None

    spellings = pc.unique(cells).drop_null()
    texts = spellings.to_pandas()
    readings = [pd.to_datetime(texts, format=each, errors="coerce", utc="%z" in each) for each in formats]
    complete = [reading for reading in readings if reading.notna().all()]
    if not complete:
        if re.match(r"\d\d?[/-]\d\d?[/-]\d{4}", first) and _swapped_fits(texts, readings, formats[0]):
            raise InputError(f"{column} mixes day-first and month-first dates: save it with one format")
        return None
    if not complete[0].equals(complete[-1]):
        raise InputError(
            f"{column} could hold day-first or month-first dates: name its date format, {' or '.join(formats)}"
        )
    return pa.Array.from_pandas(complete[0]).take(pc.index_in(cells, spellings))


def _swapped_fits(texts: pd.Series, readings: list[pd.Series], date_format: str) -> bool:
    swapped = re.sub(r"(%[dm])(.)(%[dm])", r"\3\2\1", date_format)
    return bool((readings[0].notna() | pd.to_datetime(texts, format=swapped, errors="coerce").notna()).all())


def _fits(text: str, date_format: str) -> bool:
    try:
        datetime.strptime(text, date_format)
    except (ValueError, re.error):
        return False
    return True


def _parse_iso(cells: pa.ChunkedArray, first: str) -> pa.ChunkedArray | None:
    """Times with an offset keep the first one's, so that days begin where the writer's did."""
    offset = re.search(r":\d\d(?:\.\d+)?(?:Z|([+-]\d\d):?(\d\d)?)$", first)
    zone = offset and (f"{offset[1]}:{offset[2] or '00'}" if offset[1] else "UTC")
    for unit in ("us", "ns"):
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.timestamp(unit, "UTC" if zone == "+00:00" else zone))
    return None
