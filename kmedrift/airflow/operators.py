"""The operators. docs/airflow.md describes their arguments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from airflow.providers.common.compat.sdk import AirflowFailException, AirflowSkipException, BranchMixIn, SkipMixin

from kmedrift.airflow import identity
from kmedrift.airflow.base import CheckOperator, MonitorOperator, without_secrets
from kmedrift.checks.independence.options import DependenceKind, dependence_test
from kmedrift.errors import ConfigurationError
from kmedrift.monitor import Monitor
from kmedrift.monitor.definition import inputs
from kmedrift.monitor.definition.identity import identify

OnDrift = Literal["fail", "skip", "continue"]


class GateOperator(CheckOperator, SkipMixin):
    """Stops a batch that drifted or could not be tested, as `on_drift` says, after storing and alerting."""

    _can_skip_downstream = True

    def __init__(self, *, on_drift: OnDrift = "fail", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if on_drift not in ("fail", "skip", "continue"):
            raise ConfigurationError(f"on_drift must be 'fail', 'skip' or 'continue', not {on_drift!r}")
        if on_drift == "fail" and self.drift_asset is not None:
            raise ConfigurationError("a task that fails emits no asset event: drift_asset needs another on_drift")
        self.on_drift = on_drift

    def execute(self, context: Any) -> dict[str, Any]:
        receipt, summary = self.check(context)
        passed = receipt.result.passes or self.on_drift == "continue"
        self.emit(summary, context, passed=passed)
        if passed:
            return summary
        verdict = f"{receipt.result.status}: {receipt.result.reason}"
        if self.on_drift == "fail":
            raise AirflowFailException(verdict)  # a retry would find the same
        if identity.map_suffix(context):
            raise AirflowSkipException(verdict)  # one copy of a mapped task cannot skip tasks that are not mapped
        self.skip(context["ti"], [task for task in self.get_flat_relatives(upstream=False) if not task.is_teardown])
        return summary


class MMDDriftOperator(GateOperator):
    """Tests whether a batch matches its reference."""

    def check_monitor(self, monitor: Monitor) -> None:
        if isinstance(monitor.test, DependenceKind):
            raise ConfigurationError(f"monitor {monitor.name!r} tests dependence: run it with HSICOperator")


class HSICOperator(GateOperator):
    """Tests the dependence of the columns `x` and `y`, of rows paired by a `key`, or of rows on time.

    `kind` is that of a monitor's test: by default "paired" with a key, "dependence" with a reference, else "hsic".
    """

    template_fields: Sequence[str] = (*GateOperator.template_fields, "x", "y", "key")

    def __init__(
        self,
        *,
        kind: Literal["hsic", "dependence", "paired", "time"] | None = None,
        x: Sequence[str] | None = None,
        y: Sequence[str] | None = None,
        key: Sequence[str] | None = None,
        min_effect: float | None = None,
        max_effect: float | None = None,
        max_change: float | None = None,
        max_unchanged: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.kind, self.x, self.y, self.key = kind, x, y, key
        self.min_effect, self.max_effect = min_effect, max_effect
        self.max_change, self.max_unchanged = max_change, max_unchanged

    def monitor_options(self) -> dict[str, Any]:
        """Here `max_effect` is the test's own bound."""
        names = ("kind", "x", "y", "key", "min_effect", "max_effect", "max_change", "max_unchanged")
        given = {name: getattr(self, name) for name in names}
        options = super().monitor_options()
        test = dependence_test(given, has_reference=self.reference is not None) or options["test"]
        return options | {"test": test, "max_effect": None}

    def check_monitor(self, monitor: Monitor) -> None:
        if not isinstance(monitor.test, DependenceKind):
            raise ConfigurationError(
                "HSICOperator needs the columns x and y, a key, or a monitor that tests dependence"
            )


class DriftBranchOperator(CheckOperator, BranchMixIn):
    """Runs any monitor, then follows `if_ok`, `if_drift` or `if_inconclusive` (by default the same as `if_drift`)."""

    _can_skip_downstream = True

    def __init__(
        self,
        *,
        if_ok: str | Sequence[str] | None,
        if_drift: str | Sequence[str] | None,
        if_inconclusive: str | Sequence[str] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.if_ok, self.if_drift, self.if_inconclusive = if_ok, if_drift, if_inconclusive

    def execute(self, context: Any) -> dict[str, Any]:
        if identity.map_suffix(context) and self.get_closest_mapped_task_group() is None:
            raise AirflowFailException("Airflow would follow every branch of a mapped task: map a task group instead")
        receipt, summary = self.check(context)
        result = receipt.result
        self.emit(summary, context, passed=result.passes)
        untested = self.if_inconclusive if result.status == "inconclusive" else None
        self.do_branch(context, self.if_ok if result.passes else untested or self.if_drift)
        return summary


class ReferenceOperator(MonitorOperator):
    """Stores `source` as a new version of the monitor's reference, for the batches from `effective` on."""

    template_fields: Sequence[str] = (*MonitorOperator.template_fields, "source", "name", "effective", "reason")

    def __init__(
        self, *, source: Any, name: str | None = None, effective: Any = None, reason: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.source, self.name, self.effective, self.reason = without_secrets(source), name, effective, reason

    def execute(self, context: Any) -> dict[str, Any]:
        from kmedrift.monitor import create_reference

        if self.monitor is None and self.unshown.keys is None and self.name is None:
            raise AirflowFailException("ReferenceOperator needs the monitor, or the name, that the reference is for")
        with self.opened(context, source=self.source) as (monitor, store):
            effective = self.effective or context.get("data_interval_end") or identity.run_time(monitor, context)
            key, time = identify(None, effective, monitor.timezone)
            self.declare_inputs(key, time)
            if monitor.source.window is not None:  # a source without one is stored whole
                monitor = identity.with_interval(monitor, context)
            if monitor.source.window is not None and inputs.window_column(monitor):
                raise ConfigurationError("this run has no data interval: give the source's window a start or an end")
            version = create_reference(
                monitor,
                inputs.filled(monitor.source, monitor, key, time),
                store=store,
                name=self.name,
                effective=time,
                by=f"{self.dag_id}.{self.task_id}",
                reason=self.reason,
            )
        self.log.info("Reference %s is at version %s from %s", version.name, version.version, key)
        return {"name": version.name, "version": version.version, "effective": time.isoformat()}
