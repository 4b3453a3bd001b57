"""An additive model of each column given all the others, fitted at once from one inverse covariance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kmedrift.features.encoding import Rows
from kmedrift.features.variables import LevelVariable, NumberVariable, Variable, mid_ranks

MOST_TERMS = 400
MOST_TARGETS = 256
_ROWS_PER_TERM = 5
_WORTH_EXPLAINING = 0.2  # with less variance explained, a residual says no more than the column does
_EXACT = 1e-3
_TILE = 2048
_REMEMBERED_ROWS = 16_384  # as in the samples that many explanations read in turn


@dataclass(frozen=True)
class Target:
    """A function of one variable, with unit variance, that the others predict."""

    index: int
    unit: float | None  # in the column's units, if the function is the column itself
    noise: float  # the residual's standard deviation
    parents: tuple[int, ...]  # the variables that predict it, the most important first
    movers: tuple[int, ...]  # ... and those that take only a small part


@dataclass(frozen=True, eq=False)
class AdditiveModel:
    targets: list[Target]
    numbers: dict[int, NumberVariable]
    slopes: np.ndarray  # targets by numbers
    tables: dict[int, np.ndarray]  # bins by targets, for the variables that act otherwise than linearly
    intercepts: np.ndarray

    @classmethod
    def fit(cls, variables: list[Variable], ranked: list[int], sample: Rows) -> AdditiveModel | None:
        budget = min(MOST_TERMS, len(sample) // _ROWS_PER_TERM)
        chosen, complete = _mostly_complete(variables, ranked[: min(budget, 256)], sample)
        if len(chosen) < 2:
            return None
        design = _Design.build(variables, chosen, sample if complete.all() else sample.where(complete), budget)
        fit = design.solve()
        if not fit:
            return None
        linear = design.without_curves()
        straight = linear.solve()
        unexplained = {each.index: each.unexplained for each in straight}
        if all(each.unexplained > 0.93 * unexplained.get(each.index, 1 - _WORTH_EXPLAINING) for each in fit):
            design, fit = linear, straight
        # The faults that we look for are in the sample too, and must not bend the model.
        fit = design.solve(design.outliers(fit)) if fit else fit
        return design.model(fit) if fit else None

    def residuals(self, rows: Rows) -> np.ndarray:
        """Targets by rows. NaN where the target, or something that it needs, is null."""
        if len(rows) > _REMEMBERED_ROWS:
            return self._residuals(rows)
        if self not in rows.derived:
            rows.derived[self] = self._residuals(rows)
        return rows.derived[self].copy()

    def _residuals(self, rows: Rows) -> np.ndarray:
        values = np.empty((len(self.numbers), len(rows)), "float32")
        for out, (index, variable) in zip(values, self.numbers.items(), strict=True):
            variable.bounded(rows.standard[index], out)
        residuals = self.slopes @ values
        residuals += self.intercepts[:, None]
        for start in range(0, len(rows) if self.tables else 0, _TILE):
            tile = slice(start, start + _TILE)
            parts = (table.take(rows.bins[index][tile], axis=0) for index, table in self.tables.items())
            total = next(parts)
            for part in parts:
                total += part
            residuals[:, tile] += total.T
        return residuals


@dataclass(frozen=True, eq=False)
class _Terms:
    """One variable's rows in the design: its value, if it is a number, then curves given as tables on its bins."""

    index: int
    variable: Variable
    curves: np.ndarray
    span: slice

    @property
    def has_value(self) -> bool:
        return isinstance(self.variable, NumberVariable)


@dataclass(frozen=True, eq=False)
class _Solved:
    index: int
    coefficients: np.ndarray  # of the residual, on all terms
    unexplained: float  # share of the variance, allowing for overfitting
    is_value: bool


@dataclass(frozen=True, eq=False)
class _Design:
    terms: list[_Terms]
    centred: np.ndarray  # terms by rows; values have unit variance
    means: np.ndarray
    scales: np.ndarray
    gram: np.ndarray

    @classmethod
    def build(cls, variables: list[Variable], chosen: list[int], rows: Rows, budget: int) -> _Design:
        each = budget // len(chosen)
        terms, size = [], 0
        for index in chosen:
            curves = _curves(variables[index], each, len(rows))
            width = len(curves) + isinstance(variables[index], NumberVariable)
            terms.append(_Terms(index, variables[index], curves, slice(size, size := size + width)))
        centred, means, scales = np.empty((size, len(rows))), np.empty(size), np.ones(size)
        for term in terms:
            start, bins = term.span.start, rows.bins[term.index].astype(np.intp)
            own = slice(start + term.has_value, term.span.stop)
            means[own] = term.curves @ np.bincount(bins, minlength=term.curves.shape[1]) / len(rows)
            (term.curves - means[own, None]).take(bins, axis=1, out=centred[own], mode="wrap")
            if isinstance(term.variable, NumberVariable):
                values = centred[start]
                values[:] = term.variable.bounded(rows.standard[term.index])
                means[start] = values.sum() / len(rows)
                values -= means[start]
                scales[start] = np.sqrt(values @ values / len(rows)) or 1.0
                values /= scales[start]
        return cls(terms, centred, means, scales, centred @ centred.T)

    def without_curves(self) -> _Design:
        terms, kept = [], list[int]()
        for term in self.terms:
            curves = term.curves[:0] if term.has_value else term.curves
            size = len(curves) + term.has_value
            terms.append(_Terms(term.index, term.variable, curves, slice(len(kept), len(kept) + size)))
            kept += range(term.span.start, term.span.start + size)
        return _Design(terms, self.centred[kept], self.means[kept], self.scales[kept], self.gram[np.ix_(kept, kept)])

    def solve(self, outliers: np.ndarray | None = None) -> list[_Solved]:
        """For each variable: itself, and the function of it that the others predict best (as in ACE)."""
        gram, (size, rows) = self.gram, self.centred.shape
        if outliers is not None:
            dropped = self.centred[:, outliers]
            rows -= len(outliers)
            total = dropped.sum(axis=1)
            gram = gram - dropped @ dropped.T - np.outer(total, total) / rows
        # Values are almost free, so that an exact linear relation is not spread over the curves.
        ridge = np.full(size, 0.05)
        ridge[[term.span.start for term in self.terms if term.has_value]] = 1e-7 * rows
        precision = np.linalg.inv(gram + np.diag(ridge))
        solved = []
        for term in self.terms:
            own = gram[term.span, term.span]
            if not len(own):
                continue
            left = np.linalg.inv(precision[term.span, term.span])  # what the other variables leave unexplained
            free = max(1 - (size - len(own)) / rows, 0.05)
            directions = [(np.eye(len(own))[0], True, free)] if term.has_value else []
            if len(term.curves):
                # The prior keeps a function from being picked for fitting a few rows by chance.
                prior = np.eye(len(own)) * (0.002 * rows + 1)
                root = np.linalg.inv(np.linalg.cholesky(own + prior))
                best = np.linalg.eigh(root @ (left + prior) @ root.T)[1].T[: 1 if term.has_value else 2] @ root
                chance = max(1 - (np.sqrt(1 - free) + np.sqrt((len(own) - 1) / rows)) ** 2, 0.05)
                directions += [(direction, False, chance) for direction in best]
            for direction, is_value, by_chance in directions:
                variance = direction @ own @ direction
                if variance < 1e-6 * rows * (direction @ direction):
                    continue
                if term.has_value and not is_value and (own[0] @ direction) ** 2 > 0.98 * own[0, 0] * variance:
                    continue
                unexplained = direction @ left @ direction / variance / by_chance
                if unexplained < 1 - _WORTH_EXPLAINING:
                    coefficients = precision[:, term.span] @ (left @ direction) / np.sqrt(variance / rows)
                    solved.append(_Solved(term.index, coefficients, unexplained, is_value))
                if is_value and unexplained < _EXACT:
                    break  # no function of the value is predicted better
        return sorted(solved, key=lambda each: each.unexplained)[:MOST_TARGETS]

    def outliers(self, fit: list[_Solved]) -> np.ndarray:
        """The rows, at most 5%, with a residual beyond four standard deviations."""
        residuals = np.abs(np.stack([each.coefficients for each in fit]) @ self.centred)
        worst = (residuals / (np.sqrt(np.square(residuals).mean(axis=1, keepdims=True)) + 1e-3)).max(axis=0)
        return np.flatnonzero(worst > max(4, np.quantile(worst, 0.95)))

    def model(self, fit: list[_Solved]) -> AdditiveModel:
        coefficients = np.stack([each.coefficients for each in fit])
        noise = np.sqrt(np.maximum(((coefficients @ self.gram) * coefficients).sum(axis=1), 0) / self.centred.shape[1])
        influence = np.stack(
            [((part := coefficients[:, t.span]) @ self.gram[t.span, t.span] * part).sum(axis=1) for t in self.terms]
        )
        influence = np.sqrt(np.maximum(influence, 0) / self.centred.shape[1])
        coefficients = coefficients / self.scales
        numbers, slopes, tables = {}, [], {}
        for term, effect in zip(self.terms, influence, strict=True):
            own, means = coefficients[:, term.span], self.means[term.span]
            table = term.curves.T @ own[:, term.has_value :].T
            if isinstance(term.variable, NumberVariable):
                numbers[term.index] = term.variable
                slopes.append(own[:, 0])
                # A null acts as the mean, unless the prediction depends on it.
                needed = (effect > noise / 2 + 1e-3) | [each.index == term.index for each in fit]
                table[-1] = np.where(needed, np.nan, own @ means - own[:, 0] * term.variable.bounds[0])
            if len(term.curves) or term.variable.counts[-1]:
                tables[term.index] = table.astype("float32")
        targets = []
        for each, row, spread, effects in zip(fit, coefficients, noise, influence.T, strict=True):
            others = [(e, t.index) for e, t in zip(effects, self.terms, strict=True) if t.index != each.index]
            others.sort(reverse=True)
            parents = tuple(index for effect, index in others if effect >= min(others[0][0], spread / 4 + 0.02))
            movers = tuple(index for effect, index in others if effect >= min(others[0][0], spread / 10 + 1e-3))
            start = next(term.span.start for term in self.terms if term.index == each.index)
            unit = numbers[each.index].scale / row[start] if each.is_value else None
            targets.append(Target(each.index, unit, float(spread), parents, movers))
        linear = np.array(slopes, "float32").reshape(len(numbers), len(fit)).T
        return AdditiveModel(targets, numbers, linear, tables, (-coefficients @ self.means).astype("float32"))


def _mostly_complete(variables: list[Variable], candidates: list[int], sample: Rows) -> tuple[list[int], np.ndarray]:
    """As many variables as leave 40% of the rows without a null number, and those rows. A null level is a level."""
    chosen, complete = [], np.ones(len(sample), bool)
    for index in sorted(candidates, key=lambda index: variables[index].counts[-1]):
        variable = variables[index]
        if isinstance(variable, NumberVariable) and variable.counts[-1]:
            narrowed = complete & ~np.isnan(sample.standard[index])
            if narrowed.mean() < 0.4:
                continue
            complete = narrowed
        chosen.append(index)
    return sorted(chosen), complete


def _curves(variable: Variable, allowance: int, rows: int) -> np.ndarray:
    """Indicators of a label's levels, or hat functions of a number's rank, as terms by bins."""
    counts = variable.counts
    if isinstance(variable, LevelVariable):
        order = np.argsort(-counts, kind="stable")[: min(4 * allowance, 100)]
        return np.equal.outer(order[counts[order] * rows >= 4 * counts.sum()], np.arange(len(counts))).astype("float32")
    step, counts = variable.steps
    knots = min(int(np.count_nonzero(counts)), allowance - 1, 8 + rows // 1000)
    if knots < 3:
        return np.zeros((0, len(step) + 1), "float32")
    ranks = (np.cumsum(counts > 0) - 1) / (knots - 1) if knots == np.count_nonzero(counts) else mid_ranks(counts)
    hats = np.zeros((knots, len(step) + 1), "float32")
    hats[:, :-1] = np.maximum(1 - np.abs(ranks[step] * (knots - 1) - np.arange(knots)[:, None]), 0)
    return hats
