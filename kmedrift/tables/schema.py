"""The monitored columns of a table, each with its role and parsing. Nothing else gives a role or parses a column."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from kmedrift import wording
from kmedrift.errors import InputError
from kmedrift.settings import Role, Settings
from kmedrift.stats.threads import thread_map
from kmedrift.tables.columns import Column, Table, Times, named_columns, only_nulls
from kmedrift.tables.evidence import Timing
from kmedrift.tables.fields import Content, Field, Misfits
from kmedrift.tables.fitting import Fitting, Parsed, Path
from kmedrift.tables.forms import Plan
from kmedrift.tables.large import AnyTable, LargeTable, sample_of, weight_of
from kmedrift.tables.nested import Cells
from kmedrift.tables.paths import name_of, path_to
from kmedrift.tables.selection import check_count, chooser, monitored_columns, named_in, parents_of, require_parts
from kmedrift.tables.ties import tying_columns
from kmedrift.verdicts import Finding, FindingKind

_THREADED_ROWS = 100_000  # chunks are smaller, and have a thread each


@dataclass(frozen=True)
class Schema:
    fields: Mapping[str, Field]  # the monitored columns and parts of nested ones, in the reference's order
    chosen: Sequence[str] | None = None  # the `columns` of the settings: no other is new in a batch
    excluded: Sequence[str] = ()  # nor is any of these
    unwatched: tuple[str, ...] = ()  # the reference's other columns
    groups: tuple[str, ...] = ()  # the identifiers that tie rows together, most strongly first

    @classmethod
    def fit(
        cls, table: AnyTable, settings: Settings, periods: np.ndarray | None = None, earlier: Schema | None = None
    ) -> Schema:
        """From this table alone. Each row's period, from 0 or else -1, shows what moves on with time.

        An `earlier` field holds if the column still fits it, unless the periods show that it moves on with time.
        A column that the settings name and the table lacks is passed over, since the batch may have it.
        """
        return cls.fit_and_read(table, settings, periods, earlier)[0]

    @classmethod
    def fit_and_read(
        cls, table: AnyTable, settings: Settings, periods: np.ndarray | None = None, earlier: Schema | None = None
    ) -> tuple[Schema, Table]:
        """`fit`, and `read` of the table or its sample, which then costs little more."""
        series, is_long = named_columns(sample_of(table), "reference"), len(table) > _THREADED_ROWS
        absent = [name for name in named_in(settings) if not any(each in series for each in (name, *parents_of(name)))]
        names = [name for name in monitored_columns(series, absent, settings) if name in series]
        fitting = Fitting(settings, earlier.fields if earlier else {}, series)
        found = list(chain.from_iterable(thread_map(fitting.parsed, names, worthwhile=is_long)))
        if earlier is None:
            require_parts(settings, names, [*series, *(each.field.name for each in found)])
        is_chosen = chooser(settings, series)
        parsed = [each for each in found if is_chosen(each.field.name)]
        check_count(len(parsed) or len(absent))
        timing = Timing({each.field.name: each.column for each in parsed if isinstance(each.column, Times)}, periods)

        def settled(each: Parsed) -> Parsed:
            field = fitting.with_role(each, timing, weight_of(table))
            return each if field is each.field else Parsed(field, field.read(each.column)[0])

        parsed = thread_map(settled, parsed, worthwhile=is_long)
        fields = {each.field.name: each.field for each in parsed}
        used = {*fields, *(field.column for field in fields.values())}
        excluded = (*settings.exclude, *filter(None, [settings.group]))
        read = {each.field.name: each.column for each in parsed}
        groups = () if settings.group or earlier else tying_columns(fields, read)
        schema = cls(fields, settings.columns, excluded, tuple(name for name in series if name not in used), groups)
        return schema._widened(table, is_first=earlier is None) if isinstance(table, LargeTable) else schema, read

    @property
    def roles(self) -> dict[str, Role]:
        return {name: field.role for name, field in self.fields.items()}

    @property
    def left_out(self) -> dict[str, str]:
        """Why the values of some columns are not tested as they are."""
        return {name: str(field.reason) for name, field in self.fields.items() if not field.is_tested}

    def select(self, names: Iterable[str]) -> Schema:
        return replace(self, fields={name: self.fields[name] for name in names if name in self.fields})

    def fields_of(self, names: Iterable[str]) -> list[str]:
        """The names in their order, with a nested column's parts in its place."""
        parts: dict[str, list[str]] = {}
        for name, field in self.fields.items():
            for depth in range(1, len(field.path)):
                parts.setdefault(name_of(field.path[:depth]), []).append(name)
        found = (each for name in names for each in (name, *parts.get(name, ())))
        return list(dict.fromkeys(name for name in found if name in self.fields))

    def columns_in(self, table: AnyTable) -> list[str]:
        """Those of the table's columns that `read` needs."""
        return list(self._paths(named_columns(sample_of(table), "table")))

    def read(self, frame: pd.DataFrame) -> Table:
        """Any frame or chunk, with its values. A cell that does not fit is null, and a missing column is left out."""
        return self._parsed(frame)[0]

    def tested(self, table: Table, plans: Mapping[str, Plan] | None = None) -> Table:
        """The form in which a two-sample test takes the columns that `read` gave.

        A column whose values are not tested gives its aspects if it has a plan (`forms.plans_for`), or else its nulls.
        """

        def form(name: str) -> Column:
            if self.fields[name].is_tested:
                return table[name]
            return plans[name](table[name], table) if plans and name in plans else only_nulls(table[name])

        return {name: form(name) for name in table}

    def mismatches(self, table: AnyTable) -> list[Finding]:
        """The columns that are missing, new, or of another kind, over all rows."""
        return self.checked(table)[1]

    def checked(self, table: AnyTable) -> tuple[Table, list[Finding]]:
        """`read` and `mismatches` at once. The columns of the findings are left out, with all their parts."""
        frame = sample_of(table)
        present, (read, misfits) = named_columns(frame, "batch"), self._parsed(frame)
        found = {*self._paths(present), *(self.fields[name].column for name in read), *read}
        changes = {own.column: "missing from the batch" for own in self.fields.values() if own.column not in found}
        known = {*found, *self.unwatched, *(parent for name in self.unwatched for parent in parents_of(name))}
        is_chosen = chooser(Settings(columns=self.chosen, exclude=self.excluded), present)
        changes |= {name: "new in the batch" for name in present if name not in known and is_chosen(name)}
        shares = {each: rows / len(frame) for each, rows in misfits.items()}
        if isinstance(table, LargeTable):
            shares |= {each: rows / table.chunks.rows for each, rows in self._misfits_of(table).items()}
        for (name, what), share in sorted(shares.items(), key=lambda each: each[::-1]):
            changes[name] = f"{what} in {wording.percent(share)} of rows"
        findings = [Finding((name,), FindingKind.SCHEMA, None, None, f"{name}: {changes[name]}") for name in changes]
        lost = set(self.fields_of(changes))
        return {name: column for name, column in read.items() if name not in lost}, findings

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "fields": [asdict(field) for field in self.fields.values()]}

    @classmethod
    def from_dict(cls, described: Mapping[str, Any]) -> Schema:
        def typed(own: Mapping[str, Any], **others: Any) -> dict[str, Any]:
            return {name: tuple(value) if isinstance(value, list) else value for name, value in own.items()} | others

        fields = (
            Field(**typed(own, role=Role(own["role"]), content=Content(own["content"]))) for own in described["fields"]
        )
        return cls(**typed(described, fields={field.name: field for field in fields}))

    def _paths(self, columns: Collection[str]) -> dict[str, dict[str, Path]]:
        """For each column that is needed, the way from it to each of its fields. A frame may have those flattened."""
        paths: dict[str, dict[str, Path]] = {}
        for name, field in self.fields.items():
            path = (
                (name,)
                if name in columns
                else _shortened(field.path, columns)
                if field.path
                else path_to(name, columns)
            )
            if path[0] in columns and (field.path or path[0] == name or path[0] not in (*self.fields, *self.unwatched)):
                paths.setdefault(path[0], {})[name] = path
        return paths

    def _parsed(self, frame: pd.DataFrame) -> tuple[Table, Counter[tuple[str, str]]]:
        """Also the rows that do not fit, by column and by what became of them."""
        series = named_columns(frame, "table")
        paths = self._paths(series)

        def parsed(column: str) -> dict[str, tuple[str, Column, Misfits]]:
            field = self.fields.get(column)
            cells: Cells | Column
            if field is None:
                cells = Cells.of_column(Cells.of(series[column], as_vectors=False))
            elif field.role is Role.VECTOR:
                cells = Cells.of(series[column], as_vectors=True)
            else:
                cells = field.typed(series[column])
            return {name: self.fields[name].read_at(cells, path) for name, path in paths[column].items()}

        parts = thread_map(parsed, paths, worthwhile=len(frame) > _THREADED_ROWS)
        read = {name: each for part in parts for name, each in part.items()}
        misfits = Counter({(name, what): rows for name, _, own in read.values() for what, rows in own.items()})
        return {name: read[name][1] for name in self.fields if name in read}, misfits

    def _misfits_of(self, table: LargeTable) -> Counter[tuple[str, str]]:
        """Beyond the sample too, for numbers and vectors that were saved in a type which may hold other things."""
        series = named_columns(table.sample, "table")
        open_ended = self.select(
            name
            for name, field in self.fields.items()
            if field.role in (Role.NUMBER, Role.VECTOR) and name in series and series[name].dtype.kind == "O"
        )
        if not open_ended.fields:
            return Counter()
        columns = list(open_ended.fields)
        return table.once(
            ("misfits", *open_ended.fields.values()),
            lambda: table.chunks.fold(lambda frame, _: open_ended._parsed(frame)[1], operator.add, columns),
        )

    def _widened(self, table: LargeTable, *, is_first: bool) -> Schema:
        """So that the rows which are not in the sample fit too."""
        fields = dict(self.fields)
        for name, _ in self._misfits_of(table):
            if fields[name].role is Role.NUMBER:
                fields[name] = replace(fields[name], has_strays=True, unit=None)
            elif is_first:
                raise InputError(f"column {name!r} of the reference holds vectors of several widths")
        return replace(self, fields=fields)


def _shortened(path: Path, columns: Collection[str]) -> Path:
    """From the last value on the way that is a column."""
    depth = next((depth for depth in range(len(path), 1, -1) if name_of(path[:depth]) in columns), 1)
    return name_of(path[:depth]), *path[depth:]
