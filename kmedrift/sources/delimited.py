"""CSV and TSV. Arrow parses every cell as text; this module finds the table in the file and checks that it is whole."""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from kmedrift.errors import InputError
from kmedrift.sources.csv_rows import whole_rows
from kmedrift.sources.names import Selection, refuse_too_many
from kmedrift.sources.parts import Part
from kmedrift.stats.threads import read_ahead
from kmedrift.tables.numbers import MISSING, PLAIN_NUMBER

MAX_EMPTY_LINES = 1_000_000
_HEAD_BYTES = 1 << 20
_HEAD_ROWS = 100
_PIECE_BYTES, _PIECE_CELL_BYTES = 1 << 20, 1 << 13  # that one thread parses at a time, in all and for each column
_TOTAL = r"(?i)^\s*((grand |sub)?totals?|totale|sum|summe|gesamt)\s*:?\s*$"


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    names: list[str]
    lines_above: int  # of the header
    spaced: bool  # a space follows each delimiter


def read_delimited(
    part: Part, blocks: Iterator[bytes], delimiter: str | None, selection: Selection
) -> Iterator[pa.Table]:
    """The rows, with every column as text and empty cells as nulls. No table if there is not even a header."""
    first = next(blocks, b"")
    layout = _find_layout(first, delimiter)
    if layout is None:
        if any(block.strip(b" \t\r\n,;|") for block in chain([first], blocks)):
            raise InputError(f"{part.name} has no header in its first {_HEAD_ROWS} lines")
        return
    refuse_too_many(selection.choose(list(dict.fromkeys(layout.names)), part.name), part.name)
    below = re.match(rb"(?:[^\r\n]*+(?:\r\n?|\n)){%d}" % layout.lines_above, first).end()  # type: ignore[union-attr]
    whole = whole_rows(chain([first[below:]], blocks), layout.delimiter, part.name, spaced=layout.spaced)
    chunks = _without_empty_rows(_parse(part, read_ahead(whole) if pa.cpu_count() > 1 else whole, layout), part)
    rows, cells = 0, next(chunks)
    for following in chain(chunks, [None]):
        # A first column without a name is a frame's index; other unnamed ones, when empty, are stray delimiters.
        kept = [at for at, name in enumerate(layout.names) if name or (at and cells[at].null_count < len(cells))]
        names = [layout.names[at] or f"column {at + 1}" for at in kept]
        table = cells.select(kept).rename_columns(names)
        if not rows:
            _refuse_missing_header(list(dict.fromkeys(names)), part, selection)
            selection.choose(names, part.name)  # refuses a repeated name
            _refuse_units(table, part)
        rows += len(table)
        if following is None and rows >= 3:
            _refuse_totals(table, part)
        yield table.replace_schema_metadata({"delimiter": layout.delimiter})
        cells = following


def _without_empty_rows(chunks: Iterator[pa.Table], part: Part) -> Iterator[pa.Table]:
    """An empty line is how a lone column shows a null, except at the end of the file. Only a lone table is empty."""
    waiting, is_first = 0, True
    for cells in chunks:
        if cells.num_columns > 1 and all(column.null_count for column in cells.columns):
            empty = reduce(pc.and_, (column.is_null() for column in cells.columns))
            cells = cells.filter(pc.invert(empty)) if pc.any(empty).as_py() else cells
        elif cells.num_columns == 1:
            filled = pc.indices_nonzero(cells[0].is_valid().combine_chunks())
            end = filled[-1].as_py() + 1 if len(filled) else 0
            if end and waiting + filled[0].as_py() > MAX_EMPTY_LINES:
                raise _too_many_empty_lines(part)
            before = pa.table([pa.nulls(waiting if end else 0, pa.string())], schema=cells.schema)
            waiting += len(cells) - end - len(before)
            cells = pa.concat_tables([before, cells.slice(0, end)])
        if len(cells):
            is_first = False
            yield cells
    if is_first:
        yield cells


def _too_many_empty_lines(part: Part) -> InputError:
    return InputError(f"{part.name} has more empty lines than the limit of {MAX_EMPTY_LINES:,}: remove them")


def _find_layout(first: bytes, named: str | None) -> _Layout | None:
    head, _ = codecs.utf_8_decode(first[:_HEAD_BYTES])
    lines = list(islice(io.StringIO(head, newline=None), _HEAD_ROWS))
    readings = {delimiter: _rows(lines, delimiter) for delimiter in named or "\t;|,"}
    delimiter = max(readings, key=lambda each: (_fit(readings[each]), each == ","))
    rows = readings[delimiter]
    if not rows:
        return None

    width, _ = _usual_width(rows)
    fullest = max(_filled(cells) for _, cells in rows if len(cells) == width)
    # Titles and export notes fill half of the columns at most; so does the header of one column with an index.
    lines_above, names = next(
        (line, cells) for line, cells in rows if 2 * _filled(cells) > fullest or (width == len(cells) == 2 and cells[1])
    )
    header = lines[lines_above]
    spaced = header.count(f"{delimiter} ") == header.count(delimiter) > 0
    return _Layout(delimiter, [name.strip() for name in names], lines_above, spaced)


def _rows(lines: list[str], delimiter: str) -> list[tuple[int, list[str]]]:
    """The rows that hold something, each with the number of lines above it."""
    # Whether or not a backslash escapes a quote, one inside a cell does not end it.
    lines = [re.sub(rf'\\"(?![{re.escape(delimiter)}\n])', "'", line) for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, above = [], 0
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                rows.append((above, cells))
            above = reader.line_num
    except csv.Error:  # a cell beyond this module's size limit; the rows before it show the layout
        pass
    return rows


def _filled(cells: list[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _usual_width(rows: list[tuple[int, list[str]]]) -> tuple[int, int]:
    """The most common number of cells, and how many rows have it."""
    return max(Counter(len(cells) for _, cells in rows).items(), key=lambda pair: pair[::-1], default=(0, 0))


def _fit(rows: list[tuple[int, list[str]]]) -> tuple[int, int]:
    """How well a delimiter makes a table of the rows. Decimal commas split data rows too, but never a header."""
    width, count = _usual_width(rows)
    if width < 2:
        return 0, 0
    first = next(cells for _, cells in rows if len(cells) == width)
    if len(rows[0][1]) == 1 and all(re.fullmatch(PLAIN_NUMBER, cell) for cell in first):
        return -1, 0
    return count, width


def _parse(part: Part, blocks: Iterator[tuple[memoryview, bool]], layout: _Layout) -> Iterator[pa.Table]:
    ragged: list[arrow_csv.InvalidRow] = []
    above, skipped = layout.lines_above, 0

    def on_ragged_row(row: arrow_csv.InvalidRow) -> str:
        nonlocal skipped
        if row.text.strip(f" \t{layout.delimiter}"):
            ragged.append(row)
        skipped += 1
        return "error" if ragged or skipped > MAX_EMPTY_LINES else "skip"

    names = [str(at) for at in range(len(layout.names))]
    parsing = partial(arrow_csv.ParseOptions, delimiter=layout.delimiter, ignore_empty_lines=len(names) > 1)
    converting = arrow_csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()),
        null_values=["", " "],
        strings_can_be_null=True,
        quoted_strings_can_be_null=len(names) > 1,
    )

    def parsed(block: memoryview, has_quotes: bool) -> pa.Table:
        with suppress(pa.ArrowInvalid):
            piece = max(_PIECE_BYTES, _PIECE_CELL_BYTES * len(names))
            reading = arrow_csv.ReadOptions(column_names=names, block_size=piece)
            return arrow_csv.read_csv(
                pa.BufferReader(block), reading, parsing(newlines_in_values=has_quotes), converting
            )
        # A row is ragged, or longer than a piece. Rows are numbered only when one thread parses them.
        reading = arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1)
        careful = parsing(newlines_in_values=True, invalid_row_handler=on_ragged_row)
        return arrow_csv.read_csv(pa.BufferReader(block), reading, careful, converting)

    for position, block in enumerate(blocks):
        try:
            table = parsed(*block)
        except pa.ArrowInvalid:
            if skipped > MAX_EMPTY_LINES:
                raise _too_many_empty_lines(part) from None
            if not ragged:
                raise
            raise InputError(
                f"row {above + ragged[0].number} of {part.name} has {ragged[0].actual_columns} cells where the header "
                f"has {len(names)}: the file is cut short, or that row is not part of the table"
            ) from None
        above += len(table)
        yield table.slice(0 if position else 1)


def _refuse_missing_header(names: list[str], part: Part, selection: Selection) -> None:
    if selection.like is None:
        headless = 2 * sum(bool(re.fullmatch(r"-?\d+[.,]\d+(e-?\d+)?", name)) for name in names) >= max(len(names), 1)
    else:
        known = set(map(str, selection.like.columns))
        matched = known & set(Selection(None, selection.like).choose(names, part.name).values())
        headless = not matched and any(re.fullmatch(PLAIN_NUMBER, name) for name in (*names, *known))
    if headless:
        which = part.name if selection.like is None else f"{part.name} or its reference"
        raise InputError(f"{which} has no header: the first row holds values, not column names")


def _refuse_units(table: pa.Table, part: Part) -> None:
    """Units or a second header look like data to a parser, and would turn numbers into words."""
    if table.num_rows < 3:
        return
    is_worded = False
    for column in table.columns:
        first, *others = (cell.strip() if cell else "" for cell in column.slice(0, _HEAD_ROWS).to_pylist())
        values = [cell for cell in others if cell.lower() not in MISSING]
        if first.lower() not in MISSING and values and all(re.fullmatch(PLAIN_NUMBER, cell) for cell in values):
            if re.search(r"\d|inf", first, re.IGNORECASE):
                return
            is_worded = True
    if is_worded:
        raise InputError(f"the row below the header of {part.name} holds units or more names, not values: remove it")


def _refuse_totals(table: pa.Table, part: Part) -> None:
    for column in table.columns:
        if re.match(_TOTAL, column[-1].as_py() or "") and pc.sum(pc.equal(column, column[-1])).as_py() == 1:
            raise InputError(f"the last row of {part.name} holds totals, not values: remove it")
