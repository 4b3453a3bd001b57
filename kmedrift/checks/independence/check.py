"""The measurement of an independence test on one table."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kmedrift.checks.independence.findings import dependent_pairs, named
from kmedrift.checks.independence.fusion import FusedHSIC, fit_sides, measure_dependence
from kmedrift.checks.independence.options import HSIC, DependenceKind
from kmedrift.checks.independence.rows import independent_rows, values_of
from kmedrift.checks.independence.sides import left_out_of
from kmedrift.checks.inputs import Inputs
from kmedrift.checks.measurement import Measurement, Signal, Untestable
from kmedrift.explain.sample import Explanation, explained_dependence
from kmedrift.settings import Settings
from kmedrift.stats.resampling import permutation_pvalue
from kmedrift.tables.columns import Table, row_count
from kmedrift.tables.schema import Schema
from kmedrift.verdicts import Figures, Finding, FindingKind, Measure, Verdict

SLIGHT = 0.05  # a correlation: with enough rows, nearly any two columns of a real table show one this large


def measure(test: HSIC, inputs: Inputs, settings: Settings) -> Measurement:
    frame, positions = independent_rows(inputs.batch, settings.group, settings.seed)
    schema = Schema.fit(inputs.batch, settings)
    table = values_of(frame, schema, settings)
    x, y = ({name: table[name] for name in schema.fields_of(side)} for side in (test.x, test.y))
    measured = measure_between(x, y, test, settings)
    return replace(measured, explanation=lambda verdict: explanation_of(verdict, x, y, frame, positions))


def measure_between(x: Table, y: Table, bounds: DependenceKind, settings: Settings) -> Measurement:
    """The effect size is the largest normalised HSIC between a column of one side, or all together, and of the other.

    Without bounds, slight dependence is tolerated: an effect below 0.05², with no correlation of features above 0.05.
    """
    dependence, left_out = fused_hsic(x, y, settings)
    pvalue, effect = dependence.fused.pvalue, dependence.effect_size
    # One chance coincidence of rare values is a large effect, so only a pair that is significant can pass the bound.
    proven = min(float(dependence.effects[dependence.fused.adjusted_pvalues() <= settings.alpha].max(initial=0)), 1)
    ceiling = bounds.max_effect
    if ceiling is None and bounds.is_bounded:
        ceiling = math.inf
    elif ceiling is None and effect < SLIGHT**2 and dependence.largest_correlation < SLIGHT:
        ceiling = SLIGHT**2

    def findings(drifted: Sequence[int]) -> Sequence[Finding]:
        if 0 not in drifted:
            return dependent_pairs(dependence, settings.alpha)
        found = f"normalised HSIC {effect:.3g} is below {bounds.min_effect:g}"
        found = found if pvalue <= settings.alpha else "none is found"
        text = f"{named(x)} and {named(y)}: dependence is required, and {found}"
        figures = Figures(Measure.DEPENDENCE, after=effect)
        return [Finding((*x, *y), FindingKind.INDEPENDENCE, None, effect, text, figures=figures)]

    return Measurement(
        statistic=dependence.fused.resampled.observed,
        pvalue=pvalue,
        effect_size=effect,
        effect_interval=dependence.effect_interval(),
        kernels=dependence.kernels,
        rows_used=(None, dependence.pairings.rows_used),
        left_out=left_out,
        signals=[Signal(pvalue, effect, math.inf, bounds.min_effect), Signal(pvalue, proven, ceiling)],
        findings=findings,
        what="dependence",
        where=f"between {named(x)} and {named(y)}",
    )


def fused_hsic(x: Table, y: Table, settings: Settings) -> tuple[FusedHSIC, dict[str, str]]:
    """The test of independent rows, and the columns that it left out."""
    rng, rows = np.random.default_rng(settings.seed), row_count(x)
    first, second = fit_sides(x, y, rng)
    left_out = left_out_of(x, first) | left_out_of(y, second)
    if first is None or second is None:
        reason = f"Independence cannot be tested: nothing that can be compared varies in {named(y if first else x)}."
        raise Untestable(reason, left_out)
    dependence = measure_dependence(first, second, rows, settings.n_resamples, rng)
    # Where many pairings tie for the largest statistic, even that one is common. One may tie by chance.
    test = dependence.fused.resampled
    smallest = permutation_pvalue(max(test.observed, test.null.max()), test.null, test.scale)
    if smallest > max(settings.alpha, 3 / (settings.n_resamples + 1)):
        unit = f"groups of {settings.group}" if settings.group else "rows"
        raise Untestable(f"Too few of the {rows:,} {unit} differ for independence ever to be rejected.", left_out)
    return dependence, left_out


def explanation_of(
    verdict: Verdict, x: Table, y: Table, frame: pd.DataFrame, positions: np.ndarray
) -> Explanation | None:
    """The `frame` is the rows at these `positions` of the batch."""
    explanation = explained_dependence(verdict, x, y, frame).explanation
    return explanation and replace(explanation, positions=positions[explanation.positions])


def as_pairs(verdict: Verdict, partner: Callable[[str], str]) -> Verdict:
    """For its pictures, where a finding names one column and the test set that against a `partner`."""
    pairs = (
        replace(each, columns=() if each.effect_size is None else (partner(each.columns[0]), *each.columns))
        for each in verdict.findings
    )
    return replace(verdict, findings=tuple(pairs))
