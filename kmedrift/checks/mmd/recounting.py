"""A change's figures, counted again on the tables' own values: a sketch knows only bins, and may skip rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kmedrift.features.conditions import can_pick, meeting, part_of
from kmedrift.features.views import describe
from kmedrift.tables.columns import LARGEST, Numbers, Table
from kmedrift.verdicts import Condition, Figures, Measure

_MAX_QUANTILE_ROWS = 250_000


def recounted(
    figures: Figures, column: str, tables: Sequence[Table], is_whole: Sequence[bool], within: Sequence[Condition]
) -> Figures:
    """Figures of the rows `within`. A table that is not whole is a sample, of which the sketch's count is better."""
    if not can_pick(tables[0], within):
        return figures
    also = tuple(recounted(each, column, tables, is_whole, within) for each in figures.also)
    if figures.measure is Measure.SHARE and figures.conditions and can_pick(tables[0], figures.conditions):
        before, after = (
            _share(table, figures.conditions, within) if whole or within else told
            for table, whole, told in zip(tables, is_whole, (figures.before, figures.after), strict=True)
        )
        figures = replace(figures, before=before, after=after)
    elif figures.measure in (Measure.MEDIAN, Measure.SPREAD) and all(is_whole):
        old, new = (_quantiles(table, column, figures.aspect, within) for table in tables)
        tell = describe.of_medians if figures.measure is Measure.MEDIAN else describe.of_spreads
        if old and new and (exact := tell(old, new, figures.aspect, figures.unit)).before != exact.after:
            figures = exact
    return replace(figures, also=also)


def _share(table: Table, conditions: Sequence[Condition], within: Sequence[Condition]) -> float:
    inside = meeting(table, within)
    return np.count_nonzero(meeting(table, conditions) & inside) / max(int(np.count_nonzero(inside)), 1)


def _quantiles(table: Table, name: str, aspect: str | None, within: Sequence[Condition]) -> list[float]:
    if not isinstance(column := part_of(table, name, aspect), Numbers):
        return []
    values = column.values[meeting(table, within)] if within else column.values
    if len(values) > _MAX_QUANTILE_ROWS:
        values = np.random.default_rng(0).choice(values, _MAX_QUANTILE_ROWS)
    values = values[~np.isnan(values)].astype("float64").clip(-LARGEST, LARGEST)
    return np.quantile(values, (0.1, 0.5, 0.9)).tolist() if len(values) else []
