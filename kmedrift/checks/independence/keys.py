"""Pairing the rows of two tables by a key."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from kmedrift.settings import Settings
from kmedrift.tables.columns import Column, Numbers, as_levels, named_columns, read_column
from kmedrift.tables.hashing import cell_hashes
from kmedrift.tables.large import AnyTable, LargeTable, sample_of
from kmedrift.tables.schema import Schema

Reader = Callable[[pd.Series], Column]

_KEYS_HELD = 200_000  # of a large table


def paired_rows(reference: AnyTable, batch: AnyTable, key: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows whose key each side has once, indexed by their positions. Of large tables, those of some keys."""
    readers = {name: _reader(name, reference, batch) for name in key}
    is_large = isinstance(reference, LargeTable) or isinstance(batch, LargeTable)
    # Two random samples would hardly share a key.
    share = _KEYS_HELD / min(len(reference), len(batch)) if is_large else 1.0
    keep = partial(_keyed, readers, share)
    sides = []
    for table in reference, batch:
        parts = table.chunks.fold(keep, list.__iadd__) if isinstance(table, LargeTable) else keep(table, 0)
        parts.sort(key=lambda part: part[0])
        hashes = pd.Index(np.concatenate([part[1] for part in parts]))
        once = ~hashes.duplicated(keep=False)
        sides.append((hashes[once], pd.concat([part[2] for part in parts])[once]))
    partners = sides[0][0].get_indexer(sides[1][0])
    return sides[0][1].iloc[partners[partners >= 0]], sides[1][1][partners >= 0]


def _keyed(
    readers: dict[str, Reader], share: float, frame: pd.DataFrame, start: int
) -> list[tuple[int, np.ndarray, pd.DataFrame]]:
    hashes, known = np.zeros(len(frame), "uint64"), np.ones(len(frame), bool)
    for name, read in readers.items():
        column = read(named_columns(frame, "table")[name])
        hashes = pd.util.hash_array(hashes ^ _key_hashes(column))
        known &= ~column.missing()
    rows = np.flatnonzero(known & (hashes <= share * 2.0**64))
    return [(start, hashes[rows], frame.iloc[rows].set_axis(start + rows))]


def _reader(name: str, reference: AnyTable, batch: AnyTable) -> Reader:
    """One way to read a key on both sides: as the reference's field does, unless its floats would merge large keys."""
    sides = [named_columns(sample_of(table), "table")[name] for table in (reference, batch)]
    if all(isinstance(_exact(series), Numbers) for series in sides):
        return _exact
    field = Schema.fit(reference, Settings(columns=[name])).fields[name]
    old, new = (field.read(read_column(series))[0] for series in sides)
    if type(old) is not type(new) or (isinstance(old, Numbers) and (np.abs(old.values) >= 2**53).any()):
        return lambda series: as_levels(_exact(series))
    return lambda series: field.read(_exact(series))[0]


def _exact(series: pd.Series) -> Column:
    is_whole = getattr(series.dtype, "kind", "O") in "iu" and not series.hasnans
    return Numbers(series.to_numpy("int64")) if is_whole else read_column(series)


def _key_hashes(column: Column) -> np.ndarray:
    """A whole number has one hash, whatever its type and whatever else its chunk holds."""
    if not isinstance(column, Numbers):
        return cell_hashes(column)
    with np.errstate(invalid="ignore"):
        whole = column.values.astype("int64")
    return np.where(whole == column.values, pd.util.hash_array(whole), cell_hashes(column))
