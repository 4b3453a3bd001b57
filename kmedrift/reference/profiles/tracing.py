"""Finding a snapshot's key, and taking the trace by which the next snapshot sees what has changed."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from kmedrift.reference.profiles.grouping import Grouping, columns_of, distinct_in, grouping_columns
from kmedrift.reference.profiles.profile import Profile
from kmedrift.reference.profiles.trace import HASHES, NULL, Trace, spelt
from kmedrift.settings import Role, Settings
from kmedrift.tables.columns import Column, Numbers, Table, row_count, take
from kmedrift.tables.hashing import MIX, cell_hashes, combined_hashes
from kmedrift.tables.large import AnyTable, LargeTable, sample_of
from kmedrift.tables.schema import Schema

_CELLS, _MIN_KEYS, _MAX_KEYS = 36_000, 128, 4096  # a cell takes about half a byte in the store
_FIRST_ROWS = 100_000  # a larger table has no trace until its keys are seen to come back
_MAX_STANDING = 3
_MAX_PAIRED = 6  # columns
_ID_SHIFT = 7  # leaves 17 significant bits of a hash


def trace_of(
    table: AnyTable, values: Table, profile: Profile, earlier: Profile | None, schema: Schema, settings: Settings
) -> Trace | None:
    """None for a table without a key, and for a stream, whose keys do not come back."""
    last = earlier.trace if earlier else None
    if len(table) < 2 or (isinstance(table, LargeTable) and table.chunks.rows < table.rows):
        return None

    def may_come_back(name: str) -> bool:
        if not earlier or not earlier.rows:
            return len(table) <= _FIRST_ROWS
        own, before = (set(each.sketches.get(name, ())) for each in (profile, earlier))
        return not (own and before) or len(own & before) >= len(own) / 2

    # A fault in the key must not switch off its own test.
    kept = last.key if last and last.standing else ()
    stated = tuple(name for name in settings.unique_key if not _dates_the_batch(name, values, profile, settings))
    candidates = [stated] if stated else [kept] if kept else _evident_keys(values, profile)
    for key in candidates:
        if key != kept and not all(map(may_come_back, key)):
            continue
        columns = values if set(key) <= values.keys() else columns_of(sample_of(table), schema, key)
        if set(key) <= columns.keys():
            hashes = _hashes(columns, key)
            if key in (stated, kept) or len(pd.unique(hashes)) >= 0.99 * len(hashes):
                return _trace(table, values, profile, key, hashes, last, schema, settings)
    return None


def _dates_the_batch(name: str, values: Table, profile: Profile, settings: Settings) -> bool:
    """As the date does in the key (date, account) of a table that holds every day's snapshot."""
    is_time = name == settings.time_column or profile.roles.get(name) in (Role.TIMESTAMP, Role.CALENDAR)
    return is_time and (name not in values or len(pd.unique(cell_hashes(values[name]))) == 1)


def _evident_keys(values: Table, profile: Profile) -> Iterator[tuple[str, ...]]:
    """Columns, and then pairs of them, that have about as many values as the table has rows. Row numbers come last."""
    distinct = {
        name: distinct_in(profile, name)
        for name, role in profile.roles.items()
        if role in (Role.IDENTIFIER, Role.LEVEL)
    }

    def numbers_the_rows(name: str) -> bool:
        column = values[name]
        return isinstance(column, Numbers) and column.values[0] <= 1 and (np.diff(column.values[:100]) == 1).all()

    single = [name for name, count in distinct.items() if count >= 0.6 * profile.rows]
    yield from ((name,) for name in sorted(single, key=numbers_the_rows))
    parts = [name for name, count in distinct.items() if 1 < count < 0.6 * profile.rows][:_MAX_PAIRED]
    for a, b in combinations(parts, 2):
        if 0.6 * profile.rows <= distinct[a] * distinct[b] <= 3 * profile.rows:
            yield a, b


def _hashes(columns: Table, key: tuple[str, ...]) -> np.ndarray:
    return combined_hashes((cell_hashes(columns[name]) for name in key), row_count(columns))


def _trace(
    table: AnyTable,
    values: Table,
    profile: Profile,
    key: tuple[str, ...],
    hashes: np.ndarray,
    last: Trace | None,
    schema: Schema,
    settings: Settings,
) -> Trace:
    names = [name for name, role in profile.roles.items() if role is not Role.CALENDAR and name not in key]
    names = [name for name in names if name != settings.time_column][: _CELLS // _MIN_KEYS]
    size = min(_CELLS // max(len(names), 1), _MAX_KEYS)
    if isinstance(table, LargeTable):
        values = columns_of(_smallest_rows(table, schema, key, size), schema, dict.fromkeys([*key, *values]))
        hashes = _hashes(values, key)
    rows = _smallest(hashes, size)
    ids = (hashes[rows].astype("float32").view("uint32") >> _ID_SHIFT).astype(int)
    limit = int(ids[-1]) if len(table) > size else None
    is_alone = (np.diff(ids, prepend=-1) > 0) & (np.diff(ids, append=ids[-1] + 1) > 0)
    rows, ids = rows[is_alone], ids[is_alone]
    values, hashes = take(values, rows), hashes[rows]

    groupings = [
        Grouping.of(values, [name], len(rows)) for name in grouping_columns(profile, settings, of_snapshot=True)
    ]
    groups = [(each.codes, each.breakdown({}, settings, is_lasting=True)) for each in groupings]
    cells = {name: spelt(_cells(values[name], hashes)) for name in names if len(rows)}
    trace = Trace(key, ids, limit, cells, 0, groups)
    if last is not None and last.key == key:
        trace.standing = int(np.clip(last.standing + (1 if trace.follows(last) else -1), 0, _MAX_STANDING))
    return trace


def _smallest(hashes: np.ndarray, size: int) -> np.ndarray:
    """The rows of the smallest hashes, in order: a random choice of keys on which all snapshots agree."""
    rows = np.argpartition(hashes, size)[:size] if len(hashes) > size else np.arange(len(hashes))
    return rows[np.argsort(hashes[rows])]


def _smallest_rows(table: LargeTable, schema: Schema, key: tuple[str, ...], size: int) -> pd.DataFrame:
    def of_chunk(frame: pd.DataFrame, _: int) -> tuple[np.ndarray, pd.DataFrame]:
        hashes = _hashes(columns_of(frame, schema, key), key)
        rows = _smallest(hashes, size)
        return hashes[rows], frame.iloc[rows]

    def add(*both: tuple[np.ndarray, pd.DataFrame]) -> tuple[np.ndarray, pd.DataFrame]:
        hashes = np.concatenate([each[0] for each in both])
        rows = _smallest(hashes, size)
        return hashes[rows], pd.concat([each[1] for each in both], ignore_index=True).iloc[rows]

    return table.chunks.fold(of_chunk, add)[1]


def _cells(column: Column, keys: np.ndarray) -> np.ndarray:
    """The value is hashed with its key, so that equal values do not look alike."""
    if (
        isinstance(column, Numbers)
        and column.values.dtype.kind == "f"
        and (np.floor(column.values) < column.values).any()
    ):
        with np.errstate(over="ignore"):  # a recomputed figure differs in its last digits, and has not changed
            column = Numbers(column.values.astype("float32"))
    hashes, missing = pd.util.hash_array(cell_hashes(column) * MIX + keys) >> np.uint64(8), column.missing()
    half = hashes // np.uint64(HASHES) % np.uint64(2) > 0
    if isinstance(column, Numbers) and not missing.all():
        half = column.values > np.sort(column.values[~missing])[(np.count_nonzero(~missing) - 1) // 2]
    return np.where(missing, NULL, 2 * (hashes % np.uint64(HASHES)).astype(int) + half)
