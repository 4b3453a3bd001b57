"""A user's `metrics`: each is held to its fixed bounds, or is a series like any other."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kmedrift import sentences, wording
from kmedrift.checks.usual.of_numbers import RESCALED
from kmedrift.checks.usual.panel import Panel
from kmedrift.checks.usual.rule import Limits, usual_band
from kmedrift.checks.usual.series import Account, Cause, Swings
from kmedrift.checks.usual.tracks import Levelled, Tracks
from kmedrift.formulas import Formula
from kmedrift.reference.profiles.cells import Total
from kmedrift.reference.profiles.profile import Breakdown
from kmedrift.verdicts import Figures, Finding, FindingKind, Measure, Metric

_LEAST_NOISE = 0.01
_MAX_LISTED = 5  # levels beyond a metric's bounds


def beyond_bounds(measured: Mapping[str, Breakdown], formulas: Mapping[str, Formula]) -> Iterator[Finding]:
    """They need no history, and only a person can change them. A metric with no value at all is not within them."""
    for name, formula in formulas.items():
        own = measured.get(formula.signature)
        if own is None or (formula.is_bounded and np.isnan(own.exact).all()):
            text = f"{formula.operands[0]}: the metric {name} has no value"
            text += "" if formula.distinct else f", which takes numbers in {wording.listed(formula.operands)}"
            yield Finding(formula.operands, FindingKind.METRIC, None, None, text, is_damage=True)
            continue
        (low, high), values = formula.bounds, np.array(own.exact)
        excess = np.fmax(low - values, values - high)
        for at in np.argsort(-excess, kind="stable")[: min(np.count_nonzero(excess > 0), _MAX_LISTED)]:
            side, bound = ("below", low) if values[at] < low else ("above", high)
            what = f"the metric {name} is {side} {wording.exact(bound)}, at"
            figures = Figures(Measure.COUNT, after=own.figures[Total.METRIC][""][at], what=what)
            finding = sentences.finding(formula.operands, FindingKind.METRIC, figures, own.conditions(at))
            yield replace(finding, is_damage=True)


@dataclass(frozen=True, eq=False)
class NamedMetric:
    panel: Panel
    name: str
    formula: Formula

    def series(self) -> list[Swings]:
        if self.formula.is_bounded or self.formula.signature not in self.panel.profiles[-1].metrics:
            return []
        return self._tracks.swings(self._account, cause=Cause.FAULT)

    def charted(self, limits: Limits, scale: float) -> Iterator[Metric]:
        if self.formula.signature not in self.panel.profiles[-1].metrics:
            return
        values = self._tracks.figures[:, -1]
        ends = np.tile(self.formula.bounds, (len(values), 1))
        for series in self.series():
            panel, tracks = self.panel, self._tracks
            known = np.where(panel.ignored(series.columns) | panel.is_anchor, np.nan, series.values)
            reported = np.broadcast_to(panel.reported(series.columns), known.shape)
            family = np.zeros(len(known), int)
            band = usual_band(
                known, series.noise, limits, forecasts=series.forecasts, families=family, reported=reported
            )
            for side, reach in enumerate((-band.below, band.above)):
                end = np.full(len(values), np.nan)
                end[tracks.is_known] = band.expected + scale * reach
                ends[:, side] = tracks.restored(end)
        for at in np.flatnonzero(~np.isnan(values)).tolist():
            name = " where ".join(filter(None, [self.name, sentences.segment(self._levelled.conditions(at))]))
            yield Metric(None, name, float(values[at]), *(float(e) if np.isfinite(e) else None for e in ends[at]))

    def _account(self, at: int) -> Account:
        before, after = float(self._tracks.expected[at]), float(self._tracks.figures[at, -1])
        factor = after / before if before * after > 0 else None
        figures = Figures(Measure.COUNT, before, after, factor=factor, what=f"the metric {self.name} went from")
        is_damage = not 1 / RESCALED < (factor or 0) < RESCALED
        return Account(FindingKind.METRIC, figures, is_damage, within=self._levelled.conditions(at))

    @cached_property
    def _levelled(self) -> Levelled:
        return Levelled([each.metrics.get(self.formula.signature) for each in self.panel.profiles])

    @cached_property
    def _tracks(self) -> Tracks:
        """A level without rows has a sum and a count of 0, from when it was first seen, and no mean or ratio."""
        levelled = self._levelled
        figures = levelled.figures(Total.METRIC, "")
        if self.formula.sum or self.formula.distinct:
            figures[~levelled.held & levelled.has_period & np.logical_or.accumulate(levelled.held, axis=1)] = 0
        return Tracks(self.panel, self.formula.operands, figures, _LEAST_NOISE)
