"""The words of texts, in small letters. Those with a digit, addresses and the names of days and months are none."""

from __future__ import annotations

import calendar
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from kmedrift.tables.columns import Levels
from kmedrift.tables.text import as_arrow

WORD = "word"  # as the aspect of a condition: the cell has that word
MAX_CHARACTERS = 2000  # of a text, that are read
STEM = 5  # letters: the forms of a word mostly begin alike, in any language that inflects at the end
_MAX_WORD_BYTES = 200
_ADDRESS = r"\S*(@|://|www\.)\S*"
_SEPARATORS = r"[\p{P}\p{S}\p{Z}\p{C}]+|([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}])"  # or a word by itself
_KEPT_BYTES = np.array([byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256)], "uint8")
_DATED = pa.array(
    [
        name.lower()
        for names in (calendar.day_name, calendar.day_abbr, calendar.month_name, calendar.month_abbr)
        for name in names
    ],
    pa.large_string(),
)


@dataclass(frozen=True, eq=False)
class Bags:
    """Which words each of a column's distinct texts has."""

    words: pa.Array
    texts: sparse.csr_array  # distinct texts by words, 0 or 1; the last is the null, which has none
    of_row: np.ndarray

    @classmethod
    def of(cls, column: Levels) -> Bags:
        used, of_row = np.unique(np.where(column.missing(), len(column.labels), column.codes), return_inverse=True)
        used = used[used < len(column.labels)]
        tokens = pc.ascii_split_whitespace(_plain(as_arrow(column.labels.take(used))))
        coded = pc.dictionary_encode(tokens.flatten())
        words, ends = coded.dictionary, np.append(tokens.offsets, len(coded))
        is_word = pc.and_not(pc.less(pc.binary_length(words), _MAX_WORD_BYTES), pc.is_in(words, _DATED))
        kept = np.flatnonzero(
            pc.and_not(is_word, pc.match_substring_regex(words, r"\d")).to_numpy(zero_copy_only=False)
        )
        entries = np.ones(len(coded), "float32"), coded.indices.to_numpy().copy(), ends
        texts = sparse.csr_array(entries, shape=(len(used) + 1, len(words)))
        texts.sum_duplicates()
        texts.data[:] = 1
        # In one order whatever the chunk, or sums would round in one way on one side and in another on the other.
        kept = kept[pc.sort_indices(words.take(kept)).to_numpy()]
        return cls(words.take(kept), texts[:, kept].sorted_indices(), of_row)

    def stemmed(self) -> Bags:
        """With stems for words."""
        coded = pc.dictionary_encode(stems_of(self.words))
        entries = self.texts.data.copy(), coded.indices.to_numpy()[self.texts.indices], self.texts.indptr.copy()
        texts = sparse.csr_array(entries, shape=(self.texts.shape[0], len(coded.dictionary)))
        texts.sum_duplicates()
        texts.data[:] = 1
        return Bags(coded.dictionary, texts, self.of_row)

    def commonest(self, most: int, least: int) -> tuple[pa.Array, np.ndarray]:
        """Of the words that at `least` so many distinct texts have, and those numbers."""
        shared = self.texts.sum(axis=0)
        kept = np.argsort(-shared, kind="stable")[: min(most, np.count_nonzero(shared >= least))]
        return self.words.take(kept), shared[kept]

    def projection(self, vocabulary: pa.Array) -> sparse.csr_array:
        """0/1, from these words to those of another vocabulary."""
        positions = self.positions(vocabulary)
        found = np.flatnonzero(positions >= 0)
        shape = len(positions), len(vocabulary)
        return sparse.csr_array((np.ones(len(found), "float32"), (found, positions[found])), shape)

    def positions(self, vocabulary: pa.Array) -> np.ndarray:
        """Of each word in another vocabulary, or -1."""
        return pc.fill_null(pc.index_in(self.words, vocabulary), -1).to_numpy()

    def rows_with(self, word: str) -> np.ndarray:
        is_it = pc.equal(self.words, word).to_numpy(zero_copy_only=False)
        return (self.texts @ is_it.astype("float32") > 0)[self.of_row]


def stems_of(words: pa.Array) -> pa.Array:
    return pc.utf8_slice_codeunits(words, 0, STEM)


def has_word(column: Levels, word: str) -> np.ndarray:
    """For each row. Only the texts that hold its letters are split."""
    likely = pc.match_substring(column.text, word, ignore_case=True).to_numpy(zero_copy_only=False)
    return Bags.of(Levels(np.where(column.spread(likely, False), column.codes, -1), column.labels)).rows_with(word)


def _plain(texts: pa.Array) -> pa.Array:
    """Small letters and digits between spaces. Regular expressions are slow, so they run only if there is need."""
    texts = pc.utf8_lower(pc.utf8_slice_codeunits(texts, 0, MAX_CHARACTERS))
    texts = _replaced(texts, pc.match_substring_regex(texts, r"@|://|www\."), _ADDRESS, " ")
    texts = _replaced(texts, pc.invert(pc.string_is_ascii(texts)), _SEPARATORS, r" \1 ")
    validity, offsets, content = texts.buffers()
    spaced = _KEPT_BYTES.take(np.frombuffer(content or b"", "uint8"))
    return pa.Array.from_buffers(texts.type, len(texts), [validity, offsets, pa.py_buffer(spaced)], offset=texts.offset)


def _replaced(texts: pa.Array, where: pa.Array, pattern: str, by: str) -> pa.Array:
    if not pc.any(where).as_py():
        return texts
    return pc.replace_with_mask(texts, where, pc.replace_substring_regex(texts.filter(where), pattern, by))
