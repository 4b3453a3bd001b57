"""Views of each label given the other columns: counts of the rows that it fits worst, as after a bad join."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from kmedrift.features.encoding import Rows
from kmedrift.features.mismatch import Clue, Mismatch, is_label
from kmedrift.features.variables import NumberVariable, Variable
from kmedrift.features.views import describe
from kmedrift.features.views.base import Change, Contrast, Family, Form, Scope, Story, ViewAspect, ViewSet, even
from kmedrift.features.views.pooled import Pooled
from kmedrift.stats.binning import geometric_ranks
from kmedrift.stats.deviance import deviance
from kmedrift.stats.effect import Sides
from kmedrift.verdicts import FindingKind, KernelChoice

_MISMATCH = ViewAspect("mismatch", Form.CELL, 2.5, rising=0.97)
MAX_LABELS = 16
MAX_VARIABLES = 96
_FIT_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Labels(Family):
    variables: list[Variable]
    mismatch: Mismatch
    edges: np.ndarray  # of the bins of mismatch; one more bin, the last, is for nulls

    is_costly = True

    @classmethod
    def fit(cls, pooled: Pooled) -> Iterator[Self]:
        variables, rows = pooled.variables, pooled.rows.head(_FIT_ROWS)
        varying = [i for i, each in enumerate(variables) if not each.is_form and np.count_nonzero(each.counts[:-1]) > 1]
        # Labels before numbers with few values, and those that vary most first.
        targets = sorted(
            (index for index in varying if is_label(variables[index]) and not variables[index].aspect),
            key=lambda index: (isinstance(variables[index], NumberVariable), variables[index].counts.max()),
        )[:MAX_LABELS]
        if not targets or len(varying) < 2:
            return
        used = list(dict.fromkeys([*targets, *pooled.ranked, *varying]))[:MAX_VARIABLES]
        clues = [clue for index in used for clue in Clue.of(index, variables[index])]
        codes = np.stack([clue.groups.take(rows.bins[clue.index]) for clue in clues])
        codes += np.cumsum([0, *(clue.groups[-1] + 1 for clue in clues[:-1])])[:, None]
        for index in targets:
            if mismatch := Mismatch.fit(index, variables[index], clues, codes, rows):
                worst = -np.sort(-mismatch(rows))
                # The margin keeps rounding errors from splitting equal rows.
                edges = worst[geometric_ranks(np.isfinite(worst).sum() / 4)[1:] - 1] - 1e-3
                if len(edges := np.unique(edges[edges > 0])):
                    yield cls(variables, mismatch, edges)

    def sums(self, rows: Rows) -> list[np.ndarray]:
        return [rows.histogram(self._bins(rows), len(self.edges) + 2)]

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        tails = self._tails() @ sums[0]
        yield ViewSet(_MISMATCH, self._names()[:1], tails, even(len(tails)), partial(self._explain, sums[0]))

    def kernels(self) -> Iterator[KernelChoice]:
        how = "the first column given the others, by pooled and weighted naive Bayes"
        yield KernelChoice("residual", self._names()[:6], None, how)

    def _names(self) -> tuple[str, ...]:
        indexes = (self.mismatch.index, *(clue.index for clue in self.mismatch.clues))
        return tuple(dict.fromkeys(self.variables[index].name for index in indexes))

    def _bins(self, rows: Rows) -> np.ndarray:
        return np.append(self.edges, np.nan).searchsorted(self.mismatch(rows), "right")

    def _tails(self) -> np.ndarray:
        """0/1 rows that pick the bins above each edge."""
        return np.pad(1 - np.tri(len(self.edges), len(self.edges) + 1), ((0, 0), (0, 1)))

    def _story(self, reference: np.ndarray, batch: np.ndarray) -> Story | None:
        if not (reference[:-1].any() and batch[:-1].any()):
            return None
        tails = self._tails()
        strengths = deviance(tails @ reference, tails @ batch, reference[:-1].sum(), batch[:-1].sum())
        far = tails[strengths.argmax()] > 0
        return Story(FindingKind.RELATION, describe.share(reference, batch, far), float(strengths.max()), far)

    def _explain(self, counts: np.ndarray, _: int, contrast: Contrast) -> Change | None:
        sides, names = Sides(counts.sum(axis=0), contrast.sides.in_batch), self._names()
        if (story := self._story(*sides.totals(counts))) is None:
            return None
        # A label that fits better than it did is no fault of its own: some other column has come to depend on it.
        is_worse = (story.figures.after or 0) > (story.figures.before or 0)
        return Change(
            names[:3],
            story.kind,
            story.figures,
            Scope.RELATION if is_worse else Scope.TABLE,
            story.strength * is_worse,
            sides.effect(story.bins[None] @ counts),
            moved_by=frozenset(names[1:]),
            clarity=0.3,
            marks=lambda rows: story.bins[self._bins(rows)],
            retold=lambda *sides: self._story(*(np.bincount(self._bins(each), None, len(counts)) for each in sides)),
        )
