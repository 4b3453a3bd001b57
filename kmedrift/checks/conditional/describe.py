"""What a view of the conditional test found, in words and in the column's own units."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kmedrift import sentences, wording
from kmedrift.checks.conditional.residuals import MAX_LEVELS, TargetResiduals, View
from kmedrift.checks.measurement import Signal
from kmedrift.features.coordinates import indicators, is_null
from kmedrift.features.encoding import Rows
from kmedrift.features.variables import LevelVariable, Variable, mid_ranks
from kmedrift.verdicts import Condition, Figures, Finding, FindingKind, Measure

_RANGES = 8
_SPANS = [(first, first + count) for count in (1, 2, 4) for first in range(0, _RANGES, count)]
_PLACES = 12  # levels of a context column


@dataclass(frozen=True, eq=False)
class Teller:
    """`excess` is 1 for a batch row and 0 for another, less the share of such rows at its context."""

    targets: list[Variable]
    target_rows: Rows
    context: list[Variable]
    context_rows: Rows
    residuals: TargetResiduals
    excess: np.ndarray
    in_batch: np.ndarray  # and tested

    def finding(self, view: View, signal: Signal) -> Finding:
        aspect, feature = view.aspect, self.residuals.features[view.span.start]
        rows = np.ones(len(self.excess), bool)
        within: tuple[Condition, ...] = ()
        if aspect == "local":
            aspect = "location" if view.level is None else "level"
            whole = (view.targets, aspect, view.level)
            own = next(each for each in self.residuals.views if (each.targets, each.aspect, each.level) == whole)
            feature = self.residuals.features[own.span.start]
            terms, weights = feature * self.excess, np.square(self.excess)
            everywhere = rows, within
            rows, within = max(
                self._places(), key=lambda at: (terms @ at[0]) ** 2 / (weights @ at[0] + 1), default=everywhere
            )
        text, figures = self._told(view, aspect, rows, rose=self._shift(feature, rows) > 0)
        columns = tuple(
            dict.fromkeys(each.name for each in [*(self.targets[at] for at in view.targets), *self.context])
        )
        # The report draws a relation against its predictors. Its other plots would show the context's change.
        kind = FindingKind.CONDITIONAL if aspect in ("pair", "nulls") else FindingKind.RELATION
        return Finding(columns, kind, signal.pvalue, signal.size, text, sentences.segment(within), within, figures)

    def _told(self, view: View, aspect: str, rows: np.ndarray, *, rose: bool) -> tuple[str, Figures | None]:
        """Of the figures, `before` is what the context implies."""
        index, given = view.targets[0], list(dict.fromkeys(variable.name for variable in self.context))
        variable, bins = self.targets[index], self.target_rows.bins[index]
        implied = f"than {wording.listed(given)} {'implies' if len(given) == 1 else 'imply'}"
        subject = wording.listed([_name(self.targets[each]) for each in view.targets])
        much, many = ("more", "more") if rose else ("less", "fewer")
        amount, figures = "", None
        if aspect == "location":
            if ((shift := self._shift(self.residuals.plain[index], rows)) > 0) == rose:
                unit = None if isinstance(variable, LevelVariable) else variable.unit
                unit = wording.SECONDS if unit == wording.TIME_OF_DAY else "days" if unit == wording.DATE else unit
                figures = Figures(Measure.OFFSET, 0.0, shift, unit=unit)
                amount = f"{wording.amounts([abs(shift)], unit, digits=2)[0]} "
            return f"{subject}: {amount}{'higher' if rose else 'lower'} on average {implied}", figures
        if aspect in ("level", "nulls"):
            is_of = is_null(variable, bins) if view.level is None else _in_level(variable, bins, view.level)
            after = float(is_of[rows & self.in_batch].mean()) if (rows & self.in_batch).any() else 0.0
            before = float(np.clip(after - self._shift(1.0 * is_of, rows), 0, 1))
            what = "nulls" if view.level is None else f"rows of {_level(variable, view.level)}"
            if (after > before) == rose:
                figures = Figures(Measure.SHARE, before, after, what=what)
                amount = f" ({wording.percent(after)}, not {wording.percent(before)})"
            return f"{subject}: {many} {what} {implied}{amount}", figures
        change = {
            "pair": f"they rise together {much}",
            "spread": f"{much} scattered",
            "high": f"{many} rows that are far higher",
            "low": f"{many} rows that are far lower",
        }
        return f"{subject}: {change[aspect]} {implied}", None

    def _shift(self, values: np.ndarray, rows: np.ndarray) -> float:
        """The batch's values less the reference's, at equal context (Robinson 1988)."""
        rows = rows & ~np.isnan(values)
        centred = values[rows] - values[rows].mean() if rows.any() else values[rows]
        return float(self.excess[rows] @ centred / (np.square(self.excess[rows]).sum() + 1e-9))

    def _places(self) -> Iterator[tuple[np.ndarray, tuple[Condition, ...]]]:
        for variable, bins in zip(self.context, self.context_rows.bins, strict=True):
            yield is_null(variable, bins), (Condition(variable.name, variable.aspect, is_null=True),)
            if isinstance(variable, LevelVariable):
                for level in range(min(len(variable.labels), _PLACES)):
                    if isinstance(condition := variable.level(level), Condition):
                        yield bins == level, (condition,)
                continue
            parts = np.minimum(mid_ranks(variable.counts[:-1]) * _RANGES, _RANGES - 1).astype(int)
            for first, end in np.searchsorted(parts, _SPANS).tolist():
                if 0 < end - first < len(parts):
                    yield (bins >= first) & (bins < end), (variable.between(first, end),)


def _in_level(variable: Variable, bins: np.ndarray, level: int) -> np.ndarray:
    return indicators(variable, bins, MAX_LEVELS)[level] > 0 if isinstance(variable, LevelVariable) else bins == level


def _name(variable: Variable) -> str:
    return f"{variable.name} ({variable.aspect})" if variable.aspect else variable.name


def _level(variable: Variable, level: int) -> str:
    if not isinstance(variable, LevelVariable):
        return f"the value {wording.number(variable.centres[level], variable.scale)}"
    rows = variable.level(level if level < MAX_LEVELS else len(variable.labels))
    return rows if isinstance(rows, str) else f"level {wording.short(str(rows.equals))}"
