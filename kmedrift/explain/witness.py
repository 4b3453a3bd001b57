"""The witness of a result, with one part for each finding, and the rows that herding picks to stand for it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kmedrift import wording
from kmedrift.errors import InputError
from kmedrift.explain.lenses import Binned, Lens, lenses_for
from kmedrift.explain.sample import Explanation, Subject, as_days, segment_columns
from kmedrift.features.encoding import Encoder
from kmedrift.features.views.scores import evaluate, scores_of
from kmedrift.kernels import Gaussian
from kmedrift.stats.herding import herd
from kmedrift.stats.threads import single_threaded_blas
from kmedrift.stats.witness import FeatureWitness
from kmedrift.tables.columns import (
    Column,
    Levels,
    Numbers,
    Table,
    Times,
    Vectors,
    as_levels,
    as_numbers,
    named_columns,
    only_nulls,
    read_column,
    row_count,
    take,
)
from kmedrift.tables.roles import natural_form

_DENSE_ROWS = 8192  # to fit on, and to score at once
_CANDIDATES = 1500
_NEARLY_ONE = 0.95


@dataclass(frozen=True, eq=False)
class Part:
    """One finding's witness. With a segment, the rows outside it have a witness of their own, often zero."""

    subject: Subject
    lens: Lens
    inside: Callable[[Table], np.ndarray]
    fitted: tuple[FeatureWitness, FeatureWitness]  # outside and inside

    @classmethod
    def fit(cls, subject: Subject, lens: Lens, samples: list[Table], rng: np.random.Generator) -> Part:
        inside = _segment(subject, samples[1])
        if isinstance(lens, Binned):
            features, cells = lens.features, [lens.bins(sample) for sample in samples]
        else:
            samples = [take(sample, rng.permutation(row_count(sample))[:_DENSE_ROWS]) for sample in samples]
            features = np.hstack([lens.features(sample) for sample in samples])
            cells = np.split(np.arange(features.shape[1]), [row_count(samples[0])])

        def witness(within: bool) -> FeatureWitness:
            chosen = (each[inside(sample) == within] for each, sample in zip(cells, samples, strict=True))
            counts = [np.bincount(each, minlength=features.shape[1]).astype("float64") for each in chosen]
            return FeatureWitness.fit(features, *counts, differs=within)

        return cls(subject, lens, inside, (witness(False), witness(True)))

    def __call__(self, table: Table) -> np.ndarray:
        inside = self.inside(table).astype(int)
        if isinstance(self.lens, Binned):
            return np.stack([witness(self.lens.features) for witness in self.fitted])[inside, self.lens.bins(table)]
        scores = np.empty((2, len(inside)))
        for start in range(0, len(inside), _DENSE_ROWS):
            span = slice(start, start + _DENSE_ROWS)
            features = self.lens.features({name: column.take(span) for name, column in table.items()})
            scores[:, span] = [witness(features) for witness in self.fitted]
        return scores[inside, np.arange(len(inside))]


@dataclass(frozen=True, eq=False)
class Witness:
    parts: tuple[Part, ...]
    like: Table  # no rows, only each column's kind
    dates: frozenset[str]

    @classmethod
    def fit(cls, explanation: Explanation) -> Witness:
        samples, rng = [explanation.reference, explanation.batch], np.random.default_rng(0)

        def part(subject: Subject) -> Part:
            candidates = [Part.fit(subject, lens, samples, rng) for lens in lenses_for(subject, samples, rng)]
            return max(candidates, key=_merit)

        with single_threaded_blas():
            return cls(tuple(map(part, explanation.subjects)), take(samples[1], np.arange(0)), explanation.dates)

    def by_finding(self, table: Table) -> np.ndarray:
        """Findings by rows, from -1 (only the reference has such rows) through 0 to 1 (only the batch has)."""
        with single_threaded_blas():
            return _squashed(np.stack([part(table) for part in self.parts]))

    def read(self, frame: pd.DataFrame) -> Table:
        """The columns that the witness needs, in the forms that it was fitted on."""
        columns = named_columns(frame, "table")
        if absent := [name for name in self.like if name not in columns]:
            raise InputError(f"the rows to score lack {wording.listed(absent)}, which the witness reads")
        valued = {name for part in self.parts if part.subject.finding.kind != "nulls" for name in part.subject.columns}
        valued |= {name for part in self.parts for name in segment_columns(part.subject.finding, self.like)}
        return {name: self._read(name, read_column(columns[name]), name in valued) for name in self.like}

    def _read(self, name: str, column: Column, values_matter: bool) -> Column:
        like = self.like[name]
        if not values_matter:
            return only_nulls(column)
        if isinstance(like, Levels):
            return as_levels(column)
        if name in self.dates and isinstance(times := natural_form(column), Times):
            return as_days(times)
        if isinstance(like, Numbers) and isinstance(column, Numbers | Levels):
            return column if isinstance(column, Numbers) else as_numbers(column)[0]
        if isinstance(like, Vectors) and column.missing().all():
            return Vectors(np.full((len(column), like.values.shape[1]), np.nan, "float32"))
        if isinstance(like, Vectors) and isinstance(column, Vectors) and column.values.shape[1] == like.values.shape[1]:
            return column
        raise InputError(f"column {name!r} of the rows to score is of another kind than the one that was tested")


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
    values = evaluate(scores_of(encoder.variables), encoder.encode(encoder.prepare(candidates), np.arange(len(rows))))
    causes = np.equal.outer(np.arange(len(by_finding)), by_finding[:, rows].argmax(axis=0))
    points = pd.DataFrame(np.vstack([values / np.sqrt(max(len(values), 1)), 2 * causes]).T)
    return rows[herd(Gaussian(1.0).bind(points), weights[rows], count)]


def _segment(subject: Subject, sample: Table) -> Callable[[Table], np.ndarray]:
    text, names = f", {subject.finding.segment}, ", segment_columns(subject.finding, sample)

    def has_level(name: str, levels: Levels) -> np.ndarray:
        named = np.array([f", {name} = {wording.short(label)}, " in text for label in levels.labels], bool)
        return levels.spread(named, f", {name} is null, " in text)

    def inside(table: Table) -> np.ndarray:
        return np.all([np.ones(row_count(table), bool), *(has_level(n, as_levels(table[n])) for n in names)], axis=0)

    # The sample holds no values of an identifier or a calendar column, and so cannot tell such a segment's rows.
    names = names if inside(sample).any() else []
    return inside


def _merit(part: Part) -> float:
    """Of lenses that see about as much, the one in which the finding is told: the column's own values, or units."""
    lens, is_alone = part.lens, len(part.subject.finding.columns) == 1
    is_as_told = isinstance(lens, Binned) and (not lens.predictors if is_alone else lens.implied is not None)
    return part.fitted[1].strength * (1.5 if is_as_told else 1)


def _squashed(scores: np.ndarray) -> np.ndarray:
    """A linear fit may overshoot. This bends it to stay within (-1, 1), and keeps the rows' order."""
    beyond = np.maximum(np.abs(scores) - _NEARLY_ONE, 0)
    return np.clip(scores, -_NEARLY_ONE, _NEARLY_ONE) + np.sign(scores) * 0.049 * beyond / (0.049 + beyond)
