"""Views of which columns are null together."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from kmedrift.features.encoding import Rows
from kmedrift.features.variables import Variable
from kmedrift.features.views import describe
from kmedrift.features.views.base import (
    Binned,
    Change,
    Contrast,
    Family,
    Form,
    Lens,
    Scope,
    ViewAspect,
    ViewSet,
    even,
)
from kmedrift.features.views.pooled import Pooled
from kmedrift.stats.binning import Bins
from kmedrift.stats.effect import Effect, Sides
from kmedrift.verdicts import Finding, FindingKind, KernelChoice

_PATTERN = ViewAspect("null pattern", Form.CELL, 0.7, rising=0.9)
_MAX_WITNESS_COLUMNS = 10
_MAX_COLUMNS = 20  # a pattern is the bits of one float32


@dataclass(frozen=True, eq=False)
class NullPatterns(Family):
    nullable: dict[int, Variable]
    bins: Bins

    @classmethod
    def fit(cls, pooled: Pooled) -> Iterator[Self]:
        variables = pooled.variables
        partly_null = [i for i in _first_of_each(variables) if 0 < variables[i].counts[-1] < variables[i].counts.sum()]
        chosen = sorted(partly_null, key=lambda i: -variables[i].counts[-1])[:_MAX_COLUMNS]
        if len(chosen) > 1:
            nullable = {index: variables[index] for index in chosen}
            yield cls(nullable, Bins.fit(_patterns(nullable, pooled.rows), 0.5))

    def sums(self, rows: Rows) -> list[np.ndarray]:
        return [rows.histogram(self.bins(_patterns(self.nullable, rows)), len(self.bins))]

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        cells = np.flatnonzero(self.bins.is_atom & (self.bins.centres > 0))
        if len(cells):
            explain = partial(self._explain, cells, sums[0])
            yield ViewSet(_PATTERN, (), sums[0][cells], even(len(cells)), explain)

    def effects(self, sums: list[np.ndarray], sides: Sides) -> Iterator[Effect]:
        yield sides.effect(sums[0])

    def kernels(self) -> Iterator[KernelChoice]:
        yield KernelChoice("delta", tuple(v.name for v in self.nullable.values()), None, "pooled patterns of nulls")

    @staticmethod
    def lenses(finding: Finding, pooled: Pooled) -> Iterator[Lens]:
        if finding.kind is FindingKind.NULLS:
            nullable = {i: pooled.variables[i] for i in _first_of_each(pooled.variables)[:_MAX_WITNESS_COLUMNS]}
            is_null = np.arange(1 << len(nullable)) >> np.arange(len(nullable))[:, None] & 1
            features = np.vstack([is_null, is_null.all(axis=0), is_null.any(axis=0)]).astype("float64")
            yield Binned(lambda rows: _patterns(nullable, rows).astype(int), features)

    def _explain(self, cells: np.ndarray, counts: np.ndarray, view: int, contrast: Contrast) -> Change:
        pattern = int(self.bins.centres[cells[view]])
        names = [variable.name for variable in self.nullable.values()]
        null = tuple(name for bit, name in enumerate(names) if pattern >> bit & 1)
        split = np.stack([contrast.sides.rows - counts[cells[view]], counts[cells[view]]])
        what = "together, " * (len(null) > 1) + "in rows with no other null"
        story, effect = describe.of_nulls(*contrast.sides.totals(split), what), contrast.sides.effect(split)
        # A pattern that grew says more than those that lost their rows to it.
        strength = story.strength * (1 if np.diff(contrast.sides.means(split[1])) > 0 else 0.4)
        return Change(null, story.kind, story.figures, Scope.PAIR, strength, effect, frozenset(names))


def _first_of_each(variables: list[Variable]) -> list[int]:
    """A column's first variable is null where the column is."""
    return [i for i, variable in enumerate(variables) if i == 0 or variables[i - 1].name != variable.name]


def _patterns(nullable: dict[int, Variable], rows: Rows) -> np.ndarray:
    patterns = np.zeros(len(rows), "float32")
    for bit, (index, variable) in enumerate(nullable.items()):
        patterns += (rows.bins[index] == len(variable.counts) - 1) * np.float32(1 << bit)
    return patterns
