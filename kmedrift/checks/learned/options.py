"""A monitor's tests under one kernel, which is given or is learned from half of the rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from kmedrift.checks.kind import Kind
from kmedrift.errors import ConfigurationError
from kmedrift.settings import Estimation, Settings

if TYPE_CHECKING:
    from kmedrift.checks.inputs import Inputs
    from kmedrift.checks.learned.check import Estimated
    from kmedrift.checks.learned.split import Learned
    from kmedrift.checks.measurement import Measurement
    from kmedrift.checks.samples import Samples

MAX_LOCATIONS, MAX_LAYERS, MAX_UNITS, MAX_STEPS = 50, 8, 512, 100_000


@dataclass(frozen=True, kw_only=True)
class KernelKind(Kind):
    """A two-sample test that gives one p-value and one effect size for the whole table."""

    kernel: Any = field(default=None, repr=False)  # one of `kmedrift.kernels`, or its JSON form

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kernel is not None:
            from kmedrift.kernels import Kernel

            if not isinstance(self.kernel, Kernel):
                object.__setattr__(self, "kernel", Kernel.from_dict(self.kernel))

    def estimate(self, samples: Samples, settings: Settings) -> Estimated:
        raise NotImplementedError

    def measure(self, inputs: Inputs, settings: Settings) -> Measurement:
        from kmedrift.checks.learned.check import measure

        return measure(self, inputs, settings)


@dataclass(frozen=True, kw_only=True)
class GivenKernel(KernelKind):
    """Does the batch match the reference under this kernel? By default it is Gaussian, on the standardised columns."""

    kind: str = "kernel"
    estimator: str = "unbiased"
    null: str = "permutation"
    block_size: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._estimation()

    @property
    def min_rows(self) -> int:  # type: ignore[override]
        return max(self._estimation().fewest_rows, Kind.min_rows)

    def estimate(self, samples: Samples, settings: Settings) -> Estimated:
        from kmedrift.checks.learned.given import estimate

        return estimate(samples, settings, self.kernel, self._estimation())

    def _estimation(self) -> Estimation:
        return Estimation(self.estimator, self.null, self.block_size)


@dataclass(frozen=True, kw_only=True)
class LearnedKind(KernelKind):
    """With a `kernel` that it has stored, such a test trains nothing, and with the same seed gives the same result."""

    min_rows: ClassVar[int] = 20
    learner: ClassVar[str]

    def run(self, samples: Samples, n_resamples: int, seed: int) -> Learned:
        raise NotImplementedError

    def estimate(self, samples: Samples, settings: Settings) -> Estimated:
        learned = self.run(samples, settings.n_resamples, settings.seed)
        return learned.estimated(learned.findings(self.learner))


@dataclass(frozen=True, kw_only=True)
class LearnedKernel(LearnedKind):
    """The MMD test with a bandwidth for each column, chosen by the power criterion."""

    kind: str = "learned"
    learner: ClassVar[str] = "learned kernel"

    def run(self, samples: Samples, n_resamples: int, seed: int) -> Learned:
        from kmedrift.checks.learned.trained import weighted_test

        return weighted_test(samples, self.kernel, n_resamples, seed)


@dataclass(frozen=True, kw_only=True)
class DeepKernel(LearnedKind):
    """The MMD test on the features of a network, with `hidden` layers, that is trained on the power criterion."""

    kind: str = "deep"
    hidden: tuple[int, ...] = (32, 32)
    steps: int = 25
    learner: ClassVar[str] = "deep kernel"

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.hidden) > MAX_LAYERS or not all(1 <= units <= MAX_UNITS for units in self.hidden):
            raise ConfigurationError(f"hidden must list up to {MAX_LAYERS} layers of 1 to {MAX_UNITS} units")
        _check_range("steps", self.steps, MAX_STEPS)

    def run(self, samples: Samples, n_resamples: int, seed: int) -> Learned:
        from kmedrift.checks.learned.trained import deep_test

        return deep_test(samples, self.kernel, self.hidden, self.steps, n_resamples, seed)


@dataclass(frozen=True, kw_only=True)
class Classifier(LearnedKind):
    """Can `model`, a scikit-learn estimator or the name of one, tell the batch's rows from the reference's?"""

    kind: str = "classifier"
    model: Any = None
    options: Mapping[str, Any] = field(default_factory=dict)
    learner: ClassVar[str] = "classifier"

    def run(self, samples: Samples, n_resamples: int, seed: int) -> Learned:
        from kmedrift.checks.learned.classifier import classifier_test

        return classifier_test(samples, self.kernel, self.model, self.options, n_resamples, seed)


@dataclass(frozen=True, kw_only=True)
class Locations(LearnedKind):
    """Near which `count` points does the batch have more rows than the reference, or fewer?"""

    kind: str = "locations"
    count: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_range("count", self.count, MAX_LOCATIONS)

    def run(self, samples: Samples, n_resamples: int, seed: int) -> Learned:
        from kmedrift.checks.learned.locations import locations_test

        return locations_test(samples, self.kernel, self.count, n_resamples, seed)

    def estimate(self, samples: Samples, settings: Settings) -> Estimated:
        from kmedrift.checks.learned.locations import findings

        learned = self.run(samples, settings.n_resamples, settings.seed)
        return learned.estimated(findings(learned, settings.alpha))


def _check_range(name: str, value: int, most: int) -> None:
    if not 1 <= value <= most:
        raise ConfigurationError(f"{name} must be from 1 to {most:,}, not {value}")
