"""The figures that people chart, each with the band that the rule gives it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from kmedrift.checks.usual.of_table import from_count_scale, row_count_series
from kmedrift.checks.usual.panel import Panel
from kmedrift.checks.usual.rule import Limits, median, stabilised, usual_band
from kmedrift.reference.profiles.cells import TABLE, Facet
from kmedrift.rounding import MAX_DIGITS, rounded
from kmedrift.settings import FEWEST_PERIODS
from kmedrift.verdicts import Metric

_QUANTILES = {0.02: "p02", 0.25: "p25", 0.5: "median", 0.75: "p75", 0.98: "p98"}
_MAX_LEVELS = 8
_MAX_COLUMNS = 500


@dataclass(frozen=True, eq=False)
class _Charted:
    """`values` and `noise` are on the rule's scale, and `restore` turns one of them into the metric's own."""

    column: str
    name: str
    value: float
    values: np.ndarray
    noise: np.ndarray
    restore: Callable[[float], float] = float
    forecasts: np.ndarray | None = None
    is_business: bool = True


def metrics_of(panel: Panel, counts: Panel, limits: Limits, scale: float) -> tuple[Metric, ...]:
    """The row count has the periods of `counts`. `scale` multiplies every limit."""
    rows = row_count_series(counts)
    assert rows.forecasts is not None
    count = _Charted(TABLE, "rows", counts.rows[-1], rows.values[0], rows.noise[0], _rows, rows.forecasts[0], False)
    others = [each for each in _charted(panel) if np.isfinite(each.value)]
    return (
        *_with_bands(counts, [count], limits, scale),
        *(_with_bands(panel, others, limits, scale) if others else ()),
    )


def _with_bands(panel: Panel, charted: list[_Charted], limits: Limits, scale: float) -> tuple[Metric, ...]:
    sound = np.array([panel.sound(each.column) for each in charted])
    known = np.array([panel.familiar(each.column) for each in charted])
    known[:, -1] = True
    values, noise = (np.array([getattr(each, name) for each in charted]) for name in ("values", "noise"))
    forecasts = np.array([values[0] * np.nan if each.forecasts is None else each.forecasts for each in charted])
    has_band = (sound & ~np.isnan(values)).sum(axis=1) >= FEWEST_PERIODS
    if not has_band.any():
        return tuple(Metric(each.column or None, each.name, float(each.value)) for each in charted)
    band = usual_band(np.where(known, values, np.nan), noise, limits, forecasts=forecasts, reported=known & ~sound)
    widths = scale * np.where([each.is_business for each in charted], limits.business, 1)
    ends = np.column_stack([band.expected - widths * band.below, band.expected + widths * band.above])
    return tuple(
        Metric(each.column or None, each.name, float(each.value), *(map(each.restore, own) if is_known else ()))
        for each, own, is_known in zip(charted, ends, has_band & np.isfinite(ends).all(axis=1), strict=True)
    )


def _charted(panel: Panel) -> Iterator[_Charted]:
    for column in panel.columns[:_MAX_COLUMNS]:
        counted, present = panel.rows_with(column), panel.present(column)
        yield _share(column, "null share", panel.nulls(column), counted, is_business=False)
        if not present[-1]:
            continue
        some = np.where(present > 0, present, np.nan)
        distinct, error = panel.figure(column, Facet.DISTINCT)
        noise = np.hypot(error, np.sqrt(np.minimum(distinct, some - distinct).clip(1))) / some / 2
        yield _Charted(
            column, "distinct share", min(distinct[-1] / some[-1], 1), distinct / some, noise, _within_0_and_1
        )
        total, error = panel.figure(column, Facet.SUM)
        error = np.maximum(error, 1e-3 * np.abs(total) + 1e-150)
        yield _amount(column, "mean", float(rounded(total[-1] / some[-1], MAX_DIGITS)), total / some, error / some)
        whole = panel.rows / np.maximum(counted, 1)
        yield _amount(
            column, "sum", total[-1] * whole[-1], total * whole, np.hypot(error, total / np.sqrt(some)) * whole
        )
        for share, values, errors in panel.figures(column, Facet.QUANTILE):
            if share in _QUANTILES:
                noise = np.maximum(errors, 2e-3 * np.abs(values) + 1e-150)
                yield _amount(column, _QUANTILES[share], values[-1], values, noise)
        levels, counts = panel.counts(column, Facet.LEVEL)
        for at in np.argsort(-counts.sum(axis=1), kind="stable")[:_MAX_LEVELS]:
            if (label := panel.label(column, levels[at])) is not None:
                yield _share(column, f"share of {label}", counts[at], counted * (present > 0))
        newest, begins = (panel.figure(column, Facet.NEWEST, name)[0] for name in ("", "begins"))
        noise = np.hypot(panel.figure(column, Facet.EXTENT, "last")[1], 600)
        yield _Charted(
            column, "newest time", newest[-1], newest - begins, noise, begins[-1].item().__add__, None, False
        )


def _amount(column: str, name: str, value: float, values: np.ndarray, noise: np.ndarray) -> _Charted:
    """One that has always been positive varies by factors. A fault must not widen its own band by its own noise."""
    noise = np.append(noise[:-1], np.fmin(noise[-1], 2 * median(noise[None])[0, 0]))
    if not np.fmin.reduce(values[:-1], initial=np.nan) > 0:
        return _Charted(column, name, value, values, noise)
    sizes = np.append(values[:-1], median(values[None])[0, 0]).clip(1e-300)
    return _Charted(column, name, value, np.log(sizes), noise / sizes, lambda each: float(np.exp(min(each, 700))))


def _share(column: str, name: str, counts: np.ndarray, rows: np.ndarray, is_business: bool = True) -> _Charted:
    def restore(value: float) -> float:
        share = np.sin(np.clip(value, 0, np.pi / 2)) ** 2
        return _within_0_and_1((share * (rows[-1] + 3 / 4) - 3 / 8) / rows[-1])

    return _Charted(column, name, counts[-1] / rows[-1], *stabilised(counts, rows), restore, is_business=is_business)


def _rows(value: float) -> float:
    return float(from_count_scale(np.array(value)).round())


def _within_0_and_1(value: float) -> float:
    return float(np.clip(value, 0, 1))
