"""The aspects of text and identifiers that stay as they are while identifiers count up."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from kmedrift.tables import aspects, text
from kmedrift.tables.aspects import Aspect
from kmedrift.tables.columns import Column, Forms, Levels, Numbers, Table, as_levels
from kmedrift.tables.hashing import cell_hashes
from kmedrift.tables.numbers import read_amounts

PLACEHOLDER = text.PLACEHOLDER  # an aspect: which one a cell is
_MIN_VALUES = 20  # with fewer, an identifier stamps whole loads, and its rows say no more than one of them does
_LOOKED_AT = 20_000  # rows
_ALPHANUMERIC = re.compile("[Aa9]")
_SCRAMBLED = r"9[Aa]+9|[Aa]9[Aa]"  # in a shape: the letters and digits of a hash, or of a counter in base 16 or 32
_CERTAIN_CASE = 16  # characters: a longer code is all but sure to have a letter


@dataclass(frozen=True)
class TextPlan:
    steady: frozenset[str]  # aspects
    lengths: tuple[float, float] | None  # of a code, between which a length is no news, since its number grows
    is_scrambled: bool
    is_free: bool
    is_stamp: bool
    is_unique: bool

    @classmethod
    def fit(cls, reference: Levels, *, is_free: bool) -> TextPlan:
        distinct, rows = np.count_nonzero(reference.counts), reference.counts.sum()
        some = reference.take(slice(None, None, len(reference) // _LOOKED_AT + 1)).compacted()
        parts = aspects.of_text(some)
        chosen = set(parts)
        shapes, lengths = parts[Aspect.SHAPE], pc.utf8_length(some.text).to_numpy()
        assert isinstance(shapes, Levels)
        is_stamp = not is_free and int(distinct) < _MIN_VALUES
        is_code = not is_free and some.share(r"\d") > 0.5
        is_scrambled = is_code and shapes.share(_SCRAMBLED) > 0.2
        if is_stamp:
            chosen = {Aspect.FLAW}
        elif is_scrambled:
            chosen -= {Aspect.SHAPE, Aspect.CASE} if np.median(lengths) < _CERTAIN_CASE else {Aspect.SHAPE}
        usual = _usual_lengths(some, is_scrambled) if is_code else None
        return cls(frozenset(chosen), usual, is_scrambled, is_free, is_stamp, distinct > 0.9 * rows)

    def __call__(self, column: Column, _: Table) -> Forms:
        column = as_levels(column)
        parts = {aspect: part for aspect, part in aspects.of_text(column).items() if aspect in self.steady}
        if self.lengths and isinstance(lengths := parts.get(Aspect.LENGTH), Numbers):
            parts[Aspect.LENGTH] = _banded(lengths, *self.lengths, "characters")
        if self.is_scrambled and isinstance(symbols := parts.get(Aspect.CHARACTERS), Levels):
            codes, labels = pd.factorize(symbols.labels.str.replace(_ALPHANUMERIC, "", regex=True))
            parts[Aspect.CHARACTERS] = Levels(symbols.spread(codes, -1), labels)
        parts[PLACEHOLDER] = _placeholders(column)
        hashes = None if self.is_stamp else column.spread(text.hashes(column.text), 0)
        return Forms(column.missing(), parts, hashes, column if self.is_free else None, self.is_unique)


@dataclass(frozen=True)
class NumericIdentifierPlan:
    digits: tuple[float, float]  # between which a count of digits is no news
    flaws: tuple[str, ...]  # those that counting up does not give
    is_stamp: bool
    is_unique: bool

    @classmethod
    def fit(cls, reference: Numbers) -> NumericIdentifierPlan:
        values = reference.values[~reference.missing()]
        distinct, digits = (
            len(pd.unique(values)),
            np.floor(np.log10(np.clip(np.abs(values, dtype="float64"), 1, 1e30))) + 1,
        )
        low, high = np.quantile(digits, (0.02, 0.98), method="nearest").tolist()
        is_stamp, flaws = distinct < _MIN_VALUES, ["negative", "fractional"]
        if not is_stamp:
            flaws += ["zero", "all nines", *["ends in 000"] * (low > 7)]
        # A young counter gains digits fast, and one that starts again in each batch has any number of them.
        usual = (1, 7) if high <= 5 else (low - 1, high + 1)
        return cls(usual, tuple(flaws), is_stamp, distinct > 0.9 * len(values))

    def __call__(self, column: Column, _: Table) -> Forms:
        missing = column.missing()
        numbers = column if isinstance(column, Numbers) else _spelt_numbers(as_levels(column))
        parts = aspects.of_numeric_identifier(numbers)
        digits, flaws = parts[Aspect.DIGITS], parts[Aspect.FLAW]
        assert isinstance(digits, Numbers)
        assert isinstance(flaws, Levels)
        codes = flaws.spread(np.arange(len(flaws.labels)) * flaws.labels.isin(self.flaws), len(flaws.labels))
        parts[Aspect.FLAW] = Levels(np.where(missing, -1, codes), flaws.labels.append(pd.Index(["not a number"])))
        parts[Aspect.DIGITS] = _banded(digits, *self.digits, "digits")
        hashes = (
            cell_hashes(numbers)
            if numbers is column
            else np.where(numbers.missing(), *map(cell_hashes, (column, numbers)))
        )
        return Forms(missing, parts, None if self.is_stamp else hashes, None, self.is_unique)


def _usual_lengths(codes: Levels, is_scrambled: bool) -> tuple[float, float]:
    """Those that the codes may have as their numbers grow, or start again."""
    numbered = codes.text.filter(pc.match_substring_regex(codes.text, r"\d"))
    lengths = pc.utf8_length(numbered).to_numpy()
    low, high = np.quantile(lengths, (0.02, 0.98), method="nearest").tolist()
    is_young = not is_scrambled and codes.share(r"(^|\D)[1-9]\d{0,4}\D*$") > 0.9
    if is_young:
        return max(int(lengths.min()), low - 3) - 1, high + 3
    return (low, high + 1) if low == high else (low - 1, high + 2)


def _spelt_numbers(column: Levels) -> Numbers:
    """A batch or a chunk with one stray, such as C536366, comes as labels."""
    return Numbers(column.spread(read_amounts(column.text, ".").values, np.nan))


def _banded(sizes: Numbers, low: float, high: float, unit: str) -> Levels:
    labels = [f"{low:.0f} to {high:.0f} {unit}", f"fewer than {low:.0f} {unit}", f"more than {high:.0f} {unit}"]
    codes = np.select([sizes.missing(), sizes.values < low, sizes.values > high], [-1, 1, 2], 0)
    return Levels(codes, pd.Index(labels, dtype=object))


def _placeholders(column: Levels) -> Levels:
    trimmed = pc.utf8_trim_whitespace(column.text)
    found = np.flatnonzero(text.is_placeholder(trimmed))
    codes, labels = pd.factorize(trimmed.take(found).to_numpy(zero_copy_only=False))
    by_label = np.zeros(len(column.labels), int)
    by_label[found] = codes + 1
    return Levels(column.spread(by_label, -1), pd.Index([text.SOUND, *labels], dtype=object))
