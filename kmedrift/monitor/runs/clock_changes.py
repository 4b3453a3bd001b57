"""A change of the clocks makes a batch of a few hours shorter or longer, which is no fault of the data."""

from __future__ import annotations

import zoneinfo
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, lru_cache

from kmedrift.errors import InputError
from kmedrift.monitor.definition.monitor import Monitor
from kmedrift.periods import DAY, Calendar, instant_of, time_shown, utc_offset, wall_of
from kmedrift.settings import Settings
from kmedrift.sources import Window
from kmedrift.tables.dates import read_times
from kmedrift.tables.large import AnyTable, sample_of
from kmedrift.verdicts import Finding, FindingKind, Rule, Status, Verdict

_MAX_MISFIT = 1.6  # between a row count and the one that the batch's length implies


@dataclass(frozen=True)
class ClockChanges:
    """`has_zone` says whether the time column does, and is None if there is no such column to tell."""

    monitor: Monitor
    has_zone: bool | None

    @classmethod
    def of(cls, monitor: Monitor, batch: AnyTable) -> ClockChanges:
        frame, name = sample_of(batch), monitor.time_column or getattr(_window(monitor), "column", None)
        if _sub_daily_calendar(monitor) is None or name is None or name not in frame:
            return cls(monitor, None)
        try:
            return cls(monitor, read_times(name, frame[name]).values.tz is not None)
        except InputError:
            return cls(monitor, None)

    def loads(self, start: datetime) -> set[float]:
        """The hours of data in the batch over those of a period, wherever that is not 1.

        Times without a zone hold nothing of a skipped hour, and both passes of a repeated one. If the monitor has no
        `timezone` either, they may be those of any zone.
        """
        calendar, zone = _sub_daily_calendar(self.monitor), self.monitor.timezone
        if calendar is None:
            return set()
        end = calendar.end(start)
        lengths = set() if self.has_zone is False else {max(instant_of(end) - instant_of(start), 0)}
        if not self.has_zone and (zone or self.has_zone is False):
            zones = [zoneinfo.ZoneInfo(zone)] if zone else _zones_changing_around(wall_of(start) // DAY)
            lengths |= {time_shown(wall_of(start), wall_of(end), each) for each in zones}
        return {length / calendar.length for length in lengths} - {1}

    def judged(self, start: datetime, settings: Settings, judge: Callable[[Settings], Verdict]) -> Verdict:
        """The verdict of `judge`, without the checks of volume if a load L of `loads` explains all that they find.

        It explains no rows if L = 0, a repeated batch if L > 1, and r times the usual rows if 1/1.6 <= r/L <= 1.6.
        """
        result, loads = judge(settings), self.loads(start)
        if 0 in loads and result.status == Status.INCONCLUSIVE and result.batch_rows == 0:
            where = f"in {self.monitor.timezone}" if self.monitor.timezone else "somewhere (set `timezone` to be sure)"
            return replace(result, rule=Rule.CLOCK_CHANGE, reason=f"No rows are due: the clocks go forward {where}.")
        faults = [each for each in result.findings if each.kind in (FindingKind.ROW_COUNT, FindingKind.REPEATED_BATCH)]
        if result.findings and any(all(_explains(load, fault) for fault in faults) for load in loads - {0}):
            return judge(replace(settings, volume=False))
        return result


def _window(monitor: Monitor) -> Window | None:
    return monitor.source.window if monitor.source else None


def _sub_daily_calendar(monitor: Monitor) -> Calendar | None:
    """By the monitor's period, or else by the window that a scheduler gave this batch."""
    window = _window(monitor)
    if monitor.period:
        calendar = Calendar.of(monitor.period)
        return calendar if calendar.length < DAY else None
    if window and isinstance(window.start, datetime) and isinstance(window.end, datetime):
        seconds = instant_of(window.end) - instant_of(window.start)
        return Calendar(seconds=seconds) if 0 < seconds <= DAY // 2 else None
    return None


def _explains(load: float, fault: Finding) -> bool:
    if fault.kind == FindingKind.REPEATED_BATCH:
        return load > 1
    rows, usual = (fault.figures.after, fault.figures.before) if fault.figures else (None, None)
    return rows is not None and usual is not None and 1 / _MAX_MISFIT <= rows / (usual * load) <= _MAX_MISFIT


@lru_cache(maxsize=64)
def _zones_changing_around(day: int) -> list[zoneinfo.ZoneInfo]:
    return [zone for zone in _zones() if utc_offset((day - 1) * DAY, zone) != utc_offset((day + 2) * DAY, zone)]


@cache
def _zones() -> list[zoneinfo.ZoneInfo]:
    return [zoneinfo.ZoneInfo(name) for name in zoneinfo.available_timezones()]
