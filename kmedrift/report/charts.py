"""The geometry of a chart. Its marks are SVG that stretches to any width, and its text is HTML, which does not."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from markupsafe import Markup

SIZE = 1000  # of the SVG, in both directions
# Pixels of an axis, from which each tier of its labels is shown. The style sheet has the same numbers.
_TIERS = (170, 270, 400, 620)
_CHARACTER, _GAP = 7.2, 8  # pixels


@dataclass(frozen=True)
class Tick:
    """`at` runs from 0 to 1. `shift` is the share of the label's width that lies before that point."""

    at: float
    text: str
    shift: float = 0.5
    tier: int = 0


@dataclass(frozen=True, kw_only=True)
class Chart:
    """`marks` are pairs of a CSS class and a path. An axis of levels has `names`, one a cell, in place of ticks."""

    marks: Sequence[tuple[str, Markup]]
    x: Sequence[Tick] = ()
    y: Sequence[Tick] = ()
    x_names: Sequence[str] = ()
    y_names: Sequence[str] = ()  # from the top down
    title: str = ""
    x_title: str = ""
    y_title: str = ""
    legend: dict[str, str] = field(default_factory=dict)  # CSS class: text


def spaced(ticks: Iterable[tuple[float, str]]) -> list[Tick]:
    """Each tick with the narrowest axis on which its label touches no other. Earlier ticks go first."""
    waiting = [Tick(at, text, _shift(at, text)) for at, text in ticks]
    placed: list[Tick] = []
    for tier, width in enumerate(_TIERS):
        for tick in list(waiting):
            start, end = _extent(tick, width)
            if all(end <= other[0] or other[1] <= start for other in (_extent(each, width) for each in placed)):
                placed.append(Tick(tick.at, tick.text, tick.shift, tier))
                waiting.remove(tick)
    return sorted(placed, key=lambda tick: tick.at)


def round_values(low: float, high: float, count: int = 3) -> list[float]:
    """From two to about `count` + 1 round numbers between the two."""
    rough = (high - low) / count
    power = 10.0 ** math.floor(math.log10(rough))
    steps = [step * power for step in (10, 5, 2, 1)]
    choices = ([n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)] for step in steps)
    return next((values for values in choices if len(values) >= max(count, 2)), [low, high])


def line(x: np.ndarray, y: np.ndarray) -> Markup:
    """It breaks where `y` is NaN. Here and below, positions run from 0 to 1, rightwards and upwards."""
    return _path(x, y, lambda points: "M" + " ".join(points))


def dots(x: np.ndarray, y: np.ndarray) -> Markup:
    """Strokes of no length, whose round ends stay round however the SVG is stretched."""
    return _path(x, y, lambda points: "".join(f"M{point}h.1" for point in points))


def band(edges: np.ndarray, low: np.ndarray, high: np.ndarray) -> Markup:
    """Steps between `low` and `high`, which have a value for each span between two `edges`."""
    x, shapes = np.repeat(edges, 2)[1:-1], []
    low, high = np.repeat(low, 2), np.repeat(high, 2)
    for run in _runs(np.isfinite(low + high)):
        outline = _points(np.append(x[run], x[run][::-1]), np.append(high[run], low[run][::-1]))
        shapes.append(f"M{' '.join(outline)}z")
    return Markup("".join(shapes))


def boxes(left: np.ndarray, right: np.ndarray, bottom: np.ndarray | float = 0, top: np.ndarray | float = 1) -> Markup:
    left, right, low, high = np.rint(SIZE * np.array(np.broadcast_arrays(left, right, 1 - bottom, 1 - top))).astype(int)
    return Markup("".join(map("M{0} {2}H{1}V{3}H{0}z".format, left, right, low, high)))


def _path(x: np.ndarray, y: np.ndarray, join: Callable[[list[str]], str]) -> Markup:
    return Markup("".join(join(_points(x[run], y[run])) for run in _runs(np.isfinite(y))))


def _runs(is_kept: np.ndarray) -> list[slice]:
    return [slice(*ends) for ends in np.flatnonzero(np.diff(is_kept, prepend=False, append=False)).reshape(-1, 2)]


def _points(x: np.ndarray, y: np.ndarray) -> list[str]:
    across, down = np.rint(SIZE * np.clip([x, 1 - y], 0, 1)).astype(int).tolist()
    return list(map("{} {}".format, across, down))


def _shift(at: float, text: str) -> float:
    """Centred, unless the label would then leave the narrowest axis at its right end, or by much at its left."""
    width = max(len(text), 1) * _CHARACTER / _TIERS[0]
    return float(np.clip(0.5, 1 - (1.03 - at) / width, (at + 0.1) / width).clip(0, 1))


def _extent(tick: Tick, axis: float) -> tuple[float, float]:
    width = len(tick.text) * _CHARACTER
    start = tick.at * axis - tick.shift * width
    return start - _GAP / 2, start + width + _GAP / 2
