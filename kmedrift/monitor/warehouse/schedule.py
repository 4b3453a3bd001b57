"""Which periods a run of a whole folder tests, for monitors of any period that share one schedule."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import dropwhile
from typing import TYPE_CHECKING

from kmedrift import times
from kmedrift.errors import ConfigurationError, InputError
from kmedrift.monitor.definition import inputs
from kmedrift.monitor.definition.monitor import Monitor
from kmedrift.sources import FileSource
from kmedrift.verdicts import Status

if TYPE_CHECKING:
    from kmedrift.store import Store

MAX_CATCH_UP = timedelta(days=7)
_ERRORS_RETRIED = 48  # batches in a row


def due_periods(monitor: Monitor, store: Store, at: datetime | None = None) -> list[datetime]:
    """The last period that has ended by then, after those of the week before that ended since the last tested one.

    A source that is the same for every batch shows only its present state, whenever the run was due.
    """
    from kmedrift.store.timeline import Timeline

    if not (monitor.period and inputs.varies_by_batch(monitor)):
        return [inputs.last_period(monitor) if monitor.period else times.now()]
    last, calendar = inputs.last_period(monitor, at), inputs.calendar(monitor)
    if not store.exists():
        return [last]
    with store.read() as connection:
        earlier = Timeline(connection, monitor.name).latest(_ERRORS_RETRIED + 1)
    tested = [entry for entry in earlier if entry.status != Status.ERROR] or earlier
    since = (tested[-1].batch_time if tested else last).timestamp()
    recent = calendar.starts(last - MAX_CATCH_UP, last)
    return [*(each for each in recent if since < each.timestamp() < last.timestamp()), last]


def periods_between(monitor: Monitor, first: times.When, last: times.When | None) -> list[datetime]:
    """From the period that holds `first` to the one that holds `last`, or else the last that has ended."""
    start = times.parse_time(first, monitor.timezone or "UTC")
    end = times.parse_time(last, monitor.timezone) if last else inputs.last_period(monitor)
    if not inputs.varies_by_batch(monitor):
        raise ConfigurationError("the source is the same for every batch: give the monitor a time_column and a period")
    return list(inputs.calendar(monitor).starts(start, end))


def from_first_rows(monitor: Monitor, periods: Sequence[datetime], store: Store) -> Sequence[datetime]:
    """Without the periods before a young table began, which would be an incident and teach that empty is usual."""
    from kmedrift.store.timeline import Timeline

    def is_empty(time: datetime) -> bool:
        source = inputs.batch_source(monitor, times.format_time(time), time)
        try:
            return inputs.read(
                monitor, replace(source, may_be_missing=True) if isinstance(source, FileSource) else source
            ).empty
        except InputError:  # the run meets it too, and stores it
            return False

    if periods and store.exists():
        with store.read() as connection:
            if Timeline(connection, monitor.name).latest(1, before=periods[0]):
                return periods
    return [*dropwhile(is_empty, periods[:-1]), *periods[-1:]]
