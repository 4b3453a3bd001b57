"""Views of which columns are null together."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from kmedrift import wording
from kmedrift.features.encoding import Rows
from kmedrift.features.variables import Variable
from kmedrift.features.views import describe
from kmedrift.features.views.base import Cause, Change, Contrast, Form, ViewSet, even
from kmedrift.stats.binning import Bins
from kmedrift.stats.effect import Effect, Sides
from kmedrift.verdicts import KernelChoice

_MOST_COLUMNS = 20  # a pattern is the bits of one float32


@dataclass(frozen=True, eq=False)
class NullPatterns:
    nullable: dict[int, Variable]
    bins: Bins

    @classmethod
    def fit(cls, variables: list[Variable], sample: Rows) -> NullPatterns | None:
        partly_null = {v.name: i for i, v in enumerate(variables) if 0 < v.counts[-1] < v.counts.sum()}
        chosen = sorted(partly_null.values(), key=lambda i: -variables[i].counts[-1])[:_MOST_COLUMNS]
        if len(chosen) < 2:
            return None
        nullable = {index: variables[index] for index in chosen}
        return cls(nullable, Bins.fit(_patterns(nullable, sample), 0.5))

    def sums(self, rows: Rows) -> list[np.ndarray]:
        return [rows.histogram(self.bins(_patterns(self.nullable, rows)), len(self.bins))]

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        cells = np.flatnonzero(self.bins.is_atom & (self.bins.centres > 0))
        if len(cells):
            explain = partial(self._explain, cells, sums[0])
            yield ViewSet("null pattern", (), Form.CELL, sums[0][cells], even(len(cells)), explain, rising=0.9)

    def effects(self, sums: list[np.ndarray], sides: Sides) -> Iterator[Effect]:
        yield sides.effect(sums[0])

    def kernels(self) -> Iterator[KernelChoice]:
        yield KernelChoice("delta", tuple(v.name for v in self.nullable.values()), None, "pooled patterns of nulls")

    def _explain(self, cells: np.ndarray, counts: np.ndarray, view: int, contrast: Contrast) -> Change:
        pattern = int(self.bins.centres[cells[view]])
        names = [variable.name for variable in self.nullable.values()]
        null = tuple(name for bit, name in enumerate(names) if pattern >> bit & 1)
        split = np.stack([contrast.sides.rows - counts[cells[view]], counts[cells[view]]])
        story = describe.of_nulls(*contrast.sides.totals(split))
        where = "in rows with no other null" if len(null) == 1 else "together"
        text = f"{wording.listed(null)}: {story.text} {where}"
        return Change(null, "nulls", text, Cause.PAIR, story.strength, contrast.sides.effect(split), frozenset(names))


def _patterns(nullable: dict[int, Variable], rows: Rows) -> np.ndarray:
    patterns = np.zeros(len(rows), "float32")
    for bit, (index, variable) in enumerate(nullable.items()):
        patterns += (rows.bins[index] == len(variable.counts) - 1) * np.float32(1 << bit)
    return patterns
