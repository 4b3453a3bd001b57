"""The fields that a reference's columns make: one each or, for a nested column, one for each of its parts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd
import pyarrow.compute as pc

from kmedrift.settings import Role, Settings
from kmedrift.tables.columns import Column, Levels, Numbers, read_column
from kmedrift.tables.evidence import Evidence, Timing
from kmedrift.tables.fields import Content, Field
from kmedrift.tables.nested import MAX_DEPTH, Cells
from kmedrift.tables.origin import was_tidied
from kmedrift.tables.paths import Step, name_of
from kmedrift.tables.roles import rule_for
from kmedrift.tables.selection import parents_of, stated_roles, why_stated

MAX_KEYS = 256  # of one object
_MIN_KEY_ROWS = 10  # a rarer key may be absent from a sound reference, so such keys are tested together
_MIN_MAP_KEYS = 20

Path = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Parsed:
    """A field whose parsing is settled, and its column as it reads it."""

    field: Field
    column: Column
    has_role: bool = True  # or else the rules have yet to give it one


@dataclass(frozen=True, eq=False)
class Fitting:
    settings: Settings
    earlier: Mapping[str, Field]
    columns: Mapping[str, pd.Series]

    def parsed(self, name: str) -> list[Parsed]:
        """The fields of one of the columns."""
        cells = Cells.of(self.columns[name], as_vectors=not self._earlier_steps.get((name,)))
        return list(self._fields((name,), cells))

    def with_role(self, parsed: Parsed, timing: Timing, weight: float) -> Field:
        """Only the reference's periods can overrule an earlier role."""
        field, column = parsed.field, parsed.column
        is_open = timing.periods is not None and field.is_tested and field.name in self.earlier
        is_open = is_open and field.name not in self._stated
        if not isinstance(column, Numbers | Levels) or (parsed.has_role and not is_open) or column.missing().all():
            return field
        seen = Evidence(_telling_name(field), column, timing, weight)
        rule = rule_for(seen, only_by_time=parsed.has_role)
        if rule is None or (field.name in self.settings.given and _serves_as_context(rule.role, seen)):
            return field
        return field.in_role(rule.role, rule.reason, column)

    @cached_property
    def _stated(self) -> dict[str, Role]:
        return stated_roles(self.settings)

    @cached_property
    def _named(self) -> set[str]:
        """What the settings name, and all that it lies within."""
        names = [*(self.settings.columns or ()), *self.settings.exclude, *self._stated]
        return {*names, *(parent for name in names for parent in parents_of(name))}

    @cached_property
    def _earlier_steps(self) -> dict[Path, dict[str, None]]:
        steps: dict[Path, dict[str, None]] = {}
        for field in self.earlier.values():
            for depth in range(1, len(field.path)):
                steps.setdefault(field.path[:depth], {})[field.path[depth]] = None
        return steps

    def _fields(self, path: Path, cells: Cells | Column) -> Iterator[Parsed]:
        name, role = name_of(path), self._stated.get(name_of(path))
        if len(path) > 1 and name in self.columns:
            return
        own, steps = self.earlier.get(name), []
        if isinstance(cells, Levels) and pc.any(pc.match_substring_regex(cells.text, r"^\s*[{\[]")).as_py():
            cells = Cells.of_column(cells)
        if role is None and (isinstance(cells, Cells) or path in self._earlier_steps):
            steps = self._steps(path, Cells.of_column(cells))
        if own is not None and own.content is not Content.NOTHING and role in (None, own.role) and not steps:
            column, misfits = own.read(self._whole(path, cells, as_vectors=own.role is Role.VECTOR))
            if not misfits:
                yield Parsed(own, column)
                if own.has_units:
                    yield from self._fields((*path, Step.UNIT), Cells.of_column(cells).part(Step.UNIT))
                return
            role = None  # a fault in a monitor's batch is a finding, and no error
        if not steps:
            yield from self._leaf(path, cells, role)
        elif len(path) > MAX_DEPTH:
            field = Field(name, Role.TEXT, f"nested more than {MAX_DEPTH} deep", path=path)
            yield Parsed(field, field.read(cells)[0])
        else:
            yield from self._parts(path, Cells.of_column(cells), steps)

    def _leaf(self, path: Path, cells: Cells | Column, role: Role | None) -> Iterator[Parsed]:
        name = name_of(path)
        column = self._whole(path, cells, as_vectors=role in (None, Role.VECTOR))
        field, typed = Field.fit(name, column)
        # A stored sample has the parts of a nested column as columns, and a batch will have them nested.
        field = replace(field, path=path if len(path) > 1 else self.earlier.get(name, field).path)
        field = replace(field, is_tidied=True) if len(path) == 1 and was_tidied(self.columns[name]) else field
        if role is None and isinstance(typed, Numbers | Levels) and field.content is not Content.NOTHING:
            yield Parsed(field, typed, has_role=False)
        else:
            field = field.in_role(
                role or field.role, why_stated(name, self.settings) if role else "a timestamp", column
            )
            yield Parsed(field, field.read(column)[0])
        if field.has_units and field.role is Role.NUMBER:
            yield from self._fields((*path, Step.UNIT), Cells.of_column(cells).part(Step.UNIT))

    def _whole(self, path: Path, cells: Cells | Column, *, as_vectors: bool) -> Column:
        if not isinstance(cells, Cells):
            return cells
        if len(path) == 1 and not (as_vectors and cells.width):
            return read_column(self.columns[path[0]])
        return cells.column(as_vectors=as_vectors)

    def _parts(self, path: Path, cells: Cells, steps: list[str]) -> Iterator[Parsed]:
        for step in steps:
            own = (*path, step)
            if step not in (Step.OTHER_KEY, Step.LENGTH, Step.ENTRIES):
                yield from self._fields(own, cells.part(step))
                continue
            keys = tuple(each[1:] for each in steps if each[0] == ".")
            role, content = (Role.LEVEL, Content.TEXT) if step == Step.OTHER_KEY else (Role.NUMBER, Content.NUMBERS)
            has_strays = cells.strays(step) > 0
            field = Field(name_of(own), role, content=content, has_strays=has_strays, path=own, known_keys=keys)
            column = field.read(cells.part(step, keys))[0]
            if stated := self._stated.get(field.name):
                field = field.in_role(stated, why_stated(field.name, self.settings), column)
            yield Parsed(field, column)

    def _steps(self, path: Path, cells: Cells) -> list[str]:
        """To the parts of an object, a map or a list. There are none to a plain value or a vector."""
        earlier = [step for step in self._earlier_steps.get(path, ()) if step != Step.UNIT]
        if cells.is_null:
            return earlier
        if cells.are_mostly(Step.LENGTH):
            return [Step.LENGTH, Step.ITEM] if Step.LENGTH in earlier or not cells.width else []
        if not cells.are_mostly(Step.OTHER_KEY):
            return []
        counts, rows = cells.key_counts().sort_index(), cells.counts.sum()
        common = counts[counts >= min(_MIN_KEY_ROWS, rows / 2)].nlargest(MAX_KEYS)
        if Step.ENTRIES in earlier or (not earlier and _is_map(counts, common, rows)):
            return [Step.ENTRIES, Step.KEY, Step.VALUE]
        kept = [step[1:] for step in earlier if step[0] == "."]
        named = [key for key in counts.index if f"{name_of(path)}.{key}" in self._named] if self._named else []
        keys = list(dict.fromkeys([*named, *kept, *common.index]))[: max(MAX_KEYS, len(named))]
        return [*(f".{key}" for key in sorted(keys)), Step.OTHER_KEY]


def _is_map(counts: pd.Series, common: pd.Series, rows: int) -> bool:
    """Whether the keys are data: there are many, a row has few of them, and they are rare or look like ids."""
    if len(counts) < _MIN_MAP_KEYS or counts.mean() > rows / 2:
        return False
    return bool(common.sum() < counts.sum() / 2 or counts.index.str.contains(r"\d").mean() > 0.9)


def _telling_name(field: Field) -> str:
    """Of a part, the last key says what it is. But `id` needs its owner."""
    last = field.path[-1][1:] if field.path and field.path[-1][0] == "." else field.name
    return field.name if last.lower() in ("id", "key", "number", "no") else last


def _serves_as_context(role: Role, seen: Evidence) -> bool:
    """A calendar column that is named as context is read by its values. With one row an hour, the hour is a counter."""
    return role is Role.CALENDAR or (role is Role.IDENTIFIER and all(abs(end) <= 366 for end in seen.span))
