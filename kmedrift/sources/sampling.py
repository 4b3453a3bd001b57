"""The bounded random sample that stands for a large table wherever rows are needed in memory."""

from __future__ import annotations

import operator
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from kmedrift.sources.chunks import ArrowChunks
from kmedrift.sources.frames import from_arrow
from kmedrift.stats.shuffle import Shuffle
from kmedrift.tables.groups import Groups
from kmedrift.tables.large import LargeTable


def with_sample(chunks: ArrowChunks, group: str | None, rng: np.random.Generator) -> LargeTable:
    """One pass over the rows, and with a `group` one more over that column."""
    size, shuffle = chunks.sample_rows, Shuffle(chunks.rows, int(rng.integers(2**63)))
    groups = Groups.of(chunks, group, shuffle.key) if group in chunks.columns and group else None
    whole = None if groups is None else groups.within(size)

    def pick(table: pa.Table, start: int) -> list[tuple[np.ndarray, pa.Table]]:
        if whole is None:
            rows = np.flatnonzero(shuffle.places(start, len(table)) < size)
        else:
            rows = np.flatnonzero(whole.numbers(from_arrow(table.select([whole.column])), start) >= 0)
        return [(rows + start, table.take(rows))] if len(rows) else []

    pieces = sorted(chunks.fold_tables(pick, operator.iadd), key=lambda piece: piece[0][0])
    sample = from_arrow(pa.concat_tables(table for _, table in pieces))
    sample.index = pd.Index(np.concatenate([rows for rows, _ in pieces]))
    del pieces
    pa.default_memory_pool().release_unused()
    regrouped = partial(with_sample, chunks, rng=rng) if group is None else None
    return LargeTable(chunks, sample, shuffle, chunks.sampled_from or chunks.rows, groups, regrouped)
