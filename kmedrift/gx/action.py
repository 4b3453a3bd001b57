"""The checkpoint action that stores results and alerts."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

from great_expectations.checkpoint import ValidationAction

from kmedrift.alerts import parse_channels
from kmedrift.errors import ConfigurationError
from kmedrift.gx.base import Evaluation, config_variables
from kmedrift.monitor import Monitor, record
from kmedrift.monitor.runs.evaluation import identify_batch, is_undated
from kmedrift.monitor.stores import opened

logger = logging.getLogger(__name__)


class RecordDriftAction(ValidationAction):
    """Stores the result of each kmedrift expectation in a checkpoint, and alerts on it.

    `store` serves the expectations whose monitor has none. `channels` are told besides each monitor's own.
    A checkpoint with this action cannot be loaded without kmedrift, so it cannot drop its expectations and pass.
    """

    type: Literal["record_drift"] = "record_drift"
    name: str = "record_drift"
    store: str | None = None
    channels: list[str] | None = None

    def run(self, checkpoint_result: Any, action_context: Any = None) -> dict[str, Any]:
        receipts, refusals = [], []
        names: Counter[str] = Counter()
        for suite, evaluation in _evaluations(checkpoint_result):
            monitor = evaluation.monitor
            name = monitor.name if evaluation.has_name else f"{suite}.{monitor.name}"
            names[name] += 1
            if names[name] > 1 and (evaluation.has_name or monitor.store):
                refusals.append(f"two expectations share the monitor {name!r}: give each a name of its own")
                continue
            name += f" ({names[name]})" if names[name] > 1 else ""
            # An expectation that read a store did so under its own name.
            named = monitor if monitor.store else replace(monitor, name=name)
            try:
                with config_variables():
                    receipts.append(self._record(named, evaluation, checkpoint_result.run_id))
            except ConfigurationError as error:  # the other results are still recorded
                refusals.append(f"{name}: {error}")
        if refusals:
            raise ConfigurationError(refusals[0])
        return {"recorded": receipts}

    def _record(self, monitor: Monitor, evaluation: Evaluation, run_id: Any) -> dict[str, Any]:
        key, time = evaluation.key, evaluation.time
        if key is None and time is None:  # an expectation cannot see the run
            key, time = run_id.run_name, None if run_id.run_name else run_id.run_time
        undated = is_undated(monitor, key, evaluation.time)
        with opened(monitor.store or self.store) as store:
            key, time = identify_batch(monitor, key, time, store)
            outcome = replace(evaluation.outcome, monitor=monitor.name, batch_key=key, batch_time=time, undated=undated)
            receipt = record(outcome, store=store, channels=[*parse_channels(monitor.channels), *(self.channels or ())])
        for failure in receipt.failures:
            logger.error("%s: %s", monitor.name, failure)
        return receipt.to_dict()


def _evaluations(checkpoint_result: Any) -> Iterator[tuple[str, Evaluation]]:
    for suite_result in checkpoint_result.run_results.values():
        for validation in suite_result.results:
            evaluation = getattr(validation, "kmedrift", None)
            if evaluation is not None:
                yield suite_result.suite_name, evaluation
