"""Cells that are Python's dicts, lists and arrays, as an Arrow array."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from kmedrift.errors import InputError
from kmedrift.tables import json_text

CONTAINERS = (Mapping, list, tuple, set, frozenset, np.ndarray)


def as_arrow(cells: np.ndarray, name: str) -> pa.Array:
    """Arrow would make a column of every key, so only lists of plain values go to it directly."""
    kinds = set(map(type, cells))
    if kinds <= {list, tuple, np.ndarray}:
        first = next((cell[0] for cell in cells if getattr(cell, "ndim", 1) and len(cell)), None)
        with suppress(TypeError, ValueError, OverflowError, pa.ArrowException):
            if isinstance(first, tuple) and len(first) == 2 and isinstance(first[0], str | int):  # Arrow's map
                return as_json(list(map(dict, cells)), name)
            if not isinstance(first, CONTAINERS):
                return pa.array(cells, from_pandas=True)
    return as_json(cells.tolist(), name)


def as_json(cells: list[Any], name: str) -> pa.Array:
    def plain(value: Any) -> Any:
        if isinstance(value, Mapping | set | frozenset):
            return dict(value) if isinstance(value, Mapping) else sorted(value, key=str)
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        return None if value is pd.NA or value is pd.NaT else str(value)

    try:
        blocks = [json.dumps(cells[at : at + 4096], default=plain, skipkeys=True) for at in range(0, len(cells), 4096)]
    except (ValueError, RecursionError):
        raise InputError(f"column {name!r} holds values that contain themselves, or are nested without end") from None
    return json_text.split(pa.array(blocks, pa.large_string()), "[]").values
