"""Numbers as text spells them, from any source: decimal commas, thousands marks, a unit beside each."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kmedrift.tables.columns import Numbers, as_levels

# What stands for a missing value among numbers, dates or booleans, in lower case.
MISSING = (
    *("", "-", "--", ".", "?", "na", "n/a", "n.a.", "<na>", "nan", "nat", "nil", "none", "null", "\\n"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)
PLAIN_NUMBER = r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?"

_OTHER_MARK = {".": ",", ",": "."}
_SPACES = " \u00a0\u202f'\u2019"
_CURRENCY_CODES = (
    "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|RMB|HKD|SGD|INR|KRW|SEK|NOK|DKK|PLN|CZK|HUF|RON|RUB|TRY|UAH|BRL|MXN|ARS|CLP|"
    "COP|ZAR|NGN|KES|EGP|AED|SAR|ILS|THB|IDR|MYR|PHP|VND|TWD"
)
_CURRENCY = rf"[A-Z]{{0,2}}\p{{Sc}}|{_CURRENCY_CODES}"
_COMMON_UNIT = rf"{_CURRENCY}|%|°[CF]?|[mnµ]s|[kcm]m|[km]g|ml|[kKMGT]i?B|[kM]Wh?|min|sec|lbs?|oz|mi|ft"
# Any other unit must stand apart from its number, since 12B is a seat.
_AMOUNT = (
    rf"^(?P<sign>-?)(?P<before>{_CURRENCY})?\pZ?(?P<numeral>[+-]?[\d.,{_SPACES}]*\d)"
    rf"(?:\pZ?(?P<common>{_COMMON_UNIT})|\pZ(?P<other>\pL[^\pZ\d]{{0,11}}))?$"
)
_MAY_BE_NUMBER = rf"^\s*(-?({_CURRENCY})?\pZ?[+-]?[.,]?\pN|[+-]?(?i:inf|true|false))"
_PLAIN_MISSING = ("", "na", "n/a", "<na>", "nan", "none", "null", "\\n", "#n/a")  # as programs write it
_MAX_UNITS = 50  # with more, these are words that follow a number, as in an address
_MIN_CODE_DIGITS = 4

Texts: TypeAlias = pa.Array | pa.ChunkedArray


@dataclass(frozen=True, eq=False)
class Amounts:
    """What each of some texts spells: a number, with or without a unit, a missing value, or else a word."""

    values: np.ndarray
    is_word: np.ndarray
    units: pa.Array
    mark: str

    @cached_property
    def distinct_units(self) -> list[str]:
        return sorted(pc.unique(self.units).drop_null().to_pylist())


def read_amounts(texts: pa.Array, mark: str) -> Amounts:
    """`mark` is the decimal mark, unless more of the texts can be read only with the other. True is 1."""
    no_units = pa.nulls(len(texts), texts.type)
    if (plain := parse_plain(texts)) is not None:
        return Amounts(_floats(plain), np.zeros(len(texts), bool), no_units, mark)
    values, candidates = np.full(len(texts), np.nan), _flags(pc.match_substring_regex(texts, _MAY_BE_NUMBER))
    if not candidates.any():  # compiling the patterns below takes longer than all else about a short column
        return Amounts(values, _flags(without_missing(texts).is_valid()), no_units, mark)
    spelt = pc.utf8_trim_whitespace(texts.filter(candidates))
    numerals, units = split_units(spelt)
    fits = {each: _flags(pc.match_substring_regex(numerals, f"^(?:{_pattern(each)})$")) for each in ".,"}
    mark = max((mark, _OTHER_MARK[mark]), key=lambda each: fits[each].sum())
    found = _floats(pc.index_in(pc.ascii_lower(spelt), pa.array(["false", "true"], texts.type)))
    for each, chosen in (mark, fits[mark]), (_OTHER_MARK[mark], fits[_OTHER_MARK[mark]] & ~fits[mark]):
        found[chosen] = _floats(parse(numerals.filter(chosen), each))
    if pc.count_distinct(units).as_py() > _MAX_UNITS:
        found[_flags(units.is_valid())] = np.nan
    values[candidates] = found
    units = pc.replace_with_mask(no_units, pa.array(candidates), pc.if_else(np.isnan(found), None, units))
    return Amounts(values, np.isnan(values) & _flags(without_missing(texts).is_valid()), units, mark)


def as_labels(texts: pa.Array, mark: str) -> pa.Array:
    """One spelling for each number, which is the label that it has in a column of numbers. Words stay as they are."""
    amounts = read_amounts(texts, mark)
    is_kept = amounts.is_word | _flags(amounts.units.is_valid()) | (np.abs(amounts.values) >= 2**53)
    labels = as_levels(Numbers(np.where(is_kept, np.nan, amounts.values)))
    return pc.if_else(is_kept, texts, labels.text.take(pa.array(labels.codes, mask=labels.missing())))


def split_units(cells: Texts) -> tuple[Texts, Texts]:
    """Each cell without its currency or unit, and that unit or a null."""
    parts = pc.extract_regex(cells, _AMOUNT)
    sign, before, numeral, common, other = (pc.struct_field(parts, at) for at in range(5))
    nothing = pa.scalar("", cells.type)
    units = pc.binary_join_element_wise(before, common, other, nothing)
    numerals = pc.coalesce(pc.binary_join_element_wise(sign, numeral, nothing), cells)
    return numerals, pc.if_else(pc.equal(units, nothing), None, units)


def is_common_unit(unit: str) -> bool:
    return all_match(pa.array([unit]), _COMMON_UNIT)


def without_missing(cells: Texts) -> Texts:
    """The cells without padding, and with a null for every marker of a missing value."""
    trimmed = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(pc.ascii_lower(trimmed), pa.array(MISSING, cells.type)), None, trimmed)


def is_code_with_strays(cells: Texts) -> bool:
    """Whether the digits all have one width, as postcodes do, and somebody typed something else among them."""
    is_digits = pc.ascii_is_decimal(cells)
    widths = pc.min_max(pc.binary_length(cells.filter(is_digits))).as_py()
    if not _MIN_CODE_DIGITS <= (widths["min"] or 0) == widths["max"]:
        return False
    others = pc.ascii_lower(pc.utf8_trim_whitespace(cells.filter(pc.invert(is_digits))))
    strays = others.filter(pc.invert(pc.is_in(others, pa.array(_PLAIN_MISSING, cells.type))))
    return len(strays) > 0 and not pc.any(pc.match_substring_regex(strays, _MAY_BE_NUMBER)).as_py()


def are_of_one_width(values: np.ndarray) -> bool:
    """Whether they are whole numbers with equally many digits, and so may be codes."""
    for some in values[:64], values:
        some = some[np.isfinite(some)] if (is_float := some.dtype.kind == "f") else some
        if len(some) and (some.min() < 10 ** (_MIN_CODE_DIGITS - 1) or (is_float and (some != np.rint(some)).any())):
            return False
    return len(some) > 0 and len(str(int(some.min()))) == len(str(int(some.max())))


def decimal_marks(cells: Texts) -> str:
    """The decimal marks under which every cell is a number: none, one, or both (as for 12 and 1,234)."""
    return "".join(mark for mark in ".," if all_match(cells, _pattern(mark)))


def has_marks(cells: Texts) -> bool:
    return any(pc.any(pc.match_substring(cells, mark)).as_py() for mark in ".,")


def is_code(cells: Texts) -> bool:
    """Whether digits are labels: some have a leading zero, or more digits than a number keeps."""
    if has_marks(cells.slice(0, 100)):
        return False
    suspects = cells.filter(pc.or_(pc.starts_with(cells, "0"), pc.greater(pc.binary_length(cells), 18)))
    is_padded = pc.any(pc.match_substring_regex(suspects, r"^0(\d+|[xX].*)$")).as_py()
    long = suspects.filter(pc.match_substring_regex(suspects, r"^\d{19,}$"))
    is_too_long = pc.any(pc.or_(pc.greater(pc.binary_length(long), 19), pc.greater(long, str(2**63 - 1)))).as_py()
    return bool(is_padded or is_too_long) and not has_marks(cells)


def parse(cells: Texts, mark: str) -> Texts:
    """Read cells that are numbers under the decimal `mark`."""
    if mark == "." and (plain := parse_plain(cells)) is not None:
        return plain
    digits = pc.replace_substring_regex(cells, f"[{_OTHER_MARK[mark]}{_SPACES}]", "")
    return parse_plain(pc.replace_substring(digits, ",", "."))


def parse_plain(cells: Texts) -> Texts | None:
    """The numbers as a program writes them, or None. This is the fast path: Arrow's cast does all the checking."""
    try:
        cells.slice(0, 100).cast(pa.float64())
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    try:
        cells.slice(0, 100).cast(pa.int64())
        return cells.cast(pa.int64())
    except pa.ArrowInvalid:
        return numbers


def all_match(cells: Texts, pattern: str) -> bool:
    """Whether every value fits the pattern. A look at the first few settles most columns."""
    return all(
        pc.all(pc.match_substring_regex(some, f"^(?:{pattern})$"), min_count=0).as_py()
        for some in (cells.slice(0, 100), cells)
    )


def _pattern(mark: str) -> str:
    point, thousands = re.escape(mark), f"[{_OTHER_MARK[mark]}{_SPACES}]"
    whole = rf"\d+|[1-9]\d{{0,2}}({thousands}\d{{3}})+"
    return rf"[+-]?((({whole})({point}\d*)?|{point}\d+)([eE][+-]?\d+)?|(?i:inf|infinity))"


def _flags(flags: pa.Array) -> np.ndarray:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def _floats(values: pa.Array) -> np.ndarray:
    return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False, writable=True)
