"""What the expectations share: their fields, and evaluating a monitor on the active batch."""

from __future__ import annotations

import os
import re
import traceback
from abc import abstractmethod
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, ClassVar

from great_expectations.compatibility import pydantic
from great_expectations.core import ExpectationValidationResult
from great_expectations.core.suite_parameters import SuiteParameterDict
from great_expectations.data_context.data_context.context_factory import project_manager
from great_expectations.expectations.expectation import BatchExpectation
from great_expectations.expectations.model_field_types import ConditionParser
from great_expectations.expectations.row_conditions import RowConditionType
from great_expectations.render import LegacyDiagnosticRendererType, LegacyRendererType
from great_expectations.render.renderer.renderer import renderer

from kmedrift.environment import variables_from
from kmedrift.errors import ConfigurationError, InputError
from kmedrift.gx import batches, rendering
from kmedrift.monitor import Monitor, Outcome, evaluate
from kmedrift.monitor.definition.monitor import OPTIONS
from kmedrift.monitor.definition.resolving import is_monitor_file, resolve_monitor
from kmedrift.validation import refuse_unknown

# In a URL's login or query, or among a source's options.
_PASSWORD = re.compile(r"://[^/@\s]*:(?!\$\{)[^/@\s]+@|(?i:password|pwd|secret)(=|': ')(?!\$\{)")


_OPTIONS = [name for name in OPTIONS if name not in BatchExpectation.__fields__]  # GX has a severity of its own
_SAVED_AS: dict[type, Any] = {list: list[str] | str, object: str | dict}


def _field(shape: type) -> Any:
    return _SAVED_AS.get(shape, shape) | SuiteParameterDict | None, None


_WithOptions: Any = pydantic.create_model(
    "_WithOptions", __base__=BatchExpectation, **{name: _field(OPTIONS[name].shape) for name in _OPTIONS}
)


@dataclass(frozen=True)
class Evaluation:
    """What an expectation leaves for `RecordDriftAction`. `key` and `time` are None where the batch was given none."""

    monitor: Monitor
    outcome: Outcome
    has_name: bool
    key: Any
    time: Any


class DriftExpectation(_WithOptions):
    """Evaluates a monitor and writes nothing: Great Expectations validates in many places that are no pipeline run.

    Every default is None, since a suite's file leaves out the fields that equal theirs.
    """

    monitor: str | SuiteParameterDict | None = None
    store: str | SuiteParameterDict | None = None
    batch_key: str | SuiteParameterDict | None = None
    batch_time: str | SuiteParameterDict | None = None
    row_condition: RowConditionType = None
    condition_parser: ConditionParser | None = None

    domain_keys: ClassVar[tuple[str, ...]] = ("batch_id", "row_condition", "condition_parser")

    @pydantic.root_validator(pre=True)
    def _as_saved_in_a_suite(cls, values: dict[str, Any]) -> dict[str, Any]:
        refuse_unknown(values, cls.__fields__, "argument")
        plain = {name: _plain(value) for name, value in values.items()}
        for name in ("store", "reference"):
            if isinstance(plain.get(name), str | dict) and _PASSWORD.search(str(plain[name])):
                raise ValueError(f"{name} would be saved and shown in Data Docs: write its password as ${{VARIABLE}}")
        return plain

    @abstractmethod
    def _monitor_fields(self) -> dict[str, Any]:
        """The fields of the monitor that this kind of expectation sets, in place of any option of that name."""

    @classmethod
    @abstractmethod
    def _sentence(cls, arguments: dict[str, Any]) -> str:
        """What is expected, with `$name` for each argument."""

    def _monitor(self, asset: str) -> Monitor:
        severity = self.severity.value
        options = {name: getattr(self, name) for name in _OPTIONS} | self._monitor_fields()
        options["severity"] = None if severity == "critical" else severity  # GX's default must not override a file's
        return resolve_monitor(self.monitor, asset, store=self.store, **options)

    def metrics_validate(
        self, metrics: dict, runtime_configuration: dict | None = None, execution_engine: Any = None, **kwargs: Any
    ) -> ExpectationValidationResult:
        """No metric is used: one that fails is run three times, and could not know the reference's columns."""
        with config_variables():
            evaluation, error = self._evaluate(execution_engine)
        result = evaluation.outcome.result
        validation = super().metrics_validate(metrics, runtime_configuration, execution_engine, **kwargs)
        validation.success = result.passes
        if validation.result:  # BOOLEAN_ONLY empties it
            details = result.to_dict()
            del details["kernels"]
            validation.result = {"observed_value": result.status.value, "details": details}
        validation.meta = {"kmedrift_status": result.status.value}
        if error:
            validation.exception_info = {
                "raised_exception": True,
                "exception_message": result.reason,
                "exception_traceback": "".join(traceback.format_tb(error.__traceback__)),
            }
        # Not part of what GX stores or shows, since a rolling reference's sample holds data rows.
        validation.kmedrift = evaluation
        return validation

    def _validate(self, metrics: Any, runtime_configuration: Any = None, execution_engine: Any = None) -> dict:
        return {"success": False, "result": {"observed_value": None}}

    def _evaluate(self, engine: Any) -> tuple[Evaluation, Exception | None]:
        given: tuple[Any, Any] = self.batch_key, self.batch_time
        key, time = given if any(given) else batches.partition(engine)
        asset = batches.asset_name(engine)
        # What an error is recorded under if the definition itself is wrong.
        monitor = resolve_monitor(None if is_monitor_file(self.monitor) else self.monitor, asset)
        error = None
        try:
            monitor = self._monitor(asset)
            if monitor.store and not (key or time):
                raise ConfigurationError(
                    "an expectation with a store needs a batch_key, or a rerun would be a new batch"
                )
            outcome = _outcome(monitor, engine, self._get_domain_kwargs(), key, time)
        except Exception as raised:
            outcome, error = Outcome.of_error(monitor, raised, key, time), raised
        return Evaluation(monitor, outcome, self.monitor is not None, key, time), error

    @classmethod
    @renderer(renderer_type=LegacyRendererType.PRESCRIPTIVE)
    def _prescriptive_renderer(
        cls, configuration: Any = None, result: Any = None, runtime_configuration: Any = None, **kwargs: Any
    ) -> list:
        arguments = dict((configuration or result.expectation_config).kwargs)
        return rendering.sentence(cls._sentence(arguments), arguments, runtime_configuration)

    @classmethod
    @renderer(renderer_type=LegacyDiagnosticRendererType.OBSERVED_VALUE)
    def _diagnostic_observed_value_renderer(
        cls, configuration: Any = None, result: Any = None, runtime_configuration: Any = None, **kwargs: Any
    ) -> Any:
        return rendering.verdict(result)

    @classmethod
    @renderer(renderer_type=LegacyDiagnosticRendererType.UNEXPECTED_TABLE)
    def _diagnostic_unexpected_table_renderer(
        cls, configuration: Any = None, result: Any = None, runtime_configuration: Any = None, **kwargs: Any
    ) -> list | None:
        return rendering.findings(result)


def _outcome(monitor: Monitor, engine: Any, domain: dict[str, Any], key: Any, time: Any) -> Outcome:
    if file := batches.csv_file(engine, domain):
        with suppress(InputError):  # such as a short row, which GX has already accepted
            return evaluate(monitor, file, key=key, time=time)
    return evaluate(monitor, batches.rows(engine, domain), key=key, time=time)


def config_variables() -> AbstractContextManager[None]:
    """`${NAME}` means what it does to GX: the environment, the project's config variables and the runtime ones."""
    return variables_from(project_manager.get_config_provider().get_values())


def renamed(monitor: Monitor, suffix: str) -> Monitor:
    return replace(monitor, name=f"{monitor.name}.{suffix}")


def reference_words(arguments: dict[str, Any]) -> str:
    return "the reference $reference" if arguments.get("reference") else "the reference of $monitor"


def _plain(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    return os.fspath(value) if isinstance(value, os.PathLike) else value
