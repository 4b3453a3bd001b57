"""Telling that batches which had passed have changed since."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict

import sqlalchemy as sa

from kmedrift import times
from kmedrift.alerts import Alert, AlertKind, Severity, messages
from kmedrift.monitor.incidents import paging
from kmedrift.monitor.outcome import Outcome
from kmedrift.store import incidents, outbox
from kmedrift.store.incidents import Incident

REWRITTEN, NOTED = "rewritten", "noted"


def tell_of_rewrite(
    connection: sa.Connection, outcomes: Sequence[Outcome], channels: Mapping[str, str | None]
) -> Alert:
    """Its incident has ended as it opens, since no later batch could end it. If all still pass, it is a warning."""
    first, last, now = outcomes[0], outcomes[-1], times.now()
    incident = Incident(
        monitor=last.monitor,
        kind=REWRITTEN,
        summary=first.result.reason,
        opened_at=now,
        batches=len(outcomes),
        first_batch_key=first.batch_key,
        first_batch_time=first.batch_time,
        last_batch_key=last.batch_key,
        last_batch_time=last.batch_time,
        announced=[REWRITTEN],
        resolved_at=now,
        resolution=NOTED,
    )
    incidents.save(connection, incident)
    is_mild = last.severity == Severity.CRITICAL and all(each.result.passes for each in outcomes)
    severity = Severity.WARNING.value if is_mild else last.severity
    lines = [f"Batch {each.batch_key}: {each.result.reason}" for each in outcomes[-messages.MAX_FINDINGS :]]
    alert = paging.incident_alert(incident, AlertKind.OPENED, severity, "History rewritten", lines, last.batch_key)
    outbox.add(connection, asdict(alert), channels, now)
    return alert
