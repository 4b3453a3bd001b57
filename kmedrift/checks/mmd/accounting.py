"""Which changes are one fault: a change that a simpler one accounts for joins it, or is dropped."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kmedrift.checks.mmd.locating import odd_column
from kmedrift.features.encoding import Rows
from kmedrift.features.variables import NumberVariable
from kmedrift.features.views.base import Change, Contrast, Scope
from kmedrift.stats.deviance import NOTABLE
from kmedrift.verdicts import FindingKind, Measure

_IN_SOME_ROWS = (FindingKind.NULLS, FindingKind.NEW_LEVEL, FindingKind.VALUE)
_PLAINLY_TOLD = {FindingKind.VALUE: 4.0, FindingKind.NEW_LEVEL: 1e9, FindingKind.LOST_LEVEL: 1e9}
_MAX_COMPARED = 50  # the strongest faults, with which a further one is compared row by row


@dataclass(frozen=True)
class Suspect:
    change: Change
    pvalue: float | None


def faults(suspects: Sequence[Suspect], contrast: Contrast) -> list[Suspect]:
    """One for each fault, strongest first."""
    own = [each for each in suspects if each.change.cause is Scope.COLUMN]
    changed = {each.change.columns[0] for each in own}
    relations = sorted((each for each in suspects if each.change.rivals), key=_weakness)[:3]
    if relations and changed.isdisjoint(relations[0].change.columns):
        changed.update(filter(None, [odd_column(relations[0].change, contrast)]))

    def turn(suspect: Suspect) -> tuple[int, bool, bool, float]:
        # In a broken relation, the likeliest culprit also changed by itself, or is off by a common factor.
        change = suspect.change
        return change.cause, change.columns[0] not in changed, change.clarity <= 1, -change.strength

    kept = _of_single_columns(sorted(own, key=_weakness), contrast)
    shared = [each for each in suspects if each.change.cause is not Scope.COLUMN]
    for suspect in sorted([*shared, *_rivals(relations, changed)], key=turn):
        accounts = [i for i, earlier in enumerate(kept) if _accounts_for(earlier.change, suspect.change)]
        if accounts:
            best = min(accounts, key=lambda i: kept[i].change.columns[0] != suspect.change.columns[0])
            kept[best] = _merged(kept[best], suspect)
        elif not _follows_from([each.change for each in kept[:_MAX_COMPARED]], suspect.change, contrast):
            kept.append(suspect)
    return sorted(kept, key=_weakness)


def _weakness(suspect: Suspect) -> float:
    return -suspect.change.strength


def _of_single_columns(suspects: list[Suspect], contrast: Contrast) -> list[Suspect]:
    """The clearest account of each column's values, and one for the columns whose nulls came or went together."""
    values: dict[str, Suspect] = {}
    for suspect in sorted(suspects, key=lambda each: -each.change.strength * each.change.clarity):
        if suspect.change.kind is not FindingKind.NULLS:
            values.setdefault(suspect.change.columns[0], suspect)
    # A clock that is wrong moves the lags from it, and disagrees with its calendar columns.
    values = {name: each for name, each in values.items() if each.change.moved_by.isdisjoint(values)}
    nulls: list[Suspect] = []
    for suspect in (each for each in suspects if each.change.kind is FindingKind.NULLS):
        change, name = suspect.change, suspect.change.columns[0]
        if name in values and -1.5 < _rise(change) / (_rise(values[name].change) or np.inf) < 0:
            values[name] = _exchanged(*sorted([values[name], suspect], key=lambda each: -_rise(each.change)))
            continue
        for place, earlier in enumerate(nulls[:_MAX_COMPARED]):
            if _in_the_same_rows(earlier.change, change, contrast):
                nulls[place] = replace(earlier, change=_null_together(earlier.change, change))
                break
        else:
            nulls.append(suspect)
    return sorted([*values.values(), *nulls], key=_weakness)


def _rise(change: Change) -> float:
    figures = change.figures
    return (figures.after or 0) - (figures.before or 0) if figures and figures.measure is Measure.SHARE else 0.0


def _exchanged(rose: Suspect, fell: Suspect) -> Suspect:
    """Nulls became a value, or a value became nulls."""
    first, second = rose.change.figures, fell.change.figures
    assert first
    assert second
    figures = replace(first, also=(*first.also, replace(second, also=())))
    strength = max(rose.change.strength, fell.change.strength)
    return replace(rose, change=replace(rose.change, figures=figures, strength=strength, retold=None))


def _in_the_same_rows(first: Change, second: Change, contrast: Contrast) -> bool:
    if not (first.marks and second.marks) or abs(_rise(first) - _rise(second)) > abs(_rise(first)) / 4:
        return False
    marks = [(first.marks(rows), second.marks(rows)) for rows in map(contrast.sample, (0, 1))]
    before, after = (np.mean([a, b, a & b], axis=1) for a, b in marks)
    rises = (after - before) * np.sign(_rise(first))
    return bool(rises[2] >= 0.75 * rises[:2].max())


def _null_together(first: Change, second: Change) -> Change:
    own, more = first.figures, second.figures
    assert own
    assert more
    before, after = min(own.before or 0, more.before or 0), min(own.after or 0, more.after or 0)
    figures = replace(own, before=before, after=after, and_rows=(*own.and_rows, *more.conditions), what="together")
    return replace(first, columns=tuple(sorted(first.columns + second.columns)), figures=figures, retold=None)


def _rivals(relations: Sequence[Suspect], changed: set[str]) -> Iterator[Suspect]:
    """A broken relation may have been noticed from the wrong end. Its other columns get a hearing too."""
    for suspect in relations:
        for rival in filter(None, suspect.change.rivals() if suspect.change.rivals else ()):
            is_likely = rival.columns[0] in changed or rival.clarity > 1
            if is_likely and rival.strength > suspect.change.strength / 3:
                yield Suspect(rival, suspect.pvalue)


def _accounts_for(earlier: Change, later: Change) -> bool:
    if later.cause is Scope.TABLE:
        return True
    same_column = earlier.columns[0] == later.columns[0]
    if later.cause is Scope.RELATION and not same_column and later.strength > 3 * earlier.strength:
        return False  # a faint change in a column need not account for a gross one in what it predicts
    involved = {*later.columns, *later.moved_by}
    if earlier.cause is Scope.RELATION:
        if later.cause is Scope.PAIR and not later.moved_by and not involved.isdisjoint(earlier.columns):
            return True
        return earlier.columns[0] in involved or set(later.columns[: 1 if later.moved_by else 2]) <= earlier.moved_by
    if _is_of_nulls(earlier) != _is_of_nulls(later) and later.strength > earlier.strength / 2:
        return False
    return not involved.isdisjoint(earlier.columns)


def _is_of_nulls(change: Change) -> bool:
    also = change.figures.also if change.figures else ()
    return change.kind is FindingKind.NULLS or any(each.rows and each.rows.is_null for each in also)


def _follows_from(earlier: list[Change], later: Change, contrast: Contrast) -> bool:
    """Whether a relation is as it was once the earlier faults are undone, or in the rows that they did not touch."""
    if later.cause is not Scope.RELATION or later.retold is None or not earlier:
        return False
    reference, batch = contrast.sample(0), contrast.sample(1)
    if (seen := later.retold(reference, batch)) is None:
        return False
    if marks := [change.marks for change in earlier if change.marks and change.kind in _IN_SOME_ROWS]:
        untouched = (rows.where(~np.any([each(rows) for each in marks], axis=0)) for rows in (reference, batch))
        if (left := later.retold(*untouched)) is None or left.strength < _faint(seen.strength):
            return True
    # A column that has gone wrong in many rows shifts even a relation in which it takes hardly any part.
    slight = {name for change in earlier for name in change.columns} - {*later.columns, *later.moved_by}
    moved = {change.columns[0] for change in earlier if change.kind is not FindingKind.NULLS}
    batch = _moved_back(batch, reference, moved - slight, contrast)
    left = later.retold(_held_fixed(reference, slight, contrast), _held_fixed(batch, slight, contrast))
    return left is None or left.strength < _faint(seen.strength)


def _faint(strength: float) -> float:
    return max(strength / 4, min(NOTABLE, strength / 2))


def _held_fixed(rows: Rows, names: set[str], contrast: Contrast) -> Rows:
    """Each of those columns at its commonest value."""
    bins, standard = list(rows.bins), dict(rows.standard)
    for index, variable in enumerate(contrast.variables):
        if variable.name in names:
            bins[index] = np.full_like(bins[index], commonest := variable.counts[:-1].argmax())
            if isinstance(variable, NumberVariable):
                standard[index] = np.full_like(standard[index], variable.bins.centres[commonest])
    return replace(rows, bins=bins, standard=standard)


def _moved_back(batch: Rows, reference: Rows, names: set[str], contrast: Contrast) -> Rows:
    """Each of those numbers gets the reference's value of the same rank, which undoes a shift or a change of unit."""
    bins, standard = list(batch.bins), dict(batch.standard)
    for index, variable in enumerate(contrast.variables):
        if variable.name in names and isinstance(variable, NumberVariable):
            old, known = reference.standard[index], np.flatnonzero(~np.isnan(standard[index]))
            if len(old := np.sort(old[~np.isnan(old)])) and len(known):
                values = standard[index] = standard[index].copy()
                ordered = np.sort(values[known])
                ranks = (ordered.searchsorted(values[known]) + ordered.searchsorted(values[known], "right")) / 2
                values[known] = old[(ranks * len(old) / len(known)).astype(int)]
                bins[index] = variable.bins(values)
    return replace(batch, bins=bins, standard=standard)


def _merged(earlier: Suspect, later: Suspect) -> Suspect:
    first, second = earlier.change, later.change
    if first.columns[0] != second.columns[0] or second.cause is not Scope.RELATION or first.kind is FindingKind.NULLS:
        return earlier
    # Of two accounts of one column, tell the one that says more.
    says_more = second.strength * second.clarity > first.strength * first.clarity * _PLAINLY_TOLD.get(first.kind, 1)
    told = second if says_more and not (first.figures and first.figures.factor) else first
    change = replace(told, strength=max(first.strength, second.strength), moved_by=first.moved_by | second.moved_by)
    return Suspect(change, min(earlier.pvalue or 1, later.pvalue or 1) if earlier.pvalue else None)
