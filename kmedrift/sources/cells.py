"""Giving types to columns of text. A column has one type, chosen from all its cells and from the reference."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kmedrift.errors import InputError
from kmedrift.sources.definitions import FileSource
from kmedrift.sources.names import Selection
from kmedrift.tables import numbers
from kmedrift.tables.dates import parse_dates
from kmedrift.tables.fields import PANDAS_NULLS
from kmedrift.tables.origin import NO_LABEL, TIDIED, normalised, tidied

_PERHAPS_NO_LABEL = ("NA", "N/A", "n/a")
_GLANCE, _LONG = 100, 10_000  # rows
_SPREADSHEET_DAYS = (20_000, 80_000)  # 1954 to 2119


def type_columns(table: pa.Table, names: Sequence[str], source: FileSource, selection: Selection) -> pa.Table:
    """The table with its columns `names`, which hold text, read as numbers, booleans, timestamps or labels."""
    if not names:
        return table
    columns = [_Column.of(table, name, source, selection) for name in names]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        marks = list(pool.map(lambda column: column.decimal_marks, columns))
        mark = source.decimal or _shown_mark(marks, (table.schema.metadata or {}).get(b"delimiter"))
        typed = list(pool.map(lambda column: column.as_values(mark, source), columns))
    # A file that writes NA for a missing number writes it for a missing word too.
    valued = [column for column, values in zip(columns, typed, strict=True) if values is not None]
    markers = [marker for marker in _PERHAPS_NO_LABEL if any(column.marks_missing(marker) for column in valued)]
    by_name, notes = {name: table[name] for name in table.column_names}, {}
    for name, column, values in zip(names, columns, typed, strict=True):
        by_name[name] = column.as_labels(markers) if values is None else values
        notes[name] = {TIDIED: ""} if values is None and column.is_untidy else None
    fields = (pa.field(name, values.type, metadata=notes.get(name)) for name, values in by_name.items())
    return pa.table(list(by_name.values()), schema=pa.schema(fields))


def type_times(table: pa.Table, source: FileSource, selection: Selection) -> pa.Table:
    """The table with text that spells times as timestamps, for a format that has types for everything else."""
    for at, field in enumerate(table.schema):
        if field.type == pa.string():
            times = _Column.of(table, field.name, source, selection).as_times(source.date_format)
            table = table if times is None else table.set_column(at, field.name, times)
    return table


def _shown_mark(marks: list[str], delimiter: bytes | None) -> str | None:
    """The decimal mark that the file's unambiguous columns use, which settles ones like 1,234."""
    shown = {each for each in marks if len(each) == 1}
    if len(shown) == 1:
        return shown.pop()
    return None if shown or delimiter == b";" else ""


@dataclass
class _Column:
    cells: pa.ChunkedArray
    title: str
    reference: pd.Series | None
    keeps_units: bool

    @classmethod
    def of(cls, table: pa.Table, name: str, source: FileSource, selection: Selection) -> _Column:
        title = f"column {name!r} of {source.describe()}"
        return cls(table[name], title, selection.reference_column(name), selection.for_schema)

    @cached_property
    def decimal_marks(self) -> str:
        if self._starts_with_words:
            return ""
        if self._plain is not None and pa.types.is_floating(self._plain.type):
            return ".," if numbers.all_match(self.cells, r"[+-]?[1-9]?\d{0,2}|[+-]?[1-9]\d{0,2}\.\d{3}") else "."
        if self._plain is not None:
            return ".,"
        return numbers.decimal_marks(self._numerals) if self._has_values else ""

    def marks_missing(self, marker: str) -> bool:
        return self._plain is None and pc.index(self.cells, marker).as_py() >= 0

    def as_values(self, mark: str | None, source: FileSource) -> pa.Array | pa.ChunkedArray | None:
        """Numbers, booleans or timestamps; None for labels. `mark` is the file's decimal mark, if it shows one."""
        if self.keeps_units and self.decimal_marks and self._plain is None and self._split[1] is not None:
            return self._as_amounts(mark)
        if self._reference_is_text or (self._starts_with_words and not source.date_format):
            return None
        if not self._has_values:
            return pa.nulls(len(self.cells), pa.float64())
        if (source.date_format or not self.decimal_marks) and (times := self.as_times(source.date_format)) is not None:
            return times
        if self.decimal_marks:
            return self._as_numbers(mark)
        return self._as_booleans()

    def _as_booleans(self) -> pa.ChunkedArray | None:
        # PostgreSQL writes t and f. By themselves those may be labels.
        spellings = "(?i:true|false|t|f|yes|no)" if self._reference_is("b") else "(?i:true|false)"
        if not numbers.all_match(self._values.slice(0, _GLANCE), spellings):
            return None
        distinct = pc.unique(self._values).drop_null()
        if not numbers.all_match(distinct, spellings):
            return None
        return pc.match_substring_regex(distinct, "^[tTyY]").take(pc.index_in(self._values, distinct))

    def as_times(self, date_format: str | None) -> pa.Array | pa.ChunkedArray | None:
        if self._reference_is_text or (self._starts_with_words and not date_format) or not self._has_values:
            return None
        times = parse_dates(self._values, date_format, self.title)
        if times is not None and self._reference_is("iuf"):
            _refuse_day_numbers(self.reference, f"the reference of {self.title}")
        zone = None if self.reference is None else getattr(self.reference.dtype, "tz", None)
        if times is not None and times.type.tz and zone:
            return times.cast(pa.timestamp(times.type.unit, zone))
        return times

    def as_labels(self, markers: list[str]) -> pa.ChunkedArray:
        """The words without padding, in one Unicode form. A label that the reference has is left as it is."""
        labels = self._labels
        clean = tidied(labels, [*NO_LABEL, *(markers if self.reference is None else PANDAS_NULLS)])
        if clean.equals(labels):
            return self.cells
        if self.reference is not None and self._reference_is_text:
            known = pa.array(self.reference.dropna().astype(str).unique(), pa.string())
            clean = pc.if_else(pc.is_in(labels, known), labels, clean)
        return clean.take(pc.index_in(self.cells, labels))

    @property
    def is_untidy(self) -> bool:
        return not tidied(self._labels).equals(self._labels)

    def _as_amounts(self, mark: str | None) -> pa.ChunkedArray | None:
        """Text, since the unit is part of the value. It is respelt where only the file shows what 1,234 means."""
        if len(self.decimal_marks) == 1 or not numbers.has_marks(self._numerals):
            return self._values
        values = self._as_numbers(mark)
        if values is None or mark != ",":
            return self._values
        return pc.binary_join_element_wise(values.cast(pa.string()), self._split[1], " ")

    def _as_numbers(self, mark: str | None) -> pa.ChunkedArray | None:
        cells = self.cells if self._plain is not None else self._numerals
        is_whole = self._plain is not None and pa.types.is_integer(self._plain.type)
        has_strays = self._plain is None and numbers.is_code_with_strays(self.cells)
        if not self._reference_is("iuf") and (has_strays or numbers.is_code(cells)):
            return None
        if len(self.decimal_marks) == 1:
            mark = self.decimal_marks
        elif (
            is_whole
            or not numbers.has_marks(cells)
            or (mark == "" and not pc.any(pc.match_substring(cells, ",")).as_py())
        ):
            mark = "."
        elif not mark:
            raise InputError(f"in {self.title}, 1,234 or 1.234 could be a thousand or about one: name the decimal mark")
        values = self._plain if self._plain is not None and mark == "." else numbers.parse(cells, mark)
        if self._reference_is("M"):
            _refuse_day_numbers(values.to_pandas(), self.title)
        return values

    @cached_property
    def _starts_with_words(self) -> bool:
        """If the first cells of a long column are no numbers, times or booleans, the others need not be looked at."""
        if len(self.cells) < _LONG or self._plain is not None:
            return False
        head = replace(self, cells=self.cells.slice(0, _GLANCE))
        with suppress(InputError):  # the other cells may settle what these leave open
            is_typed = head.decimal_marks or head.as_times(None) is not None or head._as_booleans() is not None
            return head._has_values and not is_typed
        return False

    @cached_property
    def _labels(self) -> pa.Array:
        return pc.unique(self.cells).drop_null()

    @cached_property
    def _plain(self) -> pa.ChunkedArray | None:
        return numbers.parse_plain(self.cells)

    @cached_property
    def _values(self) -> pa.ChunkedArray:
        return numbers.without_missing(self.cells)

    @cached_property
    def _split(self) -> tuple[pa.ChunkedArray, pa.ChunkedArray | None]:
        """The cells without their currency or unit and, if all have the same one, that unit."""
        if numbers.split_units(self._values.drop_null().slice(0, 1))[1].null_count:
            return self._values, None
        numerals, units = numbers.split_units(self._values)
        is_same = units.null_count == self._values.null_count and pc.count_distinct(units).as_py() == 1
        return (numerals, units) if is_same else (self._values, None)

    @cached_property
    def _numerals(self) -> pa.ChunkedArray:
        cells = self._split[0]
        wide_digits = not pc.all(pc.string_is_ascii(cells)).as_py() and numbers.all_match(cells, r"[\pN\pP\pZ\pS]+")
        return normalised(cells, "NFKC") if wide_digits else cells

    @property
    def _has_values(self) -> bool:
        return (self._values if self._plain is None else self.cells).null_count < len(self.cells)

    def _reference_is(self, kinds: str) -> bool:
        return self.reference is not None and self.reference.dtype.kind in kinds and self.reference.notna().any()

    @cached_property
    def _reference_is_text(self) -> bool:
        if self.reference is None:
            return False
        present = self.reference.dropna().iloc[:100]
        return len(present) > 0 and all(isinstance(value, str) for value in present)


def _refuse_day_numbers(values: pd.Series, title: str) -> None:
    """Where the other side has dates, these are the same dates without their format, and no drift."""
    if values.dropna().between(*_SPREADSHEET_DAYS).all():
        raise InputError(f"{title} holds a spreadsheet's day numbers: format it as dates and save again")
