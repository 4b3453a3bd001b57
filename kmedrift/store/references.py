"""Versions of named references, and the snapshots that hold their rows. Neither changes once it is written."""

from __future__ import annotations

import uuid
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from datetime import datetime

import sqlalchemy as sa

from kmedrift.store.schema import references, snapshots


@dataclass(frozen=True, kw_only=True)
class ReferenceVersion:
    """docs/sql.md describes the fields. A rollback repeats an earlier version, its `origin`; others are their own."""

    name: str
    version: int = 0  # until it is added
    kind: str
    action: str
    origin: int | None = None
    effective_from: datetime | None = None
    since: datetime | None = None
    created_at: datetime
    created_by: str | None = None
    reason: str | None = None
    snapshot_id: str | None = None
    row_count: int | None = None
    periods: int | None = None


def add(connection: sa.Connection, draft: ReferenceVersion) -> ReferenceVersion:
    last = connection.scalar(sa.select(sa.func.max(references.c.version)).where(references.c.name == draft.name))
    number = (last or 0) + 1
    version = replace(draft, version=number, origin=number if draft.origin is None else draft.origin)
    connection.execute(references.insert(), asdict(version))
    return version


def find(connection: sa.Connection, name: str | None = None, kind: str | None = None) -> list[ReferenceVersion]:
    """By name, and then in the order they take effect."""
    query = references.select().filter_by(
        **{key: value for key, value in {"name": name, "kind": kind}.items() if value}
    )
    query = query.order_by(references.c.name, references.c.effective_from.nulls_first(), references.c.version)
    return [ReferenceVersion(**row) for row in connection.execute(query).mappings()]


def add_snapshot(connection: sa.Connection, content: bytes) -> str:
    """The id is unique across stores, so a process may cache snapshots by it."""
    snapshot_id = uuid.uuid4().hex
    connection.execute(snapshots.insert(), {"id": snapshot_id, "content": content})
    return snapshot_id


def load_snapshots(connection: sa.Connection, ids: Collection[str]) -> dict[str, bytes]:
    return {row.id: row.content for row in connection.execute(snapshots.select().where(snapshots.c.id.in_(ids)))}
