"""Identifiers that tie rows together, as an invoice number ties its lines. Such rows are not exchangeable."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice

import numpy as np
import pandas as pd

from kmedrift.settings import Role
from kmedrift.tables.columns import Column, Forms, Levels, Numbers, Table
from kmedrift.tables.fields import Field
from kmedrift.tables.hashing import cell_hashes

_MIN_GROUPS = 20
_MIN_DESIGN_EFFECT = 1.1
_MIN_SCORE = 4.0  # standard errors
_ROWS_MEASURED, _COLUMNS_MEASURED = 20_000, 32
_MAX_GROUP_SHARE = 0.25  # of the rows: a commoner value is a placeholder


def tying_columns(fields: Mapping[str, Field], table: Table) -> tuple[str, ...]:
    """The identifiers whose rows are more alike than chance, with the largest design effect first."""
    tested = (table[name] for name in sorted(fields) if fields[name].is_tested)
    measured = list(islice((each for each in tested if isinstance(each, Numbers | Levels)), _COLUMNS_MEASURED))
    effects = {}
    for name, field in fields.items():
        if field.role is Role.IDENTIFIER and not field.path and measured and isinstance(table[name], Numbers | Levels):
            rows, groups, share = _some_groups(table[name])
            if groups.max(initial=0) + 1 >= _MIN_GROUPS:
                effects[name] = 1 + share * max(_excess_variance(column.take(rows), groups) for column in measured)
    return tuple(
        sorted((name for name in effects if effects[name] > _MIN_DESIGN_EFFECT), key=lambda name: -effects[name])
    )


def lie_on_one_side(reference: Column, batch: Column) -> bool:
    """Whether groups came whole. A foreign key, or rows that were split at random, have their values on both sides.

    With exchangeable rows, as many of the batch's would share a value with the reference as the reference's share one
    with another of its rows. Groups came whole if under 80% as many do.
    """
    (old, _), (new, _) = _values(reference), _values(batch, reference)
    expected = pd.Index(old).duplicated(keep=False).mean() if len(old) else 0.0
    return len(new) > 0 and bool(pd.Index(new).isin(old).mean() < 0.8 * expected)


def numbered(column: Column, reference: Column | None = None) -> np.ndarray:
    """Each row's group, from 0. A row with a null or a placeholder stands alone."""
    hashes, rows = _values(column, reference)
    groups = np.full(len(column), -1)
    groups[rows], distinct = pd.factorize(hashes, sort=True)
    groups[groups < 0] = len(distinct) + np.arange(len(column) - len(rows))
    return groups


def _values(column: Column, reference: Column | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The hashes of the cells that name a group, and their rows. In a batch, groups may be as large as they were."""
    rows = np.flatnonzero(~column.missing())
    hashes = cell_hashes(column)[rows]
    codes = pd.factorize(hashes)[0]
    sizes, largest = np.bincount(codes)[codes], _MAX_GROUP_SHARE * len(column)
    if reference is not None and (sizes > largest).any():
        largest = max(largest, np.bincount(numbered(reference)).max())
    return hashes[sizes <= largest], rows[sizes <= largest]


def _some_groups(column: Column) -> tuple[np.ndarray, np.ndarray, float]:
    """The rows of some groups of two or more, chosen by hash; their groups; and the share of rows in any such."""
    assert not isinstance(column, Forms)
    sizes = (
        column.counts if isinstance(column, Levels) else pd.Series(column.values).value_counts(sort=False).to_numpy()
    )
    if 1 + sizes @ (sizes - 1) / len(column) <= _MIN_DESIGN_EFFECT:  # even if a group's rows were all the same
        return np.zeros(0, int), np.zeros(0, int), 0.0
    hashes, rows = _values(column)
    shared = pd.Index(hashes).duplicated(keep=False)
    hashes, rows = hashes[shared], rows[shared]
    if len(rows) > _ROWS_MEASURED:
        distinct = np.sort(pd.unique(hashes))
        chosen = hashes <= distinct[min(max(len(distinct) * _ROWS_MEASURED // len(rows), 200), len(distinct) - 1)]
        hashes, rows = hashes[chosen], rows[chosen]
    return rows, pd.factorize(hashes)[0], float(shared.sum() / len(column))


def _excess_variance(column: Numbers | Levels, groups: np.ndarray) -> float:
    """(m - 1) r, or 0 unless r is 4 standard errors above 0. The design effect on a mean's variance is 1 more.

    m is the size of a row's group, on average. r is the mean likeness of two rows of a group: the product of their
    standardised ranks, or Cohen's kappa of their labels.
    """
    sizes = np.bincount(groups)
    if isinstance(column, Numbers):
        ranks = pd.Series(column.values, dtype="float64").rank(na_option="bottom").to_numpy()
        scores = (ranks - ranks.mean()) / (ranks.std() or 1)
        likeness = (np.bincount(groups, scores) ** 2 - np.bincount(groups, scores**2)) / (sizes * (sizes - 1))
    else:
        chance = np.sum((np.bincount(column.codes + 1) / len(groups)) ** 2)
        cells, counts = np.unique(groups * (len(column.labels) + 1) + column.codes + 1, return_counts=True)
        same = np.bincount(cells // (len(column.labels) + 1), counts * (counts - 1)) / (sizes * (sizes - 1))
        likeness = (same - chance) / (1 - chance or 1)
    is_significant = likeness.sum() > _MIN_SCORE * np.sqrt(np.square(likeness).sum())
    return float((sizes * (sizes - 1)) @ likeness / len(groups)) if is_significant else 0.0
