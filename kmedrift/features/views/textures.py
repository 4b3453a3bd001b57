"""Views of a pattern in two numbers that is too fine to search for: the pooled rows show it, and one side has more."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Self

import numpy as np

from kmedrift.features.encoding import Rows
from kmedrift.features.variables import NumberVariable, mid_ranks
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
    centred,
    even,
)
from kmedrift.features.views.pooled import Pooled
from kmedrift.stats.effect import Sides
from kmedrift.verdicts import Figures, Finding, FindingKind, KernelChoice, Measure

_TEXTURE = ViewAspect("texture", Form.SCORE, 0.5, is_fine=True)
MAX_NUMBERS = 12
MAX_PATTERNS = 8
CELLS, WAVES = 64, 32  # along each number's ranks
_FIT_ROWS = 16_384
_ORDERS = np.arange(1, WAVES + 1)
_COSINES = (np.sqrt(2) * np.cos(np.pi * np.outer(_ORDERS, np.arange(CELLS) + 0.5) / CELLS)).astype("float32")
_IS_FINE = np.hypot(_ORDERS[:, None], _ORDERS) > 4  # other views see the coarser waves
_NEARBY = (np.abs(_ORDERS[:, None] - _ORDERS) <= 1).astype("float32")


@dataclass(frozen=True, eq=False)
class _Pattern:
    names: tuple[str, ...]
    cells: dict[int, np.ndarray]  # for each of the two variables, the cell of each bin; the last is for nulls
    heights: np.ndarray  # of each pair of cells, from -1 to 1

    def places(self, rows: Rows) -> np.ndarray:
        across, up = (cells[rows.bins[index]] for index, cells in self.cells.items())
        return across * (CELLS + 1) + up


@dataclass(frozen=True, eq=False)
class Textures(Family):
    """Each pattern is the pooled density of two ranks, with only the cosine waves that stand out from chance."""

    patterns: list[_Pattern]

    is_costly = True

    @classmethod
    def fit(cls, pooled: Pooled) -> Iterator[Self]:
        cells = {
            index: np.append((CELLS * mid_ranks(each.counts[:-1])).clip(0, CELLS - 1), CELLS).astype(int)
            for index, each in enumerate(pooled.variables)
            if isinstance(each, NumberVariable) and not each.aspect and np.count_nonzero(each.counts[:-1]) >= WAVES
        }
        if not 2 <= len(cells) <= MAX_NUMBERS:
            return
        rows, pairs = pooled.rows.head(_FIT_ROWS), list(combinations(cells, 2))
        places = {index: own[rows.bins[index]] for index, own in cells.items()}
        grids = np.stack([np.bincount(places[a] * (CELLS + 1) + places[b], None, (CELLS + 1) ** 2) for a, b in pairs])
        waves = _outstanding(grids.reshape(-1, CELLS + 1, CELLS + 1)[:, :-1, :-1].astype("float32"))
        energies = np.square(waves).sum(axis=(1, 2))
        patterns = []
        for at in np.argsort(-energies, kind="stable")[: min(MAX_PATTERNS, np.count_nonzero(energies))]:
            heights = np.pad(_COSINES.T @ waves[at] @ _COSINES, (0, 1)).ravel()
            names = tuple(pooled.variables[index].name for index in pairs[at])
            patterns.append(_Pattern(names, {i: cells[i] for i in pairs[at]}, heights / np.abs(heights).max()))
        if patterns:
            yield cls(patterns)

    def sums(self, rows: Rows) -> list[np.ndarray]:
        heights = np.stack([each.heights[each.places(rows)] for each in self.patterns])
        return [rows.block_sums(heights), rows.block_sums((heights > 0).astype("float32")), np.diff(rows.starts)[None]]

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        yield ViewSet(
            _TEXTURE, (), centred(sums[0], sums[2][0]), even(len(self.patterns)), partial(self._explain, sums)
        )

    def kernels(self) -> Iterator[KernelChoice]:
        for each in self.patterns:
            yield KernelChoice("linear", each.names, None, f"the pooled pattern of up to {WAVES} cosines of each rank")

    @staticmethod
    def lenses(finding: Finding, pooled: Pooled) -> Iterator[Lens]:
        if finding.kind is FindingKind.DEPENDENCE and len(finding.columns) == 2:
            for fitted in Textures.fit(pooled):
                yield Binned(fitted.patterns[0].places, fitted.patterns[0].heights[None])

    def _explain(self, sums: list[np.ndarray], view: int, contrast: Contrast) -> Change:
        sides = Sides(sums[2][0], contrast.sides.in_batch)
        before, after = (float(side) for side in sides.means(sums[1][view]))
        figures = Figures(Measure.SHARE, before, after, what="the ridges of a fine pattern in their joint values")
        effect = sides.effect(sums[0][view : view + 1])
        return Change(self.patterns[view].names, FindingKind.DEPENDENCE, figures, Scope.TABLE, 0.0, effect)


def _outstanding(grids: np.ndarray) -> np.ndarray:
    """The fine waves of each grid of counts, in standard errors, shrunk by their neighbours' power (after Wiener)."""
    total = np.maximum(grids.sum(axis=(1, 2), keepdims=True), 1)
    dependence = grids - grids.sum(axis=2, keepdims=True) * grids.sum(axis=1, keepdims=True) / total
    waves = _COSINES @ dependence @ _COSINES.T / np.sqrt(total) * _IS_FINE
    power = _NEARBY @ np.square(waves) @ _NEARBY / 9
    # Chance gives a mean square of 1, and in one of so many neighbourhoods at most about this much.
    is_real = power.max(axis=(1, 2), keepdims=True) > 3.4 + 0.3 * np.log(len(grids))
    return waves * np.maximum(1 - 2.5 / (power + 1e-9), 0) * is_real
