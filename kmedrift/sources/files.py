"""Reading a file source: its parts are parsed, joined, typed and cut to the window, whole or chunk by chunk."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from kmedrift.errors import ConfigurationError, InputError
from kmedrift.sources.cells import type_columns, type_times
from kmedrift.sources.chunks import LocalChunks, Spool, hold, resumed, size_of
from kmedrift.sources.definitions import FileSource
from kmedrift.sources.delimited import read_delimited
from kmedrift.sources.delta import read_delta
from kmedrift.sources.joining import common_type, join, types_of
from kmedrift.sources.json_files import flattened, read_json
from kmedrift.sources.locations import find_parts
from kmedrift.sources.names import Selection, needed_columns, window_column
from kmedrift.sources.parts import Part
from kmedrift.sources.windows import is_outside, within
from kmedrift.sources.workbooks import sheet_text

_GUIDE_ROWS, _GUIDE_BYTES = 1000, 1 << 20
_TELLING_ROWS = 16
_UNEVEN = 8


def open_files(source: FileSource, selection: Selection, *, whole: bool) -> pa.Table | LocalChunks:
    if not (parts := find_parts(source)):
        return pa.table({})
    if source.version is not None and parts[0].format != "delta":
        raise ConfigurationError(f"{source.describe()} is no Delta table, so it has no `version`")
    if parts[0].format == "excel":
        source = replace(source, decimal=source.decimal or ".")
    files = _Files(parts, source, selection)
    rest = files.untyped()
    held, is_all = hold(rest, whole=whole)
    if is_all:
        return files.wanted(files.typed(files.joined(held)))
    if files.parts[0].format == "parquet" and source.window is None:
        return files.in_place(sum(map(size_of, held)) / sum(map(len, held)))
    return files.spooled(files.guide(held), resumed(held, rest))


@dataclass(frozen=True)
class _Files:
    """A column has one type, chosen from all its cells. So a chunk is typed below a guide: rows that settle types."""

    parts: list[Part]
    source: FileSource
    selection: Selection

    def untyped(self) -> Iterator[pa.Table]:
        """At least one table."""
        is_empty = True
        for part in self._near_window():
            with part.reading(self.source.encoding):
                for table in self._tables(part):
                    is_empty = False
                    yield _with_partitions(table, part)
        if is_empty:
            raise InputError(f"{self.source.describe()} is empty: it has not even a header")

    def _tables(self, part: Part) -> Iterator[pa.Table]:
        source, selection = self.source, self.selection
        if part.format == "csv":
            return read_delimited(part, part.text(source.encoding), source.delimiter, selection)
        if part.format == "excel":
            return read_delimited(part, sheet_text(part, source.sheet), ",", selection)
        if part.format == "jsonl":
            return read_json(part, source, selection, is_alone=len(self.parts) == 1)
        if part.format == "delta":
            return read_delta(part, source, selection)
        from kmedrift.sources.parquet import read_parquet

        return read_parquet(part, source, selection)

    def _near_window(self) -> list[Part]:
        """Without the files whose folder shows that they are outside it. One always stays, for its columns."""
        window = self.source.window
        if window is None or self.source.date_format:
            return self.parts
        days = (part.partitions.get(window.column) for part in self.parts)
        near = [part for part, day in zip(self.parts, days, strict=True) if not is_outside(window, day, day)]
        return near or self.parts[-1:]

    def joined(self, tables: Iterable[pa.Table]) -> pa.Table:
        """JSON may hold a word among numbers, as CSV may. Parquet files whose types differ are different tables."""
        tables = list(tables)
        if self.parts[0].format == "parquet":
            for name, kinds in types_of(table.schema for table in tables).items():
                if common_type(kinds) is None:
                    found = f"{name!r} is {' or '.join(map(str, kinds))}"
                    raise InputError(f"the files of {self.source.describe()} do not form one table: {found}")
        return join(tables)

    def typed(self, table: pa.Table) -> pa.Table:
        first = self.parts[0]
        if not table.num_columns:  # JSON without a record
            return table
        table = self._with_parts(table) if first.format == "jsonl" else table
        names = needed_columns(table.column_names, self.source, self.selection)
        if first.format in ("csv", "excel"):
            untyped = list(names.values())
        else:
            untyped = [names[key] for key in first.partitions if key in names and table[key].type == pa.string()]
        table = table.select(list(names)).rename_columns(list(names.values()))
        if first.format == "jsonl":
            table = type_times(table, self.source, self.selection)
        return type_columns(table, untyped, self.source, self.selection)

    def wanted(self, table: pa.Table) -> pa.Table:
        window, where = self.source.window, self.source.describe()
        if window is None or not table.num_columns:
            return table
        times = table[window_column(window, table.column_names, where)]
        names = self.selection.choose(table.column_names, where)
        return table.select(list(names)).filter(within(window, times, self.source.date_format))

    def in_place(self, row_bytes: float) -> LocalChunks:
        """Parquet files say how many rows they have and of what types, so they are simply read again."""
        from kmedrift.sources.parquet import outline_parquet

        outlines, rows, largest = [], 0, 0.0
        for part in self.parts:
            with part.reading(self.source.encoding):
                outline, count, size = outline_parquet(part, self.source, self.selection)
            outlines.append(_with_partitions(outline, part))
            rows, largest = rows + count, max(largest, size)
        if largest > _UNEVEN * row_bytes:  # the first rows may say nothing of the others
            row_bytes = sum(map(size_of, self.untyped())) / rows
        guide = self.joined(outlines).combine_chunks()

        def read(columns: Sequence[str] | None) -> Iterator[pa.Table]:
            files = replace(self, selection=replace(self.selection, columns=tuple(columns))) if columns else self
            return (files.typed(files.joined([guide, table])).slice(len(guide)) for table in files.untyped())

        return LocalChunks(read, self.typed(guide).column_names, rows, row_bytes, self.source.describe())

    def guide(self, held: list[pa.Table]) -> pa.Table:
        """Rows from the start of the files or, if those leave a format open, from all over them."""
        guide = _spread(self.joined(_spread(each) for each in held))
        try:
            self.typed(guide)
        except InputError:
            guide = self.joined([guide, _spread(self.joined(_spread(each, 32) for each in self.untyped()))])
        return guide

    def spooled(self, guide: pa.Table, tables: Iterator[pa.Table]) -> pa.Table | LocalChunks:
        """Rows that change how the guide is read join it, and the files are then read once more."""
        spool: Spool | None = Spool(self.source.describe())
        reading = self._reading_of(guide)
        for table in tables:
            typed = self.typed(self.joined([guide, table]))
            if _reading_shown(typed.slice(0, len(guide))) != reading:
                guide = self.joined([guide, self._telling_rows(guide, table, reading)])
                reading, spool = self._reading_of(guide), None
            elif spool is not None:
                spool.add(self.wanted(typed.slice(len(guide))))
        return self.spooled(guide, self.untyped()) if spool is None else spool.contents()

    def _with_parts(self, table: pa.Table) -> pa.Table:
        flat, window = flattened(table), self.source.window
        if not self.selection.for_schema:
            return flat
        for name in dict.fromkeys([*self.selection.parts, *([window.column] if window else [])]):
            if name in flat.column_names and name not in table.column_names:
                table = table.append_column(name, flat[name])
        return table

    def _reading_of(self, guide: pa.Table, *more: pa.Table) -> object:
        return _reading_shown(self.typed(self.joined([guide, *more])).slice(0, len(guide)))

    def _telling_rows(self, guide: pa.Table, rows: pa.Table, reading: object) -> pa.Table:
        """A few of the rows that change the guide's reading, found by halving, for each change that they make."""
        settled = self._reading_of(guide, rows)
        telling: list[pa.Table] = []
        while reading != settled:
            some = rows
            while len(some) > _TELLING_ROWS:
                halves = some.slice(0, len(some) // 2), some.slice(len(some) // 2)
                half = next((each for each in halves if self._reading_of(guide, *telling, each) != reading), None)
                if half is None:
                    return rows
                some = half
            telling.append(_spread(some))
            reading = self._reading_of(guide, *telling)
            if len(telling) > _TELLING_ROWS:
                return rows
        return self.joined(telling)


def _reading_shown(typed: pa.Table) -> object:
    return typed.schema, [column.null_count for column in typed.columns]


def _spread(table: pa.Table, most: int = _GUIDE_ROWS) -> pa.Table:
    """Evenly spaced rows, from the first on, that share no memory with the table."""
    count = min(len(table), most, max(_GUIDE_BYTES * len(table) // max(size_of(table), 1), _TELLING_ROWS))
    return table.take(np.arange(count) * len(table) // max(count, 1))


def _with_partitions(table: pa.Table, part: Part) -> pa.Table:
    for key, value in part.partitions.items():
        if key not in table.column_names:
            table = table.append_column(key, pa.repeat(pa.scalar(value, pa.string()), table.num_rows))
    return table
