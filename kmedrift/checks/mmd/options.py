"""The default test, as a monitor names it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from kmedrift.checks.kind import Kind
from kmedrift.settings import Settings

if TYPE_CHECKING:
    from kmedrift.checks.inputs import Inputs
    from kmedrift.checks.measurement import Measurement


@dataclass(frozen=True, kw_only=True)
class MMD(Kind):
    """Does the batch match the reference?"""

    kind: str = "mmd"

    takes: ClassVar[frozenset[str]] = Kind.takes | {"metrics", "segments", "tolerances"}
    reads_forms: ClassVar[bool] = True
    judges_profiles: ClassVar[bool] = True

    def measure(self, inputs: Inputs, settings: Settings) -> Measurement:
        from kmedrift.checks.mmd.check import measure

        return measure(inputs, settings)
