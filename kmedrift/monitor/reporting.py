"""Reports on a monitor's batches, from what its store holds."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from typing import TYPE_CHECKING

from kmedrift import times
from kmedrift.errors import ConfigurationError
from kmedrift.explain import overview
from kmedrift.explain.pictures import Pictures
from kmedrift.monitor.analysis.batches import Batches, Similar
from kmedrift.monitor.incidents.directions import points_to_rows
from kmedrift.monitor.outcome import OVERVIEW, PICTURES, ROWS_COMMAND, Receipt
from kmedrift.monitor.stores import StoreSpec, opened
from kmedrift.report.decision import verdict_name
from kmedrift.report.history import Moment
from kmedrift.report.pages import Incidents, Report
from kmedrift.store import incidents, metrics, monitors, reports, results
from kmedrift.store.monitors import MonitorState
from kmedrift.verdicts import Metric, Provenance

if TYPE_CHECKING:
    import sqlalchemy as sa

SEARCHED_BATCHES = 400  # for those that are most alike
_BATCHES_BEFORE, _BATCHES_AFTER = 120, 30
_MAX_ENDED_INCIDENTS = 5
_MIN_EARLIER, _NEIGHBOURS = 3, 5


def receipt_report(receipt: Receipt, store: StoreSpec = None, provenance: Provenance | None = None) -> str:
    """The report on a run that has just ended. Unlike a stored one, it gives rows by their keys."""
    outcome, report = receipt.outcome, Report.of(receipt.result)
    if receipt.result_id is not None:
        with opened(store) as opened_store, opened_store.read() as connection:
            stored = stored_report(connection, outcome.monitor, outcome.batch_key, receipt.result_id)
        report = replace(stored, pictures=report.pictures or stored.pictures)
    return replace(report, result=replace(report.result, provenance=provenance)).html()


def stored_report(
    connection: sa.Connection,
    monitor: str,
    key: str | None = None,
    result_id: int | None = None,
    batches: Batches | None = None,
) -> Report:
    """The report on a batch, by default the monitor's latest. Many reports may share the embeddings in `batches`."""
    monitors.require(connection, monitor)
    if key is None:
        row = next(iter(reports.batches(connection, monitor, 1)), None)
    else:
        row = reports.batch(connection, monitor, key, result_id)
    if row is None:
        raise ConfigurationError(f"the store has no result of monitor {monitor!r} for the batch {key!r}")
    state = monitors.get(connection, monitor)
    around = [
        *reports.batches(connection, monitor, _BATCHES_BEFORE, until=row.batch_time),
        *reports.batches(connection, monitor, _BATCHES_AFTER, after=row.batch_time),
    ]
    pictures, contrasts, command = (
        results.artifact(connection, row.id, name) for name in (PICTURES, OVERVIEW, ROWS_COMMAND)
    )
    result = results.load(connection, row.id)
    by_hand = shlex.join(["kmedrift", "rows", monitor, "BATCH", f"--batch-key={row.batch_key}", "--out", "rows.csv"])
    has_rows = points_to_rows(result) and row.superseded_at is None  # the source now holds those of the rerun
    current = reports.batch(connection, monitor, row.batch_key)
    return Report(
        result=replace(
            result,
            metrics=tuple(metrics.load(connection, [row.id]).get(row.id, ())),
            overview=overview.from_bytes(contrasts) if contrasts else (),
        ),
        pictures=Pictures.from_bytes(pictures) if pictures else None,
        monitor=monitor,
        zone=state.timezone,
        batch_key=row.batch_key,
        batch_time=row.batch_time,
        result_id=row.id,
        superseded_at=row.superseded_at,
        current_id=current.id if current else None,
        task=(row.dag_id, row.task_id, row.run_id) if row.dag_id and row.task_id and row.run_id else None,
        record={"Reference": _reference(row, zone_of(state)), "Recorded": row.recorded_at},
        rows_command=(command.decode() if command else by_hand) if has_rows else None,
        needs_batch=command is None,
        history=moments_of(around, zone_of(state), metrics.load(connection, [e.id for e in around], of_columns=False)),
        incidents=incidents_until(connection, monitor, row.batch_time, _MAX_ENDED_INCIDENTS, row.incident_id),
        incident_id=row.incident_id,
        similar=None if row.superseded_at else _similar(connection, row, batches),
    )


def zone_of(state: MonitorState) -> tzinfo:
    return times.parse_zone(state.timezone) if state.timezone else UTC


def moments_of(rows: Sequence[sa.Row], zone: tzinfo, measured: Mapping[int, Sequence[Metric]]) -> list[Moment]:
    return [
        Moment(
            time=row.batch_time.astimezone(zone),
            status=row.status,
            verdict=verdict_name(row.status, row.rule),
            unusualness=row.unusualness,
            effect_size=row.effect_size,
            rows=row.batch_rows,
            in_incident=row.incident_id is not None and not row.passes,
            metrics=measured.get(row.id, ()),
        )
        for row in rows
    ]


def incidents_until(
    connection: sa.Connection, monitor: str, until: datetime | None, count: int, wanted: int | None = None
) -> Incidents:
    """The open ones, then the latest `count` that have ended and began by that time, and the `wanted` one."""
    every = incidents.find(connection, monitor, resolved_too=True)
    every.sort(key=lambda each: (each.first_batch_time or each.opened_at, each.id), reverse=True)
    ended = [
        each
        for each in every
        if not each.is_open and (until is None or (each.first_batch_time or each.opened_at) <= until)
    ][:count]
    ended += [each for each in every if each.id == wanted and not each.is_open and each not in ended]
    shown = [each for each in every if each.is_open] + ended
    return Incidents(shown, reports.first_results(connection, [each.id for each in shown]), len(every))


def _similar(connection: sa.Connection, row: sa.Row, batches: Batches | None) -> Similar | None:
    batches = batches or Batches.load(connection, row.monitor, SEARCHED_BATCHES, row.batch_time)
    if batches is None or (position := batches.position(row.batch_key)) is None or position < _MIN_EARLIER:
        return None
    return batches.similar(connection, position, _NEIGHBOURS)


def _reference(row: sa.Row, zone: tzinfo) -> str:
    parts = [row.reference_name, row.reference_kind, row.reference_version and f"version {row.reference_version}"]
    if row.reference_from and row.reference_to:
        first, last = row.reference_from.astimezone(zone), row.reference_to.astimezone(zone)
        parts.append(f"batches from {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M %Z}")
    return ", ".join(filter(None, parts))
