"""Cutting CSV text into blocks of whole rows, with quotes as Arrow reads them."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from kmedrift.errors import InputError
from kmedrift.sources.parts import MAX_ROW_BYTES, marking_last

_DOUBLED = rb'"(?:[^"]++|"")*+"'
_ESCAPED = rb'"(?:[^"\\]++|\\.)*+"'  # as Spark writes it
_LINES_TRIED = 20
_CACHED_BYTES = 1 << 18


def whole_rows(
    blocks: Iterable[bytes], delimiter: str, name: str, *, spaced: bool
) -> Iterator[tuple[memoryview, bool]]:
    """Each block, and whether it may have quotes. `spaced` says that a space follows each delimiter."""
    # Only at the start of a cell does a quote open anything: 5" is a size.
    opening = rb"(?<![^\r\n%s])" % re.escape(delimiter).encode()
    opening += b" *+" if spaced else b""
    is_escaped, rest = None, b""  # the first backslash before a quote settles it
    for block, is_last in marking_last(blocks):
        text = rest + block
        if is_escaped is None and b"\\" in text and b'\\"' in text:
            is_escaped = _escapes_quotes(text if is_last else text[: _after_last_break(text)], delimiter)
        quoted = _ESCAPED if is_escaped else _DOUBLED
        end = len(text) if is_last else _after_last_break(text)
        if (has_quotes := b'"' in text) and (is_escaped or not _quotes_are_paired(text, end, delimiter)):
            end = _end_of_rows(text, end, opening, quoted)
        rows, rest = memoryview(text)[:end], text[end:]
        if len(rest) > MAX_ROW_BYTES:
            limit = f"the limit of {MAX_ROW_BYTES >> 20} MB"
            raise InputError(f"{name} has a row beyond {limit}, or a quote that is never closed")
        if is_last and rest:
            raise InputError(f"{name} is cut short, or has a quote that is never closed")
        if is_escaped or (spaced and has_quotes):
            cell = re.compile(b"%s(%s)" % (opening, quoted), re.DOTALL)
            rows = memoryview(cell.sub(_doubled if is_escaped else rb"\1", text[:end]))
        if rows:
            yield rows, has_quotes


def _quotes_are_paired(text: bytes, end: int, delimiter: str) -> bool:
    """The quick way to know that `end` is outside quotes: every other one starts a cell, or doubles the one before."""
    codes = np.frombuffer(text, "uint8", end)
    may_precede, seen = np.zeros(256, bool), 0
    may_precede[list(f'\r\n"{delimiter}'.encode())] = True
    for start in range(0, end, _CACHED_BYTES):
        quotes = np.flatnonzero(codes[start : start + _CACHED_BYTES] == ord('"'))
        openings, seen = quotes[seen % 2 :: 2] + start, seen + len(quotes)
        if not may_precede.take(codes.take(openings[openings > 0] - 1)).all():
            return False
    return seen % 2 == 0


def _end_of_rows(text: bytes, end: int, opening: bytes, quoted: bytes) -> int:
    """The last line break up to `end` that is not inside quotes."""
    plain = rb'[^" \r\n]++| ' if opening.endswith(b"+") else rb'[^"\r\n]++'  # spaces may belong to an opening
    row = b'(?:%s%s|(?!%s")(?:%s|"))*+' % (opening, quoted, opening, plain)
    return re.compile(rb"(?:%s(?:[\r\n]++|\Z))*+" % row, re.DOTALL).match(text, 0, end).end()  # type: ignore[union-attr]


def _after_last_break(text: bytes) -> int:
    """A carriage return at the very end may be half of a line break."""
    return max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1


def _escapes_quotes(text: bytes, delimiter: str) -> bool | None:
    """Whether more lines are well formed if a backslash escapes a quote. It may also just end a path, or be in JSON."""

    def is_well_formed(line: bytes, **dialect: object) -> bool:
        try:
            next(csv.reader([line.decode("latin-1")], delimiter=delimiter, strict=True, **dialect))  # type: ignore[arg-type]
        except csv.Error:
            return False
        return True

    lines = list(islice((line for line in text.splitlines() if b'\\"' in line), _LINES_TRIED))
    escaped = sum(is_well_formed(line, escapechar="\\") for line in lines)
    return escaped > sum(map(is_well_formed, lines)) if lines else None


def _doubled(match: re.Match[bytes]) -> bytes:
    cell = match[1]
    if b"\\" not in cell:
        return cell
    return b"\\".join(piece.replace(b'\\"', b'""') for piece in cell.split(b"\\\\"))
