"""What reports and the web page read: a monitor's batches with the figures that a timeline shows, and their origin."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from datetime import datetime

import sqlalchemy as sa

from kmedrift.store.schema import incidents, results

_CURRENT = results.c.superseded_at.is_(None)
_ORDER = (results.c.batch_time, results.c.arrived_at)


def batches(
    connection: sa.Connection, monitor: str, count: int, *, until: datetime | None = None, after: datetime | None = None
) -> Sequence[sa.Row]:
    """The rows of current results, oldest first: the first ones `after` a time, or else the last ones `until` one."""
    query = results.select().where(results.c.monitor == monitor, _CURRENT).limit(count)
    if after is not None:
        return connection.execute(query.where(results.c.batch_time > after).order_by(*_ORDER)).all()
    if until is not None:
        query = query.where(results.c.batch_time <= until)
    return connection.execute(query.order_by(*map(sa.desc, _ORDER))).all()[::-1]


def batch(connection: sa.Connection, monitor: str, key: str, result_id: int | None = None) -> sa.Row | None:
    """The row of a batch's current result or, by its id, of one that may have been superseded."""
    which = _CURRENT if result_id is None else results.c.id == result_id
    query = results.select().where(results.c.monitor == monitor, results.c.batch_key == key, which)
    return connection.execute(query).first()


def dags_of(connection: sa.Connection, monitor: str) -> set[str]:
    """The DAGs that have stored a result under this monitor's name."""
    query = sa.select(results.c.dag_id).where(results.c.monitor == monitor, results.c.dag_id.is_not(None)).distinct()
    return set(connection.scalars(query))


def batch_key(connection: sa.Connection, monitor: str, result_id: int) -> str | None:
    return connection.scalar(sa.select(results.c.batch_key).filter_by(monitor=monitor, id=result_id))


def first_results(connection: sa.Connection, incident_ids: Collection[int]) -> dict[int, int]:
    """For each incident, the latest result of its first batch that was part of it, whether or not it is current."""
    is_first = (results.c.incident_id == incidents.c.id) & (results.c.batch_key == incidents.c.first_batch_key)
    query = sa.select(incidents.c.id, sa.func.max(results.c.id)).join_from(incidents, results, is_first)
    query = query.where(incidents.c.id.in_(incident_ids), ~results.c.passes).group_by(incidents.c.id)
    return dict(connection.execute(query).all())


def sharing_reference(connection: sa.Connection, monitor: str) -> set[str]:
    """The monitors that have been tested against a stored reference that this one has."""
    own = sa.select(results.c.reference_name).where(results.c.monitor == monitor).correlate(None)
    return set(connection.scalars(sa.select(results.c.monitor).where(results.c.reference_name.in_(own)).distinct()))
