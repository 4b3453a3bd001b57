"""How psycopg is to load the values that it would refuse, or would build only for them to be written out again."""

from __future__ import annotations

from datetime import date, datetime
from typing import Any

import psycopg
from psycopg.adapt import Loader
from psycopg.pq import Format
from psycopg.types.string import TextLoader

from kmedrift.sources.arrow_types import FIRST_INSTANT, LAST_INSTANT

LIMITS = {
    "date": (date.min, date.max),
    "timestamp": (datetime.min, datetime(9999, 12, 31)),
    "timestamptz": (FIRST_INSTANT, LAST_INSTANT),
}


class _BoundedLoader(Loader):
    """`infinity`, and a year that Python lacks, become the first or last day that it has."""

    def __init__(self, oid: int, context: Any = None) -> None:
        super().__init__(oid, context)
        self._load = psycopg.adapters.get_loader(oid, Format.TEXT)(oid, context).load  # type: ignore[misc]
        self._first, self._last = LIMITS[psycopg.adapters.types[oid].name]

    def load(self, data: Any) -> date:
        try:
            return self._load(data)
        except psycopg.DataError:
            text = bytes(data)
            return self._first if text == b"-infinity" or text.endswith(b"BC") else self._last


def use_loaders(cursor: psycopg.Cursor) -> None:
    for name in LIMITS:
        cursor.adapters.register_loader(name, _BoundedLoader)
    for name in ("json", "jsonb"):
        cursor.adapters.register_loader(name, TextLoader)
