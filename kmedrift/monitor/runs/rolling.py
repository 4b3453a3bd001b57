"""A rolling reference: the window of recent batches, the anchor that shows a slow ramp, and adoption of a new normal.

All three are worked out from the batches before the one in hand, so a backfill sees what held on its own date.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

import sqlalchemy as sa

from kmedrift.checks import describe
from kmedrift.checks.context import Context
from kmedrift.checks.usual.hindsight import damage_among
from kmedrift.checks.usual.judging import RAMP_RUN
from kmedrift.checks.usual.rhythms import Rhythm
from kmedrift.monitor.definition.monitor import Monitor, Rolling
from kmedrift.monitor.outcome import Outcome
from kmedrift.monitor.references import snapshots
from kmedrift.monitor.references.versions import (
    ROLLBACK,
    ROLLING,
    SAME_WEEKDAY,
    Normal,
    normal_at,
)
from kmedrift.monitor.runs.comparison import Comparison
from kmedrift.monitor.runs.occasions import Occasions
from kmedrift.monitor.runs.remembering import (
    Remembered,
    ordinary,
    remembered,
    same_time_of_day,
    shared_change,
    still_counts,
    with_profiles,
)
from kmedrift.reference.profiles.cells import TABLE
from kmedrift.reference.profiles.profile import Past, Profile
from kmedrift.reference.snapshot import Reference
from kmedrift.settings import FEWEST_PERIODS
from kmedrift.store import incidents, references, results
from kmedrift.store.references import ReferenceVersion
from kmedrift.store.timeline import Entry, Timeline
from kmedrift.verdicts import Finding, Status, Verdict

ANCHOR_BATCHES = 28
_MIN_ANCHOR_SPAN = timedelta(hours=23)  # or the rest of each day would be a slow drift


@dataclass(frozen=True)
class Sampled:
    """Some batches, and the samples of those that a row-level test needs."""

    entries: Sequence[Entry]
    rows: Reference


@dataclass(frozen=True)
class Memory:
    """What the store holds of the time before a batch."""

    version: int | None = None
    versions: Sequence[ReferenceVersion] = ()
    window: Sampled | None = None
    profiles: Sequence[tuple[Remembered, Profile]] = ()  # of the anchor, the window and the drifts among them
    anchor: Sequence[Entry] = ()
    anchor_rows: Reference | None = None  # for a test that does not judge by profiles
    beyond_anchor: bool = False  # the batches just before this one all were
    drifting: Sampled | None = None  # enough drifts in a row to become the new normal
    shared: frozenset[str] = frozenset()  # what all of those have in common, and may be adopted

    @property
    def latest(self) -> Profile | None:
        return self.profiles[-1][1] if self.profiles else None


def recall(connection: sa.Connection, monitor: Monitor, rolling: Rolling, key: str, time: datetime) -> Memory:
    timeline, versions = Timeline(connection, monitor.name), references.find(connection, monitor.name, ROLLING)
    occasions = Occasions.up_to(time, monitor, connection)
    normal = ordinary(normal_at(versions, time), occasions)
    weekday = time.weekday() if rolling.kind == SAME_WEEKDAY else None
    members = partial(timeline.samples, normal.held_in, normal.established_in, before=time, other_than=key)
    count = rolling.batches
    window = members(weekday=weekday, count=count)
    if weekday is not None and len(window) < FEWEST_PERIODS:
        # Waiting seven weeks for the weekday's own history would leave the monitor blind.
        weekday, count = None, Rolling().batches
        window = members(count=count)
    if not window:
        return Memory(normal.version.version if normal.version else None, versions)
    anchor: Sequence[Entry] = []
    alike = same_time_of_day(time, window)
    if rolling.anchor:
        # A slow drift that was reported and has ended would otherwise page again each time it crossed the limit.
        start = normal.version.effective_from if normal.version else None
        reported = timeline.last_slow_drift((start, window[-1].batch_time))
        place = {"before": reported.batch_time} if reported else {"oldest": True}
        anchor = members(weekday=weekday, count=min(count, ANCHOR_BATCHES), **place)
        anchor = anchor if anchor and anchor[-1].batch_time < window[0].batch_time else []
        if alike and anchor and anchor[-1].batch_time - anchor[0].batch_time < _MIN_ANCHOR_SPAN:
            anchor = []

    before = timeline.latest(2 * (rolling.adopt_after or RAMP_RUN), before=time)
    tested = [entry for entry in before if entry.batch_key != key and (entry.passes or entry.status == Status.DRIFT)]
    tested = [entry for entry in tested if entry.batch_rows and not occasions.at(entry.batch_time)]
    last_few = [entry for entry in tested if entry.passes or entry.beyond_anchor][-(RAMP_RUN - 1) :]
    drifting = _drifting(timeline, normal, tested, rolling.adopt_after, key, time)
    shared = shared_change(results.findings_of(connection, [e.id for e in drifting]).values()) if drifting else None

    def rows_of(entries: Sequence[Entry]) -> Reference:
        return snapshots.load(
            connection, (each.snapshot_id for each in entries[-FEWEST_PERIODS * monitor.by_profile :])
        )

    batches = remembered(
        connection,
        timeline,
        versions,
        time,
        key,
        count=count,
        weekday=weekday,
        occasions=occasions,
        expected=incidents.labelled_results(connection, monitor.name, incidents.EXPECTED),
        also_at=alike,
    )
    return Memory(
        version=normal.version.version if normal.version else None,
        versions=versions,
        window=Sampled(window, rows_of(window)),
        profiles=with_profiles(connection, [*(Remembered(each, is_anchor=True) for each in anchor), *batches]),
        anchor=anchor,
        anchor_rows=rows_of(anchor) if anchor and not monitor.by_profile else None,
        beyond_anchor=len(last_few) == RAMP_RUN - 1 and all(entry.beyond_anchor for entry in last_few),
        drifting=Sampled(drifting, rows_of(drifting)) if shared else None,
        shared=shared or frozenset(),
    )


def outcome_of(comparison: Comparison, memory: Memory, kind: str) -> Outcome:
    used, hindsight = memory.window, _in_hindsight(comparison, memory)
    if hindsight:
        marked = [(replace(e, findings=hindsight.get(e.entry.batch_key, e.findings)), p) for e, p in memory.profiles]
        memory = replace(memory, profiles=marked)
    result = comparison.against(used.rows if used else None, _context(comparison, memory))
    beyond_anchor = bool(result.findings) and all(each.is_slow for each in result.findings)
    if result.status == Status.OK and memory.anchor_rows:
        against_anchor = comparison.against(memory.anchor_rows, Context())
        beyond_anchor = against_anchor.status == Status.DRIFT
        result = against_anchor if beyond_anchor and memory.beyond_anchor else result
    if beyond_anchor and result.status == Status.DRIFT:
        anchor = memory.anchor
        base = f"the anchor ({anchor[0].batch_key} to {anchor[-1].batch_key})" if anchor else "the earliest batches"
        result = replace(result, reason=f"A slow drift, seen against {base}. {result.reason}")
    adopts_since = None
    if result.status == Status.DRIFT and memory.drifting and (adopted := _adopted(comparison, memory, result)):
        result, used, adopts_since = adopted, memory.drifting, memory.drifting.entries[0].batch_time
    if hindsight:
        result = replace(result, reason=f"{result.reason} {describe.set_aside(hindsight)}")
    return comparison.outcome(
        result,
        hindsight=hindsight,
        reference_kind=kind,
        reference_name=comparison.monitor.name,
        reference_version=memory.version,
        reference_from=used.entries[0].batch_time if used else None,
        reference_to=used.entries[-1].batch_time if used else None,
        anchor_from=memory.anchor[0].batch_time if memory.anchor else None,
        anchor_to=memory.anchor[-1].batch_time if memory.anchor else None,
        beyond_anchor=beyond_anchor,
        adopts_since=adopts_since,
    )


def _in_hindsight(comparison: Comparison, memory: Memory) -> dict[str, list[Finding]]:
    """Once a warm-up is complete: the damage that each of its batches shows against the others, by the batch's key."""
    entries, monitor = memory.window.entries if memory.window else (), comparison.monitor
    is_warm = len(entries) == FEWEST_PERIODS and all(each.status == Status.INCONCLUSIVE for each in entries)
    if not (is_warm and monitor.by_profile):
        return {}
    warm_up = {each.entry.batch_key: Past(own) for each, own in memory.profiles if each.entry in entries}
    found = damage_among(list(warm_up.values()), monitor.settings.limit_scale) if len(warm_up) == len(entries) else []
    return {key: own for key, own in zip(warm_up, found, strict=False) if own}


def _context(comparison: Comparison, memory: Memory) -> Context:
    past = [each.as_past(profile, comparison.time) for each, profile in memory.profiles]
    return Context(past=past, earlier_counts=_counts(comparison, memory), earlier_effects=comparison.earlier_effects())


def _counts(comparison: Comparison, memory: Memory) -> list[Past]:
    """Row counts follow the calendar, so they come from all weekdays, and from further back if the window is short.

    An adopted count outdates those before it, but not among batches within a day: a few hours may be a weekend.
    """
    recent = [each for each, _ in memory.profiles if not each.is_anchor]
    counts = comparison.earlier_counts()
    counts = [each for each in counts if each.start and still_counts(each.start, memory.versions, comparison.time)]
    outdated = [each.entry.batch_time for each in recent if TABLE in each.outdated]
    if outdated and not Rhythm.of([*(each.start for each in counts), comparison.time]).is_within_days:
        counts = [each for each in counts if each.start and each.start > outdated[-1]]
    accepted = {each.entry.batch_time for each in recent if TABLE in each.accepted}
    return [Past(each.profile, each.start) if each.start in accepted else each for each in counts]


def _adopted(comparison: Comparison, memory: Memory, result: Verdict) -> Verdict | None:
    """The verdict, if the batch passes once the change that it shares with the drifts before it is taken as normal."""
    assert memory.drifting is not None
    run, shared = memory.drifting.entries, memory.shared & shared_change([result.findings])
    if not shared:
        return None
    profiles = [
        (replace(each, accepted=shared) if each.entry in run else replace(each, outdated=each.outdated | shared), own)
        for each, own in memory.profiles
    ]
    verdict = comparison.against(memory.drifting.rows, _context(comparison, replace(memory, profiles=profiles)))
    reason = (
        f"Adopted a new normal: the {len(run) + 1} batches since {run[0].batch_key} differ alike and agree with each "
        "other."
    )
    return replace(verdict, reason=reason) if verdict.status == Status.OK else None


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
