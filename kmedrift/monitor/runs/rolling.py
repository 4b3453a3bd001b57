"""A rolling reference: the window of recent batches, the anchor that shows a slow ramp, and adoption of a new normal.

All three are worked out from the batches before the one in hand, so a backfill sees what held on its own date.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

import sqlalchemy as sa

from kmedrift.monitor.definition.monitor import Rolling
from kmedrift.monitor.incidents.paging import subjects
from kmedrift.monitor.outcome import Outcome
from kmedrift.monitor.references import snapshots
from kmedrift.monitor.references.versions import ROLLBACK, ROLLING, SAME_WEEKDAY, Normal, normal_at
from kmedrift.monitor.runs.comparison import Comparison
from kmedrift.reference.snapshot import Reference
from kmedrift.settings import FEWEST_PERIODS
from kmedrift.store import references, results
from kmedrift.store.timeline import Entry, Timeline
from kmedrift.verdicts import FindingKind, Status, Verdict

ANCHOR_BATCHES = 28
ANCHOR_RUN = 3  # a ramp lasts, so one odd batch against an old anchor is no alarm
_NEVER_NORMAL = {FindingKind.REPEATED_BATCH, FindingKind.REPEATED_KEYS}


@dataclass(frozen=True)
class PastBatches:
    entries: Sequence[Entry]
    rows: Reference

    @property
    def span(self) -> tuple[datetime, datetime]:
        return self.entries[0].batch_time, self.entries[-1].batch_time


@dataclass(frozen=True)
class Past:
    """What the store holds of the time before a batch."""

    version: int | None = None
    window: PastBatches | None = None
    anchor: PastBatches | None = None
    beyond_anchor: bool = False  # the batches just before this one all were
    drifting: PastBatches | None = None  # enough drifts in a row to become the new normal
    drifting_in: set[str] = field(default_factory=set)  # what all of those have in common


def recall(connection: sa.Connection, monitor: str, rolling: Rolling, key: str, time: datetime) -> Past:
    timeline = Timeline(connection, monitor)
    normal = normal_at(references.find(connection, monitor, ROLLING), time)
    weekday = time.weekday() if rolling.kind == SAME_WEEKDAY else None
    members = partial(timeline.samples, normal.held_in, normal.established_in, before=time, other_than=key)
    count = rolling.batches
    window = members(weekday=weekday, count=count)
    if weekday is not None and len(window) < FEWEST_PERIODS:
        # Waiting seven weeks for the weekday's own history would leave the monitor blind.
        weekday, count = None, Rolling().batches
        window = members(count=count)
    anchor: Sequence[Entry] = []
    if rolling.anchor and window:
        # A slow drift that was reported and has ended would otherwise page again each time it crossed the limit.
        start = normal.version.effective_from if normal.version else None
        reported = timeline.last_slow_drift((start, window[-1].batch_time))
        place = {"before": reported.batch_time} if reported else {"oldest": True}
        anchor = members(weekday=weekday, count=min(count, ANCHOR_BATCHES), **place)
        anchor = anchor if anchor and anchor[-1].batch_time < window[0].batch_time else []

    before = timeline.latest(2 * (rolling.adopt_after or ANCHOR_RUN), before=time)
    tested = [entry for entry in before if entry.batch_key != key and (entry.passes or entry.status == Status.DRIFT)]
    last_few = [entry for entry in tested if entry.passes or entry.beyond_anchor][-(ANCHOR_RUN - 1) :]
    drifting = _drifting(timeline, normal, tested, rolling.adopt_after, key, time)

    def batches(entries: Sequence[Entry]) -> PastBatches | None:
        return (
            PastBatches(entries, snapshots.load(connection, (each.snapshot_id for each in entries)))
            if entries
            else None
        )

    about = [_subjects(results.load(connection, entry.id)) for entry in drifting]
    return Past(
        version=normal.version.version if normal.version else None,
        window=batches(window),
        anchor=batches(anchor),
        beyond_anchor=len(last_few) == ANCHOR_RUN - 1 and all(entry.beyond_anchor for entry in last_few),
        drifting=batches(drifting),
        drifting_in=set.intersection(*about) if about else set(),
    )


def outcome_of(comparison: Comparison, past: Past, kind: str) -> Outcome:
    used = past.window
    result = comparison.against(used.rows if used else None)
    beyond_anchor = False
    if result.status == Status.OK and past.anchor:
        against_anchor = comparison.against(past.anchor.rows)
        beyond_anchor = against_anchor.status == Status.DRIFT
        if beyond_anchor and past.beyond_anchor:
            first, last = past.anchor.entries[0].batch_key, past.anchor.entries[-1].batch_key
            reason = f"A slow drift, seen against the anchor ({first} to {last}). {against_anchor.reason}"
            result = replace(against_anchor, reason=reason)

    adopts_since = None
    if result.status == Status.DRIFT and past.drifting and past.drifting_in & _subjects(result):
        against_new = comparison.against(past.drifting.rows)
        if against_new.status == Status.OK:
            used, adopts_since = past.drifting, past.drifting.span[0]
            count, first = len(used.entries) + 1, used.entries[0].batch_key
            reason = f"Adopted a new normal: the {count} batches since {first} differ alike and agree with each other."
            result = replace(against_new, reason=reason)

    reference_from, reference_to = used.span if used else (None, None)
    anchor_from, anchor_to = past.anchor.span if past.anchor else (None, None)
    return comparison.outcome(
        result,
        reference_kind=kind,
        reference_name=comparison.monitor.name,
        reference_version=past.version,
        reference_from=reference_from,
        reference_to=reference_to,
        anchor_from=anchor_from,
        anchor_to=anchor_to,
        beyond_anchor=beyond_anchor,
        adopts_since=adopts_since,
    )


def _drifting(
    timeline: Timeline, normal: Normal, tested: Sequence[Entry], needed: int | None, key: str, time: datetime
) -> Sequence[Entry]:
    run = tested[-needed:] if needed else []
    if len(run) != needed or not all(entry.status == Status.DRIFT and entry.snapshot_id for entry in run):
        return []
    start = normal.version.effective_from if normal.version else None
    if start and run[0].batch_time < start:
        return []
    # After a rollback, somebody has refused this change: nothing is adopted until the monitor has recovered.
    refused = normal.version is not None and normal.version.action == ROLLBACK
    return [] if refused and not timeline.samples([(start, None)], before=time, other_than=key, count=1) else run


def _subjects(result: Verdict) -> set[str]:
    if any(finding.kind in _NEVER_NORMAL for finding in result.findings):
        return set()
    return set().union(*map(subjects, result.findings)) or {"drift"}
