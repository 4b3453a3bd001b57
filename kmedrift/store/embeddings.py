"""The embeddings of a monitor's batches, which are artifacts of their current results."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from kmedrift.store.schema import artifacts, results
from kmedrift.verdicts import EMBEDDING

_STORED = (
    sa.select(
        *results.c["id", "batch_key", "batch_time", "status", "reason", "passes", "incident_id"], artifacts.c.content
    )
    .join_from(results, artifacts, (artifacts.c.result_id == results.c.id) & (artifacts.c.name == EMBEDDING))
    .where(results.c.superseded_at.is_(None), results.c.monitor == sa.bindparam("monitor"))
    .order_by(results.c.batch_time.desc(), results.c.arrived_at.desc())
)


def latest(connection: sa.Connection, monitor: str, count: int, until: datetime | None = None) -> Sequence[sa.Row]:
    """Oldest first."""
    query = _STORED if until is None else _STORED.where(results.c.batch_time <= until)
    return connection.execute(query.limit(count), {"monitor": monitor}).all()[::-1]
