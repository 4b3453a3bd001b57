"""Something to check for a change that many columns share: the ranges of two of them whose rows changed most."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from kmedrift.features.variables import LevelVariable, Variable, mid_ranks
from kmedrift.features.views.base import Contrast
from kmedrift.stats.deviance import NOTABLE, deviance
from kmedrift.verdicts import Condition, Figures, Measure

_PARTS = 8  # of a number's range
_MAX_VARIABLES = 24


@dataclass(frozen=True, eq=False)
class _Sides:
    """A variable cut into a few parts, and the runs of them that a box may have as a side."""

    variable: Variable
    parts: np.ndarray  # for each bin
    runs: list[tuple[int, int]]
    rows: list[np.ndarray]  # the part of each row of the reference, and of the batch

    @classmethod
    def of(cls, index: int, contrast: Contrast) -> _Sides:
        variable = contrast.variables[index]
        if isinstance(variable, LevelVariable):
            named = [at for at in range(min(len(variable.labels), _PARTS)) if not isinstance(variable.level(at), str)]
            parts, runs = np.minimum(np.arange(len(variable.counts) - 1), _PARTS), [(at, at + 1) for at in named]
        else:
            eighths = np.minimum(_PARTS * mid_ranks(variable.counts[:-1]), _PARTS - 1).astype(int)
            parts = np.unique(eighths, return_inverse=True)[1]
            runs = [run for run in combinations(range(parts[-1] + 2), 2) if run != (0, parts[-1] + 1)]
        return cls(variable, parts, runs, [np.append(parts, _PARTS)[contrast.sample(i).bins[index]] for i in (0, 1)])

    @property
    def members(self) -> np.ndarray:
        """Runs by parts."""
        first, end = np.array(self.runs).T[:, :, None]
        return 1.0 * ((np.arange(_PARTS + 1) >= first) & (np.arange(_PARTS + 1) < end))

    def condition(self, run: int) -> Condition:
        first, end = np.searchsorted(self.parts, self.runs[run]).tolist()
        if len(filled := np.flatnonzero(self.variable.counts[first:end])) == 1:
            first, end = first + int(filled[0]), first + int(filled[0]) + 1
        picked = (
            self.variable.level(first)
            if isinstance(self.variable, LevelVariable)
            else self.variable.between(first, end)
        )
        assert isinstance(picked, Condition)
        return picked


def most_changed_box(columns: Sequence[str], contrast: Contrast) -> Figures | None:
    indexes = [index for index, each in enumerate(contrast.variables) if each.name in columns and not each.is_form][
        :_MAX_VARIABLES
    ]
    sides = [each for each in (_Sides.of(index, contrast) for index in indexes) if each.runs]
    rows, width = (len(contrast.sample(0)), len(contrast.sample(1))), _PARTS + 1
    best, figures = NOTABLE / 2, None
    for across, up in combinations(sides, 2):
        grids = (np.bincount(a * width + b, minlength=width**2) for a, b in zip(across.rows, up.rows, strict=True))
        before, after = (across.members @ grid.reshape(width, width) @ up.members.T for grid in grids)
        strengths = deviance(before, after, *rows)
        at = np.unravel_index(strengths.argmax(), strengths.shape)
        if strengths[at] > best:
            best, shares = strengths[at], (float(before[at] / rows[0]), float(after[at] / rows[1]))
            first, second = across.condition(int(at[0])), up.condition(int(at[1]))
            figures = Figures(Measure.SHARE, *shares, rows=first, and_rows=(second,))
    return figures
