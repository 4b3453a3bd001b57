"""Python objects, as a database's driver or a JSON parser gives them, as Arrow arrays."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import chain, repeat
from typing import Any

import numpy as np
import pyarrow as pa

MAX_CELLS = 20_000_000  # that one block of JSON may fill, with values or with nulls
_MAX_KEYS, _MAX_DEPTH = 1000, 32
_NATIVE = (str, bytes, int, float, date, time, timedelta, list)
_ZERO_DATE = "0000-00-00"  # MySQL's missing date, which its drivers give as text


def as_array(cells: Sequence[Any]) -> pa.Array:
    """Mappings become JSON text, since their keys may be without number. So does whatever has no one type in Arrow."""
    first = next((cell for cell in cells if cell is not None), "")
    with suppress(pa.ArrowException, OverflowError):
        if isinstance(first, Decimal):
            return pa.array(np.array(cells, "float64"), from_pandas=True)
        if isinstance(first, _NATIVE):
            return pa.array(cells)
    if any(isinstance(cell, date) for cell in cells):
        with suppress(pa.ArrowException):
            return pa.array([None if isinstance(cell, str) and cell.startswith(_ZERO_DATE) else cell for cell in cells])
    return as_text(cells)


def as_text(cells: Sequence[Any]) -> pa.Array:
    return pa.array([None if cell is None else _text(cell) for cell in cells], pa.string())


def _text(cell: Any) -> str:
    if not isinstance(cell, dict | list | tuple | bool):
        return str(cell)
    return json.dumps(cell, ensure_ascii=False, default=_for_json)


def _for_json(value: Any) -> float | str:
    return float(value) if isinstance(value, Decimal) else str(value)


class JsonColumns:
    """Parsed JSON as columns. Objects become structs, or JSON text where a column for each key would be too much."""

    def __init__(self) -> None:
        self._cells_left = MAX_CELLS

    def of(self, records: Sequence[dict[str, Any]], keys: Sequence[str], depth: int = 0) -> dict[str, pa.Array]:
        self._cells_left -= len(records) * len(keys)
        return {key: self._array(list(map(dict.get, records, repeat(key))), depth + 1) for key in keys}

    def _array(self, cells: list[Any], depth: int) -> pa.Array:
        kinds = set(map(type, cells)) - {type(None)}
        if kinds == {dict} and depth < _MAX_DEPTH:
            records = [cell or {} for cell in cells]
            keys = list(dict.fromkeys(chain.from_iterable(records)))
            if not keys:
                return pa.array(cells, pa.struct([]))
            if len(keys) <= _MAX_KEYS and len(keys) * len(cells) <= self._cells_left:
                return pa.StructArray.from_arrays(self.of(records, keys, depth).values(), keys, mask=_nulls(cells))
        elif kinds == {list} and depth < _MAX_DEPTH:
            lists = [cell or () for cell in cells]
            offsets = pa.array(np.cumsum([0, *map(len, lists)]), pa.int32())
            items = self._array(list(chain.from_iterable(lists)), depth + 1)
            return pa.ListArray.from_arrays(offsets, items, mask=_nulls(cells))
        elif kinds in (set(), {bool}, {int}, {float}, {int, float}, {str}):
            with suppress(pa.ArrowInvalid, OverflowError):
                return pa.array(cells)
        return as_text(cells)


def _nulls(cells: Sequence[Any]) -> pa.Array:
    return pa.array([cell is None for cell in cells], pa.bool_())
