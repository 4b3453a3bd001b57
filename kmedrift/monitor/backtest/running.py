"""Replaying a table's history through a monitor, in a store that lasts only for the replay."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from kmedrift import times
from kmedrift.checks.context import Context
from kmedrift.checks.kind import Kind
from kmedrift.checks.pipeline import decide
from kmedrift.errors import ConfigurationError, InputError
from kmedrift.explain.smallest_faults import Sensitivity
from kmedrift.monitor.backtest import planting
from kmedrift.monitor.definition import inputs
from kmedrift.monitor.definition.monitor import Fixed, Monitor
from kmedrift.monitor.outcome import Receipt
from kmedrift.monitor.runs.recording import run
from kmedrift.periods import moment_at
from kmedrift.reference.snapshot import Reference
from kmedrift.settings import Progress, Settings
from kmedrift.sources import read_table
from kmedrift.stats.threads import thread_map
from kmedrift.store import Store
from kmedrift.tables.calendar import Clock, only_clock
from kmedrift.tables.columns import named_columns
from kmedrift.tables.dates import read_times
from kmedrift.tables.schema import Schema
from kmedrift.tables.selection import require_columns
from kmedrift.verdicts import Rule, Status, Verdict

MAX_PERIODS = 10_000
_TRIALS = 3  # batches in which faults are planted


@dataclass(frozen=True)
class Backtest:
    """What the monitor made of each period, oldest first, and the smallest faults that it would have caught."""

    monitor: str
    receipts: Sequence[Receipt]
    sensitivities: Sequence[Sensitivity]

    def to_dict(self) -> dict[str, Any]:
        batches = [
            {
                "batch_time": receipt.outcome.batch_time.isoformat(),
                "rows": receipt.result.batch_rows,
                "status": str(receipt.result.status),
                "reason": receipt.result.reason,
                "unusualness": receipt.result.unusualness,
                "incident": receipt.incident_id,
                "alerts": [{"kind": str(each.kind), "title": each.title, "body": each.body} for each in receipt.alerts],
            }
            for receipt in self.receipts
        ]
        smallest = {each.column: dict(each.smallest) for each in self.sensitivities}
        return {"monitor": self.monitor, "batches": batches, "smallest_faults": smallest}


@dataclass(frozen=True)
class _Trial:
    """A batch that passed, and what it was judged by."""

    batch: pd.DataFrame
    schema: Schema
    context: Context


def backtest(
    monitor: Monitor,
    table: Any = None,
    *,
    first: times.When | None = None,
    last: times.When | None = None,
    faults: bool = True,
    progress: Progress | None = None,
) -> Backtest:
    """Run the monitor on each period of `table` (by default its source), from `first` to `last`. Nobody is paged."""
    if isinstance(monitor.reference, Fixed) and monitor.reference.source is None:
        raise ConfigurationError("a backtest has no store: its reference must be rolling, or fixed with a source")
    frame = _history(monitor, table)
    columns = named_columns(frame, "table")
    time_column = monitor.time_column or inputs.window_column(monitor) or only_clock(columns)
    require_columns([time_column], columns, "time_column")
    monitor = replace(monitor, time_column=time_column, period=monitor.period or "1D", channels=(), store=None)
    periods = _periods(monitor, time_column, columns[time_column], first, last)
    trials: dict[datetime, _Trial] = {}

    def judge(test: Kind, reference: Any, batch: Any, settings: Settings, context: Context) -> Verdict:
        result, start = decide(test, reference, batch, settings, context), context.start
        is_usual = test.kind == "mmd" and result.rule == Rule.USUAL and result.status == Status.OK
        if is_usual and start and len(batch) and isinstance(reference, Reference):
            trials.setdefault(start, _Trial(batch, reference.schema, context))
        return replace(result, explanation=None)  # or the store would draw a report that nobody can open

    receipts = []
    with Store("sqlite://") as store:
        for done, (start, rows) in enumerate(periods):
            pairs_with_last = monitor.test.needs_keys and not isinstance(monitor.reference, Fixed)
            last_batch = frame.iloc[periods[done - 1][1] if done else []] if pairs_with_last else None
            receipt = run(monitor, frame.iloc[rows], time=start, reference=last_batch, store=store, judge=judge)
            if isinstance(receipt.error, ConfigurationError):
                raise receipt.error
            outcome = replace(receipt.outcome, sample=None, artifacts={})
            receipts.append(replace(receipt, outcome=outcome))
            if progress:
                progress((done + 1) / len(periods) * (0.85 if faults else 1))
    found = _sensitivities(list(trials.values()), monitor) if faults and trials else []
    return Backtest(monitor.name, receipts, found)


def _history(monitor: Monitor, table: Any) -> pd.DataFrame:
    if table is None:
        if monitor.source is None or (inputs.varies_by_batch(monitor) and not inputs.window_column(monitor)):
            raise ConfigurationError("a backtest needs one table that holds all the periods: give its file")
        table = inputs.filled(replace(monitor.source, window=None), monitor, "", times.now())
    needed = monitor.settings.needed_columns()
    return read_table(table, needed if monitor.time_column else None)


def _periods(
    monitor: Monitor, name: str, series: pd.Series, first: times.When | None, last: times.When | None
) -> list[tuple[datetime, np.ndarray]]:
    """Every period's start and rows. One without rows is an empty batch, as it would have been at the time."""
    clock, calendar = Clock.of(read_times(name, series), inputs.zone(monitor)), inputs.calendar(monitor)
    if not clock.known.any():
        raise InputError(f"the table has no rows with a time in {name!r}")
    # By name where it has one: pandas 2 gives pytz zones, which cannot simply be attached to a time.
    zone = inputs.zone(monitor) or getattr(clock.zone, "zone", None) or clock.zone or UTC
    low, high = clock.span()
    held = clock.instants[(clock.seconds >= low) & (clock.seconds <= high)]
    ends = [moment_at(int(each), clock.zone) for each in (held.min(), held.max())]
    ends = [times.parse_time(given or end, zone) for given, end in zip((first, last), ends, strict=True)]
    starts = list(islice(calendar.starts(*ends), MAX_PERIODS + 1))
    if not 0 < len(starts) <= MAX_PERIODS:
        raise ConfigurationError(f"a backtest takes 1 to {MAX_PERIODS:,} periods, not {'more' if starts else 0}")
    rows = clock.windows([(start, calendar.end(start)) for start in starts])
    # With a fixed offset, since the two passes of a repeated hour are equal within their zone.
    return list(zip(map(times.parse_time, starts), rows, strict=True))


def _sensitivities(passed: list[_Trial], monitor: Monitor) -> list[Sensitivity]:
    """In batches spread over the later half of the history, where the reference is at its fullest."""
    positions = np.unique(np.linspace(len(passed) // 2, len(passed) - 1, _TRIALS).astype(int))
    last = passed[-1]
    faults = planting.faults_for(last.schema.read(last.batch), last.schema.roles)
    tried = [passed[position] for position in positions]
    trials = thread_map(
        lambda each: planting.caught(each.batch, each.schema, each.context, faults, monitor.settings), tried
    )
    order = {str(name): position for position, name in enumerate(last.batch.columns)}
    return sorted(planting.sensitivities(faults, trials), key=lambda each: order.get(each.column, len(order)))
