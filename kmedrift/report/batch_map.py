"""A monitor's batches on a plane, on which those that are alike lie close together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from markupsafe import Markup

from kmedrift.report.style import COLOURS, WIDTH, figure, inline_svg
from kmedrift.report.timeline import MARKERS


@dataclass(frozen=True, eq=False)
class BatchMap:
    """Each of the first three has an entry a batch, oldest first."""

    places: np.ndarray
    statuses: Sequence[str]
    incidents: Sequence[int | None]
    marked: int
    nearest: Sequence[int]
    similar: Any  # the monitor's list of batches and incidents

    def svg(self) -> Markup:
        with figure(WIDTH, 4.2) as drawn:
            axes, (x, y) = drawn.subplots(), self.places.T
            age = np.linspace(0.25, 1, len(x))
            for status, marker in MARKERS.items():
                if (rows := np.array(self.statuses) == status).any():
                    size = 46 if status == "drift" else 20
                    axes.scatter(x[rows], y[rows], size, COLOURS[status], marker=marker, alpha=age[rows], linewidths=0)
                    axes.scatter([], [], size, COLOURS[status], marker=marker, linewidths=0, label=status)
            ring: dict[str, Any] = {"linestyle": "", "marker": "o", "markerfacecolor": "none"}
            near = list(self.nearest)
            axes.plot(x[near], y[near], markersize=10, color=COLOURS["reference"], label="most alike", **ring)
            own = self.places[self.marked]
            axes.plot(*own, markersize=15, color=COLOURS["batch"], markeredgewidth=2, label="this batch", **ring)
            taken: list[np.ndarray] = []
            for incident, place in reversed(dict(zip(self.incidents, self.places, strict=True)).items()):
                is_clear = all((np.abs(place - other) > 0.05 * np.ptp(self.places, axis=0)).any() for other in taken)
                if incident is not None and is_clear:
                    axes.annotate(f"#{incident}", place, xytext=(6, 5), textcoords="offset points", size=8.5)
                    taken.append(place)
            axes.margins(0.04, 0.08)
            axes.set(xticks=[], yticks=[])
            axes.spines[:].set_visible(False)
            axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=6, handletextpad=0.4)
            return Markup(inline_svg(drawn))
