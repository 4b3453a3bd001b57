"""The size of a difference: debiased MMD from block sums, with its sampling error."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from kmedrift.stats.deviance import deviance


@dataclass(frozen=True)
class Effect:
    """An unbiased estimate of MMD² under a kernel bounded by 1, and its standard error."""

    squared: float
    error: float

    @property
    def size(self) -> float:
        return _root(self.squared)

    def interval(self, among: int = 1) -> tuple[float, float]:
        """An asymptotic 95% interval for the size. The lower end allows for its being the largest `among` several."""
        return _root(self.squared + ndtri(0.025 / among) * self.error), _root(self.squared + 1.96 * self.error)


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
        means = self.means(sums)
        counts = np.maximum(self.totals(self.rows), 1)
        share = self.rows / np.where(self.in_batch, counts[1], counts[0])
        own_mean = np.where(self.in_batch, means[1][:, None], means[0][:, None])
        errors = (sums - own_mean * self.rows) * (share / np.maximum(self.rows, 1) / np.sqrt(1.000001 - share))
        difference = means[1] - means[0]
        witness = difference if gram is None else gram @ difference
        # Only traces are taken of it, so the smaller of the two products will do.
        covariance = errors.T @ errors if gram is None and len(errors) > errors.shape[1] else errors @ errors.T
        covariance = covariance if gram is None else gram @ covariance
        variance = 4 * np.square(witness @ errors).sum() + 2 * (covariance * covariance.T).sum()
        return Effect(float(difference @ witness - np.trace(covariance)), float(np.sqrt(max(variance, 0))))


def _root(squared: float) -> float:
    return float(np.sqrt(np.clip(squared, 0, 2)))
