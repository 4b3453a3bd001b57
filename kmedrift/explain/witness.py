"""The witness of a result, with one part for each finding, and the rows that herding picks to stand for it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kmedrift import wording
from kmedrift.errors import InputError
from kmedrift.explain.lenses import Lenses
from kmedrift.explain.sample import Explanation, Subject, as_days, as_explained
from kmedrift.features.conditions import can_pick, meeting
from kmedrift.features.encoding import Encoder, Rows
from kmedrift.features.views.base import Binned, Lens
from kmedrift.features.views.scores import evaluate, scores_of
from kmedrift.kernels import Gaussian
from kmedrift.stats.herding import herd
from kmedrift.stats.threads import single_threaded_blas
from kmedrift.stats.witness import FeatureWitness
from kmedrift.tables.columns import (
    Column,
    Numbers,
    Table,
    Times,
    only_nulls,
    take,
)
from kmedrift.tables.forms import Plan
from kmedrift.tables.schema import Schema
from kmedrift.verdicts import Condition, FindingKind

_DENSE_ROWS = 8192  # to fit on, and to score at once
_CANDIDATES = 1500
_NEARLY_ONE = 0.95


@dataclass(frozen=True, eq=False)
class FindingWitness:
    """One finding's witness. With a segment, the rows outside it have a witness of their own, often zero."""

    subject: Subject
    encode: Callable[[Table], Rows]
    lens: Lens
    within: tuple[Condition, ...]
    fitted: tuple[FeatureWitness, FeatureWitness]  # outside and inside

    @classmethod
    def fit(cls, subject: Subject, samples: list[Table], rng: np.random.Generator) -> FindingWitness:
        within, lenses = subject.finding.within, Lenses.fit(subject, samples, rng)
        # The sample holds no values of an identifier or a calendar column, and so cannot tell such a segment's rows.
        within = within if can_pick(samples[1], within) and meeting(samples[1], within).any() else ()
        encoded, insides = list(map(lenses.encode, samples)), [meeting(sample, within) for sample in samples]

        def through(lens: Lens) -> FindingWitness:
            if isinstance(lens, Binned):
                features, cells, inside = lens.features, [lens.bins(rows) for rows in encoded], insides
            else:
                some = [np.sort(rng.permutation(len(rows))[:_DENSE_ROWS]) for rows in encoded]
                features = np.hstack([lens.features(rows.take(at)) for rows, at in zip(encoded, some, strict=True)])
                cells = np.split(np.arange(features.shape[1]), [len(some[0])])
                inside = [side[at] for side, at in zip(insides, some, strict=True)]

            def witness(is_inside: bool) -> FeatureWitness:
                chosen = (each[side == is_inside] for each, side in zip(cells, inside, strict=True))
                counts = [np.bincount(each, minlength=features.shape[1]).astype("float64") for each in chosen]
                return FeatureWitness.fit(features, *counts, differs=is_inside)

            return cls(subject, lenses.encode, lens, within, (witness(False), witness(True)))

        return max(map(through, lenses.candidates), key=_merit)

    def __call__(self, table: Table) -> np.ndarray:
        inside, rows = meeting(table, self.within).astype(int), self.encode(table)
        if isinstance(self.lens, Binned):
            return np.stack([witness(self.lens.features) for witness in self.fitted])[inside, self.lens.bins(rows)]
        scores = np.empty((2, len(inside)))
        for start in range(0, len(inside), _DENSE_ROWS):
            span = np.arange(start, min(start + _DENSE_ROWS, len(inside)))
            features = self.lens.features(rows.take(span))
            scores[:, span] = [witness(features) for witness in self.fitted]
        return scores[inside, np.arange(len(inside))]


@dataclass(frozen=True, eq=False)
class Witness:
    parts: tuple[FindingWitness, ...]
    like: Table  # no rows, only each column's kind
    schema: Schema
    plans: Mapping[str, Plan]
    coding: Callable[[Table], Table] | None

    @classmethod
    def fit(cls, explanation: Explanation) -> Witness:
        samples, rng = [explanation.reference, explanation.batch], np.random.default_rng(0)
        with single_threaded_blas():
            parts = tuple(FindingWitness.fit(subject, samples, rng) for subject in explanation.subjects)
        return cls(parts, take(samples[1], np.arange(0)), explanation.schema, explanation.plans, explanation.coding)

    def by_finding(self, table: Table) -> np.ndarray:
        """Findings by rows, from -1 (only the reference has such rows) through 0 to 1 (only the batch has)."""
        with single_threaded_blas():
            return _squashed(np.stack([part(table) for part in self.parts]))

    def read(self, frame: pd.DataFrame) -> Table:
        """The columns that the witness needs, in the forms that it was fitted on."""
        table = self.schema.read(frame)
        if absent := [name for name in self.schema.fields if name not in table]:
            raise InputError(f"the rows to score lack {wording.listed(absent)}, which the witness reads")
        subjects = [part.subject for part in self.parts]
        valued = {name for each in subjects if each.finding.kind is not FindingKind.NULLS for name in each.columns}
        valued |= {each.column for part in self.parts for each in part.within}
        for name in valued & {each.columns[0] for each in self.schema.mismatches(frame)}:
            if table[name].missing().all():
                raise InputError(
                    f"column {name!r} of the rows to score is of another kind than the one that was tested"
                )
        table |= {name: as_explained(plan(table[name], table)) for name, plan in self.plans.items()}
        table = table if self.coding is None else self.coding(table)
        return {
            name: self._as_tested(table[name], self.like[name]) if name in valued else only_nulls(table[name])
            for name in self.like
        }

    @staticmethod
    def _as_tested(column: Column, like: Column) -> Column:
        if isinstance(column, Times) and isinstance(like, Numbers) and like.unit == wording.DATE:
            return as_days(column)
        return column if type(column) is type(like) else only_nulls(column)


def combined(by_finding: np.ndarray) -> np.ndarray:
    """One score a row. Findings are separate faults, so their log density ratios add up."""
    return np.tanh(np.arctanh(by_finding).sum(axis=0))


def standing_for_drift(table: Table, by_finding: np.ndarray, count: int) -> np.ndarray:
    """Positions of rows that stand for what the batch has in excess. Every finding with such rows weighs the same."""
    rng = np.random.default_rng(0)
    weights = np.zeros(by_finding.shape[1])
    for scores in by_finding[by_finding.max(axis=1, initial=0) > 0]:
        # A row of a kind that the reference also has may be sound, so only the surest are candidates.
        surest = np.flatnonzero(scores >= 0.7 * np.sort(scores[scores > 0])[-count:][0])
        surest = rng.permutation(surest)[: max(_CANDIDATES // len(by_finding), count)]
        weights[surest] += scores[surest] / scores[surest].sum()
    rows = np.flatnonzero(weights)
    if not len(rows):
        return rows
    candidates = take(table, rows)
    encoder = Encoder.fit([candidates])
    values = evaluate(scores_of(encoder.variables), encoder.rows_of(candidates))
    causes = np.equal.outer(np.arange(len(by_finding)), by_finding[:, rows].argmax(axis=0))
    points = pd.DataFrame(np.vstack([values / np.sqrt(max(len(values), 1)), 2 * causes]).T)
    return rows[herd(Gaussian(1.0).bind(points), weights[rows], count)]


def _merit(part: FindingWitness) -> float:
    """Of lenses that see about as much, the one in which the finding is told: the column's own values, or units."""
    lens, is_alone = part.lens, len(part.subject.finding.columns) == 1
    is_as_told = isinstance(lens, Binned) and (not lens.predictors if is_alone else lens.implied is not None)
    return part.fitted[1].strength * (1.5 if is_as_told else 1)


def _squashed(scores: np.ndarray) -> np.ndarray:
    """A linear fit may overshoot. This bends it to stay within (-1, 1), and keeps the rows' order."""
    beyond = np.maximum(np.abs(scores) - _NEARLY_ONE, 0)
    return np.clip(scores, -_NEARLY_ONE, _NEARLY_ONE) + np.sign(scores) * 0.049 * beyond / (0.049 + beyond)
