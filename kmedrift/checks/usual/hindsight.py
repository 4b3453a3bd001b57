"""The periods of a warm-up, judged by each other once there are enough."""

from __future__ import annotations

from collections.abc import Sequence

from kmedrift.checks.usual import judging
from kmedrift.checks.usual.panel import Panel
from kmedrift.checks.usual.rule import LIMITS
from kmedrift.checks.usual.series import Breaches, Cause
from kmedrift.reference.profiles.profile import Past
from kmedrift.verdicts import Finding


def damage_among(periods: Sequence[Past], scale: float) -> list[list[Finding]]:
    """For each, against the others.

    A week is too short to tell a swing from a weekend, so only damage counts,
    and none in what follows the calendar, such as a shop's hours.
    """
    found = []
    for at, own in enumerate(periods):
        panel = Panel([*periods[:at], *periods[at + 1 :]], own)
        series = [each for each in judging.series_of(panel, own.profile.roles, {}) if each.cause is Cause.FAULT]
        series = [each for each in series if isinstance(each, Breaches) or each.forecasts is None]
        beyond = [each for each in judging.departures(panel, series, LIMITS) if each.unusualness > scale]
        found.append(judging.findings_of(panel, [each for each in beyond if each.account.is_damage], scale))
    return found
