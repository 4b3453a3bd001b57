"""What kind of table a source is, and so its monitor's time column, period and key."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from kmedrift import times
from kmedrift.errors import InputError
from kmedrift.monitor.backtest.pace import MIN_DAYS, PERIOD_DAYS, RECENT_DAYS
from kmedrift.monitor.warehouse.keys import Key, recurring_key, row_key
from kmedrift.monitor.warehouse.recent import Recent, recent_files, recent_rows, row_budget
from kmedrift.periods import HOUR
from kmedrift.settings import Role, Settings
from kmedrift.sources.browsing import Browser
from kmedrift.sources.catalogue import Listed
from kmedrift.tables.dates import read_times
from kmedrift.tables.evidence import words_of
from kmedrift.tables.schema import Schema

_GLANCE_ROWS, _FIT_ROWS = 5_000, 50_000
_MAX_CLOCKS = 3  # that are tried
_THIN_ROWS = 20  # a day: below it, a table may be one of things and not of events
_SUMMARY_ROWS = 50
_MAX_STAMPS = 3  # distinct times in one snapshot

_NEVER_A_CLOCK = {"birth", "birthday", "birthdate", "born", "dob", "expiry", "expires", "expiration", "due", "until"}
_CHANGING = {"updated", "update", "modified", "changed", "edited", "last", "deleted", "status", "end", "ended", "to"}
_LOADING = {"load", "loaded", "etl", "ingested", "synced", "extracted", "imported", "refreshed"}
_DATING = {"created", "event", "occurred", "snapshot", "report", "partition", "asof", "of", "ds", "dt"}


class TableKind(StrEnum):
    EVENTS = "events"  # new rows keep coming, each with its time
    SNAPSHOTS = "snapshots"  # each date has a row for mostly the same things
    SUMMARY = "summary"  # the same, with only a few rows
    WHOLE = "whole table"  # it has only its present state


@dataclass(frozen=True)
class Survey:
    """`rows` is the typical size of a batch. Dated files have no `time_column`, and a whole table has no `recent`."""

    kind: TableKind
    time_column: str | None
    period: str
    unique_key: Key
    rows: int
    recent: Recent | None = None
    skips_days: bool = False  # of dated files: some days, such as Sundays, usually have none


def survey(table: Listed, zone: ZoneInfo) -> Survey:
    """Raises InputError for a table that cannot be read, or has no rows."""
    if table.dated:
        return _of_dated_files(table, zone)
    browser = Browser.of(table.source)
    glance = _not_empty(browser.rows(_GLANCE_ROWS))
    clocks, budget = _clocks(glance, table), row_budget(glance.shape[1])
    events = None
    for column in clocks[:_MAX_CLOCKS]:
        # Snapshots also hold the times at which their things were made, so a later choice may still be their date.
        if events is None or glance[column].nunique() < len(glance) / _SUMMARY_ROWS:
            with suppress(InputError):  # the column cannot be cut into windows
                found = (recent := recent_rows(browser, column, zone, budget)) and _by_time(recent, table)
                if found and found.kind is not TableKind.EVENTS:
                    return found
                events = events or found
    if events and not _lists_things(events, clocks, browser):
        return events
    rows = glance if len(glance) < _GLANCE_ROWS else browser.rows(budget)
    return Survey(TableKind.WHOLE, None, "1D", row_key(rows, _schema(rows), table.keys), browser.count())


def _of_dated_files(table: Listed, zone: ZoneInfo) -> Survey:
    recent = recent_files(table, zone)
    _not_empty(recent.rows)
    period = recent.rhythm if "%d" in str(getattr(table.source, "path", "")) else "1M"
    starts = {"1W": lambda day: day.weekday() == 0, "1M": lambda day: day.day == 1}.get(period)
    if starts and not all(map(starts, sorted(table.dated)[-MIN_DAYS:])):
        raise InputError(
            "its files are not dated by day, by Monday or by the month's first: give each to `kmedrift run`"
        )
    found = _recurring(recent, table, period) or _events(recent, table, period)
    key = tuple(each for each in found.unique_key if each != recent.column)
    gaps = np.diff([day.toordinal() for day in sorted(table.dated)[-RECENT_DAYS:]])
    skips_days = period == "1D" and np.count_nonzero(gaps > 1) > len(gaps) / 10
    return replace(found, time_column=None, unique_key=key, skips_days=bool(skips_days))


def _clocks(glance: pd.DataFrame, table: Listed) -> list[str]:
    """The timestamp columns that could say when a row came, the likeliest first."""
    merits = {}
    for name, role in _schema(glance).roles.items():
        words = set(words_of(name))
        if role not in (Role.TIMESTAMP, Role.CALENDAR) or name not in glance.columns or words & _NEVER_A_CLOCK:
            continue
        with suppress(InputError):
            known = read_times(name, glance[name]).values.dropna().tz_localize(None)
            if len(known) >= 0.9 * len(glance):
                is_in_order = np.mean(np.diff(known.normalize().asi8) >= 0) > 0.99 if len(known) > 1 else True
                merits[name] = (
                    3 * any(name in key for key in table.keys)
                    + 3 * (name in table.indexed)
                    + 2 * is_in_order
                    + 1 * bool(words & _DATING)
                    - 2 * bool(words & _LOADING)
                    - 4 * bool(words & _CHANGING)
                    - 3 * (np.mean(known > times.now().replace(tzinfo=None) + pd.Timedelta(days=1)) > 0.01)
                    - 2 * (len(known) < len(glance)),
                    bool((known != known.normalize()).any()),  # with the time of day, missing hours are seen
                )
    return sorted(merits, key=merits.__getitem__, reverse=True)


def _by_time(recent: Recent, table: Listed) -> Survey | None:
    if len(recent.counts) < MIN_DAYS:
        # A young table, unless its rows were all stamped as they were loaded.
        is_stamp = np.ptp(recent.clock.seconds) < HOUR or not (_CHANGING | _LOADING).isdisjoint(words_of(recent.column))
        is_young = times.now().timestamp() - recent.clock.instants.max() < MIN_DAYS * 24 * HOUR
        if is_stamp or not is_young:
            return None
    if found := _recurring(recent, table, recent.rhythm):
        return found
    return _events(recent, table, period) if (period := recent.period) else None


def _recurring(recent: Recent, table: Listed, period: str) -> Survey | None:
    """Snapshots or a summary: regular loads for mostly the same keys."""
    if not recent.is_regular(period, _MAX_STAMPS):
        return None
    periods = [recent.rows.iloc[rows] for rows in recent.latest_periods(period)]
    key = recurring_key(periods, _schema(recent.rows), table.keys, recent.column)
    if key is None:
        return None
    rows = int(recent.latest_counts.median())
    kind = TableKind.SUMMARY if rows <= _SUMMARY_ROWS else TableKind.SNAPSHOTS
    return Survey(kind, recent.column, period, key or (recent.column,), rows, recent)


def _events(recent: Recent, table: Listed, period: str) -> Survey:
    key = row_key(recent.rows, _schema(recent.rows), table.keys)
    rows = round(recent.daily_rows * PERIOD_DAYS.get(period, 1 / 24))
    return Survey(TableKind.EVENTS, recent.column, period, key, rows, recent)


def _lists_things(events: Survey, clocks: list[str], browser: Browser) -> bool:
    """Such as customers or products: it gains few rows, and its old ones change or are most of it."""
    assert events.recent is not None
    daily = events.recent.daily_rows
    if daily >= _THIN_ROWS or not events.unique_key:
        return False
    is_edited = any({"updated", "modified", "changed"} & set(words_of(name)) for name in clocks)
    return is_edited or daily * RECENT_DAYS < 0.1 * browser.count()


def _schema(rows: pd.DataFrame) -> Schema:
    return Schema.fit(rows[-_FIT_ROWS:], Settings())


def _not_empty(rows: pd.DataFrame) -> pd.DataFrame:
    if rows.empty:
        raise InputError("it has no rows")
    return rows
