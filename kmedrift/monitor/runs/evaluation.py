"""Reading a batch and testing it. Nothing here writes."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from kmedrift import times
from kmedrift.monitor.definition import inputs
from kmedrift.monitor.definition.identity import identify, time_in_key
from kmedrift.monitor.definition.monitor import Fixed, Monitor
from kmedrift.monitor.incidents.directions import rows_command
from kmedrift.monitor.outcome import Outcome
from kmedrift.monitor.stores import StoreSpec, opened_if_any
from kmedrift.settings import Progress

if TYPE_CHECKING:
    from kmedrift.store import Store


def evaluate(
    monitor: Monitor,
    batch: Any = None,
    *,
    key: str | None = None,
    time: times.When | None = None,
    reference: Any = None,
    store: StoreSpec = None,
    progress: Progress | None = None,
) -> Outcome:
    """Test one batch as the monitor defines, and write nothing.

    `batch` and `reference` are anything that `kmedrift.compare` takes, or functions that return it. They replace the
    monitor's source and reference. `key` names the batch, and `time` is the start of its window of data.
    """
    with opened_if_any(store, monitor.store) as opened_store:
        undated = is_undated(monitor, key, time)
        key, time = identify_batch(monitor, key, time, opened_store)
        command = rows_command(monitor, batch, reference, key, opened_store)
        batch = inputs.batch_source(monitor, key, time) if batch is None else _called(batch)
        is_alone = reference is None and opened_store is None and not isinstance(monitor.reference, Fixed)
        if is_alone and (test := monitor.test.without_reference()) is not monitor.test:
            monitor = replace(monitor, test=test)
        from kmedrift.monitor.runs.reference_choice import compare_batch

        outcome = compare_batch(monitor, batch, _called(reference), key, time, opened_store, progress)
    return replace(outcome, undated=undated, rows_command=command)


def identify_batch(
    monitor: Monitor, key: str | None, time: times.When | None, store: Store | None
) -> tuple[str, datetime]:
    """Without a time, a rerun keeps that of its first run, and a source's batch is the last period that has ended.

    So is a batch that is given in its place.
    """
    if time is None and key is not None and store is not None and store.exists():
        from kmedrift.store.timeline import Timeline

        with store.read() as connection:
            earlier = Timeline(connection, monitor.name).find(str(key))
        in_key = time_in_key(key, monitor.timezone)
        time = earlier.batch_time if earlier and earlier.batch_time != in_key else None
    if time is None and monitor.source is not None and monitor.period and not time_in_key(key, monitor.timezone):
        time = inputs.last_period(monitor)
    return identify(key, time, monitor.timezone)


def is_undated(monitor: Monitor, key: str | None, time: times.When | None) -> bool:
    """Whether nothing but the clock can give a new batch its time."""
    return time is None and not time_in_key(key, monitor.timezone) and not (monitor.source and monitor.period)


def _called(table: Any) -> Any:
    return table() if callable(table) else table
