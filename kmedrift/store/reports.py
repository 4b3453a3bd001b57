"""What reports and the web page read: a monitor's batches with the figures that a timeline shows, and their origin."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from kmedrift.store.schema import results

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
