"""The expectations about dependence. docs/other-tests.md describes their tests."""

from __future__ import annotations

from typing import Any, ClassVar

from great_expectations.core.suite_parameters import SuiteParameterDict

from kmedrift.checks.independence.options import dependence_test
from kmedrift.errors import ConfigurationError
from kmedrift.gx.base import DriftExpectation, reference_words, renamed
from kmedrift.monitor import Monitor
from kmedrift.monitor.definition.resolving import is_monitor_file


class _DependenceExpectation(DriftExpectation):
    """Here `max_effect` is the test's own bound."""

    x: list[str] | str | SuiteParameterDict | None = None
    y: list[str] | str | SuiteParameterDict | None = None
    min_effect: float | SuiteParameterDict | None = None

    kinds: ClassVar[tuple[str, ...]]
    needs: ClassVar[str]

    def _named(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}

    def _monitor(self, asset: str) -> Monitor:
        """An asset or a file may serve several tests, and each needs a history of its own."""
        monitor = super()._monitor(asset)
        test: Any = monitor.test
        if test.kind not in self.kinds:
            kinds = " or ".join(self.kinds)
            raise ConfigurationError(f"{type(self).__name__} needs {self.needs}, or a monitor whose test is {kinds}")
        if self.monitor is not None and not (self._monitor_fields()["test"] and is_monitor_file(self.monitor)):
            return monitor
        if test.kind in ("hsic", "dependence"):
            sides = test.x, test.y
        else:
            sides = getattr(test, "key", [monitor.time_column or "order"]), monitor.columns or ["*"]
        suffix = "~".join(",".join(side) for side in sides)
        return renamed(monitor, suffix if test.kind == "hsic" else f"{test.kind}.{suffix}")


class ExpectColumnsToBeIndependent(_DependenceExpectation):
    """Expect the columns `x` to be independent of the columns `y`, or of the `time_column`, up to some bounds."""

    kinds: ClassVar = ("hsic", "time")
    needs: ClassVar = "x and y, or a time_column"

    def _monitor_fields(self) -> dict[str, Any]:
        options = self._named("x", "y", "min_effect", "max_effect")
        if self.time_column and not (self.x or self.y):
            options["kind"] = "time"
        return {"test": dependence_test(options) or self.test, "max_effect": None}

    @classmethod
    def _sentence(cls, arguments: dict[str, Any]) -> str:
        if not (arguments.get("x") or arguments.get("time_column")):
            return "The columns must be as $monitor says"
        own = "Columns $columns" if arguments.get("columns") else "The rows"
        subject, other = ("$x", "$y") if arguments.get("x") else (own, "$time_column")
        if arguments.get("min_effect") is not None:
            return f"{subject} must depend on {other}{_bounds(arguments)}"
        tolerance = ", up to an effect size of $max_effect" if arguments.get("max_effect") is not None else ""
        return f"{subject} must be independent of {other}{tolerance}"


class ExpectColumnDependenceToMatchReference(_DependenceExpectation):
    """Expect `x` and `y` to depend on each other as in a reference or, with a `key`, each row to follow its own."""

    reference: str | dict | None = None
    max_change: float | SuiteParameterDict | None = None
    key: list[str] | str | SuiteParameterDict | None = None
    max_unchanged: float | SuiteParameterDict | None = None

    kinds: ClassVar = ("dependence", "paired", "time")
    needs: ClassVar = "x and y, a key or a time_column"

    def _monitor_fields(self) -> dict[str, Any]:
        options = self._named("x", "y", "key", "min_effect", "max_effect", "max_change", "max_unchanged")
        if self.time_column and not (self.x or self.y or self.key or is_monitor_file(self.monitor)):
            options["kind"] = "time"
        test = dependence_test(options, has_reference=True) or self.test
        return {"test": test, "max_effect": None, "reference": self.reference}

    @classmethod
    def _sentence(cls, arguments: dict[str, Any]) -> str:
        reference = reference_words(arguments)
        own = "Columns $columns" if arguments.get("columns") else "The rows"
        if arguments.get("key"):
            return f"{own}, paired by $key, must follow {reference} without repeating it{_bounds(arguments)}"
        if not (arguments.get("x") or arguments.get("time_column")):
            return "The dependence must be as $monitor says"
        subject = "$x must depend on $y" if arguments.get("x") else f"{own} must depend on $time_column"
        tolerance = ", up to a change of $max_change" if arguments.get("max_change") is not None else ""
        return f"{subject} as in {reference}{tolerance}{_bounds(arguments)}"


def _bounds(arguments: dict[str, Any]) -> str:
    words = {"min_effect": "at least $min_effect", "max_effect": "at most $max_effect"}
    given = [text for name, text in words.items() if arguments.get(name) is not None]
    return f", with a normalised HSIC of {' and '.join(given)}" if given else ""
