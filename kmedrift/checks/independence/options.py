"""The tests of dependence that a monitor can run. docs/dependence.md describes their options."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from kmedrift.checks.kind import Kind
from kmedrift.errors import ConfigurationError
from kmedrift.settings import Progress, Role, Settings, check_bounds
from kmedrift.verdicts import Verdict

SLIGHT_TREND = 0.02  # normalised HSIC: a step of about a third of a standard deviation, half way through


@dataclass(frozen=True, kw_only=True)
class DependenceKind(Kind):
    """A test whose effect size is normalised HSIC, which may be given bounds."""

    min_effect: float | None = None
    max_effect: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        shares = {name: value for name, value in vars(self).items() if name.startswith(("min_", "max_"))}
        check_bounds(**shares)

    def check(self, settings: Settings) -> None:
        if settings.segments:
            raise ConfigurationError(f"the {self.kind} test takes no segments: give each a monitor of its own")
        if settings.max_effect is not None:
            raise ConfigurationError(f"the {self.kind} test has a max_effect of its own: give it under `test`")

    @property
    def bounds(self) -> dict[str, Any]:
        return {"min_effect": self.min_effect, "max_effect": self.max_effect}


@dataclass(frozen=True, kw_only=True)
class _TwoSided(DependenceKind):
    x: tuple[str, ...]
    y: tuple[str, ...]

    def check(self, settings: Settings) -> None:
        super().check(settings)
        if not (self.x and self.y):
            raise ConfigurationError("x and y must each name one column or more")
        if settings.group in (*self.x, *self.y):
            raise ConfigurationError(f"{settings.group!r} groups the rows, so it cannot be in x or y")

    def scope(self, settings: Settings) -> Settings:
        return replace(settings, columns=(*self.x, *self.y), tolerances={})


@dataclass(frozen=True, kw_only=True)
class HSIC(_TwoSided):
    """Are the columns `x` independent of the columns `y` within the batch, or dependent within the given bounds?"""

    kind: str = "hsic"

    needs_reference: ClassVar[bool] = False

    def judge(
        self, reference: Any, batch: Any, settings: Settings, progress: Progress | None = None, **known: Any
    ) -> Verdict:
        from kmedrift.checks.independence.verdict import judge_with

        return judge_with(batch, self.x, self.y, settings, **self.bounds)


@dataclass(frozen=True, kw_only=True)
class Dependence(_TwoSided):
    """Do the columns `x` and `y` depend on each other as they do in the reference, however each has moved?"""

    kind: str = "dependence"
    max_change: float | None = None

    def check(self, settings: Settings) -> None:
        super().check(settings)
        for name in sorted({*self.x, *self.y} & {*settings.exclude}):
            raise ConfigurationError(f"{name!r} is excluded, so a reference cannot hold it")

    def judge(
        self, reference: Any, batch: Any, settings: Settings, progress: Progress | None = None, **known: Any
    ) -> Verdict:
        from kmedrift.checks.independence.matching import judge_matching

        sides = self.x, self.y
        return judge_matching(reference, batch, sides, settings, known.get("start"), self.max_change, **self.bounds)


@dataclass(frozen=True, kw_only=True)
class Time(DependenceKind):
    """Do the rows change from the batch's beginning to its end: beyond the bounds or, without any, unlike earlier?"""

    kind: str = "time"
    max_change: float | None = None

    @property
    def needs_reference(self) -> bool:  # type: ignore[override]
        return self.min_effect is None and self.max_effect is None

    def check(self, settings: Settings) -> None:
        super().check(settings)
        if self.max_change is not None and not self.needs_reference:
            raise ConfigurationError("the time test takes bounds on the effect, or a max_change, not both")

    def without_reference(self) -> Kind:
        return replace(self, max_effect=SLIGHT_TREND) if self.needs_reference and self.max_change is None else self

    def scope(self, settings: Settings) -> Settings:
        clock = settings.time_column
        if clock is None:
            return settings
        # As a number, a stored reference keeps the times, and not only whether they are null.
        columns = settings.columns and (*settings.columns, clock)
        return replace(settings, columns=columns, roles={**settings.roles, clock: Role.NUMBER})

    def judge(
        self, reference: Any, batch: Any, settings: Settings, progress: Progress | None = None, **known: Any
    ) -> Verdict:
        from kmedrift.checks.independence.matching import judge_matching
        from kmedrift.checks.independence.timing import judge_against_time

        if self.needs_reference:
            return judge_matching(reference, batch, None, settings, known.get("start"), self.max_change)
        return judge_against_time(batch, settings, **self.bounds)


@dataclass(frozen=True, kw_only=True)
class Paired(DependenceKind):
    """Does each row follow the reference's row with the same `key`, and yet not merely repeat it?"""

    kind: str = "paired"
    key: tuple[str, ...]
    max_unchanged: float | None = None

    needs_keys: ClassVar[bool] = True

    def check(self, settings: Settings) -> None:
        super().check(settings)
        if not self.key:
            raise ConfigurationError("key must name one column or more")

    def scope(self, settings: Settings) -> Settings:
        return replace(settings, columns=settings.columns and (*settings.columns, *self.key))

    def judge(
        self, reference: Any, batch: Any, settings: Settings, progress: Progress | None = None, **known: Any
    ) -> Verdict:
        from kmedrift.checks.independence.paired import judge_paired

        return judge_paired(reference, batch, self.key, settings, max_unchanged=self.max_unchanged, **self.bounds)


def dependence_test(options: dict[str, Any], *, has_reference: bool = False) -> dict[str, Any] | None:
    """The `test` that an operator's or an expectation's arguments spell, or None if they leave it to the monitor."""
    given = {name: value for name, value in options.items() if value is not None}
    kind = "paired" if "key" in given else "dependence" if has_reference or "max_change" in given else "hsic"
    return {"kind": kind, **given} if given else None
