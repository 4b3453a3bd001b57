"""A finding's rows as a SQL condition, for a person to paste after WHERE. kmedrift itself never runs it."""

from __future__ import annotations

import math
import re

from kmedrift.text import TOKEN_MARK
from kmedrift.verdicts import Condition, Finding

_PART_OF_A_NESTED_COLUMN = re.compile(r"\.|\[\]")
# MySQL, Snowflake and BigQuery would take the quote after such a backslash as part of the text.
_BACKSLASH_BEFORE_A_QUOTE = re.compile(r"""\\(['"]|$)""")


def where_clause(finding: Finding) -> str | None:
    """In standard SQL, the rows that the finding's share counts, within its segment. None if SQL cannot say it."""
    if finding.figures is None or not finding.figures.conditions:
        return None
    terms = [_term(each) for each in (*finding.within, *finding.figures.conditions)]
    return None if None in terms else " AND ".join(filter(None, terms))


def _term(condition: Condition) -> str | None:
    name = _quoted(condition.column, '"')
    # With a unit, the cells are text or times from which the numbers were read.
    if name is None or condition.unit or _PART_OF_A_NESTED_COLUMN.search(condition.column):
        return None
    if condition.aspect not in (None, "length") or str(condition.equals).startswith(TOKEN_MARK):
        return None
    if condition.is_null:
        return f"{name} IS NULL"
    value = f"LENGTH(CAST({name} AS VARCHAR))" if condition.aspect else name
    ends = {"=": condition.equals, ">=": condition.low, "<": condition.high}
    literals = {sign: _literal(end) for sign, end in ends.items() if end is not None}
    if None in literals.values():
        return None
    return " AND ".join(f"{value} {sign} {literal}" for sign, literal in literals.items()) or f"{name} IS NOT NULL"


def _literal(value: str | float) -> str | None:
    if isinstance(value, str):
        return _quoted(value, "'")
    if isinstance(value, bool):
        return str(value).upper()
    if not math.isfinite(value):
        return None
    return str(int(value)) if float(value).is_integer() and abs(value) < 2**63 else repr(float(value))


def _quoted(text: str, quote: str) -> str | None:
    """None for text that would not survive being shown and pasted."""
    if not text.isprintable() or _BACKSLASH_BEFORE_A_QUOTE.search(text):
        return None
    return quote + text.replace(quote, 2 * quote) + quote
