"""The row counts of a monitor's earlier batches, from which that of the next is forecast."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from itertools import takewhile

import sqlalchemy as sa

from kmedrift.checks.usual.rhythms import Rhythm
from kmedrift.monitor.definition.monitor import Monitor
from kmedrift.monitor.runs.remembering import subjects
from kmedrift.periods import DAY, WEEK
from kmedrift.reference.profiles.cells import TABLE
from kmedrift.reference.profiles.profile import Past, Profile
from kmedrift.store import incidents, reruns, results
from kmedrift.store.timeline import Entry, Timeline
from kmedrift.verdicts import Status

_LATEST, _MAX_LATEST, _WEEKS, _MAX_ENTRIES = 64, 200, timedelta(weeks=5), 4000
_SLOTS_BEFORE = 3  # which show the level of the hours just before the batch's
_OF_TABLE, _NOTHING = frozenset([TABLE]), frozenset[str]()


def earlier_entries(connection: sa.Connection, monitor: str, key: str, time: datetime) -> list[Entry]:
    """The latest ones and, of batches within a day, those of five weeks."""
    timeline = Timeline(connection, monitor)
    entries = timeline.latest(2 * _LATEST, before=time)
    if len(entries) == 2 * _LATEST and entries[0].batch_time > time - _WEEKS:
        entries = [each for each in timeline.latest(_MAX_ENTRIES, before=time) if each.batch_time >= time - _WEEKS]
    return [each for each in entries if each.batch_key != key]


def row_counts(
    connection: sa.Connection,
    monitor: Monitor,
    entries: Sequence[Entry],
    time: datetime,
    is_special: Callable[[datetime], object],
) -> list[Past]:
    """The latest and, of batches within a day, those around this time of day. A special one only keeps its place.

    Under `recheck`, a batch counts as it was when it first passed, since the one in hand has yet to get its late rows.
    """
    entries = [each for each in entries if each.batch_rows is not None]
    starts = [each.batch_time.astimezone(time.tzinfo) for each in entries]
    rhythm, special = Rhythm.of([*starts, time]), [bool(is_special(each)) for each in starts]
    is_near = rhythm.near_the_last(_SLOTS_BEFORE) & rhythm.is_within_days
    ordinary = [at for at, each in enumerate(special) if not each]
    count = min(max(round((WEEK + DAY) / rhythm.gap), _LATEST), _MAX_LATEST) if rhythm.is_within_days else _LATEST
    kept = [at for at in range(len(entries)) if is_near[at] or (ordinary and at >= ordinary[-count:][0])]
    if rhythm.is_within_days:
        kept = [at for at in kept if not special[at]]

    failed = [entries[at] for at in kept if not entries[at].passes]
    findings = results.findings_of(connection, [each.id for each in failed if each.status == Status.DRIFT])
    odd = {each.id for each in failed if not each.batch_rows or TABLE in subjects(findings.get(each.id, ()))}
    expected = odd & incidents.labelled_results(connection, monitor.name, incidents.EXPECTED) if odd else set()
    unusual = odd - expected
    ongoing = set(takewhile(lambda at: special[at] or entries[at].id in unusual, reversed(kept)))
    readings = reruns.readings(connection, monitor.name, starts[kept[0]]) if monitor.recheck and kept else {}

    def past(at: int) -> Past:
        entry = entries[at]
        first = next((each for each in readings.get(entry.batch_key, ()) if each.passes), entry)
        return Past(
            Profile(first.batch_rows or 0),
            starts[at],
            reported=_OF_TABLE if entry.id in unusual else _NOTHING,
            ignored=_OF_TABLE if special[at] or at in ongoing else _NOTHING,
            expected=_OF_TABLE if entry.id in expected else _NOTHING,
        )

    return list(map(past, kept))
