"""What a rolling reference remembers of earlier batches, and of which columns each may say what is usual."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import reduce
from itertools import takewhile

import sqlalchemy as sa

from kmedrift.monitor.references import snapshots
from kmedrift.monitor.references.versions import ADOPT, Normal, normal_at
from kmedrift.reference.profiles.cells import TABLE
from kmedrift.reference.profiles.profile import Past, Profile
from kmedrift.store import results
from kmedrift.store.references import ReferenceVersion
from kmedrift.store.timeline import Entry, Timeline
from kmedrift.verdicts import Finding, FindingKind, Status

# Such a batch is wrong as a whole.
_UNUSABLE = {FindingKind.REPEATED_BATCH, FindingKind.REPEATED_KEYS}
_NEVER_ADOPTED = {*_UNUSABLE, FindingKind.ROLE}


@dataclass(frozen=True)
class Remembered:
    """One earlier batch. `accepted` names what has since become normal of it, and `outdated` what no longer is."""

    entry: Entry
    findings: Sequence[Finding] = ()
    accepted: frozenset[str] = frozenset()
    outdated: frozenset[str] = frozenset()
    is_ongoing: bool = False  # whether no batch has passed since
    is_anchor: bool = False

    def as_past(self, profile: Profile, like: datetime) -> Past:
        """`like` gives the zone of its start."""
        reported = subjects(self.findings) - self.accepted
        damaged = subjects(each for each in self.findings if each.is_damage or each.unusualness is None) & reported
        ignored = self.outdated | (reported if self.is_ongoing else frozenset())
        return Past(profile, self.entry.batch_time.astimezone(like.tzinfo), reported, damaged, ignored, self.is_anchor)


def subjects(findings: Iterable[Finding]) -> frozenset[str]:
    return frozenset(name for each in findings for name in each.columns or [TABLE])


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
) -> list[Remembered]:
    """Up to `count` batches that passed, oldest first, and as many of those among them that drifted.

    An adoption changes what is normal of some columns only, so for the others the batches before it still count.
    """
    found: list[Remembered] = []
    outdated, until = frozenset[str](), time
    while count > 0:
        normal = normal_at(versions, until)
        options = {"before": until, "other_than": key, "weekday": weekday, "count": count}
        members = timeline.samples(normal.held_in, normal.established_in, **options)  # type: ignore[arg-type]
        since = members[0].batch_time if len(members) == count else None
        drifted = timeline.drifts(normal.held_in, since=since, **options)  # type: ignore[arg-type]
        entries = sorted({*members, *drifted}, key=lambda each: (each.batch_time, each.arrived_at))
        findings = results.findings_of(connection, [each.id for each in entries if each.status == Status.DRIFT])
        origin = next((each for each in versions if normal.version and each.version == normal.version.origin), None)
        founders = [each for each in members if _founded(each, normal) and each.id in findings]
        is_adopted = origin is not None and origin.action == ADOPT
        accepted = _accepted(founders, findings, is_adopted)
        found[:0] = [
            Remembered(each, findings.get(each.id, ()), accepted if each in founders else frozenset(), outdated)
            for each in entries
            if not any(finding.kind in _UNUSABLE for finding in findings.get(each.id, ()))
        ]
        if not (is_adopted and origin and origin.since and accepted):
            break
        outdated, until, count = outdated | accepted, origin.since, count - len(members)
    ongoing = {each.entry for each in takewhile(lambda each: not each.entry.passes, reversed(found))}
    return [Remembered(**{**vars(each), "is_ongoing": each.entry in ongoing}) for each in found]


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
