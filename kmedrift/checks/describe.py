"""A verdict's reason, and its list of findings at a length that can be read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from kmedrift import wording
from kmedrift.checks.measurement import Measurement
from kmedrift.settings import FEWEST_PERIODS
from kmedrift.verdicts import Finding, FindingKind

MAX_FINDINGS = 50
_MAX_SPELT_OUT = 200  # columns in one description


def drift(findings: Sequence[Finding]) -> str:
    return f"Drift in {summary(findings)}."


def summary(findings: Sequence[Finding]) -> str:
    first, more = findings[0], len(findings) - 1
    where = f", where {first.segment}" if first.segment else ""
    count = f"; {wording.counted(len(_changed(findings)), 'column')} changed" if len(findings) > MAX_FINDINGS else ""
    others = f" (and {wording.counted(more, 'more finding')}{count})" if more else ""
    return f"{first.description}{where}{others}"


def shortened(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """At most `MAX_FINDINGS`. Where there are more, the last stands for the rest, and has all their columns."""
    if len(findings) <= MAX_FINDINGS:
        return tuple(findings)
    kept, rest = findings[: MAX_FINDINGS - 1], findings[MAX_FINDINGS - 1 :]
    names = _changed(rest)
    text = f"{wording.listed(names or ['the batch'], _MAX_SPELT_OUT)}: {wording.counted(len(rest), 'more finding')}"
    return (*kept, Finding(tuple(names), FindingKind.MORE, None, None, text))


def warming_up(periods: int) -> str:
    return (
        f"Warming up: the reference has {wording.counted(periods, 'period')}, and {FEWEST_PERIODS} show what is usual."
    )


def set_aside(warm_up: Mapping[str, Sequence[Finding]]) -> str:
    batches = "; ".join(f"batch {key} had {summary(findings)}" for key, findings in warm_up.items())
    return f"What stood out in the warm-up does not count as usual: {batches}."


def unproven(measured: Measurement) -> str:
    rows = wording.counted(measured.rows_used[1], "row")
    return f"The {measured.what} {measured.where} is required, and {rows} are too few to tell it from chance."


def columns_and_segments(columns: int, segments: int) -> str:
    counted = wording.counted(columns, "column")
    return f"in {counted} and {wording.counted(segments, 'segment')}" if segments else f"in {counted}"


def within_tolerances(where: str) -> str:
    return f"The changes {where} are within their tolerances."


def within_usual(where: str, periods: int) -> str:
    count = wording.counted(periods, "period")
    return f"Nothing {where} is beyond the usual variation of the reference's {count}."


def within_bounds(measured: Measurement, alpha: float) -> str:
    if not (sizes := [each.size for each in measured.signals if each.pvalue <= alpha]):
        ways = f": {wording.ways(measured.covered)}" if measured.covered.keys() - {"value"} else ""
        return f"No {measured.what} found {measured.where}{ways} (p = {measured.pvalue:.2g})."
    return f"The {measured.what} {measured.where} is within its bounds (effect size {max(sizes):.2g})."


def _changed(findings: Sequence[Finding]) -> list[str]:
    return list(dict.fromkeys(name for each in findings for name in each.changed_columns))
