"""A batch's numbers level by level: for each key of a small table, and for each store, currency or region of any."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from kmedrift.reference.profiles.cells import TABLE, Total
from kmedrift.reference.profiles.grouping import MAX_GROUPS, Grouping, distinct_in, grouping_columns
from kmedrift.reference.profiles.profile import Breakdown, Profile
from kmedrift.rounding import DIGITS, rounded, rounded_totals
from kmedrift.settings import Role, Settings
from kmedrift.tables.columns import Numbers, Table, row_count, take

_MAX_CELLS, _MAX_NUMBERS = 1500, 24
SAMPLE_ROWS = 30_000
_MIN_ROWS = 3  # of a level


def breakdowns_of(values: Table, profile: Profile, settings: Settings) -> Iterator[Breakdown]:
    """`values` may be a sample of the batch. Sums are taken only of a snapshot that is at hand as a whole."""
    trace, rows = profile.trace, row_count(values)
    names = [name for name, role in profile.roles.items() if role is Role.NUMBER][:_MAX_NUMBERS]
    is_whole_snapshot = trace is not None and rows == profile.rows
    if trace and is_whole_snapshot and rows <= MAX_GROUPS and set(trace.key) <= values.keys():
        grouping = Grouping.of(values, trace.key, rows)
        sums = {name: rounded(_sums(grouping, values[name]), DIGITS).tolist() for name in names[: _MAX_CELLS // rows]}
        yield replace(grouping.breakdown(profile.roles, settings), figures={Total.OF_KEY.value: sums})
        return
    names = [name for name in names if distinct_in(profile, name) > 1]
    levels = grouping_columns(profile, settings, of_snapshot=is_whole_snapshot)
    if not (names and levels):
        return
    if rows > SAMPLE_ROWS and not is_whole_snapshot:
        some = np.sort(np.random.default_rng(0).choice(rows, SAMPLE_ROWS, replace=False, shuffle=False))
        values = take({name: values[name] for name in (*names, *levels)}, some)
    logarithms = {name: _logarithms(values[name]) for name in names}
    cells = _MAX_CELLS // len(names)
    for at, by in enumerate(sorted(levels, key=partial(distinct_in, profile))):
        grouping = Grouping.of(values, [by], row_count(values))
        sizes = grouping.totals()
        kept = np.argsort(-sizes, kind="stable")[: min(cells // (len(levels) - at), MAX_GROUPS)]
        if not len(kept := kept[sizes[kept] >= _MIN_ROWS]):
            continue
        cells -= len(kept)
        own = grouping.breakdown(profile.roles, settings).take(kept)
        if is_whole_snapshot:
            own.figures[Total.ROWS.value] = {TABLE: sizes[kept].tolist()}
        for name in names:
            found = _typical(grouping, *logarithms[name], kept)
            if is_whole_snapshot:
                found[Total.SUM] = rounded_totals(_sums(grouping, values[name]), sizes)[kept].tolist()
            for total, figures in found.items():
                own.figures.setdefault(total.value, {})[name] = figures
        yield own


def _sums(grouping: Grouping, column: object) -> np.ndarray:
    """NaN for a group without values."""
    assert isinstance(column, Numbers)
    known = np.isfinite(column.values)
    sums = grouping.totals(np.where(known, column.values, 0).astype("float64").clip(-1e150, 1e150))
    return np.where(grouping.totals(known) > 0, sums, np.nan)


def _logarithms(column: object) -> tuple[np.ndarray, np.ndarray]:
    """Of the magnitudes, and which rows have one."""
    assert isinstance(column, Numbers)
    sizes = np.abs(column.values.astype("float64"))
    known = (sizes > 0) & (sizes < np.inf)
    return np.log(np.where(known, sizes, 1)), known


def _typical(grouping: Grouping, logs: np.ndarray, known: np.ndarray, kept: np.ndarray) -> dict[Total, list[float]]:
    """The geometric mean of each level, which one outlier cannot move as it does a sum, and its relative error."""
    counts = grouping.totals(known)
    means = grouping.totals(logs) / counts.clip(1)
    variance = np.square((logs - means[grouping.codes]) * known).sum() / max((counts - 1).clip(0).sum(), 1)
    is_enough = counts >= _MIN_ROWS
    errors = np.sqrt(variance / counts.clip(1)) * (variance > 1e-12)
    return {
        Total.TYPICAL: np.where(is_enough, rounded(np.exp(means), DIGITS), np.nan)[kept].tolist(),
        Total.ERROR: np.where(is_enough, rounded(errors, 1), np.nan)[kept].tolist(),
    }
