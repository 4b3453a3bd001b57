"""What a column is for. Identifiers, counters, timestamps and calendar columns change merely because time passes.

The first of `RULES` that applies gives the role. A column that none applies to is a number or a level.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from kmedrift.settings import FEWEST_PERIODS, Role
from kmedrift.tables.columns import Numbers
from kmedrift.tables.evidence import GLANCE, Evidence
from kmedrift.tables.numbers import all_match
from kmedrift.tables.text import mean_spaces

_FEW_LEVELS = 20  # fewer values of a column such as `status_id` are codes, and a new one is news
_LAST_MINUTE = 2400
_STEADY_ROWS = 20  # of each value of a key, on average, to show from one period that its values come back


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_KEY_WORDS = _words("id uuid guid key pk sk seq hash rowid rownum idx nr no number")
_CODE_WORDS = _words("code zip zipcode postcode postalcode plz sku")
_LOAD_WORDS = _words("load batch run etl import ingest ingestion snapshot sync file")
_TOTAL_WORDS = _words("total count sum cumulative cum running balance ytd n num")
_TIME_WORDS = _words("time timestamp ts date datetime epoch at dt ds created updated ms")
# Things that happen once: their keys never come back, and their months and years move on.
_EVENT_WORDS = _words(
    "order invoice transaction txn session event request trip ride booking reservation ticket receipt visit payment "
    "shipment delivery purchase sale sales basket cart claim call message trace arrival departure pickup dropoff ship "
    "report reporting fiscal calendar billing posting accounting partition date iso created updated posted shipped"
)
_NUMBERED_THINGS = _words("order invoice transaction session ticket receipt booking basket ref reference")
_NOT_CALENDAR = _words(
    "per birth born dob same next last past prev previous this first expiry exp contract term tenure age"
)
_CALENDAR_RANGES = {
    **dict.fromkeys(["year", "yr"], 2200),
    **dict.fromkeys(["quarter", "qtr", "season"], 4),
    **dict.fromkeys(["month", "mnth", "mon", "monthofyear", "monthname", "monthnumber"], 12),
    **dict.fromkeys(["week", "wk", "weekofyear", "isoweek", "weeknumber", "weeknum"], 53),
    **dict.fromkeys(["day", "dayofmonth", "dom", "dayofyear", "doy", "yday", "mday"], 366),
    **dict.fromkeys(["weekday", "dayofweek", "dow", "wday", "dayname"], 7),
    **dict.fromkeys(["weekend", "holiday", "workingday", "workday", "businessday"], 1),
}
_COUNTED_IN = _words("day week month quarter year")  # `logins_month` counts, and `order_month` dates
_MONTH = r"(19|20)\d\d[-/]?(0[1-9]|1[0-2])"
_MONTH_NAME = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_WRITTEN_DATE = (
    rf"(19|20)\d\d[-/](0[1-9]|1[0-2])|{_MONTH}[-/]?[0-3]\d( .*)?|(19|20)\d\d[- ]?(Q[1-4]|W[0-5]\d)"
    rf"|(\d\d?[-/. ](\d\d?|{_MONTH_NAME})|{_MONTH_NAME})[-/. ](19|20)\d\d( .*)?"
)
_PERSONAL = r"^([^@\s]+@[^@\s]+\.\w+|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})$"


@dataclass(frozen=True)
class RoleRule:
    applies: Callable[[Evidence], bool]
    role: Role
    reason: str | None = None
    needs_time: bool = False  # it takes several periods or a timestamp, and so may overrule what one batch suggested


def rule_for(seen: Evidence, *, only_by_time: bool = False) -> RoleRule | None:
    with np.errstate(invalid="ignore", over="ignore"):
        return next((rule for rule in RULES if (rule.needs_time or not only_by_time) and rule.applies(seen)), None)


def is_named_for_the_calendar(seen: Evidence) -> bool:
    """`month`, `day_of_week`, `is_weekend` and `order_month`, but not `birth_month` or `visits_7day`."""
    words = [word for word in seen.words if word != "is"]
    start = next((at for at in range(len(words)) if "".join(words[at:]) in _CALENDAR_RANGES), None)
    if start is None or _NOT_CALENDAR & set(words) or re.search(r"\d[_ ]?(day|week|month|year)", seen.name.lower()):
        return False
    part, (low, high) = "".join(words[start:]), seen.span
    largest = _CALENDAR_RANGES[part]
    if seen.distinct > largest + 1 or not (seen.labels or (seen.is_whole and low >= 0 and high <= largest)):
        return False
    if not start:
        return largest != _CALENDAR_RANGES["year"] or seen.distinct <= 12  # more are years of birth or of make
    if part in _COUNTED_IN and (low == 0 or (part == "year" and low < 1900)):
        return False
    is_whole_year = (
        largest in (4, 12, 53) and seen.distinct >= largest - 1 and seen.counts.max() < 3 * seen.counts.mean()
    )
    return seen.distinct <= 3 or is_whole_year or not _EVENT_WORDS.isdisjoint(words[:start])


def is_the_hour_of_a_short_batch(seen: Evidence) -> bool:
    """In a day's rows, the hour is data."""
    return "".join(seen.words) in ("hour", "hr", "hourofday") and seen.distinct <= 2


def follows_a_date(seen: Evidence) -> bool:
    """It is a relabelled weekday, day, week, month or year of a timestamp."""
    if not seen.timing.clocks or seen.glanced_distinct > 366:
        return False
    head = seen.column.take(slice(GLANCE))
    glanced = pd.factorize(head.values)[0] if isinstance(head, Numbers) else head.codes
    # Every part of a date follows from the day.
    clocks = [
        days for days in seen.timing.days.values() if _determines(days[:GLANCE], lambda days: days.astype(int), glanced)
    ]
    if not clocks or not 3 <= seen.distinct <= min(366, seen.rows // 5):
        return False
    # A day's exchange rate is as good as its date. Numbers that do not count must show that they come back.
    counts = bool(seen.labels) or np.median(np.diff(np.unique(seen.ordered))) == 1
    for days in clocks:
        for part in _DATE_PARTS if counts else _DATE_PARTS[:1]:
            size = _determines(days[:GLANCE], part, glanced) and _determines(days, part, seen.codes)
            if size == seen.distinct and (counts or len(pd.unique(days)) >= 14):
                return True
    return False


_DATE_PARTS: tuple[Callable[[np.ndarray], np.ndarray], ...] = (
    lambda days: (days.astype(int) + 3) % 7,
    lambda days: (days - days.astype("datetime64[M]")).astype(int),
    lambda days: (days.astype(int) + 3) // 7,
    lambda days: days.astype("datetime64[M]").astype(int) % 12,
    lambda days: days.astype("datetime64[Y]").astype(int),
)


def _determines(days: np.ndarray, part: Callable[[np.ndarray], np.ndarray], codes: np.ndarray) -> int:
    """How many values that part of the date has, or 0 if one of them goes with several codes."""
    known = ~np.isnat(days) & (codes >= 0)
    parts = part(days[known])
    size = len(pd.unique(parts))
    return max(size, 1) if len(pd.unique(parts * (codes.max() + 1) + codes[known])) == size else 0


def spells_dates(seen: Evidence) -> bool:
    """Text such as 2024-01 or 01/02/2024, and numbers such as 202401 with a name like a month's."""
    if seen.labels:
        return all_match(seen.labels.text, _WRITTEN_DATE)
    if {"month", "period", "yyyymm", "yearmonth", "ym"}.isdisjoint(seen.words) or not seen.is_whole:
        return False
    return seen.span[0] > 190_000 and seen.span[1] < 210_000 and bool(((seen.ordered - 1) % 100 < 12).all())


def is_a_time_as_a_number(seen: Evidence) -> bool:
    """20240131, or a count since 1970. Without a name like a time's, a count must lie within a few recent years."""
    (low, high), is_named = seen.span, seen.last_word in _TIME_WORDS
    if low > (19000101 if is_named else 19900101) and high < (22000101 if is_named else 21000101) and seen.is_whole:
        return bool((((seen.ordered - 1) % 100 < 31) & ((seen.ordered // 100 - 1) % 100 < 12)).all())
    for unit in 1, 1e3, 1e6, 1e9:
        if 6e8 * unit < low and high < 4e9 * unit:
            is_recent = 1.25e9 * unit < low and high < 2.2e9 * unit and 60 * unit < high - low < 1e8 * unit
            return is_named or (is_recent and not _is_named_key(seen))
    return False


def names_a_load(seen: Evidence) -> bool:
    """`load_id`, `run_id`, `source_file`, and `job_id` if there is one: a table of staff has many jobs."""
    if seen.labels and re.search(r"\bfile ?(name|path)?$", " ".join(seen.words)):
        return seen.labels.share(r"\d") > 0.5
    owner = seen.words[-2] if len(seen.words) > 1 else ""
    return _is_named_key(seen) and (owner in _LOAD_WORDS or (owner == "job" and seen.distinct == 1))


def is_new_in_each_period(seen: Evidence) -> bool:
    """Each period has one value of its own: a new label, or a higher whole number."""
    periods = seen.timing.periods
    if periods is None or seen.glanced_distinct > periods.max(initial=0) + 1 + (periods[:GLANCE] < 0).sum():
        return False
    used = (periods >= 0) & (seen.codes >= 0)
    values = (seen.column.values if isinstance(seen.column, Numbers) else seen.codes)[used].astype("float64")
    own = np.full(periods.max(initial=0) + 1, np.nan)
    own[periods[used]] = values
    if (own[periods[used]] != values).any():
        return False
    own = own[~np.isnan(own)]
    if len(np.unique(own)) < max(len(own), FEWEST_PERIODS) or len(values) < 2 * len(own):
        return False
    # A running total rises too, and is data.
    is_total = not _is_named_key(seen) and (seen.last_word.endswith("s") or not _TOTAL_WORDS.isdisjoint(seen.words))
    return bool(seen.labels) or bool(seen.is_whole and (np.diff(own) > 0).all() and not is_total)


def is_free_text(seen: Evidence) -> bool:
    """Several words in a cell, and many cells that no other is like."""
    if not seen.labels or seen.distinct < _FEW_LEVELS or (seen.counts == 1).sum() < 0.2 * _rows_but_the_commonest(seen):
        return False
    words = mean_spaces(seen.labels.text) + 1
    return words >= (3.5 if seen.distinct > 0.8 * _rows_but_the_commonest(seen) else 6)


def is_nearly_all_different(seen: Evidence) -> bool:
    return bool(seen.labels) and seen.distinct >= _FEW_LEVELS and seen.distinct > 0.95 * _rows_but_the_commonest(seen)


def is_personal(seen: Evidence) -> bool:
    if not seen.labels or not _are_many(seen):
        return False
    return pc.mean(pc.match_substring_regex(seen.labels.text, _PERSONAL)).as_py() > 0.9


def is_a_key_of_many_values(seen: Evidence) -> bool:
    """The key of an event, such as `order_id`, or any other key unless its values are seen to come back."""
    is_event = not _EVENT_WORDS.isdisjoint(seen.words[-2:] if _is_named_key(seen) else ["".join(seen.words)])
    if not (_is_named_key(seen) or (is_event and seen.labels)) or not (seen.labels or seen.is_whole):
        return False
    if not _are_many(seen):
        return False
    if is_event and _is_named_key(seen):
        return True
    if seen.coming_back is not None and not 0.5 <= seen.coming_back <= 0.95:
        return seen.coming_back < 0.5
    if not _is_named_key(seen):
        return seen.labels is not None and seen.labels.share(r"\d") > 0.9
    return seen.rows < _STEADY_ROWS * seen.distinct and (seen.counts == 1).sum() > 0.05 * seen.rows


def does_not_come_back(seen: Evidence) -> bool:
    """Many labels, or keys, of which the latest rows have hardly any that earlier ones had."""
    if not seen.timing.splits or not (seen.labels or (_is_named_key(seen) and seen.is_whole)):
        return False
    if _is_named_key(seen):
        return _are_many(seen) and seen.coming_back is not None and seen.coming_back < 0.5
    return seen.distinct >= 50 and seen.coming_back is not None and seen.coming_back < 0.1


def is_numbered_in_sequence(seen: Evidence) -> bool:
    """Serial numbers with few gaps, such as INV-20417, or 20417 in a column named `invoice`."""
    if not _CODE_WORDS.isdisjoint(seen.words) or not (seen.labels or seen.last_word in _NUMBERED_THINGS):
        return False
    if seen.distinct < 50 or (seen.coming_back or 0) > 0.5:
        return False
    if seen.labels is None:
        return seen.is_whole and seen.span[0] >= 1000 and seen.span[1] - seen.span[0] < 2 * seen.distinct
    if not all_match(seen.labels.text, r"\D*\d{4,15}") or seen.rows > _STEADY_ROWS * seen.distinct:
        return False
    serials = pc.min_max(pc.replace_substring_regex(seen.labels.text, r"^\D*", "").cast("int64")).as_py()
    return serials["max"] - serials["min"] < 2 * seen.distinct


def is_a_row_counter(seen: Evidence) -> bool:
    """Whole numbers that lie too close together to be all different by chance.

    Of n numbers drawn from a range of r, at least n² / 2r pairs are expected to be equal.
    """
    if not seen.is_whole or seen.glanced_distinct < 0.95 * np.count_nonzero(~seen.column.take(slice(GLANCE)).missing()):
        return False
    rows, reach = seen.rows, seen.span[1] - seen.span[0] + 1
    return rows >= 10 and seen.distinct == rows and (reach <= 2 * rows * seen.weight or rows**2 / (2 * reach) > 10)


def rises_with_time(seen: Evidence) -> bool:
    """Evenly spread numbers, of which the latest rows have the highest."""
    if not isinstance(seen.column, Numbers) or not seen.timing.splits:
        return False
    values = seen.column.values
    if seen.timing.is_within_two_days and 0 <= seen.span[0] <= seen.span[1] <= _LAST_MINUTE:
        return False  # within a day, so does a time of day such as 1730
    for earlier, later in seen.timing.splits:
        before, after = (
            side[np.isfinite(side)].astype("float64") for side in (values.take(earlier), values.take(later))
        )
        if not (len(before) and len(after)) or np.mean(after >= before.mean()) < 0.95 or seen.distinct < _FEW_LEVELS:
            continue
        low, first, third, high = np.quantile(seen.ordered, (0, 0.25, 0.75, 1))
        is_even = 0.35 < (third - first) / (high - low) < 0.65 and seen.rows < _STEADY_ROWS * 2 * seen.distinct
        if is_even and np.mean(after >= np.quantile(before, 0.99)) >= 0.95:
            return True
    return False


def is_a_steady_key_or_a_code(seen: Evidence) -> bool:
    """Numbers that name things, as `product_id` and `zip` do, have no order and no median."""
    is_named = (_is_named_key(seen) and seen.last_word != "number") or seen.last_word in _CODE_WORDS
    return is_named and seen.is_whole


def _is_named_key(seen: Evidence) -> bool:
    if seen.last_word == "index":  # `row_index` numbers the rows, and `air_quality_index` measures
        return len(seen.words) == 1 or seen.distinct > 0.95 * seen.rows
    is_short_for_number = seen.last_word in ("num", "ref") and not _EVENT_WORDS.isdisjoint(seen.words)
    return seen.last_word in _KEY_WORDS or is_short_for_number


def _are_many(seen: Evidence) -> bool:
    return seen.distinct >= _FEW_LEVELS or seen.distinct > seen.rows / 2


def _rows_but_the_commonest(seen: Evidence) -> int:
    """One placeholder, such as a blank, does not make a column of different values a category."""
    return seen.rows - int(seen.counts.max()) + 1


RULES = (
    RoleRule(is_named_for_the_calendar, Role.CALENDAR, "a calendar column"),
    RoleRule(is_the_hour_of_a_short_batch, Role.CALENDAR, "a calendar column"),
    RoleRule(follows_a_date, Role.CALENDAR, "a calendar column: it follows the date in a timestamp"),
    RoleRule(spells_dates, Role.CALENDAR, "a calendar column: it spells dates or months"),
    RoleRule(is_a_time_as_a_number, Role.TIMESTAMP, "a timestamp, written as a number"),
    RoleRule(names_a_load, Role.IDENTIFIER, "an identifier of the load"),
    RoleRule(is_new_in_each_period, Role.IDENTIFIER, "a stamp of the load: each period has a value of its own", True),
    RoleRule(is_free_text, Role.TEXT, "free text"),
    RoleRule(is_nearly_all_different, Role.IDENTIFIER, "an identifier: nearly every value is different"),
    RoleRule(is_personal, Role.IDENTIFIER, "an identifier: e-mail addresses or UUIDs"),
    RoleRule(is_a_key_of_many_values, Role.IDENTIFIER, "an identifier, by its name and its values"),
    RoleRule(does_not_come_back, Role.IDENTIFIER, "an identifier: its values do not come back", True),
    RoleRule(is_numbered_in_sequence, Role.IDENTIFIER, "an identifier: serial numbers"),
    RoleRule(is_a_row_counter, Role.IDENTIFIER, "a row counter"),
    RoleRule(rises_with_time, Role.IDENTIFIER, "a counter: it rises evenly with time", True),
    RoleRule(is_a_steady_key_or_a_code, Role.LEVEL),
)
