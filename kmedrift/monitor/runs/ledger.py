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
from kmedrift.monitor.incidents.reconciling import ADOPTED, CORRECTED, MIN_FAILED_RUNS, RECOVERED, reconcile
from kmedrift.monitor.outcome import Outcome, Receipt
from kmedrift.monitor.references.versions import add_adoption
from kmedrift.monitor.runs import precedence
from kmedrift.store import Store, incidents, monitors, outbox, references, results
from kmedrift.store.incidents import Incident
from kmedrift.store.timeline import Entry, Timeline

_STORED_AS_THEY_ARE = (
    *("monitor", "batch_key", "batch_time", "fingerprint", "reference_kind", "reference_name", "reference_version"),
    *("reference_from", "reference_to", "anchor_from", "anchor_to", "beyond_anchor", "undated"),
)


def write(
    store: Store, outcome: Outcome, channels: Sequence[Channel], backfill: bool, origin: Mapping[str, str]
) -> Receipt:
    if not store.is_scratch:
        outcome = replace(outcome, artifacts=outcome.all_artifacts())  # before the lock
    if outcome.batch_key == origin.get("run_id"):  # Airflow names a batch by its run when that has no date
        outcome = replace(outcome, undated=True)
    with store.write(outcome.monitor) as connection:
        now = times.now()
        timeline = Timeline(connection, outcome.monitor)
        earlier, latest = timeline.find(outcome.batch_key), timeline.latest(precedence.MAX_BY_HAND + 1)
        if earlier and earlier.batch_time == outcome.batch_time:
            outcome = replace(outcome, undated=earlier.undated)
        digest, failed_runs = _digest(outcome), _failed_runs(outcome, earlier, origin.get("run_id"))
        is_retry = earlier is not None and earlier.digest == digest
        by_hand = [] if backfill or is_retry else precedence.overtaken(outcome, latest)
        backfill = backfill or (not by_hand and precedence.is_behind(outcome, earlier, latest))
        columns = {"backfill": backfill, "digest": digest, "failed_runs": failed_runs, **origin}
        if earlier and precedence.stands(earlier, outcome.result, backfill):
            result_id = results.find_same(connection, outcome.monitor, outcome.batch_time, digest) or _insert(
                connection, replace(outcome, sample=None), now, arrived_at=now, superseded_at=now, **columns
            )
            return Receipt(outcome=outcome, result_id=result_id, backfill=backfill)
        state = monitors.get(connection, outcome.monitor)
        state.severity, state.dag_id = outcome.severity, origin.get("dag_id", state.dag_id)
        state.timezone = outcome.timezone or state.timezone
        locators = {channel.name: channel.locator for channel in channels}
        state.channels = locators or state.channels  # a run by hand, without channels, must not disarm the watchdog

        ended = []
        if earlier is None or not is_retry:
            ended = _add_result(connection, outcome, earlier, by_hand, now, **columns)
            state.last_run_at = now
            if not backfill:
                ended += silence.heard_from(connection, state, outcome.silent_after, now)
        elif failed_runs != earlier.failed_runs and not backfill:
            results.count_failure(connection, earlier.id, failed_runs, origin.get("run_id"))
            reconcile(connection, outcome.monitor, earlier, now)
        alerts = []
        for incident in ended:
            alerts += tell_of_end(connection, state, incident, _explain_end(incident, outcome), outcome.batch_key)

        entry = timeline.find(outcome.batch_key)
        assert entry is not None
        if entry.failing and entry.incident_id is not None and not backfill:
            alerts += _page(connection, incidents.get(connection, entry.incident_id), outcome, entry.id, locators, now)
        monitors.save(connection, state)
    return Receipt(
        outcome=outcome, result_id=entry.id, incident_id=entry.incident_id, backfill=backfill, alerts=tuple(alerts)
    )


def _failed_runs(outcome: Outcome, earlier: Entry | None, run_id: str | None) -> int:
    """Since the batch passed: those of one that never did are its retries. One Airflow run counts once."""
    if earlier is None or not (earlier.passes or earlier.failed_runs) or not precedence.is_untested(outcome.result):
        return 0
    return max(earlier.failed_runs + (run_id is None or run_id != earlier.run_id), 1)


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
    connection: sa.Connection,
    outcome: Outcome,
    earlier: Entry | None,
    by_hand: Sequence[Entry],
    now: datetime,
    **columns: object,
) -> list[Incident]:
    """Returns the incidents that it ends."""
    ended = []
    timeline = Timeline(connection, outcome.monitor)
    if remembered := timeline.remembered(outcome.batch_key):
        if outcome.sample is None or precedence.saw_less(outcome.result, remembered):
            outcome = replace(outcome, sample=None)
        else:
            results.forget(connection, remembered.id)
    for entry in by_hand:
        results.supersede(connection, entry.id, now)
        results.forget(connection, entry.id)
    replaces = earlier if earlier and earlier.batch_time == outcome.batch_time else None
    if earlier:
        results.supersede(connection, earlier.id, now)
        if not replaces:  # the batch has moved, and leaves a gap
            ended += reconcile(connection, outcome.monitor, earlier, now, CORRECTED)
    # What a run by hand found goes on in its incident, so that nobody is paged twice.
    leaving = [*reversed(by_hand), *filter(None, [replaces])]
    was_failing = replaces is not None and replaces.failing
    incident_id = next((each.incident_id for each in leaving if each.failing and not outcome.result.passes), None)
    _insert(
        connection, outcome, now, arrived_at=earlier.arrived_at if earlier else now, incident_id=incident_id, **columns
    )
    for key, findings in outcome.hindsight.items():
        if judged := timeline.remembered(key):
            results.replace_findings(connection, judged.id, findings)
    if outcome.adopts_since:
        add_adoption(connection, outcome, now)
    place = replaces or timeline.find(outcome.batch_key)
    assert place is not None
    resolution = ADOPTED if outcome.adopts_since else CORRECTED if was_failing else RECOVERED
    return ended + reconcile(connection, outcome.monitor, place, now, resolution, by_hand)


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
    connection: sa.Connection,
    incident: Incident,
    outcome: Outcome,
    result_id: int,
    locators: Mapping[str, str | None],
    now: datetime,
) -> list[Alert]:
    last_two = Timeline(connection, outcome.monitor).latest(2)
    untested = [entry for entry in last_two if entry.failing and precedence.is_untested(entry)]
    twice_untested = len(untested) == 2 or last_two[-1].failed_runs >= MIN_FAILED_RUNS
    alert = paging.announce(incident, outcome, result_id, twice_untested, now)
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
