"""The rows of a table for each combination of some columns' values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kmedrift import sentences, wording
from kmedrift.errors import InputError
from kmedrift.tables import text
from kmedrift.tables.columns import as_levels, read_column
from kmedrift.verdicts import Condition

MAX_SEGMENTS = 250


@dataclass(frozen=True, eq=False)
class Segment:
    """The `key` is the same in every table, and tells no value. A condition names one only if it may be quoted."""

    key: str
    conditions: tuple[Condition, ...]
    rows: np.ndarray

    @property
    def name(self) -> str:
        return sentences.segment(self.conditions) or ""


def segments_of(table: Mapping[str, pd.Series], names: Sequence[str], *, limit: bool = True) -> list[Segment]:
    """None if the table lacks one of the columns."""
    if not names or any(name not in table for name in names):
        return []
    columns = [as_levels(read_column(table[name])) for name in names]
    numbers = np.zeros(len(columns[0]), int)
    for column in columns:
        numbers = pd.factorize(numbers * (len(column.labels) + 1) + column.codes + 1)[0]
    if limit and (count := numbers.max(initial=0) + 1) > MAX_SEGMENTS:
        raise InputError(f"{wording.listed(names)} would make {count:,} segments, and the limit is {MAX_SEGMENTS}")
    tokens = [text.tokens(column.labels) for column in columns]
    shown = [
        np.where(text.quotable(name, column.labels, column.counts, max_levels=MAX_SEGMENTS), column.labels, own)
        for name, column, own in zip(names, columns, tokens, strict=True)
    ]

    def segment(rows: np.ndarray) -> Segment:
        codes = [column.codes[rows[0]] for column in columns]
        conditions = tuple(
            Condition(name, is_null=True) if code < 0 else Condition(name, equals=labels[code])
            for name, code, labels in zip(names, codes, shown, strict=True)
        )
        return Segment(
            ",".join("" if code < 0 else own[code] for code, own in zip(codes, tokens, strict=True)), conditions, rows
        )

    return sorted(map(segment, pd.Series(numbers).groupby(numbers).indices.values()), key=lambda each: each.name)
