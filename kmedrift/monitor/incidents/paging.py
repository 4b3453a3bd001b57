"""When an incident is worth an alert, and which. Nothing here reads or writes the store."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from kmedrift.alerts import Alert, AlertKind, Severity, messages
from kmedrift.monitor.definition.identity import time_in_key
from kmedrift.monitor.definition.monitor import Monitor
from kmedrift.monitor.incidents.directions import directions
from kmedrift.monitor.outcome import Outcome
from kmedrift.text import printable
from kmedrift.verdicts import Finding, FindingKind, Status

if TYPE_CHECKING:
    from kmedrift.store.incidents import Incident


def subjects(finding: Finding) -> set[str]:
    """What a finding is about: its columns, or its kind if it concerns the whole batch."""
    columns, whole = {f"column:{column}" for column in finding.columns}, {f"kind:{finding.kind}"}
    return columns | whole if finding.kind is FindingKind.ROW_COUNT else columns or whole


def announce(incident: Incident, outcome: Outcome, result_id: int, twice_untested: bool, now: datetime) -> Alert | None:
    """The alert that the newest batch of an open incident calls for, if any. It notes in `incident` what was said."""
    result = outcome.result
    drifted = result.status == Status.DRIFT
    if not (drifted or twice_untested or result.batch_rows == 0):
        return None
    if incident.is_snoozed(now):
        return None
    topic = "drift" if drifted else "untested"
    # A fault in one column also moves that column's pairs with others, which is no news.
    news = [finding for finding in result.findings if subjects(finding).isdisjoint(incident.announced)]
    if not incident.announced:
        kind = AlertKind.OPENED
    elif news or topic not in incident.announced:
        kind = AlertKind.UPDATED
        incident.acknowledged_at = incident.acknowledged_by = None  # nobody has seen this part yet
    elif incident.snoozed_until is not None and incident.acknowledged_at is None:
        kind = AlertKind.REMINDER
    else:
        return None
    incident.announced = sorted({topic, *incident.announced}.union(*map(subjects, news)))
    incident.snoozed_until = None
    lines = messages.evidence(result, outcome.batch_key, news if kind == AlertKind.UPDATED else ())
    alert = incident_alert(incident, kind, outcome.severity, messages.headline(kind, result), lines, outcome.batch_key)
    # Whole, since a link or a command is no use once it is cut.
    return replace(alert, body="\n".join([alert.body, *map(printable, directions(outcome, result_id))]))


def recovery(incident: Incident, severity: str, explanation: str, batch_key: str | None = None) -> Alert:
    lines = [explanation, f"It began with: {incident.summary}"]
    return incident_alert(incident, AlertKind.RESOLVED, severity, "Resolved", lines, batch_key)


def incident_alert(
    incident: Incident, kind: AlertKind, severity: str, headline: str, lines: Iterable[str], batch_key: str | None
) -> Alert:
    return Alert(
        monitor=incident.monitor,
        kind=kind.value,
        severity=severity,
        title=messages.title(headline, incident.monitor),
        body=messages.body([*lines, _since(incident)]),
        thread=messages.thread_of(incident.monitor, incident.id, incident.opened_at.timestamp()),
        incident_id=incident.id,
        batch_key=batch_key,
    )


def _since(incident: Incident) -> str:
    key, time = incident.first_batch_key, incident.first_batch_time
    if not incident.is_open or time is None:
        return f"Incident {incident.id}."
    since = key if time_in_key(key, None) else f"batch {key} of {time:%Y-%m-%d %H:%M %Z}"
    count = f"{incident.batches} batches in a row" if incident.batches > 1 else "1 batch"
    return f"Incident {incident.id}: {count}, since {since}."


def lone_alert(outcome: Outcome) -> Alert | None:
    """Without a store there is no incident to remember, so every batch that does not pass is an alert."""
    result = outcome.result
    if result.passes:
        return None
    return Alert(
        monitor=outcome.monitor,
        kind=AlertKind.OPENED.value,
        severity=outcome.severity,
        title=messages.title(messages.headline(AlertKind.OPENED, result), outcome.monitor),
        body=messages.body(messages.evidence(result, outcome.batch_key)),
        thread=messages.thread_of(outcome.monitor, outcome.batch_key),
        batch_key=outcome.batch_key,
    )


def trial_alert(monitor: Monitor) -> Alert:
    return Alert(
        monitor=monitor.name,
        kind=AlertKind.TEST.value,
        severity=Severity.INFO.value,
        title=messages.title("Test", monitor.name),
        body="This monitor's alerts arrive here. Nothing has drifted.",
        thread=messages.thread_of(monitor.name, "test"),
    )
