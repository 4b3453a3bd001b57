"""JSON: one record after another, an array of records, or one object that holds a whole table."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import pyarrow as pa
from pyarrow import json as arrow_json

from kmedrift.errors import InputError
from kmedrift.sources.definitions import FileSource
from kmedrift.sources.joining import common_schema
from kmedrift.sources.locations import ending
from kmedrift.sources.names import Selection, needed_columns
from kmedrift.sources.objects import MAX_CELLS, JsonColumns
from kmedrift.sources.parts import MAX_ROW_BYTES, Part, marking_last

_BLOCK_BYTES = 4 << 20
_OPENING_BYTES = 1 << 18  # from which Python's parser learns the keys and types
_CELLS_A_BYTE = 10  # every row has a cell for each key of every other row
_BETWEEN = re.compile(r"[\s,]*")
_ENVELOPES = {"data", "records", "rows", "result", "results", "value"}


def read_json(part: Part, source: FileSource, selection: Selection, *, is_alone: bool) -> Iterator[pa.Table]:
    """Nested objects stay structs. `is_alone` says that the source has no other file."""
    blocks = part.text(source.encoding, _BLOCK_BYTES)
    first = next(blocks).lstrip()
    is_document = is_alone and source.format != "jsonl" and ending(part.path) not in (".jsonl", ".ndjson")
    reader = _Reader(part, source, selection, is_array=first.startswith(b"["), is_document=is_document)
    first, rest = first.removeprefix(b"["), b""
    opening = [first[:_OPENING_BYTES], first[_OPENING_BYTES:]] if len(first) > 2 * _OPENING_BYTES else [first]
    for block, is_last in marking_last(chain(opening, blocks)):
        table, rest = reader.read(rest + block, is_last=is_last)
        if len(rest) > MAX_ROW_BYTES:
            remedy = "save a large table as JSON Lines, or as an array of records"
            raise InputError(f"{part.name} has an object beyond the limit of {MAX_ROW_BYTES >> 20} MB: {remedy}")
        if table is not None:
            yield table


def flattened(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(column.type) for column in table.columns):
        table = table.flatten()
    return table


class _Reader:
    """Python's parser reads a block that has new keys or types. Arrow's, many times quicker, reads the others.

    Left to itself, Arrow would make a column of each key however many there are, and drop the zones of times.
    """

    def __init__(
        self, part: Part, source: FileSource, selection: Selection, *, is_array: bool, is_document: bool
    ) -> None:
        self._part, self._source, self._selection = part, source, selection
        self._is_array, self._is_document = is_array, is_document
        self._schema = pa.schema([])
        self._width = self._rows = self._bytes = 0

    def read(self, text: bytes, *, is_last: bool) -> tuple[pa.Table | None, bytes]:
        """The records that are whole, and the text after them."""
        end = len(text) if is_last else text.rfind(b"\n") + 1
        table, rest = self._known_lines(text[:end]), text[end:]
        if table is None:
            values, rest = self._values(text, is_last=is_last)
            if is_last and not self._rows and not self._is_array and len(values) == 1:
                values = self._records_in(values[0])
            elif not is_last and not self._rows and len(values) == 1 and not rest.strip():
                return None, text  # it may be the only one
            if not values:
                return (pa.table({}) if is_last else None), rest
            table = self._table(values)
            self._schema = common_schema([self._schema, table.schema])
            self._width = sum(_leaves(field.type) for field in self._schema)
        self._rows, self._bytes = self._rows + len(table), self._bytes + len(text) - len(rest)
        if self._rows * self._width > MAX_CELLS + _CELLS_A_BYTE * self._bytes:
            raise self._too_sparse()
        return table, rest

    def _known_lines(self, lines: bytes) -> pa.Table | None:
        if self._is_array or not self._width or lines.count(b"{") * self._width > 4 * MAX_CELLS:
            return None
        reading = arrow_json.ReadOptions(use_threads=False, block_size=len(lines) + 1)
        parsing = arrow_json.ParseOptions(explicit_schema=self._schema, unexpected_field_behavior="error")
        with suppress(pa.ArrowException):
            table = arrow_json.read_json(pa.BufferReader(lines), reading, parsing)
            table.validate(full=True)
            return table
        return None

    def _values(self, content: bytes, *, is_last: bool) -> tuple[list[Any], bytes]:
        text, decoded = codecs.utf_8_decode(content, "strict", is_last)
        values: list[Any] = []
        at, decode = 0, json.JSONDecoder().raw_decode
        while (at := _BETWEEN.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            if text[at] != "{":
                if self._is_array and text[at:].rstrip() == "]":
                    return values, b"" if is_last else b"]"
                raise self._part.corrupt(f": record {self._rows + len(values) + 1:,} is not an object")
            try:
                value, at = decode(text, at)
            except (ValueError, RecursionError) as error:
                if is_last or not _is_cut(error):
                    raise self._part.corrupt(f", at record {self._rows + len(values) + 1:,}") from None
                break
            values.append(value)
        if is_last and self._is_array:
            raise self._part.corrupt(": its array is never closed")
        return values, text[at:].encode() + content[decoded:]

    def _records_in(self, only: dict[str, Any]) -> list[dict[str, Any]]:
        """The file's one object may be a row, but is mostly a table: as pandas saves one, or in an API's envelope."""
        values = list(only.values())
        if isinstance(only.get("columns"), list) and _all(only.get("data"), list):
            names = list(map(str, only["columns"]))
            return [dict(zip(names, row, strict=False)) for row in only["data"]]
        if values and _all(values, dict):
            if all(map(str.isdigit, only)) and not all(map(str.isdigit, values[0])):
                return values
            if all(each.keys() == values[0].keys() for each in values) and (self._is_document or "0" in values[0]):
                return [{name: cells[row] for name, cells in only.items()} for row in values[0]]
        lists = [name for name, value in only.items() if _all(value, dict) and (value or name in _ENVELOPES)]
        lists = [name for name in lists if name in _ENVELOPES] or (lists if self._is_document or len(only) == 1 else [])
        if len(lists) == 1:
            return only[lists[0]]
        if not self._is_document or not any(isinstance(each, dict | list) for each in values):
            return [only]
        if _all(values, list) and len(set(map(len, values))) == 1 and not lists:
            return [dict(zip(only, row, strict=True)) for row in zip(*values, strict=True)]
        raise InputError(
            f"{self._part.name} is one JSON object, and no table: save an array of records or, "
            "if it is a single row, name its format as jsonl"
        )

    def _table(self, records: list[dict[str, Any]]) -> pa.Table:
        keys = list(dict.fromkeys(chain.from_iterable(records)))
        if self._selection.columns is not None and len(keys) * len(records) > MAX_CELLS // 10:
            keys = list(needed_columns(keys, self._source, self._selection))
        if len(keys) * len(records) > MAX_CELLS:
            raise self._too_sparse()
        return pa.table(JsonColumns().of(records, keys))

    def _too_sparse(self) -> InputError:
        return InputError(f"the records of {self._part.name} share too few keys to form a table: choose `columns`")


def _is_cut(error: Exception) -> bool:
    """Whether the text only ends too soon."""
    return isinstance(error, json.JSONDecodeError) and (len(error.doc) - error.pos < 16 or "Unterminated" in error.msg)


def _all(values: Any, kind: type) -> bool:
    return isinstance(values, list) and set(map(type, values)) <= {kind}


def _leaves(kind: pa.DataType) -> int:
    return sum(_leaves(kind.field(at).type) for at in range(kind.num_fields)) or 1
