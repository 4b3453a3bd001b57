"""A sheet of a workbook, written out as CSV text: people lay out and fill both alike."""

from __future__ import annotations

import csv
import io
import zipfile
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from typing import Any

from kmedrift.errors import ConfigurationError, InputError
from kmedrift.sources.parts import Part

MAX_SHEET_CELLS = 20_000_000
_BLOCK_CELLS = 100_000


def sheet_text(part: Part, name: str | None) -> Iterator[bytes]:
    try:
        import python_calamine as calamine
    except ImportError:
        raise ConfigurationError(f"{part.name} is a workbook: install kmedrift with its `excel` extra") from None
    content = io.BytesIO(b"".join(part.blocks()))
    if zipfile.is_zipfile(content):
        part.refuse_expansion(sum(member.file_size for member in zipfile.ZipFile(content).infolist()))
    content.seek(0)
    try:
        book = calamine.load_workbook(content)
        if name is not None and name not in book.sheet_names:
            raise InputError(f"{part.name} has no sheet {name!r}, only {', '.join(map(repr, book.sheet_names))}")
        shown = [
            each.name
            for each in book.sheets_metadata
            if each.visible == calamine.SheetVisibleEnum.Visible and each.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        sheets = (book.get_sheet_by_name(each, load_merged_cells=False) for each in ([name] if name else shown))
        filled = _tables_among(sheets)
    except calamine.PasswordError:
        raise InputError(f"cannot read {part.name}: it has a password") from None
    except calamine.CalamineError as error:
        raise (_too_large(part) if "limit" in str(error) else part.corrupt()) from None
    if len(filled) > 1:
        raise InputError(f"{part.name} has several sheets: name one of {', '.join(map(repr, shown))} as its `sheet`")
    for sheet in filled:
        if sheet.width * sheet.height > MAX_SHEET_CELLS:
            raise _too_large(part)
        rows = sheet.iter_rows()
        while some := [list(map(_cell, row)) for row in islice(rows, _BLOCK_CELLS // sheet.width + 100)]:
            csv.writer(text := io.StringIO(), lineterminator="\n").writerows(some)
            yield text.getvalue().encode()


def _tables_among(sheets: Iterator[Any]) -> list[Any]:
    """Up to two. A sheet of one row or column counts only if there is no other, as it mostly holds notes."""
    tables: list[Any] = []
    notes: list[Any] = []
    for sheet in sheets:
        if sheet.start is not None:
            (tables if min(sheet.width, sheet.height) > 1 else notes).append(sheet)
        if len(tables) > 1:
            break
    return tables or notes


def _cell(value: Any) -> Any:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def _too_large(part: Part) -> InputError:
    limit = f"the limit of {MAX_SHEET_CELLS:,} cells"
    return InputError(f"a sheet of {part.name} spans more than {limit}: clear any stray cell, or save it as CSV")
