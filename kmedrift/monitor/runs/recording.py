"""Storing an outcome and alerting on it, and the one call that evaluates first."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from kmedrift.alerts import (
    Alert,
    Channel,
    ChannelSpec,
    Connections,
    DeliveryError,
    check_channels,
    parse_channels,
    send,
)
from kmedrift.errors import ConfigurationError, StoreError
from kmedrift.monitor.definition import inputs
from kmedrift.monitor.definition.monitor import Monitor
from kmedrift.monitor.incidents.paging import lone_alert
from kmedrift.monitor.outcome import Outcome, Receipt
from kmedrift.monitor.runs.evaluation import evaluate, identify_batch, is_undated
from kmedrift.monitor.stores import StoreSpec, opened_if_any
from kmedrift.settings import Progress
from kmedrift.times import When, format_time, now

_ORIGIN_KEYS = {"dag_id": "AIRFLOW_CTX_DAG_ID", "task_id": "AIRFLOW_CTX_TASK_ID", "run_id": "AIRFLOW_CTX_DAG_RUN_ID"}
_FURTHEST_AHEAD = timedelta(days=2)  # a mistyped year would make every real batch a backfill, which pages nobody


def run(
    monitor: Monitor,
    batch: Any = None,
    *,
    key: str | None = None,
    time: When | None = None,
    reference: Any = None,
    store: StoreSpec = None,
    backfill: bool = False,
    deliver: bool = True,
    origin: Mapping[str, str] | None = None,
    connections: Connections | None = None,
    progress: Progress | None = None,
) -> Receipt:
    """`evaluate` a batch, then `record` it with the monitor's channels.

    If reading or testing raises, the run is recorded as an `error`, and the receipt holds the exception.
    A source's batch whose `wait` is not over is neither tested nor recorded, and does not pass.
    Without `deliver`, its alerts wait in the store, so that `flush` can send those of many monitors as one.
    """
    with opened_if_any(store, monitor.store) as opened_store:
        undated = is_undated(monitor, key, time)
        key, time = identify_batch(monitor, key, time, opened_store)
        if opened_store and not opened_store.is_scratch:
            _refuse_future(time)
        if batch is None and (until := inputs.held_until(monitor, time)):
            return Receipt(outcome=Outcome.of_waiting(monitor, until, key, time), held_until=until)
        rechecked: list[Receipt] = []
        alerts: list[Alert] = []
        error = None
        rereads = monitor.recheck and batch is None and not backfill and monitor.period
        if rereads and inputs.varies_by_batch(monitor) and opened_store and opened_store.exists():
            from kmedrift.monitor.runs.late_rows import recheck

            rechecked, alerts = recheck(monitor, time, reference, opened_store, parse_channels(monitor.channels))
        try:
            outcome = evaluate(
                monitor, batch, key=key, time=time, reference=reference, store=opened_store, progress=progress
            )
        except StoreError:
            raise
        except Exception as raised:
            error, outcome = raised, Outcome.of_error(monitor, raised, key, time)
        outcome = replace(outcome, undated=undated)
        receipt = _record(outcome, opened_store, monitor.channels, backfill, origin, connections, deliver)
    return replace(receipt, error=error, rechecked=tuple(rechecked), alerts=(*alerts, *receipt.alerts))


def record(
    outcome: Outcome,
    *,
    store: StoreSpec = None,
    channels: ChannelSpec = (),
    backfill: bool = False,
    origin: Mapping[str, str] | None = None,
    connections: Connections | None = None,
) -> Receipt:
    """Store an outcome with its incident and alerts in one transaction, then deliver. Doing it twice changes nothing.

    A failed delivery is reported in the receipt and tried again later. Without a store, a batch that does not pass is
    sent straight to the channels. A backfill pages nobody; a batch older than the monitor's newest is always one.
    `origin` may hold the `dag_id`, `task_id` and `run_id`.
    """
    if store is not None:
        _refuse_future(outcome.batch_time)
    return _record(outcome, store, channels, backfill, origin, connections)


def _refuse_future(time: datetime) -> None:
    if time > now() + _FURTHEST_AHEAD:
        raise ConfigurationError(f"the batch's time, {format_time(time)}, is in the future")


def _record(
    outcome: Outcome,
    store: StoreSpec,
    channels: ChannelSpec,
    backfill: bool,
    origin: Mapping[str, str] | None,
    connections: Connections | None,
    deliver: bool = True,
) -> Receipt:
    targets = parse_channels(channels)
    # Airflow tells every task who it is, also one that runs a checkpoint or the command line.
    origin = origin or {name: os.environ.get(variable, "") for name, variable in _ORIGIN_KEYS.items()}
    origin = {name: origin[name] for name in _ORIGIN_KEYS if origin.get(name)}
    with opened_if_any(store) as opened_store:
        if opened_store is None:
            return _send_unstored(outcome, targets, backfill, connections)
        from kmedrift.monitor.incidents import delivery
        from kmedrift.monitor.runs import ledger

        receipt = ledger.write(opened_store, outcome, targets, backfill, origin)
        if receipt.backfill and not receipt.alerts:
            return receipt  # a channel that is down would hold up each of its many batches
        failures = delivery.drain(opened_store, outcome.monitor, targets, connections).failures if deliver else []
    if not failures and not receipt.alerts:
        failures = _unusable(targets, connections)
    return replace(receipt, failures=tuple(failures))


def _send_unstored(
    outcome: Outcome, channels: Sequence[Channel], backfill: bool, connections: Connections | None
) -> Receipt:
    alert = lone_alert(outcome) if channels and not backfill else None
    if alert is None:
        return Receipt(outcome=outcome, backfill=backfill, failures=tuple(_unusable(channels, connections)))
    failures = []
    for channel in channels:
        try:
            send(alert, channel, connections)
        except DeliveryError as error:
            failures.append(f"could not alert {channel.name}: {error}")
    return Receipt(outcome=outcome, alerts=(alert,), failures=tuple(failures))


def _unusable(channels: Sequence[Channel], connections: Connections | None) -> list[str]:
    """A broken channel should come to light on a quiet day, not with the first drift."""
    try:
        check_channels(channels, connections)
    except ConfigurationError as error:
        return [str(error)]
    return []
