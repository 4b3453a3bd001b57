"""Evidence of a difference, about -log p, for every relabeling of blocks at once.

Each approximation treats the observed labelling like any other, so it can cost power but never level.
Arrays of block sums have one row a feature; arrays of evidence have one row a view and one column a relabeling.
"""

from __future__ import annotations

import numpy as np

_TINY = np.float32(1e-20)


class Relabelings:
    """0/1 `labels` (relabelings by blocks, 1 for the batch) of blocks that hold `rows` rows each."""

    def __init__(self, labels: np.ndarray, rows: np.ndarray, *, clustered: bool = False) -> None:
        self.labels = np.ascontiguousarray(labels.T, dtype="float32")
        self.rows = rows
        self.clustered = clustered
        self.total = float(rows.sum())
        self._ones, self._shares = np.ones(len(rows)), rows / self.total
        self.batch_share = (labels @ rows / self.total).astype("float32")
        share = float(self.batch_share.mean())
        self.blocks = np.count_nonzero(rows)
        self._variance = share * (1 - share) * self.blocks / (self.blocks - 1)
        self._imbalance = abs(1 - 2 * share) / np.sqrt(share * (1 - share))

    def standard_scores(self, sums: np.ndarray) -> np.ndarray:
        """The batch's excess of each feature, in standard deviations over relabelings."""
        return self._standardised(sums) @ self.labels

    def score_evidence(self, sums: np.ndarray) -> np.ndarray:
        """Each feature is a view."""
        standardised = self._standardised(sums)
        scores = standardised @ self.labels
        evidence = np.square(scores)
        evidence *= 0.5
        if self._imbalance > 0.3:
            # With unequal sides, one outlying block makes a heavy tail: use Bernstein's bound, not Gauss's.
            peak = np.square(np.square(standardised)).sum(axis=1) * self._variance**2 - 3 / self.blocks
            skew = (self._imbalance * np.sqrt(np.maximum(peak, 0))).astype("float32")
            evidence /= 1 + np.abs(scores) * (skew[:, None] / 3)
        return evidence

    def cell_evidence(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each feature counts the rows in a cell: half the binomial deviance, and whether the batch has more."""
        flipped = (counts @ self._ones > self.total / 2)[:, None]
        counts = np.where(flipped, self.rows - counts, counts) if flipped.any() else counts
        total = (counts @ self._ones).astype("float32")[:, None]
        inside = counts.astype("float32") @ self.labels
        outside = total - inside
        outside.clip(0, np.inf, out=outside)
        expected = total * self.batch_share + _TINY
        rose = (inside > expected) != flipped
        evidence = _times_log_ratio(inside, expected)
        evidence += _times_log_ratio(outside, total * (1 - self.batch_share) + _TINY)
        # Blocks vary more than independent rows would when rows come in groups, and also when the cell itself has
        # drifted grossly. Unscaled, its relabelings would then drown every other finding.
        dispersion = self._centred(counts)[1][:, None] / (total + _TINY)
        slack = 1 if self.clustered else 1.4
        evidence /= np.maximum(1 - total / self.total, dispersion / slack).astype("float32")
        return evidence, rose

    def _centred(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each block's sum less its share of the total, and the sum of the squares of those."""
        centred = np.multiply.outer(sums @ self._ones, self._shares)
        np.subtract(sums, centred, out=centred)
        return centred, np.vecdot(centred, centred)

    def _standardised(self, sums: np.ndarray) -> np.ndarray:
        centred, spread = self._centred(sums)
        # A constant feature leaves only rounding errors, which must not be magnified into scores.
        varies = spread > 1e-10 * np.vecdot(sums, sums) + 1e-12
        centred *= (varies / np.sqrt(np.maximum(spread, 1e-30) * self._variance))[:, None]
        return centred.astype("float32")


def _times_log_ratio(counts: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """n log(n / e), in the place of `expected`."""
    ratios = np.divide(counts, expected, out=expected)
    ratios += _TINY
    return np.multiply(np.log(ratios, out=ratios), counts, out=ratios)


def kernel_evidence(statistics: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Evidence of weighted sums of squared scores, by a shifted gamma tail (Wilson and Hilferty 1931).

    `degrees` is the degrees of freedom that each view would have if its features were independent.
    """
    # The largest value is left out of the moments, so that a real difference does not widen its own null.
    values = statistics.astype("float64")
    count, largest = max(values.shape[1] - 1, 1), values.max(axis=1)
    mean = (values.sum(axis=1) - largest) / count
    variance = (
        np.maximum((np.einsum("vr,vr->v", values, values) - largest**2) / count - mean**2, 1e-4 * mean**2) + 1e-20
    )
    degrees = np.maximum(np.minimum(degrees, 2 * mean**2 / variance), 1)
    ratio = 1 + (values - mean[:, None]) * np.sqrt(2 / (degrees * variance))[:, None]
    spread = (2 / (9 * degrees))[:, None].astype("float32")
    scores = np.maximum(np.cbrt(ratio.astype("float32")) - 1 + spread, 0)
    return np.square(scores) / (2 * spread)


def degrees_of_freedom(weights: np.ndarray) -> np.ndarray:
    """Those of the chi-squared with the same skewness as each row's weighted sum of independent squares."""
    return np.square(weights).sum(axis=1) ** 3 / (np.square((weights * weights * weights).sum(axis=1)) + 1e-30)
