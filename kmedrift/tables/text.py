"""How labels are spelt, without what they say. Each function reads the distinct labels' bytes once."""

from __future__ import annotations

import re
import string
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kmedrift.tables.people import may_be_people
from kmedrift.text import TOKEN_MARK

# What programs and people write where they have no value, in lower case.
PLACEHOLDERS = (
    *(
        "-",
        "--",
        "---",
        ".",
        "?",
        "??",
        "???",
        "\\n",
        "n/a",
        "n.a.",
        "<na>",
        "#n/a",
        "nan",
        "nat",
        "nil",
        "none",
        "null",
    ),
    *("(null)", "<null>", "[null]", "(none)", "(blank)", "(empty)", "(not set)", "undefined", "unknown", "missing"),
    *("tbd", "todo", "xxx", "test", "default", "error", "redacted", "[redacted]", "[deleted]", "[removed]"),
    *("not available", "not provided", "[object object]", "[]", "{}", "#value!", "#ref!", "#div/0!", "#name?"),
)
SOUND = "sound"
PLACEHOLDER = "placeholder"
FLAWS = (SOUND, "blank", PLACEHOLDER, "misdecoded", "escaped", "padded")
CASES = ("no letters", "all capitals", "all small letters", "mixed case", "mixed, a small letter first")
# The kinds of character. A shape writes every digit as 9, and every character beyond ASCII as é.
SYMBOLS = "Aa9 é\t" + "-_.,:;/\\@#$%&*+=|!?\"'()[]<"
_ALIKE = {"{": "[", "}": "]", ">": "<", "^": "*", "~": "*", "`": "'"}
_SHAPE_BYTES, _SHAPE_SYMBOLS = 48, 8
_PIECE_BYTES = 1 << 18
_LONGEST_PLACEHOLDER = max(map(len, PLACEHOLDERS))
_ELLIPSIS = 0x85  # in Windows-1252
_MISDECODED = "[ÃÂÐÑ][\x80-\xbf‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ€]|â€|ï»¿|\ufffd"  # noqa: RUF001
_ESCAPED = (
    r'&(amp|lt|gt|quot|apos|nbsp|#\d+|#x[0-9a-fA-F]+);|\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[nt"])|%(20|2[CF]|3[AD])'
)
_PERSONAL = re.compile(f"^{TOKEN_MARK}|" + r"@[^@\s]+\.\w|(\d[ ().-]{0,2}){7}|[0-9a-fA-F]{16}|://")
_MAX_LONE_SHARE, _CODE_LENGTH = 0.04, 3
MAX_PLAIN_LEVELS, MIN_QUOTED_ROWS, MAX_QUOTED_LENGTH = 200, 3, 60


def _symbol(byte: int) -> str:
    character = chr(byte)
    for symbol, members in ("A", string.ascii_uppercase), ("a", string.ascii_lowercase), ("9", string.digits):
        if character in members:
            return symbol
    return "é" if byte > 127 else _ALIKE.get(character, character) if character.isprintable() else "\t"


_SYMBOL_OF_BYTE = np.array([ord(_symbol(byte)) for byte in range(256)], "uint8")
_BIT_OF_BYTE = np.array([1 << SYMBOLS.index(_symbol(byte)) for byte in range(256)], "uint32")


def as_arrow(labels: pd.Index) -> pa.LargeStringArray:
    try:
        texts = pa.array(labels, pa.large_string())
    except UnicodeEncodeError:  # a lone surrogate, which is itself a sign of misdecoded text
        texts = pa.array([each.encode(errors="surrogatepass").decode(errors="replace") for each in labels])
    texts = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    return texts.cast(pa.large_string())


def character_sets(texts: pa.LargeStringArray) -> np.ndarray:
    """For each text, a bit for each of the `SYMBOLS` that it holds."""

    def of_piece(piece: pa.Array) -> np.ndarray:
        content, offsets = bytes_of(piece)
        sets, filled = np.zeros(len(piece), "uint32"), np.flatnonzero(np.diff(offsets))
        sets[filled] = np.bitwise_or.reduceat(_BIT_OF_BYTE.take(content, mode="wrap"), offsets[filled])
        return sets

    return _by_piece(of_piece, texts)


def hashes(texts: pa.LargeStringArray) -> np.ndarray:
    """64 bits for each text: the sum of its mixed 8-byte words. Quicker than `cell_hashes`, and not for storing."""

    def of_piece(piece: pa.Array) -> np.ndarray:
        content, offsets = bytes_of(piece)
        sizes = np.diff(offsets)
        counts = sizes // 8 + 1
        ends = np.cumsum(counts)
        within = np.arange(counts.sum()) - np.repeat(ends - counts, counts)
        padded = np.append(content, np.zeros(8, "uint8"))
        words = np.ndarray(len(content) + 1, "<u8", padded, strides=(1,))[np.repeat(offsets[:-1], counts) + 8 * within]
        end_mark = np.uint64(1) << (8 * (sizes % 8)).astype("uint64")  # in place of the next text's bytes
        words[ends - 1] = words[ends - 1] & (end_mark - np.uint64(1)) | end_mark
        places = pd.util.hash_array(np.arange(1, counts.max(initial=0) + 1))
        return np.add.reduceat(pd.util.hash_array(words ^ places[within]), ends - counts)

    return _by_piece(of_piece, texts)


def mean_spaces(texts: pa.LargeStringArray) -> float:
    return np.count_nonzero(bytes_of(texts)[0] == ord(" ")) / len(texts)


def symbols_in(character_set: int) -> str:
    return "".join(symbol for bit, symbol in enumerate(SYMBOLS) if character_set >> bit & 1)


def cases(texts: pa.LargeStringArray, sets: np.ndarray) -> np.ndarray:
    """Positions in `CASES`, given the `character_sets`."""
    content, offsets = bytes_of(texts)
    found = (sets & 3).astype(np.intp)
    mixed = np.flatnonzero(found == 3)
    found[mixed] += _SYMBOL_OF_BYTE[content[offsets[mixed]]] == ord("a")
    return found


def shapes(texts: pa.LargeStringArray) -> tuple[np.ndarray, list[str]]:
    """Each text's position among the distinct shapes. A run of one kind is one symbol: `ORD-0042` is `A-9`."""
    starts = pc.binary_slice(texts.cast(pa.large_binary()), 0, _SHAPE_BYTES)
    codes, distinct = pd.factorize(_by_piece(_packed_shapes, starts))
    return codes, [each.decode("cp1252") for each in distinct.view("S8").tolist()]


def _packed_shapes(texts: pa.Array) -> np.ndarray:
    content, offsets = bytes_of(texts)
    symbols = np.append(_SYMBOL_OF_BYTE.take(content, mode="wrap"), np.uint8(0))
    begins_run = np.append(True, symbols[1:] != symbols[:-1])
    begins_run[offsets] = True
    runs = np.flatnonzero(begins_run)
    first, places = runs.searchsorted(offsets), np.arange(_SHAPE_SYMBOLS)
    packed = symbols.take(runs.take(first[:-1, None] + places, mode="clip")) * (np.diff(first)[:, None] > places)
    packed[np.diff(first) > _SHAPE_SYMBOLS, -1] = _ELLIPSIS
    return packed.view("uint64").ravel()


def flaws(texts: pa.LargeStringArray, sets: np.ndarray) -> np.ndarray:
    """Positions in `FLAWS`: the first that applies."""

    def among(symbols: str, pattern: str) -> np.ndarray:
        suspects = np.flatnonzero(sets & sum(1 << SYMBOLS.index(each) for each in symbols))
        found = np.zeros(len(texts), bool)
        if len(suspects):
            found[suspects] = pc.match_substring_regex(texts.take(suspects), pattern).to_numpy(zero_copy_only=False)
        return found

    trimmed = pc.utf8_trim_whitespace(texts)
    size, trimmed_size = (pc.binary_length(each).to_numpy() for each in (texts, trimmed))
    found = [
        trimmed_size == 0,
        is_placeholder(trimmed),
        among("é", _MISDECODED),
        among("&\\%", _ESCAPED),
        trimmed_size < size,
    ]
    return np.select(found, range(1, len(FLAWS)), 0)


def is_placeholder(texts: pa.LargeStringArray) -> np.ndarray:
    found = np.diff(bytes_of(texts)[1]) <= _LONGEST_PLACEHOLDER
    found[found] = pc.is_in(pc.ascii_lower(texts.filter(found)), _PLACEHOLDERS).to_numpy(zero_copy_only=False)
    return found


def is_plain_category(counts: np.ndarray, max_levels: int = MAX_PLAIN_LEVELS) -> bool:
    """Whether a column with so many rows for each label has few levels, most of whose rows share theirs with many."""
    counts = counts[counts > 0]
    rows = counts.sum()
    return bool(0 < len(counts) <= min(max_levels, rows / 4) and counts[counts >= 8].sum() >= rows / 2)


def quotable(
    column: str, labels: pd.Index, counts: np.ndarray, *, is_category: bool = True, max_levels: int = MAX_PLAIN_LEVELS
) -> np.ndarray:
    """Which labels may be stored or shown: common placeholders, and the shared levels of a plain category of things.

    This is the one gate between a column's text and a store, an alert or a report. `is_category` is whether the
    column's role is `level`: a fault that fills a column of names with one name does not make it a category.
    """
    allowed = np.zeros(len(labels), bool)
    shared = np.flatnonzero(counts >= MIN_QUOTED_ROWS)
    if not (is_category and is_plain_category(counts, max_levels)):
        allowed[shared] = is_placeholder(pc.utf8_trim_whitespace(as_arrow(labels[shared])))
        return allowed
    # Many labels that occur once show an open set, as of names. Codes such as DE are nobody's either way.
    is_open = np.count_nonzero(counts == 1) > 2 + _MAX_LONE_SHARE * counts.sum()
    longest, texts = _CODE_LENGTH if is_open else MAX_QUOTED_LENGTH, labels[shared].tolist()
    allowed[shared] = [
        (len(each) <= longest and not (is_person or _PERSONAL.search(each))) or each.strip().lower() in PLACEHOLDERS
        for each, is_person in zip(texts, may_be_people(column, texts), strict=True)
    ]
    return allowed


def tokens(labels: pd.Index) -> np.ndarray:
    """Stand-ins with a 16-bit hash: enough to tell a column's levels apart, and too little to tell whose they are."""
    cells = np.asarray(labels, object)
    numbers, distinct = pd.factorize(pd.util.hash_array(cells, categorize=False) >> np.uint64(48))
    spelt = np.array([f"{TOKEN_MARK}{each:04x}" for each in distinct.tolist()], object)[numbers]
    return np.where(is_token(labels), cells, spelt)


def is_token(labels: pd.Index) -> np.ndarray:
    texts = as_arrow(labels)
    return pc.and_(pc.starts_with(texts, TOKEN_MARK), pc.equal(pc.utf8_length(texts), 5)).to_numpy(zero_copy_only=False)


def pieces(texts: pa.Array, size: int) -> list[slice]:
    """Runs of the texts with about so many bytes each."""
    starts = np.flatnonzero(np.diff(bytes_of(texts)[1][:-1] // size, prepend=-1)).tolist()
    return [slice(*ends) for ends in pairwise([*starts, len(texts)])]


def _by_piece(function: Callable[[pa.Array], np.ndarray], texts: pa.Array) -> np.ndarray:
    """NumPy widens every byte that it looks up, and is twice as quick while those fit the cache."""
    return np.concatenate([function(texts[each]) for each in pieces(texts, _PIECE_BYTES) or [slice(None)]])


def bytes_of(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """All the bytes of large strings, and where each begins, followed by the end."""
    _, offsets, content = texts.buffers()
    if not len(texts) or content is None:
        return np.zeros(0, "uint8"), np.zeros(len(texts) + 1, "int64")
    starts = np.frombuffer(offsets, "int64")[texts.offset : texts.offset + len(texts) + 1]
    return np.frombuffer(content, "uint8")[starts[0] : starts[-1]], starts - starts[0]


_PLACEHOLDERS = pa.array(PLACEHOLDERS, pa.large_string())
