"""Tests on rows that a kernel, or a score, was not learned from. Only their labels are permuted, so both are exact."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from kmedrift.kernels.base import Gram
from kmedrift.kernels.rows import Floats
from kmedrift.stats.blocks import Blocks
from kmedrift.stats.effect import Effect, Sides
from kmedrift.stats.mmd import Estimate, exact_mmd
from kmedrift.stats.multipliers import sums_by
from kmedrift.stats.resampling import permutation_pvalue
from kmedrift.stats.witness import kernel_means


def held_out_mmd(
    gram: Gram, held: tuple[int, int], trained: tuple[int, int], n_resamples: int, rng: np.random.Generator
) -> Estimate:
    """`gram` has the held-out rows first, and then the training rows.

    The statistic counts every pair of rows with at least one held out. That is three times the pairs of the held-out
    rows alone, and tells the test in which direction training saw the samples differ.
    """
    rows = np.arange(sum(held) + sum(trained))
    witness = kernel_means(gram, rows[: sum(held)], rows[sum(held) :], contrast(*trained))
    within, across = (m * n / (m + n) for m, n in (held, trained))
    share = within / (within + 2 * across)
    pull = (witness - witness.mean()) * (1 / held[0] + 1 / held[1]) * (1 / share - 1)
    found = exact_mmd(gram, *held, "unbiased", n_resamples, rng, pull)
    return replace(found, statistic=share * found.statistic, null=share * found.null)


def contrast(m: int, n: int) -> Floats:
    """The weights of pooled rows that give the second sample's mean less the first's."""
    return np.repeat([-1 / m, 1 / n], [m, n])


@dataclass(frozen=True, eq=False)
class ScoreTest:
    """Whether the second sample scores higher. `gaps` is scores by labellings, in pooled standard deviations."""

    gaps: Floats
    effect: Effect  # of the first score
    rows: tuple[int, int]

    @classmethod
    def of(cls, scores: Floats, m: int, n_resamples: int, rng: np.random.Generator) -> ScoreTest:
        """`scores` is scores by rows, of which `m` are the first sample's. The time is linear in the rows."""
        n, deviations = scores.shape[1] - m, scores.std(axis=1, keepdims=True)
        varies = deviations > 1e-12 * np.abs(scores).max(axis=1, keepdims=True)
        standard = (scores - scores.mean(axis=1, keepdims=True)) / np.where(varies, deviations, np.inf)
        blocks = Blocks.plan(m, n)
        dealt = np.append(blocks.deal(0, m, rng), blocks.deal(1, n, rng).astype(int) + blocks.full[0] + 1)
        sums = sums_by(standard, dealt, len(blocks.in_batch))
        gaps = sums @ blocks.relabelings(n_resamples, rng).T * (1 / m + 1 / n)
        # As for any kernel, in units of twice the variance of an even mixture of the sides.
        variance = (standard[0, :m].var() + standard[0, m:].var()) / 2 + gaps[0, 0] ** 2 / 4
        sides = Sides(np.bincount(dealt, minlength=len(blocks.in_batch)), blocks.in_batch)
        return cls(gaps, sides.effect(sums[:1] / np.sqrt(2 * variance or 1)), (m, n))

    @property
    def estimate(self) -> Estimate:
        """Of the first score."""
        gap, null = float(self.gaps[0, 0]), self.gaps[0, 1:]
        pvalue = permutation_pvalue(gap, null, self._noise)
        return Estimate(gap, pvalue, null, self.rows, gap**2 - self._noise**2, np.sqrt(2) * self._noise**2)

    @property
    def _noise(self) -> float:
        return float(np.sqrt(1 / self.rows[0] + 1 / self.rows[1]))

    @property
    def adjusted_pvalues(self) -> Floats:
        """Of the scores after the first, each adjusted for the others."""
        return permutation_pvalue(self.gaps[1:, 0], self.gaps[1:, 1:].max(axis=0), self._noise)
