"""Which of a monitor's batches fall on a holiday or within a mute."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from datetime import time as time_of_day
from typing import TYPE_CHECKING, NamedTuple

from kmedrift.checks.occasions import Occasion
from kmedrift.monitor.definition.holidays import holidays_in
from kmedrift.monitor.definition.monitor import Monitor
from kmedrift.periods import DAY, Calendar, instant_of, moment_at

if TYPE_CHECKING:
    import sqlalchemy as sa

    from kmedrift.store.timeline import Span

_YEARS_BACK, _MAX_SPANS = 2, 150
_WORKING_WEEK, _ORDINARY_DIP = 5 / 7, 0.85


class _Special(NamedTuple):
    """The batches whose times are from `start` to before `end`."""

    start: datetime
    end: datetime
    name: str


@dataclass(frozen=True)
class Occasions:
    """They are looked up at each run, so a mute or a holiday that is added later applies to the past as well."""

    specials: Sequence[_Special]  # by their start
    in_part: Occasion | None = None  # the holidays within a batch of several days

    @classmethod
    def up_to(cls, time: datetime, monitor: Monitor, connection: sa.Connection | None) -> Occasions:
        calendar, zone = Calendar.of(monitor.period) if monitor.period else None, time.tzinfo
        days = holidays_in(monitor.holidays, range(max(time.year - _YEARS_BACK, 1), time.year + 2))
        specials, in_part = [], None
        if calendar and calendar.length > DAY:
            # Nearly every month has a holiday, and would never be tested.
            first, end = time.date(), calendar.end(time).date()
            if own := [name for day, name in sorted(days.items()) if first <= day < end]:
                fewest = _ORDINARY_DIP * (1 - len(own) / (end - first).days / _WORKING_WEEK)
                in_part = Occasion(f"a holiday ({own[0]})", allows_swings=False, fewest=fewest, most=1)
        else:
            for day, name in days.items():
                start, stop = (datetime.combine(day + timedelta(more), time_of_day(), zone) for more in (0, 1))
                specials.append(_Special(start, stop, f"a holiday ({name})"))
        if connection is not None:
            from kmedrift.store import mutes

            for each in mutes.find(connection, monitor.name):
                begins = calendar and moment_at(calendar.start_of(instant_of(each.starts_at), zone), zone)
                name = f"mute {each.id}" + (f" ({each.reason})" if each.reason else "")
                specials.append(_Special(begins or each.starts_at, each.ends_at, name))
        specials = [_Special(start.astimezone(UTC), stop.astimezone(UTC), name) for start, stop, name in specials]
        return cls(sorted(each for each in specials if each.start <= time)[-_MAX_SPANS:], in_part)

    def at(self, time: datetime) -> Occasion | None:
        return next((Occasion(each.name) for each in self.specials if each.start <= time < each.end), None)

    def cut_from(self, spans: Sequence[Span]) -> list[Span]:
        """The ordinary times within the spans."""
        kept: list[Span] = []
        for start, end in spans:
            for each in self.specials:
                if (start is None or start < each.end) and (end is None or each.start < end):
                    kept += [(start, each.start)] if start is None or start < each.start else []
                    start = each.end
            kept.append((start, end))
        return kept
