"""Rows in groups by the levels of some columns, known from batch to batch by a short hash."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from kmedrift.reference.profiles.cells import Facet
from kmedrift.reference.profiles.profile import Breakdown, Profile
from kmedrift.settings import Role, Settings
from kmedrift.tables import text
from kmedrift.tables.columns import Levels, Table, as_levels, named_columns, read_column
from kmedrift.tables.hashing import cell_hashes, combined_hashes
from kmedrift.tables.people import is_named_for_things
from kmedrift.tables.schema import Schema

MAX_GROUPS = 250
MAX_LEVELS = 1000  # of a column whose largest levels make groups
_MIN_NAMING_ROWS = 20  # of a level that is named although its column has more levels than a plain category
_MOST_ROWS = 0.7
_MAX_GROUPINGS = 6
_NEVER_NAMED = (Role.IDENTIFIER, Role.TEXT, Role.TIMESTAMP)
_ID_SHIFT = np.uint64(42)  # leaves 22 bits
_SHORT_CODE = re.compile(r".{1,3}|[A-Za-z]{0,8}[ _-]?\d{1,4}")


@dataclass(frozen=True, eq=False)
class Grouping:
    """`codes` has each row's group, and `labels` each group's values, which are not yet fit to be stored."""

    by: tuple[str, ...]
    codes: np.ndarray
    ids: np.ndarray
    labels: list[Levels]

    @classmethod
    def of(cls, table: Table, by: Sequence[str], rows: int) -> Grouping:
        columns = [as_levels(table[name]) for name in by]
        if len(columns) == 1:  # spares hashing every row
            codes, used = pd.factorize(columns[0].codes)
            labels = [Levels(used, columns[0].labels)]
        else:
            codes = pd.factorize(combined_hashes(map(cell_hashes, columns), rows))[0]
            labels = [each.take(np.unique(codes, return_index=True)[1]) for each in columns]
        hashes = combined_hashes(map(cell_hashes, labels), codes.max(initial=-1) + 1)
        return cls(tuple(by), codes, (hashes >> _ID_SHIFT).astype(int), labels)

    def totals(self, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.codes, weights, len(self.ids))

    def breakdown(
        self, roles: Mapping[str, Role], settings: Settings, rows: np.ndarray | None = None, *, is_lasting: bool = False
    ) -> Breakdown:
        """Without figures. A level needs no rows that share it if the user has stated the role, or if it is one of a
        snapshot's few in a column such as `department`: each period brings it another row.

        It `is_lasting` if its labels are not stored, and shown only once the same keys have shared them for days.
        Then a tail of rare labels does not hide those that most of the table has.
        """
        rows, roles = self.totals() if rows is None else rows, {**roles, **settings.roles}
        if is_lasting and rows[rows >= _MIN_NAMING_ROWS].sum() >= _MOST_ROWS * rows.sum():
            rows = rows * (rows >= _MIN_NAMING_ROWS)
        come_back = (is_lasting or len(self.codes) == len(self.ids)) and len(self.ids) <= text.MAX_PLAIN_LEVELS

        def shown(name: str, levels: Levels) -> list[str | None]:
            stated = settings.roles.get(name)
            recurs = stated is Role.LEVEL or (come_back and stated is None and is_named_for_things(name))
            return _shown(name, levels, rows, recurs or roles.get(name) not in _NEVER_NAMED, recurs)

        names = list(map(shown, self.by, self.labels))
        return Breakdown(self.by, self.ids.tolist(), names, {})


def grouping_columns(profile: Profile, settings: Settings, *, of_snapshot: bool) -> list[str]:
    """The segments, then the levels. In a snapshot, an identifier that many keys share is as good as a level."""

    def makes_groups(name: str, role: Role) -> bool:
        distinct = distinct_in(profile, name)
        is_shared = of_snapshot and role is Role.IDENTIFIER and distinct < profile.rows / 4
        return 1 < distinct <= MAX_LEVELS and (role is Role.LEVEL or is_shared or name in settings.segments)

    names = [name for name, role in profile.roles.items() if makes_groups(name, role)]
    return sorted(names, key=lambda name: name not in settings.segments)[:_MAX_GROUPINGS]


def distinct_in(profile: Profile, name: str) -> float:
    return profile.figures.get((name, Facet.DISTINCT, ""), (0, 0))[0]


def columns_of(frame: pd.DataFrame, schema: Schema, names: Collection[str]) -> Table:
    """As the schema reads them or, for one that is not monitored, as it is. One that the frame lacks is left out."""
    series, read = named_columns(frame, "batch"), schema.select(names).read(frame)
    return read | {name: read_column(series[name]) for name in names if name in series and name not in read}


def _shown(name: str, levels: Levels, rows: np.ndarray, is_category: bool, recurs: bool) -> list[str | None]:
    """Each group's label if it may be quoted, or else its token. None is null."""
    levels = levels.compacted()
    counts = np.bincount(levels.codes + 1, rows, len(levels.labels) + 1)[1:]
    counts = np.maximum(counts, _MIN_NAMING_ROWS * recurs)
    quotable = partial(text.quotable, name, levels.labels, counts, is_category=is_category)
    if not (allowed := quotable()).all():
        # Hundreds of labels may be customers, unless they are short codes such as S017.
        is_code = np.array([bool(_SHORT_CODE.fullmatch(each)) for each in levels.labels.tolist()])
        allowed |= quotable(max_levels=MAX_LEVELS) & (counts >= _MIN_NAMING_ROWS) & is_code
    labels = np.asarray(levels.labels, object)
    shown = labels if allowed.all() else np.where(allowed, labels, text.tokens(levels.labels))
    return np.append(shown, np.array([None]))[levels.codes].tolist()
