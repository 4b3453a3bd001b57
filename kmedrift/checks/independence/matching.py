"""The verdict on whether columns depend on each other in a batch as they do in its reference."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import product

import numpy as np
import pandas as pd

from kmedrift.checks.independence.changes import Binned, Changes, measure_changes
from kmedrift.checks.independence.findings import MAX_FINDINGS
from kmedrift.checks.independence.fusion import fit_sides, measure_dependence
from kmedrift.checks.independence.timing import ROW_ORDER, place_in_period, without_clock
from kmedrift.checks.independence.verdict import check_sides, judge_with, one_row_a_group
from kmedrift.checks.pipeline import drift_reason, warming_up, with_faults
from kmedrift.errors import ConfigurationError
from kmedrift.explain.sample import explained
from kmedrift.reference.baseline import Baseline
from kmedrift.reference.snapshot import Reference
from kmedrift.settings import FEWEST_PERIODS, Role, Settings
from kmedrift.stats.threads import single_threaded_blas
from kmedrift.tables.alignment import VALUES_TESTED, Aligned, require_columns
from kmedrift.tables.columns import Column, Numbers, Table, Vectors, named_columns
from kmedrift.tables.large import AnyTable, sample_of, sampled_at_source
from kmedrift.verdicts import Finding, FindingKind, KernelChoice, Rule, Status, Verdict

MAX_PAIRS = 500
FEWEST_UNITS = 30
SLIGHT_CHANGE = 0.05

_RHYTHM_SWING = 0.5  # a rhythm weakens on a busy day, as a join does not: this share of it may come and go
_ROWS_DESCRIBED = 50_000
_SHUFFLES = 63  # enough for the mean that an effect size is debiased by
_TOO_STILL = "too little of it varies, or too few of its levels are on both sides"


def judge_matching(
    reference: AnyTable | Reference | None,
    batch: AnyTable,
    sides: tuple[Sequence[str], Sequence[str]] | None,
    settings: Settings,
    start: datetime | None = None,
    max_change: float | None = None,
    **bounds: float | None,
) -> Verdict:
    """Tests each pair of a column from each of the `sides` or, without them, each column with time.

    It is drift when a pair's change is significant, above `max_change`, and beyond what the reference's periods show.
    The effect size is the batch's largest normalised HSIC. A finding's is the size of its change.
    The `bounds` on that HSIC are those of `judge_independence`, and hold while a monitor warms up too.
    """
    result = _matched(reference, batch, sides, settings, start, SLIGHT_CHANGE if max_change is None else max_change)
    if sides is None:
        return without_clock(result)
    if result.status == Status.DRIFT or not len(batch) or all(b is None for b in bounds.values()):
        return result
    bounded = judge_with(batch, sides[0], sides[1], settings, **bounds)
    if bounded.passes:
        return result
    return replace(bounded, test=result.test, reference_rows=result.reference_rows)


def _matched(
    reference: AnyTable | Reference | None,
    batch: AnyTable,
    sides: tuple[Sequence[str], Sequence[str]] | None,
    settings: Settings,
    start: datetime | None,
    max_change: float,
) -> Verdict:
    frame = sample_of(batch)
    result = Verdict(
        status=Status.INCONCLUSIVE,
        reason="The batch has no rows.",
        test="dependence" if sides else "time",
        alpha=settings.alpha,
        batch_rows=len(batch),
        seed=settings.seed,
        sampled=sampled_at_source(reference=reference, batch=batch),
    )
    if sides:
        check_sides(*sides)
    if not len(batch):
        return result
    baseline = None if reference is None else Baseline.of(reference, frame, settings, start)
    known = [*named_columns(frame, "batch"), *(named_columns(baseline.frame, "reference") if baseline else ())]
    for argument, names in zip("xy", sides or (), strict=False):
        require_columns(names, known, argument)
    if baseline is None:
        return warming_up(result, 0)

    aligned, history = baseline.align(batch, settings), baseline.history
    result = replace(result, reference_rows=baseline.rows, left_out={} if sides else aligned.left_out)
    is_usual = history is not None and settings.rule == "usual" and history.count >= FEWEST_PERIODS
    if history and history.sifted and settings.rule == "usual" and not is_usual:  # only a monitor's batches grow
        return with_faults(warming_up(result, history.count), aligned.schema_findings)
    periods = history.labels if history and history.count else np.zeros(len(baseline.frame), int)
    if sides is None:
        if settings.time_column and settings.time_column not in aligned.reference:
            return with_faults(result, aligned.schema_findings)
        aligned, sides = _with_clock(aligned, baseline, batch, periods, settings)
    with single_threaded_blas():
        contest = _Contest.of(aligned, sides, periods, settings)
        result = contest.verdict(result, is_usual, max_change)
    return explained(with_faults(result, aligned.schema_findings), aligned, batch, settings.unique_key, history)


def _with_clock(
    aligned: Aligned, baseline: Baseline, batch: AnyTable, periods: np.ndarray, settings: Settings
) -> tuple[Aligned, tuple[list[str], list[str]]]:
    clock = "time within the batch" if settings.time_column else ROW_ORDER
    values = [name for name, role in aligned.roles.items() if role in VALUES_TESTED]
    vectors = {name: "it holds vectors" for name in values if isinstance(aligned.batch[name], Vectors)}
    before = place_in_period(baseline.large or baseline.frame, settings, periods)
    after = place_in_period(batch, settings, np.zeros(len(sample_of(batch)), int))
    timed = replace(
        aligned,
        reference={**aligned.reference, clock: before},
        batch={**aligned.batch, clock: after},
        left_out={name: why for name, why in aligned.left_out.items() if name != settings.time_column} | vectors,
    )
    return timed, ([clock], [name for name in values if name not in vectors])


@dataclass(frozen=True)
class _Contest:
    """The rows and the pairs that can be tested."""

    reference: Table
    batch: Table
    periods: np.ndarray
    units: tuple[np.ndarray, np.ndarray]
    pairs: list[tuple[str, str]]
    left_out: dict[str, str]
    settings: Settings

    @classmethod
    def of(
        cls, aligned: Aligned, sides: tuple[Sequence[str], Sequence[str]], periods: np.ndarray, settings: Settings
    ) -> _Contest:
        lost = {name for finding in aligned.schema_findings for name in finding.columns}
        x, y = ([name for name in side if name not in lost] for side in sides)
        if len(x) * len(y) > MAX_PAIRS:
            raise ConfigurationError(f"{len(x) * len(y):,} pairs of columns are more than the limit of {MAX_PAIRS}")
        for name in (*x, *y):
            if name in aligned.left_out:
                why = aligned.left_out[name].split(";")[0]
                advice = "use the time test" if aligned.roles.get(name) is Role.TIMESTAMP else "set `roles` to test it"
                raise ConfigurationError(f"column {name!r} is left out ({why}): {advice}")
            if isinstance(aligned.batch[name], Vectors):
                raise ConfigurationError(f"column {name!r} holds vectors, whose dependence cannot be matched")
        rows = np.flatnonzero(periods >= 0)
        before, after = aligned.groups or (np.arange(len(periods)), None)
        batch = {name: aligned.batch[name] for name in (*x, *y)}
        after = np.arange(max(map(len, batch.values()), default=0)) if after is None else after
        reference = {name: aligned.reference[name].take(rows) for name in batch}
        units = pd.factorize(before[rows])[0], after
        left_out = {name: why.split(";")[0] for name, why in aligned.left_out.items()}
        return cls(reference, batch, periods[rows], units, list(product(x, y)), left_out, settings)

    def verdict(self, result: Verdict, is_usual: bool, max_change: float) -> Verdict:
        settings, rng = self.settings, np.random.default_rng(self.settings.seed)
        counts = [int(each.max(initial=-1)) + 1 for each in self.units]
        if self.pairs and min(counts) < FEWEST_UNITS:
            unit = f"groups of {settings.group}" if settings.group else "rows"
            reason = (
                f"Too few {unit} to compare dependence: {counts[1]:,} in the batch and {counts[0]:,} in the reference."
            )
            return replace(result, reason=reason)
        found = {name: Binned.of(self.reference[name], self.batch[name], self.periods) for name in self.batch}
        binned = {name: each for name, each in found.items() if each}
        result = replace(result, left_out=self.left_out | {name: _TOO_STILL for name in found if name not in binned})
        pairs = [(x, y) for x, y in self.pairs if x in binned and y in binned and _meet(binned[x], binned[y])]
        if not pairs:
            return replace(result, reason="No pair of columns varies enough on both sides to compare its dependence.")
        tested = [(binned[x], binned[y]) for x, y in pairs]
        changes = measure_changes(tested, self.units, self.periods if is_usual else None, settings.n_resamples, rng)
        x_names, y_names = (list(dict.fromkeys(side)) for side in zip(*pairs, strict=True))
        effect, interval = self._effect(1, x_names, y_names)
        result = replace(
            result,
            statistic=float(changes.scores[:, 0].max()),
            pvalue=float(changes.pvalues.min()),
            effect_size=effect,
            effect_interval=interval,
            kernels=tuple(_kernel(name, binned[name]) for name in (*x_names, *y_names)),
            reference_rows_used=len(self.units[0]),
            batch_rows_used=len(self.units[1]),
            n_resamples=settings.n_resamples,
        )
        return self._decided(result, pairs, changes, max_change)

    def _decided(self, result: Verdict, pairs: list[tuple[str, str]], changes: Changes, max_change: float) -> Verdict:
        pvalues, sizes = changes.pvalues, changes.debiased
        significant = pvalues <= result.alpha
        large = drifted = significant & (sizes > max_change)
        if changes.limits is not None:
            swings = changes.strengths * (_RHYTHM_SWING if result.test == "time" else 0)
            ratios = changes.sizes / np.maximum(changes.limits, np.maximum(swings, max(max_change, 0.01)))
            drifted = large & (ratios > 1)
            unusualness = float(np.where(large, ratios, np.minimum(ratios, 1)).max())
            result = replace(result, rule=Rule.USUAL, periods=int(self.periods.max()) + 1, unusualness=unusualness)
        strongest = sorted(np.flatnonzero(drifted), key=lambda each: -sizes[each])[:MAX_FINDINGS]
        findings = tuple(
            Finding(
                pairs[each], FindingKind.DEPENDENCE, float(pvalues[each]), float(sizes[each]), self._told(*pairs[each])
            )
            for each in strongest
        )
        scope = " on ".join(pairs[0][::-1]) if len(pairs) == 1 else f"{len(pairs)} pairs of columns"
        if findings:
            reason = drift_reason(findings).removesuffix(".")
        elif large.any():
            reason = f"The dependence of {scope} is within the usual variation of {result.periods} periods"
        elif significant.any():
            reason = f"The dependence of {scope} changed by {sizes[significant].max():.2g}, within {max_change:g}"
        else:
            reason = f"The dependence of {scope} matches the reference's"
        reason += f"; asymptotic p = {result.pvalue:.2g}."
        return replace(result, status=Status.DRIFT if findings else Status.OK, reason=reason, findings=findings)

    def _effect(self, side: int, x: Sequence[str], y: Sequence[str]) -> tuple[float, tuple[float, float]]:
        """Normalised HSIC on one side, as an independence test reports it."""
        table, rng = (self.reference, self.batch)[side], np.random.default_rng(self.settings.seed)
        rows = one_row_a_group(self.units[side], rng)[:_ROWS_DESCRIBED]
        left, right = ({name: table[name].take(rows) for name in names} for names in (x, y))
        first, second = fit_sides(left, right, rng)
        if first is None or second is None:
            return 0.0, (0.0, 0.0)
        dependence = measure_dependence(first, second, len(rows), _SHUFFLES, rng)
        return float(np.clip(dependence.effects.max(), 0, 1)), dependence.effect_interval()

    def _told(self, x: str, y: str) -> str:
        before, after = (self._effect(side, [x], [y])[0] for side in (0, 1))
        strength = f"normalised HSIC {before:.2f} to {after:.2f}"
        if isinstance(self.batch[x], Numbers) and isinstance(self.batch[y], Numbers):
            old, new = (_rank_correlation(side[x], side[y]) for side in (self.reference, self.batch))
            if abs(new - old) > 0.03:
                return f"{y} against {x}: rank correlation {old:z.2f} to {new:z.2f}, {strength}"
        how = "more dependent" if after > before else "less dependent"
        how = "dependent in another way" if abs(after**0.5 - before**0.5) < 0.05 else how
        return f"{y} against {x}: {how}, {strength}"


def _meet(x: Binned, y: Binned) -> bool:
    """Whether enough rows of each side take part in both columns."""
    return all(np.count_nonzero((a >= 0) & (b >= 0)) >= FEWEST_UNITS / 2 for a, b in zip(x.codes, y.codes, strict=True))


def _kernel(name: str, column: Binned) -> KernelChoice:
    if column.axis.is_ordered:
        return KernelChoice("cosine", (name,), None, "fixed, on each side's own ranks; asymptotic bootstrap")
    return KernelChoice("delta", (name,), None, "fixed, on levels raked to common shares; asymptotic bootstrap")


def _rank_correlation(x: Column, y: Column) -> float:
    some = slice(None, None, len(x) // _ROWS_DESCRIBED | 1)
    values = pd.DataFrame(np.column_stack([each.values[some] for each in (x, y) if isinstance(each, Numbers)]))
    return float(np.nan_to_num(values.astype("float64").corr("spearman").iloc[0, 1]))
