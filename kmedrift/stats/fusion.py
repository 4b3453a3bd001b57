"""One test from the evidence of many views, and the views' p-values, adjusted for one another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kmedrift.stats.evidence import kernel_evidence
from kmedrift.stats.resampling import Resampled, permutation_pvalue


@dataclass(frozen=True, eq=False)
class Fused:
    """A view's evidence is about -log p, plus the log of its share of the test. The statistic is log Σ exp(evidence).

    `statistics` and `largest` have an entry for each resample, the observed one first.
    """

    statistics: np.ndarray
    largest: np.ndarray  # the evidence of the strongest view
    observed: Sequence[np.ndarray] | np.ndarray  # the evidence of each view, laid out as the test has its views

    @classmethod
    def of(cls, evidence: np.ndarray) -> Fused:
        """The last axis of `evidence` is that of the resamples."""
        views = evidence.reshape(-1, evidence.shape[-1])
        return cls(log_sum_exp(views).astype("float64"), views.max(axis=0), evidence[..., 0])

    @classmethod
    def of_scores(cls, scores: np.ndarray, views: Sequence[slice], priors: Sequence[float]) -> Fused:
        """A view is a span of the features, and its statistic the sum of their squared `scores`."""
        squares = np.square(scores)
        statistics = np.stack([squares[view].sum(axis=0) for view in views])
        degrees = np.array([view.stop - view.start for view in views])
        return cls.of(kernel_evidence(statistics, degrees) + np.log(np.divide(priors, sum(priors)))[:, None])

    @property
    def resampled(self) -> Resampled:
        return Resampled(float(self.statistics[0]), self.statistics[1:], float(_tie_scale(self.statistics[0])))

    @property
    def pvalue(self) -> float:
        return self.resampled.pvalue

    def adjusted_pvalues(self, evidence: np.ndarray | None = None) -> np.ndarray:
        """Of views with this `evidence`, by default all: the share of resamples whose strongest view has as much.

        That is Westfall and Young's (1993) single step. None is below the p-value of the whole test, which the
        strongest view has, so that every rejection has a view to stand for it.
        """
        values, whole = np.asarray(self.observed if evidence is None else evidence), self.pvalue
        adjusted = np.maximum(permutation_pvalue(values, self.largest[1:], _tie_scale(values)), whole)
        return np.where(values >= self.largest[0], whole, adjusted)


def jointly(tests: Sequence[Fused]) -> list[Fused]:
    """The tests, each against the largest statistic of them all in every resample, so that they share one level.

    They are taken to be independent, as segments are. For a table and its segments, that errs on the safe side.
    """
    statistics = np.max([test.statistics[1:] for test in tests], axis=0)
    largest = np.max([test.largest[1:] for test in tests], axis=0)
    return [
        replace(test, statistics=np.append(test.statistics[0], statistics), largest=np.append(test.largest[0], largest))
        for test in tests
    ]


def log_sum_exp(values: np.ndarray) -> np.ndarray:
    """Over the first axis. The floor keeps float32 clear of denormal numbers, which are slow."""
    top = values.max(axis=0)
    below = values - top
    return top + np.log(np.exp(below.clip(-60, 0, out=below), out=below).sum(axis=0))


def _tie_scale(evidence: np.ndarray) -> np.ndarray:
    """Evidence is on a log scale, and comes from standardised float32 sums of some hundred terms."""
    return 20 + 10 * np.abs(evidence)
