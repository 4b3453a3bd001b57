"""A stored fixed reference: the version that holds at a batch's time."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from kmedrift.checks.context import Context
from kmedrift.monitor.outcome import Outcome
from kmedrift.monitor.references import snapshots
from kmedrift.monitor.references.versions import FIXED, in_force
from kmedrift.monitor.runs.comparison import Comparison
from kmedrift.reference.snapshot import Reference
from kmedrift.settings import FEWEST_PERIODS
from kmedrift.store import references
from kmedrift.store.references import ReferenceVersion
from kmedrift.store.timeline import Entry, Timeline


@dataclass(frozen=True)
class Stored:
    """A few promoted batches cannot show what is usual. If an earlier version could, later ones complete them."""

    version: ReferenceVersion
    rows: Reference
    is_completed: bool
    completion: list[Entry]


def recall(connection: sa.Connection, monitor: str, name: str, key: str, time: datetime) -> Stored | None:
    versions = references.find(connection, name, FIXED)
    version = in_force(versions, time)
    if version is None:
        return None
    lacking = FEWEST_PERIODS - (version.periods or 0)
    knew_usual = any((each.periods or 0) >= FEWEST_PERIODS for each in versions if each.version < version.version)
    is_completed = version.since is not None and lacking > 0 and knew_usual
    completion = []
    if is_completed:
        since = [(version.effective_from, None)]
        completion = Timeline(connection, monitor).samples(
            since, before=time, other_than=key, count=lacking, oldest=True
        )
    rows = snapshots.load(connection, [version.snapshot_id, *(entry.snapshot_id for entry in completion)])
    return Stored(version, rows, is_completed, completion)


def outcome_of(comparison: Comparison, stored: Stored) -> Outcome:
    version, completion = stored.version, stored.completion
    earlier = comparison.earlier_counts(since=version.since or version.effective_from)
    result = comparison.against(stored.rows, Context(earlier_counts=earlier, reference_grows=stored.is_completed))
    return comparison.outcome(
        result,
        reference_kind=FIXED,
        reference_name=version.name,
        reference_version=version.version,
        # Like an anchor, these are old batches that retention has to keep.
        anchor_from=completion[0].batch_time if completion else None,
        anchor_to=completion[-1].batch_time if completion else None,
    )
