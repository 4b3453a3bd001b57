"""A picture as bars of levels, a histogram, or two grids for a relation."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from kmedrift.explain.pictures import Axis, Picture
from kmedrift.report import charts
from kmedrift.report.charts import Chart, Tick

_SURE, _FAINTEST = 1 / 3, 0.08  # witness scores: twice as common in the batch, and a sixth more common
_SHADES = 8
_DWARFED = 0.06  # of the tallest bar
_MIN_ROW_OF_TEXT = 0.09  # of a grid's height


@dataclass(frozen=True)
class Bar:
    label: str
    shares: tuple[float, float]
    widths: tuple[float, float]
    is_marked: bool


@dataclass(frozen=True, kw_only=True)
class Plot:
    title: str = ""
    legend: dict[str, str]
    bars: list[Bar] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)


def plot_of(picture: Picture, sides: tuple[str, str], *, marks_excess: bool) -> Plot:
    shares = np.array([picture.reference, picture.batch]) / np.maximum(picture.rows, 1)[:, None]
    marked = _in_excess(picture, shares) & marks_excess & (shares.shape[1] > 1)
    excess = {"excess": "in excess"} if marked.any() else {}
    if len(picture.axes) == 2:
        return Plot(legend=excess, charts=_grids(picture, shares, marked, sides))
    axis, legend = picture.axes[0], {"reference": sides[0], "batch": sides[1]} | excess
    if axis.is_ordered:
        return Plot(legend=legend, charts=[_histogram(axis, shares, marked)])
    widths = shares / (shares.max() or 1)
    bars = zip(_names(axis), map(tuple, shares.T.tolist()), map(tuple, widths.T.tolist()), marked, strict=True)
    return Plot(title=f"{axis.name}: share of rows", legend=legend, bars=[Bar(*each) for each in bars])


def _in_excess(picture: Picture, shares: np.ndarray) -> np.ndarray:
    """The cells that the witness points to, and that the batch indeed has more of."""
    witness = np.array(picture.witness)
    # A weak drift has no sure cell, so the bar drops to suit its strongest ones.
    return (witness >= np.clip(0.6 * witness.max(), _FAINTEST, _SURE)) & (shares[1] > shares[0])


def _histogram(axis: Axis, shares: np.ndarray, marked: np.ndarray) -> Chart:
    edges, tallest = np.linspace(0, 1, axis.size + 1), shares.max() or 1.0
    # A fault in a few rows, or whatever lies beside one very common value, would be invisible on a linear scale.
    of_note = shares[1, marked].max() if marked.any() else np.sort(shares.max(axis=0))[:-1].max(initial=0)
    is_log = bool(0 < of_note < _DWARFED * tallest)
    if is_log:
        floor = max(shares[shares > 0].min() / 2, of_note / 300)
        span = math.log(1.3 * tallest / floor)
        heights = np.log(np.maximum(shares, floor) / floor) / span
        powers = 10.0 ** np.arange(math.ceil(math.log10(floor)), math.log10(1.3 * tallest))
        y = [Tick(math.log(share / floor) / span, _percent(share)) for share in powers]
    else:
        top = 1.08 * tallest
        heights, y = shares / top, [Tick(share / top, _percent(share)) for share in charts.round_values(0, top)]
    filled = np.flatnonzero(shares.any(axis=0))  # an empty bin does not end a run of marked ones
    starts, ends = np.flatnonzero(np.diff(marked[filled], prepend=False, append=False)).reshape(-1, 2).T
    marks = [
        ("excess", charts.boxes(edges[filled[starts]], edges[filled[ends - 1] + 1])),
        ("reference", charts.band(edges, np.zeros(axis.size), heights[0])),
        ("batch", charts.line(np.repeat(edges, 2), np.pad(np.repeat(heights[1], 2), 1))),
    ]
    y_title = "share of rows" + " (log scale)" * is_log
    return Chart(marks=marks, x=_across(axis), y=y, x_title=_title(axis), y_title=y_title)


def _grids(picture: Picture, shares: np.ndarray, marked: np.ndarray, sides: tuple[str, str]) -> list[Chart]:
    across, up = picture.axes
    column, row = np.divmod(np.arange(len(marked)), up.size)
    if up.is_ordered and not across.is_ordered:  # names read better at the side
        across, up, column, row = up, across, row, column
    row = row if up.is_ordered else up.size - 1 - row
    # Both sides share one scale, on which a single row of the smaller side still shows.
    one_row = 1 / max(min(picture.rows), 1)
    depth = np.log1p(shares / one_row) / np.log1p(max(shares.max(), one_row) / one_row)
    depth = depth if across.is_ordered else np.sqrt(shares / max(shares.max(), one_row))
    shades = np.ceil(_SHADES * depth).astype(int)
    corners = np.array([column, column + 1]) / across.size, np.array([row, row + 1]) / up.size

    def grid(side: int) -> Chart:
        marks = [
            (f"cell {'hot ' * is_hot}shade{shade}", charts.boxes(*corners[0][:, cells], *corners[1][:, cells]))
            for is_hot in (False, True)
            for shade in range(1, _SHADES + 1)
            if (cells := (shades[side] == shade) & ((marked & bool(side)) == is_hot)).any()
        ]
        return Chart(
            marks=marks,
            x=_across(across) if across.is_ordered else (),
            y=_upwards(up) if up.is_ordered else (),
            x_names=() if across.is_ordered else _names(across),
            y_names=() if up.is_ordered else _names(up),
            title=sides[side],
            x_title=_title(across),
            y_title=_title(up),
        )

    return [grid(0), grid(1)]


def _ends_first(axis: Axis) -> list[tuple[float, str]]:
    """A fault is often in a bin at the end, whose label therefore gives way to no other."""
    ticks = sorted((position / axis.size, text) for position, text in axis.ticks)
    return ticks[-1:] + ticks[:-1]


def _across(axis: Axis) -> list[Tick]:
    return charts.spaced(_ends_first(axis))


def _upwards(axis: Axis) -> list[Tick]:
    placed: list[Tick] = []
    for at, text in _ends_first(axis):
        if all(abs(at - other.at) >= _MIN_ROW_OF_TEXT for other in placed):
            placed.append(Tick(at, text))
    return placed


def _names(axis: Axis) -> list[str]:
    return [text for _, text in axis.ticks]


def _title(axis: Axis) -> str:
    return axis.name + " (log scale)" * axis.is_log


def _percent(share: float) -> str:
    return np.format_float_positional(100 * share, precision=3, fractional=False, trim="-") + "%"
