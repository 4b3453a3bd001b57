"""Draws a picture as bars of levels, a histogram, or two grids for a relation."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from kmedrift.explain.pictures import Axis, Picture
from kmedrift.report.style import COLOURS, WIDTH, figure, inline_svg, label
from kmedrift.wording import percent

_SIDES = COLOURS["reference"], COLOURS["batch"]
_SURE, _FAINTEST = 1 / 3, 0.08  # witness scores: twice as common in the batch, and a sixth more common
_BAR_HEIGHT = 0.38
_EXCESS: dict[str, Any] = {"color": COLOURS["drift"], "alpha": 0.15, "linewidth": 0, "zorder": 0}


def picture_svg(picture: Picture, sides: tuple[str, str]) -> str:
    first, last = picture.axes[0], picture.axes[-1]
    if len(picture.axes) == 2:
        draw, height = _draw_grids, 3.5 + 0.5 * (not first.is_ordered)
    elif last.is_ordered:
        draw, height = _draw_histogram, 2.7
    else:
        draw, height = _draw_bars, 0.85 + 0.33 * last.size
    with figure(WIDTH, height) as drawn:
        draw(drawn, picture, sides)
        return inline_svg(drawn)


def _shares(picture: Picture) -> np.ndarray:
    return np.array([picture.reference, picture.batch]) / np.maximum(picture.rows, 1)[:, None]


def _marked(picture: Picture) -> np.ndarray:
    """The cells that the witness points to, and that the batch indeed has more of."""
    before, after = _shares(picture)
    witness = np.array(picture.witness)
    # A weak drift has no sure cell, so the bar drops to suit its strongest ones.
    return (witness >= np.clip(0.6 * witness.max(), _FAINTEST, _SURE)) & (after > before)


def _draw_bars(drawn: Figure, picture: Picture, sides: tuple[str, str]) -> None:
    axes, axis, shares = drawn.subplots(), picture.axes[0], _shares(picture)
    for side, offset in enumerate((-_BAR_HEIGHT / 2, _BAR_HEIGHT / 2)):
        bars = axes.barh(np.arange(axis.size) + 0.5 + offset, shares[side], _BAR_HEIGHT, color=_SIDES[side])
        axes.bar_label(bars, [percent(share) for share in shares[side]], padding=3, fontsize=8)
    axes.set_yticks(*_ticks(axis))
    for cell in np.flatnonzero(_marked(picture)).tolist() if axis.size > 1 else ():
        axes.axhspan(cell, cell + 1, **_EXCESS)
    axes.set(ylim=(axis.size, 0), xlim=(0, 1.1 * shares.max() or 1), xlabel="share of rows")
    axes.set_title(label(axis.name, 50))
    axes.xaxis.set_major_formatter(_percent_tick)
    axes.tick_params(axis="y", length=0)
    _add_legend(axes, sides, marked=axis.size > 1 and any(_marked(picture)))


def _draw_histogram(drawn: Figure, picture: Picture, sides: tuple[str, str]) -> None:
    axes, axis, shares, marked = drawn.subplots(), picture.axes[0], _shares(picture), _marked(picture)
    edges = np.arange(axis.size + 1)
    # A fault in a few rows would be invisible beside the tallest bars.
    is_faint = marked.any() and shares[1, marked].max() < 0.06 * shares.max()
    floor = max(shares[shares > 0].min() / 2, shares[1, marked].max() / 300) if is_faint else 0
    axes.stairs(np.maximum(shares[0], floor), edges, baseline=floor, fill=True, color=_SIDES[0], alpha=0.55)
    axes.stairs(np.maximum(shares[1], floor), edges, baseline=floor, color=_SIDES[1], linewidth=1.9)
    filled = np.flatnonzero(shares.any(axis=0))  # an empty bin does not end a run of marked ones
    for start, end in np.flatnonzero(np.diff(marked[filled], prepend=False, append=False)).reshape(-1, 2):
        axes.axvspan(filled[start], filled[end - 1] + 1, **_EXCESS)
    if is_faint:
        axes.set(yscale="log", ylim=(floor, None))
        axes.yaxis.set_minor_locator(ticker.NullLocator())
    axes.yaxis.set_major_formatter(_percent_tick)
    axes.set_xticks(*_ticks(axis))
    axes.set(xlim=(-0.3, axis.size + 0.3), xlabel=label(axis.name, 90))
    axes.set_ylabel("share of rows" + " (log scale)" * bool(is_faint))
    axes.grid(axis="y")
    _add_legend(axes, sides, marked=any(marked))


def _draw_grids(drawn: Figure, picture: Picture, sides: tuple[str, str]) -> None:
    across, up = picture.axes
    shares, marked = _shares(picture), _marked(picture)
    panels = drawn.subplots(1, 2, sharey=True)
    # Both sides share one scale, on which a single row of the smaller side still shows.
    one_row = 1 / max(min(picture.rows), 1)
    depth = np.log1p(shares / one_row) / np.log1p(max(shares.max(), one_row) / one_row)
    depth = depth if across.is_ordered or up.is_ordered else np.sqrt(shares / max(shares.max(), one_row))
    for side, axes in enumerate(panels):
        pixels = np.column_stack([np.tile(to_rgb(_SIDES[0]), (len(marked), 1)), depth[side]])
        pixels[:, 3] = np.where(shares[side] > 0, 0.06 + 0.94 * pixels[:, 3], 0)
        if side:
            pixels[marked, :3], pixels[marked, 3] = to_rgb(COLOURS["drift"]), 0.45 + 0.55 * depth[1, marked]
        image = pixels.reshape(across.size, up.size, 4).transpose(1, 0, 2).clip(0, 1)
        axes.imshow(image, origin="lower", extent=(0, across.size, 0, up.size), aspect="auto", interpolation="none")
        slanted = not across.is_ordered and across.size > 3
        style = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        axes.set_xticks(*_ticks(across, 16), fontsize=8.5, **style)
        axes.set_xlabel(label(across.name, 52))
        axes.set_title(sides[side])
    panels[0].set_yticks(*_ticks(up, 20), fontsize=8.5)
    panels[0].set_ylabel(label(up.name, 36))
    if marked.any():
        handle = Patch(color=COLOURS["drift"], label="in excess")
        panels[1].legend(handles=[handle], loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, handlelength=1)


def _percent_tick(share: float, _: float) -> str:
    return f"{100 * share:.3g}%"


def _ticks(axis: Axis, longest: int = 32) -> tuple[list[float], list[str]]:
    return [position for position, _ in axis.ticks], [label(text, longest) for _, text in axis.ticks]


def _add_legend(axes: Axes, sides: tuple[str, str], marked: bool) -> None:
    handles = [Patch(color=colour, label=name) for name, colour in zip(sides, _SIDES, strict=True)]
    handles += [Patch(label="in excess", **_EXCESS)] * marked
    axes.legend(handles=handles, loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0, handlelength=1)
