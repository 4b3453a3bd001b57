"""A few standardised scores for each variable, which the views of several columns at once are built on."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from kmedrift.features.encoding import Rows
from kmedrift.features.variables import LevelVariable, NumberVariable, Variable, normal_scores, unit_variance

MAX_COORDINATES = 512
_COMMON_LEVELS = 4
_COMMON_SHARE = 0.04


@dataclass(frozen=True, eq=False)
class Score:
    """A function of one variable, given as its value in each bin. Nulls score zero."""

    index: int
    variable: Variable
    table: np.ndarray
    order: int  # 1 for a normal score or a level's indicator, 2 for the normal score squared
    level: str | None = None


def scores_of(variables: list[Variable]) -> list[Score]:
    scores = []
    for index, variable in enumerate(variables):
        counts = variable.counts[:-1]
        occupied = np.count_nonzero(counts)
        if occupied < 2 or variable.is_form:
            continue
        if isinstance(variable, LevelVariable):
            mass = counts / counts.sum()
            common = np.flatnonzero(mass[:-1] >= _COMMON_SHARE)[: _COMMON_LEVELS if occupied > 2 else 1]
            tables = [(unit_variance(1.0 * (np.arange(len(mass)) == i), mass), 1, variable.labels[i]) for i in common]
        else:
            step, counts = variable.steps
            location, spread = normal_scores(counts)[:, step]
            tables = [(location, 1, None), (spread, 2, None)][: min(int(np.count_nonzero(counts)) // 2, 2)]
        scores += [
            Score(index, variable, np.append(t, 0).astype("float32"), order, level) for t, order, level in tables
        ]
    return scores


def evaluate(scores: list[Score], rows: Rows) -> np.ndarray:
    """Scores by rows."""
    values = np.empty((len(scores), len(rows)), "float32")
    index, bins = -1, rows.bins[0]
    for score, out in zip(scores, values, strict=True):
        if score.index != index:
            index, bins = score.index, rows.bins[score.index].astype(np.intp)
        score.table.take(bins, out=out, mode="wrap")  # the default mode would copy through a buffer
    return values


def names_of(scores: Iterable[Score]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(score.variable.name for score in scores))


def by_dependence(scores: list[Score], sample: Rows) -> list[int]:
    """The variables that have scores, those most correlated with another first."""
    first = [score for score in scores if score.order == 1]
    if not first:
        return []
    values = evaluate(first, sample)
    owners = np.array([score.index for score in first])
    strongest = np.where(owners[:, None] == owners, 0, np.abs(values @ values.T)).max(axis=1)
    return list(dict.fromkeys(owners[np.argsort(-strongest, kind="stable")].tolist()))


def coordinates_of(scores: list[Score], ranked: list[int]) -> list[Score]:
    """Standardised values, whose geometry ranks would bend; normal scores where a few rows dominate the values."""
    coordinates = []
    for score in scores:
        variable = score.variable
        if score.order == 1 and isinstance(variable, NumberVariable):
            mass = variable.counts[:-1] / variable.counts[:-1].sum()
            step = variable.steps[0]
            values = unit_variance(variable.bounded(variable.bins.centres[np.searchsorted(step, step)]), mass)
            if mass @ values**4 < 6:
                score = replace(score, table=np.append(values, 0).astype("float32"))
            coordinates.append(score)
        elif score.order == 1:
            coordinates.append(replace(score, table=score.table / np.ptp(score.table)))
    kept = set(ranked[:MAX_COORDINATES])
    return [score for score in coordinates if score.index in kept]
