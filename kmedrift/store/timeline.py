"""A monitor's current results, in the order of their batch times."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from itertools import starmap

import sqlalchemy as sa

from kmedrift.store.schema import results
from kmedrift.verdicts import Status

# From (inclusive) and until (exclusive); None leaves that end open.
Span = tuple[datetime | None, datetime | None]


@dataclass(frozen=True)
class Entry:
    """A batch's current result, without its kernels and findings."""

    id: int
    batch_key: str
    batch_time: datetime
    arrived_at: datetime
    status: str
    reason: str
    pvalue: float | None
    effect_size: float | None
    batch_rows: int | None
    passes: bool
    failing: bool
    beyond_anchor: bool
    incident_id: int | None
    snapshot_id: str | None
    digest: str
    failed_runs: int
    undated: bool
    run_id: str | None
    reference_from: datetime | None


_ENTRY = sa.select(*(results.c[each.name] for each in fields(Entry)))
_CURRENT = results.c.superseded_at.is_(None)
_SAMPLED = results.c.snapshot_id.is_not(None)
_ORDER = (results.c.batch_time, results.c.arrived_at)  # batches of the same time count in the order they arrived
_POSITION = sa.tuple_(*_ORDER)


class Timeline:
    """Every list it returns is oldest first."""

    def __init__(self, connection: sa.Connection, monitor: str) -> None:
        self._connection = connection
        self._own = _ENTRY.where(results.c.monitor == monitor)
        self._all = self._own.where(_CURRENT)
        # A batch whose rerun saw less of it is remembered by the earlier result, which is then no longer current.
        self._remembered = self._own.where(_SAMPLED)

    def find(self, batch_key: str) -> Entry | None:
        return next(iter(self._fetch(self._all.where(results.c.batch_key == batch_key))), None)

    def remembered(self, batch_key: str) -> Entry | None:
        """The result that holds the batch's sample."""
        return next(iter(self._fetch(self._remembered.where(results.c.batch_key == batch_key))), None)

    def latest_remembered(self, count: int) -> list[Entry]:
        return self._last(self._remembered, count)

    def latest(self, count: int, before: datetime | None = None) -> list[Entry]:
        return self._last(self._all.where(_within((None, before))), count)

    def remembered_in(self, span: Span) -> list[Entry]:
        return self._first(self._remembered.where(_within(span)), None)

    def with_content(self, fingerprint: str) -> list[Entry]:
        # Sorted here, or the database would walk the index of times instead of that of fingerprints.
        entries = self._fetch(self._own.where(results.c.fingerprint == fingerprint, _CURRENT | _SAMPLED))
        return sorted(entries, key=lambda entry: (entry.batch_time, entry.arrived_at))

    def around(self, entry: Entry) -> list[Entry]:
        """The failing entries on both sides of this one's place, what is there now, and the entry that ends them."""
        settled = self._all.where(~results.c.failing)
        query = self._all
        for start in self._last(settled.where(_position(entry) > _POSITION), 1):
            query = query.where(_position(start) < _POSITION)
        for end in self._first(settled.where(_position(entry) < _POSITION), 1):
            query = query.where(_position(end) >= _POSITION)
        return self._first(query, None)

    def samples(
        self,
        passed_in: Sequence[Span],
        drifted_in: Span | None = None,
        *,
        before: datetime,
        other_than: str,
        weekday: int | None = None,
        count: int,
        oldest: bool = False,
    ) -> list[Entry]:
        """The newest (or oldest) entries that have a row sample, and passed or drifted in the given spans of time."""
        wanted = results.c.passes & sa.or_(*map(_within, passed_in))
        if drifted_in:
            wanted |= (results.c.passes | (results.c.status == Status.DRIFT.value)) & _within(drifted_in)
        starts = [start for start, _ in [*passed_in, *([drifted_in] if drifted_in else [])]]
        earliest = None if None in starts else min(filter(None, starts))
        query = self._remembered.where(wanted, _within((earliest, before)), results.c.batch_key != other_than)
        if weekday is not None:
            query = query.where(results.c.weekday == weekday)
        return self._first(query, count) if oldest else self._last(query, count)

    def drifts(
        self,
        spans: Sequence[Span],
        *,
        since: datetime | None,
        before: datetime,
        other_than: str,
        weekday: int | None,
        count: int,
    ) -> list[Entry]:
        """The newest entries that have a sample and drifted in the given spans of time."""
        query = self._remembered.filter_by(
            status=Status.DRIFT.value, **({} if weekday is None else {"weekday": weekday})
        )
        is_other = results.c.batch_key != other_than
        return self._last(query.where(sa.or_(*map(_within, spans)), _within((since, before)), is_other), count)

    def last_slow_drift(self, span: Span) -> Entry | None:
        """The latest batch that drifted from the anchor, though not from the recent batches."""
        drifted = self._all.filter_by(beyond_anchor=True, status=Status.DRIFT.value)
        return next(iter(self._last(drifted.where(_within(span)), 1)), None)

    def reference_in_use(self) -> tuple[str | None, str | None]:
        """The kind and name of the reference of the newest batch that had one."""
        kind = results.c.reference_kind
        query = self._all.with_only_columns(kind, results.c.reference_name).where(kind.is_not(None))
        row = self._connection.execute(query.order_by(*map(sa.desc, _ORDER)).limit(1)).first()
        return (row.reference_kind, row.reference_name) if row else (None, None)

    def link(self, entries: Sequence[Entry], incident_id: int | None) -> None:
        moved = [{"moved": entry.id} for entry in entries if entry.incident_id != incident_id]
        if moved:
            update = results.update().where(results.c.id == sa.bindparam("moved")).values(incident_id=incident_id)
            self._connection.execute(update, moved)

    def settle(self, incident_id: int) -> None:
        """Let an incident that was closed by hand end here, so that the next drift opens another."""
        self._connection.execute(results.update().where(results.c.incident_id == incident_id).values(failing=False))

    def _first(self, query: sa.Select, count: int | None) -> list[Entry]:
        return self._fetch(query.order_by(*_ORDER).limit(count))

    def _last(self, query: sa.Select, count: int) -> list[Entry]:
        return self._fetch(query.order_by(*map(sa.desc, _ORDER)).limit(count))[::-1]

    def _fetch(self, query: sa.Select) -> list[Entry]:
        return list(starmap(Entry, self._connection.execute(query)))


def latest_judged_by(connection: sa.Connection, reference_name: str, kinds: Sequence[str]) -> datetime | None:
    """The time of the newest batch, of any monitor, that was tested against the reference of this name."""
    query = sa.select(sa.func.max(results.c.batch_time)).where(results.c.reference_kind.in_(kinds))
    return connection.scalar(query.where(results.c.reference_name == reference_name, results.c.superseded_at.is_(None)))


def _position(entry: Entry) -> sa.Tuple:
    return sa.tuple_(*(sa.literal(getattr(entry, column.name), column.type) for column in _ORDER))


def _within(span: Span) -> sa.ColumnElement[bool]:
    start, end = span
    time = results.c.batch_time
    return sa.and_(time >= start if start else sa.true(), time < end if end else sa.true())
