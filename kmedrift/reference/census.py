"""What is counted on all rows of a table, period by period: its rows, its content, its keys and its identifiers."""

from __future__ import annotations

import hashlib
import operator
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from kmedrift.periods import Calendar, instant_of
from kmedrift.settings import Role, Settings
from kmedrift.tables.calendar import UNDATED, Clock
from kmedrift.tables.columns import named_columns, read_column
from kmedrift.tables.dates import read_times
from kmedrift.tables.fields import VALUES_TESTED
from kmedrift.tables.hashing import MIX, cell_hashes, combined_hashes, series_hashes
from kmedrift.tables.large import Answer, AnyTable, Chunks, LargeTable, sample_of, weight_of
from kmedrift.tables.schema import Schema

_ROLE_ROWS = 2000


@dataclass(frozen=True)
class Cut:
    """How a time column cuts rows into periods."""

    column: str
    calendar: Calendar
    zone: tzinfo | None

    def numbers(self, frame: pd.DataFrame) -> np.ndarray:
        """For each row, the number by which its period is known."""
        times = read_times(self.column, named_columns(frame, "table")[self.column])
        return Clock.of(times, self.zone).period_starts(self.calendar)

    def number(self, start: datetime | None) -> int:
        return UNDATED if start is None else instant_of(start)


@dataclass(frozen=True)
class _Identity:
    """What tells one batch from another: the rows of these columns, and perhaps their order.

    Where the values alone tell the rows apart, identifiers and timestamps are ignored: a reload stamps them afresh.
    Where nothing does, two honest batches could hold the same rows, so their order counts too.
    """

    names: list[str]
    is_ordered: bool

    @classmethod
    def of(cls, table: AnyTable, settings: Settings) -> tuple[_Identity, np.ndarray]:
        """Also gives the row hashes of the frame, or of the sample."""
        frame = sample_of(table)
        columns = dict(sorted(named_columns(frame, "batch").items()))
        stamps = {settings.time_column, settings.group, *settings.exclude}
        # From the table alone, so that the same rows have the same digest whatever they are compared with.
        some, unstated = (
            table if isinstance(table, LargeTable) else frame[:_ROLE_ROWS],
            columns.keys() - {*stamps, *settings.roles},
        )
        roles = {**(Schema.fit(some, Settings(columns=sorted(unstated))).roles if unstated else {}), **settings.roles}
        values = [name for name in columns if name not in stamps and roles.get(name, Role.LEVEL) in VALUES_TESTED]
        for names in values, list(columns):
            rows = combined_hashes((series_hashes(columns[name]) for name in names), len(frame))
            if len(frame) >= 20 and np.count_nonzero(np.diff(np.sort(rows))) >= 0.95 * (len(frame) - 1):
                return cls(names, is_ordered=False), rows
        return cls(names, is_ordered=True), rows

    def row_hashes(self, frame: pd.DataFrame) -> np.ndarray:
        columns = named_columns(frame, "batch")
        return combined_hashes((series_hashes(columns[name]) for name in self.names), len(frame))

    def terms(self, hashes: np.ndarray, start: int = 0) -> np.ndarray:
        """Three numbers for each row from `start` on. Their sums, which add up over chunks, make the digest."""
        if self.is_ordered:
            hashes = hashes + np.arange(start, start + len(hashes), dtype="uint64") * MIX
        return np.stack([np.ones_like(hashes), pd.util.hash_array(hashes), pd.util.hash_array(~hashes)])


@dataclass
class _OneChunk:
    """A frame, as `Chunks`."""

    frame: pd.DataFrame
    rows: int

    def fold(self, function: Callable[[pd.DataFrame, int], Answer], *_: Any, **__: Any) -> Answer:
        return function(self.frame, 0)

    def repeats(self, key: Sequence[str]) -> int:
        series = named_columns(self.frame, "batch")
        complete = ~np.any([read_column(series[name]).missing() for name in key], axis=0)
        cells = pd.DataFrame({position: _exact(series[name]) for position, name in enumerate(key)})
        return int(cells[complete].duplicated().sum())


@dataclass(frozen=True, eq=False)
class Census:
    """A frame is one chunk. Without a `cut` the table is one period, whatever `start` is asked for."""

    table: AnyTable
    settings: Settings = field(default_factory=Settings)
    cut: Cut | None = None
    _answers: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    def rows(self, start: datetime | None = None) -> int:
        if (cut := self.cut) is None:
            return len(self.table)

        def count(frame: pd.DataFrame, start: int) -> list[pd.Series]:
            return [pd.Series(cut.numbers(frame)).value_counts()]

        counts = self._once("rows", lambda: _added(self._chunks.fold(count, operator.iadd, [cut.column])))
        return round(int(counts.get(cut.number(start), 0)) * len(self.table) / self._chunks.rows)

    def repeats(self, key: Sequence[str]) -> int:
        """How many rows repeat an earlier row's key. One with a null in its key repeats nothing, as in SQL."""
        return self._once(("repeats", *key), lambda: self._chunks.repeats(key))

    def fingerprint(self, start: datetime | None = None) -> str:
        """A digest of the rows, whatever their dtypes and, unless nothing else tells them apart, their order."""
        if self.cut is not None and isinstance(self.table, pd.DataFrame):
            # At hand, a period can be read by itself, exactly as it was read when it was a batch.
            return Census(self.table.iloc[self._periods[self.cut.number(start)]], self.settings).fingerprint()
        sums = self._once("content", self._content)[self._number(start)]
        return hashlib.sha256(sums.tobytes()).hexdigest()[:32]

    def present(self, name: str) -> int:
        """How many cells of a column are not null: in a large table, about."""
        column = read_column(named_columns(sample_of(self.table), "batch")[name])
        return int(np.count_nonzero(~column.missing()) * weight_of(self.table))

    def distinct_share(self, name: str, start: datetime | None = None) -> float:
        """How many different values there are for each cell that is not null. It is exactly 1 if none repeats.

        Of a large table, it is estimated from all rows of some values. That can miss a few values that are very
        frequent. A sample of rows sees those, and is otherwise too high.
        """
        return float(self._once(("distinct", name), lambda: self._distinct_shares(name)).get(self._number(start), 1.0))

    @cached_property
    def _chunks(self) -> Chunks:
        return self.table.chunks if isinstance(self.table, LargeTable) else _OneChunk(self.table, len(self.table))

    @cached_property
    def _periods(self) -> dict[int, np.ndarray]:
        assert self.cut is not None
        numbers = self.cut.numbers(sample_of(self.table))
        return pd.Series(numbers).groupby(numbers).indices

    def _once(self, question: Hashable, answer: Callable[[], Answer]) -> Answer:
        if isinstance(self.table, LargeTable):
            return self.table.once((question, self.cut), answer)
        if question not in self._answers:
            self._answers[question] = answer()
        return self._answers[question]

    def _distinct_shares(self, name: str) -> pd.Series:
        cut, sample = self.cut, sample_of(self.table)
        share = len(sample) / self._chunks.rows
        columns = list({name, cut.column if cut else name})
        found = _shares(self._chunks.fold(lambda frame, _: [_values(frame, name, cut, share)], operator.iadd, columns))
        return found if share == 1 else pd.concat([found, _shares([_values(sample, name, cut, 1)])], axis=1).min(axis=1)

    def _content(self) -> dict[int, np.ndarray]:
        cut, is_whole = self.cut, isinstance(self.table, pd.DataFrame)
        content, hashes = _Identity.of(self.table, self.settings)
        known = hashes if is_whole else None

        def sums(frame: pd.DataFrame, start: int) -> dict[int, np.ndarray]:
            terms = content.terms(content.row_hashes(frame) if known is None else known, start)
            if cut is None:
                return {0: terms.sum(axis=1)}
            periods, numbers = pd.factorize(cut.numbers(frame))
            totals = np.zeros((len(terms), len(numbers)), "uint64")
            for total, each in zip(totals, terms, strict=True):
                np.add.at(total, periods, each)
            return dict(zip(numbers.tolist(), totals.T, strict=True))

        return self._chunks.fold(sums, lambda own, more: own | {at: own.get(at, 0) + each for at, each in more.items()})

    def _number(self, start: datetime | None) -> int:
        return 0 if self.cut is None else self.cut.number(start)


def _values(frame: pd.DataFrame, name: str, cut: Cut | None, share: float) -> tuple[pd.Series, pd.Series]:
    """Of a `share` of the values: the period of each distinct one, by a hash of both, and each period's rows."""
    column = read_column(named_columns(frame, "batch")[name])
    hashes = cell_hashes(column)
    kept = ~column.missing() & (hashes <= share * 2.0**64)
    numbers = cut.numbers(frame)[kept] if cut else np.zeros(np.count_nonzero(kept), "int64")
    periods = pd.Series(numbers, hashes[kept] + numbers.astype("uint64") * MIX)
    return periods[~periods.index.duplicated()], periods.value_counts()


def _shares(chunks: list[tuple[pd.Series, pd.Series]]) -> pd.Series:
    distinct, rows = zip(*chunks, strict=True)
    periods = pd.concat(distinct)
    return (periods[~periods.index.duplicated()] if len(chunks) > 1 else periods).value_counts() / _added(rows)


def _added(counts: Sequence[pd.Series]) -> pd.Series:
    return pd.concat(counts).groupby(level=0).sum()


def _exact(series: pd.Series) -> np.ndarray:
    """Integers as they are, since floats would merge large ones. Other cells as they can be hashed."""
    return pd.factorize(series)[0] if getattr(series.dtype, "kind", "O") in "iu" else cell_hashes(read_column(series))
