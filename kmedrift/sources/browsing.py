"""Small looks at a table of any size: a few of its rows, its first and last time, and some of the rows in a window."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, Literal, TypeVar

import numpy as np
import pandas as pd
import sqlalchemy as sa

from kmedrift.settings import Settings
from kmedrift.sources.definitions import FileSource, SqlSource, Window
from kmedrift.sources.reading import open_table, read_table
from kmedrift.sources.sql.connections import connect, hiding_cells
from kmedrift.sources.sql.statements import find_relation
from kmedrift.sources.sql.times import within as sql_within
from kmedrift.sources.windows import times_within
from kmedrift.tables.dates import read_times
from kmedrift.tables.large import LargeTable

Answer = TypeVar("Answer")
Edge = Literal["min", "max"]


class Browser(ABC):
    """Without a window, each question is about the whole table."""

    @staticmethod
    def of(source: FileSource | SqlSource) -> Browser:
        return _Database(source) if isinstance(source, SqlSource) else _Files(source)

    @abstractmethod
    def rows(self, limit: int, window: Window | None = None) -> pd.DataFrame:
        """The first ones, as they are stored."""

    @abstractmethod
    def count(self, window: Window | None = None) -> int: ...

    @abstractmethod
    def edge(self, window: Window, which: Edge) -> datetime | None:
        """The oldest or the newest time."""


class _Database(Browser):
    """The database filters and counts, by an index if it has one, and never sorts."""

    def __init__(self, source: SqlSource) -> None:
        self._source = source

    def rows(self, limit: int, window: Window | None = None) -> pd.DataFrame:
        with self._selected(window) as (_, rows, names):
            query = rows.add_columns(*map(sa.column, names)).limit(limit)
        return read_table(SqlSource(self._source.url, query=query)) if names else pd.DataFrame()

    def count(self, window: Window | None = None) -> int:
        with self._selected(window) as (connection, rows, _):
            return int(connection.scalar(rows.add_columns(sa.func.count())) or 0)

    def edge(self, window: Window, which: Edge) -> datetime | None:
        with self._selected(window) as (connection, rows, _):
            value = connection.scalar(rows.add_columns(getattr(sa.func, which)(sa.column(window.column))))
        return _edge(read_times(window.column, pd.Series([value], dtype=object)).values, which)

    @contextmanager
    def _selected(self, window: Window | None) -> Iterator[tuple[sa.Connection, sa.Select, list[str]]]:
        with connect(self._source) as connection:
            relation = find_relation(connection, self._source)
            with hiding_cells(self._source):
                inside = [sql_within(connection, relation, window.column, window)] if window else []
                yield connection, relation.rows.where(*inside), list(relation.types)


class _Files(Browser):
    """Files too large to hold are gone over a chunk at a time."""

    def __init__(self, source: FileSource) -> None:
        self._table = open_table(source, Settings())

    def rows(self, limit: int, window: Window | None = None) -> pd.DataFrame:
        def joined(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
            return first if len(first) >= limit or second.empty else pd.concat([first, second])

        if window is None and isinstance(self._table, LargeTable):
            return self._table.sample.sort_index()[:limit].reset_index(drop=True)
        found = self._fold(lambda frame: frame[_inside(frame, window)], joined)
        return found[:limit].reset_index(drop=True)

    def count(self, window: Window | None = None) -> int:
        if window is None:
            return len(self._table)
        return self._fold(lambda frame: int(_inside(frame, window).sum()), operator.add, window.column)

    def edge(self, window: Window, which: Edge) -> datetime | None:
        def own(frame: pd.DataFrame) -> list[Any]:
            times = read_times(window.column, frame[window.column]).values
            return [_edge(times[times_within(window, times)], which)]

        edges = self._fold(own, operator.add, window.column)
        return (max if which == "max" else min)(filter(None, edges), default=None)

    def _fold(
        self, function: Callable[[pd.DataFrame], Answer], add: Callable[[Answer, Answer], Answer], *columns: str
    ) -> Answer:
        if isinstance(self._table, LargeTable):
            return self._table.chunks.fold(lambda frame, _: function(frame), add, columns or None)
        return function(self._table)


def _inside(frame: pd.DataFrame, window: Window | None) -> np.ndarray:
    if window is None:
        return np.ones(len(frame), bool)
    return times_within(window, read_times(window.column, frame[window.column], strict=True).values)


def _edge(times: pd.DatetimeIndex, which: Edge) -> datetime | None:
    return getattr(times, which)().to_pydatetime(warn=False) if times.notna().any() else None
