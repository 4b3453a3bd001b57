"""What a holiday, a mute or late rows make expected of a batch."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from kmedrift.checks.usual.missing_rows import is_of_extent
from kmedrift.checks.usual.of_numbers import RESCALED
from kmedrift.tables.text import PLACEHOLDERS
from kmedrift.verdicts import Finding, FindingKind, Rule, Status, Verdict

_SWINGS = {
    *(FindingKind.LEVELS, FindingKind.LOST_LEVEL, FindingKind.SHIFT, FindingKind.SPREAD, FindingKind.TAIL),
    *(FindingKind.SHAPE, FindingKind.WORDS, FindingKind.CLUSTER, FindingKind.JOINT, FindingKind.CONDITIONAL),
}
# Only what is usual can tell these from faults.
_SWINGS_IF_FAMILIAR = {FindingKind.VALUE, FindingKind.FORM, FindingKind.KEYS, FindingKind.CHANGES, FindingKind.METRIC}
_NEARLY_CONSTANT = 0.98  # of the rows
_BROKEN_RELATION = 2.0  # times its limit: other customers weaken a relation, and a bad join destroys it


@dataclass(frozen=True)
class Occasion:
    """The row count may be from `fewest` to `most` times the usual one."""

    name: str
    allows_swings: bool = True
    fewest: float = 0.0
    most: float = math.inf

    @classmethod
    def of_late_rows(cls, growth: float, had_passed: bool) -> Occasion:
        """Other batches are remembered without theirs. They cannot cure a batch that already had too many rows."""
        return cls("late rows", allows_swings=had_passed, fewest=1, most=math.inf if had_passed else 1.1 * growth)

    def excuses(self, finding: Finding) -> bool:
        """Never a breach, damage or a fault of integrity."""
        figures = finding.figures
        if finding.kind is FindingKind.ROW_COUNT and figures:
            return self.fewest <= (figures.after or 0) / (figures.before or 1) <= self.most
        if is_of_extent(finding) or (finding.kind is FindingKind.STALE and finding.unusualness):  # nobody was at work
            return self.allows_swings
        if not self.allows_swings or finding.is_breach or (finding.is_damage and not _is_busy_level(finding)):
            return False
        if finding.unusualness is None:
            return finding.kind in _SWINGS and 1 / RESCALED < ((figures and figures.factor) or 1) < RESCALED
        if finding.kind is FindingKind.RELATION:
            return finding.unusualness < _BROKEN_RELATION
        return finding.kind in _SWINGS | _SWINGS_IF_FAMILIAR

    def passed(self, verdict: Verdict, what: str) -> Verdict:
        reason = f"Expected with {self.name}: {what}."
        rule = Rule.USUAL if verdict.rule is Rule.WARMING_UP else verdict.rule
        return replace(verdict, status=Status.OK, rule=rule, findings=(), reason=reason)


def _is_busy_level(finding: Finding) -> bool:
    """On an ordinary day, a level that takes over is a default for lost values. On a holiday, it is the open shop."""
    figures = finding.figures
    if finding.kind is not FindingKind.LEVELS or figures is None or figures.rows is None:
        return False
    return (figures.after or 0) < _NEARLY_CONSTANT and str(figures.rows.equals).strip().lower() not in PLACEHOLDERS
