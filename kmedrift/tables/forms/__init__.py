"""How a column whose values move on with time is compared: by those of its aspects that do not."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import tzinfo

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
    zones = {name: old.values.tz for name, old in times.items() if old.values.tz is not None}
    plans: dict[str, Plan] = dict(timestamp_plans(times, _in_zones(batch, zones), clock))
    for name, old in reference.items():
        if not isinstance(old, Numbers | Levels) or old.missing().all():
            continue
        if roles[name] is Role.CALENDAR and (plan := CalendarPlan.fit(name, old, times)):
            plans[name] = plan
        elif roles[name] in (Role.TEXT, Role.IDENTIFIER) and isinstance(old, Levels):
            plans[name] = TextPlan.fit(old, is_free=roles[name] is Role.TEXT)
        elif roles[name] is Role.IDENTIFIER and isinstance(old, Numbers) and _is_mostly_whole(old):
            plans[name] = NumericIdentifierPlan.fit(old)
    return {name: _InZones(name, plan, zones) for name, plan in plans.items()} if zones else plans


@dataclass(frozen=True)
class _InZones:
    """The same instants are the same times, in whichever zone a source gives them."""

    name: str
    plan: Plan
    zones: Mapping[str, tzinfo]

    @property
    def clock(self) -> str | None:
        return getattr(self.plan, "clock", None)

    def __call__(self, column: Column, table: Table) -> Column:
        table = _in_zones(
            table | {self.name: column},
            {name: self.zones[name] for name in self.zones.keys() & {self.name, self.clock}},
        )
        return self.plan(table[self.name], table)


def _in_zones(table: Table, zones: Mapping[str, tzinfo]) -> Table:
    aware = {name: each for name in zones if isinstance(each := table[name], Times) and each.values.tz is not None}
    return table | {name: Times(column.values.tz_convert(zones[name])) for name, column in aware.items()}


def _is_mostly_whole(column: Numbers) -> bool:
    values = column.values[np.isfinite(column.values)]
    return bool(np.count_nonzero(values % 1) < len(values) / 2)
