"""The two samples of a two-sample test, as typed tables."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kmedrift.features.streams import Stream
from kmedrift.settings import Settings
from kmedrift.stats.blocks import units_worth_using
from kmedrift.tables.alignment import Aligned
from kmedrift.tables.columns import Table, row_count, take


@dataclass(frozen=True, eq=False)
class Samples:
    reference: Table
    batch: Table
    groups: tuple[np.ndarray, np.ndarray] | None = None
    periods: np.ndarray | None = None  # of each reference row, under the usual rule
    sifted: bool = False  # whether the periods that drifted were left out
    streams: tuple[Stream | None, Stream | None] = (None, None)  # all rows, of a side that is a sample
    weights: tuple[float, float] = (1, 1)  # the rows of each side that one of these stands for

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


def tested_columns(samples: Samples, aligned: Aligned, order: Iterable[str]) -> tuple[Samples, dict[str, str]]:
    """Only the columns whose values are tested as they are, and why the others are left out altogether."""
    names = [name for name in aligned.schema.fields_of(order) if aligned.schema.fields[name].is_tested]
    reference, batch = ({name: side[name] for name in names} for side in (samples.reference, samples.batch))
    return replace(samples, reference=reference, batch=batch), aligned.left_out | aligned.schema.left_out


def shortage(units: Sequence[int], min_rows: int, settings: Settings) -> str | None:
    """Why a test could not reject, whatever the rows held. `units` are the reference's, if any, and the batch's."""
    few, many = min(units), units_worth_using(max(units), min(units))
    # With equal sides, the mirror image of the observed labelling ties with it.
    can_reject = len(units) == 1 or few > 64 or math.comb(few + many, few) * settings.alpha >= 4
    if few >= min_rows and can_reject:
        return None
    unit = f"groups of {settings.group}" if settings.group else "rows"
    need = f"for a test that needs {min_rows}" if can_reject else f"to test at level {settings.alpha}"
    counts = (f"{count:,} in the {side}" for count, side in zip(units[::-1], ("batch", "reference"), strict=False))
    return f"Too few {unit} {need}: {' and '.join(counts)}."
