"""Deleting old records, but none that a monitor still needs."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise, starmap

import sqlalchemy as sa

from kmedrift.store import monitors, references, schema
from kmedrift.store.database import Store
from kmedrift.store.schema import alerts, deliveries, incidents, results
from kmedrift.store.timeline import Timeline

KEPT_BATCHES = 14  # with daily batches, this covers the references of every weekday
_CHUNK = 2_000  # results for one transaction, so that running monitors wait only briefly


@dataclass
class Pruned:
    results: int = 0
    incidents: int = 0


def prune(store: Store, before: datetime, *, monitor: str | None = None, dry_run: bool = False) -> Pruned:
    """Delete the results of batches older than `before`, and the incidents that ended before it.

    A monitor keeps its latest batches, the batches that its references and anchors are made of, those that a
    rollback would need, its open incidents, and incidents with undelivered alerts. Versions of references stay.
    """
    with store.read() as connection:
        if monitor is not None:
            monitors.require(connection, monitor)
        names = [state.name for state in monitors.find(connection) if monitor in (None, state.name)]
    pruned = Pruned()
    for name in names:
        with store.read() as connection:
            expired_results = list(connection.scalars(_expired_results(connection, name, before)))
            expired_incidents = list(connection.scalars(_expired_incidents(name, before)))
        pruned.results += len(expired_results)
        pruned.incidents += len(expired_incidents)
        if dry_run:
            continue
        for ids, delete in ((expired_results, _delete_results), (expired_incidents, _delete_incidents)):
            for start in range(0, len(ids), _CHUNK):
                with store.write(name) as connection:
                    delete(connection, ids[start : start + _CHUNK])
    return pruned


def _expired_results(connection: sa.Connection, monitor: str, before: datetime) -> sa.Select:
    own, time, timeline = results.c.monitor == monitor, results.c.batch_time, Timeline(connection, monitor)
    cutoff = min([before, *(entry.batch_time for entry in timeline.latest(KEPT_BATCHES))])
    # The latest batches may all be errors, which name no reference.
    remembered = results.c.id.in_([entry.id for entry in timeline.latest_remembered(KEPT_BATCHES)])
    kept = own & (((time >= cutoff) & results.c.superseded_at.is_(None)) | remembered)
    oldest_needed = connection.scalar(sa.select(sa.func.min(results.c.reference_from)).where(kept))
    anchors = sa.select(results.c.anchor_from, results.c.anchor_to).where(kept, results.c.anchor_from.is_not(None))
    needed = [time >= (oldest_needed or cutoff), *starmap(time.between, connection.execute(anchors.distinct()))]
    needed += [remembered, results.c.id.in_(_for_rollbacks(connection, monitor))]
    still_open = sa.select(incidents.c.id).where(incidents.c.monitor == monitor, incidents.c.resolved_at.is_(None))
    return sa.select(results.c.id).where(
        own,
        time < cutoff,
        (results.c.superseded_at.is_not(None) & results.c.snapshot_id.is_(None)) | ~sa.or_(*needed),
        results.c.incident_id.is_(None) | results.c.incident_id.not_in(still_open),
    )


def _for_rollbacks(connection: sa.Connection, monitor: str) -> list[int]:
    """The last batches of each normal that a version of a rolling reference has replaced."""
    timeline, versions = Timeline(connection, monitor), references.find(connection, monitor, "rolling")
    ids = []
    for version, following in pairwise([None, *versions]):
        if end := following and following.effective_from:
            held_in = (version.effective_from if version else None, end)
            founders = (
                (version.since, version.effective_from) if version and version.origin == version.version else None
            )
            ids += [
                each.id for each in timeline.samples([held_in], founders, before=end, other_than="", count=KEPT_BATCHES)
            ]
    return ids


def _expired_incidents(monitor: str, before: datetime) -> sa.Select:
    undelivered = sa.select(alerts.c.incident_id).join(deliveries).where(deliveries.c.state == "pending")
    return sa.select(incidents.c.id).where(
        incidents.c.monitor == monitor,
        incidents.c.resolved_at.is_not(None),
        sa.func.coalesce(incidents.c.last_batch_time, incidents.c.resolved_at) < before,
        incidents.c.id.not_in(undelivered),
    )


def _delete_results(connection: sa.Connection, ids: list[int]) -> None:
    samples = sa.select(results.c.snapshot_id).where(results.c.id.in_(ids))
    connection.execute(schema.snapshots.delete().where(schema.snapshots.c.id.in_(samples)))
    for table in (schema.kernels, schema.findings, schema.metrics, schema.artifacts):
        connection.execute(table.delete().where(table.c.result_id.in_(ids)))
    connection.execute(results.delete().where(results.c.id.in_(ids)))


def _delete_incidents(connection: sa.Connection, ids: list[int]) -> None:
    # A rerun may have reopened one since the list was made.
    ended = sa.select(incidents.c.id).where(incidents.c.id.in_(ids), incidents.c.resolved_at.is_not(None))
    sent = alerts.c.incident_id.in_(ended)
    connection.execute(deliveries.delete().where(deliveries.c.alert_id.in_(sa.select(alerts.c.id).where(sent))))
    connection.execute(alerts.delete().where(sent))
    connection.execute(results.update().where(results.c.incident_id.in_(ended)).values(incident_id=None, failing=False))
    connection.execute(incidents.delete().where(incidents.c.id.in_(ids), incidents.c.resolved_at.is_not(None)))
