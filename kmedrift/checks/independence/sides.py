"""One side of an independence test: the features of all its columns, and every kernel on them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kmedrift.checks.independence import bases
from kmedrift.checks.independence.bases import Basis, Weighting
from kmedrift.stats.pairings import Features
from kmedrift.stats.threads import thread_map
from kmedrift.tables.columns import Column, Levels, Numbers, Table, Times, Vectors
from kmedrift.verdicts import KernelChoice

_DEGREES = (20, 16, 12, 10, 8, 6, 4, 3)
_BUDGET = 200_000  # for x features times y features times the degree
_TOGETHER_PRIOR = 0.45  # the share of the test for a side's columns together; on their own they have the rest
_THREADED_ROWS = 50_000


@dataclass(frozen=True)
class ColumnSet:
    """What a finding can name: one column, or all of a side's columns together."""

    columns: tuple[str, ...]
    features: slice
    kernels: slice
    is_joint: bool


@dataclass(frozen=True)
class Side:
    """`weights` has a row for each kernel and `effects` one for each part; both have a column for each feature."""

    features: Features
    aspects: list[str]
    parts: list[ColumnSet]
    choices: list[KernelChoice]
    weights: np.ndarray
    priors: np.ndarray
    effects: np.ndarray


class _Member(NamedTuple):
    """A part, before the side is put together."""

    columns: tuple[str, ...]
    basis: Basis
    start: int  # the first feature that its kernels weigh
    share: float  # of the test
    is_joint: bool = False


def degree_for(x: Table, y: Table, n: int) -> int:
    """As many cosines for a number as the rows support and the budget allows. Every basis's width follows from it."""
    for degree in _DEGREES:
        if degree <= max(np.sqrt(n), 4) and _width(x, degree) * _width(y, degree) * degree <= _BUDGET:
            return degree
    return 2


def _width(table: Table, degree: int) -> int:
    def own(column: Column) -> int:
        if isinstance(column, Levels):
            return min(len(column.labels), bases.LEVEL_WIDTH * degree)
        if isinstance(column, Vectors):
            return min(column.values.shape[1], bases.VECTOR_WIDTH * degree)
        return degree + bases.EXTRA_WIDTH

    return sum(map(own, table.values())) + bases.JOINT_WIDTH * degree * _is_multivariate(table)


def _is_multivariate(table: Table) -> bool:
    return len(table) > 1 or any(isinstance(column, Vectors) for column in table.values())


def fit_side(table: Table, n: int, degree: int, rng: np.random.Generator) -> Side | None:
    """None if no column varies. Columns that do not are in none of the side's parts."""
    tasks = zip(table, table.values(), rng.spawn(len(table)), strict=True)
    fitted = thread_map(lambda task: _basis(*task, degree), tasks, worthwhile=n > _THREADED_ROWS)
    own = {name: basis for name, basis in zip(table, fitted, strict=True) if basis}
    if not own:
        return None
    singles = list(own.values())
    if not _is_multivariate({name: table[name] for name in own}):
        return _assemble(singles[0].features, [_Member(tuple(own), singles[0], 0, 1.0)], singles, n)

    linear = np.concatenate([basis.linear for basis in singles])
    axes = np.flatnonzero(linear > 1e-4 * linear.max())  # the others would only cost time
    lengths = np.sqrt(linear[axes]).astype(np.float32)
    starts = np.cumsum([0, *(len(basis.aspects) for basis in singles)])

    def fill(rows: np.ndarray, spare: int) -> tuple[np.ndarray, np.ndarray]:
        values = np.empty((len(rows), len(linear) + spare), dtype=np.float32)
        for start, stop, basis in zip(starts, starts[1:], singles, strict=False):
            values[:, start:stop] = basis.features(rows)
        return values, values.take(axes, axis=1) * lengths

    joint = bases.joint_basis(tuple(own), fill(bases.sample_of(n, bases.SAMPLE_ROWS, rng), 0)[1], degree, rng)

    def features(rows: np.ndarray) -> np.ndarray:
        values, coordinates = fill(rows, len(joint.aspects))
        values[:, len(linear) :] = joint.features(coordinates)
        return values

    share = (1 - _TOGETHER_PRIOR) / len(own)
    members = [_Member((name,), basis, start, share) for (name, basis), start in zip(own.items(), starts, strict=False)]
    members.append(_Member(tuple(own), _together(tuple(own), singles, joint), 0, _TOGETHER_PRIOR, is_joint=True))
    return _assemble(features, members, [*singles, joint], n)


def left_out_of(table: Table, side: Side | None) -> dict[str, str]:
    tested = side.parts[-1].columns if side else ()
    return {name: "it is constant, or no level in it repeats" for name in table if name not in tested}


def _basis(name: str, column: Column, rng: np.random.Generator, degree: int) -> Basis | None:
    if isinstance(column, Levels):
        return bases.level_basis(name, column, degree, rng)
    if isinstance(column, Vectors):
        return bases.vector_basis(name, column, degree, rng)
    if isinstance(column, Times):
        column = Numbers(np.where(column.missing(), np.nan, column.values.asi8))
    assert isinstance(column, Numbers)
    return bases.number_basis(name, column, degree, rng)


def _together(names: tuple[str, ...], singles: list[Basis], joint: Basis) -> Basis:
    """The joint kernels, and sums of the columns' own for weak dependence that is spread over many of them."""
    before, after = np.zeros(sum(len(basis.aspects) for basis in singles)), np.zeros(len(joint.aspects))
    kernels = [
        Weighting(kernel.choice, np.append(before, kernel.weights), kernel.prior / len(joint.kernels))
        for kernel in joint.kernels
    ]
    if len(singles) > 1:
        for family, prior, weights in (
            ("sum of linear", 1.0, [basis.linear for basis in singles]),
            ("sum of smooth", 0.3, [basis.effect / basis.effect.max() for basis in singles]),
        ):
            choice = KernelChoice(family, names, None, "fixed")
            kernels.append(Weighting(choice, np.concatenate([*weights, after]), prior))
    return replace(joint, kernels=kernels, effect=np.append(before, joint.effect))


def _assemble(features: Features, members: list[_Member], every: list[Basis], n: int) -> Side:
    aspects = [aspect for basis in every for aspect in basis.aspects]
    weights = np.zeros((sum(len(member.basis.kernels) for member in members), len(aspects)), dtype=np.float32)
    effects = np.zeros((len(members), len(aspects)), dtype=np.float32)
    parts: list[ColumnSet] = []
    choices: list[KernelChoice] = []
    priors: list[float] = []
    for columns, basis, start, share, is_joint in members:
        own_features = slice(start, start + len(basis.effect))
        own_kernels = slice(len(choices), len(choices) + len(basis.kernels))
        part = ColumnSet(columns, own_features, own_kernels, is_joint)
        weights[part.kernels, part.features] = [kernel.weights for kernel in basis.kernels]
        effects[len(parts), part.features] = basis.effect
        total = sum(kernel.prior for kernel in basis.kernels)
        priors += [share * kernel.prior / total for kernel in basis.kernels]
        choices += [kernel.choice for kernel in basis.kernels]
        parts.append(part)
    # Two rare features make a huge score from one chance coincidence. These weights bring that down to a small one.
    kurtosis = np.concatenate([basis.kurtosis for basis in every])
    weights *= np.minimum(1, 1.5 * np.sqrt(n) / np.maximum(kurtosis, 1))
    return Side(features, aspects, parts, choices, weights, np.array(priors), effects)
