"""The top of a backtest's picture: how unusual each batch was, its rows, and the incidents."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from kmedrift.report.style import COLOURS

MARKERS = {"ok": "o", "drift": "^", "inconclusive": "s", "error": "X"}
_USUAL: dict[str, Any] = {"color": COLOURS["ok"], "alpha": 0.16, "linewidth": 0}
_INCIDENT: dict[str, Any] = {"color": COLOURS["drift"], "alpha": 0.13, "linewidth": 0}


@dataclass(frozen=True)
class Point:
    time: datetime
    status: str
    unusualness: float | None
    rows: int | None
    incident: int | None


def draw_timeline(figure: FigureBase, points: Sequence[Point]) -> list[Axes]:
    """One panel for each measure that the points have, top to bottom. `points` are oldest first."""
    measures: dict[str, list[float | None]] = {
        "unusualness": [point.unusualness for point in points],
        "rows": [point.rows for point in points],
    }
    measures = {name: values for name, values in measures.items() if name == "rows" or set(values) - {None}}
    heights = [1 if name == "rows" else 1.7 for name in measures]
    panels = list(figure.subplots(len(measures), sharex=True, squeeze=False, height_ratios=heights)[:, 0])
    times = np.array(dates.date2num([point.time for point in points]))
    gaps = np.diff(np.unique(times))
    step = float(np.median(gaps)) if len(gaps) else 1.0
    for axes, (name, values) in zip(panels, measures.items(), strict=True):
        _draw_measure(axes, times, np.array(values, float), points, show_gaps=axes is panels[0])
        if name == "unusualness":
            _draw_usual(axes)
        _draw_incidents(axes, times, step, points)
        axes.set_ylabel(name)
        axes.set_ylim(0, max(axes.get_ylim()[1] * 1.08, float(name == "rows")))
    locator = dates.AutoDateLocator(minticks=3, maxticks=9, tz=points[0].time.tzinfo)
    panels[-1].xaxis.set(
        major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator, tz=points[0].time.tzinfo)
    )
    panels[-1].set_xlim(times[0] - 2 * step, times[-1] + 2 * step)
    panels[-1].yaxis.set_major_locator(ticker.MaxNLocator(3, integer=True))
    panels[-1].yaxis.set_major_formatter("{x:,.0f}")
    figure.align_ylabels(panels)
    panels[0].legend(handles=_legend(points), loc="lower left", bbox_to_anchor=(0, 1), ncols=7, handletextpad=0.4)
    return panels


def _draw_measure(axes: Axes, times: np.ndarray, values: np.ndarray, points: Sequence[Point], show_gaps: bool) -> None:
    axes.grid(axis="y")
    axes.plot(times, values, color=COLOURS["rule"], linewidth=0.7)
    for status, marker in MARKERS.items():
        chosen = np.array([point.status == status for point in points])
        # A run that measured nothing sits on the axis, and is hollow so that it does not read as zero.
        for shown, face in (~np.isnan(values), COLOURS[status]), (np.isnan(values) & show_gaps, "none"):
            if (rows := chosen & shown).any():
                size = 3.2 if status in ("ok", "inconclusive") else 6
                style: dict[str, Any] = {"color": COLOURS[status], "markerfacecolor": face, "markersize": size}
                axes.plot(times[rows], np.nan_to_num(values[rows]), marker, clip_on=False, zorder=3, **style)


def _draw_usual(axes: Axes) -> None:
    axes.axhspan(0, 1, **_USUAL)
    if axes.get_ylim()[1] > 4:  # a gross fault would flatten the usual range
        axes.set_yscale("symlog", linthresh=1, linscale=0.8)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.set_ylim(0, 1.5 * axes.dataLim.ymax)


def _draw_incidents(axes: Axes, times: np.ndarray, step: float, points: Sequence[Point]) -> None:
    for incident, run in groupby(range(len(points)), key=lambda position: points[position].incident):
        if incident is not None:
            during = times[list(run)]
            axes.axvspan(during[0] - step / 2, during[-1] + step / 2, **_INCIDENT)


def _legend(points: Sequence[Point]) -> list[Artist]:
    handles: list[Artist] = [
        Line2D([], [], marker=marker, linestyle="", markersize=5, color=COLOURS[status], label=status)
        for status, marker in MARKERS.items()
        if any(point.status == status for point in points)
    ]
    if any(point.unusualness is not None for point in points):
        handles.append(Patch(label="usual range", **_USUAL))
    if any(point.incident is not None for point in points):
        handles.append(Patch(label="incident", **_INCIDENT))
    return handles
