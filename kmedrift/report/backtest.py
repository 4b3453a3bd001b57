"""A backtest as one picture: the timeline with its alerts, and the smallest fault caught in each column."""

from __future__ import annotations

import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import numpy as np
from matplotlib import colors, dates
from matplotlib.axes import Axes

from kmedrift.errors import ConfigurationError
from kmedrift.explain.smallest_faults import FAULTS, SHARES, SmallestFaults, share_text
from kmedrift.report.style import COLOURS, WIDTH, figure, label
from kmedrift.report.timeline import Point, draw_timeline

_MAX_COLUMNS = 40
_MAX_LABELS = 14


def save_backtest(
    path: str | os.PathLike[str],
    title: str,
    points: Sequence[Point],
    pages: Sequence[tuple[datetime, str]],
    faults: Sequence[SmallestFaults],
) -> None:
    """`pages` are the times at which an incident opened, and what it was about. The suffix sets the format."""
    shown = faults[:_MAX_COLUMNS]
    heights = [4.2, *([0.9 + 0.22 * len(shown)] if shown else [])]
    with figure(WIDTH, sum(heights)) as drawn:
        panels = drawn.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
        drawn.suptitle(label(title, 100), x=0.01, ha="left", fontsize=12)
        _draw_pages(draw_timeline(panels[0], points)[0], pages)
        if shown:
            _draw_faults(panels[1].subplots(), shown, len(faults))
        try:
            drawn.savefig(path, dpi=130)
        except OSError as error:
            raise ConfigurationError(f"cannot write {Path(path)}: {error.strerror}") from None


def _draw_pages(axes: Axes, pages: Sequence[tuple[datetime, str]]) -> None:
    if len(pages) > _MAX_LABELS:
        return
    for time, subject in pages:
        place = {"xy": (dates.date2num(time), 0.99), "xycoords": ("data", "axes fraction"), "xytext": (-2, 0)}
        style = {"rotation": 90, "ha": "right", "va": "top", "fontsize": 7.5, "color": COLOURS["drift"]}
        axes.annotate(label(subject, 16), textcoords="offset points", **place, **style)  # type: ignore[arg-type]


def _draw_faults(axes: Axes, shown: Sequence[SmallestFaults], total: int) -> None:
    shares = np.array([[each.smallest.get(kind) or np.nan for kind in FAULTS] for each in shown])
    shades = colors.LinearSegmentedColormap.from_list("", [COLOURS["reference"], "#eef3f9"])
    axes.imshow(shares, cmap=shades, norm=colors.LogNorm(SHARES[0] / 2, SHARES[-1]), aspect="auto")
    for row, each in enumerate(shown):
        for kind, share in each.smallest.items():
            colour = "#1d2530" if share else COLOURS["rule"]
            axes.text(FAULTS.index(kind), row, share_text(share), ha="center", va="center", fontsize=8.5, color=colour)
    axes.set_xticks(range(len(FAULTS)), FAULTS)
    axes.set_yticks(range(len(shown)), [label(each.column) for each in shown])
    axes.xaxis.tick_top()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    part = f" (the first {len(shown)} of {total} columns)" if total > len(shown) else ""
    axes.set_title(f"The smallest share of a batch's rows in which a planted fault is caught{part}")
