"""Which columns identify a table's rows: those that its database declares, or else evident ones."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from kmedrift.settings import Role
from kmedrift.tables.evidence import words_of
from kmedrift.tables.hashing import combined_hashes, series_hashes
from kmedrift.tables.schema import Schema

Key = tuple[str, ...]

_ID_WORDS = {"id", "uuid", "guid", "key", "pk", "sk", "no", "nr", "number", "code", "sku"}
_MIN_COMING_BACK = 0.9  # of a snapshot's keys, in the next one
_MAX_FAULTY = 0.2  # of snapshots: one that was loaded twice does not disprove the key
_BEYOND_CHANCE = 1000  # rows
_MAX_COMBINED = 8  # columns that are tried in twos and threes


def row_key(rows: pd.DataFrame, schema: Schema, declared: Sequence[Key]) -> Key:
    """Values may be all different by chance, as a few people's names are.

    So the column must also be named as a key, or be the first and have codes or many rows.
    """
    for key in declared:
        if set(key) <= set(rows.columns):
            return key
    for name in _labelling(rows, schema):
        is_first = name == rows.columns[0] and schema.roles[name] is not Role.NUMBER
        is_likely = _is_named_key(name) or (is_first and (len(rows) >= _BEYOND_CHANCE or _are_codes(rows[name])))
        if is_likely and _are_distinct(series_hashes(rows[name])):
            return (name,)
    return ()


def recurring_key(periods: Sequence[pd.DataFrame], schema: Schema, declared: Sequence[Key], clock: str) -> Key | None:
    """The columns by which each period has one row for mostly the same things. It is empty for one row a period."""
    if np.mean([len(each) > 1 for each in periods]) <= _MAX_FAULTY:
        return ()
    typical = sorted(periods, key=len)[len(periods) // 2]
    for key in _candidates(typical, schema, declared, clock):
        if _are_distinct(_hashes(typical, key)):
            hashes = [_hashes(each, key) for each in periods]
            coming_back = np.median([np.isin(earlier, later).mean() for earlier, later in pairwise(hashes)])
            if coming_back >= _MIN_COMING_BACK and np.mean([not _are_distinct(each) for each in hashes]) <= _MAX_FAULTY:
                return key
    return None


def _candidates(rows: pd.DataFrame, schema: Schema, declared: Sequence[Key], clock: str) -> Iterator[Key]:
    for key in declared:
        if set(key) <= set(rows.columns) and (own := tuple(name for name in key if name != clock)):
            yield own
    names = [name for name in _labelling(rows, schema) if name != clock]
    yield from ((name,) for name in names)
    labels = [name for name in names if schema.roles[name] is not Role.NUMBER and rows[name].nunique() > 1]
    for size in 2, 3:
        yield from combinations(labels[:_MAX_COMBINED], size)


def _labelling(rows: pd.DataFrame, schema: Schema) -> list[str]:
    """The columns without nulls whose values could name things, the likeliest first."""
    roles = (Role.IDENTIFIER, Role.LEVEL, Role.TEXT, Role.NUMBER)
    names = [
        name
        for name, role in schema.roles.items()
        if name in rows.columns and role in roles and rows[name].notna().all()
        if role is not Role.NUMBER or (rows[name].dtype.kind in "iu" and name in rows.columns[:2])
    ]
    return sorted(names, key=lambda name: (not _is_named_key(name), schema.roles[name] in roles[2:]))


def _is_named_key(name: str) -> bool:
    return not _ID_WORDS.isdisjoint(words_of(name)[-1:])


def _are_codes(values: pd.Series) -> bool:
    texts = values.astype(str)
    return bool(texts.str.len().nunique() == 1 or texts.str.fullmatch(r"\S*\d\S*").all())


def _hashes(rows: pd.DataFrame, key: Key) -> np.ndarray:
    return combined_hashes((series_hashes(rows[name]) for name in key), len(rows))


def _are_distinct(hashes: np.ndarray) -> bool:
    return len(pd.unique(hashes)) == len(hashes)
