"""What a rolling reference remembers of earlier batches, and of which columns each may say what is usual."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import reduce
from itertools import takewhile
from typing import Any

import sqlalchemy as sa

from kmedrift.checks.usual.rhythms import Rhythm
from kmedrift.monitor.definition.monitor import MAX_BATCHES
from kmedrift.monitor.references import snapshots
from kmedrift.monitor.references.versions import ADOPT, FIRST_NORMAL, PROMOTE, Normal, in_force, normal_at
from kmedrift.monitor.runs.occasions import Occasions
from kmedrift.reference.profiles.cells import TABLE
from kmedrift.reference.profiles.profile import Past, Profile
from kmedrift.settings import FEWEST_PERIODS
from kmedrift.store import results
from kmedrift.store.references import ReferenceVersion
from kmedrift.store.timeline import Entry, Span, Timeline
from kmedrift.verdicts import Finding, FindingKind, Status

# Such a batch is wrong as a whole.
_UNUSABLE = {FindingKind.REPEATED_BATCH, FindingKind.REPEATED_KEYS}
_NEVER_ADOPTED = {*_UNUSABLE, FindingKind.ROLE}
_DAYS_AGO = (*range(1, 9), 14, 21, 28)


@dataclass(frozen=True)
class Remembered:
    """One earlier batch. `accepted` names what has since become normal of it, and `outdated` what no longer is."""

    entry: Entry
    findings: Sequence[Finding] = ()
    accepted: frozenset[str] = frozenset()
    outdated: frozenset[str] = frozenset()
    is_ongoing: bool = False  # whether no batch has passed since
    is_anchor: bool = False
    is_expected: bool = False  # a person has labelled its incident so

    def as_past(self, profile: Profile, like: datetime) -> Past:
        """`like` gives the zone of its start."""
        expected = subjects(self.findings) if self.is_expected else frozenset()
        reported = subjects(self.findings) - self.accepted - expected
        damaged = subjects(each for each in self.findings if each.is_damage or each.unusualness is None) & reported
        ignored = self.outdated | (reported if self.is_ongoing else frozenset())
        start = self.entry.batch_time.astimezone(like.tzinfo)
        return Past(profile, start, reported, damaged, ignored, self.is_anchor, expected - ignored)


def subjects(findings: Iterable[Finding]) -> frozenset[str]:
    """The column of a row count only says where rows are missing."""
    own = ((*each.columns, TABLE) if each.kind is FindingKind.ROW_COUNT else each.columns for each in findings)
    return frozenset(name for columns in own for name in columns or [TABLE])


def shared_change(findings: Iterable[Sequence[Finding]]) -> frozenset[str]:
    """The columns that all these batches report, and in none as something that only a person may accept."""

    def adoptable(own: Sequence[Finding]) -> frozenset[str]:
        if any(each.kind in _UNUSABLE for each in own):
            return frozenset()
        return subjects(own) - subjects(each for each in own if each.is_damage or each.kind in _NEVER_ADOPTED)

    return reduce(frozenset.intersection, map(adoptable, findings))


def remembered(
    connection: sa.Connection,
    timeline: Timeline,
    versions: Sequence[ReferenceVersion],
    time: datetime,
    key: str,
    *,
    count: int,
    weekday: int | None,
    occasions: Occasions,
    expected: Collection[int],
    also_at: Sequence[Span] = (),
) -> list[Remembered]:
    """Up to `count` batches that passed, oldest first, and as many of those among them that drifted.

    Those of `occasions` are left out. Older ones are added if they are `expected`, or in the spans `also_at`.
    An adoption changes what is normal of some columns only, so for the others the batches before it still count.
    """
    found: list[Remembered] = []
    outdated, until = frozenset[str](), time
    while count > 0:
        normal = ordinary(normal_at(versions, until), occasions)
        options: dict[str, Any] = {"before": until, "other_than": key, "weekday": weekday, "count": count}
        members = timeline.samples(normal.held_in, normal.established_in, **options)
        since = members[0].batch_time if len(members) == count else None
        drifted = timeline.drifts(normal.held_in, since=since, **options)
        entries = sorted({*members, *drifted}, key=lambda each: (each.batch_time, each.arrived_at))
        findings = results.findings_of(connection, [each.id for each in entries if each.status != Status.OK])
        origin = next((each for each in versions if normal.version and each.version == normal.version.origin), None)
        founders = [each for each in members if _founded(each, normal) and findings.get(each.id)]
        is_adopted = origin is not None and origin.action == ADOPT
        accepted = _accepted(founders, findings, is_adopted)
        found[:0] = [
            Remembered(each, findings.get(each.id, ()), accepted if each in founders else frozenset(), outdated)
            for each in entries
        ]
        if not (is_adopted and origin and origin.since and accepted):
            break
        # What a few hours have in common may be just their time of day, so the batches before them stay usual.
        outdated, until, count = outdated if also_at else outdated | accepted, origin.since, count - len(members)
    options = {"before": found[0].entry.batch_time if found else time, "other_than": key, "weekday": weekday}
    older = timeline.drifts([(None, None)], since=None, count=MAX_BATCHES, **options) if expected else []
    older = [each for each in older if each.id in expected][-FEWEST_PERIODS:]
    if also_at:
        older += timeline.samples(also_at, count=len(also_at), **options)
        older += timeline.drifts(also_at, since=None, count=len(also_at), **options)
    older = [each for each in set(older) if still_counts(each.batch_time, versions, time)]
    older = sorted((each for each in older if not occasions.at(each.batch_time)), key=lambda each: each.batch_time)
    findings = results.findings_of(connection, [each.id for each in older if each.status == Status.DRIFT])
    found[:0] = [Remembered(each, findings.get(each.id, ()), outdated=outdated) for each in older]
    found = [each for each in found if not any(finding.kind in _UNUSABLE for finding in each.findings)]
    ongoing = {each.entry for each in takewhile(lambda each: not each.entry.passes, reversed(found))}
    return [replace(each, is_ongoing=each.entry in ongoing, is_expected=each.entry.id in expected) for each in found]


def still_counts(start: datetime, versions: Sequence[ReferenceVersion], time: datetime) -> bool:
    """Whether, by `time`, no person has promoted a later normal than that of the batch at `start`, or refused it."""
    own, present = ((held and held.origin) or FIRST_NORMAL for held in (in_force(versions, at) for at in (start, time)))
    promoted = [each.since for each in versions if each.action == PROMOTE and each.version <= present and each.since]
    return own <= present and (not promoted or start >= promoted[-1])


def ordinary(normal: Normal, occasions: Occasions) -> Normal:
    """Batches that a person promoted count, whatever their days."""
    return replace(normal, held_in=occasions.cut_from(normal.held_in))


def same_time_of_day(time: datetime, latest: Sequence[Entry]) -> list[Span]:
    """For batches within a day, of which a window holds only a day or two: this time on earlier days and weekdays."""
    rhythm = Rhythm.of([*(each.batch_time.astimezone(time.tzinfo) for each in latest), time])
    half = timedelta(seconds=rhythm.gap / 2)
    moments = [time - timedelta(days) for days in _DAYS_AGO] if rhythm.is_within_days else []
    return [(each - half, each + half) for each in moments]


def with_profiles(connection: sa.Connection, batches: Sequence[Remembered]) -> list[tuple[Remembered, Profile]]:
    profiles = snapshots.profiles(connection, (each.entry.snapshot_id for each in batches))
    return [(each, profiles[each.entry.snapshot_id]) for each in batches if each.entry.snapshot_id in profiles]


def _founded(entry: Entry, normal: Normal) -> bool:
    first, end = normal.established_in or (None, None)
    return first is not None and end is not None and first <= entry.batch_time < end


def _accepted(founders: Sequence[Entry], findings: Mapping[int, Sequence[Finding]], is_adopted: bool) -> frozenset[str]:
    """A person accepts all that the batches show."""
    own = [findings[each.id] for each in founders]
    everything = subjects(finding for each in own for finding in each)
    return (shared_change(own) or everything) if is_adopted and own else everything
