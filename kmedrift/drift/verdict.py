"""The verdict on a batch: its schema, then the row-level test."""

from __future__ import annotations

import math
from dataclasses import replace

import pandas as pd

from kmedrift.drift import wording
from kmedrift.drift.alignment import Aligned, align
from kmedrift.drift.findings import blame, significant_changes
from kmedrift.drift.fused import fused_test
from kmedrift.errors import InputError
from kmedrift.results import Finding, Result, Status
from kmedrift.settings import Progress, Settings
from kmedrift.stats.blocks import units_worth_using
from kmedrift.stats.threads import single_threaded_blas

FEWEST_ROWS = 5


def judge(reference: pd.DataFrame, batch: pd.DataFrame, settings: Settings, progress: Progress | None = None) -> Result:
    if not len(reference):
        raise InputError("the reference has no rows")
    untested = Result(
        status=Status.INCONCLUSIVE,
        reason="The batch has no rows.",
        alpha=settings.alpha,
        reference_rows=len(reference),
        batch_rows=len(batch),
        seed=settings.seed,
    )
    if not len(batch) and not len(batch.columns):
        return untested
    aligned = align(reference, batch, settings)
    if not aligned.has_values and not aligned.schema_findings:
        causes = [f"{name} is {why.split(';')[0]}" for name, why in aligned.left_out.items()]
        raise InputError(f"there is no column to test: {wording.listed(causes)}; set `roles` to test one")
    result = replace(untested, left_out=aligned.left_out)
    if not len(batch):
        return result
    if shortage := _shortage(aligned, len(reference), len(batch), settings):
        result = replace(result, reason=shortage)
    elif aligned.reference:
        with single_threaded_blas():
            result = _row_level(result, aligned, settings, progress)
    if aligned.schema_findings:
        findings = (*aligned.schema_findings, *result.findings)
        return replace(result, status=Status.DRIFT, findings=findings, reason=drift_reason(findings))
    return result


def drift_reason(findings: tuple[Finding, ...]) -> str:
    if not findings:
        return "The batch differs from the reference."
    more = len(findings) - 1
    return f"Drift in {findings[0].description}" + (f" (and {more} more finding{'s' * (more > 1)})." if more else ".")


def _shortage(aligned: Aligned, reference_rows: int, batch_rows: int, settings: Settings) -> str | None:
    """Why the test could not reject, however different the sides were."""
    units = [int(side.max()) + 1 for side in aligned.groups] if aligned.groups else [reference_rows, batch_rows]
    few, many = min(units), units_worth_using(max(units), min(units))
    # With equal sides, the mirror image of the observed labelling ties with it.
    if few >= FEWEST_ROWS and (few > 64 or math.comb(few + many, few) * settings.alpha >= 4):
        return None
    unit = f"groups of {settings.group}" if aligned.groups else "rows"
    return f"Too few {unit} to test at level {settings.alpha}: {units[1]:,} in the batch and {units[0]:,} in the reference."


def _row_level(result: Result, aligned: Aligned, settings: Settings, progress: Progress | None) -> Result:
    test = fused_test(
        aligned.reference,
        aligned.batch,
        n_resamples=settings.n_resamples,
        seed=settings.seed,
        groups=aligned.groups,
        progress=progress,
    )
    rejected = test.pvalue <= settings.alpha
    suspects = significant_changes(test, settings.alpha) if rejected else []
    findings = blame(suspects)
    effects = test.effects() + [suspect.change.effect for suspect in suspects]
    effect = max(effects, key=lambda each: each.squared)
    tested = len(aligned.reference) - sum(name in aligned.left_out for name in aligned.reference)
    quiet = f"No drift found in {tested} column{'s' * (tested != 1)} (p = {test.pvalue:.2g})."
    return replace(
        result,
        status=Status.DRIFT if rejected else Status.OK,
        reason=drift_reason(findings) if rejected else quiet,
        statistic=test.statistic,
        pvalue=test.pvalue,
        effect_size=effect.size,
        effect_interval=effect.interval(among=len(effects)),
        findings=findings,
        kernels=test.kernels,
        reference_rows_used=test.rows_used[0],
        batch_rows_used=test.rows_used[1],
        n_resamples=settings.n_resamples,
    )
