"""Features as series over periods: what the rule is asked about, and what to say if one is beyond its limit."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Enum
from typing import Any, TypeVar

import numpy as np

from kmedrift.checks.usual.panel import Cell, Panel
from kmedrift.checks.usual.rule import stabilised
from kmedrift.verdicts import Condition, Figures, FindingKind, Measure

RISES, FALLS, EITHER = 1, -1, 0
_TAKEN_OVER = 0.9
_Answer = TypeVar("_Answer")


class Cause(Enum):
    """What usually moves a feature."""

    FAULT = "fault"  # its limits are tight
    EITHER = "either"  # they are tight unless the table's rows come in clumps
    BUSINESS = "business"  # a promotion, a storm or a block booking


@dataclass(frozen=True)
class Account:
    """`clarity` ranks the accounts of one column: how much this one says for each unit of unusualness."""

    kind: FindingKind
    figures: Figures
    is_damage: bool = False
    clarity: float = 1.0
    within: tuple[Condition, ...] = ()


@dataclass(frozen=True, eq=False)
class Swings:
    """Familiar values in new proportions. The features are one family, on a scale where their noise is known."""

    columns: tuple[str, ...]
    values: np.ndarray
    noise: np.ndarray
    tell: Callable[[int], Account]
    _: KW_ONLY
    cause: Cause = Cause.BUSINESS
    side: int = EITHER
    width: float = 1.0  # of the limits, on top of that of the cause
    forecasts: np.ndarray | None = None
    may_ramp: bool = False  # whether it is held to the start of the present normal from the first weeks on
    shows_clumps: bool = False  # whether its overdispersion says how much the table's rows come in clumps


@dataclass(frozen=True, eq=False)
class Breaches:
    """Rows of a kind that the column hardly ever held. The cells of a `family` share their record."""

    columns: tuple[str, ...]
    counts: np.ndarray
    rows: np.ndarray
    tell: Callable[[int], Account]
    _: KW_ONLY
    family: str | None = None
    rarity: float = 1 / 7
    cause: Cause = Cause.FAULT  # a clump of rows, if business can fill the cells, counts as fewer


Series = Swings | Breaches


def always(answer: _Answer) -> Callable[[Any], _Answer]:
    """For a series that says the same of each of its features."""
    return lambda _: answer


@dataclass(frozen=True, eq=False)
class Shares:
    """Some cells' rows among those of a column that could be in them. `rows_of` says which rows a cell counts."""

    panel: Panel
    column: str
    cells: Sequence[Cell]
    counts: np.ndarray
    among: np.ndarray
    kind: FindingKind
    rows_of: Callable[[Cell], Condition | str | None]
    damaging: int | None = None  # the side on which information is lost
    clarity: float = 1.0

    def swings(self, *, least: float = 0.0, unlisted: np.ndarray | None = None, **options: Any) -> Iterator[Swings]:
        """Of the cells that ever had a share `least`. A period may have left out those with up to `unlisted` rows."""
        counts = self.counts
        kept = np.flatnonzero((counts > least * self.among).any(axis=1) & (counts < self.among).any(axis=1))
        if len(kept):
            counts = counts[kept] if unlisted is None else np.maximum(counts[kept], 0.7 * unlisted)
            yield Swings((self.column,), *stabilised(counts, self.among), lambda at: self.account(kept[at]), **options)

    def breaches(self, *, either_way: bool = True, **options: Any) -> Iterator[Breaches]:
        """For a cell that holds most rows, it is the rows outside it that may be a breach."""
        if len(self.cells):
            is_most = self.counts[:, :-1].sum(axis=1, keepdims=True) > self.among[:-1].sum() / 2
            counts = np.where(is_most & either_way, self.among - self.counts, self.counts).clip(0)
            yield Breaches((self.column,), counts, self.among, lambda at: self.account(at, 2.0), **options)

    def account(self, at: int, clarity: float = 1.0) -> Account:
        """Shares are told of all rows, null or not."""
        counts, sound = self.counts[at], self.panel.sound(self.column)
        rows = self.panel.rows_with(self.column)
        before, after = float(counts[sound].sum() / max(rows[sound].sum(), 1)), float(counts[-1] / rows[-1])
        picked = self.rows_of(self.cells[at])
        condition, what = (picked, None) if isinstance(picked, Condition) else (None, picked)
        kind = self.kind
        if kind is FindingKind.LEVELS:
            kind = FindingKind.NEW_LEVEL if not before else FindingKind.LOST_LEVEL if not after else kind
        takes_over = kind in (FindingKind.LEVELS, FindingKind.NEW_LEVEL, FindingKind.VALUE) and (
            before < _TAKEN_OVER - 0.2 and counts[-1] > _TAKEN_OVER * self.among[-1]
        )
        is_damage = takes_over or (self.damaging is not None and (after - before) * self.damaging >= 0)
        figures = Figures(Measure.SHARE, before, after, rows=condition, what=what)
        return Account(kind, figures, bool(is_damage), self.clarity * clarity)

    def each(self) -> Iterator[Shares]:
        """The cells one by one, for those that have nothing in common."""
        for at, cell in enumerate(self.cells):
            yield Shares(**{**vars(self), "cells": [cell], "counts": self.counts[at : at + 1]})

    @property
    def is_rare(self) -> bool:
        """Of a single cell."""
        return not self.panel.typical(self.counts[0] / np.where(self.among > 0, self.among, np.nan), self.column) > 0.1
