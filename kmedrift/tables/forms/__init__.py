"""How a column whose values move on with time is compared: by those of its aspects that do not."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from kmedrift.settings import Role
from kmedrift.tables.columns import Column, Levels, Numbers, Table, Times
from kmedrift.tables.forms.calendars import CalendarPlan
from kmedrift.tables.forms.identifiers import NumericIdentifierPlan, TextPlan
from kmedrift.tables.forms.timestamps import timestamp_plans

# From a column and its table, as `Schema.read` gave them, to the column that is tested. It treats both sides alike.
Plan = Callable[[Column, Table], Column]


def plans_for(roles: Mapping[str, Role], reference: Table, batch: Table, clock: str | None = None) -> dict[str, Plan]:
    """The reference says which aspects are steady. The batch only says which span of time it covers."""
    times = {name: old for name, old in reference.items() if isinstance(old, Times) and not old.missing().all()}
    plans: dict[str, Plan] = dict(timestamp_plans(times, batch, clock))
    for name, old in reference.items():
        if not isinstance(old, Numbers | Levels) or old.missing().all():
            continue
        if roles[name] is Role.CALENDAR and (plan := CalendarPlan.fit(name, old, times)):
            plans[name] = plan
        elif roles[name] in (Role.TEXT, Role.IDENTIFIER) and isinstance(old, Levels):
            plans[name] = TextPlan.fit(old, is_free=roles[name] is Role.TEXT)
        elif roles[name] is Role.IDENTIFIER and isinstance(old, Numbers) and _is_mostly_whole(old):
            plans[name] = NumericIdentifierPlan.fit(old)
    return plans


def _is_mostly_whole(column: Numbers) -> bool:
    values = column.values[np.isfinite(column.values)]
    return bool(np.count_nonzero(values % 1) < len(values) / 2)
