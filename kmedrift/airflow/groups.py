"""A folder of monitors as a group of tasks."""

from __future__ import annotations

import os
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.sdk import TaskGroup

from kmedrift.airflow import connections, identity
from kmedrift.airflow.base import MonitorOperator
from kmedrift.airflow.hooks import open_store
from kmedrift.airflow.operators import GateOperator
from kmedrift.alerts import ChannelSpec, parse_channels
from kmedrift.errors import ConfigurationError
from kmedrift.monitor import Monitor
from kmedrift.monitor.definition.files import monitor_files
from kmedrift.monitor.definition.identity import identify
from kmedrift.monitor.definition.resolving import resolve_monitor
from kmedrift.monitor.warehouse.schedule import due_periods

if TYPE_CHECKING:
    from kmedrift.store import Store

_ALERTS_TASK = "_alerts"  # no monitor's file begins with an underscore
_FOR_THE_ALERTS_TASK = ("store", "store_conn_id", "channels")


class DriftTaskGroup(TaskGroup):
    """A task for each monitor file in `folder` (from the DAG file's own), and a last one that sends their alerts.

    The other arguments are those of `MMDDriftOperator`, and go to every task. Only the files' names are read now.
    """

    def __init__(self, folder: str | os.PathLike[str], *, group_id: str = "drift", **arguments: Any) -> None:
        super().__init__(group_id=group_id, **{name: arguments.pop(name) for name in ("dag",) if name in arguments})
        files = [each.name for each in monitor_files(os.path.join(os.path.dirname(self.dag.fileloc), folder))]
        paths = [os.path.join(folder, name) for name in files]
        place: dict[str, Any] = {"dag": self.dag, "task_group": self}
        shared = {name: arguments[name] for name in _FOR_THE_ALERTS_TASK if name in arguments}
        # As a teardown it runs whatever the checks did, and hides no failure from the run or from what follows.
        alerts = _AlertsOperator(task_id=_ALERTS_TASK, files=paths, **shared, **place).as_teardown()
        for task_id, path in zip(_task_ids(files), paths, strict=True):
            _TableOperator(task_id=task_id, monitor=path, **arguments, **place) >> alerts


class _TableOperator(GateOperator):
    """Tests the periods that are due, as `kmedrift run FOLDER` does, and leaves its alerts to the group."""

    custom_operator_name = "DriftTaskGroup"
    delivers = False

    def batches(self, monitor: Monitor, store: Store, context: Any) -> list[tuple[str, datetime]]:
        if monitor.period is None or self.batch_key is not None or self.batch_time is not None:
            return super().batches(monitor, store, context)
        at = context.get("data_interval_end") or identity.run_time(monitor, context)
        return [identify(None, time, monitor.timezone) for time in due_periods(monitor, store, at)]


class _AlertsOperator(MonitorOperator):
    custom_operator_name = "DriftTaskGroup"

    def __init__(self, *, files: Sequence[str], channels: ChannelSpec = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.files = files
        self.keep_channels(channels)

    def execute(self, context: Any) -> dict[str, Any]:
        from kmedrift.monitor.incidents.delivery import drain_together

        folder, given = os.path.dirname(self.dag.fileloc), self.render_unshown(self.unshown.channels, context)
        by_store: dict[Any, dict[str, Any]] = defaultdict(dict)
        for file in self.files:
            with suppress(ConfigurationError):  # its own task has failed, and says why
                monitor = resolve_monitor(file, "", folder=folder, channels=given)
                by_store[self.store_location(monitor, context)][monitor.name] = parse_channels(monitor.channels)
        delivered, failures = 0, list[str]()
        with ExitStack() as cleanup:
            for location, channels in by_store.items():
                if (store := open_store(location, cleanup)).exists():
                    flushed = drain_together(store, channels, connections.channel_url)
                    delivered, failures = delivered + flushed.delivered, failures + flushed.failures
        for failure in failures:
            self.log.error("%s", failure)
        return {"delivered": delivered, "delivery_failures": failures}


def _task_ids(files: Sequence[str]) -> list[str]:
    plain = [re.sub(r"[^\w-]", "_", Path(name).stem)[:100] for name in files]
    alike = Counter(plain)
    return [
        own if alike[own] == 1 and own[0] != "_" else f"{own}-{zlib.crc32(os.fsencode(name)):08x}"
        for own, name in zip(plain, files, strict=True)
    ]
