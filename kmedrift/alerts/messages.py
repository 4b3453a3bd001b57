"""The wording of alerts."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from kmedrift.text import printable
from kmedrift.verdicts import Finding, Status, Verdict

MAX_FINDINGS = 5
MAX_LINE = 300


class Severity(StrEnum):
    CRITICAL = "critical"
    WARNING = "warning"
    INFO = "info"


class AlertKind(StrEnum):
    OPENED = "opened"
    UPDATED = "updated"  # something new has drifted
    REMINDER = "reminder"  # a snooze has ended, and the incident has not
    RESOLVED = "resolved"
    TEST = "test"


@dataclass(frozen=True, kw_only=True)
class Alert:
    """One message. Those of one incident share a `thread`, by which a pager resolves what it raised."""

    monitor: str
    kind: str
    severity: str
    title: str
    body: str
    thread: str
    incident_id: int | None = None
    batch_key: str | None = None


def title(headline: str, monitor: str) -> str:
    # Teams renders a title as Markdown, whatever the body's format.
    return f"{headline}: " + re.sub(r"[^\w .,/=+-]", "_", monitor)


def headline(kind: AlertKind, result: Verdict) -> str:
    problem = "Drift" if result.status == Status.DRIFT else "Not tested"
    return {AlertKind.UPDATED: f"{problem} (new)", AlertKind.REMINDER: f"{problem} (still open)"}.get(kind, problem)


def evidence(result: Verdict, batch_key: str, first: Sequence[Finding] = ()) -> list[str]:
    """What changed, where and by how much. The findings in `first` lead."""
    findings = [*first, *(finding for finding in result.findings if finding not in first)]
    lines = [f"Batch {batch_key}: {result.reason}"]
    lines += [f"- {'new: ' * (finding in first)}{_finding(finding)}" for finding in findings[:MAX_FINDINGS]]
    if len(findings) > MAX_FINDINGS:
        lines.append(f"- and {len(findings) - MAX_FINDINGS} more")
    figures = _figures(result.effect_size, result.pvalue)
    if result.batch_rows:
        against = f" against {result.reference_rows:,}" if result.reference_rows else ""
        figures.insert(0, f"{result.batch_rows:,} rows{against}")
    return [*lines, ", ".join(figures) + "."] if figures else lines


def body(lines: Iterable[str]) -> str:
    return "\n".join(shorten(printable(line[: MAX_LINE + 1]), MAX_LINE) for line in lines)


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def _finding(finding: Finding) -> str:
    text = finding.description
    if finding.figures is None and not all(column in text for column in finding.columns):
        text = f"{', '.join(finding.columns)}: {text}"
    if finding.segment:
        text += f", where {finding.segment}"
    figures = _figures(finding.effect_size, finding.pvalue)
    return f"{text} ({', '.join(figures)})" if figures else text


def _figures(effect_size: float | None, pvalue: float | None) -> list[str]:
    named = {"effect size": effect_size, "p-value": pvalue}
    return [f"{name} {value:.2g}" for name, value in named.items() if value is not None]
