"""The test against a model that the user brings, as a monitor names it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar

from kmedrift.checks.kind import Kind
from kmedrift.errors import ConfigurationError
from kmedrift.settings import Settings

if TYPE_CHECKING:
    from kmedrift.checks.inputs import Inputs
    from kmedrift.checks.measurement import Measurement


@dataclass(frozen=True, kw_only=True)
class GoodnessOfFit(Kind):
    """Do the monitor's `columns` come from the `model`? Its score function also gets the columns `given`."""

    kind: str = "goodness_of_fit"
    model: Any = field(repr=False)
    given: tuple[str, ...] = ()

    min_rows: ClassVar[int] = 20
    checks_volume: ClassVar[bool] = False
    needs_reference: ClassVar[bool] = False
    gross_effect: ClassVar[float | None] = 0.3  # a shift of about a third of a standard deviation

    def check(self, settings: Settings) -> None:
        super().check(settings)
        if not callable(self.model) and not isinstance(self.model, str) and settings.columns is None:
            raise ConfigurationError("a model that is given by its means needs `columns`, in their order")

    def scope(self, settings: Settings) -> Settings:
        return replace(super().scope(settings), columns=settings.columns and (*settings.columns, *self.given))

    def named_columns(self) -> Mapping[str, Sequence[str]]:
        return {"given": self.given}

    def measure(self, inputs: Inputs, settings: Settings) -> Measurement:
        from kmedrift.checks.goodness_of_fit.check import measure

        return measure(self, inputs, settings)
