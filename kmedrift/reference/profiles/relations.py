"""How closely a batch's columns go together. Each figure is of one batch alone, so no model is ever refitted."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from kmedrift import wording
from kmedrift.reference.profiles.cells import Facet, Key
from kmedrift.tables.columns import Levels, Numbers, Table, row_count

FACETS = (Facet.RANK_CORRELATION, Facet.AGREEMENT, Facet.NEARNESS, Facet.SUM_OF, Facet.PRODUCT_OF)
SEPARATOR = "\x1f"  # between the names of several other columns
MAX_COLUMNS = 512
_MAX_ROWS, _MAX_WORK = 8_192, 40_000_000  # the work is rows times columns squared
_MIN_ROWS = 15
_STRONG = 0.25  # after two standard errors
_PARTNERS = 3  # of a column, under one measure, that a batch adds to those that are followed
_MAX_FOLLOWED = 12  # for each column
_FIT_ROWS, _MAX_FITTED = 2048, 128
_UNEXPLAINED = 0.002  # of a column's variance, in a relation that is exact but for rounding
_MEASURES = {
    Facet.RANK_CORRELATION: "its rank correlation with {} went from",
    Facet.AGREEMENT: "how well {} determines it went from",
    Facet.NEARNESS: "how well {} predicts it went from",
    Facet.SUM_OF: "the share of rows in which it is a weighted sum of {} went from",
    Facet.PRODUCT_OF: "the share of rows in which it is a product or ratio of {} went from",
}

Matrices = tuple[np.ndarray, np.ndarray]  # strengths, where 0 is independence and 1 a function, and their errors


def rows_for(columns: int) -> int:
    return int(np.clip(_MAX_WORK // max(min(columns, MAX_COLUMNS), 1) ** 2, 512, _MAX_ROWS))


def relations_of(table: Table, followed: Collection[Key]) -> dict[Key, tuple[float, float]]:
    """The strong relations among the columns, and the `followed` ones however weak they have become."""
    columns = {name: column for name, column in table.items() if isinstance(column, Numbers | Levels)}
    names = sorted(columns)[:MAX_COLUMNS]
    if len(names) < 2 or row_count(table) < _MIN_ROWS:
        return {}
    is_number = np.array([isinstance(columns[name], Numbers) for name in names])
    cells = [column.values if isinstance(column := columns[name], Numbers) else column.codes for name in names]
    values = np.array(cells, "float64")
    values[~np.isfinite(values) | (~is_number[:, None] & (values < 0))] = np.nan
    ranks = pd.DataFrame(values.T).rank(pct=True).to_numpy("float32").T
    measured = dict(zip(FACETS[1:3], _among_equals(ranks, is_number), strict=True))
    measured[Facet.RANK_CORRELATION] = _rank_correlations(ranks, is_number)
    position, found = {name: at for at, name in enumerate(names)}, {}
    for facet, (strengths, errors) in measured.items():
        pairs = [(position.get(y), position.get(str(x))) for y, own, x in followed if own == facet]
        if len(followed) < _MAX_FOLLOWED * len(names):
            pairs += _strongest(np.abs(strengths) - 2 * errors)
        for y, x in pairs:
            if y is not None and x is not None and np.isfinite(strengths[y, x] + errors[y, x]):
                found[names[y], facet.value, names[x]] = float(strengths[y, x]), float(errors[y, x])
    numbers = [name for name, numeric in zip(names, is_number, strict=True) if numeric]
    return found | dict(_linear_fits(numbers, values[is_number], followed))


def _strongest(strengths: np.ndarray) -> list[tuple[int, int]]:
    strengths = np.nan_to_num(strengths)
    best = np.argsort(-strengths, axis=1, kind="stable")[:, :_PARTNERS]
    return [(y, x) for y, partners in enumerate(best.tolist()) for x in partners if strengths[y, x] > _STRONG]


def _rank_correlations(ranks: np.ndarray, is_number: np.ndarray) -> Matrices:
    """Spearman's, on the rows that have both numbers. Each pair once."""
    known = (~np.isnan(ranks) & is_number[:, None]).astype("float64")
    centred = np.nan_to_num(ranks - 0.5) * known
    with np.errstate(divide="ignore", invalid="ignore"):
        rows = known @ known.T
        means = centred @ known.T / rows
        variances = np.square(centred) @ known.T / rows - np.square(means)
        strengths = (centred @ centred.T / rows - means * means.T) / np.sqrt(variances * variances.T)
        # Ties leave fewer rows that say anything: untied ranks have a variance of 1/12.
        telling = rows * np.minimum(12 * np.minimum(variances, variances.T), 1)
        usable = np.triu(telling >= _MIN_ROWS, 1)
        return np.where(usable, strengths.clip(-1, 1), np.nan), 1 / np.sqrt(telling)


def _among_equals(ranks: np.ndarray, is_number: np.ndarray) -> tuple[Matrices, Matrices]:
    """Of y, in pairs of rows with the same x, as a share of what pairs of any rows would show.

    Agreement is 1 - P(y differs | same x) / P(y differs), which is Goodman and Kruskal's tau. Nearness is the same
    for the mean distance between y's ranks. They need no table of levels, so x may have thousands.
    """
    count, rng = len(ranks), np.random.default_rng(0)
    ranks = np.ascontiguousarray(ranks.T)[rng.permutation(ranks.shape[1])]

    def apart(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        gaps = np.abs(first - second)
        pairs = np.count_nonzero(gaps >= 0, axis=0)
        return np.count_nonzero(gaps > 0, axis=0) / pairs, np.fmax(gaps, 0).sum(axis=0) / pairs, pairs

    agreement, nearness, errors = np.full((3, count, count), np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        differing, distance, _ = apart(np.vstack([ranks[1:], ranks[2:]]), np.vstack([ranks[:-1], ranks[:-2]]))
        for x in range(count):
            order = np.argsort(ranks[:, x], kind="stable")
            tied = np.flatnonzero(np.diff(ranks[order, x]) == 0)
            if len(tied) >= _MIN_ROWS:
                own_differing, own_distance, pairs = apart(ranks[order[tied]], ranks[order[tied + 1]])
                agreement[:, x], nearness[:, x] = 1 - own_differing / differing, 1 - own_distance / distance
                errors[:, x] = np.where(pairs * differing >= _MIN_ROWS / 2, 1 / np.sqrt(pairs * differing), np.nan)
    np.fill_diagonal(errors, np.nan)
    nearness[~is_number] = np.nan
    return (agreement.clip(0), errors), (nearness.clip(0), errors)


def _linear_fits(
    names: list[str], values: np.ndarray, followed: Collection[Key]
) -> Iterator[tuple[Key, tuple[float, float]]]:
    """Sums and products, such as a total of its parts: the share of rows in which one holds to within 1%.

    A few columns that explain nearly all of another's variance, as they are or in logarithms, are followed.
    """
    position = {name: at for at, name in enumerate(names)}
    with np.errstate(divide="ignore", invalid="ignore"):
        scales = {
            Facet.SUM_OF: values.clip(-1e100, 1e100),
            Facet.PRODUCT_OF: np.log(np.where(values > 0, values, np.nan)),
        }
    for facet, scaled in scales.items():
        groups = [[y, *str(x).split(SEPARATOR)] for y, own, x in followed if own == facet]
        if not groups:
            groups = [[names[at] for at in group] for group in _nearly_exact(scaled[:, :_FIT_ROWS])]
        for y, *others in groups:
            if {y, *others} <= position.keys():
                rows = scaled[[position[name] for name in (y, *others)]]
                rows = rows[:, ~np.isnan(rows).any(axis=0)]
                if rows.shape[1] >= 2 * _MIN_ROWS:
                    yield (y, facet.value, SEPARATOR.join(others)), (_share_that_fits(rows), rows.shape[1] ** -0.5)


def _nearly_exact(values: np.ndarray) -> Iterator[list[int]]:
    """Sets of three to six columns of which one is a linear function of the others, that one first."""
    usable = np.flatnonzero(
        (np.isnan(values).mean(axis=1) < 0.1) & (np.fmax.reduce(values, 1) > np.fmin.reduce(values, 1))
    )
    complete = values[usable][:, ~np.isnan(values[usable]).any(axis=0)]
    if not 3 <= len(usable) <= min(complete.shape[1] // 5, _MAX_FITTED) or not complete.std(axis=1).all():
        return
    precision = np.linalg.inv(np.corrcoef(complete) + 1e-9 * np.eye(len(usable)))
    taken: set[int] = set()
    for y in np.argsort(-precision.diagonal()).tolist():
        slopes = np.abs(precision[y] / precision[y, y])
        group = [y, *(at for at in np.flatnonzero(slopes > 0.02).tolist() if at != y)]
        if precision[y, y] > 1 / _UNEXPLAINED and y not in taken and 3 <= len(group) <= 6:
            taken.update(group)
            yield usable[group].tolist()


def _share_that_fits(rows: np.ndarray) -> float:
    """The fit is repeated on the half of the rows nearest to it, so that the rows which break it do not bend it."""
    low, middle, high = np.quantile(rows, (0.1, 0.5, 0.9), axis=1, keepdims=True)
    rows = (rows - middle) / np.where(high > low, high - low, 1)
    design, near = np.vstack([rows[1:], np.ones(rows.shape[1])]), np.abs(rows).max(axis=0) < 5
    for _ in range(5):
        errors = np.abs(np.linalg.lstsq(design[:, near].T, rows[0, near])[0] @ design - rows[0])
        near = errors <= np.quantile(errors, 0.6)
    return float(np.mean(errors < 0.01))


def describe(facet: str, others: Sequence[str]) -> str:
    """What a figure measures of its first column."""
    return _MEASURES[Facet(facet)].format(wording.listed(others, 5))
