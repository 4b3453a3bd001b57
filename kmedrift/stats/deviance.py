"""The likelihood ratio between two shares of rows."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

Counts = float | np.ndarray
NOTABLE = 8.0  # a log likelihood ratio that chance rarely reaches, even as the largest of a column's cells


def deviance(reference: ArrayLike, batch: ArrayLike, reference_rows: Counts, batch_rows: Counts) -> np.ndarray:
    """The log likelihood ratio that a cell's share of rows differs between the sides."""

    def log_likelihood(inside: np.ndarray, rows: Counts) -> np.ndarray:
        outside = np.maximum(rows - inside, 0)
        return xlogy(inside, inside) + xlogy(outside, outside) - xlogy(rows, rows)

    before, after = np.asarray(reference, "float64"), np.asarray(batch, "float64")
    apart = log_likelihood(before, reference_rows) + log_likelihood(after, batch_rows)
    return np.maximum(apart - log_likelihood(before + after, reference_rows + batch_rows), 0)
