"""The series of a timestamp column, and of the hours that a batch covers."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from kmedrift import wording
from kmedrift.checks.usual.forecasts import forecast
from kmedrift.checks.usual.missing_rows import empty_hours_series
from kmedrift.checks.usual.of_labels import flaw_series
from kmedrift.checks.usual.of_numbers import magnitude_series
from kmedrift.checks.usual.of_stamps import is_stamped, stamp_series
from kmedrift.checks.usual.panel import Panel
from kmedrift.checks.usual.rule import record
from kmedrift.checks.usual.series import FALLS, RISES, Account, Cause, Series, Shares, Swings, always
from kmedrift.reference.profiles.cells import Facet
from kmedrift.verdicts import Figures, FindingKind, Measure

_DIRECTIONS = np.arange(0, 12, 2)  # hours
_CLOCK_CHANGE = 0.08  # of the daily rhythm: so that an hour's shift stays within the limit
_LEAST_NOISE = 1 / 96  # of the span that a batch covers
_SPARSE = 1.5  # times the mean gap between rows, which a handful of them cannot show
_EXTENTS = {
    "first": ("the first row's time after the batch's start,", RISES, 2.0),
    "last": ("the last row's time after the batch's start,", FALLS, 1.0),
    "gap": ("the longest gap between rows,", RISES, 2.5),
}


def series_of_times(panel: Panel, column: str) -> Iterator[Series]:
    yield from flaw_series(panel, column)
    lags, has_stamps = magnitude_series(panel, column, Facet.LAG, wording.SECONDS), is_stamped(panel, column)
    if has_stamps:
        yield from (*stamp_series(panel, column), *(each for each in lags if each.cause is Cause.FAULT))
    else:
        yield from (*lags, *_of_extent(panel, column))
    told = "rows outside the batch's period"
    outside = Shares(
        panel,
        column,
        *panel.counts(column, Facet.OUTSIDE),
        panel.present(column),
        FindingKind.FORM,
        lambda _: told,
        RISES,
    )
    yield from outside.swings(cause=Cause.FAULT, side=RISES)
    yield from outside.breaches()
    spans_the_day = len({start and start.time() for start in panel.starts}) <= 3  # or each batch has its own part
    if spans_the_day and not has_stamps:
        yield from flaw_series(panel, column, Facet.PRECISION)
        yield from _of_time_of_day(panel, column)
        yield from empty_hours_series(panel) if column == panel.clock else ()


def _of_time_of_day(panel: Panel, column: str) -> Iterator[Swings]:
    """The mean of the hours as points on a circle, along a few directions."""
    cells, counts = panel.counts(column, Facet.TIME_OF_DAY)
    sound, hours = panel.sound(column), np.array(cells, float) + 0.5
    if len(cells) < 2 or not counts[:, sound].any():
        return
    rows = np.where(counts.any(axis=0), counts.sum(axis=0), np.nan)
    waves, pooled = np.cos(np.pi / 12 * (hours - _DIRECTIONS[:, None])), counts[:, sound].sum(axis=1)
    means = waves @ pooled / pooled.sum()
    variances = np.maximum(np.square(waves) @ pooled / pooled.sum() - np.square(means), 0.05)
    noise = np.hypot(np.sqrt(variances[:, None] / rows), _CLOCK_CHANGE * np.abs(means).max() + 0.005)

    def tell(_: int) -> Account:
        before, after = (
            float(np.angle(np.exp(1j * np.pi / 12 * hours) @ each) / 2 / np.pi % 1) * 86_400
            for each in (pooled, counts[:, -1])
        )
        figures = Figures(
            Measure.MEAN, round(before, -1), round(after, -1), aspect=Facet.TIME_OF_DAY.value, unit=wording.TIME_OF_DAY
        )
        return Account(FindingKind.FORM, figures)

    yield Swings((column,), waves @ counts / rows, noise, tell, cause=Cause.FAULT)


def _of_extent(panel: Panel, column: str) -> Iterator[Swings]:
    """Against its weekday, since shops close early on some. But what other days showed is never unusual."""
    extents = {name: each for name, *each in panel.figures(column, Facet.EXTENT)}
    span = panel.typical(extents["last"][0] - extents["first"][0], column) if extents else 0
    begins = panel.figure(column, Facet.NEWEST, "begins")[0]
    have_own_start = len(np.unique(begins, equal_nan=False)) > 0.7 * len(begins)  # not so parts of a day, dated later
    for name, (values, errors) in extents.items() if span > 0 and have_own_start else ():
        what, side, width = _EXTENTS[name]
        sound = np.where(panel.sound(column), values, np.nan)
        forecasts = forecast(np.append(sound[:-1], values[-1]), panel.starts)
        usual, beyond = float(forecasts[-1]), max(side * values[-1] - record(side * sound[None])[0], 0)
        forecasts[-1] = values[-1] - side * min(side * (values[-1] - usual), 4 * beyond)
        account = Account(
            FindingKind.FORM,
            Figures(Measure.COUNT, usual, float(values[-1]), what=what, unit=wording.SECONDS),
            True,
            1.5 / width,
        )
        errors = np.fmax(errors, _SPARSE * span / panel.present(column).clip(1))
        # Where rows come in bursts, the first and the last are as uncertain as the gaps are long.
        noise = np.hypot(errors, max(_LEAST_NOISE * span, panel.typical(extents["gap"][0], column) / 3))[None]
        yield Swings(
            (column,),
            values[None],
            noise,
            always(account),
            cause=Cause.FAULT,
            side=side,
            width=width,
            forecasts=forecasts[None],
        )
