"""Python objects, as a database's driver or a JSON parser gives them, as Arrow arrays."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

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
