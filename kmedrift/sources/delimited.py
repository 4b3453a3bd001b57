"""CSV and TSV. Arrow parses every cell as text; this module finds the table in the file and checks that it is whole."""

from __future__ import annotations

import codecs
import csv
import io
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import reduce
from itertools import chain, islice
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from kmedrift.errors import ConfigurationError, InputError
from kmedrift.sources.definitions import FileSource
from kmedrift.sources.locations import LONGEST_LINE, Part, line_too_long
from kmedrift.sources.names import Selection, refuse_too_many
from kmedrift.tables.numbers import MISSING, PLAIN_NUMBER

_HEAD_BYTES = 1 << 20
_HEAD_ROWS = 100
_SPACED_QUOTE = re.compile(rb' *("(?:[^"]|"")*")')
_TOTAL = r"(?i)^\s*((grand |sub)?totals?|totale|sum|summe|gesamt)\s*:?\s*$"


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    names: list[str]
    lines_above: int  # of the header
    spaced: bool  # a space follows each delimiter


def read_delimited(part: Part, source: FileSource, selection: Selection) -> Iterator[pa.Table]:
    """The file's rows, in one table or more, with every column as text and empty cells as nulls."""
    layout = _find_layout(part, source)
    refuse_too_many(selection.choose(list(dict.fromkeys(layout.names)), part.name), part.name)
    chunks = _without_empty_rows(_parse(part, source, layout), len(layout.names))
    rows, cells = 0, next(chunks)
    for following in chain(chunks, [None]):
        if following is None:
            _refuse_open_quote(cells, rows + len(cells), part, layout)
        # A first column without a name is a frame's index; other unnamed ones, when empty, are stray delimiters.
        kept = [at for at, name in enumerate(layout.names) if name or (at and cells[at].null_count < len(cells))]
        names = [layout.names[at] or f"column {at + 1}" for at in kept]
        table = cells.select(kept).rename_columns(names)
        if not rows:
            selection.choose(names, part.name)  # refuses a repeated name
            _refuse_missing_header(names, part, selection)
            _refuse_units(table, part)
        rows += len(table)
        if following is None and rows >= 3:
            _refuse_totals(table, part)
        yield table.replace_schema_metadata({"delimiter": layout.delimiter})
        cells = following


def _without_empty_rows(chunks: Iterator[pa.Table], width: int) -> Iterator[pa.Table]:
    """An empty line is how a lone column shows a null, except at the end of the file. Only a lone table is empty."""
    waiting: list[pa.Table] = []
    is_first = True
    for cells in chunks:
        if width > 1:
            empty = reduce(pc.and_, (column.is_null() for column in cells.columns))
            cells = cells.filter(pc.invert(empty)) if pc.any(empty).as_py() else cells
        else:
            cells = pa.concat_tables([*waiting, cells])
            filled = pc.indices_nonzero(cells[0].is_valid().combine_chunks())
            end = filled[-1].as_py() + 1 if len(filled) else 0
            cells, waiting = cells.slice(0, end), [cells.slice(end)]
        if len(cells):
            is_first = False
            yield cells
    if is_first:
        yield cells


def _find_layout(part: Part, source: FileSource) -> _Layout:
    try:
        decoder = codecs.getincrementaldecoder(source.encoding)()
    except LookupError:
        raise ConfigurationError(f"there is no encoding named {source.encoding!r}") from None
    with part.open() as stream:
        head = decoder.decode(stream.read(_HEAD_BYTES)).removeprefix("\ufeff")
    lines = list(islice(io.StringIO(head, newline=None), _HEAD_ROWS))
    readings = {delimiter: _rows(lines, delimiter) for delimiter in source.delimiter or "\t;|,"}
    delimiter = max(readings, key=lambda each: (_fit(readings[each]), each == ","))
    rows = readings[delimiter]
    if not rows:
        raise InputError(f"{part.name} is empty: it has not even a header")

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
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, above = [], 0
    try:
        for cells in reader:
            if _filled(cells):
                rows.append((above, cells))
            above = reader.line_num
    except csv.Error:  # a cell beyond this module's size limit; the rows before it show the layout
        pass
    return rows


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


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


def _parse(part: Part, source: FileSource, layout: _Layout) -> Iterator[pa.Table]:
    ragged: list[arrow_csv.InvalidRow] = []

    def on_ragged_row(row: arrow_csv.InvalidRow) -> str:
        if not row.text.strip(f" \t{layout.delimiter}"):
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(at) for at in range(len(layout.names))]
    with part.open() as stream, ExitStack() as stack:
        stream = pa.transcoding_input_stream(stream, source.encoding, "utf-8") if source.encoding != "utf-8" else stream
        if layout.spaced:
            stream = _without_spaces_before_quotes(stream, stack.enter_context(tempfile.TemporaryFile()))
        try:
            reader = arrow_csv.open_csv(
                stream,
                # Rows are numbered only when one thread parses them.
                arrow_csv.ReadOptions(
                    column_names=names, skip_rows=layout.lines_above, use_threads=False, block_size=LONGEST_LINE
                ),
                arrow_csv.ParseOptions(
                    delimiter=layout.delimiter,
                    newlines_in_values=True,
                    ignore_empty_lines=len(names) > 1,
                    invalid_row_handler=on_ragged_row,
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=["", " "],
                    strings_can_be_null=True,
                    quoted_strings_can_be_null=len(names) > 1,
                ),
            )
            for position, batch in enumerate(reader):
                yield pa.table(batch).slice(0 if position else 1)
            return
        except pa.ArrowInvalid as error:
            if "straddl" in str(error):
                raise line_too_long(part) from None
            if not ragged:
                raise
    row = ragged[0]
    raise InputError(
        f"row {row.number} of {part.name} has {row.actual_columns} cells where the header has {row.expected_columns}: "
        "the file is cut short, or that row is not part of the table"
    )


def _without_spaces_before_quotes(stream: pa.NativeFile, copy: IO[bytes]) -> IO[bytes]:
    """Arrow takes a quote that follows a space for part of the value."""
    rest = b""
    while block := stream.read(LONGEST_LINE):
        text = rest + block
        end = text.rfind(b"\n") + 1
        if text.count(b'"', 0, end) % 2:  # that line break is inside a quoted value
            end = text.rfind(b"\n", 0, len(text[:end].rpartition(b' "')[0])) + 1
        copy.write(_SPACED_QUOTE.sub(rb"\1", text[:end]))
        rest = text[end:]
    copy.write(_SPACED_QUOTE.sub(rb"\1", rest))
    copy.seek(0)
    return copy


def _refuse_open_quote(cells: pa.Table, rows: int, part: Part, layout: _Layout) -> None:
    """A quote that is never closed swallows the rows after it into one cell, and Arrow accepts that."""
    if not cells.num_rows:
        return
    last = cells.columns[-1][-1].as_py() or ""
    swallowed = last.splitlines()[1:]
    if swallowed and last.endswith(("\n", "\r")) and swallowed[-1].count(layout.delimiter) >= cells.num_columns - 1:
        raise InputError(f"data row {rows} of {part.name} opens a quote that is never closed")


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
    worded, numeric = 0, 0
    for column in table.columns:
        first, *others = (cell.strip() if cell else "" for cell in column.slice(0, _HEAD_ROWS).to_pylist())
        values = [cell for cell in others if cell.lower() not in MISSING]
        if first.lower() not in MISSING and values and all(re.fullmatch(PLAIN_NUMBER, cell) for cell in values):
            numeric += 1
            worded += not re.search(r"\d|inf", first, re.IGNORECASE)
    if worded and worded == numeric:
        raise InputError(f"the row below the header of {part.name} holds units or more names, not values: remove it")


def _refuse_totals(table: pa.Table, part: Part) -> None:
    for column in table.columns:
        if re.match(_TOTAL, column[-1].as_py() or "") and pc.sum(pc.equal(column, column[-1])).as_py() == 1:
            raise InputError(f"the last row of {part.name} holds totals, not values: remove it")
