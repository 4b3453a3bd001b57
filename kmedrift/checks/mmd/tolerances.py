"""Whether a column has changed by no more than its user tolerates."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kmedrift.errors import ConfigurationError
from kmedrift.features.views.base import Change, Scope
from kmedrift.settings import Tolerance
from kmedrift.stats.deviance import NOTABLE, deviance
from kmedrift.tables.columns import Column, Levels, Numbers, Table, stack
from kmedrift.verdicts import Finding, FindingKind

_MOST_ROWS = 200_000
_MOST_PREDICTORS = 50


@dataclass(frozen=True, eq=False)
class Tolerated:
    """The columns whose values, and those whose nulls, are within their tolerance."""

    values: frozenset[str]
    nulls: frozenset[str]
    unshifted: Table  # the batch's columns that may shift, moved back

    @classmethod
    def of(cls, reference: Table, batch: Table, tolerances: Mapping[str, object]) -> Tolerated:
        values, nulls, unshifted = set(), set(), Table()
        steady = [name for name, column in reference.items() if isinstance(column, Numbers) and name not in tolerances]
        for name in tolerances.keys() & reference.keys():
            tolerance, old, new = Tolerance.parse(name, tolerances[name]), reference[name], batch[name]
            if tolerance.shift and not isinstance(old, Numbers):
                raise ConfigurationError(f"{name!r} is not a number, so its tolerance must be a share such as '2%'")
            if tolerance.nulls and _shares_agree(_null_counts(old), _null_counts(new), tolerance.nulls):
                nulls.add(name)
            if (tolerance.shift or tolerance.rows) and _values_agree(old, new, tolerance):
                values.add(name)
                if tolerance.shift:
                    unshifted[name] = _unshifted(name, reference, batch, steady[:_MOST_PREDICTORS])
        return cls(frozenset(values), frozenset(nulls), unshifted)

    def covers(self, change: Change) -> bool:
        """A tolerance is for a column by itself: it does not excuse a broken relation."""
        within = self.nulls if change.kind is FindingKind.NULLS else self.values
        return change.cause is Scope.COLUMN and not within.isdisjoint(change.columns[:1])

    def excuses(self, finding: Finding) -> bool:
        """The same for a finding of the usual rule."""
        within = self.nulls if finding.kind is FindingKind.NULLS else self.values
        return finding.kind is not FindingKind.RELATION and bool(finding.columns) and within >= {*finding.columns[:1]}


def _null_counts(column: Column) -> np.ndarray:
    return np.bincount(column.missing(), minlength=2)


def _values_agree(old: Column, new: Column, tolerance: Tolerance) -> bool:
    if isinstance(old, Levels) and isinstance(pooled := stack([old, new]), Levels):
        sides = pooled.take(slice(len(old))), pooled.take(slice(len(old), None))
        return _shares_agree(sides[0].counts, sides[1].counts, tolerance.rows)
    if not (isinstance(old, Numbers) and isinstance(new, Numbers)):
        return False
    before, after = _ordered(old), _ordered(new)
    if not (len(before) and len(after)):
        return False
    # Each side's distribution function, moved by the shift, may exceed the other's by `rows` (Lévy's distance).
    cuts = np.unique(np.concatenate([before, after]))
    reach = tolerance.shift * (np.abs(cuts) if tolerance.is_relative else 1) * (1 + 1e-9)
    return not any(
        _exceeds(a.searchsorted(cuts, "right"), len(a), b.searchsorted(cuts + reach, "right"), len(b), tolerance.rows)
        for a, b in ((before, after), (after, before))
    )


def _shares_agree(before: np.ndarray, after: np.ndarray, allowed: float) -> bool:
    return bool(before.any() and after.any()) and not any(
        _exceeds(a, a.sum(), b, b.sum(), allowed) for a, b in ((before, after), (after, before))
    )


def _exceeds(counts: np.ndarray, rows: int, others: np.ndarray, other_rows: int, allowed: float) -> bool:
    """Whether some share is above the other side's by more than `allowed`, and not by chance."""
    raised = np.minimum(others + allowed * other_rows, other_rows)
    above = counts / rows > raised / other_rows
    return bool((deviance(counts[above], raised[above], rows, other_rows) > NOTABLE).any())


def _ordered(column: Numbers) -> np.ndarray:
    values = column.values[:: len(column) // _MOST_ROWS | 1].astype("float64")
    return np.sort(np.clip(values[~np.isnan(values)], -1e300, 1e300))


def _unshifted(name: str, reference: Table, batch: Table, others: list[str]) -> Numbers:
    """Moved back by the offset or the factor that best restores what the `others` predict of it.

    The column's own median would do for its distribution, but its sampling error would break a tight relation.
    """
    values = _sampled(reference[name])
    design = _design(reference, others, len(values))
    known = np.isfinite(design).all(axis=1) & np.isfinite(values)
    if known.sum() < 10 * design.shape[1]:
        others, design, known = [], _design(reference, [], len(values)), np.isfinite(values)
    slopes = np.linalg.lstsq(design[known], values[known])[0]
    usual = np.std(values[known] - design[known] @ slopes)
    column, new = batch[name], _sampled(batch[name])
    predicted = _design(batch, others, len(new)) @ slopes
    assert isinstance(column, Numbers)
    known = np.isfinite(predicted) & np.isfinite(new)
    if not known.any():
        return column
    predicted, new = predicted[known], new[known]
    offset, factor = np.mean(predicted - new), predicted.sum() / (new.sum() or np.inf)
    # The likelier under normal residuals of the usual spread. A factor has its logarithm as a Jacobian.
    gain = np.var(new - predicted) - np.var(new * factor - predicted)
    is_factor = factor > 0 and gain + 2 * usual**2 * np.log(factor) > 0
    return Numbers(column.values * factor if is_factor else column.values + offset)


def _sampled(column: Column) -> np.ndarray:
    assert isinstance(column, Numbers)
    values = column.values[:: len(column) // _MOST_ROWS | 1].astype("float64")
    return np.where(np.abs(values) < 1e100, values, np.nan)


def _design(table: Table, names: list[str], rows: int) -> np.ndarray:
    columns = [_sampled(table[name]) for name in names]
    return np.column_stack([np.ones(rows), *columns])
