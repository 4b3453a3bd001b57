"""Incidents follow from a monitor's timeline: each is a run of consecutive batches that did not pass."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby

import sqlalchemy as sa

from kmedrift.store import incidents
from kmedrift.store.incidents import Incident
from kmedrift.store.timeline import Entry, Timeline
from kmedrift.verdicts import Status

RECOVERED, CORRECTED, ADOPTED = "recovered", "corrected", "adopted"
PROMOTED, MERGED, CLOSED = "promoted", "merged", "closed"
MIN_FAILED_RUNS = 3  # of a batch that once passed, at which they are no longer taken for retries


def reconcile(
    connection: sa.Connection,
    monitor: str,
    place: Entry,
    now: datetime,
    resolution: str = RECOVERED,
    removed: Sequence[Entry] = (),
) -> list[Incident]:
    """Make the incidents around a batch agree with the timeline, and return those that were open and have ended.

    A new or replaced result may open, extend, end, split or join them. `place` is the batch's new entry, or the one
    that was replaced, whose incident may have lost its last batch. So may those of the entries `removed` with it.
    """
    timeline = Timeline(connection, monitor)
    entries = timeline.around(place)
    linked = {entry.incident_id for entry in [*entries, place, *removed] if entry.failing}
    unclaimed = {number: incidents.get(connection, number) for number in linked if number is not None}
    ended = []

    def end(incident: Incident, how: str) -> None:
        if incident.is_open:
            incident.resolved_at, incident.resolution = now, how
            ended.append(incident)

    # The latest run chooses first, so that an incident somebody was paged for stays with the trouble that goes on.
    for run in reversed([list(run) for failing, run in groupby(entries, lambda entry: entry.failing) if failing]):
        candidates = [unclaimed[number] for number in {entry.incident_id for entry in run} if number in unclaimed]
        if not candidates and not is_serious(run):
            timeline.link(run, None)
            continue
        fresh = Incident(monitor=monitor, kind="", summary="", opened_at=now)
        incident = max(candidates, key=lambda each: (each.is_open, each.id), default=fresh)
        unclaimed.pop(incident.id, None)
        _describe(incident, run)
        if run[-1] is not entries[-1]:
            end(incident, resolution)
        elif not incident.is_open:
            _reopen(incident)
        incidents.save(connection, incident)
        timeline.link(run, incident.id)

    still_failing = {entry.incident_id for entry in entries if entry.failing}
    for incident in unclaimed.values():
        how = MERGED if incident.id in still_failing else CORRECTED
        end(incident, how)
        incident.resolution = how
        incidents.save(connection, incident)
    return ended


def is_serious(run: Sequence[Entry]) -> bool:
    """One run that could not test its batch is often retried with success, so it alone is no incident."""
    return (
        len(run) > 1 or run[0].status == Status.DRIFT or run[0].batch_rows == 0 or run[0].failed_runs >= MIN_FAILED_RUNS
    )


def _describe(incident: Incident, run: Sequence[Entry]) -> None:
    drift = next((entry for entry in run if entry.status == Status.DRIFT), None)
    incident.kind = "drift" if drift else "untested"
    incident.summary = (drift or run[0]).reason
    incident.batches = len(run)
    incident.first_batch_key, incident.first_batch_time = run[0].batch_key, run[0].batch_time
    incident.last_batch_key, incident.last_batch_time = run[-1].batch_key, run[-1].batch_time


def _reopen(incident: Incident) -> None:
    incident.resolved_at = incident.resolution = incident.acknowledged_at = incident.acknowledged_by = None
    incident.announced = []
