"""Two-sample tests that learn their kernel from half of the rows, and test it on the other half.

Each takes two tables as `mmd_test` does without a kernel, and `n_resamples` and `rng` likewise. Given the `kernel` of
one of its results, it trains nothing; with that result's seed as `rng`, it gives that result again.
Numbers and vectors are standardised, and far values count by their logarithm. A null, and each of a column's 24 most
frequent levels, becomes an indicator. A side that is much the larger is sampled: see the result's `rows_used`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from kmedrift.api.kernel_tests import KernelTestResult, Seed, aligned_samples, checked_seed, samples
from kmedrift.checks.learned.options import Classifier, DeepKernel, LearnedKernel, LearnedKind, Locations
from kmedrift.kernels import Kernel
from kmedrift.verdicts import Location


@dataclass(frozen=True, eq=False)
class LearnedTestResult(KernelTestResult):
    """Also the learned kernel, unless it is a classifier whose weights cannot be stored, and any test locations."""

    kernel: Kernel | None = field(default=None, repr=False)
    locations: tuple[Location, ...] = field(default=(), repr=False)

    @property
    def bandwidths(self) -> dict[str, float]:
        """Of `learned_kernel_test`: each column's, in its own units. Small against its spread means a large weight."""
        return {each.columns[0]: each.bandwidth for each in self.kernels[1:] if each.bandwidth}


def learned_kernel_test(
    x: Any, y: Any, *, kernel: Any = None, n_resamples: int = 999, rng: Seed = 0
) -> LearnedTestResult:
    """The MMD test with a bandwidth for each column, chosen by the power criterion.

    The criterion, MMD² over its standard error, is maximised over one bandwidth for all columns, and then over one for
    each. The kernel is the sum of those two Gaussian kernels, so that weights from too few rows do little harm. The
    statistic is MMD² over every pair of rows of which one at least was held out. It trains on up to 3,000 rows a side,
    and tests up to 4,000.

    References
    ----------
    Sutherland et al. (2017), Generative models and model criticism via optimized maximum mean discrepancy.
    """
    return _run(LearnedKernel(kernel=kernel), x, y, n_resamples, rng)


def deep_kernel_test(
    x: Any,
    y: Any,
    *,
    hidden: Sequence[int] = DeepKernel.hidden,
    steps: int = DeepKernel.steps,
    kernel: Any = None,
    n_resamples: int = 999,
    rng: Seed = 0,
) -> LearnedTestResult:
    """The MMD test on the features of a network with `hidden` layers, trained for `steps`. It needs the extra `deep`.

    The columns or the table's main axes are weighted first, whichever gives the higher power criterion. A network on
    those is trained on that criterion, and the kernel is Gaussian in its inputs and outputs together. Longer training
    overfits a few thousand rows. It trains on up to 3,000 rows a side, and tests up to 4,000. Where single columns
    change, `learned_kernel_test` does better.

    References
    ----------
    Liu, Xu, Lu, Zhang, Gretton and Sutherland (2020), Learning deep kernels for non-parametric two-sample tests.
    """
    return _run(DeepKernel(hidden=hidden, steps=steps, kernel=kernel), x, y, n_resamples, rng)  # type: ignore[arg-type]


def classifier_test(
    x: Any, y: Any, *, model: Any = None, kernel: Any = None, n_resamples: int = 999, rng: Seed = 0
) -> LearnedTestResult:
    """Tests whether `model` scores held-out rows of `y` higher than those of `x`. It needs the extra `classifier`.

    `model` is any scikit-learn estimator, or a classifier's name; by default, small boosted trees. A copy of it is
    fitted on standardised numbers and indicators of levels and nulls. The statistic is the gap in standard deviations
    of the score. It trains on up to 10,000 rows a side, and tests up to 1,000,000.

    The result's `kernel` has the weights of `GradientBoostingClassifier`, decision trees, random forests and extra
    trees (up to 50,000 nodes), `MLPClassifier` with relu or tanh, logistic and ridge regression, linear discriminants,
    `SGDClassifier` and `LinearSVC`. For another model it is None, and the `spec` has the model's name and options.

    References
    ----------
    Lopez-Paz and Oquab (2017), Revisiting classifier two-sample tests.
    """
    return _run(Classifier(model=model, kernel=kernel), x, y, n_resamples, rng)


def locations_test(
    x: Any, y: Any, *, count: int = Locations.count, kernel: Any = None, n_resamples: int = 999, rng: Seed = 0
) -> LearnedTestResult:
    """Tests, in linear time, near the `count` points at which the samples differ most. See the result's `locations`.

    They come strongest first. Each has `values` in the columns' units, which mean little in a column that does not
    matter; `reference` and `batch`, about each side's share of rows near there; and a `pvalue` that is adjusted for
    the others. It trains on up to 8,192 rows a side, and tests up to 5,000,000.

    References
    ----------
    Jitkrittum, Szabó, Chwialkowski and Gretton (2016), Interpretable distribution features with maximum testing power.
    """
    return _run(Locations(count=count, kernel=kernel), x, y, n_resamples, rng)


def _run(test: LearnedKind, x: Any, y: Any, n_resamples: int, rng: Seed) -> LearnedTestResult:
    seed = checked_seed(rng, n_resamples)
    tables, left_out = aligned_samples(*samples(x, y, test.min_rows))
    learned = test.run(tables, n_resamples, seed)
    found, rows = learned.estimate, learned.split.rows_used
    return LearnedTestResult(
        found.statistic,
        found.pvalue,
        found.null,
        learned.kernels,
        seed,
        left_out,
        rows,
        learned.kernel,
        learned.locations,
    )
