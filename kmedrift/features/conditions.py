"""The rows of a table that meet conditions: what a finding's figures count, and its segment."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from kmedrift.tables.columns import Column, Forms, Levels, Numbers, Table, as_levels, row_count
from kmedrift.tables.numbers import read_amounts
from kmedrift.tables.words import WORD, has_word
from kmedrift.verdicts import Condition


def part_of(table: Table, name: str, aspect: str | None) -> Column | None:
    """A column or one of its aspects, if the table holds it."""
    column = table.get(name)
    if aspect is None:
        return column
    if not isinstance(column, Forms):
        return None
    return column.text if aspect == WORD else column.parts.get(aspect)


def can_pick(table: Table, conditions: Iterable[Condition]) -> bool:
    return all(
        isinstance(column := part_of(table, each.column, each.aspect), Numbers | Levels)
        or (each.is_null and column is not None)
        for each in conditions
    )


def meeting(table: Table, conditions: Iterable[Condition]) -> np.ndarray:
    """Whether each row meets all the conditions, which the table must be able to tell: see `can_pick`."""
    rows = np.ones(row_count(table), bool)
    for condition in conditions:
        column = part_of(table, condition.column, condition.aspect)
        assert column is not None
        rows &= column.missing() if condition.is_null else _meets(column, condition)
    return rows


def _meets(column: Column, condition: Condition) -> np.ndarray:
    value = condition.equals
    if isinstance(value, str) and condition.aspect == WORD:
        return has_word(as_levels(column), value)
    if isinstance(value, str):
        levels = as_levels(column)
        return levels.spread(np.asarray(levels.labels == value, bool), False)
    if isinstance(column, Levels):
        column = Numbers(column.spread(read_amounts(column.text, ".").values, np.nan))
    assert isinstance(column, Numbers)
    values = column.values.astype("float64", copy=False)
    if value is not None:
        if float(value).is_integer():
            return values == value
        # A fraction may have been summed in another order, or been through float32 on one side.
        with np.errstate(over="ignore"):
            single = float(np.float32(value))
            is_rounded = values.astype("float32") == single if single == value else values == single
        return np.isclose(values, value, rtol=1e-12, atol=0) | is_rounded
    low, high = condition.low, condition.high
    return (values >= (-np.inf if low is None else low)) & (~np.isnan(values) if high is None else values < high)
