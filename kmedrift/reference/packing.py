"""A snapshot's bytes: compressed JSON of all but its samples, then a Parquet file of those."""

from __future__ import annotations

import json
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from kmedrift.errors import InputError
from kmedrift.reference.profiles.profile import Profile
from kmedrift.settings import Role
from kmedrift.tables.columns import Vectors, read_column
from kmedrift.tables.fields import Content, Field
from kmedrift.tables.schema import Schema

_DAMAGED = "the stored reference is damaged"
_PARQUET, _METADATA = b"PAR1", b"kmedrift"  # how release 0.1.0 began a snapshot, and where it kept the JSON


def packed(described: Mapping[str, Any], table: pa.Table) -> bytes:
    import pyarrow.parquet as pq

    sink = pa.BufferOutputStream()
    # Rounded numbers repeat too seldom for a dictionary to pay, and compress well as they are.
    labels = [each.name for each in table.schema if not pa.types.is_floating(each.type)]
    pq.write_table(table, sink, compression="zstd", use_dictionary=labels, write_statistics=False)
    text = json.dumps(described, separators=(",", ":"), default=np.generic.item)
    return zlib.compress(text.encode()) + sink.getvalue().to_pybytes()


def unpacked(data: bytes) -> tuple[dict[str, Any], pa.Table]:
    import pyarrow.parquet as pq

    described, samples = _opened(data)
    try:
        table = pq.ParquetFile(pa.BufferReader(samples)).read(use_threads=False)
        described = described or _first_format(json.loads((table.schema.metadata or {})[_METADATA]), table)
    except (pa.ArrowException, OSError, KeyError, ValueError):
        raise InputError(_DAMAGED) from None
    return described, table.replace_schema_metadata()


def profile_in(data: bytes) -> Profile | None:
    """That of a snapshot's last period, without reading its samples."""
    described = _opened(data)[0]
    return (described and (own := described["periods"][-1]["profile"]) and Profile.from_dict(own)) or None


def _opened(data: bytes) -> tuple[dict[str, Any], bytes]:
    if data.startswith(_PARQUET):
        return {}, data
    try:
        stream = zlib.decompressobj()
        return json.loads(stream.decompress(data)), stream.unused_data
    except (zlib.error, ValueError):
        raise InputError(_DAMAGED) from None


def _first_format(described: Mapping[str, Any], table: pa.Table) -> dict[str, Any]:
    """Release 0.1.0 stored each column's role and reason, and left its parsing to the type of its sample."""
    fields = {}
    for name, series in table.to_pandas().items():
        role, reason = described["readings"].get(name, (Role.NUMBER, None))
        column = read_column(series)
        width = column.values.shape[1] if isinstance(column, Vectors) else 0
        fields[name] = Field(name, Role(role), reason, Content.of(column), has_strays=role == Role.LEVEL, width=width)
    schema = Schema(fields).select(name for name in fields if name != described["group"])
    periods = [
        dict(zip(("start", "rows", "fingerprint", "sample", "distinct"), each, strict=True))
        for each in described["periods"]
    ]
    named = {name: described[name] for name in ("unwatched", "time_column", "group")}
    return {"periods": periods, "schema": schema.to_dict(), **named}
