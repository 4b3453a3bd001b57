"""Block sums over all rows of a large table. A row's block follows from its number, so each chunk is dealt alone."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kmedrift.features.sketch import FeatureMap, Sketch
from kmedrift.stats.blocks import Blocks
from kmedrift.tables.forms import Plan
from kmedrift.tables.large import LargeTable
from kmedrift.tables.schema import Schema

# From a chunk and the number of its first row: each row's block, or -1 if it takes no part.
Dealer = Callable[[pd.DataFrame, int], np.ndarray]


@dataclass(frozen=True, eq=False)
class Stream:
    """One side of a test, with the schema of the columns that are tested."""

    table: LargeTable
    schema: Schema
    plans: Mapping[str, Plan]

    @property
    def units(self) -> int:
        return self.table.chunks.rows if self.table.groups is None else len(self.table.groups)

    def rows_of(self, units: int) -> int:
        """In the first so many units. Those hold the sample, so a map that is fitted on it is blind to the side."""
        return units if self.table.groups is None else int(self.table.groups.rows[:units].sum())

    def sketch(
        self,
        feature_map: FeatureMap,
        blocks: Blocks,
        side: int,
        units: int,
        costly: float,
        rng: np.random.Generator,
        advance: Callable[[int], None],
    ) -> Sketch:
        """Of the first `units`, of whose rows the costly families see a share. `advance` counts all rows read."""
        deal, schema, n_blocks = self._dealer(blocks, side, units, rng), self.schema, blocks.full[side] + 1
        key, plans = rng.integers(2**64, dtype="uint64"), self.plans

        def sketch_chunk(frame: pd.DataFrame, start: int) -> Sketch:
            dealt = deal(frame, start)
            rows = np.flatnonzero(dealt >= 0)
            used = frame if len(rows) == len(frame) else frame.take(rows)
            table = schema.tested(schema.read(used), plans)
            some = pd.util.hash_array((rows + start).astype("uint64") ^ key) < costly * 2.0**64
            return feature_map.sketch(feature_map.encoder.prepare(table), dealt[rows].astype("uint16"), n_blocks, some)

        groups = self.table.groups
        columns = [*schema.columns_in(self.table), *([] if groups is None else [groups.column])]
        return self.table.chunks.fold(sketch_chunk, Sketch.add, columns, advance)

    def _dealer(self, blocks: Blocks, side: int, units: int, rng: np.random.Generator) -> Dealer:
        shuffle = self.table.shuffle
        if self.table.groups is None:
            return lambda frame, start: blocks.of_places(side, shuffle.places(start, len(frame)), units)
        groups = self.table.groups.take(slice(units))
        dealt = np.append(blocks.deal(side, units, rng).astype("int16"), np.int16(-1))
        return lambda frame, start: dealt[groups.numbers(frame, start)]
