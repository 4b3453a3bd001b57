"""The two samples of a two-sample test, as typed tables."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from kmedrift.features.streams import Stream
from kmedrift.tables.columns import Table, row_count, take


@dataclass(frozen=True, eq=False)
class Samples:
    reference: Table
    batch: Table
    groups: tuple[np.ndarray, np.ndarray] | None = None
    periods: np.ndarray | None = None  # of each reference row, under the usual rule
    sifted: bool = False  # whether the periods that drifted were left out
    streams: tuple[Stream | None, Stream | None] = (None, None)  # all rows, of a side that is a sample
    hurried: bool = False  # whether the row-level test makes do with part of the reference

    def take(self, old: np.ndarray, new: np.ndarray) -> Samples:
        """Some rows of each side, with groups and periods numbered from 0 again."""
        groups = self.groups and (renumbered(self.groups[0][old]), renumbered(self.groups[1][new]))
        periods = None if self.periods is None else renumbered(self.periods[old])
        return replace(
            self, reference=take(self.reference, old), batch=take(self.batch, new), groups=groups, periods=periods
        )

    @property
    def units(self) -> list[int]:
        """The rows of each side, or its groups."""
        if self.groups:
            return [int(side.max(initial=-1)) + 1 for side in self.groups]
        return [row_count(self.reference), row_count(self.batch)]


def renumbered(labels: np.ndarray) -> np.ndarray:
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
