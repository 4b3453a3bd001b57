"""The limit of the usual: how far a batch's figure may lie beyond those of the periods before it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_ONE_BAD_PERIOD_FROM = 14  # periods; among fewer, the one that stands out may be the only Saturday


class Margin(NamedTuple):
    times: float
    widening: float


# By how heavy a figure's tail is. benchmarks/methods.py and benchmarks/dependence.py measure what they give.
EFFECT_SIZE, STANDARD_SCORE, DEPENDENCE_CHANGE = Margin(1.5, 8 / 3), Margin(2.0, 3.0), Margin(2.5, 8.0)


@dataclass(frozen=True, eq=False)
class Variation:
    """Figures that grow with drift. A period's are measured against the other periods, as the batch's against all."""

    batch: np.ndarray  # by figures
    periods: np.ndarray  # figures by periods
    margin: Margin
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
    """For each signal, the largest of its figures over their limits, so that the usual ends at 1.

    With n periods, limit = max(floor, times * (1 + widening / n) * usual), where `usual` is the periods' largest
    figure or, from 14 periods on, their second largest. A figure x with a ceiling c counts as x / √(c² - x²), which
    has none: near the ceiling, a multiple of the usual would be out of reach.
    """
    count = variation.count or variation.periods.shape[1]
    figures = np.stack([variation.batch, np.sort(variation.periods)[:, -2 if count >= _ONE_BAD_PERIOD_FROM else -1]])
    if variation.ceiling is not None:
        figures = figures / np.sqrt(np.maximum(variation.ceiling**2 - np.square(figures), 1e-6))
    times, widening = variation.margin
    ratios = figures[0] / np.maximum(times * (1 + widening / count) * figures[1], variation.floor)
    return ratios if variation.spans is None else np.array([ratios[span].max() for span in variation.spans])
