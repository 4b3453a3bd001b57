"""Rows that are read a chunk at a time, and the temporary file for those that can be read only once."""

from __future__ import annotations

import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kmedrift.errors import InputError
from kmedrift.sources.frames import from_arrow
from kmedrift.sources.joining import common_schema, conformed, join
from kmedrift.stats.threads import thread_stream
from kmedrift.tables.large import Answer

HELD_BYTES = 256 << 20  # a table up to this size is read whole
SAMPLE_BYTES = 128 << 20
CHUNK_ROWS, CHUNK_BYTES = 1 << 16, 16 << 20
KEYS_AT_ONCE = 2_000_000
_FEWEST_SAMPLE_ROWS = 256
_LONG_ROW = 4096  # bytes; such rows mostly repeat a text, and would fill a disk
_ROW_OVERHEAD = 40  # bytes that the test needs for a row, however narrow
_FEWEST_CHUNK_ROWS = 2048  # of fewer, the block sums cost more than the rows


class ArrowChunks(ABC):
    """`kmedrift.tables.large.Chunks` over Arrow tables of one schema."""

    columns: list[str]
    rows: int
    row_bytes: float
    sampled_from: int | None = None  # the rows that a database has, if it sent only some

    @property
    def sample_rows(self) -> int:
        """A power of two, so that it does not follow small differences in how the rows were saved."""
        return max(1 << int(SAMPLE_BYTES / self.row_bytes).bit_length() >> 1, _FEWEST_SAMPLE_ROWS)

    @abstractmethod
    def fold_tables(
        self,
        function: Callable[[pa.Table, int], Answer],
        add: Callable[[Answer, Answer], Answer],
        columns: Sequence[str] | None = None,
        advance: Callable[[int], None] | None = None,
    ) -> Answer: ...

    @abstractmethod
    def repeats(self, key: Sequence[str]) -> int: ...

    def fold(
        self,
        function: Callable[[pd.DataFrame, int], Answer],
        add: Callable[[Answer, Answer], Answer],
        columns: Sequence[str] | None = None,
        advance: Callable[[int], None] | None = None,
    ) -> Answer:
        return self.fold_tables(lambda table, start: function(from_arrow(table), start), add, columns, advance)


@dataclass
class LocalChunks(ArrowChunks):
    """`read` gives the rows from the start, with at least the columns that it is asked for."""

    read: Callable[[Sequence[str] | None], Iterable[pa.Table]]
    columns: list[str]
    rows: int
    row_bytes: float
    where: str

    def fold_tables(
        self,
        function: Callable[[pa.Table, int], Answer],
        add: Callable[[Answer, Answer], Answer],
        columns: Sequence[str] | None = None,
        advance: Callable[[int], None] | None = None,
    ) -> Answer:
        total = None
        for rows, answer in thread_stream(lambda each: (len(each[0]), function(*each)), self._numbered(columns)):
            total = answer if total is None else add(total, answer)
            if advance:
                advance(rows)
        assert total is not None
        return total

    def repeats(self, key: Sequence[str]) -> int:
        """Equal keys have equal hashes, so the keys are split by hash into parts that fit in memory."""
        spool, parts = Spool(self.where), -(-self.rows // KEYS_AT_ONCE)
        members: list[list[int]] = [[] for _ in range(parts)]
        for table in evenly(self.read(key), KEYS_AT_ONCE // 2, key):
            keys = table.filter(from_arrow(table).notna().all(axis=1).to_numpy())
            hashes = pd.util.hash_pandas_object(from_arrow(keys), index=False, categorize=False).to_numpy()
            part = (hashes % np.uint64(parts)).astype("uint16")
            keys, counts = keys.take(np.argsort(part, kind="stable")), np.bincount(part, minlength=parts)
            for own, end, count in zip(members, counts.cumsum(), counts, strict=True):
                own.append(spool.add(keys.slice(end - count, count)))
        repeats = 0
        for own in members:
            distinct = None
            for keys in evenly(map(spool.get, own), KEYS_AT_ONCE):  # one key may be most of the table
                keys = keys if distinct is None else pa.concat_tables([distinct, keys])
                distinct = keys.group_by(keys.column_names, use_threads=False).aggregate([])
                repeats += len(keys) - len(distinct)
        return repeats

    def _numbered(self, columns: Sequence[str] | None) -> Iterator[tuple[pa.Table, int]]:
        start = 0
        for table in evenly(self.read(columns), chunk_rows(self.row_bytes), columns):
            if start + len(table) <= self.rows:
                yield table, start
            start += len(table)
        if start != self.rows:
            raise InputError(f"{self.where} changed while it was being read: {self.rows:,} rows became {start:,}")


class Spool:
    """Tables in a temporary file that has no name, so that nobody else can open it and nothing can leave it behind."""

    def __init__(self, where: str) -> None:
        self._where = where
        self._file = tempfile.TemporaryFile(prefix="kmedrift-")  # noqa: SIM115
        weakref.finalize(self, _close, self._file)
        self._ends = [0]
        self._schemas: dict[pa.Schema, None] = {}
        self._rows = self._bytes = 0

    def add(self, table: pa.Table) -> int:
        """The number by which to `get` it."""
        options = pa.ipc.IpcWriteOptions(compression="lz4" if table.nbytes > _LONG_ROW * len(table) else None)
        try:
            with pa.ipc.new_stream(self._file, table.schema, options=options) as writer:
                writer.write_table(table)
            self._file.flush()
        except OSError as error:
            place = tempfile.gettempdir()
            raise InputError(f"cannot keep {self._where} in {place}: {error.strerror}; set TMPDIR") from None
        self._ends.append(self._file.tell())
        self._schemas[table.schema.remove_metadata()] = None
        self._rows, self._bytes = self._rows + len(table), self._bytes + size_of(table)
        return len(self._ends) - 2

    def get(self, number: int) -> pa.Table:
        self._file.seek(self._ends[number])
        return pa.ipc.open_stream(self._file.read(self._ends[number + 1] - self._ends[number])).read_all()

    def contents(self) -> pa.Table | LocalChunks:
        """All the tables as one, in memory if that is small."""
        schema, numbers = common_schema(self._schemas), range(len(self._ends) - 1)

        def read(_: Sequence[str] | None) -> Iterator[pa.Table]:
            return (conformed(self.get(number), schema) for number in numbers)

        if self._bytes <= HELD_BYTES:
            return pa.concat_tables(read(None))
        return LocalChunks(read, schema.names, self._rows, self._bytes / self._rows, self._where)


def hold(tables: Iterator[pa.Table], *, whole: bool) -> tuple[list[pa.Table], bool]:
    """The first tables, and whether they are all. They are, if they fit in memory or are wanted `whole`."""
    held, size = [], 0
    for table in tables:
        held.append(table)
        size += size_of(table)
        if size > HELD_BYTES and not whole:
            return held, False
    return held, True


def resumed(held: list[pa.Table], rest: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Empties `held` as it goes."""
    return chain((held.pop(0) for _ in range(len(held))), rest)


def gather(tables: Iterator[pa.Table], where: str, *, whole: bool) -> pa.Table | LocalChunks:
    """One or more tables with the same columns, which can be read only once."""
    held, is_all = hold(tables, whole=whole)
    if is_all:
        return join(held)
    spool = Spool(where)
    for table in resumed(held, tables):
        spool.add(table)
    return spool.contents()


def evenly(tables: Iterable[pa.Table], rows: int, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
    """The same rows in chunks of one size, so that no result depends on how a source happens to be cut.

    Only a stretch of rows that are far larger than the others is cut sooner.
    """
    pending: list[pa.Table] = []
    count = size = 0
    for table in tables:
        pending.append(_without_dictionaries(table if columns is None else table.select(list(columns))))
        count, size = count + len(table), size + pending[-1].nbytes
        while count >= rows:
            joined = pa.concat_tables(pending)
            yield joined.slice(0, rows)
            count -= rows
            pending = [joined.slice(rows)] if count else []
            size = sum(each.nbytes for each in pending)
        if count and size > 4 * CHUNK_BYTES:
            yield pa.concat_tables(pending)
            pending, count, size = [], 0, 0
    if count:
        yield pa.concat_tables(pending)


def chunk_rows(row_bytes: float) -> int:
    return min(max(int(CHUNK_BYTES / row_bytes), min(_FEWEST_CHUNK_ROWS, int(SAMPLE_BYTES / row_bytes)), 1), CHUNK_ROWS)


def size_of(table: pa.Table) -> int:
    """Roughly the bytes that testing it takes. A boolean or a small integer becomes a float."""
    return sum(max(_decoded_bytes(column), 8 * len(table)) for column in table.columns) + _ROW_OVERHEAD * len(table)


def _decoded_bytes(column: pa.ChunkedArray) -> int:
    if not pa.types.is_dictionary(column.type) or column.type.value_type not in (pa.string(), pa.large_string()):
        return column.nbytes
    return sum(pc.sum(pc.binary_length(each.dictionary).take(each.indices)).as_py() or 0 for each in column.chunks)


def _without_dictionaries(table: pa.Table) -> pa.Table:
    """A dictionary may have a million levels, which every chunk would carry."""
    for at, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type):
            table = table.set_column(at, field.name, table[at].cast(field.type.value_type))
    return table


def _close(file: object) -> None:
    with suppress(OSError):  # closing flushes, which fails again on a full disk
        file.close()  # type: ignore[attr-defined]
