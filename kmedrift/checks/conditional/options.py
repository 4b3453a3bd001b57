"""The test of drift given context, as a monitor names it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

from kmedrift.checks.kind import Kind
from kmedrift.errors import ConfigurationError
from kmedrift.settings import Settings

if TYPE_CHECKING:
    from kmedrift.checks.inputs import Inputs
    from kmedrift.checks.measurement import Measurement

MAX_CONTEXT = 64


@dataclass(frozen=True, kw_only=True)
class Conditional(Kind):
    """Have the other columns changed, at equal values of the columns `given`?

    The context's kernel is a sum of one for each column (320 features in all) and two Gaussian kernels on all columns
    (up to 256 landmarks). The null distribution draws each row's side again with its fitted chance. False alarms come
    where the target and the batch's mix both follow detail that this kernel is too coarse for.
    """

    kind: str = "conditional"
    given: tuple[str, ...]

    min_rows: ClassVar[int] = 10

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
        return replace(super().scope(settings), columns=columns, given=self.given)

    def measure(self, inputs: Inputs, settings: Settings) -> Measurement:
        from kmedrift.checks.conditional.check import measure

        return measure(inputs, self.given, settings)
