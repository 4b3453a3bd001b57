"""The options of a test against a model that the user brings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from kmedrift.checks.kind import Kind
from kmedrift.errors import ConfigurationError
from kmedrift.settings import Progress, Settings
from kmedrift.verdicts import Verdict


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
