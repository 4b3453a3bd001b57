"""Figures that are one number a period, such as a key's value or a named sum, as series for the rule."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from kmedrift.checks.usual.forecasts import forecast
from kmedrift.checks.usual.panel import Panel
from kmedrift.checks.usual.rule import median, side_variances
from kmedrift.checks.usual.series import Account, Swings
from kmedrift.reference.profiles.profile import Breakdown
from kmedrift.tables.text import PLACEHOLDERS, is_token
from kmedrift.verdicts import Condition

MIN_PERIODS = 5  # with a value, for a track to be judged
MEASURED, SET_BY_HAND = 0.03, 0.08  # the least noise of a value that mostly changes, and of one that seldom does
_LINEAR_BELOW = 0.01  # of a track's usual size
_POOLED_PERIODS = 6  # what the other tracks' spread counts for in that of one
_RECENT = 9
_NONE = np.zeros(0)


class Levelled:
    """One breakdown for each period, or None, side by side. A group that the batch lacks keeps its last name."""

    def __init__(self, breakdowns: Sequence[Breakdown | None], namers: Sequence[Breakdown] = ()) -> None:
        """The `namers` may have labels that were not fit to be stored."""
        self._breakdowns = breakdowns
        self._latest = {id: (each, at) for each in breakdowns if each for at, id in enumerate(each.ids)}
        self.ids = np.array(sorted(self._latest), int)
        for each in namers:
            named = np.flatnonzero(~is_token(pd.Index(each.names[0], dtype=object).fillna("")))
            self._latest |= {each.ids[at]: (each, at) for at in named.tolist()}
        self._positions = [self.ids.searchsorted(each.ids if each else []) for each in breakdowns]
        periods = np.repeat(np.arange(len(breakdowns)), list(map(len, self._positions)))
        self._cells = np.concatenate(self._positions), periods

    def conditions(self, group: int) -> tuple[Condition, ...]:
        breakdown, at = self._latest[self.ids[group]]
        return breakdown.conditions(at)

    @cached_property
    def is_unknown(self) -> np.ndarray:
        """The groups whose level is null or a placeholder."""
        levels = (self.conditions(at)[0] for at in range(len(self.ids)))
        return np.array([each.is_null or str(each.equals).strip().lower() in PLACEHOLDERS for each in levels], bool)

    @cached_property
    def held(self) -> np.ndarray:
        """Groups by periods."""
        held = np.zeros((len(self.ids), len(self._positions)), bool)
        held[self._cells] = True
        return held

    @property
    def has_period(self) -> np.ndarray:
        return np.array([each is not None for each in self._breakdowns])

    def has_total(self, total: str) -> np.ndarray:
        return np.array([each is not None and total in each.figures for each in self._breakdowns])

    def is_constant(self, column: str, periods: np.ndarray) -> bool:
        """Whether, in most of those periods, all the rows of a group have one value."""
        own = (each for each in compress(self._breakdowns, periods) if each)
        errors = [each.largest_errors[column] for each in own if column in each.largest_errors]
        return errors.count(0) > len(errors) / 2

    def figures(self, total: str, column: str) -> np.ndarray:
        table = np.full(self.held.shape, np.nan)
        arrays = [each.arrays.get((total, column)) if each else _NONE for each in self._breakdowns]
        filled = [
            np.full(len(at), np.nan) if own is None else own for own, at in zip(arrays, self._positions, strict=True)
        ]
        table[self._cells] = np.concatenate(filled)
        return table


@dataclass(frozen=True, eq=False)
class Tracks:
    """Tracks by periods, on a scale that is logarithmic for one that stays positive, and linear for any other.

    A forecast is the median of the latest periods, or the last value, whichever has suited the tracks better, with
    the `forecast` of what they share. The noise is a track's own spread about it, drawn towards that of the others,
    and at least `least` or the track's smallest step.
    """

    panel: Panel
    columns: tuple[str, ...]
    figures: np.ndarray
    least: float

    @cached_property
    def is_known(self) -> np.ndarray:
        return np.count_nonzero(~np.isnan(self._sound(self.figures)), axis=1) >= MIN_PERIODS

    @cached_property
    def values(self) -> np.ndarray:
        return np.arcsinh(self.figures / self._unit)

    @cached_property
    def forecasts(self) -> np.ndarray:
        shared = self._shared
        own = self._sound(self.values - shared)
        periods = np.arange(own.shape[1])
        recent = np.flatnonzero(self.panel.sound(*self.columns))[-3 * _RECENT :]
        level = np.broadcast_to(median(own[:, recent] if len(recent) else own), own.shape)
        before, walked = last_known(own), values_before(own)
        walked += np.nan_to_num(median((own - walked) / (periods - before))) * (periods - before)
        walks = np.mean(side_variances(own - walked), axis=0) < np.mean(side_variances(own - level), axis=0)
        known = np.append(self._sound(shared[None])[0, :-1], shared[-1])
        ahead = forecast(known, self.panel.starts) if not np.isnan(known[:-1]).all() else np.zeros(len(known))
        return np.where(walks, walked, level) + ahead

    @cached_property
    def noise(self) -> np.ndarray:
        deviations = self._sound(self.values - self.forecasts)
        counts = np.count_nonzero(~np.isnan(deviations), axis=1)[:, None]
        own = np.nan_to_num(np.mean(side_variances(deviations), axis=0))
        pooled = np.median(own[self.is_known]) if self.is_known.any() else 0
        spread = np.sqrt((counts * own + _POOLED_PERIODS * pooled) / (counts + _POOLED_PERIODS))
        # A count of 3 cannot move by less than a third.
        past = self._sound(self.figures)
        is_count = ~(np.floor(past) < past).any(axis=1, keepdims=True)
        step = is_count * 0.4 / np.hypot(self._unit, np.nan_to_num(median(past)))
        return np.broadcast_to(np.maximum(np.maximum(spread, step), self.least), self.figures.shape)

    def restored(self, values: np.ndarray) -> np.ndarray:
        """One value for each track, on the figures' own scale."""
        return np.sinh(values.clip(-700, 700)) * self._unit[:, 0]

    @cached_property
    def expected(self) -> np.ndarray:
        return self.restored(self.forecasts[:, -1])

    def swings(self, tell: Callable[[int], Account], **options: Any) -> list[Swings]:
        """None if no track can be judged."""
        kept = np.flatnonzero(self.is_known)
        if not len(kept):
            return []
        values, noise, forecasts = self.values[kept], self.noise[kept], self.forecasts[kept]
        return [Swings(self.columns, values, noise, lambda at: tell(kept[at]), forecasts=forecasts, **options)]

    @cached_property
    def _unit(self) -> np.ndarray:
        """Where the scale turns from linear to logarithmic."""
        past = self._sound(self.figures)
        sizes = np.abs(past)
        size = np.fmax(median(sizes), 0.1 * np.fmax.reduce(sizes, axis=1, keepdims=True))
        size = np.where(size > 0, size, np.fmax.reduce(size[:, 0]) or 1)
        return size * np.where((past <= 0).any(axis=1, keepdims=True), 1, _LINEAR_BELOW)

    @cached_property
    def _shared(self) -> np.ndarray:
        """For each period, how far the typical track is from its own median."""
        gaps = self.values - median(self._sound(self.values))
        return median(gaps[self.is_known if self.is_known.any() else slice(None)].T)[:, 0]

    def _sound(self, table: np.ndarray) -> np.ndarray:
        return np.where(self.panel.sound(*self.columns), table, np.nan)


def last_known(table: np.ndarray) -> np.ndarray:
    """For each track and period, the latest earlier period that has a value, or -1."""
    own = np.maximum.accumulate(np.where(np.isnan(table), -1, np.arange(table.shape[1])), axis=1)
    return np.hstack([np.full((len(table), 1), -1), own[:, :-1]])


def values_before(table: np.ndarray) -> np.ndarray:
    """The values of those periods."""
    earlier = last_known(table)
    return np.where(earlier >= 0, np.take_along_axis(table, earlier, axis=1), np.nan)
