"""Random rows of a table."""

from __future__ import annotations

import numpy as np


def sample_rows(rows: np.ndarray, size: int, groups: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """About `size` of the rows, in their order. A group is taken whole or not at all."""
    if len(rows) <= size:
        return rows
    if groups is None:
        return rows[np.sort(rng.choice(len(rows), size, replace=False, shuffle=False))]
    _, own, counts = np.unique(groups[rows], return_inverse=True, return_counts=True)
    chosen = rng.permutation(len(counts))[: max(round(len(counts) * size / len(rows)), 1)]
    return rows[np.isin(own, chosen)]
