"""What a single earlier period makes usual, although the rule sets the one worst period aside."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kmedrift.checks.usual.judging import Departure
from kmedrift.checks.usual.panel import Panel
from kmedrift.checks.usual.rhythms import Rhythm
from kmedrift.checks.usual.rule import Limits, median
from kmedrift.checks.usual.series import Cause, Series, Swings

_FAR = 5.0  # times the median deviation, or the noise


def allowing_for_precedents(panel: Panel, departure: Departure, limits: Limits) -> Series:
    """The series with the batch moved towards the usual by as much as a precedent departed from it.

    A period that a person labelled `expected` is a precedent. For what is no damage, so are the last turn of the
    month and the last two periods on the batch's weekday or hour, by the lesser of their departures. A swing may be
    `limits.own` times its precedent's, and a cell may have `limits.novelty` times its precedent's share of the rows.
    """
    series, groups = departure.series, list(_precedents(panel, departure))
    if not groups:
        return series
    if not isinstance(series, Swings):
        shares = series.counts / np.maximum(series.rows, 1)
        most = limits.novelty * np.max([shares[:, each].min(axis=1) for each in groups], axis=0)
        if not (is_met := (shares[:, -1] > 0) & (shares[:, -1] <= most)).any():
            return series
        return replace(series, counts=_with_last(series.counts, series.counts[:, -1] * ~is_met))
    sound = np.where(panel.sound(*series.columns), series.values, np.nan)
    expected = median(sound) if series.forecasts is None else series.forecasts
    gaps = np.nan_to_num(series.values - expected)
    far = gaps * (np.abs(gaps) > _FAR * np.fmax(median(np.abs(sound - expected)), series.noise))
    low = np.min([far[:, each].max(axis=1) for each in groups], axis=0).clip(max=0)
    high = np.max([far[:, each].min(axis=1) for each in groups], axis=0).clip(min=0)
    allowed = gaps[:, -1].clip(limits.own * low, limits.own * high)
    return (
        replace(series, values=_with_last(series.values, series.values[:, -1] - allowed)) if allowed.any() else series
    )


def _precedents(panel: Panel, departure: Departure) -> Iterator[np.ndarray]:
    """Groups of periods, of which all must show a change."""
    series = departure.series
    is_expected = [not each.expected.isdisjoint(series.columns) and each.profile.rows > 0 for each in panel.periods]
    yield from np.flatnonzero(is_expected)[:, None]
    has_no_calendar = isinstance(series, Swings) and series.forecasts is None
    if series.cause is not Cause.FAULT or (has_no_calendar and not departure.account.is_damage):
        familiar = panel.familiar(*series.columns)
        for phase, needed in Rhythm.of(panel.starts).recurrences:
            if phase[-1] >= 0 and len(alike := np.flatnonzero(familiar & (phase == phase[-1]))):
                yield alike[-needed:]


def _with_last(table: np.ndarray, last: np.ndarray) -> np.ndarray:
    return np.column_stack([table[:, :-1], last])
