"""The verdict on a batch whose reference is a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kmedrift import wording
from kmedrift.checks.goodness_of_fit.measuring import FEWEST_ROWS, Misfit, measure_misfit, scores_at
from kmedrift.checks.goodness_of_fit.models import Score
from kmedrift.checks.judging import beyond_usual
from kmedrift.checks.pipeline import drift_reason
from kmedrift.errors import InputError
from kmedrift.settings import FEWEST_PERIODS, Role, Settings
from kmedrift.stats.threads import single_threaded_blas
from kmedrift.tables.alignment import align, monitored_columns, require_columns
from kmedrift.tables.columns import Numbers, group_numbers, named_columns, read_column
from kmedrift.tables.large import AnyTable, sample_of
from kmedrift.tables.roles import natural_form
from kmedrift.verdicts import Finding, FindingKind, Rule, Status, Verdict

GROSS = 0.3  # an effect size that needs no history: a shift of about a third of a standard deviation


def judge_fit(
    batch: AnyTable, score: Score, given: Sequence[str], settings: Settings, earlier: Sequence[float] | None = None
) -> Verdict:
    """`earlier` holds the effect sizes of the batches that passed before, if a store remembers them."""
    frame = sample_of(batch)
    result = Verdict(
        status=Status.INCONCLUSIVE,
        reason="The batch has no rows.",
        test="goodness_of_fit",
        alpha=settings.alpha,
        batch_rows=len(batch),
        seed=settings.seed,
    )
    if not len(frame):
        return result
    series = named_columns(frame, "batch")
    require_columns(given, series, "given")
    modelled = _modelled(frame, given, settings)
    names, points = list(modelled), np.column_stack(list(modelled.values()))
    complete = np.isfinite(points).all(axis=1)
    points, groups = points[complete], group_numbers(series[settings.group][complete]) if settings.group else None
    units, unit = (len(points), "rows") if groups is None else (len(np.unique(groups)), "groups")
    if units < FEWEST_ROWS or complete.mean() < 0.5:
        needs = f"{FEWEST_ROWS} {unit}, and half of the rows, with finite values of {wording.listed(names)}"
        return replace(result, reason=f"The test needs {needs}: the batch has {units:,} such {unit}.")

    rows = pd.DataFrame(points, columns=names).assign(**{name: series[name].array[complete] for name in given})
    scores = scores_at(score(rows), names, len(rows))
    result = replace(result, batch_rows_used=len(rows))
    if (impossible := ~np.isfinite(scores)).any():
        about = [names[at] for at in np.flatnonzero(impossible.any(axis=0))]
        text = f"{wording.listed(about)}: the model rules out {wording.percent(impossible.any(axis=1).mean())} of rows"
        findings = (Finding(tuple(about), FindingKind.MISFIT, None, None, text),)
        return replace(result, status=Status.DRIFT, findings=findings, reason=drift_reason(findings))
    with single_threaded_blas():
        misfit = measure_misfit(points, scores, names, settings.n_resamples, np.random.default_rng(result.seed), groups)
    result = _decided(result, misfit, settings, earlier if settings.rule == "usual" else None)
    if not complete.all():
        note = f"{wording.percent(1 - complete.mean())} of rows have a null or an infinity, and were not tested."
        result = replace(result, reason=f"{result.reason} {note}")
    return result


def _modelled(frame: pd.DataFrame, given: Sequence[str], settings: Settings) -> Mapping[str, np.ndarray]:
    """The `columns`, in their order, or else those that hold measurements."""
    series = named_columns(frame, "batch")
    names = [name for name in monitored_columns(series, (), settings) if name not in given]
    if settings.columns is None:
        roles = align(frame, frame, settings).roles
        names = [name for name in names if roles[name] is Role.NUMBER]
    values = {}
    for name in names:
        if not isinstance(column := natural_form(read_column(series[name])), Numbers):
            raise InputError(f"column {name!r} does not hold numbers, so it has no score: name it in `given` instead")
        values[name] = column.values.astype("float64")
    if not values:
        raise InputError("there is no column of numbers to test against the model")
    return values


def _decided(result: Verdict, misfit: Misfit, settings: Settings, earlier: Sequence[float] | None) -> Verdict:
    pvalue, size = misfit.fused.pvalue, misfit.effect
    result = replace(
        result,
        status=Status.OK,
        statistic=misfit.fused.observed,
        pvalue=pvalue,
        effect_size=size,
        kernels=misfit.kernels,
        n_resamples=settings.n_resamples,
    )
    if earlier is not None and len(earlier) >= FEWEST_PERIODS:
        usual, unusualness = (min(earlier), max(earlier)), beyond_usual(size, earlier, len(earlier), ceiling=1)
        result = replace(result, rule=Rule.USUAL, periods=len(earlier), usual_effect=usual, unusualness=unusualness)
    if pvalue > settings.alpha:
        return replace(result, reason=f"No departure from the model is found (p = {pvalue:.2g}).")
    departs = f"The batch departs from the model (effect size {size:.2g})"
    if settings.max_effect is not None and size <= settings.max_effect:
        return replace(result, reason=f"{departs}, within max_effect.")
    if result.unusualness is not None and result.unusualness <= 1:
        return replace(result, reason=f"{departs}, no more than the last {result.periods} batches did.")
    if earlier is not None and result.unusualness is None and settings.max_effect is None and size < GROSS:
        reason = f"Warming up: {FEWEST_PERIODS} batches show what is usual, and there are {len(earlier)}. {departs}."
        return replace(result, status=Status.INCONCLUSIVE, rule=Rule.WARMING_UP, reason=reason, periods=len(earlier))
    findings = tuple(each for each in misfit.findings if (each.pvalue or 0) <= settings.alpha)
    return replace(result, status=Status.DRIFT, findings=findings, reason=drift_reason(findings))
