"""The look of a backtest's picture."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from kmedrift import wording
from kmedrift.text import printable

COLOURS = {
    "reference": "#5b8fc7",
    "ok": "#2f9e6e",
    "drift": "#e0433b",
    "inconclusive": "#c99a12",
    "error": "#9a63d6",
    "ink": "#4a5463",
    "rule": "#8a93a1",
}

WIDTH = 9.4  # inches

_STYLE: dict[Any, Any] = {
    "axes.edgecolor": COLOURS["rule"],
    "axes.labelcolor": COLOURS["ink"],
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "font.size": 9.5,
    "grid.alpha": 0.22,
    "grid.color": COLOURS["rule"],
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "kmedrift",
    "text.color": COLOURS["ink"],
    "text.parse_math": False,  # a level such as "$5 to $10" is no formula
    "xtick.color": COLOURS["rule"],
    "xtick.labelcolor": COLOURS["ink"],
    "ytick.color": COLOURS["rule"],
    "ytick.labelcolor": COLOURS["ink"],
}
_DRAWING = threading.RLock()  # Matplotlib's settings are global


@contextmanager
def figure(width: float, height: float) -> Iterator[Figure]:
    """A figure of so many inches, whatever the user's own Matplotlib settings. Save it inside the block."""
    with _DRAWING, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield Figure(figsize=(width, height), layout="constrained")


def label(text: object, longest: int = 32) -> str:
    """A user's text as one short line."""
    return wording.cut(printable(text), longest)
