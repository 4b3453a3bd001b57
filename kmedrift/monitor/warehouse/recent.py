"""A table's latest rows, within a budget, and how many came on each day."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pandas as pd

from kmedrift import times
from kmedrift.monitor.backtest.pace import MIN_DAYS, RECENT_DAYS, SPARSE_DAYS, Pace
from kmedrift.periods import DAY, wall_of
from kmedrift.sources import FileSource, Window
from kmedrift.sources.browsing import Browser
from kmedrift.sources.catalogue import Listed
from kmedrift.tables.calendar import Clock
from kmedrift.tables.dates import read_times

MAX_ROWS, MAX_CELLS = 400_000, 6_000_000
_FILE_DATE = "(the file's date)"


@dataclass(frozen=True, eq=False)
class Recent(Pace):
    """The `clock` is the `column` of the `rows`."""

    rows: pd.DataFrame
    column: str
    oldest: int  # on the clock, of the table's last two years: it may be before the rows that were read

    @classmethod
    def of_rows(
        cls, rows: pd.DataFrame, column: str, zone: ZoneInfo, oldest: datetime, counts: dict[date, int] | None = None
    ) -> Recent:
        clock = Clock.of(read_times(column, rows[column]), zone)
        by_day = pd.Series(clock.seconds // DAY).value_counts()
        if counts is not None:
            by_day = pd.Series({(day - date(1970, 1, 1)).days: count for day, count in counts.items()})
        return cls(clock, by_day.sort_index(), rows, column, wall_of(times.parse_time(oldest, zone)))

    @property
    def is_complete(self) -> bool:
        return bool(len(self.rows) == self.counts.sum())


def row_budget(columns: int) -> int:
    return min(MAX_ROWS, max(MAX_CELLS // columns, 1000))


def recent_rows(browser: Browser, column: str, zone: ZoneInfo, budget: int) -> Recent | None:
    """As many whole days as the budget holds, or else some rows of each of the last few days that have any."""

    def newest_day(before: datetime) -> date | None:
        newest = browser.edge(Window(column, end=before), "max")
        return newest and times.parse_time(newest, zone).date()

    def days_to(last: date, count: int) -> Window:
        start, end = (datetime.combine(last + timedelta(days), time(), zone) for days in (1 - count, 1))
        return Window(column, start, end)

    if (last := newest_day(times.now().astimezone(zone))) is None or last.year < 1971:  # 1970 stands for no date
        return None
    oldest = browser.edge(days_to(last, SPARSE_DAYS), "min") or datetime.combine(last, time())
    days, count = RECENT_DAYS, browser.count(days_to(last, RECENT_DAYS))
    if count < budget * RECENT_DAYS / SPARSE_DAYS:
        days, count = SPARSE_DAYS, browser.count(days_to(last, SPARSE_DAYS))
    while count > budget and (days := int(0.9 * days * budget / count)) >= MIN_DAYS:
        count = browser.count(days_to(last, days))
    if count <= budget:
        recent = Recent.of_rows(browser.rows(budget, days_to(last, days)), column, zone, oldest)
        if len(recent.counts) >= MIN_DAYS or days == SPARSE_DAYS:
            return recent
    counts: dict[date, int] = {}
    frames = []
    while last and len(counts) <= MIN_DAYS:
        window = days_to(last, 1)
        counts[last] = browser.count(window)
        frames.append(browser.rows(budget // (MIN_DAYS + 1), window))
        last = newest_day(datetime.combine(last, time(), zone))
    return Recent.of_rows(pd.concat(frames[::-1], ignore_index=True), column, zone, oldest, counts)


def recent_files(table: Listed, zone: ZoneInfo) -> Recent:
    """The latest dated files as one table, with their dates as one more column."""
    counts: dict[date, int] = {}
    frames = []
    for day in sorted(table.dated, reverse=True)[:RECENT_DAYS]:
        browser = Browser.of(FileSource(table.dated[day]))
        budget = row_budget(max(browser.rows(1).shape[1], 1))
        if len(counts) > MIN_DAYS and sum(counts.values()) + browser.count() > budget:
            break
        counts[day] = browser.count()
        frames.append(browser.rows(budget // (MIN_DAYS + 1)).assign(**{_FILE_DATE: pd.Timestamp(day)}))
    oldest = datetime.combine(min(table.dated), time())
    return Recent.of_rows(pd.concat(frames[::-1], ignore_index=True), _FILE_DATE, zone, oldest, counts)
