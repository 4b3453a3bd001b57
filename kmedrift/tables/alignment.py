"""Two frames as two tables with the same columns, of the same kinds, and what kept a column out of them."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from kmedrift import wording
from kmedrift.errors import ConfigurationError, InputError
from kmedrift.settings import MAX_COLUMNS, Role, Settings
from kmedrift.stats.threads import thread_map
from kmedrift.tables.chunk_forms import Extent, Form
from kmedrift.tables.columns import (
    Column,
    Levels,
    Numbers,
    Table,
    Times,
    Vectors,
    as_levels,
    as_numbers,
    group_numbers,
    named_columns,
    only_nulls,
    read_column,
)
from kmedrift.tables.large import LargeTable
from kmedrift.tables.roles import Reading, as_context, has_leading_zeros, infer_role, natural_form
from kmedrift.verdicts import Finding, FindingKind

MAX_VECTOR_WIDTH = 8192
ONLY_NULLS = "; only its nulls are tested"
VALUES_TESTED = (Role.NUMBER, Role.LEVEL, Role.VECTOR)


@dataclass(frozen=True, eq=False)
class Aligned:
    reference: Table = field(default_factory=dict)
    batch: Table = field(default_factory=dict)
    roles: dict[str, Role] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    schema_findings: list[Finding] = field(default_factory=list)
    groups: tuple[np.ndarray, np.ndarray] | None = None
    forms: tuple[dict[str, Form], dict[str, Form]] = field(default_factory=lambda: ({}, {}))  # of each side

    @property
    def has_values(self) -> bool:
        return any(self.roles[name] in VALUES_TESTED for name in self.reference)


class _Mismatch(Exception):
    """The batch's column is of another kind than the reference's."""


def align(
    reference: pd.DataFrame,
    batch: pd.DataFrame,
    settings: Settings,
    wholes: tuple[LargeTable | None, LargeTable | None] = (None, None),
) -> Aligned:
    """`wholes` are the large tables that the frames are samples of, if they are."""
    before, after = named_columns(reference, "reference"), named_columns(batch, "batch")
    names = monitored_columns(before, after, settings)
    shared = sorted(name for name in names if name in before and name in after)
    read = thread_map(
        lambda name: (read_column(before[name]), read_column(after[name])), shared, worthwhile=len(reference) > 50_000
    )
    aligned = Aligned(groups=_groups(before, after, settings.group))
    for name in names:
        if name not in after:
            _report(aligned, name, "missing from the batch")
        elif name not in before:
            _report(aligned, name, "new in the batch")

    natural = {name: natural_form(pair[0]) for name, pair in zip(shared, read, strict=True)}
    clocks = {name: column for name, column in natural.items() if isinstance(column, Times)}
    for name, (old, new) in zip(shared, read, strict=True):
        role = Role.TIMESTAMP if name == settings.time_column else settings.roles.get(name)
        try:
            reading, old, new = _reconcile(Extent(name, wholes), old, natural[name], new, role, clocks)
        except _Mismatch as mismatch:
            _report(aligned, name, str(mismatch))
            continue
        reading = as_context(reading, old) if role is None and name in settings.given else reading
        aligned.roles[name] = reading.role
        # Where no sampled row has a value, nothing says how to read the few that others may have.
        nulls = reading.role not in VALUES_TESTED or (_is_empty(old) and _is_empty(new) and isinstance(old, Numbers))
        for forms, column in zip(aligned.forms, (old, new), strict=True):
            forms[name] = Form.of(column, only_nulls=nulls)
        if reading.role not in VALUES_TESTED:
            aligned.left_out[name] = f"{reading.reason}{ONLY_NULLS}"
            old, new = only_nulls(old), only_nulls(new)
        aligned.reference[name], aligned.batch[name] = old, new
    if settings.group:
        aligned.left_out[settings.group] = "it groups the rows"
    return aligned


def monitored_columns(reference: Collection[str], batch: Collection[str], settings: Settings) -> list[str]:
    """The columns of either side that are to be tested. A name that neither side has is an error."""
    known = list(dict.fromkeys([*reference, *batch]))
    named = {
        "given": settings.given,
        "columns": settings.columns or (),
        "exclude": settings.exclude,
        "roles": settings.roles,
        "time_column": filter(None, [settings.time_column]),
        "group": filter(None, [settings.group]),
    }
    for argument, names in named.items():
        require_columns(names, known, argument)
    unwanted = {*settings.exclude, settings.group}
    chosen = [
        name for name in dict.fromkeys(known if settings.columns is None else settings.columns) if name not in unwanted
    ]
    if not chosen:
        raise InputError("there is no column to test")
    if len(chosen) > MAX_COLUMNS:
        raise InputError(
            f"{len(chosen):,} columns are more than the limit of {MAX_COLUMNS:,}: choose some with `columns`"
        )
    return chosen


def require_columns(names: Iterable[str], known: Collection[str], argument: str) -> None:
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = (
                f"did you mean {close[0]!r}?"
                if close
                else f"the columns are {wording.listed(list(known) or ['none'], 8)}"
            )
            raise ConfigurationError(f"there is no column {name!r} (named in `{argument}`): {hint}")


def _report(aligned: Aligned, name: str, what: str) -> None:
    aligned.schema_findings.append(Finding((name,), FindingKind.SCHEMA, None, None, f"{name}: {what}"))
    aligned.left_out[name] = what


def _groups(
    reference: Mapping[str, pd.Series], batch: Mapping[str, pd.Series], group: str | None
) -> tuple[np.ndarray, np.ndarray] | None:
    def numbered(columns: Mapping[str, pd.Series], side: str) -> np.ndarray:
        if group is None or group not in columns:
            raise InputError(f"the {side} has no column {group!r} to group its rows by")
        return group_numbers(columns[group])

    return (numbered(reference, "reference"), numbered(batch, "batch")) if group else None


def _reconcile(
    extent: Extent, old: Column, natural: Column, new: Column, role: Role | None, clocks: Mapping[str, Times]
) -> tuple[Reading, Column, Column]:
    """The column's role, and both sides in the form that the role needs."""
    name = extent.name
    if _is_empty(old) and not _is_empty(new):
        typical = natural_form(new)
        reading = Reading(role, f"marked as {role}") if role else infer_role(name, typical, None, {})
        return reading, _empty_like(new := _in_role(name, typical, reading.role), len(old)), new
    if role is Role.LEVEL:
        return Reading(role), as_levels(old), as_levels(new)
    if role is not None and role not in VALUES_TESTED:
        return Reading(role, f"marked as {role}"), old, new
    natural = _in_role(name, natural, role) if role else natural
    if _is_empty(new):
        new = _empty_like(natural, len(new))
    elif isinstance(natural, Numbers):
        new = _to_numbers(new, old, extent)
    elif isinstance(natural, Levels):
        natural, new = _to_levels(natural, new)
    elif type(natural) is not type(new := natural_form(new)):
        raise _Mismatch(f"{_kind(natural)} became {_kind(new)}")
    if isinstance(natural, Vectors) and isinstance(new, Vectors):
        widths = natural.values.shape[1], new.values.shape[1]
        if widths[0] > MAX_VECTOR_WIDTH:
            raise InputError(
                f"column {name!r} holds vectors of {widths[0]:,} numbers; the limit is {MAX_VECTOR_WIDTH:,}"
            )
        if widths[0] != widths[1]:
            raise _Mismatch(f"vectors of {widths[0]} numbers became vectors of {widths[1]}")
        if extent.other_vectors(0, widths[0]):
            raise InputError(f"column {name!r} of the reference holds vectors of several widths")
        if share := extent.other_vectors(1, widths[0]):
            raise _Mismatch(f"vectors of {widths[0]} numbers have another width in {wording.percent(share)} of rows")
    return Reading(role) if role else infer_role(name, natural, new, clocks, extent.weights), natural, new


def _in_role(name: str, column: Column, role: Role) -> Column:
    if role is Role.LEVEL:
        return as_levels(column)
    if role is Role.NUMBER and isinstance(column, Levels):
        numbers, is_word = as_numbers(column)
        column = column if is_word.all() else numbers
    if not isinstance(column, {Role.NUMBER: Numbers, Role.VECTOR: Vectors}.get(role, object)):
        raise ConfigurationError(f"column {name!r} holds {_kind(column)}, so its role cannot be {role}")
    return column


def _to_numbers(new: Column, old: Column, extent: Extent) -> Numbers:
    if isinstance(new, Numbers):
        return new
    if not isinstance(new, Levels):
        raise _Mismatch(f"numbers became {_kind(new)}")
    numbers, _ = as_numbers(new)
    if isinstance(old, Levels) and extent.words(0, old):
        return numbers  # the reference has words too, so on both sides they count as nulls
    if share := extent.words(1, new):
        raise _Mismatch(f"numbers became text in {wording.percent(share)} of rows")
    return numbers


def _to_levels(old: Levels, new: Column) -> tuple[Column, Column]:
    if isinstance(new, Levels):
        return old, new
    if isinstance(new, Numbers):
        numbers, is_word = as_numbers(old)
        if not is_word.any() and not has_leading_zeros(old):
            return numbers, new
        if not is_word.all():
            return old, as_levels(new)
    raise _Mismatch(f"text became {_kind(new)}")


def _is_empty(column: Column) -> bool:
    return bool(column.take(slice(8)).missing().all() and column.missing().all())


def _empty_like(column: Column, rows: int) -> Column:
    if isinstance(column, Levels):
        return Levels(np.full(rows, -1), column.labels)
    if isinstance(column, Vectors):
        return Vectors(np.full((rows, column.values.shape[1]), np.nan, "float32"))
    return Numbers(np.full(rows, np.nan, "float32"))


def _kind(column: Column) -> str:
    return {Numbers: "numbers", Levels: "text", Times: "timestamps", Vectors: "vectors"}[type(column)]
