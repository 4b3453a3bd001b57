"""Kernel herding: a few rows whose kernel mean is close to that of many (Chen, Welling and Smola 2010)."""

from __future__ import annotations

import numpy as np

from kmedrift.kernels.base import Gram
from kmedrift.kernels.rows import Floats
from kmedrift.stats.witness import kernel_means


def herd(gram: Gram, weights: Floats, count: int, means: Floats | None = None) -> np.ndarray:
    """Positions of up to `count` different rows. Each is the one that brings the MMD to the weighted rows down most.

    Rows of weight zero are never chosen. Time is quadratic in the others, and memory linear.
    A caller that has the weighted kernel mean at each of them may pass these `means`.
    """
    rows = np.flatnonzero(weights > 0)
    target = kernel_means(gram, rows, rows, weights[rows] / weights[rows].sum()) if means is None else means
    # Half of what a row adds to the chosen rows' own kernel sum: itself, and then its likeness to each of them.
    crowding = np.concatenate([gram(part, part).diagonal() for part in np.array_split(rows, len(rows) // 64 + 1)]) / 2
    chosen: list[int] = []
    while len(chosen) < min(count, len(rows)):
        gains = target - crowding / (len(chosen) + 1)
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
        crowding += gram(rows[chosen[-1:]], rows)[0]
    return rows[chosen]
