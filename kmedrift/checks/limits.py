"""The usual rule for a test that measures each period as it does the batch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kmedrift.checks.usual.rule import Limits, usual_band

# By how heavy a figure's tail is. Among under 14 periods, the one that stands out may be the only Saturday.
# benchmarks/methods.py and benchmarks/dependence.py measure what they give.
EFFECT_SIZE = Limits(swing=0.7, own=1.5, family=0, widening=2.0, one_bad_period_from=14)
STANDARD_SCORE = Limits(swing=0.9, own=2.0, family=0, widening=2.4, one_bad_period_from=14)
DEPENDENCE_CHANGE = Limits(swing=1.1, own=2.5, family=0, widening=6.5, one_bad_period_from=14)


@dataclass(frozen=True, eq=False)
class Variation:
    """Figures that grow with drift. A period's are measured against the other periods, as the batch's against all."""

    batch: np.ndarray  # by figures
    periods: np.ndarray  # figures by periods
    limits: Limits
    floor: float | np.ndarray = 1e-3  # of the limit
    ceiling: float | None = None  # the largest that a figure can be, if it is an effect size
    count: int | None = None  # of the periods, if the others are still to be measured
    spans: Sequence[slice] | None = None  # the figures of each signal, if it has not just one

    @classmethod
    def of_effects(cls, size: float, sizes: Sequence[float], ceiling: float, count: int | None = None) -> Variation:
        return cls(np.array([size]), np.array([sizes]), EFFECT_SIZE, ceiling=ceiling, count=count)

    @property
    def effect_range(self) -> tuple[float, float] | None:
        return None if self.ceiling is None else (float(self.periods.min()), float(self.periods.max()))


def unusualness(variation: Variation) -> np.ndarray:
    """For each signal, the largest of its figures over their limits: those of `usual_band`, and at least the floor.

    The figures are distances, so 0 is expected. One of size x with a ceiling c counts as x / √(c² - x²), which has
    none: near the ceiling, a multiple of the usual would be out of reach.
    """
    rows, measured = variation.periods.shape
    unmeasured = np.zeros((rows, (variation.count or measured) - measured))
    figures = np.column_stack([variation.periods, unmeasured, variation.batch])
    if variation.ceiling is not None:
        figures = figures / np.sqrt(np.maximum(variation.ceiling**2 - np.square(figures), 1e-6))
    zeros = np.zeros_like(figures)
    band = usual_band(figures, zeros, variation.limits, forecasts=zeros)
    ratios = figures[:, -1] / np.fmax(band.above, variation.floor)
    return ratios if variation.spans is None else np.array([ratios[span].max() for span in variation.spans])
