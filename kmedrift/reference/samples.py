"""What a stored reference keeps of a table: which rows, in which roles, and which of their values."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from kmedrift.settings import Role, Settings
from kmedrift.tables.alignment import VALUES_TESTED
from kmedrift.tables.columns import Column, Levels, Numbers, Table, Times, Vectors, as_levels, as_numbers
from kmedrift.tables.roles import Reading, as_context, infer_role, natural_form


def stated_roles(settings: Settings) -> dict[str, Role]:
    """The roles that the settings state or imply."""
    implied = {settings.unique_key[0]: Role.IDENTIFIER} if len(settings.unique_key) == 1 else {}
    return {**implied, **settings.roles, **({settings.time_column: Role.TIMESTAMP} if settings.time_column else {})}


def fix_roles(
    columns: Table, settings: Settings, earlier: Mapping[str, Role], latest: np.ndarray | None, weight: float = 1
) -> tuple[dict[str, Reading], Table]:
    """Each column's role, and the column in the form that it needs. The `latest` rows show what moves on with time."""
    natural = {name: natural_form(column) for name, column in columns.items()}
    stated = stated_roles(settings)
    readings, formed = {}, dict(natural)
    before, after = natural, None
    if latest is not None:
        others = np.delete(np.arange(len(next(iter(columns.values())))), latest)
        before, after = ({name: each.take(rows) for name, each in natural.items()} for rows in (others, latest))
    clocks = {name: column for name, column in before.items() if isinstance(column, Times)}
    for name, column in columns.items():
        role = stated.get(name) or earlier.get(name)
        if role and (fitted := _as_role(column, natural[name], role)) is not None:
            readings[name] = Reading(role, f"marked as {role}" if name in stated else _REASONS.get(role))
            formed[name] = fitted
        elif not column.missing().all():
            readings[name] = _infer(name, before[name], after[name] if after else None, clocks, weight)
            if name in settings.given:
                readings[name] = as_context(readings[name], natural[name])
    return readings, formed


_REASONS = {Role.IDENTIFIER: "an identifier", Role.TIMESTAMP: "a timestamp", Role.CALENDAR: "a calendar column"}


def _infer(name: str, column: Column, later: Column | None, clocks: Mapping[str, Times], weight: float) -> Reading:
    reading = infer_role(name, column, later, clocks, (weight, weight))
    if later is None and reading.role in VALUES_TESTED:
        # Against itself, the hour of an hourly batch shows as the calendar.
        again = infer_role(name, column, column, {})
        return again if again.role is Role.CALENDAR else reading
    return reading


def _as_role(column: Column, natural: Column, role: Role) -> Column | None:
    """None if the column cannot have the role."""
    if role is Role.LEVEL:
        return as_levels(column)
    if role not in VALUES_TESTED or column.missing().all():
        return natural
    if role is Role.NUMBER and isinstance(natural, Levels):
        numbers, is_word = as_numbers(natural)
        return numbers if natural.counts @ is_word < len(natural) / 2 else None
    return natural if isinstance(natural, Numbers if role is Role.NUMBER else Vectors) else None


def stored_array(column: Column, *, values: bool) -> pa.Array:
    """Without `values`, every cell that is not null holds the same filler, of the column's type."""
    missing = column.missing()
    if missing.all():
        return pa.nulls(len(column))
    if isinstance(column, Times):
        times = column.values if values else pd.DatetimeIndex(np.zeros(len(column), "datetime64[s]"))
        array = pa.array(
            times.tz_localize(None).as_unit("us") if times.tz is None else times.as_unit("us"), mask=missing
        )
        return array if values else array.cast(pa.timestamp("us", "UTC" if column.values.tz else None))
    if isinstance(column, Numbers):
        return pa.array(column.values if values else np.zeros_like(column.values), mask=missing)
    if isinstance(column, Vectors) and values:
        ends = np.arange(len(column) + 1, dtype="int32") * column.values.shape[1]
        return pa.ListArray.from_arrays(ends, column.values.ravel()).take(
            pa.array(np.arange(len(column)), mask=missing)
        )
    if isinstance(column, Levels) and values:
        return pa.array(column.labels, pa.string()).take(pa.array(column.codes, mask=missing))
    return pa.array(["-"]).take(pa.array(np.zeros(len(column), "int8"), mask=missing))
