"""The fused HSIC test: every kernel of one side against every kernel of the other, calibrated together."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from kmedrift.checks.independence.sides import Side, degree_for, fit_side
from kmedrift.errors import ConfigurationError
from kmedrift.stats.evidence import degrees_of_freedom, kernel_evidence
from kmedrift.stats.fusion import Fused, log_sum_exp
from kmedrift.stats.pairings import Pairings, pairings
from kmedrift.stats.threads import single_threaded_blas, thread_map
from kmedrift.tables.columns import Table
from kmedrift.verdicts import KernelChoice

MAX_COLUMNS, MAX_PAIRS = 2000, 10_000

_MAX_STATISTICS = 2**28
_SCORES_AT_ONCE = 2**21


@dataclass(frozen=True)
class FusedHSIC:
    """A test's outcome. Arrays have an axis for the parts of x, one for those of y and, last, one for the pairings."""

    x: Side
    y: Side
    pairings: Pairings
    fused: Fused  # its views are the pairs of parts
    effect_statistics: np.ndarray

    @property
    def kernels(self) -> tuple[KernelChoice, ...]:
        return (*self.x.choices, *self.y.choices)

    @cached_property
    def effects(self) -> np.ndarray:
        """Normalised HSIC under the fixed kernels, less its mean under independence, so it can be a little below 0."""
        excess = self.effect_statistics[..., 0] - self.effect_statistics[..., 1:].mean(axis=-1, dtype=np.float64)
        return excess / self.pairings.fold_terms.sum() / self._norms

    @property
    def effect_size(self) -> float:
        return float(np.clip(self.effects.max(), 0, 1))

    @property
    def largest_correlation(self) -> float:
        """Between any two features. Unlike the effect size, it shows a fine ripple or a tie between a few rows."""
        return float(np.abs(self.pairings.scores(slice(1))).max() / np.sqrt(self.pairings.fold_terms.sum()))

    def effect_interval(self) -> tuple[float, float]:
        """An asymptotic 95% interval for the largest effect."""
        lower, upper = self.intervals(among=self.effects.size)
        return float(lower.max()), float(upper.max())

    def intervals(self, among: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Asymptotic 95% intervals for the effects, by the jackknife over folds of rows."""
        folds, terms = self.pairings.folds, self.pairings.fold_terms
        covariances = (folds.sum(axis=0) - folds) / (terms.sum() - terms)[:, None, None]
        without = self.x.effects @ np.square(covariances) @ self.y.effects.T / self._norms
        errors = np.sqrt(len(folds) - 1) * without.std(axis=0)
        # The lower end allows for the largest of many estimates being too large.
        lower = self.effects + stdtrit(len(folds) - 1, 0.025 / among) * errors
        # A small effect is a square, whose error grows with it: the upper end is reckoned on the scale of its root.
        reach = stdtrit(len(folds) - 1, 0.975) * errors
        upper = self.effects + reach + reach**2 / (4 * (np.maximum(self.effects, 0) + errors) + 1e-30)
        return np.clip(lower, 0, 1), np.clip(upper, 0, 1)

    @cached_property
    def _norms(self) -> np.ndarray:
        """The root of each part's HSIC with itself, which for orthonormal features follows from the weights."""
        own = []
        for weights in (self.x.effects.astype(np.float64), self.y.effects.astype(np.float64)):
            squares = np.square(weights).sum(axis=1)
            own.append(np.maximum(squares - weights.sum(axis=1) ** 2 / self.pairings.fold_terms.sum(), squares / 4))
        return np.sqrt(np.outer(*own)) + 1e-30


def check_column_counts(x: int, y: int) -> None:
    if max(x, y) > MAX_COLUMNS or x * y > MAX_PAIRS:
        raise ConfigurationError(
            f"{x:,} columns against {y:,} are too many: an independence test takes {MAX_COLUMNS:,} a side and "
            f"{MAX_PAIRS:,} pairs. A column of vectors counts as one"
        )


def fit_sides(x: Table, y: Table, rng: np.random.Generator) -> tuple[Side | None, Side | None]:
    """Each side's features and kernels, or None for a side on which nothing varies."""
    check_column_counts(len(x), len(y))
    n = len(next(iter(x.values())))
    degree = degree_for(x, y, n)
    with single_threaded_blas():
        return fit_side(x, n, degree, rng), fit_side(y, n, degree, rng)


def measure_dependence(x: Side, y: Side, n: int, n_resamples: int, rng: np.random.Generator) -> FusedHSIC:
    left, right = np.vstack([x.weights, x.effects]), np.vstack([y.weights, y.effects])
    if (most := _MAX_STATISTICS // (len(left) * len(right))) <= n_resamples:
        raise ConfigurationError(f"with this many columns, n_resamples must be below {most:,}, not {n_resamples:,}")
    with single_threaded_blas():
        paired = pairings(x.features, y.features, n, n_resamples, rng)
        statistics = _statistics(paired, left, right, n_resamples + 1)
    evidence = _evidence(x, y, statistics[: len(x.weights), : len(y.weights)])
    return FusedHSIC(x, y, paired, Fused.of(evidence), statistics[len(x.weights) :, len(y.weights) :].copy())


def _statistics(paired: Pairings, left: np.ndarray, right: np.ndarray, count: int) -> np.ndarray:
    """HSIC, times the rows, for each kernel of x, each kernel of y and each pairing."""
    statistics = np.empty((len(left), len(right), count), dtype=np.float32)

    def weigh(some: slice) -> None:
        squares = paired.scores(some)
        np.square(squares, out=squares)
        statistics[..., some] = (left @ (squares @ right.T)).transpose(1, 2, 0)

    most = int(np.clip(_SCORES_AT_ONCE // (left.shape[1] * right.shape[1]), 32, 128))
    step = math.ceil(count / math.ceil(count / most))  # equal shares for the threads
    thread_map(weigh, [slice(start, start + step) for start in range(0, count, step)])
    return statistics


def _evidence(x: Side, y: Side, statistics: np.ndarray) -> np.ndarray:
    x_degrees, y_degrees = (degrees_of_freedom(side.weights.astype(np.float64)) for side in (x, y))

    def part_evidence(kernels: slice) -> np.ndarray:
        views = statistics[kernels]
        degrees = np.outer(x_degrees[kernels], y_degrees).ravel()
        evidence = kernel_evidence(views.reshape(len(degrees), -1), degrees).reshape(views.shape)
        # No weight is above 1, so a well-behaved view never reaches this bound. A view of rare features needs it.
        np.minimum(evidence, views / 2, out=evidence)
        evidence += np.log(np.outer(x.priors[kernels], y.priors))[..., None]
        by_kernel_of_y = log_sum_exp(evidence)
        return np.array([log_sum_exp(by_kernel_of_y[part.kernels]) for part in y.parts])

    return np.array([part_evidence(part.kernels) for part in x.parts])
