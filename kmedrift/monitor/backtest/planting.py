"""Planting faults of growing size in a batch, to find the smallest that is beyond the usual."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kmedrift.checks.context import Context
from kmedrift.checks.mmd.tolerances import Tolerated
from kmedrift.checks.usual.assessing import Assessor
from kmedrift.checks.usual.panel import Panel
from kmedrift.checks.usual.rule import LIMITS
from kmedrift.explain.smallest_faults import CONSTANT, FAULTS, JOIN, NULLS, SHARES, UNIT, Sensitivity
from kmedrift.reference.profiles.profile import Past
from kmedrift.reference.profiles.profiling import Profiler
from kmedrift.settings import Role, Settings
from kmedrift.tables.columns import Column, Levels, Numbers, Table, Times, Vectors
from kmedrift.tables.fields import VALUES_TESTED
from kmedrift.tables.schema import Schema


def faults_for(table: Table, roles: Mapping[str, Role]) -> list[tuple[str, str]]:
    """Each column with each fault that can befall it."""

    def kinds(name: str) -> Sequence[str]:
        if roles[name] not in VALUES_TESTED:
            return [NULLS]
        return {Numbers: FAULTS, Levels: [NULLS, CONSTANT, JOIN]}.get(type(table[name]), [NULLS, UNIT, JOIN])

    return [(name, kind) for name in table for kind in kinds(name)]


def caught(
    batch: pd.DataFrame, schema: Schema, context: Context, faults: Sequence[tuple[str, str]], settings: Settings
) -> np.ndarray:
    """Faults by shares: whether a batch that passed in this context would have been unusual with that fault."""
    rng, values = np.random.default_rng(settings.seed), schema.read(batch)
    profiler, order = Profiler(schema, replace(settings, segments=()), context.profile), rng.permutation(len(batch))

    def is_caught(name: str, kind: str, share: float) -> bool:
        planted = _planted(values[name], kind, order < round(share * len(batch)), rng)
        profile = profiler.of_batch(batch, values | {name: planted}, context.start)
        assessor = Assessor(
            profile.roles,
            {},
            settings.limit_scale,
            LIMITS,
            Tolerated.of({name: values[name]}, {name: planted}, settings.tolerances).excuses,
        )
        findings = assessor.of_rows(Panel(context.past or (), Past(profile, context.start))).findings
        return any(name in each.columns for each in findings)

    def by_share(name: str, kind: str) -> np.ndarray:
        first = bisect_left(SHARES, True, key=lambda share: name in values and is_caught(name, kind, share))
        return np.arange(len(SHARES)) >= first

    return np.array([by_share(*fault) for fault in faults])


def sensitivities(faults: Sequence[tuple[str, str]], trials: Sequence[np.ndarray]) -> list[Sensitivity]:
    """From `caught` in several periods: the share from which on most of them catch the fault."""
    mostly = np.logical_and.accumulate((np.mean(trials, axis=0) > 0.5)[:, ::-1], axis=1)[:, ::-1]
    smallest: dict[str, dict[str, float | None]] = {}
    for (name, kind), row in zip(faults, mostly, strict=True):
        smallest.setdefault(name, {})[kind] = SHARES[row.argmax()] if row.any() else None
    return [Sensitivity(name, found) for name, found in smallest.items()]


def _planted(column: Column, kind: str, hit: np.ndarray, rng: np.random.Generator) -> Column:
    if kind == JOIN:
        return column.take(np.where(hit, rng.permutation(len(hit)), np.arange(len(hit))))
    if isinstance(column, Levels):
        if kind == NULLS:
            return Levels(np.where(hit, -1, column.codes), column.labels)
        new = "?" * (1 + max(map(len, column.labels), default=0))
        labels = column.labels.astype(object).insert(len(column.labels), new)
        return Levels(np.where(hit, len(column.labels), column.codes), labels)
    if isinstance(column, Times):
        return Times(column.values.where(~hit))
    assert isinstance(column, Numbers | Vectors)
    values = column.values.astype(np.result_type(column.values, "float32"))
    present = np.sort(values[np.isfinite(values)])
    median = present[len(present) // 2] if len(present) else 0
    values[hit] = {NULLS: np.nan, CONSTANT: median, UNIT: values[hit] * 10}[kind]
    return type(column)(values)
