"""Planting faults of growing size in a batch, to find the smallest that is beyond the usual."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from kmedrift.checks.mmd.period_views import Dealt, PeriodViews
from kmedrift.checks.mmd.tolerances import Tolerated
from kmedrift.checks.mmd.usual import unusualness
from kmedrift.explain.smallest_faults import CONSTANT, FAULTS, JOIN, NULLS, SHARES, UNIT, Sensitivity
from kmedrift.settings import Role, Settings
from kmedrift.tables.columns import Column, Levels, Numbers, Table, Vectors, row_count, stack, take
from kmedrift.tables.fields import VALUES_TESTED

_NEW_LEVEL_ROWS, _NULL_ROWS = 40, 8
_CELLS_AT_ONCE = 20_000_000


def faults_for(table: Table, roles: Mapping[str, Role]) -> list[tuple[str, str]]:
    """Each column with each fault that can befall it."""

    def kinds(name: str) -> Sequence[str]:
        if roles[name] not in VALUES_TESTED:
            return [NULLS]
        return {Numbers: FAULTS, Levels: [NULLS, CONSTANT, JOIN]}.get(type(table[name]), [NULLS, UNIT, JOIN])

    return [(name, kind) for name in table for kind in kinds(name)]


def caught(history: Dealt, faults: Sequence[tuple[str, str]], settings: Settings) -> np.ndarray:
    """Faults by shares: whether the last period, with that fault, is beyond what the others show."""
    rng = np.random.default_rng(settings.seed)
    is_batch = history.periods == history.count - 1
    batch, past = take(history.table, np.flatnonzero(is_batch)), take(history.table, np.flatnonzero(~is_batch))
    rows = row_count(batch)
    hits = rng.permutation(rows)[None] < np.round(np.multiply(SHARES, rows))[:, None]
    step = max(_CELLS_AT_ONCE // (rows * len(SHARES) * len(batch)), 1)
    examples = _examples(past, rng)

    def of_some(some: Sequence[tuple[str, str]]) -> np.ndarray:
        copies = take(batch, np.tile(np.arange(rows), len(SHARES)))
        planted = [_planted(copies[name], kind, hits.ravel(), rng) for name, kind in some]
        table = {
            name: stack([each if own == name else column for (own, _), each in zip(some, planted, strict=True)])
            for name, column in copies.items()
        }
        count = len(some) * len(SHARES)
        copied = Dealt(table, np.repeat(np.arange(count), rows), count, 1, is_fitted=False)
        views = PeriodViews.of([history, copied, examples], rng)
        judged = history.count - 1 + np.arange(count + 1)
        ratios = unusualness(views, np.arange(history.count - 1), judged, sifted=True).ratios
        beyond = (ratios[ratios[:, 0] <= 1, 1:] > 1).any(axis=0).reshape(len(some), -1)
        for position, ((name, kind), column) in enumerate(zip(some, planted, strict=True)):
            if name in settings.tolerances and kind != JOIN:
                beyond[position] &= list(_intolerable(name, past, column, kind, rows, settings))
        return beyond

    return np.concatenate([of_some(faults[start : start + step]) for start in range(0, len(faults), step)])


def sensitivities(faults: Sequence[tuple[str, str]], trials: Sequence[np.ndarray]) -> list[Sensitivity]:
    """From `caught` in several periods: the share from which on most of them catch the fault."""
    mostly = np.logical_and.accumulate((np.mean(trials, axis=0) > 0.5)[:, ::-1], axis=1)[:, ::-1]
    smallest: dict[str, dict[str, float | None]] = {}
    for (name, kind), row in zip(faults, mostly, strict=True):
        smallest.setdefault(name, {})[kind] = SHARES[row.argmax()] if row.any() else None
    return [Sensitivity(name, found) for name, found in smallest.items()]


def _examples(past: Table, rng: np.random.Generator) -> Dealt:
    """A few rows that give a new level, or a lone null, its cell in the feature map, as a faulty batch's rows would."""
    nullable = [name for name, column in past.items() if column.missing().any()]
    turns = np.repeat(np.arange(-1, len(nullable)), [_NEW_LEVEL_ROWS] + [_NULL_ROWS] * len(nullable))
    few = take(past, rng.integers(row_count(past), size=len(turns)))
    for name, column in few.items():
        column = _planted(column, CONSTANT, turns < 0, rng) if isinstance(column, Levels) else column
        few[name] = _planted(column, NULLS, turns == nullable.index(name), rng) if name in nullable else column
    return Dealt(few, np.zeros(len(turns), int), 1, 1)


def _planted(column: Column, kind: str, hit: np.ndarray, rng: np.random.Generator) -> Column:
    if kind == JOIN:
        return column.take(np.where(hit, rng.permutation(len(hit)), np.arange(len(hit))))
    if isinstance(column, Levels):
        if kind == NULLS:
            return Levels(np.where(hit, -1, column.codes), column.labels)
        new = "?" * (1 + max(map(len, column.labels), default=0))
        labels = column.labels.astype(object).insert(len(column.labels), new)
        return Levels(np.where(hit, len(column.labels), column.codes), labels)
    assert isinstance(column, Numbers | Vectors)
    values = column.values.astype(np.result_type(column.values, "float32"))
    present = np.sort(values[np.isfinite(values)])
    median = present[len(present) // 2] if len(present) else 0
    values[hit] = {NULLS: np.nan, CONSTANT: median, UNIT: values[hit] * 10}[kind]
    return type(column)(values)


def _intolerable(name: str, past: Table, planted: Column, kind: str, rows: int, settings: Settings) -> Iterator[bool]:
    for start in range(0, len(planted), rows):
        tolerated = Tolerated.of(
            {name: past[name]}, {name: planted.take(slice(start, start + rows))}, settings.tolerances
        )
        yield name not in (tolerated.nulls if kind == NULLS else tolerated.values)
