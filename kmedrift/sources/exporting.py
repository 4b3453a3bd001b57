"""Writing rows out: as Parquet, which keeps them exactly, or as CSV in which a spreadsheet leaves text alone."""

from __future__ import annotations

import codecs
import json
from collections.abc import Iterable
from itertools import chain
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kmedrift.errors import ConfigurationError
from kmedrift.sources.objects import as_array
from kmedrift.text import encodable

FORMATS = (".csv", ".parquet")

_FORMULA = r"^[\s\p{Z}\x00]*[=+\-@＝＋－＠]|^[\t\r]"  # noqa: RUF001
_PLAIN_NUMBER = r"^-\d{1,15}(\.\d+)?$"
_CODE_LIKE_A_NUMBER = r"^(0\d+|\d{16,}|\d+[eE]\d+)$"  # which would lose its zeros, or its last digits


def format_of(path: str) -> str:
    for each in FORMATS:
        if path.lower().endswith(each):
            return each
    raise ConfigurationError(f"the file for the rows must end in {' or '.join(FORMATS)}")


def as_table(frame: pd.DataFrame) -> pa.Table:
    def column(series: pd.Series) -> pa.Array:
        return as_array(series.where(series.notna(), None).tolist()) if series.dtype == object else pa.array(series)

    return pa.table([column(series) for _, series in frame.items()], [encodable(str(name)) for name in frame.columns])


def write_rows(tables: Iterable[pa.Table], file: BinaryIO, format: str) -> None:
    """One or more tables of one schema."""
    from pyarrow import csv, parquet

    is_text = format == ".csv"
    rest = iter(map(_for_spreadsheets, tables) if is_text else tables)
    first = next(rest)
    if is_text:
        file.write(codecs.BOM_UTF8)  # or Excel reads it in the system's code page
    with (csv.CSVWriter if is_text else parquet.ParquetWriter)(file, first.schema) as writer:
        for table in chain([first], filter(len, rest)):
            writer.write_table(table)


def _for_spreadsheets(table: pa.Table) -> pa.Table:
    return pa.table(list(map(_cells, table.columns)), _inert(pa.array(table.column_names)).to_pylist())


def _cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _cells(column.cast(kind.value_type))
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return _inert(column.cast(pa.string()))
    if pa.types.is_primitive(kind) or pa.types.is_decimal(kind) or pa.types.is_null(kind):
        return column
    return _inert(pa.array(map(_spelt, column.to_pylist()), pa.string()))  # Arrow writes no lists, objects or bytes


def _spelt(value: object) -> str | None:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=_spelt)
    return None if value is None else value.hex() if isinstance(value, bytes) else str(value)


def _inert(texts: pa.Array) -> pa.Array:
    """An apostrophe goes before what a spreadsheet would run as a formula, or spoil as a number."""
    is_formula = pc.and_not(pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _PLAIN_NUMBER))
    is_unsafe = pc.or_(is_formula, pc.match_substring_regex(texts, _CODE_LIKE_A_NUMBER))
    return pc.if_else(is_unsafe, pc.binary_join_element_wise("'", texts, ""), texts)
