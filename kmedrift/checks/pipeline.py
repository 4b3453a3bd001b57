"""The verdict on a batch: the faults that need no test, then the row-level test, then what is usual."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

import numpy as np

from kmedrift import wording
from kmedrift.checks import integrity
from kmedrift.checks.mmd.examination import Examination
from kmedrift.checks.mmd.findings import MOST_FINDINGS
from kmedrift.checks.mmd.segments import Segment, placed, segments_of
from kmedrift.checks.mmd.usual import widening_for
from kmedrift.checks.samples import Samples
from kmedrift.errors import InputError
from kmedrift.explain.sample import explained
from kmedrift.features.streams import Stream
from kmedrift.reference.baseline import Baseline
from kmedrift.reference.census import Census
from kmedrift.reference.snapshot import Reference
from kmedrift.settings import FEWEST_PERIODS, Progress, Role, Settings
from kmedrift.stats.blocks import units_worth_using
from kmedrift.stats.fusion import jointly
from kmedrift.stats.threads import single_threaded_blas
from kmedrift.tables.alignment import Aligned, monitored_columns, require_columns
from kmedrift.tables.columns import named_columns
from kmedrift.tables.large import AnyTable, large_or_none, sample_of, sampled_at_source
from kmedrift.verdicts import Finding, Rule, Status, Verdict

if TYPE_CHECKING:
    from kmedrift.checks.judging import Method

FEWEST_ROWS = 5


def judge(
    reference: AnyTable | Reference | None,
    batch: AnyTable,
    settings: Settings,
    progress: Progress | None = None,
    *,
    start: datetime | None = None,
    repeats: str | None = None,
    earlier: Sequence[tuple[datetime | None, float]] | None = None,
    method: Method | None = None,
    hurried: bool = False,
) -> Verdict:
    """Judge a batch, by `method` if not by the default test. A monitor's first batch has no reference.

    A monitor may add what it knows: the batch's `start`, the key of an earlier batch that it `repeats`, and the starts
    and row counts of the `earlier` batches, oldest first, which by default are those of the reference's periods.
    A replay is `hurried`: its row-level test uses no more of the reference than twice the batch's rows.
    """
    result = Verdict(
        status=Status.INCONCLUSIVE,
        reason="The batch has no rows.",
        alpha=settings.alpha,
        batch_rows=len(batch),
        seed=settings.seed,
        sampled=sampled_at_source(reference=reference, batch=batch),
    )
    columns = named_columns(sample_of(batch), "batch")
    if reference is None:
        if not len(batch):
            return result
        monitored_columns(columns, (), settings)
        require_columns(settings.unique_key, columns, "unique_key")
        faults = [*integrity.repeated_keys(Census(batch), settings.unique_key), *_repeat(repeats, settings)]
        return with_faults(warming_up(result, 0), faults)

    baseline = Baseline.of(reference, sample_of(batch), settings, start)
    result = replace(result, reference_rows=baseline.rows)
    if not len(batch) and not len(batch.columns):
        return result
    aligned = baseline.align(batch, settings)
    if not aligned.has_values and not aligned.schema_findings:
        causes = [f"{name} is {why.split(';')[0]}" for name, why in aligned.left_out.items()]
        raise InputError(f"there is no column to test: {wording.listed(causes)}; set `roles` to test one")
    result = replace(result, left_out=aligned.left_out)
    if not len(batch):
        return result

    history = baseline.history
    faults = [
        *aligned.schema_findings,
        *_identifiers(baseline, batch, aligned, settings),
        *integrity.repeated_keys(Census(batch), settings.unique_key),
    ]
    knows_batches = len(earlier or ()) >= FEWEST_PERIODS
    if settings.volume:
        faults += _repeat(repeats or baseline.repeated_period(Census(batch, settings), start), settings)
        if earlier and knows_batches:
            faults += integrity.unusual_row_count(len(batch), start, earlier)
        elif history is not None:
            faults += integrity.unusual_row_count(len(batch), history.start or start, history.sizes)
    is_short = history is not None and settings.rule == "usual" and history.count < FEWEST_PERIODS
    if history and is_short and baseline.snapshot is None and (not history.keeps_up or knows_batches):
        # A table that is not growing would let every batch through for ever.
        settings, is_short = replace(settings, rule="plain"), False
    if history and is_short:
        result = warming_up(result, history.count)
    elif aligned.reference:
        with single_threaded_blas():
            result = _tested(result, baseline, batch, aligned, settings, progress, method, hurried)
    else:
        result = replace(result, reason="No column could be tested.")
    return explained(with_faults(result, faults), aligned, batch, settings.unique_key, history)


def drift_reason(findings: tuple[Finding, ...]) -> str:
    if not findings:
        return "The batch differs from the reference."
    first, more = findings[0], len(findings) - 1
    where = f", where {first.segment}" if first.segment else ""
    return f"Drift in {first.description}{where}" + (f" (and {_counted(more, 'more finding')})." if more else ".")


def _counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"


def _identifiers(baseline: Baseline, batch: AnyTable, aligned: Aligned, settings: Settings) -> Iterator[Finding]:
    for name, role in aligned.roles.items():
        if role is Role.IDENTIFIER and settings.unique_key != (name,):
            found = integrity.changed_identifier(Census(batch), name, *baseline.distinct_shares(name, settings))
            yield from (each for each in found if settings.volume or each.kind == "role")


def _repeat(earlier: str | None, settings: Settings) -> Iterator[Finding]:
    if earlier is not None and settings.volume:
        yield from integrity.repeated_batch(earlier)


def with_faults(result: Verdict, faults: Sequence[Finding]) -> Verdict:
    if not faults:
        return result
    findings = (*faults, *result.findings)
    return replace(result, status=Status.DRIFT, findings=findings, reason=drift_reason(findings))


def warming_up(result: Verdict, periods: int) -> Verdict:
    reason = f"Warming up: the reference has {_counted(periods, 'period')}, and {FEWEST_PERIODS} show what is usual."
    return replace(result, rule=Rule.WARMING_UP, reason=reason, periods=periods)


def _shortage(tables: Samples, settings: Settings) -> str | None:
    """Why the test could not reject, however different the sides were."""
    units = tables.units
    few, many = min(units), units_worth_using(max(units), min(units))
    # With equal sides, the mirror image of the observed labelling ties with it.
    if few >= FEWEST_ROWS and (few > 64 or math.comb(few + many, few) * settings.alpha >= 4):
        return None
    unit = f"groups of {settings.group}" if tables.groups else "rows"
    counts = f"{units[1]:,} in the batch and {units[0]:,} in the reference"
    return f"Too few {unit} to test at level {settings.alpha}: {counts}."


def _tested(
    result: Verdict,
    baseline: Baseline,
    table: AnyTable,
    aligned: Aligned,
    settings: Settings,
    progress: Progress | None,
    method: Method | None,
    hurried: bool,
) -> Verdict:
    labels = baseline.history.labels if baseline.history and settings.rule == "usual" else None
    batch, large = sample_of(table), (baseline.large, large_or_none(table))
    before, after = (Stream(each, aligned.schema) if each else None for each in large)
    sifted = bool(baseline.history and baseline.history.sifted)
    everything = Samples(aligned.reference, aligned.batch, aligned.groups, labels, sifted, (before, after), hurried)
    whole = everything
    if labels is not None and (labels < 0).any():
        whole = replace(everything.take(np.flatnonzero(labels >= 0), np.arange(len(batch))), streams=(None, after))
    if shortage := _shortage(whole, settings):
        return replace(result, reason=shortage)
    if method is not None:
        return method.judged(result, whole, settings, aligned, settings.columns or map(str, baseline.frame.columns))
    segments = segments_of(named_columns(baseline.frame, "reference"), named_columns(batch, "batch"), settings.segments)
    parts, skipped = _testable(everything, segments, settings)
    examinations = _examine([whole, *parts.values()], settings, progress)
    overall, *local = (each.findings() if each.rejects else () for each in examinations)
    findings = tuple(placed(overall, dict(zip(parts, local, strict=True)))) if parts else overall
    findings = findings[:MOST_FINDINGS]

    main, test = examinations[0], examinations[0].test
    pvalue = min(each.test.pvalue for each in examinations)
    effects = test.effects() + [suspect.change.effect for suspect in (main.suspects if main.rejects else ())]
    effect = max(effects, key=lambda each: each.squared)
    result = replace(
        result,
        statistic=test.statistic,
        pvalue=pvalue,
        effect_size=effect.size,
        effect_interval=effect.interval(among=len(effects)),
        findings=findings,
        kernels=test.kernels,
        reference_rows_used=test.rows_used[0],
        batch_rows_used=test.rows_used[1],
        left_out={**result.left_out, **skipped},
        n_resamples=settings.n_resamples,
    )
    if whole.periods is not None:
        result = replace(
            result,
            rule=Rule.USUAL,
            periods=int(whole.periods.max()) + 1,
            unusualness=max(each.unusualness for each in examinations),
            usual_effect=main.usual_effect(),
        )
    # Under the plain rule a rejection is drift even when no view can put it into words.
    unexplained = labels is None and any(each.rejects and not each.suspects for each in examinations)
    if findings or (unexplained and effect.size > (settings.max_effect or -1)):
        return replace(result, status=Status.DRIFT, reason=drift_reason(findings))
    scope = _counted(sum(name not in aligned.left_out for name in aligned.reference), "column")
    scope += f" and {_counted(len(parts), 'segment')}" if parts else ""
    if pvalue > settings.alpha:
        reason = f"No drift found in {scope} (p = {pvalue:.2g})."
    elif any(each.rejects and each.suspects for each in examinations):
        reason = f"The changes in {scope} are within their tolerances."
    else:
        reason = f"Nothing in {scope} is beyond the usual variation of the reference's {result.periods} periods."
    return replace(result, status=Status.OK, reason=reason)


def _testable(
    tables: Samples, segments: Sequence[Segment], settings: Settings
) -> tuple[dict[Segment, Samples], dict[str, str]]:
    """The segments that can be tested by themselves, and why the others are tested only as part of the whole."""
    parts, skipped = {}, {}
    for segment in segments if len(segments) > 1 else ():
        old = segment.reference_rows
        part = tables.take(old if tables.periods is None else old[tables.periods[old] >= 0], segment.batch_rows)
        if _shortage(part, settings):
            skipped[segment.name] = "a segment with too few rows to be tested by itself"
        elif part.periods is not None and part.periods.max() + 1 < FEWEST_PERIODS:
            skipped[segment.name] = "a segment in too few periods to be tested by itself"
        else:
            parts[segment] = part
    return parts, skipped


def _examine(parts: list[Samples], settings: Settings, progress: Progress | None) -> list[Examination]:
    if len(parts) == 1:
        return [Examination.of(parts[0], settings, progress)]
    examinations = []
    for done, tables in enumerate(parts):
        # Equal segments would otherwise share their relabelings, and so their null statistics.
        examinations.append(Examination.of(tables, replace(settings, seed=settings.seed + done)))
        if progress:
            progress((done + 1) / len(parts))
    calibrated = jointly([each.test.fused for each in examinations])
    return [
        replace(each, test=replace(each.test, fused=fused), widening=widening_for(len(parts)) if position else 1)
        for position, (each, fused) in enumerate(zip(examinations, calibrated, strict=True))
    ]
