"""Every result that a batch has had, superseded or not."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, fields
from datetime import datetime

import sqlalchemy as sa

from kmedrift.store.schema import results


@dataclass(frozen=True)
class Reading:
    """What one run saw of a batch."""

    batch_key: str
    batch_rows: int
    fingerprint: str | None
    passes: bool


def readings(connection: sa.Connection, monitor: str, since: datetime) -> dict[str, list[Reading]]:
    """By batch key, in the order of the runs. A run that raised saw nothing."""
    query = sa.select(*(results.c[each.name] for each in fields(Reading))).order_by(results.c.id)
    query = query.where(results.c.monitor == monitor, results.c.batch_time >= since)
    found = defaultdict(list)
    for row in connection.execute(query.where(results.c.batch_rows.is_not(None))):
        found[row.batch_key].append(Reading(*row))
    return dict(found)
