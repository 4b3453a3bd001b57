"""One column's role and parsing. Both are fitted on the reference, and every batch and chunk is read by them."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kmedrift.errors import ConfigurationError, InputError
from kmedrift.settings import Role
from kmedrift.tables import numbers
from kmedrift.tables.columns import (
    Column,
    Levels,
    Numbers,
    Times,
    Vectors,
    as_levels,
    is_empty,
    only_nulls,
    read_column,
    relabelled,
)
from kmedrift.tables.dates import date_formats, read_times
from kmedrift.tables.nested import Cells
from kmedrift.tables.origin import NO_LABEL, tidied
from kmedrift.tables.paths import SHAPES, Step, name_of

MAX_VECTOR_WIDTH = 8192
VALUES_TESTED = (Role.NUMBER, Role.LEVEL, Role.VECTOR)
PANDAS_NULLS = ("NA", "N/A", "n/a", "None", "#NA")  # words that `pandas.read_csv` takes for nulls, and we may not

_MOSTLY = 0.9  # of the distinct labels: beyond it, the others are strays
_INT64_DIGITS = 19
_DATE_LIKE = r"^\s*(\d{1,4}[-/. ]\w{1,9}[-/. ]|[A-Za-z]{3,9} \d\d?,? )\d"

# The rows that do not fit a field, by what became of them.
Misfits = Counter[str]


class Content(StrEnum):
    """What a column's cells mean, whatever type they were saved in."""

    NOTHING = "nothing"
    NUMBERS = "numbers"
    TEXT = "text"
    TIMES = "timestamps"
    VECTORS = "vectors"

    @classmethod
    def of(cls, column: Column) -> Content:
        if is_empty(column):
            return cls.NOTHING
        return {Numbers: cls.NUMBERS, Levels: cls.TEXT, Times: cls.TIMES, Vectors: cls.VECTORS}[type(column)]


@dataclass(frozen=True)
class Field:
    """It is stored, and so holds no cell of the data."""

    name: str
    role: Role
    reason: str | None = None  # why its values are not tested as they are
    content: Content = Content.NOTHING
    decimal_mark: str = "."
    unit: str | None = None  # if every amount that has one has the same
    has_units: bool = False  # several, which a field of their own tests
    has_strays: bool = False  # whether a cell of another kind, such as a word among numbers, is null and no misfit
    date_format: str | None = None  # of text that is not ISO
    width: int = 0  # of a vector, or of codes that are padded with zeros
    null_labels: tuple[str, ...] = ()
    is_tidied: bool = False  # the labels in the reference's file were, so those of any batch are
    path: tuple[str, ...] = ()  # of a part of a nested column: that column, and the steps from it
    known_keys: tuple[str, ...] = ()  # of the object whose other keys it holds

    @property
    def column(self) -> str:
        return self.path[0] if self.path else self.name

    @classmethod
    def of(cls, name: str, column: Column) -> Field:
        """The field that reads other cells into this column's type, in the plainest role for it."""
        content = Content.of(column)
        roles = {Content.TEXT: Role.LEVEL, Content.TIMES: Role.TIMESTAMP, Content.VECTORS: Role.VECTOR}
        width = column.values.shape[1] if isinstance(column, Vectors) else 0
        return cls(name, roles.get(content, Role.NUMBER), content=content, width=width)

    @classmethod
    def fit(cls, name: str, column: Column) -> tuple[Field, Column]:
        """The parsing that the cells suggest, and the column so read."""
        field = cls.of(name, column)
        if isinstance(column, Levels) and field.content is Content.TEXT:
            return _fit_text(name, column)
        return replace(
            field, has_strays=isinstance(column, Numbers) and numbers.are_of_one_width(column.values)
        ), column

    def in_role(self, role: Role, reason: str | None, column: Column) -> Field:
        """Raises if the column, as `read_column` gave it, cannot have the role."""
        field = replace(self, role=role, reason=None if role in VALUES_TESTED else reason)
        if self.content is Content.NOTHING:
            return field
        if role is Role.NUMBER and isinstance(column, Levels):
            if self.content is Content.NUMBERS:
                return field
            amounts = numbers.read_amounts(column.text, self.decimal_mark)
            if column.counts @ amounts.is_word < column.counts @ ~np.isnan(amounts.values):
                return replace(_of_amounts(self.name, amounts), path=self.path)
        elif role is Role.TIMESTAMP:
            if (
                isinstance(column, Numbers | Levels | Times)
                and _as_times(self.name, column, self.date_format) is not None
            ):
                return replace(field, content=Content.TIMES)
            if isinstance(column, Numbers) or (isinstance(column, Levels) and column.share(r"\d") > 0.5):
                return field  # in a spelling that is not read, which leaves its nulls to test
        elif role is Role.VECTOR and self.width > MAX_VECTOR_WIDTH and self.content is Content.VECTORS:
            raise InputError(
                f"column {self.name!r} holds vectors of {self.width:,} numbers; the limit is {MAX_VECTOR_WIDTH:,}"
            )
        elif self.content is {Role.NUMBER: Content.NUMBERS, Role.VECTOR: Content.VECTORS}.get(role, self.content):
            return field
        raise ConfigurationError(f"column {self.name!r} holds {self.content}, so its role cannot be {role}")

    @property
    def is_tested(self) -> bool:
        """Whether a two-sample test takes its values as they are."""
        return self.role in VALUES_TESTED

    def typed(self, series: pd.Series) -> Column:
        """`read_column`, but for long codes, which pandas reads as Python's integers, or with '' for a null."""
        if self.content is not Content.TEXT or not self.has_strays:
            return read_column(series)
        if series.dtype == object and pd.api.types.infer_dtype(series) == "integer":
            return read_column(series.map(lambda code: str(code).zfill(self.width), na_action="ignore"))
        return read_column(series.mask(series.isin([""])) if self.width >= _INT64_DIGITS else series)

    def read_at(self, cells: Cells | Column, path: tuple[str, ...]) -> tuple[str, Column, Misfits]:
        """`read` of the part that the path leads to, after the name of what the misfits are cells of."""
        for step in path[1:]:
            parent = Cells.of_column(cells)
            cells = parent.part(step, self.known_keys)
        column, misfits = self.read(cells)
        if len(path) > 1 and path[-1] in SHAPES and not self.has_strays:
            return name_of(path[:-1]), column, +Counter({f"{SHAPES[step]} became other values": parent.strays(step)})
        return self.name, column, misfits

    def read(self, column: Cells | Column) -> tuple[Column, Misfits]:
        """The column in the form that the role needs, with a null for each cell that does not fit."""
        if self.content is Content.VECTORS and self.is_tested and isinstance(column, Cells | Levels):
            cells = Cells.of_column(column)
            if cells.are_mostly(Step.LENGTH) and cells.width in (0, self.width):
                vectors, others = cells.vectors(self.width)
                return vectors, +Counter({f"vectors of {self.width} numbers have another width": others})
        if isinstance(column, Cells):
            column = column.column(as_vectors=self.content is Content.VECTORS)
        if self.content is Content.NOTHING:
            return only_nulls(column), Counter()
        if is_empty(column):
            return self._nulls(len(column)), Counter()
        if self.role is Role.LEVEL or self.content is Content.TEXT:
            return self._read_labels(column)
        if self.content is Content.NUMBERS:
            return self._read_numbers(column)
        return self._read_times(column) if self.content is Content.TIMES else self._read_vectors(column)

    def _read_labels(self, column: Column) -> tuple[Column, Misfits]:
        if isinstance(column, Levels):
            if self.content is Content.NUMBERS and not _some_went_through_a_float(column):
                column = relabelled(column, numbers.as_labels(column.text, self.decimal_mark))
            if self.is_tidied:
                column = relabelled(column, tidied(column.text, NO_LABEL))
            if self.null_labels:
                is_null = pc.is_in(column.text, pa.array(self.null_labels, column.text.type))
                column = relabelled(column, pc.if_else(is_null, None, column.text))
            return column, Counter()
        if isinstance(column, Numbers) and self.content is Content.TEXT and self.width:
            labels = as_levels(column)
            return relabelled(labels, pc.utf8_lpad(labels.text, self.width, "0")), Counter()
        content = Content.of(column)
        fits = not self.is_tested or content is self.content or (content is Content.NUMBERS and self.has_strays)
        return (as_levels(column), Counter()) if fits else self._of_another_kind(column)

    def _read_numbers(self, column: Column) -> tuple[Column, Misfits]:
        if isinstance(column, Numbers):
            return column, Counter()
        if not isinstance(column, Levels):
            return self._of_another_kind(column) if self.is_tested else (column, Counter())
        amounts, misfits = numbers.read_amounts(column.text, self.decimal_mark), Misfits()
        if not self.is_tested and (amounts.is_word.any() or numbers.is_code(column.text)):
            return column, misfits  # invoice 536365 may well be followed by C536366
        if self.role is Role.IDENTIFIER and _some_went_through_a_float(column):
            return column, misfits
        if not self.has_strays:
            misfits["numbers became text"] = int(column.counts @ amounts.is_word)
        for unit in amounts.distinct_units if self.unit else ():
            if unit != self.unit:
                rows = column.counts @ pc.fill_null(pc.equal(amounts.units, unit), False).to_numpy(zero_copy_only=False)
                shown = unit if numbers.is_common_unit(unit) else "another unit"
                misfits[f"amounts in {self.unit} became amounts in {shown}"] += int(rows)
        return Numbers(column.spread(amounts.values, np.nan)), +misfits

    def _read_times(self, column: Column) -> tuple[Column, Misfits]:
        if not isinstance(column, Numbers | Levels | Times):
            return self._of_another_kind(column)
        times = _as_times(self.name, column, self.date_format, may_guess=True)
        return self._of_another_kind(column) if times is None else (times, Counter())

    def _read_vectors(self, column: Column) -> tuple[Column, Misfits]:
        if not isinstance(column, Vectors):
            return self._of_another_kind(column)
        if (width := column.values.shape[1]) == self.width or not self.is_tested:
            return column, Counter()
        return self._of_another_kind(column, f"vectors of {self.width} numbers became vectors of {width}")

    def _of_another_kind(self, column: Column, what: str | None = None) -> tuple[Column, Misfits]:
        what = what or f"{self.content} became {Content.of(column)}"
        return self._nulls(len(column)), Counter({what: int(np.count_nonzero(~column.missing()))})

    def _nulls(self, rows: int) -> Column:
        if self.role is Role.LEVEL or self.content is Content.TEXT:
            return Levels(np.full(rows, -1), pd.Index([], dtype=object))
        if self.content is Content.VECTORS:
            return Vectors(np.full((rows, self.width), np.nan, "float32"))
        if self.content is Content.TIMES:
            return Times(pd.DatetimeIndex(np.full(rows, np.datetime64("NaT", "s"))))
        return Numbers(np.full(rows, np.nan, "float32"))


def _some_went_through_a_float(keys: Levels) -> bool:
    """17 beside 18.0: as text, those will no longer join. Where all have the suffix, only the saving added it."""
    return keys.share(r"^\d+\.0$") > 0 and keys.share(r"^\d+$") > 0.5


def spelt_times(name: str, column: Levels) -> Times | None:
    return _as_times(name, column, None) if column.share(_DATE_LIKE) > 0.5 else None


def _fit_text(name: str, column: Levels) -> tuple[Field, Column]:
    """Text is read as a CSV file's would be, except that a few strays do not make numbers or dates into labels."""
    field = Field(name, Role.LEVEL, content=Content.TEXT)
    if (times := spelt_times(name, column)) is not None:
        formats = date_formats(numbers.without_missing(column.text))
        return Field(name, Role.TIMESTAMP, content=Content.TIMES, date_format=next(iter(formats), None)), times
    amounts = numbers.read_amounts(column.text, ".")
    is_number, words = ~np.isnan(amounts.values), int(amounts.is_word.sum())
    if not is_number.any():
        return field, column
    if words > (1 - _MOSTLY) * len(is_number) or (words and is_number.sum() < 20):
        return replace(field, has_strays=True), column  # so a batch may hold only its numbers
    spelt = pc.utf8_trim_whitespace(column.text.filter(is_number))
    if numbers.is_code(spelt) or numbers.is_code_with_strays(column.text):
        widths = pc.min_max(pc.utf8_length(spelt)).as_py()
        if widths["min"] == widths["max"]:
            return replace(field, width=widths["max"], has_strays=True), column
        return replace(field, content=Content.NUMBERS if widths["max"] < 16 else Content.TEXT, has_strays=True), column
    if words > 2 and numbers.all_match(spelt, r"\d+"):  # such as product codes, some of which have letters
        return replace(field, has_strays=True), column
    values = column.spread(amounts.values, np.nan)
    field = _of_amounts(name, amounts)
    return replace(field, has_strays=field.has_strays or numbers.are_of_one_width(values)), Numbers(values)


def _of_amounts(name: str, amounts: numbers.Amounts) -> Field:
    units, has_words = amounts.distinct_units, bool(amounts.is_word.any())
    unit = units[0] if len(units) == 1 else None
    return Field(name, Role.NUMBER, None, Content.NUMBERS, amounts.mark, unit, len(units) > 1, has_words)


def _as_times(
    name: str, column: Numbers | Levels | Times, date_format: str | None, *, may_guess: bool = False
) -> Times | None:
    """Where the reference had dates, 01/02/2024 is one, though it may be unknown which."""
    if isinstance(column, Times):
        return column
    if isinstance(column, Levels) and may_guess:
        formats = date_formats(numbers.without_missing(column.text))
        date_format = date_format if date_format in formats else next(iter(formats), None)
    try:
        if isinstance(column, Numbers):
            return read_times(name, pd.Series(column.values))
        times = read_times(name, pd.Series(pd.arrays.ArrowStringArray(column.text)), date_format).values
    except InputError:
        return None
    return None if times.isna().all() else Times(times.take(column.codes, allow_fill=True, fill_value=pd.NaT))
