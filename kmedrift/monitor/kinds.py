"""The tests that a monitor can run. Each is a light dataclass of its options that imports its judge to run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

from kmedrift.errors import ConfigurationError
from kmedrift.monitor.validation import coerce_fields
from kmedrift.results import Result
from kmedrift.settings import Progress, Settings

if TYPE_CHECKING:
    from kmedrift.drift.examination import Tables
    from kmedrift.drift.methods.judging import Measurement


@dataclass(frozen=True, kw_only=True)
class Kind:
    """A monitor's `test`. Its fields are the keys of that mapping, and `kind` is stored as the result's `test`."""

    kind: str
    needs_reference: ClassVar[bool] = True

    def __post_init__(self) -> None:
        coerce_fields(self)

    def check(self, settings: Settings) -> None:
        """Raise if the test cannot do what the settings ask."""

    def columns_read(self) -> Sequence[str] | None:
        """For a test that needs no reference: the columns of the batch that it looks at, or None for all."""
        return None

    def judge(
        self, reference: Any, batch: Any, settings: Settings, progress: Progress | None = None, **known: Any
    ) -> Result:
        """With the arguments of `kmedrift.drift.verdict.judge`. Where no reference is needed, it is None."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class MMD(Kind):
    """Does the batch match the reference?"""

    kind: str = "mmd"

    def judge(
        self, reference: Any, batch: Any, settings: Settings, progress: Progress | None = None, **known: Any
    ) -> Result:
        from kmedrift.drift.verdict import judge

        return judge(reference, batch, settings, progress, **known)


@dataclass(frozen=True, kw_only=True)
class HSIC(Kind):
    """Are the columns `x` independent of the columns `y` within the batch, or dependent within the given bounds?"""

    kind: str = "hsic"
    x: tuple[str, ...]
    y: tuple[str, ...]
    min_effect: float | None = None
    max_effect: float | None = None

    needs_reference: ClassVar[bool] = False

    def columns_read(self) -> Sequence[str]:
        return [*self.x, *self.y]

    def judge(
        self, reference: Any, batch: Any, settings: Settings, progress: Progress | None = None, **known: Any
    ) -> Result:
        from kmedrift.drift.independence import judge_independence

        return judge_independence(
            batch,
            self.x,
            self.y,
            alpha=settings.alpha,
            n_resamples=settings.n_resamples,
            seed=settings.seed,
            roles={column: role for column, role in settings.roles.items() if column in self.columns_read()},
            min_effect=self.min_effect,
            max_effect=self.max_effect,
        )


@dataclass(frozen=True, kw_only=True)
class MethodKind(Kind):
    """A two-sample test that gives one p-value. The checks that need no test, and the usual rule, come around it."""

    fewest_rows: ClassVar[int] = 5

    def measure(self, tables: Tables, settings: Settings) -> Measurement:
        raise NotImplementedError

    def check(self, settings: Settings) -> None:
        for name in ("segments", "tolerances"):
            if getattr(settings, name):
                raise ConfigurationError(f"the {self.kind} test judges the table as a whole, so it takes no {name}")

    def judge(
        self, reference: Any, batch: Any, settings: Settings, progress: Progress | None = None, **known: Any
    ) -> Result:
        from kmedrift.drift.methods.judging import Method
        from kmedrift.drift.verdict import judge

        method = Method(self.kind, self.measure, self.fewest_rows)
        return replace(judge(reference, batch, settings, progress, **known, method=method), test=self.kind)


KINDS: dict[str, type[Kind]] = {
    each.kind: each
    for each in (
        MMD,
        HSIC,
    )
}
