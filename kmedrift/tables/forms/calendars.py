"""Whether a calendar column agrees with the timestamp that it follows."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kmedrift.tables import text
from kmedrift.tables.columns import Column, Forms, Levels, Numbers, Table, Times, as_levels

AGREEMENT = "agreement with "  # and the timestamp's name: an aspect
_GLANCE, _LOOKED_AT = 256, 20_000  # rows
_NAMES = {
    name: number
    for names in ("jan feb mar apr may jun jul aug sep oct nov dec", "mon tue wed thu fri sat sun")
    for number, name in enumerate(names.split(), 1)
}


class _Dates:
    """The fields of a `DatetimeIndex` as plain arrays, each worked out once."""

    def __init__(self, times: pd.DatetimeIndex) -> None:
        self._wall = times.tz_localize(None)

    def __getattr__(self, name: str) -> np.ndarray:
        field = self._wall.isocalendar().week if name == "week" else getattr(self._wall, name)
        setattr(self, name, values := field.to_numpy("float64", na_value=np.nan))
        return values


# Each way to number a part of a date, with the words that name such a column.
_PARTS: tuple[tuple[str, Callable[[_Dates], np.ndarray]], ...] = (
    ("year", lambda times: times.year),
    ("quarter", lambda times: times.quarter),
    ("month", lambda times: times.month),
    ("month", lambda times: times.month - 1),
    ("month", lambda times: times.year * 100 + times.month),
    ("", lambda times: times.week),
    ("day|dom", lambda times: times.day),
    ("day|doy|dayofyear", lambda times: times.day_of_year),
    ("day|date", lambda times: times.year * 10_000 + times.month * 100 + times.day),
    ("day|dow|weekday|dayofweek", lambda times: times.day_of_week),
    ("day|dow|weekday|dayofweek", lambda times: times.day_of_week + 1),
    ("day|dow|weekday|dayofweek", lambda times: (times.day_of_week + 1) % 7),
    ("day|dow|weekday|dayofweek", lambda times: (times.day_of_week + 1) % 7 + 1),
    ("weekday", lambda times: times.day_of_week < 5),
    ("weekend", lambda times: times.day_of_week >= 5),
    ("hour", lambda times: times.hour),
)


@dataclass(frozen=True)
class CalendarPlan:
    clock: str
    parts: tuple[int, ...]  # all that fit the reference, which may be too short to tell them apart

    @classmethod
    def fit(cls, name: str, reference: Numbers | Levels, clocks: Mapping[str, Times]) -> CalendarPlan | None:
        """A part fits if it is the column in every row, and is named by it or takes three values."""
        some = slice(None, None, len(reference) // _LOOKED_AT + 1)
        values, plain = _numbers(reference.take(some)), re.sub("[^a-z]|^is", "", name.lower())
        for clock, times in sorted(clocks.items()):
            known = ~np.isnan(values) & ~times.take(some).missing()
            moments, own = times.values[some][known], values[known]
            # The first rows rule out most parts.
            looks, varies = (
                ((_Dates(moments[:_GLANCE]), own[:_GLANCE]), (_Dates(moments), own)),
                len(pd.unique(own)) >= 3,
            )
            parts = tuple(
                position
                for position, (names, part) in enumerate(_PARTS)
                if len(own) and (re.fullmatch(names, plain) or varies)
                if all(np.count_nonzero(part(dates) != seen) < 0.001 * len(own) for dates, seen in looks)
            )
            if parts:
                return cls(clock, parts)
        return None

    def __call__(self, column: Column, table: Table) -> Forms:
        times, values = table[self.clock], _numbers(column)
        assert isinstance(times, Times)
        dates = _Dates(times.values)
        agrees = np.any([_PARTS[at][1](dates) == values for at in self.parts], axis=0)
        is_dated = (dates.year > 1970) & (dates.year < 2200)
        codes = np.where(column.missing(), -1, ~agrees & is_dated)
        return Forms(column.missing(), {AGREEMENT + self.clock: Levels(codes, pd.Index([text.SOUND, "differs"]))})


def _numbers(column: Column) -> np.ndarray:
    """An English name of a month or a day is its number, from 1, and any other label is its digits."""
    if isinstance(column, Numbers):
        return column.values.astype("float64")
    levels = as_levels(column)
    labels = pd.Series(levels.labels, dtype=object).str.strip().str.lower()
    digits = pd.to_numeric(labels.str.replace(r"\D", "", regex=True).str[:15], errors="coerce")
    return levels.spread(digits.fillna(labels.str[:3].map(_NAMES)).to_numpy("float64"), np.nan)
