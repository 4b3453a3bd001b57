"""For each kind of finding, the features of the view that saw it, fitted again on the result's sample."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kmedrift.explain.sample import Subject
from kmedrift.features.additive import AdditiveModel
from kmedrift.features.encoding import Encoder, Rows
from kmedrift.features.variables import LevelVariable, NumberVariable, Variable, mid_ranks, normal_scores, rank_cosines
from kmedrift.features.views.histogram import tail_cells
from kmedrift.features.views.joint import squared_distances
from kmedrift.features.views.scores import evaluate, scores_of
from kmedrift.features.views.vector import VectorViews
from kmedrift.tables.columns import Numbers, Table, stack

_MODEL_ROWS = 8192
_LANDMARKS = 96
_MOST_TO_MULTIPLY = 24
_MOST_LEVELS = 300
_VECTOR_AXES = 128
_CLUSTER_ROWS = 2048


@dataclass(frozen=True, eq=False)
class Binned:
    """Features of the bins of one scalar, so that any number of rows is cheap."""

    bins: Callable[[Table], np.ndarray]
    features: np.ndarray  # features by bins
    implied: Callable[[Table], np.ndarray] | None = None  # for a relation: the column as the others predict it
    predictors: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Dense:
    features: Callable[[Table], np.ndarray]  # features by rows


Lens = Binned | Dense


def lenses_for(subject: Subject, samples: list[Table], rng: np.random.Generator) -> list[Lens]:
    """The candidates, of which the witness keeps the one that differs most between the sides."""
    names = subject.columns
    if subject.finding.kind == "nulls":
        return [_null_patterns(names[:10])]
    samples = [{name: sample[name] for name in names} for sample in samples]
    encoder = Encoder.fit(samples)

    def encode(table: Table) -> Rows:
        prepared = encoder.prepare({name: table[name] for name in names})
        return encoder.encode(prepared, np.arange(len(prepared)))

    alone: list[Lens] = []
    if len(subject.finding.columns) == 1 and names[0] not in encoder.axes:
        alone.append(Binned(lambda table: encode(table).bins[0], _bin_features(encoder.variables[0])))
    if len(encoder.variables) == 1:
        return alone
    pooled = encoder.prepare({name: stack([sample[name] for sample in samples]) for name in names})
    some = encoder.encode(pooled, rng.permutation(len(pooled))[:_MODEL_ROWS])
    if len(names) == 1:
        return [_of_vectors(names[0], encoder, encode, some)]
    if alone:
        return [*alone, *_residuals(names[0], encoder, encode, some, samples)]
    is_relation = subject.finding.kind == "relation"
    lenses = _residuals(names[0], encoder, encode, some, samples) if is_relation else []
    if any(isinstance(variable, LevelVariable) for variable in encoder.variables[:2]) and (
        is_relation or len(names) == 2
    ):
        lenses.append(_combinations(encoder.variables[:2], encode, some))
    return lenses if is_relation and lenses else [*lenses, _joint(encoder, encode, some)]


def _null_patterns(names: tuple[str, ...]) -> Binned:
    def patterns(table: Table) -> np.ndarray:
        return np.sum([table[name].missing() * (1 << bit) for bit, name in enumerate(names)], axis=0)

    is_null = np.arange(1 << len(names)) >> np.arange(len(names))[:, None] & 1
    return Binned(patterns, np.vstack([is_null, is_null.all(axis=0), is_null.any(axis=0)]).astype("float64"))


def _bin_features(variable: Variable) -> np.ndarray:
    """Single levels; or location, spread, waves, tails and ranges. Nulls are a finding of their own."""
    counts = variable.counts[:-1]
    if isinstance(variable, LevelVariable):
        features = np.eye(len(counts))[np.argsort(-counts)[:_MOST_LEVELS]]
        features = np.vstack([features, 1 - features.sum(axis=0)])
    elif counts.any():
        cells = [tail_cells(counts), *_ranges(variable.bins.is_atom)]
        features = np.vstack([normal_scores(counts), rank_cosines(counts, 12), *cells])
    else:
        features = np.zeros((1, len(counts)))
    return np.column_stack([features, features @ counts / max(counts.sum(), 1)])


def _ranges(is_atom: np.ndarray) -> list[np.ndarray]:
    """Each frequent value; all other values together; and runs of these, each half over the one before."""
    others, position = np.flatnonzero(~is_atom), np.arange(len(is_atom))
    runs = [others[start : start + size] for size in (2, 8) for start in range(0, len(others), size // 2)]
    return [np.isin(position, cells) for cells in (*np.flatnonzero(is_atom), others, *runs)]


def _residuals(
    name: str, encoder: Encoder, encode: Callable[[Table], Rows], some: Rows, samples: list[Table]
) -> list[Lens]:
    variables = encoder.variables
    varying = [index for index, variable in enumerate(variables) if np.count_nonzero(variable.counts[:-1]) > 1]
    model = AdditiveModel.fit(variables, varying, some)
    if model is None:
        return []

    def lens(position: int) -> Binned:
        target = model.targets[position]
        variable = variables[target.index]

        def residuals(table: Table) -> np.ndarray:
            return np.round(model.residuals(encode(table))[position], 3)  # an exact relation leaves only rounding

        def implied(table: Table) -> np.ndarray:
            assert isinstance(variable, NumberVariable)
            rows = encode(table)
            value = variable.bounded(rows.standard[target.index]).astype("float64") * variable.scale + variable.centre
            return value - model.residuals(rows)[position].astype("float64") * target.unit

        scalar = NumberVariable.fit(name, [Numbers(residuals(sample)) for sample in samples])
        return Binned(
            lambda table: scalar.bins(scalar.standardise(residuals(table))),
            _bin_features(scalar),
            implied if target.unit is not None and isinstance(samples[0][name], Numbers) else None,
            tuple(dict.fromkeys(variables[index].name for index in target.parents)),
        )

    return [lens(position) for position, target in enumerate(model.targets) if variables[target.index].name == name]


def _combinations(pair: list[Variable], encode: Callable[[Table], Rows], some: Rows) -> Binned:
    """Each frequent combination of a level with another level, or with an eighth of a number's range."""
    coarse = [
        np.arange(len(each.counts)) if isinstance(each, LevelVariable) else (8 * mid_ranks(each.counts)).astype(int)
        for each in pair
    ]

    def codes(rows: Rows) -> np.ndarray:
        return coarse[0][rows.bins[0]] * (coarse[1].max() + 1) + coarse[1][rows.bins[1]]

    distinct, counts = np.unique(codes(some), return_counts=True)
    frequent = pd.Index(distinct[np.argsort(-counts, kind="stable")[: min(_MOST_LEVELS, (counts > 3).sum())]])
    return Binned(lambda table: frequent.get_indexer(codes(encode(table))) + 1, np.eye(len(frequent) + 1))


def _joint(encoder: Encoder, encode: Callable[[Table], Rows], some: Rows) -> Dense:
    """Each column's scores and nulls, the scores' products, and Gaussian bumps of two widths around random rows."""
    scores = scores_of(encoder.variables)
    first = [position for position, score in enumerate(scores) if score.order == 1]
    factors = np.array(first[:_MOST_TO_MULTIPLY] if len(scores) > 8 else range(len(scores)), int)
    left, right = (factors[side] for side in np.triu_indices(len(factors), 1))
    landmarks = evaluate(scores, some)[first, :_LANDMARKS]
    apart = squared_distances(landmarks, landmarks)
    widths = np.quantile(apart[apart > 1e-3], (0.02, 0.2)) if (apart > 1e-3).any() else np.zeros(0)

    def features(table: Table) -> np.ndarray:
        rows = encode(table)
        values = evaluate(scores, rows)
        distances = squared_distances(landmarks, values[first])
        nulls = [bins == len(each.counts) - 1 for bins, each in zip(rows.bins, encoder.variables, strict=True)]
        return np.vstack([values, values[left] * values[right], *nulls, *(np.exp(-distances / w) for w in widths)])

    return Dense(features)


def _of_vectors(name: str, encoder: Encoder, encode: Callable[[Table], Rows], some: Rows) -> Dense:
    """A vector's position on the main axes, the clusters that it joins, and whether it is in a tail of some measure."""
    axes = encoder.axes[name]
    views = VectorViews.fit(name, axes, some.head(_CLUSTER_ROWS))
    tails = [np.pad(tail_cells(each.counts[:-1])[::3], ((0, 0), (0, 1))) for each in encoder.variables]

    def features(table: Table) -> np.ndarray:
        rows = encode(table)
        offsets, _ = axes.centred(rows.vectors[name])
        clusters = [np.equal.outer(range(len(each)), (each @ offsets.T).argmax(axis=0)) for each in views.directions]
        in_tails = [cells[:, bins] for cells, bins in zip(tails, rows.bins, strict=True)]
        return np.vstack([axes.axes[:_VECTOR_AXES] @ offsets.T / np.sqrt(axes.variances[0]), *clusters, *in_tails])

    return Dense(features)
