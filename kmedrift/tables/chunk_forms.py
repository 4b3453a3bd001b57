"""Reading every chunk of a large table as its sample was read, and finding the cells that do not fit."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kmedrift.tables.columns import (
    Column,
    Levels,
    Numbers,
    Times,
    Vectors,
    as_levels,
    as_numbers,
    only_nulls,
    read_column,
)
from kmedrift.tables.large import LargeTable, weight_of

_SPELT = ("False", "True")


@dataclass(frozen=True)
class Form:
    """The kind of column that one side's sample became."""

    kind: type[Column]
    width: int  # of a vector
    only_nulls: bool
    truths: tuple[str, str]  # the levels of a boolean, which read as numbers wherever one is null

    @classmethod
    def of(cls, column: Column, *, only_nulls: bool) -> Form:
        is_spelt = isinstance(column, Levels) and len(column.labels) <= 2 and column.labels.isin(_SPELT).any()
        width = column.values.shape[1] if isinstance(column, Vectors) else 0
        return cls(type(column), width, only_nulls, _SPELT if is_spelt else ("0", "1"))

    def read(self, series: pd.Series) -> Column:
        if self.only_nulls and self.kind is Levels:  # spares numbering an identifier's labels
            return Numbers(np.where(series.isna(), np.float32("nan"), np.float32(0)))
        if self.kind is Levels and series.dtype.kind == "b":
            return Levels(series.astype("Int64").to_numpy("int64", na_value=-1), pd.Index(self.truths))
        column = read_column(series)
        if self.kind is Numbers and isinstance(column, Levels):
            column = as_numbers(column)[0]
        elif self.kind is Times and isinstance(column, Levels):
            times = pd.to_datetime(column.labels, format="ISO8601", utc=True, errors="coerce")
            column = Numbers(column.spread(np.where(times.isna(), np.nan, 0), np.nan))
        if self.only_nulls:
            return only_nulls(column)
        if self.kind is Vectors and not isinstance(column, Vectors):  # a chunk of nulls
            return Vectors(np.full((len(column), self.width), np.nan, "float32"))
        if self.kind is Numbers and not isinstance(column, Numbers):  # the sample had no value to show the type
            return only_nulls(column)
        return as_levels(column) if self.kind is Levels else column


@dataclass(frozen=True)
class Extent:
    """One column on both sides. Where a side is large, questions about it are put to all of its rows."""

    name: str
    tables: tuple[LargeTable | None, LargeTable | None]

    @property
    def weights(self) -> tuple[float, float]:
        return weight_of(self.tables[0]), weight_of(self.tables[1])

    def words(self, side: int, sample: Levels) -> float:
        """The share of rows that hold a word, in a column of text that should be numbers."""
        share = self._share(side, "words", lambda series: _words(as_levels(read_column(series))))
        return _words(sample) / len(sample) if share is None else share

    def other_vectors(self, side: int, width: int) -> float:
        """The share of rows that hold something other than a vector of this width, beyond the sample."""
        return self._share(side, width, lambda series: sum(np.size(cell) != width for cell in series.dropna())) or 0.0

    def _share(self, side: int, question: object, count: Callable[[pd.Series], int]) -> float | None:
        name, table = self.name, self.tables[side]
        if table is None:
            return None
        chunks = table.chunks
        found = table.once((name, question), lambda: chunks.fold(lambda f, _: count(f[name]), operator.add, [name]))
        return found / chunks.rows


def _words(column: Levels) -> int:
    return int(column.counts @ as_numbers(column)[1])
