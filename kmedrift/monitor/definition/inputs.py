"""Where a monitor finds one batch: its source, with the batch's key and time filled in."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from kmedrift import times
from kmedrift.environment import expand
from kmedrift.errors import ConfigurationError
from kmedrift.monitor.definition.identity import identify
from kmedrift.monitor.definition.monitor import Fixed, Monitor
from kmedrift.periods import Calendar
from kmedrift.sources import FileSource, SqlSource, Window, open_table
from kmedrift.sources.definitions import is_path

if TYPE_CHECKING:
    from kmedrift.tables.large import AnyTable

Source = FileSource | SqlSource

_PLACEHOLDER = re.compile(r"(?<!\$)\{(batch_\w+)(?::([^}]*))?\}")


def read(monitor: Monitor, table: Any, like: AnyTable | None = None) -> AnyTable:
    """The columns that the monitor needs. Periods follow the time column's zone, so it is given the monitor's."""
    from kmedrift.tables.large import LargeTable, sample_of

    opened = open_table(table, monitor.settings, monitor.settings.needed_columns(), like=like)
    frame, column = sample_of(opened), monitor.time_column
    if zone(monitor) and column and getattr(frame.dtypes.get(column), "tz", None):
        frame = frame.copy(deep=False)
        frame[column] = frame[column].dt.tz_convert(zone(monitor))
    return replace(opened, sample=frame) if isinstance(opened, LargeTable) else frame


def batch_source(monitor: Monitor, key: str, time: datetime) -> Source:
    """The monitor's source for one batch. A source that holds many batches gets this one's period as its window."""
    if monitor.source is None:
        raise ConfigurationError(f"monitor {monitor.name!r} has no source, and was given no batch")
    source = filled(monitor.source, monitor, key, time)
    column = window_column(monitor)
    return source if column is None else replace(source, window=Window(column, time, calendar(monitor).end(time)))


def previous_source(monitor: Monitor, time: datetime) -> Source:
    """The source of the batch before the one at `time`."""
    if isinstance(monitor.reference, Fixed) or not (monitor.period and varies_by_batch(monitor)):
        raise ConfigurationError(
            f"a stored reference holds no keys: give monitor {monitor.name!r} a reference with a source, "
            "or a source with a period, whose previous batch then serves"
        )
    return batch_source(monitor, *identify(None, calendar(monitor).before(time), monitor.timezone))


def reference_source(monitor: Monitor, data: Any, start: times.When | None, end: times.When | None) -> Any:
    """The rows of a new fixed reference: `data`, or else the monitor's source, between two times if they are given."""
    if data is None:
        if monitor.source is None or _names_the_batch(monitor.source):
            raise ConfigurationError(f"monitor {monitor.name!r} has no source that holds its history: give the data")
        data = filled(monitor.source, monitor, "", times.now())
    if start is None and end is None:
        return data
    source = FileSource(data) if is_path(data) else data
    if not isinstance(source, Source) or not (column := source.window.column if source.window else monitor.time_column):
        raise ConfigurationError("a reference between two times needs a file or a table, and the monitor's time_column")
    bounds = (None if each is None else times.parse_time(each, monitor.timezone) for each in (start, end))
    return replace(source, window=Window(column, *bounds))


def window_column(monitor: Monitor) -> str | None:
    """The column by which a batch is cut out of the source, if the source does not say which rows are the batch."""
    source = monitor.source
    if source is None or source.window is not None:
        is_open = source is not None and source.window.start is None and source.window.end is None
        return source.window.column if is_open else None
    return monitor.time_column if monitor.period and not _names_the_batch(source) else None


def varies_by_batch(monitor: Monitor) -> bool:
    return monitor.source is not None and (window_column(monitor) is not None or _names_the_batch(monitor.source))


def filled(source: Source, monitor: Monitor, key: str, time: datetime) -> Source:
    """Variables and placeholders replaced, but never in a query's text, which takes them as bound `params`."""

    def value(name: str) -> str | datetime:
        if name not in ("batch_key", "batch_time", "batch_end"):
            raise ConfigurationError(f"{{{name}}} is not one of {{batch_key}}, {{batch_time}} and {{batch_end}}")
        return key if name == "batch_key" else time if name == "batch_time" else calendar(monitor).end(time)

    def text(match: re.Match[str]) -> str:
        given = value(match[1])
        return given if isinstance(given, str) else given.strftime(match[2]) if match[2] else times.format_time(given)

    def fill(option: Any) -> Any:
        if isinstance(option, Mapping):
            return {name: fill(each) for name, each in option.items()}
        return _PLACEHOLDER.sub(text, expand(os.fspath(option))) if _is_text(option) else option

    def bind(option: Any) -> Any:
        whole = _PLACEHOLDER.fullmatch(option) if isinstance(option, str) else None
        return value(whole[1]) if whole and not whole[2] else fill(option)

    window = source.window and Window(source.window.column, bind(source.window.start), bind(source.window.end))
    if isinstance(source, FileSource):
        return replace(source, path=fill(source.path), storage_options=fill(source.storage_options), window=window)
    params = {name: bind(each) for name, each in source.params.items()}
    named = {name: fill(getattr(source, name)) for name in ("url", "table", "schema")}
    return replace(source, **named, params=params, window=window)


def calendar(monitor: Monitor) -> Calendar:
    if monitor.period is None:
        raise ConfigurationError(f"monitor {monitor.name!r} needs a `period`, such as 1D, to know where a batch ends")
    return Calendar.of(monitor.period)


def zone(monitor: Monitor) -> ZoneInfo | None:
    """That of the monitor's periods. With neither a `timezone` nor a source to cut, they follow the time column's."""
    return times.parse_zone(monitor.timezone or "UTC") if monitor.timezone or monitor.source else None


def last_period(monitor: Monitor, at: times.When | None = None) -> datetime:
    """The start of the latest period that has ended by `at`, or by now, and whose `wait` is over."""
    moment = times.parse_time(at or times.now(), monitor.timezone or "UTC")
    if monitor.wait and varies_by_batch(monitor):
        moment = (moment.astimezone(UTC) - times.parse_duration(monitor.wait)).astimezone(moment.tzinfo)
    return calendar(monitor).last_ended(moment)


def held_until(monitor: Monitor, time: datetime) -> datetime | None:
    """When the `wait` for the source's batch at `time` will be over, if it is not yet."""
    if not (monitor.wait and monitor.period and varies_by_batch(monitor)):
        return None
    due = calendar(monitor).end(time).astimezone(UTC) + times.parse_duration(monitor.wait)
    return due.astimezone(time.tzinfo) if due > times.now() else None


def _names_the_batch(source: Source) -> bool:
    options = [source.path] if isinstance(source, FileSource) else [source.url, source.table, *source.params.values()]
    options += [source.window.start, source.window.end] if source.window else []
    return any(_is_text(option) and _PLACEHOLDER.search(str(option)) for option in options)


def _is_text(option: Any) -> bool:
    return isinstance(option, str | os.PathLike) and not hasattr(type(option), "fs")
