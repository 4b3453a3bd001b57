"""The profiles of a reference's periods and of a batch, side by side."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

from kmedrift.reference.profiles.cells import Facet
from kmedrift.reference.profiles.profile import Entries, Past

Cell = Any  # a label, a number or a column's name, by the facet


class Panel:
    """Arrays have a column for each period, the batch last. NaN marks a period that lacks the column."""

    def __init__(self, past: Sequence[Past], batch: Past) -> None:
        self.periods = [*past, batch]
        self.profiles = [each.profile for each in self.periods]
        self.starts = [each.start for each in self.periods]
        self.rows = np.array([each.rows for each in self.profiles], float)
        self._counted = np.array([each.counted for each in self.profiles], float)
        self._counts = _side_by_side([each.entries[0] for each in self.profiles], 0.0)
        self._figures = _side_by_side([each.entries[1] for each in self.profiles], np.nan)
        self._marks: dict[tuple[str, str], np.ndarray] = {}
        self.is_anchor = np.array([each.is_anchor for each in self.periods])
        self._is_recent = np.append(~self.is_anchor[:-1], False)

    @cached_property
    def columns(self) -> list[str]:
        return [name for name, facet, _ in self.profiles[-1].counts if facet == Facet.NULL]

    @property
    def clock(self) -> str | None:
        return self.profiles[-1].clock

    def counts(self, column: str, facet: Facet) -> tuple[list[Cell], np.ndarray]:
        """The cells in order, and their rows."""
        cells, counts = self._counts.get((column, facet)) or ([], np.zeros((0, len(self.rows), 1)))
        return cells, counts[:, :, 0]

    def figures(self, column: str, facet: Facet) -> Iterator[tuple[Cell, np.ndarray, np.ndarray]]:
        """Each figure's name, values and errors."""
        names, figures = self._figures.get((column, facet), ((), ()))
        return ((name, *each.T) for name, each in zip(names, figures, strict=True))

    def figure(self, column: str, facet: Facet, name: Cell = "") -> tuple[np.ndarray, np.ndarray]:
        names, figures = self._figures.get((column, facet), ((), ()))
        values, errors = figures[names.index(name)].T if name in names else np.full((2, len(self.rows)), np.nan)
        return values, errors

    def unlisted(self, column: str, facet: Facet) -> np.ndarray:
        return np.nan_to_num(self.figure(column, Facet.UNLISTED, facet)[0])

    def nulls(self, column: str) -> np.ndarray:
        return self.counts(column, Facet.NULL)[1].sum(axis=0)

    def rows_with(self, column: str) -> np.ndarray:
        """The rows that were counted: 0 in a period that did not have the column."""
        return self._counted * self._marked("has", column)

    def present(self, column: str) -> np.ndarray:
        """The rows with a value: 0 in a period that read the column in another role than the batch does."""
        return (self.rows_with(column) - self.nulls(column)) * self._marked("alike", column)

    def label(self, column: str, level: int) -> str | None:
        key = (column, Facet.LEVEL, level)
        return next((each.labels[key] for each in reversed(self.profiles) if key in each.labels), None)

    def reported(self, columns: Sequence[str]) -> np.ndarray:
        return self._any("reported", columns)

    def ignored(self, columns: Sequence[str]) -> np.ndarray:
        return self._any("ignored", columns)

    def familiar(self, *columns: str) -> np.ndarray:
        """The periods that say which kinds of value these columns may hold."""
        return self._is_recent & ~(self._any("damaged", columns) | self.ignored(columns))

    def sound(self, *columns: str) -> np.ndarray:
        """The periods that say what to expect of these columns."""
        return self._is_recent & ~(self.reported(columns) | self.ignored(columns))

    def typical(self, values: np.ndarray, *columns: str) -> float:
        """The median over those periods."""
        known = np.sort(values[self.sound(*columns) & ~np.isnan(values)])
        return float(known[len(known) // 2]) if len(known) else np.nan

    def _any(self, mark: str, columns: Sequence[str]) -> np.ndarray:
        return reduce(np.logical_or, (self._marked(mark, name) for name in columns))

    def _marked(self, mark: str, column: str) -> np.ndarray:
        if (mark, column) not in self._marks:
            key = (column, Facet.NULL if column else Facet.DUPLICATES, "")
            role = self.profiles[-1].roles.get(column)
            marks = {
                "has": (key in each.counts for each in self.profiles),
                "alike": (each.roles.get(column) is role for each in self.profiles),
            }.get(mark, (column in getattr(each, mark) for each in self.periods))
            self._marks[mark, column] = np.fromiter(marks, bool)
        return self._marks[mark, column]


def _side_by_side(periods: Sequence[Entries], absent: float) -> dict[tuple[str, str], tuple[list[Cell], np.ndarray]]:
    """For each column and facet: its cells in order, and their values by cell, period and position in an entry."""
    numbers, distinct = pd.factorize(np.concatenate([each.hashes for each in periods]))
    sizes = [len(each.keys) for each in periods]
    owners, offsets = np.repeat(np.arange(len(periods)), sizes), (np.cumsum(sizes) - sizes).tolist()
    values = np.concatenate([each.values for each in periods])
    table, examples = np.full((len(distinct), len(periods), values.shape[1]), absent), np.zeros(len(distinct), int)
    table[numbers, owners], examples[numbers] = values, np.arange(len(numbers))
    by_facet = defaultdict(list)
    for number, (period, at) in enumerate(zip(owners[examples].tolist(), examples.tolist(), strict=True)):
        column, facet, cell = periods[period].keys[at - offsets[period]]
        by_facet[column, facet].append((isinstance(cell, str), cell, number))
    ordered = {facet: sorted(cells) for facet, cells in by_facet.items()}
    return {
        facet: ([each[1] for each in cells], table[[each[2] for each in cells]]) for facet, cells in ordered.items()
    }
