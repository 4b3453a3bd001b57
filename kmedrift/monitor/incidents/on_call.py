"""What a person does with an incident."""

from __future__ import annotations

import getpass
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import timedelta

import sqlalchemy as sa

from kmedrift import times
from kmedrift.alerts import Alert
from kmedrift.errors import ConfigurationError
from kmedrift.monitor.incidents import paging
from kmedrift.monitor.incidents.reconciling import CLOSED
from kmedrift.monitor.incidents.silence import SILENT
from kmedrift.monitor.stores import StoreSpec, opened
from kmedrift.store import incidents, monitors, outbox
from kmedrift.store.incidents import Incident
from kmedrift.store.monitors import MonitorState
from kmedrift.store.timeline import Timeline


def list_incidents(
    store: StoreSpec = None, monitor: str | None = None, *, resolved_too: bool = False
) -> list[Incident]:
    with opened(store) as opened_store, opened_store.read() as connection:
        if monitor is not None:
            monitors.require(connection, monitor)
        return incidents.find(connection, monitor, resolved_too=resolved_too)


def acknowledge(
    incident_id: int, *, store: StoreSpec = None, by: str | None = None, note: str | None = None
) -> Incident:
    """Say who has taken an incident. Nobody is reminded of it again; something new that drifts still alerts."""
    with _editing(store, incident_id) as (_, incident):
        incident.acknowledged_at, incident.acknowledged_by = times.now(), who(by)
        incident.note = note or incident.note
    return incident


def snooze(incident_id: int, duration: str | timedelta, *, store: StoreSpec = None, by: str | None = None) -> Incident:
    """Hold an incident's alerts, except that of its end. The first batch after the snooze says what was held."""
    until = times.now() + times.parse_duration(duration)
    with _editing(store, incident_id) as (_, incident):
        incident.snoozed_until, incident.snoozed_by = until, who(by)
    return incident


def close_incident(
    incident_id: int, *, store: StoreSpec = None, by: str | None = None, note: str | None = None
) -> Incident:
    """End an incident by hand. The next drift opens another; a silent monitor is not expected until it runs again."""
    with _editing(store, incident_id) as (connection, incident):
        end_by_hand(connection, incident, CLOSED, f"Closed by {who(by)}" + (f": {note}" if note else "."))
    return incident


def label_incident(incident_id: int, label: str, *, store: StoreSpec = None, by: str | None = None) -> Incident:
    """Say whether an incident, open or ended, was `real` or `expected`. An expected one's batches count as usual."""
    if label not in incidents.LABELS:
        raise ConfigurationError(f"a label is {' or '.join(incidents.LABELS)}, not {label!r}")
    with _editing(store, incident_id, ended_too=True) as (_, incident):
        incident.label, incident.labelled_by, incident.labelled_at = label, who(by), times.now()
    return incident


def require_open(incident: Incident) -> None:
    if not incident.is_open:
        ended = f"incident {incident.id} has already ended ({incident.resolution})"
        raise ConfigurationError(f"{ended}: all that is left to do is to label it")


def obstacle_to_accepting(connection: sa.Connection, incident: Incident) -> str | None:
    """Why an open incident's batches cannot become the new normal, and what to do instead."""
    if incident.kind == SILENT:
        return "no batch has come; check the job that runs the monitor, or close the incident to retire it"
    if incident.kind != "drift":
        return "its batches could not be tested; mend the cause and run them again"
    return obstacle_to_promoting(*Timeline(connection, incident.monitor).reference_in_use())


def obstacle_to_promoting(reference_kind: str | None, reference_name: str | None) -> str | None:
    if reference_name is not None:
        return None
    if reference_kind is None:
        return "its test has no stored reference; change the test's bounds in the monitor's definition"
    return "it has no stored reference, as each run reads its own; put the new normal in that table or file"


def end_by_hand(connection: sa.Connection, incident: Incident, resolution: str, explanation: str) -> None:
    incident.resolved_at, incident.resolution, incident.note = times.now(), resolution, explanation
    incidents.save(connection, incident)
    Timeline(connection, incident.monitor).settle(incident.id)
    state = monitors.get(connection, incident.monitor)
    if incident.kind == SILENT:
        state.due_at = None
        monitors.save(connection, state)
    tell_of_end(connection, state, incident, explanation)


def who(by: str | None) -> str:
    try:
        return by or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


@contextmanager
def _editing(
    store: StoreSpec, incident_id: int, *, ended_too: bool = False
) -> Iterator[tuple[sa.Connection, Incident]]:
    with opened(store) as opened_store:
        with opened_store.read() as connection:
            monitor = incidents.get(connection, incident_id).monitor
        with opened_store.write(monitor) as connection:
            incident = incidents.get(connection, incident_id)
            if not ended_too:
                require_open(incident)
            yield connection, incident
            incidents.save(connection, incident)


def tell_of_end(
    connection: sa.Connection, state: MonitorState, incident: Incident, explanation: str, batch_key: str | None = None
) -> list[Alert]:
    """Whoever was paged hears of the end, even from a backfill: their pager would otherwise stay open."""
    if not incident.announced:
        return []
    alert = paging.recovery(incident, state.severity, explanation, batch_key)
    outbox.add(connection, asdict(alert), outbox.channels_told(connection, incident.id), times.now())
    return [alert]
