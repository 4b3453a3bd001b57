"""What a column is for. Identifiers, counters, timestamps and calendar columns change merely because time passes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kmedrift.settings import FEWEST_PERIODS, Role
from kmedrift.tables.columns import AMOUNT, LARGEST, Column, Levels, Numbers, Times, Vectors, as_numbers

_LOOKED_AT = 4096  # rows
_ISO_DATE = re.compile(r"\d{4}-\d{2}-\d{2}([T ]\d{2}:\d{2}.*)?")
_OFFSET = re.compile(r"(Z|:[\d.]+ ?[+-]\d{2}:?\d{0,2})$")
_DECIMAL = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*")
_ID_WORDS = {
    *("id", "uuid", "guid", "key", "pk", "sk", "seq", "hash"),
    *("rowid", "rownum", "index", "idx", "nr", "no", "number"),
}
_LOAD_WORDS = {"load", "batch", "run", "etl", "import", "ingest", "ingestion", "snapshot", "sync", "file"}
_JOINED_ID = re.compile(r"\b(order|user|customer|account|session|event|device|invoice|transaction|load|batch|run)id\b")
_FILE_NAME = re.compile(r"\bfile ?(name|path)?$")
_MONTH = r"(19|20)\d\d[-/]?(0[1-9]|1[0-2])"
_WRITTEN_DATE = re.compile(
    rf"(?=.{{7}}){_MONTH}([-/]?[0-3]\d)?( .*)?|\d\d?[-/. ](\d\d?|[A-Za-z]{{3}})[-/. ](19|20)\d\d( .*)?"
)
_PERSONAL = re.compile(r"[^@\s]+@[^@\s]+\.\w+|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_NOT_CALENDAR = {"per", "birth", "born", "dob", "same", "next", "expiry", "exp", "contract", "term", "tenure", "age"}
_FEW_LEVELS = 20  # fewer values of a column such as `status_id` are codes, and a new one is news
_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "epoch", "at", "dt", "ds", "created", "updated", "ms"}
_CALENDAR_RANGES = {
    **dict.fromkeys(["year", "yr"], 2200),
    **dict.fromkeys(["quarter", "qtr", "season"], 4),
    **dict.fromkeys(["month", "mnth", "mon", "monthofyear"], 12),
    **dict.fromkeys(["week", "wk", "weekofyear", "isoweek", "weeknumber", "weeknum"], 53),
    **dict.fromkeys(["day", "dayofmonth", "dom", "dayofyear", "doy", "yday", "mday"], 366),
    **dict.fromkeys(["weekday", "dayofweek", "dow", "wday", "dayname"], 7),
    **dict.fromkeys(["weekend", "holiday", "workingday", "workday", "businessday"], 1),
    "monthname": 12,
}
_HOUR_WORDS = {"hour", "hr", "hourofday"}


@dataclass(frozen=True)
class Reading:
    """A role and, when it leaves the column's values untested, why."""

    role: Role
    reason: str | None = None


def natural_form(column: Column) -> Column:
    """Text that is all ISO dates as times, and text that is mostly decimal numbers as numbers."""
    if not isinstance(column, Levels) or not len(column.labels):
        return column
    some = _some_labels(column)
    if all(map(_ISO_DATE.fullmatch, some)):
        has_offsets = any(map(_OFFSET.search, some))
        times = pd.to_datetime(column.labels, format="ISO8601", utc=has_offsets, errors="coerce")
        return Times(times.take(column.codes, allow_fill=True, fill_value=pd.NaT))
    numbers = [label for label in some if _DECIMAL.fullmatch(label) or AMOUNT.fullmatch(label)]
    if len(some) > 20 and len(numbers) > 0.9 * len(some):
        parsed, is_word = as_numbers(column)
        # Digits alone are as often codes, such as postcodes, unless a word or two show why they were read as text.
        is_measured = sum(not each.strip(" +-").isdigit() for each in numbers) > 0.3 * len(some)
        is_measured = is_measured or 0 < is_word.sum() <= 2
        if is_measured and not has_leading_zeros(column):
            return parsed
    return column


def has_leading_zeros(column: Levels) -> bool:
    return bool(column.labels.astype("string").str.match(r"0\d").any())


def infer_role(
    name: str,
    reference: Column,
    batch: Column | None,
    clocks: Mapping[str, Times],
    weights: tuple[float, float] = (1, 1),
) -> Reading:
    """The role that the reference suggests. The batch, if known, shows whether the values move on with time.

    If the sides are samples, each of their rows stands for `weights` rows.
    """
    if isinstance(reference, Times):
        return Reading(Role.TIMESTAMP, "a timestamp")
    if isinstance(reference, Vectors):
        return Reading(Role.VECTOR)
    words = re.findall(r"[a-z]+", _JOINED_ID.sub(r"\1_id", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))
    is_span = re.search(r"\d[_ ]?(day|week|month|year)", name.lower())  # churned_30day
    if (not is_span and _is_calendar(words, reference, batch)) or (
        batch is not None and _is_hour_of_short_batch(words, reference, batch)
    ):
        return Reading(Role.CALENDAR, "a calendar column")
    for clock, times in clocks.items():
        if _follows_calendar(reference, times):
            return Reading(Role.CALENDAR, f"a calendar column: it follows the date in {clock}")
    if _spells_dates(words, reference):
        return Reading(Role.CALENDAR, "a calendar column: it spells dates or months")
    named_id = _is_named_id(words, reference)
    if _names_a_load(words, named_id, reference, batch):
        return Reading(Role.IDENTIFIER, "an identifier of the load")
    if isinstance(reference, Levels):
        return _role_of_labels(named_id, reference, batch if isinstance(batch, Levels) else None)
    named_time = bool(words) and words[-1] in _TIME_WORDS
    return _role_of_numbers(named_id, named_time, reference, batch if isinstance(batch, Numbers) else None, weights)


def as_context(reading: Reading, column: Column) -> Reading:
    """A calendar column that is named as context is read by its values. An identifier or a timestamp never is."""
    # With one row an hour, the hour looks like a row counter.
    is_clock = reading.role is Role.IDENTIFIER and isinstance(column, Numbers) and (abs(_finite(column)) <= 366).all()
    if reading.role is not Role.CALENDAR and not is_clock:
        return reading
    return Reading(Role.LEVEL if isinstance(column, Levels) else Role.NUMBER)


def is_load_stamp(column: Column, periods: np.ndarray) -> bool:
    """Whether each period has one value of its own: a new label, or a higher whole number. -1 is no period."""
    if not isinstance(column, Levels | Numbers):
        return False
    rows = _spread_rows(len(column))
    column, periods = column.take(rows), periods[rows]
    used = (periods >= 0) & ~column.missing()
    values, periods = (column.codes if isinstance(column, Levels) else column.values)[used], periods[used]
    own = np.zeros(periods.max(initial=0) + 1, values.dtype)
    own[periods] = values
    if (own[periods] != values).any():
        return False
    own = own[np.unique(periods)]
    if len(np.unique(own)) < max(len(own), FEWEST_PERIODS) or len(values) < 2 * len(own):
        return False
    return isinstance(column, Levels) or bool((own == np.rint(own)).all() and (own[1:] > own[:-1]).all())


def _is_named_id(words: list[str], column: Numbers | Levels) -> bool:
    if words[-1:] == ["index"] and len(words) > 1:  # `row_index` numbers the rows, and `air_quality_index` measures
        return _distinct(column) > 0.95 * min(len(column), _LOOKED_AT / 2)
    return bool(words) and words[-1] in _ID_WORDS


def _names_a_load(words: list[str], named_id: bool, reference: Numbers | Levels, batch: Column | None) -> bool:
    """`load_id`, `run_id`, and `source_file` where the batch has other files."""
    if named_id:
        # A table of staff has many jobs.
        return len(words) > 1 and (words[-2] in _LOAD_WORDS or (words[-2] == "job" and _distinct(reference) == 1))
    if not (isinstance(reference, Levels) and isinstance(batch, Levels)):
        return False
    return bool(_FILE_NAME.search(" ".join(words))) and _shared_rows(reference, batch) == 0


def _spells_dates(words: list[str], column: Numbers | Levels) -> bool:
    """Text such as 31/01/2024 or 2024-01, and numbers such as 202401 with a name like a month's."""
    if isinstance(column, Levels):
        return len(column.labels) > 0 and all(map(_WRITTEN_DATE.fullmatch, _some_labels(column)))
    if not {"month", "period", "yyyymm", "yearmonth", "ym"} & set(words):
        return False
    months = np.unique(_finite(column))
    return len(months) > 0 and all(re.fullmatch(_MONTH, f"{month:.10g}") for month in months)


def _are_many(distinct: int, rows: int) -> bool:
    return distinct >= _FEW_LEVELS or distinct > rows / 2


def _some_labels(column: Levels) -> list[str]:
    return column.labels[:: len(column.labels) // 128 | 1].tolist()


def _role_of_labels(named_id: bool, reference: Levels, batch: Levels | None) -> Reading:
    rows, distinct = int(reference.counts.sum()), _distinct(reference)
    if rows >= 20 and distinct > 0.95 * rows:
        return Reading(Role.IDENTIFIER, "an identifier or free text: nearly every value is different")
    if _are_many(distinct, rows) and all(map(_PERSONAL.fullmatch, _some_labels(reference))):
        return Reading(Role.IDENTIFIER, "an identifier: e-mail addresses or UUIDs")
    in_runs = (
        distinct >= 50 and rows <= 20 * distinct and int(np.count_nonzero(np.diff(reference.codes))) < 1.1 * distinct
    )
    if batch is None:
        is_identifier = named_id and distinct >= _FEW_LEVELS and rows <= 20 * distinct
    else:
        is_identifier = (named_id or in_runs) and _are_many(distinct, rows) and _shared_rows(reference, batch) < 0.5
    if is_identifier:
        return Reading(Role.IDENTIFIER, "an identifier: its values do not come back")
    return Reading(Role.LEVEL)


def _role_of_numbers(
    named_id: bool, named_time: bool, reference: Numbers, batch: Numbers | None, weights: tuple[float, float]
) -> Reading:
    values = _finite(reference)
    if not len(values):
        return Reading(Role.NUMBER)
    ordered = np.sort(values)
    low, high = ordered[0], ordered[-1]
    whole = bool((ordered == np.rint(ordered)).all())
    later = _finite(batch) if batch is not None else values[:0]
    moved_on = len(later) > 0 and bool(np.mean(later >= ordered[int(0.99 * (len(ordered) - 1))]) >= 0.95)
    is_epoch = any(6e8 * unit < low and high < 4e9 * unit for unit in (1, 1e3, 1e6, 1e9))
    is_date = (
        whole
        and low > 19000101
        and high < 22000101
        and bool(((ordered % 100 <= 31) & (ordered // 100 % 100 <= 12)).all())
    )
    if (is_epoch and named_time) or (is_date and (named_time or moved_on)):
        return Reading(Role.TIMESTAMP, "a timestamp, written as a number")
    distinct = 1 + int(np.count_nonzero(np.diff(ordered)))
    are_many = _are_many(distinct, len(values))
    if named_id and whole and (distinct > max(len(values) / 20, 50) or (are_many and moved_on and later.max() > high)):
        return Reading(Role.IDENTIFIER, "an identifier, by its name and its values")
    if distinct < 10:
        return Reading(Role.NUMBER)
    rows = len(reference) * weights[0], len(batch or later) * weights[1]
    all_different = whole and distinct == len(values)
    if all_different and high - low < 2 * rows[0]:
        return Reading(Role.IDENTIFIER, "a row counter")
    quartiles = ordered[[len(ordered) // 4, 3 * len(ordered) // 4]]
    if moved_on and 0.35 < (quartiles[1] - quartiles[0]) / (high - low) < 0.65:
        # Evenly spread values that the batch carries on from, either in row order or without a gap.
        rising = bool((np.diff(values) >= 0).all() and (np.diff(later) >= 0).all())
        carries_on = abs(later.min() - high) < (high - low) * (1 if rising else 0.05)
        same_pace = 0.2 < (np.ptp(later) / rows[1]) / ((high - low) / rows[0]) < 5
        if is_epoch or (carries_on and same_pace and (all_different or rising)):
            return Reading(Role.IDENTIFIER, "a counter: the batch carries on where the reference ends")
    return Reading(Role.NUMBER)


def _is_calendar(words: list[str], reference: Numbers | Levels, batch: Column | None) -> bool:
    """By name: `month`, `day_of_week`, `is_weekend`; `order_month` only where it does not vary like `birth_month`."""
    words = [word for word in words if word != "is"]
    bare = "".join(words) in _CALENDAR_RANGES
    endings = ["".join(words[start:]) for start in range(len(words))]
    part = next((ending for ending in endings if ending in _CALENDAR_RANGES), None)
    if part is None or _NOT_CALENDAR & set(words):
        return False
    largest = _CALENDAR_RANGES[part]
    if isinstance(reference, Numbers):
        values = _finite(reference)
        if not ((values == np.rint(values)) & (values >= 0) & (values <= largest)).all():
            return False
        if not bare and part in ("day", "week", "month", "year") and set(values) == {0, 1}:
            return False  # a flag
        later = _finite(batch) if isinstance(batch, Numbers) else values[:0]
        if part in ("year", "yr") and _distinct(reference) > 3 and (later < values.max()).any():
            return False  # the calendar does not go back, but a `model_year` may fall to a default
    if bare and part not in ("year", "yr"):
        return _distinct(reference) <= largest + 1
    return _distinct(reference) <= 3 or (batch is not None and _distinct(batch) <= 2)


def _is_hour_of_short_batch(words: list[str], reference: Column, batch: Column) -> bool:
    """An hour column is data in a day's batch, and the calendar when both sides hold one hour or two."""
    return "".join(words) in _HOUR_WORDS and _distinct(reference) <= 2 and _distinct(batch) <= 2


def _follows_calendar(column: Numbers | Levels, times: Times) -> bool:
    """Whether the column is a relabelled weekday, day, week, month or year of the timestamp."""
    rows = _spread_rows(len(column))
    values = column.codes[rows] if isinstance(column, Levels) else column.values[rows]
    codes, distinct = pd.factorize(values)
    if not 2 <= len(distinct) <= min(366, len(codes) // 5):
        return False
    days = times.values[rows].tz_localize(None).to_numpy().astype("datetime64[D]")
    known = ~np.isnat(days) & (codes >= 0)
    days, codes = days[known], codes[known]
    numbers, months, years = days.astype(int), days.astype("datetime64[M]"), days.astype("datetime64[Y]")
    parts: tuple[np.ndarray, ...] = (
        (numbers + 3) % 7,
        (days - months).astype(int),
        (numbers + 3) // 7,
        months.astype(int) % 12,
        years.astype(int),
    )
    if isinstance(column, Numbers) and np.median(np.diff(np.sort(distinct))) != 1:
        # A day's exchange rate is as good as its date. Numbers that do not count must show that they come back.
        parts = parts[: len(np.unique(numbers)) >= 14]
    for part in parts:
        # One to one, with several days to show it: a flag that switched at the turn of a month is still data.
        size = len(np.unique(part))
        if size == len(distinct) and size >= 3 and len(np.unique(part * len(distinct) + codes)) == size:
            return True
    return False


def _shared_rows(reference: Levels, batch: Levels) -> float:
    """The share of the batch's rows whose label the reference has."""
    if not batch.counts.any():
        return 1.0
    return float(batch.counts @ batch.labels.isin(reference.labels[reference.counts > 0]) / batch.counts.sum())


def _distinct(column: Column) -> int:
    if isinstance(column, Levels):
        return int(np.count_nonzero(column.counts))
    return len(np.unique(_finite(column))) if isinstance(column, Numbers) else len(column)


def _finite(column: Numbers) -> np.ndarray:
    values = column.values[_spread_rows(len(column))].astype("float64")
    return values[np.isfinite(values)].clip(-LARGEST, LARGEST)


def _spread_rows(count: int) -> slice:
    return slice(None, None, count // _LOOKED_AT | 1)
