"""The wording of alerts."""

from __future__ import annotations

import re
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from kmedrift import wording
from kmedrift.text import printable
from kmedrift.verdicts import Finding, Status, Verdict

MAX_FINDINGS = 5
MAX_LINE = 300
_MIN_LINE = 20
_LAST_LINES = 3  # the incident, its report and the command for its rows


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


@dataclass(frozen=True, kw_only=True)
class Digest(Alert):
    """The alerts of several monitors as one message. No pager gets one, since it could not resolve them one by one."""

    parts: tuple[Alert, ...]


def digest(alerts: Sequence[Alert]) -> Digest:
    """Of recoveries, or else of alerts on open incidents."""
    is_recovery = alerts[0].kind == AlertKind.RESOLVED
    names = [each.monitor for each in alerts]
    return Digest(
        monitor=", ".join(names),
        kind=(AlertKind.RESOLVED if is_recovery else AlertKind.OPENED).value,
        severity=next(each.value for each in Severity if any(alert.severity == each for alert in alerts)),
        title=title(f"{'Resolved' if is_recovery else 'Incidents'} in {len(names)} monitors", wording.listed(names)),
        body="\n\n".join(f"{each.title}\n{each.body}" for each in alerts),
        thread=thread_of(*(each.thread for each in alerts)),
        parts=tuple(alerts),
    )


def thread_of(*identity: object) -> str:
    return f"kmedrift-{uuid.uuid5(uuid.NAMESPACE_OID, repr(identity))}"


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


def fitted(alert: Alert, length: int) -> str:
    """The body within a service's limit. Each part of a digest has an equal share of it, and keeps its title."""
    if len(alert.body) <= length:
        return alert.body
    if isinstance(alert, Digest):
        share = length // len(alert.parts) - 3
        parts = [(each.title, fitted(each, max(share - len(each.title), 0))) for each in alert.parts]
        return shorten("\n\n".join("\n".join(filter(None, each)) for each in parts), length)
    # The lines between the verdict and the way to the report go first, and no link is cut in two.
    first, *others = alert.body.split("\n")
    while others and len("\n".join([first, *others])) > length:
        del others[max(len(others) - _LAST_LINES - 1, 0)]
    return shorten("\n".join([first, *others]), length) if length >= _MIN_LINE else ""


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
