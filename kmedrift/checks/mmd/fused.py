"""The default two-sample test: deal rows into blocks, sketch them, and permute the blocks."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cache

import numpy as np

from kmedrift.checks.mmd.fusion import fuse
from kmedrift.features.encoding import Rows
from kmedrift.features.sketch import FeatureMap, Sketch, costly_share, fitting_rows
from kmedrift.features.streams import Stream
from kmedrift.features.views.base import Contrast, ViewSet
from kmedrift.settings import Progress
from kmedrift.stats.blocks import Blocks, units_worth_using
from kmedrift.stats.effect import Effect, Sides
from kmedrift.stats.evidence import Relabelings
from kmedrift.stats.fusion import Fused
from kmedrift.stats.stopping import stopping_early
from kmedrift.stats.threads import single_threaded_blas, thread_map
from kmedrift.tables.columns import Table, row_count, take
from kmedrift.verdicts import KernelChoice

_THREADED_ROWS = 100_000
_EXPLAINING_ROWS, _EXPLAINING_CELLS = 16_384, 8_000_000


@dataclass(frozen=True, eq=False)
class FusedTest:
    feature_map: FeatureMap
    sketch: Sketch
    view_sets: list[ViewSet]
    fused: Fused
    contrast: Contrast

    @property
    def statistic(self) -> float:
        return float(self.fused.statistics[0])

    @property
    def pvalue(self) -> float:
        return self.fused.pvalue

    @property
    def null_distribution(self) -> np.ndarray:
        return self.fused.statistics[1:]

    @property
    def kernels(self) -> tuple[KernelChoice, ...]:
        return self.feature_map.kernels()

    @property
    def rows_used(self) -> tuple[int, int]:
        reference, batch = self.contrast.sides.totals(self.sketch.rows)
        return int(reference), int(batch)

    def effects(self) -> list[Effect]:
        return list(self.feature_map.effects(self.sketch, self.contrast.sides))


def fused_test(
    reference: Table,
    batch: Table,
    *,
    n_resamples: int,
    seed: int,
    groups: tuple[np.ndarray, np.ndarray] | None = None,
    streams: Sequence[Stream | None] = (None, None),
    progress: Progress | None = None,
    alpha: float | None = None,
) -> FusedTest:
    """Test two aligned tables. `groups` numbers each side's groups of rows from 0; groups are permuted whole.

    A side that has a stream is a sample of it: the feature map is fitted on the sample, and sums the whole stream.
    With an `alpha`, the permutations end early if the p-value is plainly above it.
    """
    rng = np.random.default_rng(seed)
    tables = [reference, batch]
    held = [int(each.max()) + 1 for each in groups] if groups else [row_count(table) for table in tables]
    units = [stream.units if stream else count for stream, count in zip(streams, held, strict=True)]
    used = units_worth_using(*units), units_worth_using(*units[::-1])
    blocks = Blocks.plan(*used)
    streamed: dict[int, Stream] = {}
    labels, rows = {}, []
    for side, stream in enumerate(streams):
        if stream and (used[side] > held[side] or stream.rows_of(held[side]) > row_count(tables[side])):
            streamed[side] = stream
            rows.append(stream.rows_of(used[side]))
        else:
            kept, labels[side] = _deal(blocks, side, held[side], used[side], groups[side] if groups else None, rng)
            tables[side] = tables[side] if kept is None else take(tables[side], kept)
            rows.append(len(labels[side]))
    total, done = sum(map(len, labels.values())) + sum(each.table.chunks.rows for each in streamed.values()), 0

    def advance(rows: int) -> None:
        nonlocal done
        done += rows
        if progress:
            progress(done / total)

    def sketch_side(side: int) -> Sketch:
        if side in streamed:
            return streamed[side].sketch(feature_map, blocks, side, used[side], share, rng, advance)
        costly = rng.random(rows[side], "float32") < share if share < 1 else None
        return feature_map.sketch(prepared[side], labels[side], blocks.full[side] + 1, costly, advance)

    with single_threaded_blas():
        feature_map = FeatureMap.fit(_pooled_sample(tables, rows, rng), rng)
        prepared = thread_map(feature_map.encoder.prepare, tables, worthwhile=min(rows) > _THREADED_ROWS)
        share = costly_share(2 * min(rows))
        sketch = sketch_side(0).beside(sketch_side(1))
        view_sets = list(feature_map.views(sketch))

        def permuted(count: int) -> Fused:
            relabelings = Relabelings(blocks.relabelings(count, deepcopy(rng)), sketch.rows, clustered=bool(groups))
            return fuse(view_sets, relabelings, dimension=max(len(feature_map.means.locations), 1))

        fused = stopping_early(permuted, n_resamples, alpha)

    @cache
    def sample(side: int) -> Rows:
        size, most = len(prepared[side]), min(_EXPLAINING_ROWS, _EXPLAINING_CELLS // len(reference))
        rows = np.random.default_rng(seed).choice(size, min(size, most), replace=False)
        return feature_map.encoder.encode(prepared[side], rows)

    contrast = Contrast(Sides(sketch.rows, blocks.in_batch), feature_map.encoder.variables, sample)
    return FusedTest(feature_map, sketch, view_sets, fused, contrast)


def _pooled_sample(tables: list[Table], rows: list[int], rng: np.random.Generator) -> list[Table]:
    """Rows to fit a feature map on. The tables stand for so many `rows`, which all have the same chance."""
    held = [row_count(table) for table in tables]
    most = min(own * sum(rows) // whole for own, whole in zip(held, rows, strict=True))
    size = min(fitting_rows(sum(rows), len(tables[0])), most)
    if size == sum(rows):
        return tables
    first = int(np.count_nonzero(rng.choice(sum(rows), size, replace=False, shuffle=False) < rows[0]))
    return [
        take(table, np.sort(rng.choice(own, min(count, own), replace=False, shuffle=False)))
        for table, own, count in zip(tables, held, (first, size - first), strict=True)
    ]


def _deal(
    blocks: Blocks, side: int, units: int, used: int, groups: np.ndarray | None, rng: np.random.Generator
) -> tuple[np.ndarray | None, np.ndarray]:
    """The rows that take part (None for all), and the block of each."""
    dealt = blocks.deal(side, used, rng)
    if used == units:
        return None, dealt if groups is None else dealt[groups]
    chosen = np.sort(rng.choice(units, used, replace=False, shuffle=False))
    if groups is None:
        return chosen, dealt
    rows = np.flatnonzero(np.isin(groups, chosen))
    return rows, dealt[np.searchsorted(chosen, groups[rows])]
