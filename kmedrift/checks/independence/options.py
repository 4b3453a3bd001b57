"""The tests of dependence that a monitor can run. docs/other-tests.md describes their options."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

from kmedrift.checks.kind import SHARED_OPTIONS, Kind
from kmedrift.errors import ConfigurationError
from kmedrift.settings import Role, Settings, check_bounds

if TYPE_CHECKING:
    from kmedrift.checks.inputs import Inputs
    from kmedrift.checks.measurement import Measurement

MIN_ROWS, MIN_ROWS_TO_MATCH = 10, 30
SLIGHT_TREND = 0.02  # normalised HSIC: a step of about a third of a standard deviation, half way through


@dataclass(frozen=True, kw_only=True)
class DependenceKind(Kind):
    """A test whose effect size is normalised HSIC, which may be given bounds."""

    min_effect: float | None = None
    max_effect: float | None = None

    takes: ClassVar[frozenset[str]] = SHARED_OPTIONS | {"columns"}
    min_rows: ClassVar[int] = MIN_ROWS
    checks_volume: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_bounds(**{name: value for name, value in vars(self).items() if name.startswith(("min_", "max_"))})

    def check(self, settings: Settings) -> None:
        super().check(settings)
        for option, names in self.named_columns().items():
            if not names:
                raise ConfigurationError(f"{option} must name one column or more")

    @property
    def is_bounded(self) -> bool:
        return self.min_effect is not None or self.max_effect is not None


@dataclass(frozen=True, kw_only=True)
class _TwoSided(DependenceKind):
    x: tuple[str, ...]
    y: tuple[str, ...]

    takes: ClassVar[frozenset[str]] = SHARED_OPTIONS

    def check(self, settings: Settings) -> None:
        super().check(settings)
        for name, count in Counter([*self.x, *self.y]).items():
            if count > 1:
                raise ConfigurationError(f"column {name!r} is named twice in x and y")
            if name in (*settings.exclude, settings.group):
                raise ConfigurationError(f"{name!r} cannot be in x or y: it is excluded, or it groups the rows")

    def scope(self, settings: Settings) -> Settings:
        return replace(super().scope(settings), columns=(*self.x, *self.y))

    def named_columns(self) -> Mapping[str, Sequence[str]]:
        return {"x": self.x, "y": self.y}


@dataclass(frozen=True, kw_only=True)
class HSIC(_TwoSided):
    """Are the columns `x` independent of the columns `y` within the batch, or dependent within the given bounds?"""

    kind: str = "hsic"

    needs_reference: ClassVar[bool] = False

    def measure(self, inputs: Inputs, settings: Settings) -> Measurement:
        from kmedrift.checks.independence.check import measure

        return measure(self, inputs, settings)


@dataclass(frozen=True, kw_only=True)
class Dependence(_TwoSided):
    """Do the columns `x` and `y` depend on each other as they do in the reference, however each has moved?"""

    kind: str = "dependence"
    max_change: float | None = None

    min_rows: ClassVar[int] = MIN_ROWS_TO_MATCH
    reads_periods: ClassVar[bool] = True

    def precondition(self) -> Kind | None:
        bounded = HSIC(x=self.x, y=self.y, min_effect=self.min_effect, max_effect=self.max_effect)
        return bounded if self.is_bounded else None

    def measure(self, inputs: Inputs, settings: Settings) -> Measurement:
        from kmedrift.checks.independence.matching import measure

        return measure(self, inputs, settings)


@dataclass(frozen=True, kw_only=True)
class Time(DependenceKind):
    """Do the rows change from the batch's beginning to its end: beyond the bounds or, without any, unlike earlier?"""

    kind: str = "time"
    max_change: float | None = None

    reads_periods: ClassVar[bool] = True

    @property
    def needs_reference(self) -> bool:  # type: ignore[override]
        return not self.is_bounded

    @property
    def min_rows(self) -> int:  # type: ignore[override]
        return MIN_ROWS if self.is_bounded else MIN_ROWS_TO_MATCH

    def check(self, settings: Settings) -> None:
        super().check(settings)
        if self.max_change is not None and self.is_bounded:
            raise ConfigurationError("the time test takes bounds on the effect, or a max_change, not both")

    def without_reference(self) -> Kind:
        return replace(self, max_effect=SLIGHT_TREND) if self.needs_reference and self.max_change is None else self

    def scope(self, settings: Settings) -> Settings:
        clock = settings.time_column
        if clock is None:
            return super().scope(settings)
        # As a number, a stored reference keeps the times, and not only whether they are null.
        columns = settings.columns and (*settings.columns, clock)
        return replace(super().scope(settings), columns=columns, roles={**settings.roles, clock: Role.NUMBER})

    def measure(self, inputs: Inputs, settings: Settings) -> Measurement:
        from kmedrift.checks.independence.timing import measure_alone, measure_course

        return (measure_alone if self.is_bounded else measure_course)(self, inputs, settings)


@dataclass(frozen=True, kw_only=True)
class Paired(DependenceKind):
    """Does each row follow the reference's row with the same `key`, and yet not merely repeat it?"""

    kind: str = "paired"
    key: tuple[str, ...]
    max_unchanged: float | None = None

    needs_keys: ClassVar[bool] = True

    def scope(self, settings: Settings) -> Settings:
        return replace(
            super().scope(settings), columns=settings.columns and (*settings.columns, *self.key), rule="plain"
        )

    def named_columns(self) -> Mapping[str, Sequence[str]]:
        return {"key": self.key}

    def unique_keys(self, settings: Settings) -> set[tuple[str, ...]]:
        return {self.key, *super().unique_keys(settings)}

    def measure(self, inputs: Inputs, settings: Settings) -> Measurement:
        from kmedrift.checks.independence.paired import measure

        return measure(self, inputs, settings)


def dependence_test(options: dict[str, Any], *, has_reference: bool = False) -> dict[str, Any] | None:
    """The `test` that an operator's or an expectation's arguments spell, or None if they leave it to the monitor."""
    given = {name: value for name, value in options.items() if value is not None}
    kind = "paired" if "key" in given else "dependence" if has_reference or "max_change" in given else "hsic"
    return {"kind": kind, **given} if given else None
