"""What has to be counted on all rows of a large table, period by period: its rows, its content and its identifiers."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo

import numpy as np
import pandas as pd

from kmedrift.periods import Calendar, instant_of
from kmedrift.reference import volume
from kmedrift.settings import Settings
from kmedrift.tables.calendar import UNDATED, Clock
from kmedrift.tables.columns import named_columns, read_column
from kmedrift.tables.dates import read_times
from kmedrift.tables.large import AnyTable, LargeTable, sample_of, weight_of
from kmedrift.verdicts import Finding


@dataclass(frozen=True)
class Cut:
    """How a time column cuts rows into periods."""

    column: str
    calendar: Calendar
    zone: tzinfo | None

    def numbers(self, frame: pd.DataFrame) -> np.ndarray:
        """For each row, the number by which its period is known."""
        return Clock.of(read_times(self.column, frame[self.column]), self.zone).period_starts(self.calendar)

    def number(self, start: datetime | None) -> int:
        return UNDATED if start is None else instant_of(start)


@dataclass(frozen=True)
class Census:
    """Without a `cut` the table is one period, whatever `start` is asked for."""

    table: LargeTable
    settings: Settings
    cut: Cut | None = None

    def rows(self, start: datetime | None = None) -> int:
        if self.cut is None:
            return self.table.rows
        return round(int(self._sums(start)[0]) * self.table.rows / self.table.chunks.rows)

    def fingerprint(self, start: datetime | None = None) -> str:
        return volume.digest(self._sums(start))

    def distinct_share(self, name: str, start: datetime | None = None) -> float:
        """An estimate from all rows of some values, which is 1 if no value repeats.

        It can miss a few values that are very frequent. A sample of rows sees those, and is otherwise too high.
        """
        shares = self.table.once((name, self.cut), lambda: self._distinct_shares(name))
        return float(shares.get(self._number(start), 1.0))

    def _distinct_shares(self, name: str) -> pd.Series:
        cut, sample, chunks = self.cut, self.table.sample, self.table.chunks
        share = len(sample) / chunks.rows

        def shares(counts: list[pd.Series]) -> pd.Series:
            by_period = pd.concat(counts).groupby(level=[0, 1], sort=False).sum().groupby(level=0)
            return by_period.size() / by_period.sum()

        columns = list({name, cut.column if cut else name})
        counts = chunks.fold(lambda frame, _: [_value_counts(frame, name, cut, share)], operator.iadd, columns)
        return pd.concat([shares(counts), shares([_value_counts(sample, name, cut, 1.0)])], axis=1).min(axis=1)

    def _sums(self, start: datetime | None) -> np.ndarray:
        return self.table.once(("content", self.cut), self._content)[self._number(start)]

    def _content(self) -> dict[int, np.ndarray]:
        cut, table = self.cut, self.table
        content, _ = volume.Content.of(table.sample, self.settings, table.weight)

        def sums(frame: pd.DataFrame, start: int) -> dict[int, np.ndarray]:
            terms = content.terms(content.row_hashes(frame), start)
            if cut is None:
                return {0: terms.sum(axis=1)}
            periods, numbers = pd.factorize(cut.numbers(frame))
            totals = np.zeros((len(terms), len(numbers)), "uint64")
            for total, each in zip(totals, terms, strict=True):
                np.add.at(total, periods, each)
            return dict(zip(numbers.tolist(), totals.T, strict=True))

        return table.chunks.fold(sums, lambda own, more: own | {at: own.get(at, 0) + each for at, each in more.items()})

    def _number(self, start: datetime | None) -> int:
        return 0 if self.cut is None else self.cut.number(start)


def fingerprint(table: AnyTable, settings: Settings) -> str:
    if isinstance(table, LargeTable):
        return Census(table, settings).fingerprint()
    return volume.fingerprint(table, settings)


def repeated_keys(table: AnyTable, key: Sequence[str]) -> Iterator[Finding]:
    if not isinstance(table, LargeTable):
        yield from volume.repeated_keys(named_columns(table, "batch"), key)
    elif key and set(key) <= set(table.columns) and (repeats := table.once(key, lambda: table.chunks.repeats(key))):
        yield volume.repeated_rows(key, repeats, table.rows)


def values_of(table: AnyTable, name: str) -> tuple[int, float]:
    """How many cells of an identifier are not null, and the share of those that differ."""
    column = read_column(named_columns(sample_of(table), "batch")[name])
    present = int(np.count_nonzero(~column.missing()) * weight_of(table))
    if isinstance(table, LargeTable):
        return present, Census(table, Settings()).distinct_share(name)
    return present, volume.distinct_share(column)


def _value_counts(frame: pd.DataFrame, name: str, cut: Cut | None, share: float) -> pd.Series:
    """The rows for each period and value, of a `share` of the values."""
    column = read_column(frame[name])
    hashes = volume.cell_hashes(column)
    kept = ~column.missing() & (hashes <= share * 2.0**64)
    periods = cut.numbers(frame)[kept] if cut else 0
    return pd.DataFrame({"period": periods, "value": hashes[kept]}).value_counts(sort=False)
