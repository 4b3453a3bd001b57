"""Whether columns depend on each other in a batch as they do in its reference."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from kmedrift.checks.independence.changes import BinnedColumn, measure_changes
from kmedrift.checks.independence.fusion import fit_sides, measure_dependence
from kmedrift.checks.independence.options import MIN_ROWS_TO_MATCH, Dependence
from kmedrift.checks.independence.rows import one_row_a_group
from kmedrift.checks.inputs import Inputs
from kmedrift.checks.limits import DEPENDENCE_CHANGE, Variation
from kmedrift.checks.measurement import Measurement, Signal, Untestable
from kmedrift.errors import ConfigurationError
from kmedrift.settings import Role, Settings
from kmedrift.tables.columns import Column, Numbers, Table, Vectors, row_count, take
from kmedrift.verdicts import Figures, Finding, FindingKind, KernelChoice, Measure

MAX_PAIRS = 500
SLIGHT_CHANGE = 0.05

_MIN_LIMIT = 0.01
_ROWS_DESCRIBED = 50_000
_SHUFFLES = 63  # enough for the mean that an effect size is debiased by
_TOO_STILL = "too little of it varies, or too few of its levels are on both sides"


def measure(test: Dependence, inputs: Inputs, settings: Settings) -> Measurement:
    aligned = inputs.aligned
    left_out = inputs.valued(settings)[1]
    x, y = (aligned.schema.fields_of(side) for side in (test.x, test.y))
    for name in (*x, *y):
        if name in left_out:
            advice = "use the time test" if aligned.roles[name] is Role.TIMESTAMP else "set `roles` to test it"
            raise ConfigurationError(f"column {name!r} is left out ({left_out[name]}): {advice}")
        if isinstance(aligned.batch[name], Vectors):
            raise ConfigurationError(f"column {name!r} holds vectors, whose dependence cannot be matched")
    return Matching.of(inputs, aligned.reference, aligned.batch, settings).measure(x, y, test.max_change, left_out)


def periods_of(inputs: Inputs) -> np.ndarray:
    """Of each row of the reference, under either rule."""
    history = inputs.history
    return history.labels if history and history.count else np.zeros(len(inputs.reference.frame), int)


@dataclass(frozen=True)
class Matching:
    """The rows that take part. `units` numbers each side's rows, or its groups."""

    reference: Table
    batch: Table
    periods: np.ndarray
    units: tuple[np.ndarray, np.ndarray]
    is_usual: bool
    settings: Settings

    @classmethod
    def of(cls, inputs: Inputs, reference: Table, batch: Table, settings: Settings) -> Matching:
        periods = periods_of(inputs)
        rows = np.flatnonzero(periods >= 0)
        before, after = inputs.aligned.groups or (np.arange(len(periods)), np.arange(row_count(batch)))
        units = pd.factorize(before[rows])[0], after
        return cls(take(reference, rows), batch, periods[rows], units, bool(inputs.periods), settings)

    def measure(
        self, x: Sequence[str], y: Sequence[str], max_change: float | None, left_out: dict[str, str], swing: float = 0
    ) -> Measurement:
        """Each pair of a column from `x` and one from `y` is a signal, whose size is that of its change.

        The effect size is the batch's largest normalised HSIC. A share `swing` of a pair's dependence is always usual.
        """
        if len(x) * len(y) > MAX_PAIRS:
            raise ConfigurationError(f"{len(x) * len(y):,} pairs of columns are more than the limit of {MAX_PAIRS}")
        found = {name: BinnedColumn.of(self.reference[name], self.batch[name], self.periods) for name in (*x, *y)}
        binned = {name: each for name, each in found.items() if each}
        left_out = left_out | {name: _TOO_STILL for name in found if name not in binned}
        pairs = [pair for pair in product(x, y) if binned.keys() >= {*pair} and _meet(binned[pair[0]], binned[pair[1]])]
        if not pairs:
            raise Untestable("No pair of columns varies enough on both sides to compare its dependence.", left_out)
        tested, rng = [(binned[a], binned[b]) for a, b in pairs], np.random.default_rng(self.settings.seed)
        periods = self.periods if self.is_usual else None
        changes = measure_changes(tested, self.units, periods, self.settings.n_resamples, rng)
        x, y = (list(dict.fromkeys(side)) for side in zip(*pairs, strict=True))
        effect, interval = self._effect(1, x, y)
        max_change = SLIGHT_CHANGE if max_change is None else max_change
        signals = [
            Signal(*each, max_change) for each in zip(changes.pvalues.tolist(), changes.debiased.tolist(), strict=True)
        ]
        floor = np.maximum(changes.strengths * swing, max(max_change, _MIN_LIMIT))
        scope = " on ".join(pairs[0][::-1]) if len(pairs) == 1 else f"{len(pairs)} pairs of columns"
        return Measurement(
            statistic=float(changes.scores[:, 0].max()),
            pvalue=float(changes.pvalues.min()),
            effect_size=effect,
            effect_interval=interval,
            kernels=tuple(_kernel(name, binned[name]) for name in (*x, *y)),
            rows_used=(len(self.units[0]), len(self.units[1])),
            left_out=left_out,
            signals=signals,
            findings=lambda drifted: [
                self._finding(*pairs[at], signals[at]) for at in sorted(drifted, key=lambda at: -signals[at].size)
            ],
            variations=[Variation(changes.sizes, changes.periods, DEPENDENCE_CHANGE, floor)],
            what="change",
            where=f"in the dependence of {scope}",
            note="The p-value is asymptotic.",
        )

    def _effect(self, side: int, x: Sequence[str], y: Sequence[str]) -> tuple[float, tuple[float, float]]:
        """Normalised HSIC on one side, as an independence test reports it."""
        table, rng = (self.reference, self.batch)[side], np.random.default_rng(self.settings.seed)
        rows = one_row_a_group(self.units[side], rng)[:_ROWS_DESCRIBED]
        left, right = ({name: table[name].take(rows) for name in names} for names in (x, y))
        first, second = fit_sides(left, right, rng)
        if first is None or second is None:
            return 0.0, (0.0, 0.0)
        dependence = measure_dependence(first, second, len(rows), _SHUFFLES, rng)
        return dependence.effect_size, dependence.effect_interval()

    def _finding(self, x: str, y: str, signal: Signal) -> Finding:
        before, after = (self._effect(side, [x], [y])[0] for side in (0, 1))
        how = "more dependent" if after > before else "less dependent"
        how = "as dependent, but at other values" if abs(after**0.5 - before**0.5) < 0.05 else how
        if isinstance(self.batch[x], Numbers) and isinstance(self.batch[y], Numbers):
            old, new = (_rank_correlation(side[x], side[y]) for side in (self.reference, self.batch))
            how = f"rank correlation {old:z.2f} to {new:z.2f}" if abs(new - old) > 0.03 else how
        text = f"{y} against {x}: {how}, normalised HSIC {before:.2f} to {after:.2f}"
        figures = Figures(Measure.DEPENDENCE, before, after)
        return Finding((x, y), FindingKind.DEPENDENCE, signal.pvalue, signal.size, text, figures=figures)


def _meet(x: BinnedColumn, y: BinnedColumn) -> bool:
    """Whether enough rows of each side take part in both columns."""
    return all(
        np.count_nonzero((a >= 0) & (b >= 0)) >= MIN_ROWS_TO_MATCH / 2 for a, b in zip(x.codes, y.codes, strict=True)
    )


def _kernel(name: str, column: BinnedColumn) -> KernelChoice:
    if column.axis.is_ordered:
        return KernelChoice("cosine", (name,), None, "fixed, on each side's own ranks; asymptotic bootstrap")
    return KernelChoice("delta", (name,), None, "fixed, on levels raked to common shares; asymptotic bootstrap")


def _rank_correlation(x: Column, y: Column) -> float:
    some = slice(None, None, len(x) // _ROWS_DESCRIBED | 1)
    values = pd.DataFrame(np.column_stack([each.values[some] for each in (x, y) if isinstance(each, Numbers)]))
    return float(np.nan_to_num(values.astype("float64").corr("spearman").iloc[0, 1]))
