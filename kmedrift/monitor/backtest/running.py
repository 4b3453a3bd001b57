"""Running a monitor on each period of a table's history, with a store that lasts only that long."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kmedrift import times
from kmedrift.errors import ConfigurationError
from kmedrift.explain.smallest_faults import SmallestFaults
from kmedrift.monitor.backtest.cutting import Periods, cut
from kmedrift.monitor.backtest.trials import Trial, smallest_faults
from kmedrift.monitor.definition.monitor import Fixed, Monitor, Rolling
from kmedrift.monitor.outcome import Receipt
from kmedrift.monitor.runs.recording import run
from kmedrift.settings import Progress
from kmedrift.store import Store
from kmedrift.verdicts import Rule, Status

_TRIALS = 3  # batches in which faults are planted


@dataclass(frozen=True)
class Backtest:
    """What the monitor made of each period, oldest first, and the smallest faults that it would have caught."""

    monitor: str
    receipts: Sequence[Receipt]
    smallest_faults: Sequence[SmallestFaults]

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
        smallest = {each.column: dict(each.smallest) for each in self.smallest_faults}
        return {"monitor": self.monitor, "batches": batches, "smallest_faults": smallest}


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
    periods = cut(replace(monitor, channels=(), store=None), table, first, last)
    receipts = []
    with Store.scratch() as store:
        for number in range(len(periods.starts)):
            receipts.append(_run(periods, number, store))
            if progress:
                progress((number + 1) / len(periods.starts) * (0.9 if faults else 1))
        trials = _trials(periods, receipts, store) if faults else []
    return Backtest(monitor.name, receipts, smallest_faults(trials))


def _run(periods: Periods, number: int, store: Store) -> Receipt:
    monitor, before = periods.monitor, None
    if monitor.test.needs_keys and not isinstance(monitor.reference, Fixed):
        before = periods.batch(number - 1) if number else pd.DataFrame()
    receipt = run(monitor, periods.batch(number), time=periods.starts[number], reference=before, store=store)
    if isinstance(receipt.error, ConfigurationError):
        raise receipt.error
    return receipt.without_rows()


def _trials(periods: Periods, receipts: Sequence[Receipt], store: Store) -> list[Trial]:
    """Batches that passed by their profiles, spread over the later half, where the reference is at its fullest."""
    monitor = periods.monitor
    passed = [
        number
        for number, each in enumerate(receipts)
        if (each.result.status, each.result.rule) == (Status.OK, Rule.USUAL)
        and each.result.batch_rows
        and each.outcome.adopts_since is None
    ]
    if not (passed and monitor.test.judges_profiles and isinstance(monitor.reference, Rolling)):
        return []
    chosen = [passed[at] for at in np.unique(np.linspace(len(passed) // 2, len(passed) - 1, _TRIALS).astype(int))]
    return [Trial.of(monitor, periods.batch(number), receipts[number].outcome, store) for number in chosen]
