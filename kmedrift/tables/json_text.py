"""JSON objects and arrays split into their members, one level deep, by array operations on the bytes.

Arrow's JSON reader needs one type for each key and makes a column of every key. So it fails on the very faults that
are looked for, such as a number that turns into a word, and a map keyed by ids exhausts the memory.
"""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kmedrift.tables import text
from kmedrift.text import encodable

_BLOCK_BYTES = 1 << 20  # so that the arrays of positions stay in the cache
_QUOTE, _OPEN, _CLOSE, _COMMA, _COLON = range(1, 6)
_TOKENS = np.zeros(256, "uint8")
_TOKENS[list(b'"{[}],:')] = _QUOTE, _OPEN, _OPEN, _CLOSE, _CLOSE, _COMMA, _COLON
_STARTS_A_VALUE = np.zeros(256, bool)
_STARTS_A_VALUE[list(b'"{[-0123456789tfnNI')] = True
_NULLS = pa.array(["null", "NaN"], pa.large_string())


@dataclass(frozen=True, eq=False)
class Members:
    """What some cells hold: the entries of objects, or the items of lists, which have no `keys`."""

    is_sound: np.ndarray  # of each cell: whether it is such an object or list
    owners: np.ndarray  # of each member: its cell, in rising order
    values: pa.Array
    keys: pa.Array | None = None


def split(texts: pa.Array, brackets: str) -> Members:
    """Of the texts that are whole JSON between `brackets`, "{}" or "[]". Each value is text without its quotes."""
    texts = pc.ascii_trim_whitespace(texts.cast(pa.large_string()))
    is_enclosed = pc.and_(pc.starts_with(texts, brackets[0]), pc.ends_with(texts, brackets[1])).fill_null(False)
    cells = np.flatnonzero(is_enclosed.to_numpy(zero_copy_only=False))
    texts = texts if len(cells) == len(texts) else texts.filter(is_enclosed)
    is_sound, owners, keys, values = np.zeros(len(is_enclosed), bool), [cells[:0]], [texts[:0]], [texts[:0]]
    for some in text.pieces(texts, _BLOCK_BYTES):
        block = _split_block(texts[some], has_keys=brackets == "{}")
        is_sound[cells[some]] = block.is_sound
        owners.append(cells[some][block.owners])
        values.append(_unquoted(pc.if_else(pc.is_in(block.values, _NULLS), None, block.values)))
        keys.append(texts[:0] if block.keys is None else _unquoted(block.keys))
    named = pa.concat_arrays(keys) if brackets == "{}" else None
    return Members(is_sound, np.concatenate(owners), pa.concat_arrays(values), named)


def _split_block(texts: pa.Array, *, has_keys: bool) -> Members:
    data, offsets = text.bytes_of(texts)
    plain = data
    if (data == ord("\\")).any():  # an escaped quote ends no string
        plain = text.bytes_of(pc.replace_substring(pc.replace_substring(texts, "\\\\", "__"), '\\"', "__"))[0]
    places = np.flatnonzero(_TOKENS.take(plain).view("int8") != 0)
    tokens, firsts = _TOKENS.take(plain.take(places)), places.searchsorted(offsets)

    quotes = _running_sums(tokens == _QUOTE, firsts)
    is_sound = quotes[firsts[1:] - 1] & 1 == 0
    outside = np.flatnonzero((tokens != _QUOTE) & (quotes & 1 == 0))
    places, tokens, firsts = places.take(outside), tokens.take(outside), outside.searchsorted(firsts)

    depths = _running_sums((tokens == _OPEN).view("int8") - (tokens == _CLOSE).view("int8"), firsts)
    is_sound &= (depths[firsts[1:] - 1] == 0) & (np.add.reduceat(depths <= 0, firsts[:-1], dtype=int) == 1)
    cells = np.repeat(np.arange(len(texts)), np.diff(firsts))
    top = np.flatnonzero((depths + (tokens == _CLOSE) == 1) & is_sound[cells])
    places, tokens, cells = places.take(top), tokens.take(top), cells.take(top)

    # A piece runs from one token of the top level to the next.
    edges = np.append(np.stack([places, places + 1], axis=1).ravel(), len(data))
    between = pa.LargeStringArray.from_buffers(2 * len(places), pa.py_buffer(edges), pa.py_buffer(data))
    at = np.flatnonzero(tokens != _CLOSE)
    pieces = pc.ascii_trim_whitespace(between.take(2 * at + 1))
    letters, bounds = text.bytes_of(pieces)
    initials = np.where(np.diff(bounds) > 0, np.append(letters, np.uint8(0))[bounds[:-1]], 0)
    cells, follows_colon, precedes_colon = cells[at], tokens[at] == _COLON, tokens[at + 1] == _COLON
    is_member = (initials > 0) | (tokens[at] != _OPEN) | (tokens[at + 1] != _CLOSE)
    is_valid = np.where(precedes_colon, initials == ord('"'), _STARTS_A_VALUE[initials])
    is_valid &= follows_colon != precedes_colon if has_keys else ~precedes_colon
    is_sound[cells[is_member & ~is_valid]] = False
    chosen = np.flatnonzero(is_member & is_sound[cells] & ~precedes_colon)
    return Members(is_sound, cells[chosen], pieces.take(chosen), pieces.take(chosen - 1) if has_keys else None)


def _running_sums(steps: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """Starting afresh at each of `firsts`, the last of which is the end."""
    sums = np.cumsum(steps, dtype="int32")
    return sums - np.repeat(np.append(np.int32(0), sums[firsts[1:-1] - 1]), np.diff(firsts))


def _unquoted(values: pa.Array) -> pa.Array:
    is_string = pc.starts_with(values, '"').fill_null(False)
    if not pc.any(is_string).as_py():
        return values
    bare = pc.ascii_trim(values, '"')
    if not (text.bytes_of(values)[0] == ord("\\")).any():
        return bare
    is_escaped = pc.and_(is_string, pc.match_substring(values, "\\")).fill_null(False)
    escaped = pc.dictionary_encode(values.filter(is_escaped))
    decoded = pa.array(map(_decoded, escaped.dictionary.to_pylist()), values.type)
    return pc.replace_with_mask(bare, is_escaped, decoded.take(escaped.indices))


def _decoded(string: str) -> str:
    with suppress(ValueError):
        return encodable(json.loads(string, strict=False))
    return string
