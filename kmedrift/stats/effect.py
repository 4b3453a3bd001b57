"""The size of a difference: debiased MMD from block sums, with its sampling error."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import ndtri

from kmedrift.stats.deviance import deviance


@dataclass(frozen=True)
class Effect:
    """An unbiased estimate of MMD² under a kernel bounded by 1, and its standard error."""

    squared: float
    error: float | Callable[[], float]  # of many effects, only the largest is asked for it

    @property
    def size(self) -> float:
        return _root(self.squared)

    def interval(self, among: int = 1) -> tuple[float, float]:
        """An asymptotic 95% interval for the size. The lower end allows for its being the largest `among` several."""
        error = self.error() if callable(self.error) else self.error
        return _root(self.squared + ndtri(0.025 / among) * error), _root(self.squared + 1.96 * error)


@dataclass(frozen=True, eq=False)
class Sides:
    """The rows in each block, and which blocks are the batch's."""

    rows: np.ndarray
    in_batch: np.ndarray

    def totals(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Feature sums of the reference and of the batch."""
        return sums @ ~self.in_batch, sums @ self.in_batch

    def means(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (reference, batch), (reference_rows, batch_rows) = self.totals(sums), self.totals(self.rows)
        return reference / max(reference_rows, 1), batch / max(batch_rows, 1)

    def deviance(self, counts: np.ndarray) -> np.ndarray:
        """The log likelihood ratio that each cell's share of rows differs between the sides."""
        (reference, batch), rows = self.totals(counts), self.totals(self.rows)
        return deviance(reference, batch, float(rows[0]), float(rows[1]))

    def effect(self, sums: np.ndarray, gram: np.ndarray | None = None) -> Effect:
        """MMD² of features with inner products `gram` (by default the identity). Blocks are the independent units."""
        difference, errors = self._difference(sums)
        witness = difference if gram is None else gram @ difference
        bias = np.vdot(errors, errors) if gram is None else np.vdot(gram, errors @ errors.T)
        return Effect(float(difference @ witness - bias), partial(self._error, sums, gram, witness))

    def _error(self, sums: np.ndarray, gram: np.ndarray | None, witness: np.ndarray) -> float:
        errors = self._difference(sums)[1]
        # Only traces are taken of it, so the smaller of the two products will do.
        covariance = errors.T @ errors if gram is None and len(errors) > errors.shape[1] else errors @ errors.T
        covariance = covariance if gram is None else gram @ covariance
        return float(np.sqrt(max(4 * np.square(witness @ errors).sum() + 2 * (covariance * covariance.T).sum(), 0)))

    def _difference(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The batch's mean features less the reference's, and each block's part in the error of that."""
        averaging, own_rows, weights = self._weights
        means = sums @ averaging
        errors = means @ own_rows
        errors -= sums
        errors *= weights
        return means[:, 1] - means[:, 0], errors

    @cached_property
    def _weights(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        on_side = np.array([~self.in_batch, self.in_batch], "float64")
        averaging = on_side.T / np.maximum(on_side @ self.rows, 1)
        share = self.rows * averaging.sum(axis=1)
        return averaging, on_side * self.rows, share / np.maximum(self.rows, 1) / np.sqrt(1.000001 - share)


def _root(squared: float) -> float:
    return math.sqrt(min(max(squared, 0), 2))
