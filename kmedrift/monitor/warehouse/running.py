"""Running every monitor of a folder. Each stores its own alerts, which are then sent together."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import kmedrift.monitor.runs.reference_choice  # noqa: F401  (threads that load NumPy and pandas at once can deadlock)
from kmedrift import times
from kmedrift.alerts import parse_channels
from kmedrift.errors import ConfigurationError, KmedriftError, cause_of
from kmedrift.monitor.definition import inputs
from kmedrift.monitor.definition.files import monitor_files, read_defaults
from kmedrift.monitor.definition.monitor import Monitor
from kmedrift.monitor.incidents.delivery import drain_together
from kmedrift.monitor.outcome import Receipt
from kmedrift.monitor.runs.recording import run
from kmedrift.monitor.stores import StoreSpec, opened
from kmedrift.monitor.warehouse.schedule import due_periods, from_first_rows, periods_between
from kmedrift.settings import Progress
from kmedrift.store import Store

MAX_HOLD_SECONDS = 300.0  # for which a slow table may hold up the others' alerts


@dataclass
class MonitorRun:
    """What became of one file. `error` is why it could not be run, or run to the end."""

    file: Path
    monitor: Monitor | None = None
    receipts: list[Receipt] = field(default_factory=list)
    error: str | None = None
    periods: Sequence[datetime] = ()

    @property
    def name(self) -> str:
        return self.monitor.name if self.monitor else self.file.name


@dataclass(frozen=True)
class FolderRun:
    """`failures` has a line for each channel that missed an alert, or is unusable."""

    runs: Sequence[MonitorRun]
    failures: Sequence[str]


def run_folder(
    folder: str | Path,
    *,
    adjust: Callable[[Monitor], Monitor] = lambda monitor: monitor,
    first: times.When | None = None,
    last: times.When | None = None,
    at: times.When | None = None,
    backfill: bool = False,
    jobs: int = 1,
    progress: Progress | None = None,
) -> FolderRun:
    """Each monitor's due periods, or the one that holds `at`, or as a backfill those from `first` to `last`.

    `adjust` is applied to each monitor once it is loaded. A table that is read whole has no history, and is run once.
    """
    runs, stop = [MonitorRun(file) for file in monitor_files(folder)], threading.Event()
    read_defaults(Path(folder))  # so that a fault in them is told once
    stores: dict[StoreSpec, Store] = {}

    def plan(each: MonitorRun) -> None:
        each.monitor = monitor = adjust(Monitor.load(each.file))
        if monitor.source is None:
            raise ConfigurationError(f"{each.file.name} has no source")
        if earlier := next((other for other in runs if other.periods and other.name == monitor.name), None):
            raise ConfigurationError(f"{each.file.name} has the same name as {earlier.file.name}")
        if monitor.store not in stores:
            stores[monitor.store] = cleanup.enter_context(opened(monitor.store))
        stores[monitor.store].upgrade()
        if (first or at) and inputs.varies_by_batch(monitor):
            periods = periods_between(monitor, first or at, last or at)  # type: ignore[arg-type]
            # One date must serve days and months alike, so a period that is under way is left out.
            each.periods = [time for time in periods if time <= inputs.last_period(monitor)]
        else:
            each.periods = due_periods(monitor, stores[monitor.store])

    def test(each: MonitorRun) -> None:
        assert each.monitor is not None
        store, is_backfill = stores[each.monitor.store], backfill or first is not None
        if first is not None:
            each.periods = from_first_rows(each.monitor, each.periods, store)
        for time in each.periods:
            if stop.is_set():
                return
            receipt = run(each.monitor, time=time, store=store, backfill=is_backfill, deliver=False)
            each.receipts.append(receipt.without_rows())
            if progress:
                progress(sum(len(other.receipts) for other in runs) / sum(len(other.periods) for other in runs))

    with ExitStack() as cleanup:
        for each in runs:
            _noting_errors(plan, each)
        planned = [each for each in runs if each.error is None]
        pool = cleanup.enter_context(ThreadPoolExecutor(jobs))
        cleanup.callback(stop.set)
        futures = [pool.submit(_noting_errors, test, each) for each in planned]
        while wait(futures, MAX_HOLD_SECONDS).not_done:
            _deliver(planned, stores)
        failures = _deliver(planned, stores)
    unusable = (failure for each in runs for receipt in each.receipts for failure in receipt.failures)
    return FolderRun(runs, list(dict.fromkeys([*failures, *unusable])))


def _noting_errors(step: Callable[[MonitorRun], None], each: MonitorRun) -> None:
    try:
        step(each)
    except Exception as error:
        each.error = cause_of(error)


def _deliver(runs: Sequence[MonitorRun], stores: dict[StoreSpec, Store]) -> list[str]:
    failures = []
    for spec, store in stores.items():
        monitors = [each.monitor for each in runs if each.monitor and each.monitor.store == spec]
        try:
            if monitors:
                failures += drain_together(store, {m.name: parse_channels(m.channels) for m in monitors}).failures
        except KmedriftError as error:
            failures.append(str(error))
    return failures
