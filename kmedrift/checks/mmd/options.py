"""The tests that a monitor can run. Each is a light dataclass of its options that imports its judge to run."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

from kmedrift.checks.kind import Kind
from kmedrift.errors import ConfigurationError
from kmedrift.settings import Progress, Settings
from kmedrift.verdicts import Verdict

if TYPE_CHECKING:
    from kmedrift.checks.judging import Measurement
    from kmedrift.checks.samples import Samples


@dataclass(frozen=True, kw_only=True)
class MMD(Kind):
    """Does the batch match the reference?"""

    kind: str = "mmd"

    def judge(
        self, reference: Any, batch: Any, settings: Settings, progress: Progress | None = None, **known: Any
    ) -> Verdict:
        from kmedrift.checks.pipeline import judge

        return judge(reference, batch, settings, progress, **known)


@dataclass(frozen=True, kw_only=True)
class MethodKind(Kind):
    """A two-sample test that gives one p-value. The checks that need no test, and the usual rule, come around it."""

    fewest_rows: ClassVar[int] = 5

    def measure(self, tables: Samples, settings: Settings) -> Measurement:
        raise NotImplementedError

    def check(self, settings: Settings) -> None:
        for name in ("segments", "tolerances"):
            if getattr(settings, name):
                raise ConfigurationError(f"the {self.kind} test judges the table as a whole, so it takes no {name}")

    def judge(
        self, reference: Any, batch: Any, settings: Settings, progress: Progress | None = None, **known: Any
    ) -> Verdict:
        from kmedrift.checks.judging import Method
        from kmedrift.checks.pipeline import judge

        method = Method(self.kind, self.measure, self.fewest_rows)
        return replace(judge(reference, batch, settings, progress, **known, method=method), test=self.kind)
