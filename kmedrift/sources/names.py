"""Which of a source's columns are read, and under what names."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kmedrift.errors import InputError
from kmedrift.settings import MAX_COLUMNS
from kmedrift.sources.definitions import FileSource, Window

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Selection:
    """The columns that were asked for, and the reference whose names and types they follow."""

    columns: tuple[str, ...] | None
    like: pd.DataFrame | None
    for_schema: bool = True  # whether 12.50 EUR stays text and objects stay nested, for the schema to read
    parts: tuple[str, ...] = ()  # that are needed as columns even so, such as the time column `meta.at`

    def choose(self, names: Sequence[str], where: str) -> dict[str, str]:
        """Map each wanted name in the source to its name in the result."""
        repeated = [name for name, count in Counter(names).items() if count > 1]
        if repeated:
            raise InputError(f"{where} has more than one column named {repeated[0]!r}")
        known = dict.fromkeys([*(self.columns or ()), *(() if self.like is None else map(str, self.like.columns))])
        spellings: dict[str, list[str]] = {}
        for name in names:
            spellings.setdefault(_folded(name), []).append(name)
        alike = {name: _respelt(name, spellings.get(_folded(name), ())) for name in known}
        renamed = {found: name for name, found in alike.items() if found and found not in known}
        chosen = {name: renamed.get(name, name) for name in names}
        asked = None if self.columns is None else set(self.columns)
        wanted = {name: new for name, new in chosen.items() if asked is None or new in asked}
        return wanted or chosen  # a table without columns would pass for one without rows

    def reference_column(self, name: str) -> pd.Series | None:
        return self.like[name] if self.like is not None and name in self.like.columns else None


def needed_columns(names: Sequence[str], source: FileSource, selection: Selection) -> dict[str, str]:
    """The wanted columns, and the one that the window limits."""
    chosen = selection.choose(names, source.describe())
    refuse_too_many(chosen, source.describe())
    if source.window:
        column = window_column(source.window, names, source.describe())
        chosen.setdefault(column, column)
    return chosen


def refuse_too_many(names: Collection[str], where: str) -> None:
    """Before the rows are read."""
    if len(names) > MAX_COLUMNS:
        raise InputError(
            f"{where} has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}: choose some with `columns`"
        )


def window_column(window: Window, names: Sequence[str], where: str) -> str:
    """The source's own name for the column that a window limits."""
    found = window.column if window.column in names else _respelt(window.column, names)
    if found is None:
        raise InputError(f"{where} has no column {window.column!r} to take a window of")
    return found


def _respelt(name: str, names: Sequence[str]) -> str | None:
    """The one of `names` that is `name` in another letter case or padding, when `name` itself is not there."""
    if name in names:
        return None
    matches = [other for other in names if _folded(other) == _folded(name)]
    return matches[0] if len(matches) == 1 else None


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()
