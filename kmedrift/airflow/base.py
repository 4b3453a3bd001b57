"""What the operators share: building their monitor, running it, and reporting to Airflow."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, fields, replace
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any

from airflow.exceptions import AirflowRescheduleException
from airflow.providers.common.compat.sdk import AirflowFailException
from airflow.sdk import Asset, BaseOperator, ObjectStoragePath

from kmedrift.addresses import report_address
from kmedrift.airflow import connections, identity
from kmedrift.airflow.arguments import TEMPLATED_OPTIONS, refuse_misspelt, takes_options
from kmedrift.airflow.hooks import open_store
from kmedrift.airflow.links import ReportLink, pages_url
from kmedrift.alerts import ChannelSpec
from kmedrift.errors import ConfigurationError
from kmedrift.monitor import Fixed, Monitor, Receipt, run
from kmedrift.monitor.definition import inputs
from kmedrift.monitor.definition.monitor import OPTIONS
from kmedrift.monitor.definition.resolving import resolve_monitor
from kmedrift.monitor.definition.specs import as_source
from kmedrift.sources import FileSource, SqlSource, Window
from kmedrift.verdicts import Status

if TYPE_CHECKING:
    from kmedrift.store import Store

_LOGIN = re.compile(r"://.*[@?]")  # a password before the host, or a password or a signature after the path
_IN_ASSET_EVENT = ("monitor", "batch_key", "batch_time", "status", "reason", "pvalue", "effect_size", "incident_id")


@dataclass(frozen=True, repr=False)
class _Unshown:
    """What may hold a secret. Airflow shows a task's templated fields, and OpenLineage can send all its attributes."""

    keys: Mapping[str, Any] | None
    store: Any
    channels: ChannelSpec = None
    defined: Monitor | None = None  # the monitor, with its connections still named
    inputs: tuple[FileSource | SqlSource, ...] = ()


class MonitorOperator(BaseOperator):
    """An operator with a monitor and a store. It only keeps its arguments until it runs."""

    template_fields: Sequence[str] = ("monitor", "store_conn_id")
    ui_color = "#dcebf7"

    def __init__(
        self, *, monitor: Any = None, store_conn_id: str | None = None, store: Any = None, **kwargs: Any
    ) -> None:
        refuse_misspelt(type(self), kwargs)
        super().__init__(**kwargs)
        if store_conn_id and store:
            raise ConfigurationError("give store_conn_id or store, not both")
        keys = monitor if isinstance(monitor, Mapping) else None
        self.unshown = _Unshown(keys, store)
        self.monitor = monitor if keys is None else None
        self.store_conn_id = store_conn_id

    def render_template(self, content: Any, *args: Any, **kwargs: Any) -> Any:
        """Airflow would not look inside source objects."""
        if not isinstance(content, FileSource | SqlSource | Window):
            return super().render_template(content, *args, **kwargs)
        parts = {each.name: getattr(content, each.name) for each in fields(content)}
        return replace(content, **super().render_template(parts, *args, **kwargs))

    @contextmanager
    def opened(self, context: Any, **overrides: Any) -> Iterator[tuple[Monitor, Store]]:
        """The monitor, with its connections looked up, and its store. No retry mends a wrong definition."""
        try:
            with ExitStack() as cleanup:
                monitor = self._monitor(context, overrides, cleanup)
                yield monitor, open_store(self.store_location(monitor, context), cleanup)
        except connections.MissingConnectionError:
            raise
        except ConfigurationError as error:
            raise AirflowFailException(str(error)) from None

    def render_unshown(self, content: Any, context: Any) -> Any:
        """Render an argument that may hold a secret, and so is not among the templated fields."""
        return self.render_template(content, context, self.get_template_env(self.get_dag()))

    def keep_channels(self, channels: ChannelSpec) -> None:
        self.unshown = replace(self.unshown, channels=channels)

    def declare_inputs(self, key: str, time: datetime, *, batch: bool = True, reference: bool = False) -> None:
        """Note which of the monitor's sources this run reads."""
        monitor: Any = self.unshown.defined
        sources = batch and monitor.source, reference and getattr(monitor.reference, "source", None)
        with suppress(ConfigurationError):  # the run meets it too, and stores it
            read = tuple(inputs.filled(each, monitor, key, time) for each in sources if each)
            self.unshown = replace(self.unshown, inputs=read)

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        from kmedrift.airflow.lineage import lineage_of

        return lineage_of(self, self.unshown.inputs)

    def _monitor(self, context: Any, overrides: dict[str, Any], cleanup: ExitStack) -> Monitor:
        monitor = resolve_monitor(
            self.monitor if self.unshown.keys is None else self.render_unshown(dict(self.unshown.keys), context),
            identity.default_name(context),
            folder=os.path.dirname(self.dag.fileloc),
            **{name: connections.with_conn_id(value) for name, value in overrides.items()},
        )
        monitor = replace(monitor, timezone=monitor.timezone or identity.default_zone(context, self.dag))
        if not (monitor.site_url or monitor.pages_url):
            with suppress(ConfigurationError):  # Airflow has not been told its address
                monitor = replace(monitor, pages_url=pages_url())
        self.unshown = replace(self.unshown, defined=monitor)
        reference = monitor.reference
        if isinstance(reference, Fixed):
            reference = replace(reference, source=connections.connected(reference.source, cleanup))
        return replace(monitor, source=connections.connected(monitor.source, cleanup), reference=reference)

    def store_location(self, monitor: Monitor, context: Any) -> Any:
        if self.store_conn_id:
            return connections.PREFIX + self.store_conn_id
        location = self.render_unshown(self.unshown.store, context) or monitor.store
        if not location:
            raise ConfigurationError("give store_conn_id or store: a worker's local file would vanish with the worker")
        return location


class CheckOperator(MonitorOperator):
    """Tests a batch, stores the result and alerts. docs/airflow.md describes the arguments."""

    template_fields: Sequence[str] = (
        *MonitorOperator.template_fields,
        *("batch", "reference", "batch_key", "batch_time", "quarantine"),
        *TEMPLATED_OPTIONS,
    )
    operator_extra_links = (ReportLink(),)
    report_address = ""  # until a result is stored, the link leads to all monitors
    reschedule = True  # so that the scheduler honours a `wait`, as it does a sensor's
    delivers = True  # or its alerts wait in the store

    @takes_options
    def __init__(
        self,
        *,
        batch: Any = None,
        reference: Any = None,
        batch_key: Any = None,
        batch_time: Any = None,
        channels: ChannelSpec = None,
        notifiers: Sequence[Any] = (),
        drift_asset: Asset | None = None,
        quarantine: Any = None,
        **kwargs: Any,
    ) -> None:
        options = {name: kwargs.pop(name, None) for name in OPTIONS}
        super().__init__(**kwargs)
        for name, value in options.items():
            setattr(self, name, value)
        self.batch, self.reference = without_secrets(batch), without_secrets(reference)
        self.batch_key, self.batch_time = batch_key, batch_time
        self.keep_channels(channels)
        self.notifiers, self.drift_asset, self.quarantine = notifiers, drift_asset, quarantine
        if quarantine is not None and not str(quarantine).lower().endswith((".csv", ".parquet", "}}")):
            raise ConfigurationError("quarantine must be the path of a .csv or .parquet file")
        if drift_asset is not None and drift_asset not in self.outlets:
            self.outlets = [*self.outlets, drift_asset]

    @classmethod
    def get_serialized_fields(cls) -> Any:
        return super().get_serialized_fields() | {"reschedule"}

    def monitor_options(self) -> dict[str, Any]:
        """The options that replace the monitor's, where they are not None."""
        return {name: getattr(self, name) for name in OPTIONS}

    def check_monitor(self, monitor: Monitor) -> None:
        """Raise if this operator cannot run the monitor."""

    def table(self, context: Any) -> Any:
        """The batch, or a function that returns it, when it is in memory and not at a source."""
        return None if _is_source(self.batch) else self.batch

    def check(self, context: Any) -> tuple[Receipt, dict[str, Any]]:
        """Test, store and alert, in that order. Returns the receipt and its XCom, or raises what the test raised."""
        overrides = self.monitor_options() | {
            "source": self.batch if _is_source(self.batch) else None,
            "reference": self.reference if _is_source(self.reference) else None,
            "channels": self.render_unshown(self.unshown.channels, context),
        }
        with self.opened(context, **overrides) as (monitor, store):
            self.check_monitor(monitor)
            whole = monitor.source if overrides["source"] is not None and _is_one_batch(monitor.source) else None
            monitor = replace(monitor, source=None) if whole else monitor
            table, reference = self.table(context), None if _is_source(self.reference) else self.reference
            table = cache(table) if callable(table) else table  # the quarantine reads the batch again
            monitor = monitor if self.batch_time or monitor.period else identity.with_interval(monitor, context)
            receipts = []
            for key, time in self.batches(monitor, store, context):
                stored_as = key if self.batch_key is not None else key + identity.copy_suffix(monitor, context, key)
                self.declare_inputs(key if whole else stored_as, time, batch=table is None, reference=reference is None)
                batch = inputs.filled(whole, monitor, key, time) if whole else table
                if until := identity.held_until(monitor, context, time):
                    self.log.info("The batch's rows may still be arriving: it will be tested at %s", until)
                    raise AirflowRescheduleException(until)
                receipt = run(
                    monitor,
                    batch,
                    key=stored_as,
                    time=time,
                    reference=reference,
                    store=store,
                    backfill=context["dag_run"].run_type == "backfill",
                    deliver=self.delivers,
                    origin={"dag_id": self.dag_id, "task_id": self.task_id, "run_id": context["run_id"]},
                    connections=connections.channel_url,
                )
                receipts.append((receipt, self._report(receipt, context)))
            receipt, summary = max(receipts[::-1], key=lambda each: (bool(each[0].error), not each[0].result.passes))
            self.report_address = report_address(receipt.outcome.monitor, receipt.outcome.batch_key, receipt.result_id)
            try:
                if receipt.error:
                    raise receipt.error
                if self.quarantine is not None and receipt.result.status == Status.DRIFT:
                    summary["quarantined_rows"] = self._quarantine(monitor, receipt, batch)
            finally:
                if self.do_xcom_push:  # now, since a task that raises returns nothing
                    context["ti"].xcom_push(key="return_value", value=summary)
        return receipt, summary

    def batches(self, monitor: Monitor, store: Store, context: Any) -> list[tuple[str, datetime]]:
        """The key and time of each that this task tests. Of several, the latest of the worst decides."""
        return [identity.batch_identity(monitor, context, self.batch_key, self.batch_time)]

    def emit(self, summary: dict[str, Any], context: Any, *, passed: bool) -> None:
        """Keep `drift_asset` for drift, and the other outlets for a batch that is let through."""
        drifted = summary["status"] == Status.DRIFT
        self.outlets = [each for each in self.outlets if (drifted if each == self.drift_asset else passed)]
        for outlet in self.outlets:
            if isinstance(outlet, Asset):
                context["outlet_events"][outlet].extra = {name: summary[name] for name in _IN_ASSET_EVENT}

    def _report(self, receipt: Receipt, context: Any) -> dict[str, Any]:
        result = receipt.result
        # A large integer would come back from XCom as a float. The kernels are in the store.
        summary: dict[str, Any] = receipt.to_dict()
        summary |= {"seed": None if result.seed is None else str(result.seed)}
        del summary["kernels"]
        self.log.info("%s, batch %s: %s. %r", summary["monitor"], summary["batch_key"], result.status, result.reason)
        self.log.info("Report: %s", pages_url() + self.report_address)
        for finding in result.findings:
            self.log.info("Finding: %r", finding.description)
        summary["delivery_failures"] += self._notify(summary, context)
        for failure in summary["delivery_failures"]:
            self.log.error("%s", failure)
        return summary

    def _quarantine(self, monitor: Monitor, receipt: Receipt, batch: Any) -> int:
        from kmedrift.monitor.suspect_rows import write_suspect_rows

        path, outcome = self.quarantine, receipt.outcome
        written = write_suspect_rows(
            monitor,
            receipt.result,
            ObjectStoragePath(path) if isinstance(path, str) and "://" in path else path,
            key=outcome.batch_key,
            time=outcome.batch_time,
            batch=batch() if callable(batch) else batch,
        )
        self.log.info("Wrote %s suspect rows to %s", written.rows, FileSource(path).describe())
        return written.rows

    def _notify(self, summary: dict[str, Any], context: Any) -> list[str]:
        failures = []
        for alert in summary["alerts"]:
            for notifier in self.notifiers:
                try:
                    # A notifier renders its templates in place, and would repeat its first message.
                    copy.copy(notifier)({**context, "drift": summary, "alert": alert})
                except Exception as error:
                    failures.append(f"could not alert {type(notifier).__name__}: {type(error).__name__}")
        return failures


def without_secrets(source: Any) -> Any:
    """As an object, a source keeps its password out of the templated fields that Airflow shows and stores."""
    if not isinstance(source, str | Mapping):
        return source
    spec = {"path": source} if isinstance(source, str) else source
    is_sensitive = "storage_options" in spec or any(_LOGIN.search(str(spec.get(name))) for name in ("url", "path"))
    return as_source(source) if is_sensitive and "conn_id" not in spec else source


def _is_one_batch(source: FileSource | SqlSource) -> bool:
    """A file or a query that is given as the batch is read whole, even by a monitor that has periods."""
    return source.window is None and getattr(source, "table", None) is None


def _is_source(given: Any) -> bool:
    """Whether this says where a table is, and is not the table itself."""
    return not any(hasattr(given, name) for name in ("__array__", "__arrow_c_stream__")) and not isinstance(given, list)
