"""The latest periods that a table holds, and what its new monitor would have made of them."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from kmedrift import times
from kmedrift.errors import InputError
from kmedrift.monitor.backtest.running import Backtest, backtest
from kmedrift.monitor.definition import inputs
from kmedrift.monitor.definition.monitor import Monitor
from kmedrift.monitor.warehouse.survey import Survey, TableKind
from kmedrift.periods import moment_at
from kmedrift.settings import FEWEST_PERIODS, Progress
from kmedrift.sources import FileSource, SqlSource

MAX_PERIODS = 42
MAX_REPLAYED_ROWS = 5_000_000
_MIN_PERIODS = FEWEST_PERIODS + 3


@dataclass(frozen=True)
class Held:
    """`periods` are whole ones, oldest first. A table `is_stale` if the last few that have ended are not among them."""

    periods: Sequence[datetime] = ()
    is_stale: bool = False


def held_periods(found: Survey, zone: str) -> Held:
    if (recent := found.recent) is None:
        return Held()
    monitor = _monitor(found, zone)
    calendar, due = inputs.calendar(monitor), inputs.last_period(monitor)
    ends = recent.oldest, int(recent.clock.seconds.max())
    oldest, newest = (times.parse_time(moment_at(each, None), zone) for each in ends)
    is_stale = newest < calendar.before(calendar.before(due)) and (due - newest).days >= 3
    periods = list(deque(calendar.starts(oldest, min(newest, due)), MAX_PERIODS + 2))
    if found.kind is TableKind.EVENTS and found.time_column and len(periods) > 2:
        periods = periods[1 : -1 if is_stale else None]  # those at the ends may be in part
    return Held(periods[-MAX_PERIODS:], is_stale)


def replay(
    found: Survey, held: Held, source: FileSource | SqlSource, zone: str, faults: bool, progress: Progress
) -> Backtest:
    """Raises InputError where that would say nothing, or take too long."""
    recent = found.recent
    if recent is None:
        raise InputError("it has no history")
    if len(held.periods) < _MIN_PERIODS:
        raise InputError("its history is too short")
    periods = held.periods[-max(MAX_REPLAYED_ROWS // max(found.rows, 1), 1) :]
    first_read = times.parse_time(moment_at(int(recent.clock.seconds.min()), None), zone)
    if found.time_column is None:  # dated files are one table only in the rows that were read
        periods = [each for each in periods if recent.is_complete and each >= first_read]
    if len(periods) < _MIN_PERIODS:
        raise InputError("it is too large to try here")
    table = recent.rows if recent.is_complete and first_read <= periods[0] else source
    monitor = _monitor(found, zone)
    return backtest(monitor, table, first=periods[0], last=periods[-1], faults=faults, progress=progress)


def _monitor(found: Survey, zone: str) -> Monitor:
    column = found.recent.column if found.recent else None
    return Monitor(name="backtest", timezone=zone, time_column=column, period=found.period, unique_key=found.unique_key)
