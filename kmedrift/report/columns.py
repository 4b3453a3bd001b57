"""Every column of a result, changed ones first, with its figures in the reference and in the batch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo

from kmedrift import wording
from kmedrift.explain.overview import Difference
from kmedrift.verdicts import Metric, Status, Verdict

_MEDIAN, _OF_LEVEL = "median", "share of "
_TIMES = (-6.2e10, 2.534e11)  # seconds since 1970, at the ends of the calendar
_MIN_TELLING_GAP = 0.05


@dataclass(frozen=True)
class Line:
    """`gap` ranks a column's figures by how far they moved. It is 0 for one that lies within its band."""

    name: str
    reference: str
    batch: str
    gap: float
    is_outside: bool = False


@dataclass(frozen=True)
class ColumnSummary:
    name: str
    findings: list[int]  # their ranks, from 1
    note: str | None
    lines: list[Line]  # the most telling first


def summaries(result: Verdict, zone: tzinfo) -> list[ColumnSummary]:
    """From the usual bands of a monitor's metrics if it has any, and else from both sides' own figures."""
    lines: dict[str, list[Line]] = defaultdict(list)
    if result.has_usual_ranges or not result.overview:
        for metric in result.metrics:
            if metric.column is not None:
                lines[metric.column].append(_against_band(metric, zone))
    else:
        for contrast in result.overview:
            lines[contrast.column].append(_against_reference(contrast))
    ranks = defaultdict(list)
    for rank, finding in enumerate(result.findings if result.status == Status.DRIFT else (), 1):
        for name in finding.changed_columns:
            ranks[name].append(rank)
    return [
        ColumnSummary(name, ranks.get(name, []), result.left_out.get(name), _ordered(lines[name], name in ranks))
        for name in dict.fromkeys([*ranks, *lines, *result.left_out])
    ]


def figure_texts(metric: str, values: Sequence[float], zone: tzinfo = UTC) -> list[str]:
    """Several values of one metric, with enough digits to tell them apart."""
    if _is_share(metric):
        texts = list(map(wording.percent, values))
        is_clear = len(set(texts)) == len(set(values))
        return texts if is_clear else [f"{text}%" for text in wording.amounts([100 * each for each in values])]
    if metric.endswith(" time"):
        seconds = (min(max(each, _TIMES[0]), _TIMES[1]) for each in values)
        return [f"{datetime.fromtimestamp(each, zone):%Y-%m-%d %H:%M}" for each in seconds]
    return wording.amounts(values)


def _is_share(metric: str) -> bool:
    return metric.startswith(_OF_LEVEL) or metric.endswith(" share")


def _against_band(metric: Metric, zone: tzinfo) -> Line:
    if metric.usual_low is None or metric.usual_high is None:
        return Line(metric.name, "", figure_texts(metric.name, [metric.value], zone)[0], 0)
    low, high, value = figure_texts(metric.name, [metric.usual_low, metric.usual_high, metric.value], zone)
    half = (metric.usual_high - metric.usual_low) / 2
    gap = abs(metric.value - metric.usual_low - half) / max(half, 1e-300)
    is_outside = not metric.usual_low <= metric.value <= metric.usual_high
    return Line(metric.name, low if low == high else f"{low} to {high}", value, gap * is_outside, is_outside)


def _against_reference(contrast: Difference) -> Line:
    sides = contrast.reference, contrast.batch
    if None in sides or _is_share(contrast.name):
        old, new = ("" if each is None else figure_texts(contrast.name, [each])[0] for each in sides)
    else:
        old, new = figure_texts(contrast.name, [each or 0.0 for each in sides])
    return Line(contrast.name, old, new, contrast.gap)


def _ordered(lines: list[Line], has_changed: bool) -> list[Line]:
    """Of a changed column, the figure that moved most leads; of any other, its median or its commonest level."""
    if not lines:
        return lines
    typical = (each for each in lines if each.name == _MEDIAN or each.name.startswith(_OF_LEVEL))
    moved = max(lines, key=lambda each: each.gap)
    first = moved if has_changed and moved.gap > _MIN_TELLING_GAP else next(typical, lines[-1])
    return [first, *(each for each in lines if each is not first)]
