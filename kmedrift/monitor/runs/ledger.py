"""The one transaction that records an outcome: its result, its effect on incidents, and the alerts that follow."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from datetime import datetime

import sqlalchemy as sa

from kmedrift import times
from kmedrift.alerts import Alert, Channel
from kmedrift.monitor.incidents import paging, silence
from kmedrift.monitor.incidents.on_call import tell_of_end
from kmedrift.monitor.incidents.reconciling import ADOPTED, CORRECTED, RECOVERED, reconcile
from kmedrift.monitor.outcome import Outcome, Receipt
from kmedrift.monitor.references.versions import add_adoption
from kmedrift.store import Store, incidents, monitors, outbox, references, results
from kmedrift.store.incidents import Incident
from kmedrift.store.timeline import Entry, Timeline
from kmedrift.verdicts import Status

_STORED_AS_THEY_ARE = (
    *("monitor", "batch_key", "batch_time", "fingerprint", "reference_kind", "reference_name", "reference_version"),
    *("reference_from", "reference_to", "anchor_from", "anchor_to", "beyond_anchor"),
)


def write(
    store: Store, outcome: Outcome, channels: Sequence[Channel], backfill: bool, origin: Mapping[str, str]
) -> Receipt:
    outcome = replace(outcome, artifacts=outcome.all_artifacts())  # before the lock
    with store.write(outcome.monitor) as connection:
        now = times.now()
        timeline = Timeline(connection, outcome.monitor)
        earlier = timeline.find(outcome.batch_key)
        backfill = backfill or _is_behind(outcome, earlier, timeline)
        digest = _digest(outcome)
        columns = {"backfill": backfill, "digest": digest, **origin}
        if earlier and earlier.status != Status.ERROR and outcome.result.status == Status.ERROR:
            # Clearing an old task whose file is gone must not cost the batch its verdict and its sample.
            result_id = results.find_same(connection, outcome.monitor, outcome.batch_time, digest)
            result_id = result_id or _insert(connection, outcome, now, arrived_at=now, superseded_at=now, **columns)
            return Receipt(outcome=outcome, result_id=result_id, backfill=backfill)
        state = monitors.get(connection, outcome.monitor)
        state.severity, state.dag_id = outcome.severity, origin.get("dag_id", state.dag_id)
        locators = {channel.name: channel.locator for channel in channels}
        state.channels = locators or state.channels  # a run by hand, without channels, must not disarm the watchdog

        alerts = []
        if earlier is None or earlier.digest != digest:
            ended = _add_result(connection, outcome, earlier, now, **columns)
            state.last_run_at = now
            if not backfill:
                ended += silence.heard_from(connection, state, outcome.silent_after, now)
            for incident in ended:
                alerts += tell_of_end(connection, state, incident, _explain_end(incident, outcome), outcome.batch_key)

        entry = timeline.find(outcome.batch_key)
        assert entry is not None
        if entry.failing and entry.incident_id is not None and not backfill:
            alerts += _page(connection, incidents.get(connection, entry.incident_id), outcome, locators, now)
        monitors.save(connection, state)
    return Receipt(
        outcome=outcome, result_id=entry.id, incident_id=entry.incident_id, backfill=backfill, alerts=tuple(alerts)
    )


def _is_behind(outcome: Outcome, earlier: Entry | None, timeline: Timeline) -> bool:
    others = [entry for entry in timeline.latest(2) if entry != earlier]
    if not others:
        return False
    newest = others[-1]
    if newest.batch_time == outcome.batch_time and earlier is not None:
        return newest.arrived_at > earlier.arrived_at
    return newest.batch_time > outcome.batch_time


def _digest(outcome: Outcome) -> str:
    content = [
        outcome.result.to_dict(),
        outcome.batch_key,
        outcome.batch_time.timestamp(),
        outcome.fingerprint,
        bool(outcome.sample),
    ]
    return hashlib.sha256(json.dumps([*content, outcome.reference_version], sort_keys=True).encode()).hexdigest()[:32]


def _add_result(
    connection: sa.Connection, outcome: Outcome, earlier: Entry | None, now: datetime, **columns: object
) -> list[Incident]:
    """Returns the incidents that it ends."""
    ended = []
    replaces = earlier if earlier and earlier.batch_time == outcome.batch_time else None
    if earlier:
        results.supersede(connection, earlier.id, now)
        if not replaces:  # the batch has moved, and leaves a gap
            ended += reconcile(connection, outcome.monitor, earlier, now, CORRECTED)
    was_failing = replaces is not None and replaces.failing
    incident_id = replaces.incident_id if replaces and was_failing and not outcome.result.passes else None
    _insert(
        connection, outcome, now, arrived_at=earlier.arrived_at if earlier else now, incident_id=incident_id, **columns
    )
    if outcome.adopts_since:
        add_adoption(connection, outcome, now)
    place = replaces or Timeline(connection, outcome.monitor).find(outcome.batch_key)
    assert place is not None
    resolution = ADOPTED if outcome.adopts_since else CORRECTED if was_failing else RECOVERED
    return ended + reconcile(connection, outcome.monitor, place, now, resolution)


def _insert(connection: sa.Connection, outcome: Outcome, now: datetime, **columns: object) -> int:
    return results.add(
        connection,
        outcome.result,
        outcome.artifacts,
        **{name: getattr(outcome, name) for name in _STORED_AS_THEY_ARE},
        **columns,
        weekday=outcome.batch_time.weekday(),
        recorded_at=now,
        snapshot_id=outcome.sample and references.add_snapshot(connection, outcome.sample),
    )


def _page(
    connection: sa.Connection, incident: Incident, outcome: Outcome, locators: Mapping[str, str | None], now: datetime
) -> list[Alert]:
    last_two = Timeline(connection, outcome.monitor).latest(2)
    twice_untested = sum(entry.failing and entry.status != Status.DRIFT for entry in last_two) == 2
    alert = paging.announce(incident, outcome, twice_untested, now)
    if alert is None:
        if incident.announced:
            outbox.catch_up(connection, incident.id, locators)
        return []
    incidents.save(connection, incident)
    outbox.add(connection, asdict(alert), locators, now)
    return [alert]


def _explain_end(incident: Incident, outcome: Outcome) -> str:
    if incident.kind == silence.SILENT:
        return f"The monitor runs again, with batch {outcome.batch_key}."
    rerun = " was corrected" if incident.resolution == CORRECTED else ""
    return f"Batch {outcome.batch_key}{rerun}: {outcome.result.reason}"
