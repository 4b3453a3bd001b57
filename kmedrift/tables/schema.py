"""The monitored columns of a table, each with its role and parsing. Nothing else gives a role or parses a column."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kmedrift import wording
from kmedrift.errors import InputError
from kmedrift.settings import Role, Settings
from kmedrift.stats.threads import thread_map
from kmedrift.tables.columns import Column, Levels, Numbers, Table, Times, named_columns, only_nulls, read_column
from kmedrift.tables.evidence import Evidence, Timing
from kmedrift.tables.fields import Content, Field, Misfits
from kmedrift.tables.large import AnyTable, LargeTable, sample_of, weight_of
from kmedrift.tables.role_rules import rule_for
from kmedrift.tables.selection import monitored_columns, stated_roles
from kmedrift.verdicts import Finding, FindingKind

_THREADED_ROWS = 50_000


@dataclass(frozen=True)
class Schema:
    fields: Mapping[str, Field]  # the monitored columns, in the reference's order
    chosen: tuple[str, ...] | None = None  # the `columns` of the settings: no other is new in a batch
    excluded: tuple[str, ...] = ()  # nor is any of these
    unwatched: tuple[str, ...] = ()  # the reference's other columns

    @classmethod
    def fit(
        cls, table: AnyTable, settings: Settings, periods: np.ndarray | None = None, earlier: Schema | None = None
    ) -> Schema:
        """From this table alone. Each row's period, from 0 or else -1, shows what moves on with time.

        An `earlier` field holds if the column still fits it, unless the periods show that it moves on with time.
        A name in the settings that the table lacks is passed over, since the batch may have it.
        """
        series = named_columns(sample_of(table), "reference")
        named = [*settings.given, *(settings.columns or ()), *settings.exclude, *stated_roles(settings), settings.group]
        names = [name for name in monitored_columns(series, list(filter(None, named)), settings) if name in series]
        held = {name: each for name, each in (earlier.fields if earlier else {}).items() if each.content != "nothing"}
        stated = stated_roles(settings)

        def parsed(name: str) -> tuple[Field, Column, bool]:
            """Also whether the role is settled."""
            column, role, own = read_column(series[name]), stated.get(name), held.get(name)
            if own is not None and role in (None, own.role):
                typed, misfits = own.read(column)
                if not misfits:
                    return own, typed, True
                role = None  # a fault in a monitor's batch is a finding, and no error
            field, typed = Field.fit(name, column)
            if role is None and isinstance(typed, Numbers | Levels) and field.content is not Content.NOTHING:
                return field, typed, False
            field = field.in_role(role or field.role, f"marked as {role}" if role else "a timestamp", column)
            return field, field.read(column)[0], True

        read = thread_map(parsed, names, worthwhile=len(table) > _THREADED_ROWS)
        timing = Timing({field.name: typed for field, typed, _ in read if isinstance(typed, Times)}, periods)

        def with_role(each: tuple[Field, Column, bool]) -> Field:
            field, typed, is_settled = each
            is_open = periods is not None and field.is_tested and field.name not in stated and field.name in held
            if not isinstance(typed, Numbers | Levels) or (is_settled and not is_open) or typed.missing().all():
                return field
            seen = Evidence(field.name, typed, timing, weight_of(table))
            rule = rule_for(seen, only_by_time=is_settled)
            if rule is None or (field.name in settings.given and _serves_as_context(rule.role, seen)):
                return field
            return field.in_role(rule.role, rule.reason, typed)

        fields = thread_map(with_role, read, worthwhile=len(table) > _THREADED_ROWS)
        by_name, excluded = (
            {field.name: field for field in fields},
            (*settings.exclude, *filter(None, [settings.group])),
        )
        unwatched = tuple(name for name in series if name not in by_name)
        return cls(by_name, settings.columns, excluded, unwatched)._widened(table, held)

    @property
    def roles(self) -> dict[str, Role]:
        return {name: field.role for name, field in self.fields.items()}

    @property
    def left_out(self) -> dict[str, str]:
        """Why the values of some columns are not tested as they are."""
        return {name: str(field.reason) for name, field in self.fields.items() if not field.is_tested}

    def select(self, names: Iterable[str]) -> Schema:
        return replace(self, fields={name: self.fields[name] for name in names if name in self.fields})

    def columns_in(self, table: AnyTable) -> list[str]:
        """Those of the table's columns that `read` needs."""
        return [name for name in named_columns(sample_of(table), "table") if name in self.fields]

    def read(self, frame: pd.DataFrame) -> Table:
        """Any frame or chunk, with its values. A cell that does not fit is null, and a missing column is left out."""
        return {name: column for name, (column, _) in self._parsed(frame).items()}

    def tested(self, table: Table) -> Table:
        """The form in which a two-sample test takes the columns that `read` gave."""
        return {name: column if self.fields[name].is_tested else only_nulls(column) for name, column in table.items()}

    def mismatches(self, table: AnyTable) -> list[Finding]:
        """The columns that are missing, new, or of another kind, over all rows."""
        return self.checked(table)[1]

    def checked(self, table: AnyTable) -> tuple[Table, list[Finding]]:
        """`read` and `mismatches` at once. The columns of the findings are left out."""
        frame = sample_of(table)
        present, parsed = named_columns(frame, "batch"), self._parsed(frame)
        changes = {name: "missing from the batch" for name in self.fields if name not in parsed}
        for name in present if self.chosen is None else self.chosen:
            if name in present and name not in self.fields and name not in (*self.excluded, *self.unwatched):
                changes[name] = "new in the batch"
        misfits, rows = {name: own for name, (_, own) in parsed.items()}, len(frame)
        if isinstance(table, LargeTable):
            counted, rows = self._misfits_of(table), table.chunks.rows
            misfits = {name: counted.get(name) or _scaled(own, rows / len(frame)) for name, own in misfits.items()}
        for name, own in misfits.items():
            if own:
                what, count = max(own.items(), key=lambda each: each[::-1])
                changes[name] = f"{what} in {wording.percent(count / rows)} of rows"
        findings = [
            Finding((name,), FindingKind.SCHEMA, None, None, f"{name}: {what}") for name, what in changes.items()
        ]
        return {name: column for name, (column, _) in parsed.items() if name not in changes}, findings

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "fields": [asdict(field) for field in self.fields.values()]}

    @classmethod
    def from_dict(cls, described: Mapping[str, Any]) -> Schema:
        def typed(own: Mapping[str, Any]) -> dict[str, Any]:
            return {name: tuple(value) if isinstance(value, list) else value for name, value in own.items()}

        fields = {
            own["name"]: Field(**typed(own) | {"role": Role(own["role"]), "content": Content(own["content"])})
            for own in described["fields"]
        }
        return cls(**typed(described) | {"fields": fields})

    def _parsed(self, frame: pd.DataFrame) -> dict[str, tuple[Column, Misfits]]:
        series = named_columns(frame, "table")
        names = [name for name in self.fields if name in series]
        is_large = len(frame) > 2 * _THREADED_ROWS  # chunks are smaller, and have a thread each
        read = thread_map(lambda name: self.fields[name].read(read_column(series[name])), names, worthwhile=is_large)
        return dict(zip(names, read, strict=True))

    def _misfits_of(self, table: LargeTable) -> dict[str, Misfits]:
        """Beyond the sample too, for numbers and vectors that were saved in a type which may hold other things."""
        series = named_columns(table.sample, "table")
        open_ended = self.select(
            name
            for name, field in self.fields.items()
            if field.role in (Role.NUMBER, Role.VECTOR) and name in series and series[name].dtype.kind == "O"
        )
        if not open_ended.fields:
            return {}

        def count(frame: pd.DataFrame, _: int) -> Counter[tuple[str, str]]:
            parsed = open_ended._parsed(frame)
            return Counter({(name, what): n for name, (_, own) in parsed.items() for what, n in own.items()})

        question = ("misfits", *open_ended.fields.values())
        counts = table.once(question, lambda: table.chunks.fold(count, operator.add, list(open_ended.fields)))
        misfits: dict[str, Misfits] = {}
        for (name, what), rows in counts.items():
            misfits.setdefault(name, Counter())[what] = rows
        return misfits

    def _widened(self, table: AnyTable, held: Mapping[str, Field]) -> Schema:
        """So that the rows of a large table that are not in its sample fit too."""
        fields = dict(self.fields)
        for name in self._misfits_of(table) if isinstance(table, LargeTable) else ():
            if fields[name].role is Role.NUMBER:
                fields[name] = replace(fields[name], has_words=True, unit=None)
            elif name not in held:
                raise InputError(f"column {name!r} of the reference holds vectors of several widths")
        return replace(self, fields=fields)


def _scaled(misfits: Misfits, factor: float) -> Misfits:
    return Counter({what: round(count * factor) for what, count in misfits.items()})


def _serves_as_context(role: Role, seen: Evidence) -> bool:
    """A calendar column that is named as context is read by its values. With one row an hour, the hour is a counter."""
    return role is Role.CALENDAR or (role is Role.IDENTIFIER and all(abs(end) <= 366 for end in seen.span))
