"""What the learned tests share: the split into training and held-out rows, and the tests of the second."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from kmedrift import wording
from kmedrift.checks.learned.check import Estimated
from kmedrift.checks.learned.encoding import (
    as_frame,
    fit_encoding,
    in_one_precision,
    independent_rows,
    pooled_table,
    worth_using,
)
from kmedrift.checks.samples import Samples
from kmedrift.kernels import Joined, Kernel
from kmedrift.kernels.rows import Floats
from kmedrift.stats.criterion import Sample
from kmedrift.stats.effect import Effect
from kmedrift.stats.held_out import ScoreTest, contrast
from kmedrift.stats.mmd import Estimate
from kmedrift.tables.columns import Table
from kmedrift.verdicts import Finding, FindingKind, KernelChoice, Location

Witness = Callable[[pd.DataFrame], Floats]  # higher for rows that look like the batch's

_TRAINING_CELLS = 8_000_000
_ROWS_AT_ONCE = 16_384
_BLAMING_ROWS = 1024  # of a side
_SHARE_TO_BLAME, _MAX_BLAMED = 0.35, 4


@dataclass(frozen=True, eq=False)
class Split:
    """It depends only on the seed and the row counts, and each step has a random stream of its own.

    So a stored kernel and its seed meet the same held-out rows and the same permutations again.
    """

    samples: Samples
    training: list[np.ndarray]  # rows of each side
    held: list[np.ndarray]
    seed: int

    @classmethod
    def of(cls, samples: Samples, seed: int, *, most_training: int, most_held: int, ratio: int = 4) -> Split:
        rows = independent_rows(samples, np.random.default_rng([seed, 0]))
        most_training = min(most_training, _TRAINING_CELLS // len(samples.batch))
        training = worth_using([side[: len(side) // 2] for side in rows], 4, most_training)
        rest = [side[len(taken) :] for side, taken in zip(rows, training, strict=True)]
        return cls(in_one_precision(samples), training, worth_using(rest, ratio, most_held), seed)

    def rng(self, step: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, *step.encode()])

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.samples.batch)

    @property
    def rows_used(self) -> tuple[int, int]:
        return len(self.training[0]) + len(self.held[0]), len(self.training[1]) + len(self.held[1])

    @cached_property
    def encoding(self) -> Joined:
        return fit_encoding(self._training_table, self.rng("encoding"))

    @cached_property
    def sample(self) -> Sample:
        """The training rows, encoded."""
        return Sample(self.encoding.matrix(as_frame(self._training_table)).astype(np.float32), len(self.training[0]))

    def frame(self, rows: Sequence[np.ndarray]) -> pd.DataFrame:
        return as_frame(pooled_table(self.samples, rows))

    def test_scores(self, scores: Witness, n_resamples: int) -> tuple[ScoreTest, Floats]:
        """The test of the held-out rows' scores, which has a column for each, and the scores."""
        frame = self.frame(self.held)
        parts = [scores(frame.iloc[start : start + _ROWS_AT_ONCE]) for start in range(0, len(frame), _ROWS_AT_ONCE)]
        values = np.concatenate(parts).reshape(len(frame), -1).T
        return ScoreTest.of(values, len(self.held[0]), n_resamples, self.rng("test")), values

    def blame(self, witness: Witness) -> tuple[str, ...]:
        """The columns without which the witness no longer tells the held-out rows apart; none if it needs many.

        Halves of the columns are shuffled in turn, so that a wide table costs few more tries than a narrow one.
        """
        rows, rng = [side[:_BLAMING_ROWS] for side in self.held], self.rng("blame")
        frame, weights = self.frame(rows), contrast(*map(len, rows))
        shuffled, whole = frame.iloc[rng.permutation(len(frame))].reset_index(drop=True), weights @ witness(frame)

        def losses(names: Sequence[str]) -> Iterator[tuple[float, str]]:
            loss = 1 - weights @ witness(frame.assign(**{name: shuffled[name] for name in names})) / whole
            if loss >= _SHARE_TO_BLAME and len(names) == 1:
                yield float(loss), names[0]
            elif loss >= _SHARE_TO_BLAME:
                yield from (*losses(names[: len(names) // 2]), *losses(names[len(names) // 2 :]))

        blamed = sorted(losses(self.columns), reverse=True) if whole > 0 else []
        return tuple(name for _, name in blamed[:_MAX_BLAMED])

    @cached_property
    def _training_table(self) -> Table:
        return pooled_table(self.samples, self.training)


@dataclass(frozen=True, eq=False)
class Learned:
    """A finished test. `kernel` is None for a classifier whose weights cannot be stored."""

    split: Split
    kernel: Kernel | None
    kernels: tuple[KernelChoice, ...]
    estimate: Estimate
    effect: Effect
    witness: Witness
    locations: tuple[Location, ...] = ()

    def estimated(self, findings: Iterator[Finding]) -> Estimated:
        return Estimated(self.estimate, self.effect, self.kernels, self.split.rows_used, findings)

    def findings(self, learner: str) -> Iterator[Finding]:
        if names := self.split.blame(self.witness):
            text = f"{wording.listed(names, _MAX_BLAMED)}: what the {learner} tells the batch from the reference by"
            yield Finding(names, FindingKind.JOINT, self.estimate.pvalue, self.effect.size, text)
