"""Spans of time in which a monitor, or every monitor, expects swings and any row count."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from datetime import datetime

import sqlalchemy as sa

from kmedrift.store.schema import mutes


@dataclass(frozen=True, kw_only=True)
class Mute:
    """From `starts_at` (inclusive) until `ends_at` (exclusive)."""

    id: int = 0  # until it is added
    monitor: str | None  # None for every monitor
    starts_at: datetime
    ends_at: datetime
    reason: str | None = None
    created_by: str | None = None
    created_at: datetime


def add(connection: sa.Connection, mute: Mute) -> Mute:
    row = asdict(mute)
    del row["id"]
    return replace(mute, id=connection.execute(mutes.insert().returning(mutes.c.id), row).scalar_one())


def find(connection: sa.Connection, monitor: str | None = None, *, at: datetime | None = None) -> list[Mute]:
    """Those that apply to the monitor and hold `at` a time, where these are given. The earliest comes first."""
    query = mutes.select().order_by(mutes.c.starts_at, mutes.c.id)
    if monitor is not None:
        query = query.where(mutes.c.monitor.is_(None) | (mutes.c.monitor == monitor))
    if at is not None:
        query = query.where(mutes.c.starts_at <= at, mutes.c.ends_at > at)
    return [Mute(**row) for row in connection.execute(query).mappings()]


def end(connection: sa.Connection, mute_id: int, at: datetime) -> None:
    connection.execute(mutes.update().where(mutes.c.id == mute_id).values(ends_at=at))


def remove(connection: sa.Connection, mute_id: int) -> bool:
    """Whether there was one."""
    return bool(connection.execute(mutes.delete().where(mutes.c.id == mute_id)).rowcount)
