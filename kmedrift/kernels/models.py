"""Maps that hold what a test has learned, as plain numbers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kmedrift.errors import ConfigurationError, InputError
from kmedrift.kernels.distances import squared_distances
from kmedrift.kernels.maps import Map
from kmedrift.kernels.rows import numbers

_STEPS_AT_ONCE = 2**17


@dataclass(frozen=True)
class Bumps(Map):
    """exp(-r² / 2) for the distance r from the row to each of `centres`."""

    centres: Any

    def __post_init__(self) -> None:
        if self._check_array("centres", 2).ndim != 2:
            raise ConfigurationError("Bumps: centres must be a list of points")

    def __call__(self, rows: pd.DataFrame) -> pd.DataFrame:
        points, centres = numbers(rows), np.array(self.centres)
        if points.shape[1] != centres.shape[1]:
            raise InputError(f"Bumps has centres of {centres.shape[1]} numbers, and the rows have {points.shape[1]}")
        exponents = squared_distances(np.vstack([points, centres]), 1.0, times=-0.5)
        return pd.DataFrame(np.exp(exponents(slice(len(points)), slice(len(points), None))), copy=False)


@dataclass(frozen=True)
class Trees(Map):
    """The sum, over decision trees, of the value of the leaf that the row reaches.

    `nodes` has a line (column, number, left, right) for each node, and `roots` the line of each tree's first. A row
    goes left if its value, in single precision, is at most the number. In a leaf the column is -1, and the number is
    its value.
    """

    nodes: Any
    roots: Any

    def __post_init__(self) -> None:
        nodes, roots = self._check_array("nodes", 2), self._check_array("roots", 1)
        if nodes.ndim != 2 or nodes.shape[1] != 4 or roots.ndim != 1:
            raise ConfigurationError("Trees: nodes must have four numbers each, and roots must be a list")
        splits = np.flatnonzero(nodes[:, 0] >= 0)
        children = nodes[splits, 2:]
        # So that every walk ends.
        if (
            (children < splits[:, None] + 1).any()
            or max(children.max(initial=0), *roots) >= len(nodes)
            or min(roots) < 0
        ):
            raise ConfigurationError("Trees: a root must be one of the nodes, and so must a child, after its parent")

    def __call__(self, rows: pd.DataFrame) -> pd.DataFrame:
        points, nodes, roots = numbers(rows).astype(np.float32), np.array(self.nodes), np.array(self.roots, int)
        columns, values, children = nodes[:, 0].astype(int), nodes[:, 1].copy(), nodes[:, 2:].astype(int)
        if nodes[:, 0].max() >= points.shape[1]:
            raise InputError(f"Trees reads more columns than the {points.shape[1]} that the rows have")
        leaves = np.flatnonzero(columns < 0)
        children[leaves] = leaves[:, None]
        sums, step = np.empty(len(points)), max(_STEPS_AT_ONCE // len(roots), 1)
        for start in range(0, len(points), step):
            some = points[start : start + step]
            at = np.tile(roots, (len(some), 1))
            while ((read := columns[at]) >= 0).any():
                at = children.ravel()[2 * at + (np.take_along_axis(some, read, axis=1) > values[at])]
            sums[start : start + step] = values[at].sum(axis=1)
        return pd.DataFrame(sums)
