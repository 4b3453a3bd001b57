"""The rows and the columns of one table that a test of dependence takes."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
import pandas as pd

from kmedrift import wording
from kmedrift.errors import InputError
from kmedrift.settings import Role, Settings
from kmedrift.tables.columns import (
    Table,
    group_numbers,
    named_columns,
    only_nulls,
)
from kmedrift.tables.large import AnyTable, sample_of
from kmedrift.tables.schema import Schema
from kmedrift.tables.selection import require_columns


def chosen_fields(schema: Schema, settings: Settings, besides: Collection[str] = ()) -> tuple[Schema, dict[str, str]]:
    """Those that the settings name, or else all but identifiers, timestamps and calendar columns, with why not."""
    left_out = {name: why for name, why in schema.left_out.items() if settings.columns is None and name not in besides}
    if not (names := [name for name in schema.fields if name not in left_out and name not in besides]):
        causes = wording.listed([f"{name} is {why}" for name, why in left_out.items()] or ["none is left"])
        raise InputError(f"there is no column to test: {causes}; name one in `columns`")
    return schema.select(names), left_out


def values_of(frame: pd.DataFrame, schema: Schema, settings: Settings) -> Table:
    """A timestamp or a key that is named for such a test is tested, unless `roles` calls it an identifier."""
    table = schema.read(frame)
    return table | {name: only_nulls(table[name]) for name in table if settings.roles.get(name) == Role.IDENTIFIER}


def independent_rows(table: AnyTable, group: str | None, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Rows that are independent of one another, and their positions in the table."""
    frame = sample_of(table)
    positions = np.arange(len(frame)) if frame is table else frame.index.to_numpy()
    if group is None:
        return frame, positions
    series = named_columns(frame, "batch")
    require_columns([group], series, "group")
    rows = np.sort(one_row_a_group(group_numbers(series[group]), np.random.default_rng([seed, 1])))
    return frame.iloc[rows], positions[rows]


def one_row_a_group(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random row of each group, in random order."""
    order = rng.permutation(len(groups))
    return order[~pd.Index(groups[order]).duplicated()]
