"""Views of what comes more than once: whole rows, the values of an identifier, and one value that takes over.

What repeats is found in the pooled rows, whatever their side. A feature then only asks whether a row is among those,
which is a function of that row, so the permutation test stays exact.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from kmedrift.features.encoding import Rows
from kmedrift.features.views import describe
from kmedrift.features.views.base import Binned, Change, Contrast, Family, Form, Lens, Scope, ViewAspect, ViewSet, even
from kmedrift.features.views.pooled import Pooled
from kmedrift.stats.effect import Effect, Sides
from kmedrift.tables.hashing import MIX
from kmedrift.verdicts import Figures, Finding, FindingKind, KernelChoice, Measure

_REPEATS = ViewAspect("repeats", Form.CELL, 0.3, rising=0.95)
_ONE_VALUE = ViewAspect("one value", Form.CELL, 0.5, rising=0.95)
_FEW, _MANY, _FIRST_VALUE = 1, 2, 3  # cells: a key that comes up to _MAX_FEW times, one that comes more often, ...
_MAX_FEW = 4
_MAX_VALUES, _MIN_ROWS, _TIMES_OTHERS = 4, 8, 10  # of values that take over
_SIEVE_BITS = 20


@dataclass(frozen=True, eq=False)
class Repeats(Family):
    name: str | None  # of a column, or None for whole rows
    valued: dict[int, bool]  # the variables that make up a row, and whether each has nulls
    keys: np.ndarray  # the hashes that repeat, in order
    cells: np.ndarray  # of each
    copies: np.ndarray  # for each cell, the rows that go with one of its rows

    @classmethod
    def fit(cls, pooled: Pooled) -> Iterator[Self]:
        for name in None, *(name for name, column in pooled.rows.forms.items() if column.hashes is not None):
            if fitted := cls._of(name, pooled):
                yield fitted

    @classmethod
    def _of(cls, name: str | None, pooled: Pooled) -> Self | None:
        valued = {index: bool(each.counts[-1]) for index, each in enumerate(pooled.variables) if not each.is_form}
        hashes = _hashes(name, valued, rows := pooled.rows)
        keys, counts = np.unique(hashes if name is None else hashes[~rows.forms[name].nulls], return_counts=True)
        cells = np.select([counts > _MAX_FEW, counts > 1], [_MANY, _FEW], 0)
        if name is None and counts @ (cells == _MANY) > 0.6 * len(rows):
            return None  # a table of few values has nothing but equal rows
        if name is not None:
            # The lines of one invoice share its number, and so do those of the next: only uniqueness can be lost.
            cells *= rows.forms[name].is_unique
            top = np.argsort(-counts, kind="stable")[: _MAX_VALUES + 1]
            usual = counts[top[-1]] if len(top) > _MAX_VALUES else 1
            top = top[counts[top] >= max(_MIN_ROWS, _TIMES_OTHERS * usual)]
            cells[top] = _FIRST_VALUE + np.arange(len(top))
        if not cells.any():
            return None
        size = max(cells.max() + 1, _FIRST_VALUE)
        copies = np.bincount(cells, np.square(counts), size) / np.maximum(np.bincount(cells, counts, size), 1)
        return cls(name, valued, keys[cells > 0], cells[cells > 0], copies)

    def sums(self, rows: Rows) -> list[np.ndarray]:
        return [rows.histogram(self._cells_of(rows), len(self.copies))]

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        (counts,), subject = sums, () if self.name is None else (self.name,)
        used = [cell for cell in (_FEW, _MANY) if self.copies[cell] and counts[cell].sum() > 1]
        if used:
            # Copies come together, on one side. Counted once each, they vary no more than single rows do.
            copies = np.maximum(self.copies[used], counts[used].sum(axis=1) / np.bincount(self.cells)[used])
            explain = partial(self._explain_repeats, counts)
            yield ViewSet(_REPEATS, subject, counts[used] / copies[:, None], even(len(used)), explain)
        if len(values := counts[_FIRST_VALUE:]):
            yield ViewSet(_ONE_VALUE, subject, values, even(len(values)), partial(self._explain_value, counts))

    def effects(self, sums: list[np.ndarray], sides: Sides) -> Iterator[Effect]:
        yield sides.effect(sums[0][_FIRST_VALUE:])

    def kernels(self) -> Iterator[KernelChoice]:
        what = "rows" if self.name is None else "values"
        yield KernelChoice("delta", () if self.name is None else (self.name,), None, f"pooled {what} that repeat")

    @staticmethod
    def lenses(finding: Finding, pooled: Pooled) -> Iterator[Lens]:
        name = finding.columns[0]
        is_own = finding.kind in (FindingKind.DUPLICATES, FindingKind.VALUE) and name in pooled.rows.forms
        if is_own and pooled.rows.forms[name].hashes is not None and (fitted := Repeats._of(name, pooled)):
            yield Binned(fitted._cells_of, np.eye(len(fitted.copies)))

    @cached_property
    def _sieve(self) -> np.ndarray:
        """A table on the leading bits spares nearly every row the search."""
        return np.bincount((self.keys >> np.uint64(64 - _SIEVE_BITS)).astype(int), minlength=1 << _SIEVE_BITS) > 0

    def _cells_of(self, rows: Rows) -> np.ndarray:
        hashes, cells = _hashes(self.name, self.valued, rows), np.zeros(len(rows), int)
        likely = np.flatnonzero(self._sieve[(hashes >> np.uint64(64 - _SIEVE_BITS)).astype(int)])
        at = np.minimum(self.keys.searchsorted(hashes[likely]), len(self.keys) - 1)
        cells[likely] = self.cells[at] * (self.keys[at] == hashes[likely])
        return cells

    def _explain_repeats(self, counts: np.ndarray, _: int, contrast: Contrast) -> Change:
        """The shares are left to be counted on the tables: these cells hold only what repeats in the pooled sample."""
        sides, repeated = contrast.sides, counts[_FEW:_FIRST_VALUE].sum(axis=0)
        strength = float(sides.deviance(repeated) / self.copies[_FEW:_FIRST_VALUE].max())
        # Values that were nudged repeat no more, and that is no large change.
        effect = sides.effect(repeated[None]) if np.diff(sides.means(repeated)) > 0 else Effect(0.0, 0.0)
        columns, figures = () if self.name is None else (self.name,), Figures(Measure.SHARE)
        return Change(columns, FindingKind.DUPLICATES, figures, Scope.COLUMN, strength, effect, clarity=0.5)

    def _explain_value(self, counts: np.ndarray, view: int, contrast: Contrast) -> Change:
        cell, sides = _FIRST_VALUE + view, contrast.sides
        figures = describe.share(*sides.totals(counts), np.arange(len(counts)) == cell, "one and the same value")
        strength = float(sides.deviance(counts[cell]))
        return Change(
            (str(self.name),),
            FindingKind.VALUE,
            figures,
            Scope.COLUMN,
            strength,
            sides.effect(counts[cell][None]),
            clarity=1.5,
        )


def _hashes(name: str | None, valued: dict[int, bool], rows: Rows) -> np.ndarray:
    if name is not None:
        hashes = rows.forms[name].hashes
        assert hashes is not None
        return hashes
    cells = [column.hashes for column in rows.forms.values() if column.hashes is not None]
    for index, has_nulls in valued.items():
        values = rows.standard.get(index)
        if values is not None and has_nulls:
            values = np.fmax(values, -np.inf)  # NaN has many spellings
        cells.append(rows.bins[index].view("uint16") if values is None else values.view("uint32"))
    hashes = np.zeros(len(rows), "uint64")
    for each in cells:
        hashes += each
        hashes *= MIX
    return hashes
