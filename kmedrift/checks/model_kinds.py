"""Tests of what a batch should be by a model: one of the targets given their context, or one that the user brings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar

from kmedrift.checks.kinds import Kind, MethodKind
from kmedrift.errors import ConfigurationError
from kmedrift.settings import Progress, Settings
from kmedrift.verdicts import Verdict

if TYPE_CHECKING:
    from kmedrift.checks.judging import Measurement
    from kmedrift.checks.sides import Tables

MAX_CONTEXT = 64


@dataclass(frozen=True, kw_only=True)
class Conditional(MethodKind):
    """Have the other columns changed, at equal values of the columns `given`?"""

    kind: str = "conditional"
    given: tuple[str, ...]

    fewest_rows: ClassVar[int] = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < len(set(self.given)) == len(self.given) <= MAX_CONTEXT:
            raise ConfigurationError(f"given must name 1 to {MAX_CONTEXT} different columns")

    def check(self, settings: Settings) -> None:
        super().check(settings)
        for name in set(self.given) & {*settings.exclude, settings.group}:
            raise ConfigurationError(f"{name!r} cannot be context: it is excluded, or it groups the rows")

    def scope(self, settings: Settings) -> Settings:
        columns = settings.columns and tuple(dict.fromkeys([*settings.columns, *self.given]))
        return replace(settings, columns=columns, given=self.given)

    def measure(self, tables: Tables, settings: Settings) -> Measurement:
        from kmedrift.checks.conditional.measuring import measure_given

        return measure_given(tables, self.given, settings)


@dataclass(frozen=True, kw_only=True)
class GoodnessOfFit(Kind):
    """Do the monitor's `columns` come from the `model`? Its score function also gets the columns `given`."""

    kind: str = "goodness_of_fit"
    model: Any = field(repr=False)
    given: tuple[str, ...] = ()

    needs_reference: ClassVar[bool] = False
    learns_usual: ClassVar[bool] = True

    def check(self, settings: Settings) -> None:
        if settings.segments or settings.tolerances:
            raise ConfigurationError("the goodness_of_fit test takes no segments or tolerances: use max_effect")
        if not callable(self.model) and not isinstance(self.model, str) and settings.columns is None:
            raise ConfigurationError("a model that is given by its means needs `columns`, in their order")

    def judge(
        self, reference: Any, batch: Any, settings: Settings, progress: Progress | None = None, **known: Any
    ) -> Verdict:
        from kmedrift.checks.goodness_of_fit.models import score_of
        from kmedrift.checks.goodness_of_fit.verdict import judge_fit

        effects: Sequence[float] | None = known.get("usual_effects")
        return judge_fit(batch, score_of(self.model), self.given, settings, effects)
