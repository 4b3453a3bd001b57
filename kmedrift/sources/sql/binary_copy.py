"""PostgreSQL's rows through COPY in its binary format, of which arrays are made without a Python object for a cell."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from datetime import date, datetime
from functools import partial

import numpy as np
import psycopg
import pyarrow as pa
import sqlalchemy as sa
from psycopg.pq import Format

from kmedrift.sources.sql.postgres import LIMITS

_BLOCK_BYTES = 1 << 20  # so that a block stays in the cache while each column is taken from it
_HEADER_BYTES, _TRAILER_BYTES = 19, 2
_NUMBERS = {"bool": "?", "int2": ">i2", "int4": ">i4", "int8": ">i8", "float8": ">f8"}
_TEXTS = ("text", "varchar", "bpchar", "name", "json")
_DECIMALS = ("numeric", "float4")  # as text, they become the float64 that is nearest to what a person sees
_SPELT = ("jsonb", "uuid")

# From a block's bytes, and where each cell of a column starts and how long it is. A null has the length -1.
Decoder = Callable[[np.ndarray, np.ndarray, np.ndarray], pa.Array]


def copied(connection: sa.Connection, rows: sa.Select, oids: Mapping[str, int]) -> Iterator[list[pa.Array]]:
    """The columns that `oids` names, a block of rows at a time. Nothing if the server or a type needs a cursor."""
    driver = connection.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    plans = [plan for name, oid in oids.items() if (plan := _plan(driver, sa.column(name), oid))]
    if len(plans) < len(oids) or driver.info.encoding != "utf-8":
        return
    query = rows.add_columns(*(column.label(f"c{at}") for at, (column, _) in enumerate(plans)))
    statement = query.compile(connection).construct_expanded_state()
    with psycopg.ClientCursor(driver) as cursor, ExitStack() as stack:
        try:
            # COPY takes no parameters. `copy` would merge them too, but leaves %% as it is if there are none.
            text = cursor.mogrify(statement.statement, statement.parameters)
            copy = stack.enter_context(cursor.copy(f"COPY ({text}) TO STDOUT (FORMAT binary)"))
        except (psycopg.ProgrammingError, psycopg.NotSupportedError, psycopg.InternalError):  # as on Redshift
            connection.rollback()
            return
        for block in _blocks(copy):
            yield _columns(*block, [decoder for _, decoder in plans])


def _plan(driver: psycopg.Connection, column: sa.ColumnClause, oid: int) -> tuple[sa.ColumnElement, Decoder] | None:
    """What to ask for and how to read it, so that it has the type and the values that a cursor would give."""
    known = driver.adapters.types.get(oid)
    name = known.name if known and known.oid == oid else ""  # an array has its item's name
    if name in _NUMBERS:
        return column, partial(_numbers, _NUMBERS[name])
    if name in LIMITS:
        first, last = LIMITS[name]
        example = datetime.now(driver.info.timezone) if name == "timestamptz" else first
        return column, partial(_times, pa.scalar(example).type, first, last)
    if name in _TEXTS:
        return column, _texts
    if name in _DECIMALS:
        return sa.cast(column, sa.Text), lambda *cells: _texts(*cells).cast(pa.float64())
    if name in _SPELT or driver.adapters.get_loader(oid, Format.TEXT) is None:  # such as an enum
        return sa.cast(column, sa.Text), _texts
    return None


def _blocks(copy: psycopg.Copy) -> Iterator[tuple[bytearray, list[int]]]:
    """Rows, and where each starts, at least once. A message is a row, with a header at first, or else the trailer."""
    server, block, starts = copy.connection.pgconn, bytearray(), []
    row = memoryview(copy.read())[_HEADER_BYTES:]
    while len(row) > _TRAILER_BYTES:
        starts.append(len(block))
        block += row
        if starts[-1] > _BLOCK_BYTES:
            yield block, starts
            block, starts = bytearray(), []
        # `copy.read` takes several times as long, so it is left to wait for a row that has not come yet.
        length, row = server.get_copy_data(1)
        if length < 0:
            results = list(iter(server.get_result, None))
            raise psycopg.errors.error_from_result(results[0])
        if not length:
            row = memoryview(copy.read())
    copy.read()
    yield block, starts


def _columns(block: bytearray, starts: list[int], decoders: list[Decoder]) -> list[pa.Array]:
    """A row has the number of its cells in two bytes, and then each cell's length in four, and its bytes."""
    block += bytes(8)  # so that a null at the very end has bytes to read
    content, places, columns = np.frombuffer(block, "uint8"), np.array(starts, np.intp) + 2, []
    for decoder in decoders:
        lengths = _at(content, places, ">i4")
        columns.append(decoder(content, places + 4, lengths))
        places += 4 + np.maximum(lengths, 0)
    return columns


def _at(content: np.ndarray, places: np.ndarray, kind: str) -> np.ndarray:
    """The numbers that start at these bytes."""
    dtype = np.dtype(kind)
    everywhere: np.ndarray = np.ndarray(len(content) - dtype.itemsize + 1, f"V{dtype.itemsize}", content, strides=(1,))
    return everywhere[places].view(dtype).astype({"b": "bool", "i": "int64", "f": "float64"}[dtype.kind])


def _numbers(kind: str, content: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> pa.Array:
    return pa.array(_at(content, starts, kind), mask=_nulls(lengths))


def _times(
    kind: pa.DataType, first: date, last: date, content: np.ndarray, starts: np.ndarray, lengths: np.ndarray
) -> pa.Array:
    """Days or microseconds from 2000 on. `infinity`, and a year that Python lacks, become `first` or `last`."""
    is_day = pa.types.is_date(kind)
    low, origin, high = (
        pa.scalar(each, kind).value for each in (first, (date if is_day else datetime)(2000, 1, 1), last)
    )
    counts = _at(content, starts, ">i4" if is_day else ">i8")
    latest = pa.scalar(date.max if is_day else datetime.max, kind).value
    counts = np.where(counts > latest - origin, high - origin, np.maximum(counts, low - origin)) + origin
    return pa.array(counts.astype("int32" if is_day else "int64"), kind, mask=_nulls(lengths))


def _texts(content: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> pa.Array:
    """Every other piece of the bytes is a cell."""
    edges = np.append(0, np.column_stack([starts, starts + np.maximum(lengths, 0)])).astype("int32")
    pieces = pa.BinaryArray.from_buffers(
        pa.binary(), len(edges) - 1, [None, pa.py_buffer(edges), pa.py_buffer(content)]
    )
    return pieces.take(pa.array(np.arange(1, len(pieces), 2), mask=_nulls(lengths))).cast(pa.string())


def _nulls(lengths: np.ndarray) -> np.ndarray | None:
    return lengths < 0 if lengths.min(initial=0) < 0 else None
