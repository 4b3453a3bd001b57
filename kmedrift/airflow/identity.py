"""Which batch a task instance tests. The answer is the same on every retry and after every clear."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime
from typing import Any

from kmedrift import times
from kmedrift.monitor import Monitor
from kmedrift.monitor.definition import inputs
from kmedrift.monitor.definition.identity import identify, time_in_key
from kmedrift.periods import window_end
from kmedrift.sources import Window


def default_name(context: Any) -> str:
    """Each copy of a mapped task is a monitor of its own, with its own history and incidents."""
    return f"{context['ti'].dag_id}.{context['ti'].task_id}{map_suffix(context)}"


def map_suffix(context: Any) -> str:
    index = context["ti"].map_index
    return "" if index is None or index < 0 else f"[{index}]"


def default_zone(context: Any, dag: Any) -> str | None:
    """The DAG's. But a partition is a day or an hour in the zone of its timetable."""
    own = getattr(dag.timetable, "timezone", None) or getattr(dag.timetable, "_timezone", None)  # the SDK's, the core's
    zone = (_partition_key(context) and own) or dag.timezone
    return zone if isinstance(zone, str) else getattr(zone, "key", None)


def run_time(monitor: Monitor, context: Any) -> datetime:
    """Runs that an asset or a person triggered may have no dates in their context at all."""
    dates = _partition_date(monitor, context), context.get("data_interval_start"), context.get("logical_date")
    return next(filter(None, dates), context["dag_run"].run_after)


def batch_identity(monitor: Monitor, context: Any, key: Any, time: Any) -> tuple[str, datetime]:
    """The batch's key and time, from the task's arguments where given, and else from the run."""
    if time is None and not time_in_key(key, monitor.timezone):
        time = run_time(monitor, context).astimezone(times.parse_zone(monitor.timezone or "UTC"))
        if _partition_date(monitor, context):
            if key is None and time_in_key(_partition_key(context), monitor.timezone) != time:
                key = _partition_key(context)  # it may say more than the date, as `eu|2024-03-01` does
        elif _interval(context) is None and monitor.period and inputs.varies_by_batch(monitor):
            time = inputs.last_period(monitor, time)  # the period that begins with the run has no rows yet
        elif key is None and context.get("logical_date") is None:
            key = context["run_id"]
    return identify(key, time, monitor.timezone)


def copy_suffix(monitor: Monitor, context: Any, key: str) -> str:
    """What tells apart the copies of a task (mapped, in a loop or in partitions) that would share monitor and key."""
    mapped = "" if monitor.name == default_name(context) else map_suffix(context)
    partition = _partition_key(context)
    is_apart = partition in (None, key) or time_in_key(partition, monitor.timezone)
    return ("" if is_apart else f"[{partition}]") + mapped + (f"#{context['loop'].index}" if "loop" in context else "")


def with_interval(monitor: Monitor, context: Any) -> Monitor:
    """A window without bounds becomes the run's data interval, if that has a width."""
    interval, column = _interval(context), inputs.window_column(monitor)
    if interval is None or column is None or _partition_date(monitor, context):
        return monitor
    start, end = (times.parse_time(bound, monitor.timezone or "UTC") for bound in interval)
    return replace(monitor, source=replace(monitor.source, window=Window(column, start, window_end(start, end))))


def held_until(monitor: Monitor, context: Any, time: datetime) -> datetime | None:
    """When the `wait` will be over, if it is not yet. Without periods, it runs from the data interval's end."""
    interval = _interval(context)
    if not (monitor.wait and interval) or (monitor.period and inputs.varies_by_batch(monitor)):
        return inputs.held_until(monitor, time)
    due = interval[1] + times.parse_duration(monitor.wait)
    return due if due > times.now() else None


def _interval(context: Any) -> tuple[datetime, datetime] | None:
    start, end = context.get("data_interval_start"), context.get("data_interval_end")
    return (start, end) if start and end and start < end else None


def _partition_key(context: Any) -> str | None:
    return getattr(context["dag_run"], "partition_key", None)  # Airflow 3.1 has no partitions


def _partition_date(monitor: Monitor, context: Any) -> datetime | None:
    return getattr(context["dag_run"], "partition_date", None) or time_in_key(_partition_key(context), monitor.timezone)
