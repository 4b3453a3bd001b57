"""Columns from which no cell can be read back: numbers are rounded, and labels that may not be quoted are hashed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kmedrift.rounding import digits_for, rounded
from kmedrift.tables import text
from kmedrift.tables.columns import Column, Levels, Numbers, Table, Times, Vectors

_LOOKED_AT = 20_000  # rows
_CODE_DIGITS = 5  # of a number that is a plain category, such as a store's
_VECTOR_DIGITS = 2


@dataclass(frozen=True)
class Coding:
    """Both sides of a test are coded alike, so that the coding is no difference between them."""

    digits: Mapping[str, int]
    quoted: Mapping[str, pd.Index]  # the labels that stay as they are

    @classmethod
    def of(cls, table: Table) -> Coding:
        digits = {name: _digits(each) for name, each in table.items() if isinstance(each, Numbers | Vectors)}
        levels = {name: each for name, each in table.items() if isinstance(each, Levels)}
        return cls(
            digits, {name: each.labels[text.quotable(name, each.labels, each.counts)] for name, each in levels.items()}
        )

    @classmethod
    def shared(cls, digits: Mapping[str, int], coded: Table, batch: Table) -> Coding:
        """For a table that was `coded` with so many digits at least, and a batch."""
        quoted = dict(cls.of({name: each for name, each in batch.items() if isinstance(each, Levels)}).quoted)
        for name in quoted:
            if isinstance(column := coded[name], Levels):
                quoted[name] = quoted[name].union(column.labels[~text.is_token(column.labels)], sort=False)
        return cls(digits, quoted)

    def __call__(self, table: Table) -> Table:
        return {name: self._coded(name, column) for name, column in table.items()}

    def _coded(self, name: str, column: Column) -> Column:
        if isinstance(column, Numbers | Vectors) and name in self.digits:
            values = rounded(column.values, self.digits[name], down=True)
            return replace(column, values=values.astype("float32") if isinstance(column, Vectors) else values)
        if isinstance(column, Times):
            seconds = pd.to_timedelta(column.values.second * 10**6 + column.values.microsecond, "us")
            return Times(column.values - seconds)
        if not isinstance(column, Levels) or name not in self.quoted:
            return column
        quoted = self.quoted[name].tolist()
        if set(quoted).issuperset(column.labels.tolist()):
            return column
        # A level that one period could not quote is the same as in those that could.
        spelt = dict(zip(text.tokens(self.quoted[name]), quoted, strict=True))
        labels = pd.Series(text.tokens(column.labels), dtype=object)
        labels = np.where(column.labels.isin(quoted), column.labels, labels.map(spelt).astype(object).fillna(labels))
        codes, distinct = pd.factorize(labels)
        return Levels(column.spread(codes, -1), pd.Index(distinct, dtype=object))


def _digits(column: Numbers | Vectors) -> int:
    if isinstance(column, Vectors):
        return _VECTOR_DIGITS
    values = column.values[:: len(column) // _LOOKED_AT + 1].astype("float64")
    values = np.sort(values[np.abs(values) < 1e150])
    if not len(values):
        return _CODE_DIGITS
    low, middle, high = values[[len(values) // 10, len(values) // 2, -1 - len(values) // 10]]
    is_category = text.is_plain_category(np.diff(np.flatnonzero(np.diff(values, prepend=-np.inf)), append=len(values)))
    return max(digits_for(middle, high - low), _CODE_DIGITS * (is_category and abs(middle) < 10**_CODE_DIGITS))
