"""The expectations. docs/great-expectations.md describes their arguments."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from great_expectations.compatibility import pydantic

from kmedrift.checks.independence.options import DependenceKind
from kmedrift.errors import ConfigurationError
from kmedrift.gx.base import DriftExpectation, reference_words, renamed
from kmedrift.monitor import Fixed, Monitor
from kmedrift.monitor.definition.resolving import is_monitor_file


class _MatchExpectation(DriftExpectation):
    reference: str | dict | None = None

    def _monitor(self, asset: str) -> Monitor:
        monitor = super()._monitor(asset)
        if isinstance(monitor.test, DependenceKind):
            raise ConfigurationError(
                f"monitor {monitor.name!r} tests dependence: "
                "use ExpectColumnsToBeIndependent or ExpectColumnDependenceToMatchReference"
            )
        return monitor

    def _monitor_fields(self) -> dict[str, Any]:
        return {"reference": self.reference}


class ExpectTableToMatchReference(_MatchExpectation):
    """Expect the batch to come from the same distribution as a reference, in all its columns together."""

    @classmethod
    def _sentence(cls, arguments: dict[str, Any]) -> str:
        subject = "Columns $columns" if arguments.get("columns") else "The table"
        subject += ", except $exclude," if arguments.get("exclude") else ""
        return f"{subject} must match {reference_words(arguments)}"


class ExpectColumnToMatchReference(_MatchExpectation):
    """Expect one column to have the same distribution as in a reference."""

    column: str

    @pydantic.validator("columns", "exclude")
    def _one_column(cls, value: Any) -> None:
        if value is not None:
            raise ValueError("this expectation tests one column: use ExpectTableToMatchReference")

    def _monitor_fields(self) -> dict[str, Any]:
        return super()._monitor_fields() | {"columns": (self.column,), "exclude": ()}

    def _monitor(self, asset: str) -> Monitor:
        """A file may serve a table and several columns, and each needs a history of its own."""
        monitor = super()._monitor(asset)
        if self.monitor is not None and not is_monitor_file(self.monitor):
            return monitor
        if monitor.reference == Fixed():
            monitor = replace(monitor, reference=Fixed(name=monitor.name))
        return renamed(monitor, self.column)

    @classmethod
    def _sentence(cls, arguments: dict[str, Any]) -> str:
        return f"$column must match {reference_words(arguments)}"
