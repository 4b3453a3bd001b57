"""Where each period stands in the day, the week and the month."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

import numpy as np

from kmedrift.periods import DAY, HOUR, wall_of

_MIN_DAILY_GAP, _MAX_DAILY_GAP = 20 * HOUR, 36 * HOUR
_MIN_GAP = 60  # closer batches are run by hand, and follow no clock


@dataclass(frozen=True, eq=False)
class Rhythm:
    """A phase is a number for each period, which is the same for those that are alike, and -1 for those in none."""

    walls: np.ndarray  # each start, in seconds on the wall clock
    gap: float  # the usual one between starts
    slot: np.ndarray  # the phase of the time of day
    week_slot: np.ndarray  # and of that and the weekday
    cycles: Sequence[tuple[np.ndarray, int]]  # each with how many of its nearest periods a forecast is the median of
    recurrences: Sequence[tuple[np.ndarray, int]]  # each with how often a reported change must come to be usual

    @classmethod
    def of(cls, starts: Sequence[datetime | None]) -> Rhythm:
        if None in starts:
            return cls(alike := np.zeros(len(starts), int), 0, alike, alike, (), ())
        return _rhythm(tuple(wall_of(start) for start in starts if start))

    @property
    def is_within_days(self) -> bool:
        return _MIN_GAP <= self.gap < _MIN_DAILY_GAP

    def near_the_last(self, gaps_before: int) -> np.ndarray:
        """Which periods start at the last one's time of day, or up to so many gaps before it."""
        return (self.walls[-1] - self.walls + self.gap / 2) % DAY < (gaps_before + 1) * self.gap


@lru_cache(maxsize=32)
def _rhythm(seconds: tuple[int, ...]) -> Rhythm:
    walls = np.array(seconds)
    gaps = np.diff(np.unique(walls))
    gap = float(np.quantile(gaps, 0.25, method="higher")) if len(gaps) else DAY
    days = (walls // DAY).astype("datetime64[D]")
    weekday = (walls // DAY + 3) % 7
    weekend = (weekday >= 5).astype(int)
    cycles, recurrences, slot = [(weekend, 5), (weekday, 3)], [], np.zeros(len(walls), int)
    if _MIN_GAP <= gap < _MIN_DAILY_GAP:
        slot = np.rint((walls - walls[-1]) % DAY / gap).astype(int) % round(DAY / gap)
        cycles += [(slot, 3), (2 * slot + weekend, 3), (7 * slot + weekday, 3)]
        recurrences += [(slot, 2), (2 * slot + weekend, 2)]
    if _MIN_GAP <= gap <= _MAX_DAILY_GAP:
        month = days.astype("datetime64[M]")
        first, last = month.astype("datetime64[D]"), (month + 1).astype("datetime64[D]") - 1
        turns = first, last, np.busday_offset(first, 0, "forward"), np.busday_offset(last, 0, "backward")
        recurrences += [(7 * slot + weekday, 2), *((np.where(days == turn, slot, -1), 1) for turn in turns)]
    return Rhythm(walls, gap, slot, 7 * slot + weekday, [each for each in cycles if np.ptp(each[0])], recurrences)
