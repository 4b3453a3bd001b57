"""Which version of a reference holds at a time, and which batches a rolling one may be made of."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

import sqlalchemy as sa

from kmedrift.monitor.outcome import Outcome
from kmedrift.store import references
from kmedrift.store.references import ReferenceVersion
from kmedrift.store.timeline import Span
from kmedrift.times import format_time

FIXED, ROLLING, SAME_WEEKDAY = "fixed", "rolling", "same_weekday"
CREATE, PROMOTE, ADOPT, ROLLBACK = "create", "promote", "adopt", "rollback"
FIRST_NORMAL = 0  # the version of a rolling reference before anything was adopted or promoted


@dataclass(frozen=True)
class Normal:
    """A rolling reference draws on the batches that passed while its normal held, and on those that established it."""

    version: ReferenceVersion | None
    held_in: list[Span]
    established_in: Span | None


def just_after(moment: datetime) -> datetime:
    """A version that holds from here leaves the batch at `moment` with the reference that it had."""
    return moment + timedelta(microseconds=1)


def in_force(versions: Sequence[ReferenceVersion], time: datetime) -> ReferenceVersion | None:
    """`versions` are in the order they take effect."""
    return next(
        (each for each in reversed(versions) if each.effective_from is None or each.effective_from <= time), None
    )


def normal_at(versions: Sequence[ReferenceVersion], time: datetime) -> Normal:
    version = in_force(versions, time)
    origin = version.origin if version else FIRST_NORMAL
    origins = [FIRST_NORMAL, *(each.origin for each in versions)]
    spans = pairwise([None, *(each.effective_from for each in versions), None])
    established_in = next(((each.since, each.effective_from) for each in versions if each.version == origin), None)
    return Normal(version, [span for span, each in zip(spans, origins, strict=True) if each == origin], established_in)


def add_adoption(connection: sa.Connection, outcome: Outcome, now: datetime) -> None:
    assert outcome.adopts_since is not None
    effective_from = just_after(outcome.batch_time)
    if any(each.effective_from == effective_from for each in references.find(connection, outcome.monitor, ROLLING)):
        return  # a rerun
    draft = ReferenceVersion(
        name=outcome.monitor,
        kind=ROLLING,
        action=ADOPT,
        effective_from=effective_from,
        since=outcome.adopts_since,
        created_at=now,
        created_by="kmedrift",
        reason=f"the batches since {format_time(outcome.adopts_since)} differ alike and agree with each other",
    )
    references.add(connection, draft)
