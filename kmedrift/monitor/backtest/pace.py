"""How often a table gets rows, and so the period that suits it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kmedrift.periods import DAY, Calendar
from kmedrift.tables.calendar import Clock

RECENT_DAYS, SPARSE_DAYS = 64, 730
MIN_DAYS = 3  # with rows, to show a rhythm
PERIOD_DAYS = {"1D": 1, "1W": 7, "1M": 30}
_MIN_PERIOD_ROWS = 10
_HOURLY_ROWS = 1_000_000  # a day
_LATEST_PERIODS = 12


@dataclass(frozen=True, eq=False)
class Pace:
    """`clock` may be a sample. `counts` has all rows of each day that has any, oldest first, by days since 1970."""

    clock: Clock
    counts: pd.Series

    @classmethod
    def of(cls, clock: Clock, weight: float = 1) -> Pace:
        """Of the last two years. Each time on the clock stands for `weight` rows."""
        counts = pd.Series(clock.seconds[clock.known] // DAY).value_counts().sort_index()
        first, last = (each // DAY for each in clock.span())
        return cls(clock, counts.loc[max(first, last - SPARSE_DAYS) : last] * weight)

    @property
    def period(self) -> str | None:
        """That of its loads, or else the shortest that holds ten rows. None if not even a month does."""
        rhythm = self.rhythm
        if len(self.counts) < MIN_DAYS or self.is_regular(rhythm):
            return rhythm
        if self.daily_rows >= _HOURLY_ROWS and rhythm == "1D" and len(np.unique(self.clock.seconds % DAY)) > 12:
            return "1h"
        longer = (period for period, days in PERIOD_DAYS.items() if days >= PERIOD_DAYS[rhythm])
        return next((each for each in longer if self.daily_rows * PERIOD_DAYS[each] >= _MIN_PERIOD_ROWS), None)

    @property
    def rhythm(self) -> str:
        """The shortest period that usually has rows."""
        gap = np.median(np.diff(self.counts.index)[-RECENT_DAYS:]) if len(self.counts) > 1 else 1
        return "1D" if gap < 4 else "1W" if gap < 20 else "1M"

    @property
    def daily_rows(self) -> float:
        """On average, over the days with and without any. The newest day may be under way."""
        days = self.counts.index
        return float(self.counts.iloc[:-1].sum() / (days[-1] - days[0]) if len(days) > 1 else self.counts.sum())

    @property
    def latest_counts(self) -> pd.Series:
        return self.counts.iloc[-_LATEST_PERIODS:]

    def latest_periods(self, period: str) -> list[np.ndarray]:
        """The rows of each, by their positions on the clock."""
        return [rows for _, rows in self.clock.periods(Calendar.of(period))[-_LATEST_PERIODS:]]

    def is_regular(self, period: str, stamps: int = 1) -> bool:
        """Whether nearly every period has about as many rows, with at most so many distinct times: one load."""
        found, counts = self.latest_periods(period), self.latest_counts
        return (
            len(found) >= MIN_DAYS
            and _is_mostly(np.diff(counts.index), PERIOD_DAYS[period])
            and _is_mostly(counts, counts.median())
            and bool(np.median([len(np.unique(self.clock.seconds[rows])) for rows in found]) <= stamps)
        )


def _is_mostly(values: Any, usual: float) -> bool:
    """Weekends, holidays and a bad load aside."""
    return bool(len(values) and np.mean(np.abs(values / usual - 1) <= 0.25) > 0.6)
