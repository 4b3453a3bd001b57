"""From a batch to its verdict, in the same steps for every kind of test."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from kmedrift import wording
from kmedrift.checks import describe, integrity, signals
from kmedrift.checks.booleans import with_booleans
from kmedrift.checks.context import Context
from kmedrift.checks.inputs import Inputs
from kmedrift.checks.kind import Kind
from kmedrift.checks.measurement import Measurement, Untestable
from kmedrift.checks.overview import with_overview
from kmedrift.checks.profiled import Profiled, completed, coverage
from kmedrift.checks.samples import shortage
from kmedrift.checks.usual.emptiness import of_empty
from kmedrift.checks.usual.missing_rows import located
from kmedrift.errors import InputError, KmedriftError
from kmedrift.explain.sample import explained
from kmedrift.reference.baseline import Baseline
from kmedrift.reference.profiles.cells import TABLE
from kmedrift.reference.snapshot import Reference
from kmedrift.settings import FEWEST_PERIODS, Settings
from kmedrift.stats.threads import single_threaded_blas
from kmedrift.tables.columns import group_numbers, named_columns
from kmedrift.tables.large import AnyTable, by_group, sample_of, sampled_at_source
from kmedrift.tables.selection import monitored_columns, parents_of, require_columns
from kmedrift.verdicts import Finding, Rule, Status, Verdict

_UNKNOWN = Context()
_NEEDS_PERIODS = "a metric without bounds, whose band only periods can show"
_GROSS = 10.0


def decide(
    test: Kind, reference: AnyTable | Reference | None, batch: AnyTable, settings: Settings, context: Context = _UNKNOWN
) -> Verdict:
    """The verdict on a batch. `settings` are in the test's `scope`. A monitor's first batch has no reference."""
    verdict = Verdict(
        status=Status.INCONCLUSIVE,
        reason="The batch has no rows.",
        test=test.kind,
        alpha=settings.alpha,
        batch_rows=len(batch),
        seed=settings.seed,
        sampled=sampled_at_source(reference=reference, batch=batch),
    )
    if test.needs_keys and isinstance(reference, AnyTable) and reference.empty:  # the load before, and not a setting
        return replace(verdict, reason="The reference has no rows.", reference_rows=0) if len(batch) else verdict
    inputs = _prepared(test, reference, batch, settings, context)
    verdict = replace(
        verdict,
        reference_rows=inputs.baseline.rows if inputs.baseline else None,
        left_out=inputs.aligned.left_out,
        group=inputs.aligned.group or settings.group,
    )
    profiled = Profiled(inputs, settings)
    decided = _filled(verdict, test, profiled) if len(batch) else _empty(verdict, profiled)
    if context.wants_metrics:
        decided = replace(decided, metrics=profiled.metrics())
    decided = with_overview(decided, inputs, settings)
    decided = replace(decided, findings=tuple(with_booleans(each, sample_of(batch)) for each in decided.findings))
    if decided.rule is Rule.PLAIN:
        unjudged = {name: _NEEDS_PERIODS for name, each in settings.formulas.items() if not each.is_bounded}
        return replace(decided, left_out={**unjudged, **decided.left_out})
    # What needs no test has no limit to be held against, and ranks with the gross faults.
    figures = [decided.unusualness, *(_GROSS if each.direct_check else each.unusualness for each in decided.findings)]
    return replace(decided, unusualness=max((each for each in figures if each is not None), default=None))


def _empty(verdict: Verdict, profiled: Profiled) -> Verdict:
    occasion = profiled.inputs.context.occasion
    if occasion and not occasion.fewest:
        return occasion.passed(verdict, "the batch has no rows")
    return of_empty(verdict, profiled.counts, profiled.row_count) if profiled.settings.volume else verdict


def _filled(verdict: Verdict, test: Kind, profiled: Profiled) -> Verdict:
    inputs, settings = profiled.inputs, profiled.settings
    faults = [
        *profiled.schema_findings,
        *integrity.faults(inputs, test.unique_keys(settings), settings, profiled.may_repeat),
        *profiled.metric_findings(),
        *profiled.row_count.findings,
    ]
    periods = _periods(test, inputs, settings)
    if periods is not None and periods < FEWEST_PERIODS:
        damage = profiled.judged().findings if test.judges_profiles and periods else ()
        decided = _warming_up(verdict, test, inputs, settings, [*faults, *damage], periods)
    else:
        inputs, grouped = replace(inputs, periods=periods), replace(settings, group=verdict.group)
        if periods and test.judges_profiles and profiled.past:
            decided = _by_profile(verdict, test, inputs, grouped, faults, profiled)
        else:
            decided = _tested(
                verdict, test, replace(inputs, periods=None) if test.judges_profiles else inputs, grouped, faults
            )
        if verdict.group != settings.group and decided.pvalue is not None:
            permuted = f"Rows that share {verdict.group} were permuted together."
            decided = replace(decided, reason=f"{decided.reason} {permuted}")
    if decided.status != Status.DRIFT and (precondition := test.precondition()):
        alone = _tested(verdict, precondition, Inputs(inputs.batch, inputs.context), settings, faults)
        return decided if alone.passes else alone
    return decided


def _prepared(
    test: Kind, reference: AnyTable | Reference | None, batch: AnyTable, settings: Settings, context: Context
) -> Inputs:
    """Schema and alignment. A column that the settings name, and that neither side has, is an error."""
    frame, baseline = sample_of(batch), None
    known = list(named_columns(frame, "batch"))
    if reference is not None:
        wants_periods = settings.rule == "usual" or bool(settings.volume) or test.reads_periods
        baseline = Baseline.of(reference, frame, settings, context.start, wants_periods=wants_periods)
        known += baseline.names
    if not len(batch) and (baseline is None or not len(batch.columns)):
        return Inputs(batch, context, baseline)
    for option, names in {**test.named_columns(), "unique_key": settings.unique_key}.items():
        whole = names if option == "unique_key" else (name for name in names if set(known).isdisjoint(parents_of(name)))
        require_columns(whole, dict.fromkeys(known), option)
    require_columns((n for n in settings.metric_columns if set(known).isdisjoint(parents_of(n))), known, "metrics")
    if baseline is None:
        monitored_columns(known, (), settings)
        return Inputs(batch, context)
    aligned = baseline.align(batch, settings)
    if aligned.group and not settings.group:
        old, new = by_group(reference, aligned.group), by_group(batch, aligned.group)
        if old is not reference or new is not batch:
            return _prepared(test, old, new, replace(settings, group=aligned.group), context)
    holds_values = baseline.snapshot is None or baseline.snapshot.keeps_values
    if test.reads_forms and holds_values and len(batch):
        aligned = aligned.by_form(settings.time_column)
    is_profiled = test.judges_profiles and settings.rule == "usual" and not holds_values
    if not (aligned.has_values or aligned.plans or aligned.schema_findings or test.needs_keys or is_profiled):
        causes = [f"{name} is {why}" for name, why in (aligned.left_out | aligned.schema.left_out).items()]
        raise InputError(f"there is no column to test: {wording.listed(causes)}; set `roles` to test one")
    return Inputs(batch, context, baseline, aligned)


def _periods(test: Kind, inputs: Inputs, settings: Settings) -> int | None:
    """How many periods show what is usual, or None for the plain rule. With fewer than 7, the monitor warms up.

    It does so only while it may gain more, or it would let every batch through for ever. A table may if its periods
    lead up to the batch, unless 7 batches have come and gone.
    """
    context, history = inputs.context, inputs.history
    if test.needs_reference and inputs.baseline is None:
        return 0
    if settings.rule != "usual":
        return None
    if history is None:
        return None if context.earlier_effects is None else len(context.earlier_effects)
    if context.past is not None and test.judges_profiles:
        return sum(not (each.is_anchor or TABLE in each.ignored) for each in context.past)
    if inputs.reference.snapshot is not None:
        grows = context.reference_grows
    else:
        grows = history.keeps_up and len(context.earlier_counts) < FEWEST_PERIODS and not test.reads_periods
    return history.count if grows or history.count >= FEWEST_PERIODS else None


def _warming_up(
    verdict: Verdict, test: Kind, inputs: Inputs, settings: Settings, faults: Sequence[Finding], periods: int
) -> Verdict:
    """Only a fault is drift or, for a test that learns from its own effect sizes, one that is gross."""
    reason = describe.warming_up(periods)
    if test.gross_effect is not None:
        bound = test.gross_effect if settings.max_effect is None else settings.max_effect
        verdict = _tested(verdict, test, inputs, replace(settings, max_effect=bound), faults)
        if verdict.status != Status.OK or settings.max_effect is not None or (verdict.pvalue or 1) > settings.alpha:
            return verdict
        reason = f"{reason} {verdict.reason}"
    verdict = replace(verdict, status=Status.INCONCLUSIVE, rule=Rule.WARMING_UP, reason=reason, periods=periods)
    return _worded(verdict, faults, inputs.context)


def _by_profile(
    verdict: Verdict, test: Kind, inputs: Inputs, settings: Settings, faults: Sequence[Finding], profiled: Profiled
) -> Verdict:
    """The profiles decide. The row-level test, where there are rows enough for it, adds its figures."""
    judgement, row_level, measured = profiled.judged(), inputs.thinned(settings.seed), None
    with single_threaded_blas():
        if inputs.context.wants_pvalue or faults or judgement.findings:
            with suppress(Untestable):
                measured = _measured(test, row_level, replace(settings, segments=(), tolerances={}, max_effect=None))
                verdict = _with_figures(verdict, measured, settings)

        def seen() -> list[Finding]:
            return list(measured.findings([0])) if measured and measured.pvalue <= settings.alpha else []

        findings = completed(judgement.findings, seen, settings)
    if not (profiled.roles or faults):
        return replace(verdict, reason="No column could be tested.")
    where, effects = (
        describe.columns_and_segments(len(profiled.roles), judgement.segments),
        inputs.context.earlier_effects,
    )
    verdict = replace(
        verdict,
        status=Status.OK,
        rule=Rule.USUAL,
        periods=inputs.periods,
        reference_rows=verdict.reference_rows
        if inputs.context.past is None
        else sum(each.profile.rows for each in profiled.past if not each.is_anchor),
        reason=describe.within_tolerances(where)
        if judgement.unusualness > 1
        else describe.within_usual(where, inputs.periods or 0),
        unusualness=max(judgement.unusualness, profiled.row_count.unusualness),
        usual_effect=(min(effects), max(effects)) if effects else None,
        findings=tuple(located([*faults, *findings], profiled.panel)),
        **coverage(profiled.roles, verdict.left_out, inputs.aligned.schema.left_out, judgement.skipped),
    )
    return explained(
        _worded(verdict, (), inputs.context), inputs.aligned, inputs.batch, settings.unique_key, inputs.history
    )


def _tested(verdict: Verdict, test: Kind, inputs: Inputs, settings: Settings, faults: Sequence[Finding]) -> Verdict:
    try:
        with single_threaded_blas():
            measured = _measured(test, inputs, settings)
            verdict = signals.judged(_with_figures(verdict, measured, settings), measured, inputs, settings)
    except Untestable as why:
        left_out = verdict.left_out if why.left_out is None else why.left_out
        return _worded(replace(verdict, reason=str(why), left_out=left_out), [*faults, *why.faults], inputs.context)
    verdict = _worded(verdict, [*faults, *measured.faults], inputs.context, measured.note)
    if measured.explanation:
        return replace(verdict, explanation=measured.explanation(verdict))
    return explained(verdict, inputs.aligned, inputs.batch, settings.unique_key, inputs.history)


def _measured(test: Kind, inputs: Inputs, settings: Settings) -> Measurement:
    if inputs.baseline is None:
        group = settings.group and named_columns(sample_of(inputs.batch), "batch")[settings.group]
        units = [int(group_numbers(group).max()) + 1 if settings.group else len(inputs.batch)]
    elif inputs.aligned.reference:
        units = inputs.samples.units
    else:
        raise Untestable("No column could be tested.")
    if reason := shortage(units, test.min_rows, settings):
        raise Untestable(reason)
    try:
        return test.measure(inputs, settings)
    except KmedriftError:
        if inputs.aligned.schema_findings:  # it may need the column that changed, and that change is the verdict
            raise Untestable("No column could be tested.") from None
        raise


def _with_figures(verdict: Verdict, measured: Measurement, settings: Settings) -> Verdict:
    return replace(
        verdict,
        statistic=measured.statistic,
        pvalue=measured.pvalue,
        effect_size=measured.effect_size,
        effect_interval=measured.effect_interval,
        kernels=measured.kernels,
        reference_rows_used=measured.rows_used[0],
        batch_rows_used=measured.rows_used[1],
        left_out=verdict.left_out if measured.left_out is None else measured.left_out,
        covered=measured.covered,
        n_resamples=settings.n_resamples,
    )


def _worded(verdict: Verdict, faults: Sequence[Finding], context: Context, note: str = "") -> Verdict:
    """Any fault is drift, and comes before what the test found, unless the occasion makes it expected."""
    found, occasion = [*faults, *verdict.findings], context.occasion
    if findings := [each for each in found if not (occasion and occasion.excuses(each))]:
        verdict = replace(
            verdict, status=Status.DRIFT, findings=describe.shortened(findings), reason=describe.drift(findings)
        )
    elif occasion and found:
        verdict = occasion.passed(verdict, describe.summary(found))
    elif occasion and not occasion.fewest and not verdict.passes:
        verdict = replace(verdict, rule=Rule.OCCASION)
    return replace(verdict, reason=f"{verdict.reason} {note}".strip())
