"""From the views that saw something to findings, each blamed on its simplest cause."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kmedrift import sentences
from kmedrift.checks.mmd.accounting import Suspect, faults
from kmedrift.checks.mmd.boxes import most_changed_box
from kmedrift.checks.mmd.fused import FusedTest
from kmedrift.checks.mmd.locating import most_affected_segment
from kmedrift.checks.mmd.recounting import recounted, repeated
from kmedrift.checks.samples import Samples
from kmedrift.features.conditions import can_pick
from kmedrift.features.views.base import Change, Contrast, Scope
from kmedrift.features.views.describe import kind_of_level
from kmedrift.tables.columns import Table
from kmedrift.verdicts import Condition, Figures, Finding, FindingKind, Measure

_MAX_SHARED = 200  # changes that involve several columns
_MAX_PAIRS = 30
_MAX_LOCATED = 5
_MANY_COPIES = 0.04  # of the rows
_BEYOND_COPIES = 25.0  # a strength that chance does not reach, even where each row counts twice
_OF_LEVELS = (FindingKind.LEVELS, FindingKind.NEW_LEVEL, FindingKind.LOST_LEVEL)


def significant_changes(test: FusedTest, alpha: float) -> list[Suspect]:
    """What each significant view saw. If only their sum is significant, what the strongest one saw."""
    observed = test.fused.observed
    if not observed:
        return []
    strongest = np.array([evidence.max() for evidence in observed])
    pvalues = test.fused.adjusted_pvalues(strongest)
    suspects: list[Suspect] = []
    asked, shared = set(), 0
    for position in np.argsort(-strongest, kind="stable"):
        views, evidence = test.view_sets[position], observed[position]
        if suspects and pvalues[position] > alpha:
            break
        if views.explain in asked if views.subject else shared >= _MAX_SHARED:
            continue
        asked.add(views.explain)
        # The views of one column tell one story; those of pairs or clusters each tell their own.
        best = np.argsort(-evidence, kind="stable")[: 1 if views.subject else _MAX_PAIRS]
        for view, pvalue in zip(best, test.fused.adjusted_pvalues(evidence[best]), strict=True):
            if (pvalue <= alpha or not suspects) and (change := views.explain(int(view), test.contrast)):
                suspects.append(Suspect(change, float(pvalue)))
                shared += change.cause is not Scope.COLUMN
    return suspects


def blame(suspects: Sequence[Suspect], contrast: Contrast, samples: Samples) -> tuple[Finding, ...]:
    """One finding for each fault, strongest first. The first few also say in which segment of the rows they are."""
    tables, is_whole = (samples.reference, samples.batch), [stream is None for stream in samples.streams]
    findings = []
    for place, suspect in enumerate(_faults_or_duplicates(suspects, contrast, samples)):
        change = suspect.change if suspect.change.figures else _with_a_box(suspect.change, contrast)
        change, within = _in_its_segment(change, contrast, tables[0]) if place < _MAX_LOCATED else (change, ())
        assert change.figures
        figures = recounted(change.figures, change.columns, tables, is_whole, within)
        kind = kind_of_level(figures) if change.kind in _OF_LEVELS else change.kind
        size = change.effect.size
        findings.append(
            sentences.finding(change.columns, kind, figures, within, pvalue=suspect.pvalue, effect_size=size)
        )
    return tuple(findings)


def _faults_or_duplicates(suspects: Sequence[Suspect], contrast: Contrast, samples: Samples) -> list[Suspect]:
    """Rows that are loaded twice repeat their identifiers and magnify chance. Other faults move equal rows too."""
    repeats = {each.change.columns: each for each in suspects if each.change.kind is FindingKind.DUPLICATES}
    counted, rise = {}, 0.0
    for columns, each in repeats.items():
        if figures := repeated(columns, (samples.reference, samples.batch), samples.weights):
            counted[columns] = replace(each, change=replace(each.change, figures=figures))
            rise = rise if columns else (figures.after or 0) - (figures.before or 0)
    of_rows = counted.pop((), None)
    others = [each for each in suspects if each.change.kind is not FindingKind.DUPLICATES]
    if of_rows is None:
        return faults([*others, *counted.values()], contrast)
    found = faults([each for each in others if rise < _MANY_COPIES or each.change.strength > _BEYOND_COPIES], contrast)
    is_its_own = all(rise > 0 and of_rows.change.strength > each.change.strength for each in found)
    return [of_rows, *found] if is_its_own else found


def _with_a_box(change: Change, contrast: Contrast) -> Change:
    figures = most_changed_box(change.columns, contrast)
    if figures is None:
        what = "no one range of their values stands out, but together they differ by an MMD of"
        return replace(change, figures=Figures(Measure.DISTANCE, None, change.effect.size, what=what))
    columns = dict.fromkeys([*(each.column for each in figures.conditions), *change.columns])
    return replace(change, columns=tuple(columns), figures=figures)


def _in_its_segment(change: Change, contrast: Contrast, table: Table) -> tuple[Change, tuple[Condition, ...]]:
    """The change as that segment's rows alone show it."""
    segment = most_affected_segment(change, contrast)
    if segment is None or not can_pick(table, [segment.condition]):
        return change, ()
    if change.retold is None:
        is_counted_again = change.figures and all(each.conditions for each in (change.figures, *change.figures.also))
        return change, (segment.condition,) if is_counted_again else ()
    story = change.retold(*(segment.rows(contrast.sample(side)) for side in (0, 1)))
    return (replace(change, kind=story.kind, figures=story.figures), (segment.condition,)) if story else (change, ())
