"""Dates and times as files and warehouses spell them. A column has one form, and none is guessed."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kmedrift.errors import InputError
from kmedrift.tables.columns import Levels, Numbers, Times, read_column
from kmedrift.tables.numbers import MISSING

DAY_NUMBER = "YYYYMMDD"
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}  # the units of a count since 1970
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")

# What follows the time of day: Z, UTC, +01, -08:00, " -0800" or " -0800 PST".
_ZONE = r"(?P<clock>:\d\d(?:\.\d+)?) ?(?:Z|UTC|GMT|(?P<offset>[+-][01]\d(?::?[0-5]\d)?)(?: [A-Z]{3,5})?)$"
_NO_TIME = (*MISSING, "infinity", "-infinity", "0000-00-00", "0000-00-00 00:00:00")
_DATES = (
    *(mark.join(order) for mark in "/-." for order in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"), ("%Y", "%m", "%d"))),
    *("%d/%m/%y", "%m/%d/%y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y"),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_FORMATS = tuple(day + time for day, time in product(_DATES, _TIMES) if day != "%m.%d.%Y")
_LOOKS_LIKE_DATE = re.compile(r"(\d{1,4}[-/. ]\w{1,9}[-/. ]|[A-Za-z]{3,9} \d\d?,? )\d")


def read_times(name: str, series: pd.Series, date_format: str | None = None, *, strict: bool = False) -> Times:
    """A column that was named as the time: timestamps, dates, text, 20240131, or a count since 1970, which is in UTC.

    A few cells of text that spell no time are missing or, if `strict`, an error.
    """
    column = read_column(series)
    if isinstance(column, Times):
        return column
    times = None
    if column.missing().all():
        times = _no_times(len(column))
    elif isinstance(column, Numbers):
        times = _from_numbers(column.values)
    elif isinstance(column, Levels) and (spelt := _from_text(column.labels, date_format, name, strict)) is not None:
        times = spelt.take(column.codes, allow_fill=True, fill_value=pd.NaT)
    if times is None:
        found = "text that is not all times" if isinstance(column, Levels) else "values that are not times"
        raise InputError(f"the time column {name!r} holds {found}, such as 2024-03-05 06:00, 20240305 or 1709618400")
    return Times(times)


def time_unit(values: np.ndarray) -> str | None:
    """`DAY_NUMBER` or a key of `PER_SECOND`, by the typical size: between 1973 and 2286 they cannot be confused."""
    positive = values[np.isfinite(values) & (values > 0)]  # 0 and -1 stand in for an unknown time
    if not len(positive):
        return "s"
    typical = np.quantile(positive, 0.5, method="lower")
    if 19000101 <= typical <= 22000101:
        return DAY_NUMBER
    return next((unit for unit, count in PER_SECOND.items() if 1e8 < typical / count < 1e10), None)


def written_zone(text: str) -> tuple[str, timedelta] | None:
    """The end of an ISO time that gives its zone, and that zone's offset."""
    match = re.search(_ZONE, text)
    return match and (text[match.end("clock") :], _offset(match["offset"] or "+00"))


def _no_times(count: int) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.full(count, np.datetime64("NaT", "s")))


def _from_numbers(values: np.ndarray) -> pd.DatetimeIndex | None:
    unit = time_unit(values)
    if unit is None or values.dtype.kind == "b":
        return None
    if unit == DAY_NUMBER:
        codes, days = pd.factorize(np.where((values > 0) & (values < 1e8), np.floor(values), 0).astype("int64"))
        return pd.to_datetime(days.astype(str), format="%Y%m%d", errors="coerce").take(codes)
    micros = values // 1000 if unit == "ns" else values * (1e6 / PER_SECOND[unit])
    is_time = np.abs(micros) < 9e15  # the range of every unit that pandas has
    stamps = np.where(is_time, micros, 0).astype("int64").view("datetime64[us]")
    return pd.DatetimeIndex(np.where(is_time, stamps, np.datetime64("NaT", "us")), tz="UTC")


def _from_text(labels: pd.Index, date_format: str | None, name: str, strict: bool) -> pd.DatetimeIndex | None:
    cells = pc.utf8_trim_whitespace(pa.chunked_array([pa.array(labels.to_numpy(object), pa.string())]))
    cells = pc.if_else(pc.is_in(pc.ascii_lower(cells), pa.array(_NO_TIME)), None, cells)
    written = len(cells) - cells.null_count
    if not written:
        return _no_times(len(cells))
    if (parsed := parse_dates(cells, date_format, f"the time column {name!r}")) is not None:
        return pd.DatetimeIndex(parsed.to_pandas())
    needed = written if strict else written // 2 + 1
    digits = pc.if_else(pc.match_substring_regex(cells, r"^-?\d+(\.\d*)?$"), cells, None)
    if len(digits) - digits.null_count >= needed:
        return _from_numbers(digits.cast(pa.float64()).to_numpy())
    iso, zone = _with_plain_offsets(pc.if_else(pc.match_substring_regex(cells, f"^{ISO_DATE.pattern}"), cells, None))
    times = pd.DatetimeIndex(pd.to_datetime(iso.to_pandas(), format="ISO8601", utc=bool(zone), errors="coerce"))
    return None if times.notna().sum() < needed else times.tz_convert(zone) if zone else times


def parse_dates(cells: pa.ChunkedArray, date_format: str | None, column: str) -> pa.Array | pa.ChunkedArray | None:
    """The cells as timestamps, or None when they are not all dates. `column` names them in an error."""
    first = cells.drop_null()[0].as_py()
    if date_format and _fits(first, date_format):
        formats = [date_format]
    elif ISO_DATE.match(first):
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


def date_formats(cells: pa.Array) -> list[str]:
    """The formats other than ISO that fit all the cells. Several do if no day is after the 12th."""
    written = cells.drop_null()
    if not len(written) or ISO_DATE.match(first := written[0].as_py()):
        return []
    formats = [each for each in _FORMATS if _fits(first, each)] if _LOOKS_LIKE_DATE.match(first) else []
    return [each for each in formats if pd.to_datetime(written.to_pandas(), format=each, errors="coerce").notna().all()]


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
    cells, zone = _with_plain_offsets(cells) if written_zone(first) else (cells, None)
    for unit in ("us", "ns"):
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.timestamp(unit, zone))
    return None


def _with_plain_offsets(cells: pa.ChunkedArray) -> tuple[pa.ChunkedArray, str | None]:
    """ISO 8601 proper, and the column's zone: its least offset, which is the writer's in winter."""
    first = cells.drop_null()[0].as_py() if cells.null_count < len(cells) else ""
    ending, offset = written_zone(first) or ("", timedelta())
    if ending and pc.all(pc.ends_with(cells, ending)).as_py():  # as is usual, and several times quicker
        clocks = pc.utf8_slice_codeunits(cells, 0, -len(ending))
        return pc.binary_join_element_wise(clocks, _written(offset), ""), _written(offset) if offset else "UTC"
    offsets = pc.unique(pc.struct_field(pc.extract_regex(cells, _ZONE), "offset")).drop_null().to_pylist()
    if not offsets:
        return cells, None
    least = min(_offset(each or "+00") for each in offsets)
    cells = pc.replace_substring_regex(cells, r" ?(UTC|GMT| Z)$", "Z")
    return pc.replace_substring_regex(cells, r" ?([+-][\d:]+)( [A-Z]+)?$", r"\1"), _written(least) if least else "UTC"


def _offset(text: str) -> timedelta:
    offset = timedelta(hours=int(text[1:3]), minutes=int(text[3:].lstrip(":") or 0))
    return -offset if text.startswith("-") else offset


def _written(offset: timedelta) -> str:
    hours, minutes = divmod(abs(offset) // timedelta(minutes=1), 60)
    return f"{'-' if offset < timedelta() else '+'}{hours:02}:{minutes:02}"
