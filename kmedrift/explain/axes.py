"""Bins that a person can read: round edges in the column's own units, or the levels that matter."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kmedrift import wording
from kmedrift.explain.pictures import Axis
from kmedrift.features.variables import quotable_levels
from kmedrift.stats.deviance import NOTABLE, deviance
from kmedrift.tables.columns import Column, Levels, Numbers, as_levels, stack
from kmedrift.text import printable

MAX_LEVELS = 12
_TICKS = 6
_ROUND_STEPS = (1, 2, 5, 10)
_MIN_TO_SHOW = 3  # rows of a level, among many levels


@dataclass(frozen=True, eq=False)
class Binning:
    axis: Axis
    cells: list[np.ndarray]  # each row's cell, on each side; -1 for a row that has none


def binning_of(
    name: str, sides: list[Column], size: int, named: Sequence[str] = (), *, is_private: bool = True
) -> Binning:
    """Up to about `size` bins for numbers; those with few values are levels, in order.

    `named` levels are among those shown. Of a column that `is_private`, a label is spelt out only if it may be quoted.
    """
    pooled = stack(sides)
    if isinstance(pooled, Numbers):
        values = pooled.values.astype("float64")
        distinct = np.unique(values[~np.isnan(values)])
        unit = sides[0].unit if isinstance(sides[0], Numbers) else None
        if len(distinct) > MAX_LEVELS or unit == wording.DATE:
            return number_binning(name, np.split(values, [len(sides[0])]), size, unit=unit)
        labels = pd.Index(
            wording.amounts(distinct.tolist(), unit) if unit else map(wording.exact, distinct), dtype=object
        )
        pooled = Levels(np.where(np.isnan(values), -1, np.searchsorted(distinct, values)), labels)
    levels, in_order = as_levels(pooled), isinstance(sides[0], Numbers)
    is_spelt = np.ones(len(levels.labels), bool)
    if is_private and not in_order:
        is_spelt = quotable_levels(name, levels, as_levels(sides[0])) | levels.labels.isin(named)
    return _level_binning(name, levels, len(sides[0]), named, is_spelt, in_order=in_order)


def number_binning(
    name: str, sides: list[np.ndarray], size: int, *, unit: str | None = None, span: tuple[float, float] | None = None
) -> Binning:
    """Equal bins over most rows, or logarithmic ones over many orders of magnitude, and one for each far end."""
    if unit == wording.SECONDS:
        seconds, unit = wording.duration_unit(np.nanmedian(np.abs(np.concatenate([*sides, [1]]))))
        sides = [side / seconds for side in sides]
    elif unit == wording.TIME_OF_DAY:
        sides, unit = [side / 3600 for side in sides], "hour"
    is_date = unit == wording.DATE
    name = f"{name} ({unit})" if unit and not is_date else name
    finite = [side[np.abs(side) < 1e290] for side in sides]
    finite = [side for side in finite if len(side)] or [np.zeros(1)]
    pooled = np.concatenate(finite)
    low, high = span or _range(finite)
    lowest, highest = np.quantile(pooled, (0.002, 0.998))
    positive = [side[side > 0] for side in finite]
    has_zeros = bool(lowest == 0 and all(map(len, positive)) and (finite[0] == 0).mean() > 0.2)
    if has_zeros:  # the other values would all share the first bin with them, and be too few to set the range
        ends = np.array([np.quantile(side, (0.01, 0.99)) for side in positive])
        lowest, highest = ends.min(), ends.max()
    typical = np.median(positive[0] if has_zeros else finite[0])
    if is_log := bool(not span and lowest > 0 and max(high, highest) > 25 * typical):
        edges, ticks = _logarithmic_edges(lowest, max(high, highest), size)
    else:
        edges, ticks = _even_edges(low, high, size, whole=bool((pooled == np.rint(pooled)).all()))
    # A value that is meant to be on an edge must not fall below it by rounding.
    cells = [np.searchsorted(edges - 1e-4 * np.diff(edges).min(), side, "right") for side in sides]
    cells = [np.where(np.isnan(side), -1, each) for side, each in zip(sides, cells, strict=True)]
    below, above = (any((each == end).any() for each in cells) for end in (0, len(edges)))
    count = len(edges) - 1 + below + above
    marks = [(float(position + below), _tick(value, edges, is_date)) for position, value in ticks]
    # The far ends need room for their own labels.
    marks = [mark for mark in marks if below * count / 10 <= mark[0] <= count - above * count / 10]
    only_zeros = all((side[each == 0] == 0).all() for side, each in zip(sides, cells, strict=True))
    marks += [(0.5, "0" if only_zeros else f"< {_tick(edges[0], edges, is_date)}")] * below
    marks += [(count - 0.5, f"≥ {_tick(edges[-1], edges, is_date)}")] * above
    return Binning(
        Axis(printable(name), count, marks, True, is_log), [np.where(c < 0, -1, c - 1 + below) for c in cells]
    )


def level_axis(name: str, labels: list[str]) -> Axis:
    return Axis(printable(name), len(labels), [(cell + 0.5, label) for cell, label in enumerate(labels)], False)


def _level_binning(
    name: str, pooled: Levels, reference_rows: int, named: Sequence[str], is_spelt: np.ndarray, *, in_order: bool
) -> Binning:
    """The levels that changed most and the most common ones, then the rest together, then nulls."""
    codes = np.split(pooled.codes, [reference_rows])
    before, after = (np.bincount(side + 1, minlength=len(pooled.labels) + 1)[1:] for side in codes)
    shown = np.arange(len(pooled.labels))
    if len(shown) > MAX_LEVELS:
        shown = shown[pooled.counts >= _MIN_TO_SHOW]
        change = deviance(before[shown], after[shown], *map(len, codes))
        changed = np.argsort(-change, kind="stable")[: min(MAX_LEVELS - 3, (change > NOTABLE / 2).sum())]
        common = np.argsort(-pooled.counts[shown], kind="stable")
        told = np.flatnonzero(pooled.labels.isin(named))
        shown = pd.unique(np.concatenate([told, shown[changed], shown[common]]))[:MAX_LEVELS]
    if not in_order:
        shown = shown[np.argsort(-before[shown], kind="stable")]
    labels = [
        wording.short(str(pooled.labels[at])) if is_spelt[at] else f"(level {n})" for n, at in enumerate(shown, 1)
    ]
    cells = np.full(len(pooled.labels), len(shown))
    cells[shown] = np.arange(len(shown))
    labels += [f"({len(cells) - len(shown):,} others)"] * (len(cells) > len(shown))
    axis = level_axis(name, labels + ["(null)"] * bool(pooled.missing().any()))
    return Binning(axis, np.split(pooled.spread(cells, len(labels)), [reference_rows]))


def _range(sides: list[np.ndarray]) -> tuple[float, float]:
    """Nearly all of the reference, the bulk of the batch, and its tails as far as they leave room for the rest."""
    low, high = np.quantile(sides[0], (0.005, 0.995))
    lowest, bulk_low, bulk_high, highest = np.quantile(sides[-1], (0.002, 0.2, 0.8, 0.998))
    low, high = min(low, bulk_low), max(high, bulk_high)
    if low == high:
        low, high = min(side.min() for side in sides), max(side.max() for side in sides)
    width = high - low
    return lowest if low - width < lowest < low else low, highest if high < highest < high + width else high


def _even_edges(low: float, high: float, size: int, *, whole: bool) -> tuple[np.ndarray, list[tuple[float, float]]]:
    step = max(_round_up(max(high - low, 1e-9 * abs(high), 1e-290) / size), whole)
    first, last = math.floor(low / step + 1e-4), math.floor(high / step + 1e-4) + 1
    every = max(_round_up((last - first) * step / _TICKS), step)
    values = np.arange(math.ceil(first * step / every), math.floor(last * step / every) + 1) * every
    inset = 0.5 if whole and step == 1 else 0  # such a bin is one value, and its label belongs under its middle
    return np.arange(first, last + 1) * step, [(value / step - first + inset, value) for value in values]


def _logarithmic_edges(low: float, high: float, size: int) -> tuple[np.ndarray, list[tuple[float, float]]]:
    first, last = math.floor(math.log10(low)), math.floor(math.log10(high)) + 1
    powers = range(first, last + 1, (last - first) // _TICKS + 1)
    bins = max(size // (last - first), 1) * (last - first) if last - first <= size else size
    return np.logspace(first, last, bins + 1), [((p - first) * bins / (last - first), 10.0**p) for p in powers]


def _round_up(value: float) -> float:
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in _ROUND_STEPS if step * power >= value * 0.8)


def _tick(value: float, edges: np.ndarray, is_date: bool) -> str:
    if is_date:
        moment = np.datetime64(round(value * 86_400), "s")
        days, text = edges[-1] - edges[0], str(np.datetime_as_string(moment, "m")).replace("T", " ")
        return text[:10] if days > _TICKS else text[5:] if days > 1.5 else text[11:]  # longer ones would overlap
    step = edges[1] - edges[0]
    if step > 1e-6 and abs(value) < 1e12:
        return wording.number(value, step)
    return f"{value:.{int(np.clip(np.log10(abs(value) / step + 1) + 2, 3, 15))}g}"
