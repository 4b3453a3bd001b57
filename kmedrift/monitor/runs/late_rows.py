"""`recheck`: testing the latest batches again once their rows have changed, and telling of rewritten history."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from typing import Any

from kmedrift import times, wording
from kmedrift.alerts import Alert, Channel
from kmedrift.errors import StoreError, cause_of
from kmedrift.monitor.definition import inputs
from kmedrift.monitor.definition.monitor import Monitor
from kmedrift.monitor.incidents.rewrites import tell_of_rewrite
from kmedrift.monitor.outcome import Outcome, Receipt
from kmedrift.monitor.runs import ledger
from kmedrift.monitor.runs.evaluation import evaluate
from kmedrift.reference.census import Census
from kmedrift.store import Store, reruns
from kmedrift.store.reruns import Reading
from kmedrift.store.timeline import Entry, Timeline
from kmedrift.tables.large import sampled_at_source
from kmedrift.verdicts import FindingKind

_BATCHES_STUDIED = 28
_HABIT = 2  # of those batches
_FEW_LOST = 0.05  # of a batch's rows


def recheck(
    monitor: Monitor, time: datetime, reference: Any, store: Store, channels: Sequence[Channel]
) -> tuple[list[Receipt], list[Alert]]:
    """Record each of the batches just before `time` whose rows have changed, oldest first, and add the alerts.

    Late rows end an incident if they cure it. A batch that had passed alerts if it no longer does, or if it changed
    without gaining rows, unless that is the table's habit and it lost under 5% of them.
    """
    with store.read() as connection:
        latest = Timeline(connection, monitor.name).latest(max(monitor.recheck + 1, _BATCHES_STUDIED))
        if not latest or latest[-1].batch_time > time:  # a backfill
            return [], []
        readings = reruns.readings(connection, monitor.name, latest[0].batch_time)
    is_habit = sum(any(_is_rewrite(*pair) for pair in pairwise(own)) for own in readings.values()) >= _HABIT
    entries = [each for each in latest if each.batch_time < time][-monitor.recheck :]
    receipts, news = [], []
    for outcome, before in _changed(monitor, entries, readings, reference, store):
        result = outcome.result
        after = Reading(outcome.batch_key, result.batch_rows or 0, outcome.fingerprint, result.passes)
        result = replace(result, reason=f"{_change(before, after)} {result.reason if after.batch_rows else ''}".strip())
        receipts.append(ledger.write(store, replace(outcome, result=result), channels, True, {}))
        if before and before.passes:
            is_odd = not is_habit or after.batch_rows < (1 - _FEW_LOST) * before.batch_rows
            news += [receipts[-1].outcome] if not after.passes or (is_odd and _is_rewrite(before, after)) else []
    alerts = [alert for each in receipts for alert in each.alerts]
    if news:
        with store.write(monitor.name) as connection:
            alerts.append(tell_of_rewrite(connection, news, {each.name: each.locator for each in channels}))
    return receipts, alerts


def _changed(
    monitor: Monitor, entries: Sequence[Entry], readings: Mapping[str, list[Reading]], reference: Any, store: Store
) -> Iterator[tuple[Outcome, Reading | None]]:
    """A batch that cannot be read now, as when its file has been archived, keeps its result."""
    for entry in entries:
        key, time = entry.batch_key, times.parse_time(entry.batch_time, monitor.timezone)
        before = readings[key][-1] if key in readings else None
        try:
            if before and _is_unchanged(monitor, key, time, before):
                continue
            outcome = evaluate(monitor, key=key, time=time, reference=reference, store=store)
        except StoreError:
            raise
        except Exception as error:
            logging.getLogger("kmedrift").warning("batch %s could not be checked again: %s", key, cause_of(error))
            continue
        is_as_long = before and outcome.result.batch_rows == before.batch_rows
        if is_as_long and any(each.kind is FindingKind.SCHEMA for each in outcome.result.findings):
            continue  # a column that is added to a table or dropped is so in all periods, and the newest reports it
        # A text file reads as it did only with the reference's types.
        if not (before and is_as_long and outcome.fingerprint == before.fingerprint):
            yield outcome, before


def _is_unchanged(monitor: Monitor, key: str, time: datetime, before: Reading) -> bool:
    """Of a batch that its database samples, only the row count can tell."""
    table = inputs.read(monitor, inputs.batch_source(monitor, key, time))
    if len(table) != before.batch_rows:
        return False
    if before.fingerprint is None or sampled_at_source(batch=table):
        return True
    return Census(table, monitor.settings).fingerprint() == before.fingerprint


def _is_rewrite(before: Reading, after: Reading) -> bool:
    return before.passes and after.fingerprint != before.fingerprint and after.batch_rows <= before.batch_rows


def _change(before: Reading | None, after: Reading) -> str:
    if before is None:
        return "It can now be read."
    if after.batch_rows > before.batch_rows:
        return f"{wording.counted(after.batch_rows - before.batch_rows, 'row')} came late."
    rows = wording.counted(before.batch_rows, "row")
    if after.batch_rows == before.batch_rows:
        return f"History was rewritten: values changed in its {rows}."
    return f"History was rewritten: its {rows} became {after.batch_rows:,}."
