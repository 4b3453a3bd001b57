"""A pandas Series of any dtype as one of four kinds of typed array."""

from __future__ import annotations

import datetime as dt
import numbers
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kmedrift.errors import InputError
from kmedrift.text import encodable
from kmedrift.wording import SECONDS, TIME_OF_DAY

LARGEST = 1e300  # in fitting, larger numbers count as this, so that their differences do not overflow
_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}


@dataclass(frozen=True, eq=False)
class Numbers:
    """Numbers, booleans and durations. NaN is missing."""

    values: np.ndarray
    unit: str | None = None  # as in `wording.amounts`

    def __len__(self) -> int:
        return len(self.values)

    def missing(self) -> np.ndarray:
        return np.isnan(self.values)

    def take(self, rows: np.ndarray | slice) -> Numbers:
        return Numbers(self.values[rows], self.unit)


@dataclass(frozen=True, eq=False)
class Levels:
    """Text labels: `codes` point into the distinct `labels`, and -1 is missing."""

    codes: np.ndarray
    labels: pd.Index

    def __len__(self) -> int:
        return len(self.codes)

    def missing(self) -> np.ndarray:
        return self.codes < 0

    def take(self, rows: np.ndarray | slice) -> Levels:
        return Levels(self.codes[rows], self.labels)

    @cached_property
    def counts(self) -> np.ndarray:
        """Rows for each label."""
        return np.bincount(self.codes + 1, minlength=len(self.labels) + 1)[1:]

    @cached_property
    def text(self) -> pa.Array:
        """The labels, for Arrow's functions of text."""
        labels = pa.array(self.labels, pa.large_string())
        return labels.combine_chunks() if isinstance(labels, pa.ChunkedArray) else labels

    def share(self, pattern: str) -> float:
        """Of the cells that are not null, those in which the regular expression is found."""
        found = pc.match_substring_regex(self.text, pattern).to_numpy(zero_copy_only=False)
        return float(self.counts @ found / max(self.counts.sum(), 1))

    def compacted(self) -> Levels:
        """Without the labels that no row has."""
        used, codes = np.unique(np.append(self.codes, -1), return_inverse=True)
        return Levels(codes[:-1] - 1, self.labels.take(used[1:]))

    def spread(self, by_label: np.ndarray, missing: float) -> np.ndarray:
        """One value for each label, as one value for each row."""
        return np.append(by_label, np.array(missing, by_label.dtype))[self.codes]


@dataclass(frozen=True, eq=False)
class Times:
    """Dates and timestamps, in their own zone."""

    values: pd.DatetimeIndex

    def __len__(self) -> int:
        return len(self.values)

    def missing(self) -> np.ndarray:
        return self.values.isna()

    def take(self, rows: np.ndarray | slice) -> Times:
        return Times(self.values[rows])


@dataclass(frozen=True, eq=False)
class Vectors:
    """One float32 vector a row. A vector with a value that is not finite is missing."""

    values: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def missing(self) -> np.ndarray:
        return ~np.isfinite(self.values).all(axis=1)

    def take(self, rows: np.ndarray | slice) -> Vectors:
        return Vectors(self.values[rows])


@dataclass(frozen=True, eq=False)
class Forms:
    """A column by its aspects. No cell can be read back from its `parts`; `hashes` and `text` are never stored."""

    nulls: np.ndarray
    parts: Mapping[str, Numbers | Levels | Vectors]
    hashes: np.ndarray | None = None  # of its cells, if it means something that two are equal
    text: Levels | None = None  # if its words are compared
    is_unique: bool = False  # whether nearly all of the reference's cells differ

    def __len__(self) -> int:
        return len(self.nulls)

    def missing(self) -> np.ndarray:
        return self.nulls

    def take(self, rows: np.ndarray | slice) -> Forms:
        parts = {aspect: part.take(rows) for aspect, part in self.parts.items()}
        hashes, text = None if self.hashes is None else self.hashes[rows], self.text
        return Forms(self.nulls[rows], parts, hashes, None if text is None else text.take(rows), self.is_unique)


Column = Numbers | Levels | Times | Vectors | Forms
Table = dict[str, Column]


class _NamedColumns(Mapping[str, pd.Series]):
    """Fetches a Series only when it is asked for, which matters with thousands of columns."""

    def __init__(self, frame: pd.DataFrame, keys: dict[str, Hashable]) -> None:
        self._frame, self._keys = frame, keys
        self._fetched: dict[str, pd.Series] = {}

    def __getitem__(self, name: str) -> pd.Series:
        if name not in self._fetched:
            self._fetched[name] = self._frame[self._keys[name]]
        return self._fetched[name]

    def __contains__(self, name: object) -> bool:
        return name in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


def named_columns(frame: pd.DataFrame, side: str) -> Mapping[str, pd.Series]:
    """The frame's columns by their names as text."""
    keys: dict[str, Hashable] = {}
    for key in frame.columns.tolist():
        if (name := encodable(str(key))) in keys:
            raise InputError(f"the {side} has two columns named {name!r}")
        keys[name] = key
    return _NamedColumns(frame, keys)


def with_encodable_names(frame: pd.DataFrame) -> pd.DataFrame:
    """A name is stored and shown, which one with a lone surrogate could not be."""
    keys = frame.columns.tolist()
    names = [encodable(key) if isinstance(key, str) else key for key in keys]
    return frame if names == keys else frame.set_axis(names, axis=1)


def read_column(series: pd.Series) -> Column:
    """Type a Series by its dtype or, for objects, by its contents. Plain numeric columns are not copied."""
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _read_categories(series)
    if isinstance(dtype, pd.ArrowDtype):
        return _read_arrow(series)
    if dtype.kind in "biuf":
        return Numbers(series.to_numpy() if isinstance(dtype, np.dtype) else _floats(series))
    if dtype.kind == "M":
        return Times(pd.DatetimeIndex(series))
    if dtype.kind == "m":
        return Numbers(_floats(series.dt.total_seconds()), SECONDS)
    if isinstance(dtype, pd.PeriodDtype):
        return Times(pd.DatetimeIndex(series.dt.to_timestamp()))
    if isinstance(dtype, pd.StringDtype) and dtype.storage != "python":
        return Levels(*pd.factorize(series))
    return _read_objects(series.to_numpy(dtype=object))


def read_vectors(series: pd.Series) -> Vectors | None:
    """None unless the cells are all lists of equally many numbers."""
    is_list = isinstance(series.dtype, pd.ArrowDtype) and series.dtype.type is list
    if not is_list and (series.dtype != object or not pd.api.types.infer_dtype(series).startswith("mixed")):
        return None
    cells = (pa.array(series).to_pandas() if is_list else series).to_numpy()
    present = ~pd.isna(cells)
    matrix = _as_matrix(cells[present])
    return None if matrix is None else Vectors(_fill(present, matrix))


def as_levels(column: Column) -> Levels:
    """Labels for any column: 7, 7.0 and "7" are one level, and so are True and 1."""
    if isinstance(column, Levels):
        return column
    if isinstance(column, Vectors):
        return _label_objects(
            _or_none(~column.missing(), np.array([str(row) for row in column.values.tolist()], object))
        )
    assert not isinstance(column, Forms)
    codes, distinct = pd.factorize(column.values)
    return _relabel(codes, distinct)


def relabelled(column: Levels, labels: pa.Array) -> Levels:
    """With a new label, or a null, for each of its own. Those that become equal are merged."""
    merged = pc.dictionary_encode(labels)
    codes = column.spread(merged.indices.fill_null(-1).to_numpy().astype(np.intp), -1)
    return Levels(codes, _index_of(merged.dictionary))


def is_empty(column: Column) -> bool:
    return bool(column.take(slice(8)).missing().all() and column.missing().all())


def only_nulls(column: Column) -> Numbers:
    """A column that keeps nothing but which cells are missing."""
    return Numbers(np.where(column.missing(), np.float32("nan"), np.float32(0)))


def group_numbers(series: pd.Series) -> np.ndarray:
    """Groups numbered from 0. A row without a group stands alone."""
    codes, distinct = pd.factorize(series)
    codes[codes < 0] = len(distinct) + np.arange(np.count_nonzero(codes < 0))
    return codes


def stack(columns: Sequence[Column]) -> Column:
    """The rows of several columns of one kind, one after the other. Levels are matched by label and sorted."""
    first = columns[0]
    if isinstance(first, Levels):
        return _stack_levels(list(map(as_levels, columns)))
    if isinstance(first, Forms):
        return _stack_forms([column for column in columns if isinstance(column, Forms)])
    if isinstance(first, Times):
        raise TypeError("timestamps are not stacked: only their aspects are tested")
    return type(first)(np.concatenate([column.values for column in columns if isinstance(column, Numbers | Vectors)]))


def _stack_levels(columns: list[Levels]) -> Levels:
    used = [column.counts > 0 for column in columns]
    merged = pa.concat_arrays([each.text.filter(own) for each, own in zip(columns, used, strict=True)])
    merged = pc.dictionary_encode(merged)
    order = pc.sort_indices(merged.dictionary).to_numpy()
    ranks = np.empty(len(order), np.intp)
    ranks[order] = np.arange(len(order))
    ranks, codes = ranks[merged.indices.to_numpy()], []
    for column, own in zip(columns, used, strict=True):
        position = np.full(len(own), -1)
        position[own], ranks = np.split(ranks, [np.count_nonzero(own)])
        codes.append(column.spread(position, -1))
    return Levels(np.concatenate(codes), _index_of(merged.dictionary.take(order)))


def _index_of(labels: pa.Array) -> pd.Index:
    return pd.Index(pd.arrays.ArrowStringArray(labels.cast(pa.large_string())), copy=False)


def _stack_forms(columns: list[Forms]) -> Forms:
    """With what all of them hold."""
    shared = [aspect for aspect in columns[0].parts if all(aspect in column.parts for column in columns)]
    parts: dict[str, Any] = {aspect: stack([column.parts[aspect] for column in columns]) for aspect in shared}
    hashes = [column.hashes for column in columns if column.hashes is not None]
    texts = [column.text for column in columns if column.text is not None]
    return Forms(
        np.concatenate([column.nulls for column in columns]),
        parts,
        np.concatenate(hashes) if len(hashes) == len(columns) else None,
        as_levels(stack(texts)) if len(texts) == len(columns) else None,
        columns[0].is_unique,
    )


def _floats(series: pd.Series) -> np.ndarray:
    return series.to_numpy(dtype="float64", na_value=np.nan)


def _read_categories(series: pd.Series) -> Column:
    codes = series.cat.codes.to_numpy().astype(np.intp)
    categories = pd.Series(series.cat.categories)
    inner = read_column(categories)
    if isinstance(inner, Levels):
        column = Levels(np.append(inner.codes, -1)[codes], inner.labels)
        used = column.counts > 0
        return Levels(column.spread(np.cumsum(used) - 1, -1), column.labels[used])
    return read_column(categories.reindex(codes))


def _read_arrow(series: pd.Series) -> Column:
    kind = series.dtype.pyarrow_dtype
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return Levels(*pd.factorize(series))
    array = pa.array(series)
    if pa.types.is_decimal(kind) or pa.types.is_boolean(kind):
        array = array.cast(pa.float64())
    return read_column(array.to_pandas(date_as_object=False))


def _read_objects(cells: np.ndarray) -> Column:
    present = ~pd.isna(cells)
    values = cells[present]
    kind = pd.api.types.infer_dtype(values, skipna=False)
    if kind == "string":
        codes, labels = pd.factorize(cells)
        is_encodable = (joined := "".join(labels)) == encodable(joined)
        return Levels(codes, pd.Index(labels, dtype=object)) if is_encodable else _relabel(codes, labels)
    if kind in _NUMERIC_OBJECTS or all(isinstance(value, numbers.Real | Decimal | np.bool_) for value in values):
        return Numbers(_fill(present, values.astype("float64")))
    if kind in ("datetime", "datetime64", "date"):
        zones = {getattr(value, "tzinfo", None) for value in values}
        return Times(pd.DatetimeIndex(pd.to_datetime(_or_none(present, cells), utc=len(zones) > 1, errors="coerce")))
    if kind in ("timedelta", "timedelta64"):
        return Numbers(_fill(present, pd.to_timedelta(values).total_seconds().to_numpy()), SECONDS)
    if all(isinstance(value, dt.time) for value in values):
        return Numbers(
            _fill(present, np.array([3600.0 * t.hour + 60 * t.minute + t.second for t in values])), TIME_OF_DAY
        )
    if (matrix := _as_matrix(values)) is not None:
        return Vectors(_fill(present, matrix))
    return _label_objects(_or_none(present, cells))


def _as_matrix(values: np.ndarray) -> np.ndarray | None:
    """Cells that are all numeric sequences of one length, as a matrix."""
    if not all(isinstance(value, list | tuple | np.ndarray) for value in values):
        return None
    try:
        with np.errstate(over="ignore"):
            matrix = np.array(values.tolist(), dtype="float32")
    except (TypeError, ValueError):
        return None
    return matrix if matrix.ndim == 2 and matrix.shape[1] else None


def _fill(present: np.ndarray, values: np.ndarray) -> np.ndarray:
    if present.all():
        return values
    filled = np.full((len(present), *values.shape[1:]), np.nan, values.dtype)
    filled[present] = values
    return filled


def _or_none(present: np.ndarray, cells: np.ndarray) -> np.ndarray:
    return np.where(present, cells, np.array(None))


def _label_objects(cells: np.ndarray) -> Levels:
    codes, labels = pd.factorize(np.array([None if cell is None else _label(cell) for cell in cells], dtype=object))
    return Levels(codes, pd.Index(labels, dtype=object))


def _relabel(codes: np.ndarray, distinct: Any) -> Levels:
    merged, labels = pd.factorize(np.array([_label(value) for value in distinct], dtype=object))
    return Levels(np.append(merged, -1)[codes], pd.Index(labels, dtype=object))


def _label(value: Any) -> str:
    if isinstance(value, bool | np.bool_) or (isinstance(value, float | np.floating) and value.is_integer()):
        return str(int(value))
    return encodable(str(value))


def row_count(table: Table) -> int:
    return len(next(iter(table.values())))


def take(table: Table, rows: np.ndarray) -> Table:
    return {name: column.take(rows) for name, column in table.items()}
