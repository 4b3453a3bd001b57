"""Views of the form of text, identifiers and timestamps: each aspect of a cell, such as its length or its shape."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from kmedrift import wording
from kmedrift.features.encoding import Rows
from kmedrift.features.variables import LevelVariable, NumberVariable, Variable
from kmedrift.features.views import describe
from kmedrift.features.views.base import (
    Binned,
    Change,
    Contrast,
    Family,
    Form,
    Lens,
    Scope,
    Story,
    ViewAspect,
    ViewSet,
    even,
)
from kmedrift.features.views.histogram import OrderedAspects, countable, witness_features
from kmedrift.features.views.marginal import effect_of, explain_values
from kmedrift.features.views.pooled import Pooled
from kmedrift.stats.deviance import deviance
from kmedrift.stats.effect import Effect, Sides
from kmedrift.tables import text
from kmedrift.tables.aspects import Aspect
from kmedrift.tables.forms.calendars import AGREEMENT
from kmedrift.tables.forms.identifiers import PLACEHOLDER
from kmedrift.tables.forms.timestamps import LAG
from kmedrift.verdicts import Condition, Figures, Finding, FindingKind, KernelChoice

# An aspect that is the same in every row has no view, so on a sound table most of these take no weight.
_FLAW = ViewAspect("flaw", Form.CELL, 1.0, rising=0.95)
_KIND = ViewAspect("form", Form.CELL, 0.8, rising=0.8)
_ORDERED = OrderedAspects(
    ViewAspect("form location", Form.SCORE, 0.3),
    ViewAspect("form spread", Form.SCORE, 0.1),
    ViewAspect("form tail", Form.CELL, 0.3, rising=0.97),  # a fault fills a tail, and hardly ever empties one
)
_HOURS = ViewAspect("time of day", Form.KERNEL, 0.3)
_WAVES = np.arange(1, 7)
# One fault shows in several aspects. Of those that see about as much, the plainest tells it.
_CLARITY = {PLACEHOLDER: 2.0, Aspect.FLAW: 1.8, Aspect.PRECISION: 1.6, Aspect.CASE: 1.4, Aspect.LENGTH: 1.1}
_PHRASES = {
    PLACEHOLDER: "the placeholder {}",
    Aspect.SHAPE: "values of the shape {}",
    Aspect.CASE: "values with {}",
    Aspect.LENGTH: "values of {}",
    Aspect.DIGITS: "values of {}",
    Aspect.PRECISION: "times in {}",
    Aspect.CHARACTERS: "values whose kinds of character are {}",
    Aspect.FLAW: "values that are {}",
}
_WHOLE_PHRASES = {
    "midnight": "times at exactly midnight",
    "placeholder": "placeholders",
    "ends in 000": "values that end in 000",
    "not a number": "values that are not numbers",
}


@dataclass(frozen=True, eq=False)
class FormViews(Family):
    variables: dict[int, Variable]

    @classmethod
    def fit(cls, pooled: Pooled) -> Iterator[Self]:
        if forms := {index: variable for index, variable in enumerate(pooled.variables) if variable.is_form}:
            yield cls(forms)

    def sums(self, rows: Rows) -> list[np.ndarray]:
        return [rows.histogram(rows.bins[index], len(each.counts)) for index, each in self.variables.items()]

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        for (index, variable), counts in zip(self.variables.items(), sums, strict=True):
            subject, totals = (variable.name,), counts[:-1].sum(axis=1)
            explain = partial(self._explain, index, counts)
            if np.count_nonzero(totals) < 2:
                continue
            if isinstance(variable, LevelVariable):
                cells = countable(totals)
                cells[totals.argmax()] &= np.count_nonzero(totals) > 2  # of two, one says it all
                aspect = _FLAW if _is_flaw(variable) else _KIND
                if cells.any():
                    yield ViewSet(aspect, subject, counts[:-1][cells], even(int(cells.sum())), explain)
            elif variable.aspect == Aspect.TIME_OF_DAY:
                weights = np.tile(1 / _WAVES, 2)[None].astype("float32")
                yield ViewSet(_HOURS, subject, _waves(variable, totals) @ counts[:-1], even(1), explain, weights)
            else:
                yield from _ORDERED.views(subject, counts[:-1], explain)

    def effects(self, sums: list[np.ndarray], sides: Sides) -> Iterator[Effect]:
        for variable, counts in zip(self.variables.values(), sums, strict=True):
            is_hour = variable.aspect == Aspect.TIME_OF_DAY
            yield _effect_in_window(counts, sides) if is_hour else effect_of(variable, counts, sides)

    def kernels(self) -> Iterator[KernelChoice]:
        for name in dict.fromkeys(each.name for each in self.variables.values()):
            own = [str(each.aspect) for each in self.variables.values() if each.name == name]
            yield KernelChoice("form", (name,), None, f"pooled histograms of {wording.listed(own, len(own))}")

    @staticmethod
    def lenses(finding: Finding, pooled: Pooled) -> Iterator[Lens]:
        told = finding.figures and (finding.figures.rows or finding.figures).aspect
        for index, variable in enumerate(pooled.variables):
            if variable.is_form and (variable.name, variable.aspect) == (finding.columns[0], told):
                yield Binned(partial(_own_bins, index), witness_features(variable))

    def _explain(self, index: int, counts: np.ndarray, _: int, contrast: Contrast) -> Change | None:
        variable = self.variables[index]
        if variable.aspect == Aspect.TIME_OF_DAY:
            reference, batch = (np.append(side[:-1], 0) for side in contrast.sides.totals(counts))
            if (story := describe.of_values(reference, batch, variable)) is None:
                return None
            effect = _effect_in_window(counts, contrast.sides)
            return Change((variable.name,), FindingKind.FORM, story.figures, Scope.COLUMN, story.strength, effect)
        change = explain_values(index, counts, 0, contrast, _story)
        clocks = (
            each.name for each in self.variables.values() if variable.aspect in (LAG + each.name, AGREEMENT + each.name)
        )
        return change and replace(change, clarity=_CLARITY.get(variable.aspect or "", 1.0), moved_by=frozenset(clocks))


def _own_bins(index: int, rows: Rows) -> np.ndarray:
    return rows.bins[index]


def _is_flaw(variable: LevelVariable) -> bool:
    return text.SOUND in variable.labels


def _waves(variable: NumberVariable, totals: np.ndarray) -> np.ndarray:
    """Features by bins, centred so that it does not matter how many of a block's rows are in the window."""
    angles = np.outer(_WAVES, 2 * np.pi * variable.centres / 86_400)
    waves = np.vstack([np.cos(angles), np.sin(angles)])
    return waves - (waves @ totals / totals.sum())[:, None]


def _effect_in_window(counts: np.ndarray, sides: Sides) -> Effect:
    return Sides(counts[:-1].sum(axis=0), sides.in_batch).effect(counts[:-1])


def _story(reference: np.ndarray, batch: np.ndarray, variable: Variable) -> Story | None:
    story = describe.of_values(reference, batch, variable)
    if story is None or not isinstance(variable, LevelVariable):
        return story and replace(story, kind=FindingKind.FORM)
    # What came says more than what went, unless that is a flaw which was mended.
    strengths = deviance(reference[:-1], batch[:-1], reference[:-1].sum(), batch[:-1].sum())
    rose = batch[:-1] * reference[:-1].sum() > reference[:-1] * batch[:-1].sum()
    is_sound = np.append(variable.labels == text.SOUND, False)
    at = int((strengths * np.where(rose, 1, 0.3) * ~is_sound).argmax())
    bins = np.arange(len(batch)) == at
    return Story(
        FindingKind.FORM,
        _worded(describe.share(reference, batch, bins, variable.level(at)), variable),
        story.strength,
        bins,
    )


def _worded(figures: Figures, variable: Variable) -> Figures:
    aspect = variable.aspect or ""
    if not isinstance(rows := figures.rows, Condition):
        return replace(figures, what=f"values of a rare {aspect}", aspect=aspect)
    if aspect.startswith(AGREEMENT):
        return replace(figures, what=f"values that disagree with {aspect.removeprefix(AGREEMENT)}")
    label = str(rows.equals)
    whole = _WHOLE_PHRASES.get(label) if aspect in (Aspect.FLAW, Aspect.PRECISION) else None
    return replace(figures, what=whole or _PHRASES[aspect].format(wording.short(label)))
