"""The columns of one table that a dependence test takes when it is not told which."""

from __future__ import annotations

from collections.abc import Collection

import pandas as pd

from kmedrift import wording
from kmedrift.errors import InputError
from kmedrift.settings import Settings
from kmedrift.tables.alignment import monitored_columns
from kmedrift.tables.columns import named_columns
from kmedrift.tables.schema import Schema


def columns_to_test(
    frame: pd.DataFrame, settings: Settings, besides: Collection[str]
) -> tuple[list[str], dict[str, str]]:
    """Those that the settings name, or else all but identifiers, timestamps and calendar columns, with why not."""
    series = named_columns(frame, "batch")
    names = monitored_columns(series, (), settings)
    left_out = {}
    if settings.columns is None:
        left_out = {name: why for name, why in Schema.fit(frame, settings).left_out.items() if name not in besides}
    if not (chosen := [name for name in names if name not in left_out and name not in besides]):
        causes = wording.listed([f"{name} is {why}" for name, why in left_out.items()] or ["none is left"])
        raise InputError(f"there is no column to test: {causes}; name one in `columns`")
    return chosen, left_out
