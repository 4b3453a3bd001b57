"""From the views that saw something to a short list of findings, each blamed on its simplest cause."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kmedrift import wording
from kmedrift.checks.mmd.fused import FusedTest
from kmedrift.checks.mmd.locating import most_affected_segment, odd_column
from kmedrift.features.views.base import Cause, Change, Contrast
from kmedrift.verdicts import Finding

MOST_FINDINGS = 50
_MOST_PAIRS = 30
_MOST_LOCATED = 5


@dataclass(frozen=True)
class Suspect:
    change: Change
    pvalue: float | None


def significant_changes(test: FusedTest, alpha: float) -> list[Suspect]:
    """What each significant view saw. If only their sum is significant, what the strongest one saw."""
    observed = test.fused.observed
    if not observed:
        return []
    strongest = np.array([evidence.max() for evidence in observed])
    pvalues = test.fused.adjusted_pvalues(strongest)
    suspects: list[Suspect] = []
    asked = set()
    for position in np.argsort(-strongest, kind="stable"):
        views, evidence = test.view_sets[position], observed[position]
        if suspects and (pvalues[position] > alpha or len(suspects) >= 4 * MOST_FINDINGS):
            break
        if views.subject and views.explain in asked:
            continue
        asked.add(views.explain)
        # The views of one column tell one story; those of pairs or clusters each tell their own.
        best = np.argsort(-evidence, kind="stable")[: 1 if views.subject else _MOST_PAIRS]
        for view, pvalue in zip(best, test.fused.adjusted_pvalues(evidence[best]), strict=True):
            if (pvalue <= alpha or not suspects) and (change := views.explain(int(view), test.contrast)):
                suspects.append(Suspect(change, float(pvalue)))
    return suspects


def blame(suspects: Sequence[Suspect], contrast: Contrast | None = None) -> tuple[Finding, ...]:
    """One finding for each fault, strongest first: a change that a simpler one accounts for is dropped.

    Given the `contrast`, the first few also say in which segment of the rows they are.
    """
    changed = {each.change.columns[0] for each in suspects if each.change.cause is Cause.COLUMN}
    relations = sorted((each for each in suspects if each.change.rivals), key=lambda each: -each.change.strength)[:3]
    if contrast and relations and changed.isdisjoint(relations[0].change.columns):
        changed.update(filter(None, [odd_column(relations[0].change, contrast)]))
    suspects = [*suspects, *_rivals(relations, changed)]

    def turn(suspect: Suspect) -> tuple[int, bool, bool, float]:
        # In a broken relation, the likeliest culprit also changed by itself, or is off by a common factor.
        change = suspect.change
        return change.cause, change.columns[0] not in changed, change.clarity <= 1, -change.strength

    kept: list[Suspect] = []
    for suspect in sorted(suspects, key=turn):
        accounts = [i for i, earlier in enumerate(kept) if _accounts_for(earlier.change, suspect.change)]
        if accounts:
            best = min(accounts, key=lambda i: kept[i].change.columns[0] != suspect.change.columns[0])
            kept[best] = _merged(kept[best], suspect)
        elif not (contrast and _is_in_rows_of([each.change for each in kept], suspect.change, contrast)):
            kept.append(suspect)
    kept.sort(key=lambda each: -each.change.strength)
    findings = []
    for place, suspect in enumerate(kept[:MOST_FINDINGS]):
        change = suspect.change
        segment = most_affected_segment(change, contrast) if contrast and place < _MOST_LOCATED else None
        findings.append(
            Finding(change.columns, change.kind, suspect.pvalue, change.effect.size, change.description, segment)
        )
    return tuple(findings)


def _rivals(relations: Sequence[Suspect], changed: set[str]) -> Iterator[Suspect]:
    """A broken relation may have been noticed from the wrong end. Its other columns get a hearing too."""
    for suspect in relations:
        for rival in filter(None, suspect.change.rivals() if suspect.change.rivals else ()):
            is_likely = rival.columns[0] in changed or rival.clarity > 1
            if is_likely and rival.strength > suspect.change.strength / 3:
                yield Suspect(rival, suspect.pvalue)


def _accounts_for(earlier: Change, later: Change) -> bool:
    if later.cause is Cause.TABLE:
        return True
    if later.cause is Cause.COLUMN:
        if earlier.kind == later.kind == "nulls":
            return _story(earlier) == _story(later)
        return earlier.columns == later.columns and "nulls" not in (earlier.kind, later.kind)
    same_column = earlier.columns[0] == later.columns[0]
    if later.cause is Cause.RELATION and not same_column and later.strength > 3 * earlier.strength:
        return False  # a faint change in a column does not account for a gross one in what it predicts
    involved = {*later.columns, *later.moved_by}
    if earlier.cause is Cause.RELATION:
        return earlier.columns[0] in involved or set(later.columns[: 1 if later.moved_by else 2]) <= earlier.moved_by
    if (earlier.kind == "nulls") != (later.kind == "nulls") and later.strength > earlier.strength / 2:
        return False
    return not involved.isdisjoint(earlier.columns)


def _is_in_rows_of(earlier: list[Change], later: Change, contrast: Contrast) -> bool:
    """Whether a changed relation is as it was in the rows that no column's own fault has touched."""
    faults = [change.marks for change in earlier if change.marks and change.kind in ("nulls", "new level", "value")]
    if later.cause is not Cause.RELATION or later.marks is None or not faults:
        return False
    samples = contrast.sample(0), contrast.sample(1)
    marked = [later.marks(rows) for rows in samples]
    untouched = [m[~np.any([fault(rows) for fault in faults], axis=0)] for m, rows in zip(marked, samples, strict=True)]
    if not all(map(len, untouched)):
        return True
    overall, left = (abs(after.mean() - before.mean()) for before, after in (marked, untouched))
    return bool(left < overall / 3)


def _merged(earlier: Suspect, later: Suspect) -> Suspect:
    first, second = earlier.change, later.change
    if first.kind == second.kind == "nulls" and second.cause is Cause.COLUMN:
        columns = first.columns + second.columns
        return replace(
            earlier, change=replace(first, columns=columns, description=wording.listed(columns) + _story(first))
        )
    if first.columns[0] != second.columns[0] or second.cause is not Cause.RELATION or first.kind == "nulls":
        return earlier
    # Of two accounts of one column, tell the one that says more.
    handicap = {"value": 4.0, "new level": 1e9, "lost level": 1e9}.get(first.kind, 1.0)
    told = second if second.strength * second.clarity > first.strength * first.clarity * handicap else first
    change = replace(told, strength=max(first.strength, second.strength), moved_by=first.moved_by | second.moved_by)
    return Suspect(change, min(earlier.pvalue or 1, later.pvalue or 1) if earlier.pvalue else None)


def _story(change: Change) -> str:
    """A nulls finding without its subject."""
    return change.description[change.description.rindex(": nulls") :]
