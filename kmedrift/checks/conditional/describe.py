"""What a view of the conditional test found, in words and in the column's own units."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kmedrift import wording
from kmedrift.checks.conditional.residuals import MOST_LEVELS, Residuals, View
from kmedrift.checks.measurement import Signal
from kmedrift.features.coordinates import ranks
from kmedrift.features.encoding import Rows
from kmedrift.features.variables import LevelVariable, Variable
from kmedrift.verdicts import Finding, FindingKind

_RANGES = 8
_SPANS = [(first, count) for count in (1, 2, 4) for first in range(0, _RANGES, count)]
_PLACES = 12  # levels of a context column


@dataclass(frozen=True, eq=False)
class Teller:
    """`excess` is 1 for a batch row and 0 for another, less the share of such rows at its context."""

    targets: list[Variable]
    context: list[Variable]
    context_rows: Rows
    residuals: Residuals
    excess: np.ndarray

    @property
    def given(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(variable.name for variable in self.context))

    def finding(self, view: View, signal: Signal) -> Finding:
        names = dict.fromkeys(self.targets[index].name for index in view.targets)
        # The report draws a relation against its predictors. Its other plots would show the context's change.
        kind = FindingKind.CONDITIONAL if view.aspect in ("pair", "nulls") else FindingKind.RELATION
        return Finding((*names, *self.given), kind, signal.pvalue, signal.size, self.tell(view))

    def tell(self, view: View) -> str:
        variable, feature = self.targets[view.targets[0]], self.residuals.features[view.span.start]
        implied = f"than {wording.listed(self.given)} {'implies' if len(self.given) == 1 else 'imply'}"
        aspect, rows, where = view.aspect, np.ones(len(self.excess), bool), ""
        if aspect == "local":
            aspect = "location" if view.level is None else "level"
            whole = (view.targets, aspect, view.level)
            own = next(each for each in self.residuals.views if (each.targets, each.aspect, each.level) == whole)
            feature = self.residuals.features[own.span.start]
            terms, weights = feature * self.excess, np.square(self.excess)
            rows, place = max(self._places(), key=lambda each: (terms @ each[0]) ** 2 / (weights @ each[0] + 1))
            where = f", where {place}"
        rose = self._shift(feature, rows) > 0
        more = "more" if rose else "fewer"
        if aspect == "pair":
            names = wording.listed([_name(self.targets[index]) for index in view.targets])
            return f"{names}: they rise together {'more' if rose else 'less'} {implied}"
        if aspect == "location":
            shift = self._shift(self.residuals.plain[view.targets[0]], rows)
            amount = "" if (shift > 0) != rose else f"{wording.number(abs(shift), 10 * abs(shift))} "
            text = f"{amount}{'higher' if rose else 'lower'} on average {implied}"
        elif aspect == "level":
            text = f"{more} rows of {_level(variable, view.level or 0)} {implied}"
        else:
            text = {
                "nulls": f"{more} nulls {implied}",
                "spread": f"{'more' if rose else 'less'} scattered {implied}",
                "high": f"{more} rows that are far higher {implied}",
                "low": f"{more} rows that are far lower {implied}",
            }[aspect]
        return f"{_name(variable)}: {text}{where}"

    def _shift(self, values: np.ndarray, rows: np.ndarray) -> float:
        """The batch's values less the reference's, at equal context (Robinson 1988)."""
        rows = rows & ~np.isnan(values)
        return float(self.excess[rows] @ values[rows] / (np.square(self.excess[rows]).sum() + 1e-9))

    def _places(self) -> Iterator[tuple[np.ndarray, str]]:
        for index, (variable, bins) in enumerate(zip(self.context, self.context_rows.bins, strict=True)):
            if isinstance(variable, LevelVariable):
                for level, label in enumerate(variable.labels[:_PLACES]):
                    yield bins == level, f"{variable.name} is {wording.short(label)}"
                continue
            standard = self.context_rows.standard[index]
            yield np.isnan(standard), f"{variable.name} is null"
            parts = (ranks(self.context, self.context_rows, index) * _RANGES).astype(int)
            for first, count in _SPANS:
                if (rows := (parts >= first) & (parts < first + count) & ~np.isnan(standard)).any():
                    ends = variable.in_own_units(np.array([standard[rows].min(), standard[rows].max()]))
                    span = " to ".join(dict.fromkeys(wording.number(end, variable.scale) for end in ends))
                    yield rows, f"{_name(variable)} is {span}"


def _name(variable: Variable) -> str:
    aspect = None if isinstance(variable, LevelVariable) else variable.aspect
    return f"{variable.name} ({aspect})" if aspect else variable.name


def _level(variable: Variable, level: int) -> str:
    if not isinstance(variable, LevelVariable):
        return f"the value {wording.number(variable.centres[level], variable.scale)}"
    is_named = level < min(len(variable.labels), MOST_LEVELS)
    return f"level {wording.short(variable.labels[level])}" if is_named else "rare levels"
