"""Pairing the rows of two tables by a key."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from kmedrift.tables.columns import Column, Numbers, as_levels, named_columns, read_column
from kmedrift.tables.hashing import cell_hashes
from kmedrift.tables.large import AnyTable, LargeTable, sample_of
from kmedrift.tables.roles import natural_form

_KEYS_HELD = 200_000  # of a large table


def paired_rows(reference: AnyTable, batch: AnyTable, key: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows whose key each side has once, indexed by their positions. Of large tables, those of some keys."""
    kinds = [{type(_key_column(sample_of(table), name)) for table in (reference, batch)} for name in key]
    as_text = {name: len(own) > 1 for name, own in zip(key, kinds, strict=True)}
    is_large = isinstance(reference, LargeTable) or isinstance(batch, LargeTable)
    # Two random samples would hardly share a key.
    share = _KEYS_HELD / min(len(reference), len(batch)) if is_large else 1.0
    keep = partial(_keyed, as_text, share)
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
    as_text: dict[str, bool], share: float, frame: pd.DataFrame, start: int
) -> list[tuple[int, np.ndarray, pd.DataFrame]]:
    hashes, known = np.zeros(len(frame), "uint64"), np.ones(len(frame), bool)
    for name, is_text in as_text.items():
        column = _key_column(frame, name)
        hashes = pd.util.hash_array(hashes ^ _key_hashes(as_levels(column) if is_text else column))
        known &= ~column.missing()
    rows = np.flatnonzero(known & (hashes <= share * 2.0**64))
    return [(start, hashes[rows], frame.iloc[rows].set_axis(start + rows))]


def _key_column(frame: pd.DataFrame, name: str) -> Column:
    series = named_columns(frame, "table")[name]
    if getattr(series.dtype, "kind", "O") in "iu" and not series.hasnans:
        return Numbers(series.to_numpy("int64"))  # floats would merge large ones
    return natural_form(read_column(series))


def _key_hashes(column: Column) -> np.ndarray:
    """A whole number has one hash, whatever its type and whatever else its chunk holds."""
    if not isinstance(column, Numbers):
        return cell_hashes(column)
    with np.errstate(invalid="ignore"):
        whole = column.values.astype("int64")
    return np.where(whole == column.values, pd.util.hash_array(whole), cell_hashes(column))
