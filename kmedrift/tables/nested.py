"""Structs, maps, lists and JSON text, taken apart alike. Every part has one value for each row of the table."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property, reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kmedrift.tables import json_text, numbers
from kmedrift.tables.columns import (
    Column,
    Levels,
    Numbers,
    Times,
    Vectors,
    named_columns,
    read_column,
    read_vectors,
    relabelled,
)
from kmedrift.tables.json_text import Members
from kmedrift.tables.paths import Step, name_of, path_to
from kmedrift.tables.python_cells import CONTAINERS, as_arrow, as_json

MAX_DEPTH = 5
NO_OTHER_KEY = "(none)"


@dataclass(frozen=True, eq=False)
class Cells:
    """`rows` points into `values`, and -1 is null. Text is held once however often it occurs, and so split once."""

    values: pa.Array
    rows: np.ndarray
    _parts: dict[str, Cells] = field(default_factory=dict)

    @classmethod
    def of(cls, series: pd.Series, *, as_vectors: bool) -> Cells | Column:
        """A column of plain values is typed at once, and so, if asked, are lists of equally many numbers."""
        if as_vectors and (vectors := read_vectors(series)) is not None:
            return vectors
        if isinstance(series.dtype, pd.ArrowDtype) and pa.types.is_nested(series.dtype.pyarrow_dtype):
            array = pa.array(series)
            return cls.of_array(array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array)
        if series.dtype == object and pd.api.types.infer_dtype(series).startswith("mixed"):
            present = series.notna().to_numpy()
            cells = series.to_numpy()[present]
            if any(issubclass(kind, CONTAINERS) for kind in set(map(type, cells))):
                return cls(as_arrow(cells, str(series.name)), np.where(present, np.cumsum(present) - 1, -1))
        return read_column(series)

    @classmethod
    def of_array(cls, values: pa.Array) -> Cells:
        return cls(values, np.where(_flags(values.is_valid()), np.arange(len(values)), -1))

    @classmethod
    def of_column(cls, column: Cells | Column) -> Cells:
        if isinstance(column, Cells):
            return column
        if isinstance(column, Levels):
            return cls(column.text, column.codes)
        return cls(pa.array([0]), -column.missing().view("int8"))  # neither an object nor a list

    @cached_property
    def objects(self) -> Members:
        """A key whose value is null is as good as absent, since a struct cannot tell the two apart."""
        values, kind = self.values, self.values.type
        if pa.types.is_struct(kind):
            present = [np.flatnonzero(_flags(child.is_valid())) for child in values.flatten()]
            owners = np.concatenate([np.zeros(0, int), *present])
            order = np.argsort(owners, kind="stable")
            codes = np.repeat(np.arange(len(present)), list(map(len, present)))[order]
            keys = pa.DictionaryArray.from_arrays(codes, pa.array([each.name for each in kind], pa.large_string()))
            return Members(_flags(values.is_valid()), owners[order], pa.nulls(len(owners)), keys)
        if pa.types.is_map(kind):
            entries = _items(values.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))))
            keys, items = entries.values.flatten()
            found = Members(entries.is_sound, entries.owners, items, keys.cast(pa.large_string()))
        else:
            found = json_text.split(values if _is_text(kind) else pa.nulls(len(values)), "{}")
        assert found.keys is not None
        has_value = _flags(found.values.is_valid())
        keys = pc.dictionary_encode(found.keys.filter(has_value))
        return Members(found.is_sound, found.owners[has_value], found.values.filter(has_value), keys)

    @cached_property
    def lists(self) -> Members:
        kind = self.values.type
        if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
            return _items(self.values)
        return json_text.split(self.values if _is_text(kind) else pa.nulls(len(self.values)), "[]")

    @cached_property
    def counts(self) -> np.ndarray:
        """The rows of each value. Text that is blank or `null` has none."""
        counts = np.bincount(self.rows + 1, minlength=len(self.values) + 1)[1:]
        if _is_text(self.values.type):
            short = np.flatnonzero(_flags(pc.less(pc.binary_length(self.values), 8)))
            counts[short[_flags(numbers.without_missing(self.values.take(short)).is_null())]] = 0
        return counts

    @property
    def is_null(self) -> bool:
        return not (self.rows[:8] >= 0).any() and not self.counts.any()

    @cached_property
    def width(self) -> int:
        """Of lists that all hold equally many numbers, or else 0."""
        if not self.are_mostly(Step.LENGTH):
            return 0
        lengths = np.unique(self._lengths(self.lists)[self.counts > 0])
        return int(lengths[0]) if len(lengths) == 1 and lengths[0] and not self.vectors(int(lengths[0]))[1] else 0

    def are_mostly(self, shape: str) -> bool:
        """`shape` is one of `SHAPES`."""
        return bool(self._members(shape).is_sound.any() and self.strays(shape) < self.counts.sum() / 2)

    def strays(self, shape: str) -> int:
        """How many rows hold something of another shape."""
        return int(self.counts @ ~self._members(shape).is_sound)

    def key_counts(self) -> pd.Series:
        """The rows that have each key, by key."""
        keys, weights = self._keys, self.counts[self.objects.owners]
        counts = pd.Series(np.bincount(keys.codes, weights, len(keys.labels)), keys.labels)
        return counts[counts > 0]

    def part(self, step: str, known_keys: tuple[str, ...] = ()) -> Cells:
        if step == Step.OTHER_KEY:
            return self._other_key(known_keys)
        if step not in self._parts:
            self._parts[step] = self._part(step)
        return self._parts[step]

    def column(self, *, as_vectors: bool = False) -> Column:
        values = self.values
        if as_vectors and self.width:
            return self.vectors(self.width)[0]
        if _is_text(values.type):
            used = np.flatnonzero(np.bincount(self.rows + 1, minlength=len(values) + 1)[1:])
            places = np.full(len(values) + 1, -1)
            places[used] = np.arange(len(used))
            return relabelled(Levels(places[self.rows], pd.RangeIndex(len(used))), values.take(used))
        taken = values.take(pa.array(self.rows, mask=self.rows < 0))
        return read_column(pd.Series(pd.arrays.ArrowExtensionArray(taken)))

    def vectors(self, width: int) -> tuple[Vectors, int]:
        """Also how many rows hold anything but a list of so many numbers. They are null."""
        lists, lengths = self.lists, self._lengths(self.lists)
        if _is_text(lists.values.type):
            amounts = numbers.read_amounts(lists.values.fill_null(""), ".")
            items, is_word = amounts.values, amounts.is_word
        elif pa.types.is_temporal(lists.values.type) or pa.types.is_nested(lists.values.type):
            items, is_word = np.zeros(len(lists.values)), np.ones(len(lists.values), bool)
        elif isinstance(column := Cells.of_array(lists.values).column(), Numbers):
            items, is_word = column.values, np.zeros(len(column), bool)
        else:
            items, is_word = np.zeros(len(column)), np.ones(len(column), bool)
        fits = lists.is_sound & (lengths == width)
        fits[lists.owners[is_word]] = False
        with np.errstate(over="ignore"):
            matrix = (
                (items if fits.all() else items[fits[lists.owners]]).astype("float32", copy=False).reshape(-1, width)
            )
        places = np.append(np.where(fits, np.cumsum(fits) - 1, -1), -1)[self.rows]
        if not np.array_equal(places, np.arange(len(matrix))):
            matrix = np.vstack([matrix, np.full((1, width), np.nan, "float32")])[places]
        return Vectors(matrix), int(self.counts @ ~fits)

    def _members(self, step: str) -> Members:
        return self.lists if step in (Step.LENGTH, Step.ITEM) else self.objects

    def _lengths(self, members: Members) -> np.ndarray:
        return np.bincount(members.owners, minlength=len(self.values))

    @cached_property
    def _keys(self) -> Levels:
        keys = self.objects.keys
        assert keys is not None
        return Levels(keys.indices.to_numpy(), pd.Index(pd.arrays.ArrowStringArray(keys.dictionary)))

    def _part(self, step: str) -> Cells:
        if step == Step.UNIT:
            texts = self.values if _is_text(self.values.type) else pa.nulls(len(self.values), pa.string())
            every = np.arange(len(texts))
            return self._pointing(numbers.read_amounts(texts, ".").units, every, every)
        members = self._members(step)
        if step in (Step.LENGTH, Step.ENTRIES):
            return self._pointing(pa.array(self._lengths(members)), *[np.flatnonzero(members.is_sound)] * 2)
        if step in (Step.ITEM, Step.KEY, Step.VALUE):
            chosen = self._chosen_items if step == Step.ITEM else self._chosen_entries
            values = (
                self._keys.text.take(self._keys.codes[chosen]) if step == Step.KEY else self._values(members, chosen)
            )
            return self._pointing(values, members.owners[chosen], np.arange(len(chosen)))
        if pa.types.is_struct(self.values.type) and (at := self.values.type.get_field_index(step[1:])) >= 0:
            child = Cells.of_array(pc.struct_field(self.values, at))
            return Cells(child.values, np.append(child.rows, -1)[self.rows])
        chosen = np.flatnonzero(self._keys.codes == self._keys.labels.get_indexer([step[1:]])[0])
        return self._pointing(members.values.take(chosen), members.owners[chosen], np.arange(len(chosen)))

    def _values(self, members: Members, chosen: np.ndarray) -> pa.Array:
        """A struct's values need not have one type, and text can hold them all."""
        if members.keys is None or not pa.types.is_struct(self.values.type):
            return members.values.take(chosen)
        codes, owners, children = self._keys.codes[chosen], members.owners[chosen], self.values.flatten()
        order = np.argsort(codes, kind="stable")
        present, firsts = np.unique(codes[order], return_index=True)
        parts = [
            children[code].take(own) for code, own in zip(present, np.split(owners[order], firsts[1:]), strict=False)
        ]
        if len({part.type for part in parts}) != 1:
            parts = [pa.nulls(0, pa.large_string()), *(as_json(part.to_pylist(), "") for part in parts)]
        return pa.concat_arrays(parts).take(np.argsort(order))

    def _pointing(self, values: pa.Array, owners: np.ndarray, places: np.ndarray) -> Cells:
        by_value = np.full(len(self.values) + 1, -1)
        by_value[owners] = np.where(_flags(values.is_valid())[places], places, -1)
        return Cells(values, by_value[self.rows])

    def _other_key(self, known: tuple[str, ...]) -> Cells:
        keys, order = self._keys, pc.sort_indices(self._keys.text).to_numpy().astype(int)
        ranks = np.where(keys.labels.isin(known), len(order), np.argsort(order))
        first = np.full(len(self.values), len(order))
        np.minimum.at(first, self.objects.owners, ranks[keys.codes])
        labels = pa.concat_arrays([keys.text.take(order), pa.array([NO_OTHER_KEY], keys.text.type)])
        sound = np.flatnonzero(self.objects.is_sound)
        return self._pointing(labels, sound, first[sound])

    @cached_property
    def _chosen_items(self) -> np.ndarray:
        return _one_each(self.lists.owners, Cells.of_array(self.lists.values).hashes())

    @cached_property
    def _chosen_entries(self) -> np.ndarray:
        values = self._values(self.objects, np.arange(len(self.objects.owners)))
        return _one_each(self.objects.owners, self._key_hashes + Cells.of_array(values).hashes(MAX_DEPTH - 1))

    @property
    def _key_hashes(self) -> np.ndarray:
        return _hashed(self._keys.labels.to_numpy(object))[self._keys.codes]

    def hashes(self, depth: int = 0) -> np.ndarray:
        """Of each row's content, whatever its type: 7, 7.0 and "7" have one hash, and so have a struct and its JSON."""
        values, hashes = self.values, np.zeros(len(self.values) + 1, "uint64")
        if depth > MAX_DEPTH or not len(values):
            return hashes[self.rows]
        if pa.types.is_struct(values.type):
            for key, child in zip(values.type, values.flatten(), strict=True):
                own = _hashed(np.array([key.name], object)) + Cells.of_array(child).hashes(depth + 1)
                hashes[:-1] += np.where(_flags(child.is_valid()), _hashed(own), np.uint64(0))
            return hashes[self.rows]
        is_scalar = np.full(len(values), not pa.types.is_nested(values.type))
        for members in (self.objects, self.lists) if _is_text(values.type) or not is_scalar.any() else ():
            own = Cells.of_array(members.values).hashes(depth + 1)
            np.add.at(hashes, members.owners, _hashed(own if members.keys is None else self._key_hashes + own))
            is_scalar &= ~members.is_sound
        if is_scalar.any():
            hashes[:-1][is_scalar] = _scalar_hashes(Cells.of_array(values.filter(is_scalar)).column())
        return hashes[self.rows]


def with_parts(frame: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """With a column of its own for each of the dotted names that leads to a value in one of its objects."""
    if not any("." in name for name in names):
        return frame
    series, parts = named_columns(frame, "table"), {}
    for column, *steps in (path_to(name, series) for name in names):
        if steps and column in series:
            cells = reduce(Cells.part, steps, Cells.of_column(Cells.of(series[column], as_vectors=False)))
            if not cells.is_null:
                values = cells.values.take(pa.array(cells.rows, mask=cells.rows < 0))
                parts[name_of((column, *steps))] = values.to_pandas().array
    return frame.assign(**parts)


def _one_each(owners: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """One member of each cell, as if at random, but by the cell's content alone: so rows stay exchangeable."""
    if not len(owners):
        return owners
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    sizes = np.diff(firsts, append=len(owners))
    draws = _hashed(hashes ^ _hashed(np.add.reduceat(hashes, firsts)).repeat(sizes))
    winners = np.flatnonzero(draws == np.minimum.reduceat(draws, firsts).repeat(sizes))
    return winners[np.diff(owners[winners], prepend=-1) > 0]


def _scalar_hashes(column: Column) -> np.ndarray:
    if isinstance(column, Levels):
        values = numbers.read_amounts(column.text, ".").values
        hashes, is_word = _scalar_hashes(Numbers(values)), np.isnan(values)
        hashes[is_word] = _hashed(column.labels[is_word].to_numpy(object))
        return column.spread(hashes, 0)
    if not isinstance(column, Numbers):
        return _hashed(column.values.asi8 if isinstance(column, Times) else np.zeros(len(column)))
    with np.errstate(over="ignore"):
        return np.where(column.missing(), np.uint64(0), _hashed(column.values.astype("float32") + np.float32(0)))


def _hashed(values: np.ndarray) -> np.ndarray:
    return pd.util.hash_array(values, categorize=False)


def _items(lists: pa.Array) -> Members:
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    return Members(_flags(lists.is_valid()), np.repeat(np.arange(len(lists)), lengths), lists.flatten())


def _is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def _flags(flags: pa.Array) -> np.ndarray:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)
