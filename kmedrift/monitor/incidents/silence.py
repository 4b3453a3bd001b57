"""Noticing that a monitor no longer runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime, timedelta
from itertools import pairwise

import sqlalchemy as sa

from kmedrift.alerts import AlertKind
from kmedrift.monitor.incidents import paging
from kmedrift.monitor.incidents.reconciling import RECOVERED
from kmedrift.store import incidents, monitors, mutes, outbox
from kmedrift.store.incidents import Incident
from kmedrift.store.monitors import MonitorState
from kmedrift.store.timeline import Timeline
from kmedrift.times import parse_duration

SILENT = "silent"
_BATCHES_STUDIED = 120  # two weekends of a monitor that runs each working hour
_LEAST_GRACE = timedelta(hours=1)


def usual_wait(batch_times: Sequence[datetime]) -> timedelta | None:
    """The longest regular gap between batches, such as a weekend, and one usual gap more."""
    gaps = sorted(later - earlier for earlier, later in pairwise(batch_times) if later > earlier)
    if len(gaps) < 2:
        return None
    longest = gaps[-2] if len(gaps) >= 15 else gaps[-1]  # one past outage is not the schedule
    return longest + max(gaps[len(gaps) // 2], _LEAST_GRACE)


def heard_from(
    connection: sa.Connection, state: MonitorState, silent_after: str | None, now: datetime
) -> list[Incident]:
    """Set when the next batch is due, and return the incident of silence that this ends, if any."""
    if silent_after is None:
        wait = usual_wait([entry.batch_time for entry in Timeline(connection, state.name).latest(_BATCHES_STUDIED)])
    else:
        wait = None if silent_after == "never" else parse_duration(silent_after)
    state.due_at = now + wait if wait else None
    ended = _open_silences(connection, state.name)
    for incident in ended:
        incident.resolved_at, incident.resolution = now, RECOVERED
        incidents.save(connection, incident)
    return ended


def is_silent(state: MonitorState, now: datetime) -> bool:
    return state.due_at is not None and state.due_at < now


def page_if_silent(connection: sa.Connection, name: str, channels: dict[str, str | None], now: datetime) -> bool:
    """`channels` are told if the monitor has none of its own."""
    state = monitors.get(connection, name)
    if not is_silent(state, now) or _is_muted(connection, state, now):
        return False
    channels = state.channels or channels
    summary = f"No new batch since the run of {state.last_run_at:%Y-%m-%d %H:%M} UTC."
    fresh = Incident(monitor=name, kind=SILENT, summary=summary, opened_at=now)
    incident = next(iter(_open_silences(connection, name)), fresh)
    snooze_over = incident.snoozed_until is not None and incident.snoozed_until <= now
    if incident is fresh or (snooze_over and incident.acknowledged_at is None):
        incident.announced, incident.snoozed_until = [SILENT], None
        incidents.save(connection, incident)
        lines = [summary, f"One was due by {state.due_at:%Y-%m-%d %H:%M} UTC: check the job that runs this monitor."]
        kind = AlertKind.OPENED if incident is fresh else AlertKind.REMINDER
        outbox.add(
            connection,
            asdict(paging.incident_alert(incident, kind, state.severity, "Silent", lines, None)),
            channels,
            now,
        )
    else:
        outbox.catch_up(connection, incident.id, channels)
    return True


def _is_muted(connection: sa.Connection, state: MonitorState, now: datetime) -> bool:
    """A job that was stopped for a planned event has its usual time, after that, to run again."""
    assert state.due_at is not None
    wait = state.due_at - (state.last_run_at or state.due_at)
    return any(
        each.starts_at <= state.due_at and now < each.ends_at + wait for each in mutes.find(connection, state.name)
    )


def _open_silences(connection: sa.Connection, monitor: str) -> list[Incident]:
    return [incident for incident in incidents.find(connection, monitor) if incident.kind == SILENT]
