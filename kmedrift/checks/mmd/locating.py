"""Where a change is: in which level of another column, and in which of a relation's columns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kmedrift.features.encoding import Rows
from kmedrift.features.variables import FEW_VALUES, LevelVariable, Variable
from kmedrift.features.views.base import Change, Contrast
from kmedrift.features.views.histogram import tail_cells
from kmedrift.stats.deviance import NOTABLE, deviance
from kmedrift.verdicts import Condition, FindingKind

_CLEARLY = 4.0  # standard errors, for the best of some hundred segments


@dataclass(frozen=True)
class Place:
    """One bin of one variable."""

    index: int
    bin: int
    condition: Condition

    def rows(self, rows: Rows) -> Rows:
        return rows.where(rows.bins[self.index] == self.bin)


def most_affected_segment(change: Change, contrast: Contrast) -> Place | None:
    """None when the change is all over the table."""
    if change.marks is None:
        return None
    samples = contrast.sample(0), contrast.sample(1)
    marks = [change.marks(rows) for rows in samples]
    if marks[1].all() or not marks[1].any():
        return None  # every row is affected, though it shows most where such rows were least usual
    best, segment = _CLEARLY, None
    own = change.columns if change.kind is FindingKind.NULLS else change.columns[:1]
    for index, variable in enumerate(contrast.variables):
        if variable.name in own or variable.aspect or not (labels := _labels(variable)):
            continue
        width = len(variable.counts)
        rows = np.stack([np.bincount(side.bins[index], minlength=width) for side in samples])
        marked = np.stack([np.bincount(s.bins[index], m, width) for s, m in zip(samples, marks, strict=True)])
        clearness = _concentration(marked, rows)[labels]
        if clearness.max() > best:
            at = labels[clearness.argmax()]
            picked = variable.level(at) if isinstance(variable, LevelVariable) else variable.between(at, at + 1)
            if isinstance(picked, Condition):
                best, segment = clearness.max(), Place(index, at, picked)
    return segment


def odd_column(change: Change, contrast: Contrast) -> str | None:
    """The one column of a broken relation that has unusual values in the rows that break it, if there is one."""
    if change.marks is None:
        return None
    reference, batch = contrast.sample(0), contrast.sample(1)
    broken = change.marks(batch)
    oddness = {}
    for index, variable in enumerate(contrast.variables):
        if variable.name in change.columns:
            width = len(variable.counts)
            usual, found = (
                np.bincount(bins, minlength=width) for bins in (reference.bins[index], batch.bins[index][broken])
            )
            cells = np.eye(width)
            if not isinstance(variable, LevelVariable):
                cells = np.vstack([cells, np.pad(tail_cells(usual[:-1] + found[:-1]), ((0, 0), (0, 1)))])
            crowded = cells @ found * usual.sum() > cells @ usual * found.sum()
            oddness[variable.name] = (deviance(cells @ usual, cells @ found, usual.sum(), found.sum()) * crowded).max()
    first, *others = sorted(oddness, key=lambda name: -oddness[name])
    return first if oddness[first] > max([NOTABLE, *(1.5 * oddness[name] for name in others)]) else None


def _labels(variable: Variable) -> list[int]:
    """The bins that could be a segment."""
    if isinstance(variable, LevelVariable):
        return list(range(min(len(variable.labels), 200)))
    return [] if np.count_nonzero(variable.counts[:-1]) > FEW_VALUES else np.flatnonzero(variable.bins.is_atom).tolist()


def _concentration(marked: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """From counts (sides by segments): in standard errors, how much more a segment changed than the other rows."""
    share = rows[1] / rows[1].sum()
    (inside, inside_ratio, inside_error), (outside, outside_ratio, outside_error) = (
        _change(marked, rows),
        _change(marked.sum(axis=1, keepdims=True) - marked, rows.sum(axis=1, keepdims=True) - rows),
    )
    overall = np.sign(np.diff(marked.sum(axis=1) / rows.sum(axis=1))[0])
    # In ratio too, or a change by the same factor everywhere would point to wherever the rows were commonest.
    is_local = (inside * share * overall > 2 * np.abs(outside) * (1 - share)) & (outside_ratio < 0.4 * inside_ratio)
    enough = (share <= 0.7) & (rows.min(axis=0) >= 10)
    return np.where(is_local & enough, (inside - outside) * overall / np.hypot(inside_error, outside_error), 0)


def _change(marked: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The change in the share of marked rows: its difference, the size of its log ratio, and the difference's error."""
    rows = np.maximum(rows, 1)
    rates = marked / rows
    floor = 3 / rows.sum(axis=0)
    smoothed = (marked + 0.5) / (rows + 1)
    error = np.sqrt((smoothed * (1 - smoothed) / rows).sum(axis=0))
    return rates[1] - rates[0], np.abs(np.log((rates[1] + floor) / (rates[0] + floor))), error
