"""A table cut into a monitor's periods. One that is too large to hold is dealt into a temporary file."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from kmedrift import times
from kmedrift.errors import ConfigurationError, InputError
from kmedrift.monitor.backtest.pace import Pace
from kmedrift.monitor.definition import inputs
from kmedrift.monitor.definition.monitor import Monitor
from kmedrift.periods import moment_at
from kmedrift.sources import FileSource, Window
from kmedrift.sources.chunks import LocalChunks, Spool, chunk_rows, evenly
from kmedrift.sources.definitions import is_path
from kmedrift.sources.frames import from_arrow
from kmedrift.sources.reading import open_rows
from kmedrift.tables.calendar import Clock, only_clock
from kmedrift.tables.columns import named_columns
from kmedrift.tables.dates import read_times
from kmedrift.tables.nested import with_parts
from kmedrift.tables.selection import require_columns

MAX_PERIODS = 10_000
_TIMES_SEEN = 20_000  # of a large table, to find where its history starts and ends
_DEALT_CHUNKS = 4  # at once: the fewer, the more pieces each period of an unsorted table has
_LONGEST = "1M"  # of the periods that a table's pace may call for
_ANY_ZONE = timedelta(days=2)


@dataclass(frozen=True)
class Periods:
    """`monitor` has the time column and period that were found. `batch` gives a period's rows by its number."""

    monitor: Monitor
    starts: list[datetime]
    batch: Callable[[int], Any]


def cut(monitor: Monitor, table: Any, first: times.When | None, last: times.When | None) -> Periods:
    """Of `table`, or else the monitor's source. A period without rows is an empty batch, as it would have been."""
    name = monitor.time_column or inputs.window_column(monitor)
    period, monitor = monitor.period, replace(monitor, period=monitor.period or _LONGEST)
    source = _windowed(monitor, _source(monitor, table), name, first, last)
    needed = replace(monitor, time_column=name).settings.needed_columns() if name else None
    rows = open_rows(source, replace(monitor.settings, time_column=name), needed)
    head = _frame(next(evenly(rows.read(None), 1000)) if isinstance(rows, LocalChunks) else rows)
    name = name or only_clock(named_columns(head, "table"))
    require_columns([name], named_columns(with_parts(head, [name]), "table"), "time_column")

    def clock_of(some: pd.DataFrame | pa.Table) -> Clock:
        column = named_columns(with_parts(_frame(some), [name]), "table")[name]
        return Clock.of(read_times(name, column, getattr(source, "date_format", None)), inputs.zone(monitor))

    if isinstance(rows, LocalChunks):
        clock, weight = _thinned(map(clock_of, _chunks(rows, [name] if name in rows.columns else None)), rows.rows)
    else:
        clock, weight = clock_of(head), 1
    if not clock.known.any():
        raise InputError(f"the table has no rows with a time in {name!r}{' between those times' * bool(first or last)}")
    monitor = replace(monitor, time_column=name, period=period or Pace.of(clock, weight).period or _LONGEST)
    bounds = _bounds(monitor, clock, first, last)
    if isinstance(rows, LocalChunks):
        batch = _dealt(rows, lambda chunk: clock_of(chunk).windows(bounds), len(bounds))
    else:
        batch = _taken(rows, clock.windows(bounds))
    # With a fixed offset, since the two passes of a repeated hour are equal within their zone.
    return Periods(monitor, [times.parse_time(start) for start, _ in bounds], batch)


def _bounds(
    monitor: Monitor, clock: Clock, first: times.When | None, last: times.When | None
) -> list[tuple[datetime, datetime]]:
    """The start and end of every period, by default from the clock's first time to its last."""
    # By name where it has one: pandas 2 gives pytz zones, which cannot simply be attached to a time.
    zone = inputs.zone(monitor) or getattr(clock.zone, "zone", None) or clock.zone or UTC
    low, high = clock.span()
    held = clock.instants[(clock.seconds >= low) & (clock.seconds <= high)]
    ends = [moment_at(int(each), clock.zone) for each in (held.min(), held.max())]
    ends = [times.parse_time(given or end, zone) for given, end in zip((first, last), ends, strict=True)]
    calendar = inputs.calendar(monitor)
    starts = list(islice(calendar.starts(*ends), MAX_PERIODS + 1))
    if not 0 < len(starts) <= MAX_PERIODS:
        raise ConfigurationError(f"a backtest takes 1 to {MAX_PERIODS:,} periods, not {'more' if starts else 0}")
    return [(start, calendar.end(start)) for start in starts]


def _source(monitor: Monitor, table: Any) -> Any:
    if table is not None:
        return FileSource(table) if is_path(table) else table
    if monitor.source is None or (inputs.varies_by_batch(monitor) and not inputs.window_column(monitor)):
        raise ConfigurationError("a backtest needs one table that holds all the periods: give its file")
    return inputs.filled(replace(monitor.source, window=None), monitor, "", times.now())


def _windowed(
    monitor: Monitor, source: Any, name: str | None, first: times.When | None, last: times.When | None
) -> Any:
    """So that a database sends little more than the periods that were asked for."""
    if not (name and (first or last) and isinstance(source, inputs.Source) and source.window is None):
        return source
    margin = timedelta(seconds=inputs.calendar(monitor).length) + _ANY_ZONE
    start = times.parse_time(first, monitor.timezone) - margin if first else None
    end = times.parse_time(last, monitor.timezone) + margin if last else None
    return replace(source, window=Window(name, start, end))


def _frame(rows: pd.DataFrame | pa.Table) -> pd.DataFrame:
    return from_arrow(rows) if isinstance(rows, pa.Table) else rows


def _taken(rows: pd.DataFrame | pa.Table, positions: Sequence[np.ndarray]) -> Callable[[int], Any]:
    return lambda number: rows.take(positions[number])


def _chunks(rows: LocalChunks, columns: Sequence[str] | None) -> Iterator[pa.Table]:
    return evenly(rows.read(columns), _DEALT_CHUNKS * chunk_rows(rows.row_bytes), columns)


def _thinned(clocks: Iterator[Clock], rows: int) -> tuple[Clock, int]:
    """Evenly spaced times with each chunk's first and last, and the rows that one of them stands for."""
    parts, zone, step = [], None, rows // _TIMES_SEEN | 1
    for clock in clocks:
        if len(known := np.flatnonzero(clock.known)):
            ends = known[[clock.instants[known].argmin(), clock.instants[known].argmax()]]
            kept, zone = np.concatenate([known[::step], ends]), clock.zone
            parts.append(np.stack([clock.seconds[kept], clock.instants[kept]]))
    seconds, instants = np.concatenate([np.zeros((2, 0), "int64"), *parts], axis=1)
    return Clock(seconds, instants, zone), step


def _dealt(rows: LocalChunks, positions: Callable[[pa.Table], list[np.ndarray]], count: int) -> Callable[[int], Any]:
    """A period comes back as a stream, since it too may be too large to hold."""
    spool, pieces = Spool(rows.where), [list[int]() for _ in range(count)]
    for chunk in _chunks(rows, None):
        schema, whole = chunk.schema, chunk.combine_chunks()
        for own, some in zip(pieces, positions(whole), strict=True):
            if len(some):
                own.append(spool.add(whole.take(some)))
    return lambda number: pa.RecordBatchReader.from_batches(
        schema, (batch for piece in pieces[number] for batch in spool.get(piece).to_batches())
    )
