"""Alerts, and the state of their delivery to each channel."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from kmedrift.store.schema import alerts, deliveries

_MESSAGE = ("monitor", "incident_id", "batch_key", "kind", "severity", "title", "body", "thread")
_STATE = ("alert_id", "channel", "locator", "attempts", "claimed_until")
_PENDING = deliveries.c.state == "pending"


@dataclass(frozen=True)
class Delivery:
    """An alert that has yet to reach one channel."""

    alert_id: int
    channel: str
    locator: str | None
    attempts: int
    claimed_until: datetime | None  # by a sender, or by the service's own request to wait
    message: Mapping[str, Any]


def add(
    connection: sa.Connection, message: Mapping[str, Any], channels: Mapping[str, str | None], now: datetime
) -> None:
    alert_id = connection.execute(alerts.insert().returning(alerts.c.id), {**message, "created_at": now}).scalar_one()
    _address(connection, alert_id, channels)


def catch_up(connection: sa.Connection, incident_id: int, channels: Mapping[str, str | None]) -> None:
    """Address an incident's latest alert to the channels that were added since."""
    latest = connection.scalar(sa.select(sa.func.max(alerts.c.id)).where(alerts.c.incident_id == incident_id))
    if latest is not None:
        told = set(connection.scalars(sa.select(deliveries.c.channel).where(deliveries.c.alert_id == latest)))
        _address(connection, latest, {name: locator for name, locator in channels.items() if name not in told})


def channels_told(connection: sa.Connection, incident_id: int) -> dict[str, str | None]:
    query = sa.select(deliveries.c.channel, deliveries.c.locator).join(alerts).order_by(alerts.c.id)
    query = query.where(alerts.c.incident_id == incident_id, deliveries.c.state != "discarded")
    return {row.channel: row.locator for row in connection.execute(query)}


def pending(connection: sa.Connection, monitor: str | None = None) -> list[Delivery]:
    """Oldest first."""
    query = sa.select(deliveries, *(alerts.c[name] for name in _MESSAGE)).join(alerts).where(_PENDING)
    if monitor is not None:
        query = query.where(alerts.c.monitor == monitor)
    return [
        Delivery(**{name: row[name] for name in _STATE}, message={name: row[name] for name in _MESSAGE})
        for row in connection.execute(query.order_by(alerts.c.id, deliveries.c.channel)).mappings()
    ]


def claim(connection: sa.Connection, delivery: Delivery, until: datetime) -> None:
    _update(connection, delivery, claimed_until=until, attempts=deliveries.c.attempts + 1)


def mark_delivered(connection: sa.Connection, delivery: Delivery, now: datetime) -> None:
    _update(connection, delivery, claimed_until=None, state="delivered", delivered_at=now, last_error=None)


def mark_failed(connection: sa.Connection, delivery: Delivery, error: str, not_before: datetime | None) -> None:
    _update(connection, delivery, claimed_until=not_before, last_error=error)


def discard(connection: sa.Connection, delivery: Delivery) -> None:
    _update(connection, delivery, state="discarded")


def _address(connection: sa.Connection, alert_id: int, channels: Mapping[str, str | None]) -> None:
    for channel, locator in channels.items():
        row = {"alert_id": alert_id, "channel": channel, "locator": locator, "state": "pending", "attempts": 0}
        connection.execute(deliveries.insert(), row)


def _update(connection: sa.Connection, delivery: Delivery, **values: Any) -> None:
    row = (deliveries.c.alert_id == delivery.alert_id) & (deliveries.c.channel == delivery.channel)
    connection.execute(deliveries.update().where(row, _PENDING).values(**values))
