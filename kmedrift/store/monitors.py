"""What the store knows of each monitor: enough to page for it when it no longer runs."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from datetime import datetime

import sqlalchemy as sa

from kmedrift.errors import ConfigurationError
from kmedrift.store.schema import monitors


@dataclass(kw_only=True)
class MonitorState:
    name: str
    severity: str = "critical"
    channels: dict[str, str | None] = field(default_factory=dict)  # name: where its URL is found
    dag_id: str | None = None
    timezone: str | None = None
    last_run_at: datetime | None = None
    due_at: datetime | None = None  # it is silent if no new batch has come by then


def get(connection: sa.Connection, name: str) -> MonitorState:
    row = connection.execute(monitors.select().where(monitors.c.name == name)).mappings().first()
    return MonitorState(**row) if row else MonitorState(name=name)


def require(connection: sa.Connection, name: str) -> None:
    if get(connection, name).last_run_at is None:
        raise ConfigurationError(f"the store has no monitor named {name!r}")


def save(connection: sa.Connection, state: MonitorState) -> None:
    row = asdict(state)
    if not connection.execute(monitors.update().where(monitors.c.name == state.name), row).rowcount:
        connection.execute(monitors.insert(), row)


def find(connection: sa.Connection) -> list[MonitorState]:
    return [MonitorState(**row) for row in connection.execute(monitors.select().order_by(monitors.c.name)).mappings()]
