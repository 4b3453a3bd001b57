"""A feature map for all views, and a table's block sums in it. Sums add up, so any chunks of rows will do."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from kmedrift.features.encoding import Encoder, Prepared, Rows
from kmedrift.features.views.axes import MinorAxes
from kmedrift.features.views.base import Family, ViewSet
from kmedrift.features.views.clumps import Clumps
from kmedrift.features.views.clusters import Clusters
from kmedrift.features.views.forms import FormViews
from kmedrift.features.views.gains import Gains
from kmedrift.features.views.joint import Joint
from kmedrift.features.views.labels import Labels
from kmedrift.features.views.marginal import Marginals
from kmedrift.features.views.means import TableMeans
from kmedrift.features.views.neighbourhoods import Neighbourhoods
from kmedrift.features.views.pair import Pairs
from kmedrift.features.views.patterns import NullPatterns
from kmedrift.features.views.pooled import Pooled
from kmedrift.features.views.repeats import Repeats
from kmedrift.features.views.residual import Residuals
from kmedrift.features.views.ripples import Ripples
from kmedrift.features.views.subjects import Subjects
from kmedrift.features.views.textures import Textures
from kmedrift.features.views.triples import Triples
from kmedrift.features.views.vector import VectorViews
from kmedrift.stats.effect import Effect, Sides
from kmedrift.stats.threads import thread_map, thread_stream
from kmedrift.tables.columns import Table
from kmedrift.verdicts import KernelChoice

FAMILIES: tuple[type[Family], ...] = (
    Marginals,
    NullPatterns,
    Pairs,
    Ripples,
    Textures,
    Triples,
    Residuals,
    Gains,
    Labels,
    VectorViews,
    MinorAxes,
    Neighbourhoods,
    FormViews,
    Repeats,
    Subjects,
    Joint,
    Clusters,
    Clumps,
)
_MIN_FITTING_ROWS = 4096
_THREADED_ROWS = 8192
_CHUNK_ROWS = 1 << 16
_CHUNK_CELLS = 1 << 24
_ALL_ROWS_UP_TO = 20_000  # for the costly families; of more rows, they see one in 32


@dataclass(frozen=True, eq=False)
class Sketch:
    """The rows in each block, and each family's feature sums."""

    rows: np.ndarray
    sums: list[list[np.ndarray]]

    def add(self, other: Sketch) -> Sketch:
        """In place."""
        np.add(self.rows, other.rows, out=self.rows)
        for own, more in zip(self.sums, other.sums, strict=True):
            for total, part in zip(own, more, strict=True):
                total += part
        return self

    def beside(self, other: Sketch) -> Sketch:
        """The blocks of both, which are emptied meanwhile: with thousands of columns, each takes hundreds of MB."""
        sums = [
            [np.hstack([own.pop(0), more.pop(0)]) for _ in range(len(own))]
            for own, more in zip(self.sums, other.sums, strict=True)
        ]
        return Sketch(np.concatenate([self.rows, other.rows]), sums)


@dataclass(frozen=True, eq=False)
class FeatureMap:
    encoder: Encoder
    families: list[Family]  # the first is the marginal one
    means: TableMeans

    @classmethod
    def fit(cls, samples: list[Table], rng: np.random.Generator) -> FeatureMap:
        """Nothing that is fitted depends on which of the samples a row is in."""
        pooled = Pooled.of(samples, rng)
        is_long = len(pooled.rows) > _THREADED_ROWS
        fitted = thread_map(lambda family: list(family.fit(pooled)), FAMILIES, worthwhile=is_long)
        return cls(pooled.encoder, list(chain.from_iterable(fitted)), TableMeans.fit(pooled))

    def sketch(
        self,
        table: Prepared,
        blocks: np.ndarray,
        n_blocks: int,
        costly: np.ndarray | None = None,
        advance: Callable[[int], None] = lambda rows: None,
    ) -> Sketch:
        """`blocks` is each row's block. The costly families see only the rows that `costly` marks."""
        width = len(table.arrays) + sum(vectors.shape[1] for vectors in table.vectors.values())
        step = min(_CHUNK_ROWS, max(_CHUNK_CELLS // width, 8192))

        def sketch_chunk(start: int) -> Sketch:
            labels = blocks[start : start + step]
            order = np.argsort(labels, kind="stable") + start
            counts = np.bincount(labels, minlength=n_blocks)
            rows = self.encoder.encode(table, order, np.concatenate([[0], np.cumsum(counts)]))
            return self._sums(rows, rows if costly is None else rows.take(np.flatnonzero(costly[order])))

        starts = range(0, max(len(blocks), 1), step)
        total = None
        for part in thread_stream(sketch_chunk, starts, worthwhile=len(starts) > 1):
            advance(int(part.rows.sum()))
            if total is None:
                total = Sketch(part.rows, [[f.pop(0).astype("float64") for _ in range(len(f))] for f in part.sums])
            else:
                total.add(part)
        assert total is not None
        return total

    def views(self, sketch: Sketch) -> Iterator[ViewSet]:
        for family, sums in zip(self.families, sketch.sums, strict=True):
            yield from family.views(sums)
        yield from self.means.views(sketch.sums[0])

    def effects(self, sketch: Sketch, sides: Sides) -> Iterator[Effect]:
        for family, sums in zip(self.families, sketch.sums, strict=True):
            yield from family.effects(sums, sides)

    def kernels(self) -> tuple[KernelChoice, ...]:
        return tuple(choice for family in self.families for choice in family.kernels())

    def _sums(self, rows: Rows, some: Rows) -> Sketch:
        sums = [family.sums(some if family.is_costly else rows) for family in self.families]
        return Sketch(np.diff(rows.starts), sums)


def fitting_rows(rows: int, columns: int) -> int:
    """How many of so many pooled rows the map is fitted on: enough to meet a fault in 0.05% of them, if they fit."""
    return min(rows, int(np.clip(rows // 40, 32_768, 131_072)), max(_CHUNK_CELLS // columns, _MIN_FITTING_ROWS))


def costly_share(rows: int) -> float:
    return min(1.0, max(_ALL_ROWS_UP_TO / rows, 1 / 32))
