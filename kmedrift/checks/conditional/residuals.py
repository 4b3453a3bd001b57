"""Features of the targets, less what the context implies of them. Without drift their mean is zero on both sides."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from kmedrift.features.coordinates import indicators, is_null
from kmedrift.features.encoding import Rows
from kmedrift.features.variables import LevelVariable, NumberVariable, Variable
from kmedrift.stats.ridge import Ridge

MAX_LEVELS = 24
_LOCAL_FEATURES = 192  # of all targets together
_LOCAL_RANKS = (4, 12, 32)
_PAIRED = 12  # numbers, whose residuals are also multiplied with each other
_TAIL = 3.5  # times the usual spread at a row's context
_EXACT = 0.02  # of a column's own spread: what is left below it is the regression's error, not the data's


@dataclass(frozen=True)
class View:
    """A span of the features. `aspect` says what of the `targets` they measure."""

    targets: tuple[int, ...]
    aspect: str
    span: slice
    prior: float
    level: int | None = None  # the bin that a view of one level counts


@dataclass(eq=False)
class TargetResiduals:
    views: list[View] = field(default_factory=list)
    plain: dict[int, np.ndarray] = field(default_factory=dict)  # each number's residual, in its own units
    standard: dict[int, np.ndarray] = field(default_factory=dict)  # the same, in units of the local spread
    features: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))  # by rows, with variance 1
    units: np.ndarray = field(default_factory=lambda: np.zeros(0))  # of the features that are not local
    shares: dict[int, float] = field(default_factory=dict)  # of rows, for each feature that counts a cell


def residuals_of(variables: list[Variable], rows: Rows, ridge: Ridge) -> TargetResiduals:
    found = TargetResiduals()
    for index, variable in enumerate(variables):
        if isinstance(variable, NumberVariable) and np.count_nonzero(variable.counts[:-1]) > 2:
            found.plain[index], found.standard[index] = _of_number(variable, rows.standard[index], ridge)
    raw = [each for each in _raw_features(variables, rows, found.standard) if np.ptp(each[0]) > 0]
    if not raw:
        return found
    stacked = np.stack([feature for feature, *_ in raw], dtype="float32")
    spreads = stacked.std(axis=1)
    left = ridge.residuals(stacked)
    found.units = np.maximum(left.std(axis=1), 0.25 * spreads)
    left /= found.units[:, None]
    cells = (at for at, each in enumerate(raw) if each[2] in ("nulls", "high", "low", "level"))
    found.shares = {at: float((stacked[at] > 0).mean()) for at in cells}
    for at, (_, targets, aspect, prior, level) in enumerate(raw):
        found.views.append(View(targets, aspect, slice(at, at + 1), prior, level))
    # A change that is up in some contexts and down in others shows only in products with the context's components.
    leading = [
        view for view in found.views if view.aspect == "location" or (view.aspect == "level" and view.prior > 0.2)
    ]
    rank = min(len(ridge.squares), _LOCAL_RANKS[-1], max(_LOCAL_FEATURES // max(len(leading), 1), _LOCAL_RANKS[0]))
    components = ridge.components[:rank] * np.sqrt(len(rows) / ridge.squares[:rank, None]).astype("float32")
    np.clip(components, -3, 3, out=components)
    ranks = sorted({min(each, rank) for each in _LOCAL_RANKS} - {0})
    for position, view in enumerate(leading):
        start = len(left) + position * rank
        prior = view.prior / max(len(ranks), 1)
        found.views += [View(view.targets, "local", slice(start, start + each), prior, view.level) for each in ranks]
    found.features = np.vstack([left, *(left[view.span] * components for view in leading)])
    return found


def _of_number(variable: NumberVariable, standard: np.ndarray, ridge: Ridge) -> tuple[np.ndarray, np.ndarray]:
    """Both are NaN for a null, which is first filled with what the context implies so that it bends no fit."""
    known, values = ~np.isnan(standard), variable.bounded(standard)
    spread = float(values[known].std())
    plain = _left_of_known(values, known, ridge)
    sizes = np.abs(plain)
    sizes = np.minimum(sizes, np.quantile(sizes[known], 0.98))
    local = np.maximum(sizes - _left_of_known(sizes, known, ridge), 0.3 * sizes[known].mean())
    plain[~known] = np.nan
    return plain.astype("float64") * variable.scale, plain / np.maximum(1.25 * local, _EXACT * spread + 1e-12)


def _left_of_known(values: np.ndarray, known: np.ndarray, ridge: Ridge) -> np.ndarray:
    fitted = np.full_like(values, values[known].mean())
    for _ in range(1 if known.all() else 3):
        filled = np.where(known, values, fitted)
        fitted = filled - ridge.residuals(filled[None])[0]
    return values - fitted


def _raw_features(
    variables: list[Variable], rows: Rows, standard: dict[int, np.ndarray]
) -> Iterator[tuple[np.ndarray, tuple[int, ...], str, float, int | None]]:
    """Each with its targets, aspect, prior and level. A null's features are 0, so nulls show only as themselves."""
    bounded = {index: np.nan_to_num(np.tanh(values / 2.5)) for index, values in standard.items()}
    for index, (variable, bins) in enumerate(zip(variables, rows.bins, strict=True)):
        known = ~is_null(variable, bins)
        yield ~known * 1.0, (index,), "nulls", 0.3, None
        if not known.any():
            continue
        if index in standard:
            square, values = np.square(bounded[index]), standard[index]
            shapes = [(bounded[index], "location", 1.0), (square, "spread", 0.5)]
            shapes += [(values > _TAIL, "high", 0.15), (values < -_TAIL, "low", 0.15)]
            for feature, aspect, prior in shapes:
                yield (feature - feature[known].mean()) * known, (index,), aspect, prior, None
            continue
        if isinstance(variable, LevelVariable):
            cells = dict(enumerate(indicators(variable, bins, MAX_LEVELS)))
        else:  # one value or two
            cells = {int(each): bins == each for each in np.flatnonzero(variable.counts[:-1])}
        shares = {level: float(cell[known].mean()) for level, cell in cells.items() if cell.any()}
        for level in list(shares)[-1:] if len(shares) == 2 else shares if len(shares) > 2 else ():
            prior = 1.0 if len(shares) == 2 else (shares[level] + 1 / len(shares)) / 2
            yield (cells[level] - shares[level]) * known, (index,), "level", prior, level
    paired = list(bounded)[:_PAIRED]
    for first, second in combinations(paired, 2):
        yield bounded[first] * bounded[second], (first, second), "pair", 1 / len(paired), None
