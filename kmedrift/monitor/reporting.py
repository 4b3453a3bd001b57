"""Reports on a monitor's batches, from what its store holds."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from kmedrift.errors import ConfigurationError
from kmedrift.explain.pictures import Pictures
from kmedrift.monitor.analysis.batches import Batches
from kmedrift.monitor.outcome import PICTURES, Receipt
from kmedrift.monitor.stores import StoreSpec, opened
from kmedrift.report.batch_map import BatchMap
from kmedrift.report.pages import Report
from kmedrift.report.timeline import Point
from kmedrift.store import incidents, monitors, reports, results

if TYPE_CHECKING:
    import sqlalchemy as sa

_BATCHES_BEFORE, _BATCHES_AFTER = 120, 30
_MOST_INCIDENTS = 20
_FEWEST_MAPPED, _MAPPED_BATCHES = 3, 400


def receipt_report(receipt: Receipt, store: StoreSpec = None) -> str:
    """The report on a run that has just ended. Unlike a stored one, it gives rows by their keys."""
    report = Report.of(receipt.result)
    if receipt.result_id is not None:
        outcome = receipt.outcome
        with opened(store) as opened_store, opened_store.read() as connection:
            stored = stored_report(connection, outcome.monitor, outcome.batch_key, receipt.result_id)
        report = replace(stored, pictures=report.pictures or stored.pictures)
    return report.html()


def stored_report(
    connection: sa.Connection, monitor: str, key: str | None = None, result_id: int | None = None
) -> Report:
    """The report on a batch, by default the monitor's latest."""
    monitors.require(connection, monitor)
    if key is None:
        row = next(iter(reports.batches(connection, monitor, 1)), None)
    else:
        row = reports.batch(connection, monitor, key, result_id)
    if row is None:
        raise ConfigurationError(f"the store has no result of monitor {monitor!r} for the batch {key!r}")
    around = [
        *reports.batches(connection, monitor, _BATCHES_BEFORE, until=row.batch_time),
        *reports.batches(connection, monitor, _BATCHES_AFTER, after=row.batch_time),
    ]
    pictures = results.artifact(connection, row.id, PICTURES)
    return Report(
        result=results.load(connection, row.id),
        pictures=Pictures.from_bytes(pictures) if pictures else None,
        monitor=monitor,
        batch_key=row.batch_key,
        batch_time=row.batch_time,
        superseded_at=row.superseded_at,
        record={
            "Reference": _reference(row),
            "Airflow": ", ".join(filter(None, [row.dag_id, row.task_id, row.run_id])),
            "Recorded": row.recorded_at,
        },
        points=points_of(around),
        incidents=incidents_during(connection, monitor, around),
        incident_id=row.incident_id,
        batch_map=None if row.superseded_at else _batch_map(connection, monitor, row.batch_key, around[-1].batch_time),
    )


def _batch_map(connection: sa.Connection, monitor: str, key: str, until: datetime) -> BatchMap | None:
    batches = Batches.load(connection, monitor, _MAPPED_BATCHES, until)
    if batches is None or (position := batches.position(key)) is None or position < _FEWEST_MAPPED:
        return None
    similar = batches.similar(connection, position, 5)
    return BatchMap(
        places=batches.cloud.plane(),
        statuses=[row.status for row in batches.rows],
        incidents=[None if row.passes else row.incident_id for row in batches.rows],
        marked=position,
        nearest=[at for each in similar.batches if (at := batches.position(each.batch_key)) is not None],
        similar=similar,
    )


def points_of(rows: Iterable[sa.Row]) -> list[Point]:
    return [
        Point(
            time=row.batch_time,
            status=row.status,
            effect_size=row.effect_size,
            usual_effect=row.details["usual_effect"],
            unusualness=row.details["unusualness"],
            rows=row.batch_rows,
            incident=None if row.passes else row.incident_id,
        )
        for row in rows
    ]


def incidents_during(connection: sa.Connection, monitor: str, rows: Iterable[sa.Row]) -> list[incidents.Incident]:
    """Those that are open, then the latest that these batches were part of."""
    found = incidents.find(connection, monitor)[::-1]
    ended = {row.incident_id for row in rows} - {None, *(incident.id for incident in found)}
    return found + [incidents.get(connection, each) for each in sorted(ended, reverse=True)[:_MOST_INCIDENTS]]


def _reference(row: sa.Row) -> str:
    parts = [row.reference_name, row.reference_kind, row.reference_version and f"version {row.reference_version}"]
    if row.reference_from and row.reference_to:
        parts.append(f"batches from {row.reference_from:%Y-%m-%d %H:%M} to {row.reference_to:%Y-%m-%d %H:%M %Z}")
    return ", ".join(filter(None, parts))
