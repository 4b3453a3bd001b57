"""Numbers as files spell them: decimal commas, thousands marks, a unit beside each."""

from __future__ import annotations

import re

import pyarrow as pa
import pyarrow.compute as pc

# What stands for a missing value among numbers, dates or booleans, in lower case.
MISSING = (
    *("", "-", "--", ".", "?", "na", "n/a", "n.a.", "<na>", "nan", "nat", "nil", "none", "null", "\\n"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)
PLAIN_NUMBER = r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?"

_OTHER_MARK = {".": ",", ",": "."}
_SPACES = " \u00a0\u202f'\u2019"
_CURRENCY = "[$€£¥₹]"
_UNIT = re.compile(
    rf"-?(?P<before>{_CURRENCY} ?)?[+-]?[\d.,{_SPACES}]*\d(?P<after>\s?(%|{_CURRENCY})|\s[^\W\d][^\s\d]*)?"
)


def without_unit(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells without a currency sign or unit, if all have the same one."""
    match = _UNIT.fullmatch(cells.drop_null()[0].as_py())
    if not match:
        return cells
    before, after = match["before"] or "", match["after"] or ""
    if not (before or after) or not all_match(cells, rf"-?\Q{before}\E.*\Q{after}\E"):
        return cells
    return pc.replace_substring(cells, before, "") if before else pc.replace_substring(cells, after, "")


def decimal_marks(cells: pa.ChunkedArray) -> str:
    """The decimal marks under which every cell is a number: none, one, or both (as for 12 and 1,234)."""
    return "".join(mark for mark in ".," if all_match(cells, _pattern(mark)))


def has_marks(cells: pa.ChunkedArray) -> bool:
    return any(pc.any(pc.match_substring(cells, mark)).as_py() for mark in ".,")


def is_code(cells: pa.ChunkedArray) -> bool:
    """Whether digits are labels: some have a leading zero, or more digits than a number keeps."""
    if has_marks(cells.slice(0, 100)):
        return False
    suspects = cells.filter(pc.or_(pc.starts_with(cells, "0"), pc.greater(pc.binary_length(cells), 18)))
    if pc.any(pc.match_substring_regex(suspects, r"^0(\d+|[xX].*)$")).as_py():
        return True
    long = suspects.filter(pc.match_substring_regex(suspects, r"^\d{19,}$")).to_pylist()
    return any(len(digits) > 19 or int(digits) >= 2**63 for digits in long)


def parse(cells: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    """Read cells that are numbers under the decimal `mark`."""
    if mark == "." and (plain := parse_plain(cells)) is not None:
        return plain
    digits = pc.replace_substring_regex(cells, f"[{_OTHER_MARK[mark]}{_SPACES}]", "")
    return parse_plain(pc.replace_substring(digits, ",", "."))


def parse_plain(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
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


def all_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    """Whether every value fits the pattern. A look at the first few settles most columns."""
    return all(
        pc.all(pc.match_substring_regex(some, f"^(?:{pattern})$"), min_count=0).as_py()
        for some in (cells.slice(0, 100), cells)
    )


def _pattern(mark: str) -> str:
    point, thousands = re.escape(mark), f"[{_OTHER_MARK[mark]}{_SPACES}]"
    whole = rf"\d+|[1-9]\d{{0,2}}({thousands}\d{{3}})+"
    return rf"[+-]?((({whole})({point}\d*)?|{point}\d+)([eE][+-]?\d+)?|(?i:inf|infinity))"
