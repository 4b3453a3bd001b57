"""The default test of a table and of its segments, at one level for all."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kmedrift.checks import describe
from kmedrift.checks.inputs import Inputs
from kmedrift.checks.measurement import Measurement, Signal
from kmedrift.checks.mmd.examination import Examination
from kmedrift.checks.mmd.options import MMD
from kmedrift.checks.mmd.segments import placed
from kmedrift.checks.samples import Samples, shortage
from kmedrift.settings import Progress, Settings
from kmedrift.stats.fusion import jointly
from kmedrift.tables.columns import named_columns
from kmedrift.tables.large import sample_of
from kmedrift.tables.segments import Segment, segments_of
from kmedrift.verdicts import Finding, FindingKind


def measure(inputs: Inputs, settings: Settings) -> Measurement:
    parts, skipped = _segments(inputs, settings)
    examinations = _examine([inputs.samples, *parts.values()], settings, inputs.context.progress)
    main, test, aligned = examinations[0], examinations[0].test, inputs.aligned
    pvalue = min(each.test.pvalue for each in examinations)
    # Whole rows that repeat are a finding, but no distance between the two distributions.
    changes = [suspect.change for suspect in (main.suspects if main.rejects else ())]
    effects = test.effects() + [
        each.effect for each in changes if each.columns or each.kind is not FindingKind.DUPLICATES
    ]
    effect = max(effects, key=lambda each: each.squared)

    def findings(_: Sequence[int]) -> Sequence[Finding]:
        """Tolerances and `max_effect` are held against each, so there may be none."""
        overall, *local = (each.findings() if each.rejects else () for each in examinations)
        found = list(placed(overall, dict(zip(parts, local, strict=True)))) if parts else overall
        is_unexplained = any(each.rejects and not each.suspects for each in examinations)
        if is_unexplained and not found and effect.size > (settings.max_effect or -1):
            return [Finding((), FindingKind.JOINT, pvalue, effect.size, "the table as a whole: no column stands out")]
        return found

    return Measurement(
        statistic=test.statistic,
        pvalue=pvalue,
        effect_size=effect.size,
        effect_interval=effect.interval(among=len(effects)),
        kernels=test.kernels,
        rows_used=test.rows_used,
        left_out=aligned.left_out | skipped,
        covered=aligned.covered,
        signals=[Signal(pvalue, effect.size)],
        findings=findings,
        where=describe.columns_and_segments(len(aligned.reference), len(parts)),
    )


def _segments(inputs: Inputs, settings: Settings) -> tuple[dict[Segment, Samples], dict[str, str]]:
    """Those that can be tested by themselves, and why the others are tested only as part of the whole."""
    sides = named_columns(inputs.reference.frame, "reference"), named_columns(sample_of(inputs.batch), "batch")
    before = {each.key: each.rows for each in segments_of(sides[0], settings.segments, limit=False)}
    segments = segments_of(sides[1], settings.segments) if before else []
    parts, skipped = {}, {}
    for segment in segments if len(segments) > 1 else ():
        part = inputs.some(before.get(segment.key, segment.rows[:0]), segment.rows)
        if shortage(part.units, MMD.min_rows, settings):
            skipped[segment.name] = "a segment with too few rows to be tested by itself"
        else:
            parts[segment] = part
    return parts, skipped


def _examine(parts: list[Samples], settings: Settings, progress: Progress | None) -> list[Examination]:
    if len(parts) == 1:
        return [Examination.of(parts[0], settings, progress)]
    examinations = []
    for done, samples in enumerate(parts):
        # Equal segments would otherwise share their relabelings, and so their null statistics.
        examinations.append(Examination.of(samples, replace(settings, seed=settings.seed + done), is_alone=False))
        if progress:
            progress((done + 1) / len(parts))
    calibrated = jointly([each.test.fused for each in examinations])
    return [
        replace(each, test=replace(each.test, fused=fused))
        for each, fused in zip(examinations, calibrated, strict=True)
    ]
