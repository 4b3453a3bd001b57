"""The usual rule on a whole batch: its profile, its segments' and its row count, against the reference's periods."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from kmedrift.checks.usual import judging
from kmedrift.checks.usual.of_table import knows_row_counts, row_count_series
from kmedrift.checks.usual.panel import Panel
from kmedrift.checks.usual.precedents import allowing_for_precedents
from kmedrift.checks.usual.rule import Limits
from kmedrift.checks.usual.series import Breaches, Cause, Series
from kmedrift.checks.usual.shapes import shaped
from kmedrift.formulas import Formula
from kmedrift.reference.profiles.profile import Past
from kmedrift.settings import FEWEST_PERIODS, Role
from kmedrift.verdicts import Finding

MIN_BREACH_PERIODS = 2
_SEGMENT_WIDENING = 0.08  # times the root of the number of segments, so that together they add few alarms


@dataclass(frozen=True)
class Assessment:
    """`unusualness` is that of the most unusual feature, over its limit."""

    unusualness: float = 0.0
    findings: Sequence[Finding] = ()


@dataclass(frozen=True)
class Assessor:
    """`roles` names the columns to judge. `scale` multiplies every limit."""

    roles: Mapping[str, Role]
    units: Mapping[str, str | None]
    scale: float
    limits: Limits
    excuses: Callable[[Finding], bool] | None = None
    formulas: Mapping[str, Formula] = field(default_factory=dict)

    def of_rows(self, panel: Panel) -> Assessment:
        return self._assessed(panel, self.departures_of_rows(panel))

    def departures_of_rows(self, panel: Panel) -> list[judging.Departure]:
        """With too few periods to know the swings, only damage of a kind that a column never held is unusual."""
        periods = _periods_with_rows(panel.periods[:-1])
        if periods < MIN_BREACH_PERIODS:
            return []
        series = list(shaped(panel, self.roles, self.units, self.formulas))
        if periods >= FEWEST_PERIODS:
            return self._departures(panel, series)
        faults = [each for each in series if isinstance(each, Breaches) and each.cause is Cause.FAULT]
        return [each for each in self._departures(panel, faults) if each.unusualness and each.account.is_damage]

    def of_row_count(self, panel: Panel) -> Assessment:
        series = [row_count_series(panel)] if knows_row_counts(panel) else []
        return self._assessed(panel, self._departures(panel, series))

    def of_segments(self, past: Sequence[Past], batch: Past) -> Iterator[tuple[str, Assessment | None]]:
        """Each segment's key and assessment, or None if too few periods had the segment."""
        wider = replace(self, scale=self.scale * (1 + _SEGMENT_WIDENING * min(len(batch.profile.segments), 40) ** 0.5))
        for key, profile in batch.profile.segments.items():
            own = [replace(each, profile=each.profile.segments[key]) for each in past if key in each.profile.segments]
            is_known = _periods_with_rows(own) >= FEWEST_PERIODS
            yield key, wider.of_rows(Panel(own, replace(batch, profile=profile))) if is_known else None

    def _departures(self, panel: Panel, series: Sequence[Series]) -> list[judging.Departure]:
        found = judging.departures(panel, series, self.limits)
        beyond = (each for each in found if each.unusualness > self.scale)
        allowed = {each.series: allowing_for_precedents(panel, each, self.limits) for each in beyond}
        if all(own is each for each, own in allowed.items()):
            return found
        return judging.departures(panel, [allowed.get(each, each) for each in series], self.limits)

    def _assessed(self, panel: Panel, found: Sequence[judging.Departure]) -> Assessment:
        largest = max((each.unusualness for each in found), default=0.0)
        return Assessment(largest / self.scale, judging.findings_of(panel, found, self.scale, self.excuses))


def _periods_with_rows(past: Sequence[Past]) -> int:
    return sum(each.profile.counted > 0 and not each.is_anchor for each in past)
