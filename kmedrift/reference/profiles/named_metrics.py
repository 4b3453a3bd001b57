"""The values of a user's `metrics`, over all rows of a frame or of a large table's chunks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kmedrift import wording
from kmedrift.errors import InputError
from kmedrift.formulas import Formula
from kmedrift.reference.profiles.cells import Total
from kmedrift.reference.profiles.grouping import MAX_GROUPS, Grouping, columns_of
from kmedrift.reference.profiles.profile import Breakdown
from kmedrift.rounding import rounded_totals
from kmedrift.settings import Settings
from kmedrift.tables.columns import Numbers, Table, as_levels, stack, take
from kmedrift.tables.hashing import cell_hashes, combined_hashes
from kmedrift.tables.large import AnyTable, LargeTable
from kmedrift.tables.schema import Schema

_MAX_HASHES = 1_000_000  # kept between chunks, beyond which a distinct count is an estimate

Positions = Callable[[pd.DataFrame], np.ndarray]


@dataclass(frozen=True, eq=False)
class _Partial:
    """A row for each group of some chunks: its levels, its `sums`, and the smallest hashes of its distinct values."""

    levels: Table
    sums: np.ndarray  # of the rows, those with a value, the first operand and the second
    hashes: list[np.ndarray]
    is_cut: np.ndarray  # whether hashes were left out


def metrics_in(
    table: AnyTable, schema: Schema, settings: Settings, positions: Positions | None = None
) -> dict[int, dict[str, Breakdown]]:
    """By each row's position, or 0, and by signature. A formula whose column is missing, or is text, has no values."""
    formulas = {each.signature: (name, each) for name, each in settings.formulas.items()}
    needed = dict.fromkeys(name for _, formula in formulas.values() for name in formula.columns)

    def of_chunk(frame: pd.DataFrame, _: int) -> dict[tuple[int, str], _Partial]:
        values, own = columns_of(frame, schema, needed), positions(frame) if positions else np.zeros(len(frame), int)
        parts = {at: np.flatnonzero(own == at) for at in pd.unique(own[own >= 0]).tolist()}
        return {
            (at, signature): _partial(name, formula, take({n: values[n] for n in formula.columns}, rows), len(rows))
            for at, rows in parts.items()
            for signature, (name, formula) in formulas.items()
            if values.keys() >= set(formula.columns)
            and (formula.distinct or all(isinstance(values[each], Numbers) for each in formula.operands))
        }

    def add(own: dict[tuple[int, str], _Partial], more: Mapping[tuple[int, str], _Partial]) -> dict:
        return own | {at: _merged(*formulas[at[1]], own[at], each) if at in own else each for at, each in more.items()}

    found: dict[int, dict[str, Breakdown]] = {}
    if formulas:
        is_large = isinstance(table, LargeTable)
        partials = table.chunks.fold(of_chunk, add) if is_large else of_chunk(table, 0)
        weight = table.rows / table.chunks.rows if is_large else 1
        for (at, signature), each in partials.items():
            found.setdefault(at, {})[signature] = _finished(formulas[signature][1], each, weight, schema, settings)
    return found


def _grouped(name: str, formula: Formula, values: Table, rows: int) -> Grouping:
    grouping = Grouping.of(values, formula.by, rows)
    if len(grouping.ids) > MAX_GROUPS:
        raise InputError(f"the metric {name!r} is by {wording.listed(formula.by)}, with over {MAX_GROUPS} levels")
    return grouping


def _partial(name: str, formula: Formula, values: Table, rows: int) -> _Partial:
    grouping, operands = _grouped(name, formula, values, rows), [values[each] for each in formula.operands]
    sums, hashes = np.zeros((4, len(grouping.ids))), []
    sums[0] = grouping.totals()
    if formula.distinct:
        known = ~np.any([each.missing() for each in operands], axis=0)
        cells = pd.Series(combined_hashes(map(cell_hashes, operands), rows)[known])
        by_group = cells.groupby(grouping.codes[known]).unique()
        hashes = [by_group.get(at, np.zeros(0, "uint64")) for at in range(len(grouping.ids))]
        sums[1] = grouping.totals(known)
    for at, operand in enumerate(() if formula.distinct else operands):
        assert isinstance(operand, Numbers)
        known = np.isfinite(operand.values)
        sums[2 + at] = grouping.totals(np.where(known, operand.values, 0).astype("float64").clip(-1e150, 1e150))
        sums[1] = np.maximum(sums[1], grouping.totals(known))
    return _Partial(dict(zip(formula.by, grouping.labels, strict=True)), sums, hashes, np.zeros(len(sums[0]), bool))


def _merged(name: str, formula: Formula, first: _Partial, second: _Partial) -> _Partial:
    levels = {by: stack([as_levels(each.levels[by]) for each in (first, second)]) for by in formula.by}
    sums, every = np.hstack([first.sums, second.sums]), [*first.hashes, *second.hashes]
    grouping = _grouped(name, formula, levels, sums.shape[1])
    groups = range(len(grouping.ids) if formula.distinct else 0)
    hashes = [
        np.sort(pd.unique(np.concatenate([every[i] for i in np.flatnonzero(grouping.codes == at)]))) for at in groups
    ]
    is_cut, size = grouping.totals(np.append(first.is_cut, second.is_cut)) > 0, _MAX_HASHES // len(grouping.ids)
    is_cut[: len(hashes)] |= np.array([len(each) > size for each in hashes], bool)
    labels: Table = dict(zip(formula.by, grouping.labels, strict=True))
    return _Partial(labels, np.array([grouping.totals(each) for each in sums]), [h[:size] for h in hashes], is_cut)


def _finished(formula: Formula, partial: _Partial, weight: float, schema: Schema, settings: Settings) -> Breakdown:
    """Each row stands for `weight` rows of the source. That says nothing of its distinct values."""
    rows, present, first, second = partial.sums
    if formula.distinct:
        counts = zip(partial.hashes, partial.is_cut, strict=True)
        values = np.array(
            [(len(own) - 1) * 2.0**64 // own[-1] if is_cut else len(own) for own, is_cut in counts], float
        )
    else:
        with np.errstate(all="ignore"):
            values = first / {"sum": 1 / weight, "mean": present, "ratio": second}[formula.operation]
        values = np.where(np.isfinite(values), values, np.nan)
    breakdown = Grouping.of(partial.levels, formula.by, len(rows)).breakdown(schema.roles, settings, rows)
    shown = values if formula.distinct else rounded_totals(values, present)
    return replace(breakdown, figures={Total.METRIC.value: {"": shown.tolist()}}, exact=values.tolist())
