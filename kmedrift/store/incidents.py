"""Reading and writing incidents."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from datetime import datetime

import sqlalchemy as sa

from kmedrift.errors import ConfigurationError
from kmedrift.store.schema import incidents, results

REAL, EXPECTED = LABELS = ("real", "expected")


@dataclass(kw_only=True)
class Incident:
    """docs/sql.md describes the fields. `announced` lists what alerts have told of: empty if nobody was paged."""

    id: int = 0  # until it is saved
    monitor: str
    kind: str
    summary: str
    opened_at: datetime
    batches: int = 0
    first_batch_key: str | None = None
    first_batch_time: datetime | None = None
    last_batch_key: str | None = None
    last_batch_time: datetime | None = None
    announced: list[str] = field(default_factory=list)
    acknowledged_at: datetime | None = None
    acknowledged_by: str | None = None
    note: str | None = None
    snoozed_until: datetime | None = None
    snoozed_by: str | None = None
    resolved_at: datetime | None = None
    resolution: str | None = None
    label: str | None = None
    labelled_by: str | None = None
    labelled_at: datetime | None = None

    @property
    def is_open(self) -> bool:
        return self.resolved_at is None

    def is_snoozed(self, now: datetime) -> bool:
        return self.snoozed_until is not None and now < self.snoozed_until


def save(connection: sa.Connection, incident: Incident) -> None:
    row = asdict(incident)
    if row.pop("id"):
        connection.execute(incidents.update().where(incidents.c.id == incident.id), row)
    else:
        incident.id = connection.execute(incidents.insert().returning(incidents.c.id), row).scalar_one()


def get(connection: sa.Connection, incident_id: int) -> Incident:
    query = incidents.select().where(incidents.c.id == incident_id)
    row = connection.execute(query).mappings().first() if 0 < incident_id < 2**63 else None
    if row is None:
        raise ConfigurationError(f"there is no incident {incident_id}")
    return Incident(**row)


def find(connection: sa.Connection, monitor: str | None = None, *, resolved_too: bool = False) -> list[Incident]:
    query = incidents.select().order_by(incidents.c.id)
    if monitor is not None:
        query = query.where(incidents.c.monitor == monitor)
    if not resolved_too:
        query = query.where(incidents.c.resolved_at.is_(None))
    return [Incident(**row) for row in connection.execute(query).mappings()]


def labelled_results(connection: sa.Connection, monitor: str, label: str) -> set[int]:
    """The ids of the current results of the incidents with this label.

    A result that joined an incident after it was labelled is left out: it may hold a fault that nobody has looked at.
    """
    query = sa.select(results.c.id).join_from(incidents, results, results.c.incident_id == incidents.c.id)
    seen = results.c.superseded_at.is_(None) & (results.c.recorded_at <= incidents.c.labelled_at)
    return set(connection.scalars(query.where(incidents.c.monitor == monitor, incidents.c.label == label, seen)))
