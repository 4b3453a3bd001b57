"""A finding's sentence and its segment, made from its figures. Nothing reads them back."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from kmedrift import wording
from kmedrift.rounding import MAX_DIGITS, rounded
from kmedrift.verdicts import Condition, Figures, Finding, FindingKind, Measure

_OF_ALL_ITS_COLUMNS = (FindingKind.NULLS, FindingKind.DEPENDENCE, FindingKind.JOINT, FindingKind.REPEATED_KEYS)
_EXACT_DIGITS = 9
_INTEGER_LIMITS = {2.0**bits - less for bits in (31, 32, 63, 64) for less in (0, 1)}


def finding(
    columns: Sequence[str],
    kind: FindingKind,
    figures: Figures,
    within: Sequence[Condition] = (),
    *,
    pvalue: float | None = None,
    effect_size: float | None = None,
) -> Finding:
    """The figures are those of the rows `within` the segment."""
    figures, within = _anonymous(figures), [_anonymous_rows(each) for each in within]
    text = sentence(columns, kind, figures, within)
    return Finding(tuple(columns), kind, pvalue, effect_size, text, segment(within), tuple(within), figures)


def _anonymous(figures: Figures) -> Figures:
    """A median or a common value is somebody's cell, so a long one is rounded."""
    if figures.measure in (Measure.MEDIAN, Measure.SPREAD) and figures.unit is None:
        before, after, *ends = (each and _shortened(each) for each in (figures.before, figures.after, *figures.ends))
        figures = replace(figures, before=before, after=after, ends=tuple(each or 0.0 for each in ends))
    rows, more = figures.rows and _anonymous_rows(figures.rows), tuple(map(_anonymous_rows, figures.and_rows))
    return replace(figures, rows=rows, and_rows=more, also=tuple(map(_anonymous, figures.also)))


def _anonymous_rows(rows: Condition) -> Condition:
    value = rows.equals
    if not isinstance(value, float | int) or rows.unit or _shortened(value) == value:
        return rows
    near = float(rounded(value, MAX_DIGITS, down=True))
    far = near + math.copysign(10.0 ** (math.floor(math.log10(abs(value))) + 1 - MAX_DIGITS), value)
    return replace(rows, equals=None, low=min(near, far), high=max(near, far))


def _shortened(value: float) -> float:
    """A whole number, unless it is a placeholder, such as 999999999 or 2147483647."""
    size = abs(value)
    is_placeholder = set(f"{size:.0f}") == {"9"} or size in _INTEGER_LIMITS
    is_long = 10**MAX_DIGITS < size < 1e20 and not size % 1
    return float(rounded(value, MAX_DIGITS)) if is_long and not is_placeholder else value


def inside(found: Finding, conditions: Sequence[Condition]) -> Finding:
    """A finding that was made from a segment's rows alone, as one of the whole table."""
    within = (*conditions, *found.within)
    text = sentence(found.columns, found.kind, found.figures, within) if found.figures else found.description
    return replace(found, description=text, segment=segment(within), within=within)


def sentence(columns: Sequence[str], kind: FindingKind, figures: Figures, within: Sequence[Condition] = ()) -> str:
    """For example "origin: new level HPN, 2.1% of rows"."""
    if not columns or kind is FindingKind.ROW_COUNT:
        subject = "the row count" if kind is FindingKind.ROW_COUNT else "the batch"
    else:
        subject = wording.listed(columns) if kind in _OF_ALL_ITS_COLUMNS or figures.and_rows else columns[0]
    rows = "the segment's rows" if within else "rows"

    def clause(more: Figures) -> str:
        is_hole = figures.measure is more.measure is Measure.COUNT
        return _hole(more) if is_hole else _clause(columns, kind, more, rows)

    return f"{subject}: " + "; ".join([_clause(columns, kind, figures, rows), *map(clause, figures.also)])


def segment(within: Sequence[Condition]) -> str | None:
    """For example "origin = JFK, carrier is null"."""
    return ", ".join(map(_condition, within)) or None


def _clause(columns: Sequence[str], kind: FindingKind, figures: Figures, rows: str) -> str:
    before, after, unit = figures.before, figures.after or 0.0, figures.unit
    if figures.measure is Measure.SHARE:
        return _share(columns, kind, figures, rows)
    if before is None:
        return f"{figures.what or figures.measure} {wording.amounts([after], unit, digits=2)[0]}"
    if kind is FindingKind.ROW_COUNT and not before:
        return f"{wording.counted(round(after), 'row')}, where none are usual"
    if kind is FindingKind.ROW_COUNT:
        ratio = wording.amounts([after / before, 1], digits=2)[0]
        return f"{wording.counted(round(after), 'row')}, {ratio} times the usual {before:,.0f}"
    if figures.measure is Measure.OFFSET:
        gap = wording.amounts([abs(after - before)], unit, digits=2)[0]
        return f"typically {gap} {'above' if after > before else 'below'} {_implied(columns)}"
    if figures.measure is Measure.DEPENDENCE:
        decimals = next((places for places in (2, 3) if abs(after - before) > 2 * 10.0**-places), 4)
        old, new = (f"{round(value, decimals) + 0.0:.{decimals}f}" for value in (before, after))
        return f"{figures.what or 'correlation'} {old} to {new}"
    if figures.ends:
        (low, new_low), (high, new_high) = (wording.amounts(figures.ends[end::2], unit) for end in (0, 1))
        values = f"its {figures.aspect}" if figures.aspect else "values"
        return f"the middle 80% of {values} spanned {low} to {high}, now {new_low} to {new_high}"
    change = " to ".join(wording.amounts([before, after], unit))
    if kind is FindingKind.RELATION and figures.measure is Measure.DISTANCE:
        return f"its typical distance from {_implied(columns)} went from {change}"
    name = figures.what or " ".join(filter(None, [figures.measure, figures.aspect]))
    return f"{name} {change}" + (f" ({wording.two_digits(figures.factor)} times)" if figures.factor else "")


def _hole(figures: Figures) -> str:
    """For example "country = UK is gone, of about 300 rows"."""
    picked, due = figures.rows, f"of about {wording.counted(round(figures.before or 0), 'row')}"
    if picked and picked.unit == wording.TIME_OF_DAY:
        return f"{_range(picked)} it has {f'{figures.after:,.0f}' if figures.after else 'none'} {due}"
    where = _condition(picked) if picked else figures.what
    return f"{where} has {figures.after:,.0f} {due}" if figures.after else f"{where} is gone, {due}"


def _share(columns: Sequence[str], kind: FindingKind, figures: Figures, rows: str) -> str:
    before, after, picked = figures.before or 0.0, figures.after or 0.0, figures.rows
    change = wording.percents(before, after)
    if (picked.is_null and not picked.aspect) if picked else kind is FindingKind.NULLS:
        return " ".join(filter(None, ["nulls", change, figures.what]))
    if kind is FindingKind.RELATION and figures.factor:
        times = wording.two_digits(figures.factor)
        return f"{wording.percent(after - before)} of {rows} are about {times} times {_implied(columns)}"
    if kind is FindingKind.RELATION and picked is None and figures.what is None:
        return f"rows far from {_implied(columns)}: {change}"
    if figures.what or picked is None:
        return f"{figures.what or 'such rows'}: {change} of {rows}"
    if figures.and_rows or picked.column not in columns[:1]:
        return f"{change} of {rows} have {' and '.join(map(_condition, figures.conditions))}"
    if not isinstance(picked.equals, str):
        return f"{_values(picked)}: {change} of {rows}"
    if picked.aspect:
        return f"the {picked.aspect} {picked.equals[:40]!r}: {change} of {rows}"
    level = f"level {wording.short(picked.equals)}"
    twin = f", another spelling of {wording.short(figures.twin_of)}," if figures.twin_of else ""
    if before == 0:
        return f"new {level}{twin or ','} {wording.percent(after)} of {rows}"
    if after == 0:
        return f"{level} is gone, from {wording.percent(before)} of {rows}"
    return f"{level}{twin} {change} of {rows}"


def _implied(columns: Sequence[str]) -> str:
    others = columns[1:]
    if not others:
        return "what its other parts imply"
    return f"what {wording.listed(others)} {'implies' if len(others) == 1 else 'imply'}"


def _values(condition: Condition) -> str:
    """For example "the value -999" or "length below 21"."""
    if condition.is_null:
        return f"no {condition.aspect}" if condition.aspect else "nulls"
    if condition.equals is not None:
        return f"a {condition.aspect} of {_value(condition)}" if condition.aspect else f"the value {_value(condition)}"
    return f"{condition.aspect or 'values'} {_range(condition)}"


def _condition(condition: Condition) -> str:
    name = f"{condition.column} ({condition.aspect})" if condition.aspect else condition.column
    if condition.is_null:
        return f"{name} is null"
    return f"{name} {_range(condition)}" if condition.equals is None else f"{name} = {_value(condition)}"


def _value(condition: Condition) -> str:
    value = condition.equals
    if isinstance(value, str):
        return wording.short(value)
    assert value is not None
    return wording.amounts([value], condition.unit, digits=5)[0] if condition.unit else wording.exact(value)


def _range(condition: Condition) -> str:
    low, high = condition.low, condition.high
    digits = 3 if condition.unit == wording.SECONDS else _EXACT_DIGITS
    ends = wording.amounts([end for end in (low, high) if end is not None], condition.unit, digits)
    if len(ends) == 2:
        return f"from {ends[0]} to under {ends[1]}"
    if condition.unit in (wording.DATE, wording.TIME_OF_DAY):
        return f"before {ends[0]}" if low is None else f"from {ends[0]} on"
    return f"below {ends[0]}" if low is None else f"of {ends[0]} or more"
