"""Counts of rows in cells that need no fitted map, so that those of any chunks add up.

They are the batch's kernel mean embedding under delta and histogram kernels.
"""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from kmedrift.reference.profiles.cells import Facet, Key
from kmedrift.settings import Role
from kmedrift.tables import aspects, text
from kmedrift.tables.columns import Column, Levels, Numbers, Table, Times, Vectors, row_count
from kmedrift.tables.hashing import cell_hashes, combined_hashes

SPELLING_BITS = 8
SKETCH_SIZE = 64  # of the smallest hashes of a column's labels
_MAX_NULL_PAIRS = 24  # columns
_MAX_CHUNK_LEVELS = 4096
_LENGTH_EDGES = np.unique(np.append(np.arange(32), np.rint(32 * 2 ** (np.arange(120) / 4))))
_BIN_SHIFT = 51  # leaves a float's sign, its exponent and one bit more: two bins from x to 2x

Cells = Iterator[tuple[str, str | float, int]]


@dataclass(eq=False)
class Tally:
    """All that is taken from every row. Of its labels, a profile keeps only those that may be quoted."""

    rows: int
    counts: Counter[Key]
    levels: dict[str, Counter[str]] = field(default_factory=dict)
    sums: dict[str, np.ndarray] = field(default_factory=dict)
    smallest_hashes: dict[str, np.ndarray] = field(default_factory=dict)
    row_hashes: list[np.ndarray] = field(default_factory=list)
    newest: float = -np.inf

    @classmethod
    def of(cls, table: Table, roles: Mapping[str, Role], clock: Times | None, hashed_share: float = 1.0) -> Tally:
        """Duplicates are counted among the `hashed_share` of distinct rows that have the smallest hashes."""
        tally = cls(row_count(table), Counter())
        nulls = {name: column.missing() for name, column in table.items()}
        hashes = []
        for name, column in table.items():
            cells = _cells(column, roles[name], clock)
            tally.counts.update({(name, str(facet), cell): count for facet, cell, count in cells if count})
            tally.counts[name, Facet.NULL.value, ""] = int(np.count_nonzero(nulls[name]))
            hashes.append(tally._note(name, column, roles[name], nulls[name]))
            hashes = [combined_hashes(hashes, tally.rows)]
        tally.counts.update(_shared_nulls(nulls))
        mixed = pd.util.hash_array(hashes[0]) if hashed_share < 1 else hashes[0]
        tally.row_hashes.append(mixed[mixed <= hashed_share * 2.0**64])
        return tally

    def add(self, other: Tally) -> Tally:
        """In place."""
        self.rows += other.rows
        self.counts.update(other.counts)
        for name, levels in other.levels.items():
            self.levels[name].update(levels)
            if len(self.levels[name]) > 2 * _MAX_CHUNK_LEVELS:
                self.levels[name] = Counter(dict(self.levels[name].most_common(_MAX_CHUNK_LEVELS)))
        for name, total in other.sums.items():
            self.sums[name] = self.sums[name] + total
        for name, hashes in other.smallest_hashes.items():
            self.smallest_hashes[name] = np.union1d(self.smallest_hashes[name], hashes)[:SKETCH_SIZE]
        self.row_hashes += other.row_hashes
        self.newest = max(self.newest, other.newest)
        return self

    def _note(self, name: str, column: Column, role: Role, nulls: np.ndarray) -> np.ndarray:
        """Takes the column's sum, levels and distinct values, and returns the hashes of its cells."""
        hashes = cell_hashes(column)
        if isinstance(column, Vectors):
            self.sums[name] = column.values[~nulls].sum(axis=0, dtype="float64")
        elif isinstance(column, Numbers) and role is Role.NUMBER:
            with np.errstate(over="ignore"):
                self.sums[name] = np.atleast_1d(column.values.sum(where=np.isfinite(column.values), dtype="float64"))
        elif isinstance(column, Levels) and role is Role.LEVEL:
            common = np.argsort(-column.counts, kind="stable")[
                : min(np.count_nonzero(column.counts), _MAX_CHUNK_LEVELS)
            ]
            self.levels[name] = Counter(dict(zip(column.labels[common], column.counts[common].tolist(), strict=True)))
        if isinstance(column, Numbers | Levels):
            self.smallest_hashes[name] = _smallest(hashes[~nulls])
        return hashes


def short_hash(label: str) -> int:
    """Enough to follow a level from batch to batch, and far too little to tell whose it is.

    14 bits come from its letters and digits, and the `SPELLING_BITS` from its case and punctuation. So the hashes of
    twins, such as `New York` and `NEW_YORK`, differ only in those.
    """
    content = "".join(filter(str.isalnum, label.casefold())) or label
    spelling = "".join("A" if each.isupper() else "a" if each.isalnum() else each for each in label)
    first, second = (zlib.crc32(each.encode(errors="backslashreplace")) for each in (content, spelling))
    return first >> 18 << SPELLING_BITS | second >> 32 - SPELLING_BITS


def magnitudes(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The edge nearer to zero of each occupied bin, and its rows. Edges are ±1, ±1.5, ±2, ±3, ±4, ±6 and so on."""
    counts = np.bincount((values.astype("float64", copy=False).view("uint64") >> _BIN_SHIFT).view("int64"))
    edges = (np.flatnonzero(counts).astype("uint64") << _BIN_SHIFT).view("float64") + 0.0
    known = np.abs(edges) < np.inf
    edges, bins = np.unique(edges[known], return_inverse=True)  # -0 is 0
    return edges, np.bincount(bins, counts[counts > 0][known]).astype(int)


def _cells(column: Column, role: Role, clock: Times | None) -> Cells:
    if role is Role.CALENDAR:
        return
    if isinstance(column, Levels):
        yield from _of_parts(aspects.of_text(_each_once(column)), column.counts[column.counts > 0])
    elif isinstance(column, Times):
        yield from _of_parts(aspects.of_times(column, None if column is clock else clock))
    elif isinstance(column, Vectors):
        yield from _binned(Facet.NORM, np.sqrt(np.einsum("ij,ij->i", column.values, column.values)))
    elif isinstance(column, Numbers):
        yield from _of_numbers(column.values) if role is Role.NUMBER else _of_digits(column)


def _of_digits(column: Numbers) -> Cells:
    """In the cells that the same identifier would fill as text, which one stray letter makes it."""
    parts = aspects.of_numeric_identifier(column)
    yield from _of_parts({Facet.LENGTH: parts[aspects.Aspect.DIGITS], Facet.FLAW: parts[Facet.FLAW]})
    present = int(np.count_nonzero(~column.missing()))
    yield from ((Facet.SHAPE, "9", present), (Facet.CHARACTERS, "9", present), (Facet.CASE, text.CASES[0], present))


def _each_once(column: Levels) -> Levels:
    used = column.labels if column.counts.all() else column.labels[column.counts > 0]
    return Levels(np.arange(len(used)), used)


def _binned(facet: Facet, values: np.ndarray) -> Cells:
    edges, counts = magnitudes(values)
    return ((facet, *each) for each in zip(edges.tolist(), counts.tolist(), strict=True))


def _of_numbers(values: np.ndarray) -> Cells:
    edges, counts = magnitudes(values)
    yield from ((Facet.MAGNITUDE, *each) for each in zip(edges.tolist(), counts.tolist(), strict=True))
    yield Facet.FLAW, "zero", int(counts[edges == 0].sum())
    yield Facet.FLAW, "negative", int(counts[edges < 0].sum())
    if values.dtype.kind == "f":
        yield Facet.FLAW, "infinite", int(np.count_nonzero(np.isinf(values)))
        yield Facet.FLAW, "fractional", int(np.count_nonzero(np.floor(values) < values))
    if np.abs(edges).max(initial=0) >= 768:
        large = values[(values >= 999) | (values <= -999)].astype("float64")
        yield Facet.FLAW, "all nines", int(np.count_nonzero(aspects.is_all_nines(large)))


def _of_parts(parts: aspects.Parts, weights: np.ndarray | None = None) -> Cells:
    """Each of the parts' rows stands for `weights` rows."""
    for aspect, part in parts.items():
        if isinstance(part, Levels):
            rows = np.bincount(part.codes + 1, weights, len(part.labels) + 1)[1:].astype(int)
            cells = dict(zip(part.labels, rows.tolist(), strict=True))
            cells.pop(text.SOUND, None)
            if aspect == Facet.CHARACTERS:
                symbols = set().union(*cells)
                cells = {symbol: sum(count for held, count in cells.items() if symbol in held) for symbol in symbols}
        elif aspect == Facet.LAG:
            cells = dict(zip(*(each.tolist() for each in magnitudes(part.values)), strict=True))
        else:
            known = ~np.isnan(part.values)
            edges = _LENGTH_EDGES if aspect == Facet.LENGTH else np.arange(32.0)
            bins = edges.searchsorted(part.values[known], "right") - 1
            rows = np.bincount(bins, None if weights is None else weights[known]).astype(int)
            cells = dict(zip(edges[: len(rows)][rows > 0].tolist(), rows[rows > 0].tolist(), strict=True))
        yield from ((aspect, cell, count) for cell, count in cells.items())


def _shared_nulls(nulls: Mapping[str, np.ndarray]) -> dict[Key, int]:
    """In a table with few columns that have nulls, the rows in which two are null together."""
    names = sorted(name for name, missing in nulls.items() if missing.any())
    if not 2 <= len(names) <= _MAX_NULL_PAIRS:
        return {}
    marks = np.array([nulls[name] for name in names])
    marks = marks[:, marks.sum(axis=0) > 1].astype("float64")
    together = np.triu(marks @ marks.T, 1)
    return {(names[i], Facet.NULL_WITH.value, names[j]): int(together[i, j]) for i, j in np.argwhere(together)}


def _smallest(hashes: np.ndarray) -> np.ndarray:
    for share in 8 * SKETCH_SIZE / max(len(hashes), 1), 1.0:  # where most values differ, the first spares the rest
        found = np.sort(pd.unique(hashes[hashes <= share * 2.0**64]))
        if len(found) >= SKETCH_SIZE:
            break
    return found[:SKETCH_SIZE]
