"""Totals that start afresh each month, quarter or year. They are judged by what each day adds."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kmedrift.checks.usual.panel import Panel
from kmedrift.checks.usual.rhythms import Rhythm
from kmedrift.checks.usual.series import Account, Swings
from kmedrift.checks.usual.tracks import MIN_PERIODS, SET_BY_HAND, Levelled, Tracks, last_known
from kmedrift.periods import DAY
from kmedrift.reference.profiles.cells import Facet, Total
from kmedrift.verdicts import Figures, FindingKind, Measure

_MONTHS = (1, 3, 12)  # from one start to the next
_ALIKE = 1.6  # a factor


@dataclass(frozen=True, eq=False)
class ToDate:
    panel: Panel
    column: str
    days: np.ndarray  # that each period's total covers
    last: np.ndarray  # the latest sound period before each, since the same start, or -1

    @classmethod
    def of(cls, panel: Panel, column: str) -> ToDate | None:
        """If its sum is about the days since a start times the usual day's rise, and has fallen at such a start."""
        totals, rhythm = panel.figure(column, Facet.SUM)[0], Rhythm.of(panel.starts)
        sound = panel.sound(column) & (totals > 0)
        if sound.sum() < MIN_PERIODS or not rhythm.gap or np.mean(np.diff(totals[sound]) >= 0) < 0.7:
            return None
        last = last_known(np.where(sound, totals, np.nan)[None])[0]
        for months in _MONTHS:
            month = rhythm.walls.astype("datetime64[s]").astype("datetime64[M]").astype(int)
            start = (month // months * months).astype("datetime64[M]").astype("datetime64[s]").astype(int)
            is_first = (last >= 0) & (start != start[last])
            own = cls(panel, column, (rhythm.walls + rhythm.gap - start) / DAY, np.where(is_first, -1, last))
            rises = own._per_day(totals)[sound & (own.last >= 0)]
            if len(rises) and (totals < totals[last])[is_first].any():
                mean = np.median((totals / own.days)[sound])
                if mean / _ALIKE < rises.mean() < mean * _ALIKE:
                    return own
        return None

    def series(self, unit: str | None) -> Iterator[Swings]:
        """Of the column's sum and, in a small table, of each key."""
        yield from self._swings(self.panel.figure(self.column, Facet.SUM)[0][None], unit, None)
        keyed = [[b for b in each.breakdowns if Total.OF_KEY in b.figures] for each in self.panel.profiles]
        if keyed[-1]:
            levelled = Levelled([each[0] if each and each[0].by == keyed[-1][0].by else None for each in keyed])
            yield from self._swings(levelled.figures(Total.OF_KEY, self.column), unit, levelled)

    def _swings(self, totals: np.ndarray, unit: str | None, levelled: Levelled | None) -> list[Swings]:
        tracks = Tracks(self.panel, (self.column,), self._per_day(totals), SET_BY_HAND)

        def tell(at: int) -> Account:
            before, after = float(tracks.expected[at]), float(tracks.figures[at, -1])
            figures = Figures(Measure.MEDIAN, before, after, what="its rise in a day", unit=unit)
            return Account(FindingKind.SHIFT, figures, after < 0, within=levelled.conditions(at) if levelled else ())

        return tracks.swings(tell) if tracks.is_known.any() else []

    def _per_day(self, totals: np.ndarray) -> np.ndarray:
        follows = self.last >= 0
        days = self.days - np.where(follows, self.days[self.last], 0)
        return (totals - np.where(follows, totals[..., self.last], 0)) / np.where(days > 0, days, np.nan)
