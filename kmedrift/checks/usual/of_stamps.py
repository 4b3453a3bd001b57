"""The series of a timestamp that a load writes into most of its rows at once."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from kmedrift import wording
from kmedrift.checks.usual.forecasts import forecast
from kmedrift.checks.usual.panel import Panel
from kmedrift.checks.usual.series import Account, Cause, Swings
from kmedrift.reference.profiles.cells import Facet
from kmedrift.verdicts import Figures, FindingKind, Measure

_LEAST_NOISE = 1 / 12  # of a period: loads run early and late


def is_stamped(panel: Panel, column: str) -> bool:
    """Its time of day, its precision and its lag are then one observation each, however many rows there are."""
    stamps = panel.figure(column, Facet.STAMP)[0][panel.sound(column)]
    return len(np.unique(stamps[~np.isnan(stamps)])) > len(stamps) / 2


def stamp_series(panel: Panel, column: str) -> Iterator[Swings]:
    starts = np.array([each.timestamp() if each else np.nan for each in panel.starts])
    lags, sound = panel.figure(column, Facet.STAMP)[0] - starts, panel.sound(column)
    if np.count_nonzero(~np.isnan(lags[sound])) < 3 or np.isnan(lags[-1]):
        return
    forecasts = forecast(np.append(np.where(sound, lags, np.nan)[:-1], lags[-1]), panel.starts)
    noise = np.full((1, len(lags)), max(_LEAST_NOISE * np.median(np.diff(starts)), 600))
    what = "its time after the batch's start,"
    figures = Figures(Measure.COUNT, float(forecasts[-1]), float(lags[-1]), what=what, unit=wording.SECONDS)
    account = Account(FindingKind.FORM, figures, clarity=3)
    yield Swings((column,), lags[None], noise, lambda _: account, cause=Cause.FAULT, forecasts=forecasts[None])
