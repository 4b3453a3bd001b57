"""Rows of a table as variables, ordered by block: what every family of views reads."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from kmedrift.features.variables import LevelVariable, NumberVariable, Variable
from kmedrift.features.vectors import VectorAxes
from kmedrift.stats.threads import thread_map
from kmedrift.tables.aspects import Aspect
from kmedrift.tables.columns import Column, Forms, Levels, Numbers, Table, Vectors, as_levels, only_nulls, stack
from kmedrift.tables.forms.timestamps import IN_WINDOW


@dataclass(frozen=True, eq=False)
class Rows:
    """Encoded rows. Those of block b run from `starts[b]` to `starts[b + 1]`."""

    bins: list[np.ndarray]  # for each variable
    standard: dict[int, np.ndarray]  # for each variable that is a number
    vectors: dict[str, np.ndarray]
    starts: np.ndarray
    forms: dict[str, Forms] = field(default_factory=dict)  # without their parts, which are variables

    def __len__(self) -> int:
        return int(self.starts[-1])

    @property
    def n_blocks(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def blocks(self) -> np.ndarray:
        return np.repeat(np.arange(self.n_blocks), np.diff(self.starts))

    @cached_property
    def derived(self) -> dict[object, np.ndarray]:
        """What has been computed from these rows, by the model that did."""
        return {}

    def take(self, rows: np.ndarray) -> Rows:
        """Some rows, given in ascending order."""
        return Rows(
            [bins.take(rows) for bins in self.bins],
            {index: values.take(rows) for index, values in self.standard.items()},
            {name: values[rows] for name, values in self.vectors.items()},
            np.searchsorted(rows, self.starts),
            {name: column.take(rows) for name, column in self.forms.items()},
        )

    def where(self, is_wanted: np.ndarray) -> Rows:
        return self.take(np.flatnonzero(is_wanted))

    def head(self, count: int) -> Rows:
        return self if count >= len(self) else self.take(np.arange(count))

    def histogram(self, bins: np.ndarray, width: int) -> np.ndarray:
        """Rows in each bin, by block."""
        cells = self.blocks * width
        cells += bins
        return np.bincount(cells, minlength=width * self.n_blocks).reshape(self.n_blocks, width).T

    def block_sums(self, features: np.ndarray) -> np.ndarray:
        """Sums of a features-by-rows array, by block."""
        sums = np.zeros((len(features), self.n_blocks), features.dtype)
        filled = np.flatnonzero(np.diff(self.starts))
        if len(filled):
            sums[:, filled] = np.add.reduceat(features, self.starts[filled], axis=1)
        return sums

    def block_products(self, features: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Sums of products of two features, by block. `wanted` points into the flattened matrix of all of them."""
        products = np.zeros((self.n_blocks, len(wanted)), features.dtype)
        for out, (start, end) in zip(products, pairwise(self.starts.tolist()), strict=True):
            if start < end:
                inside = features[:, start:end]
                (inside @ inside.T).take(wanted, out=out, mode="wrap")
        return products.T


@dataclass(frozen=True, eq=False)
class Prepared:
    """A table's raw numbers or level bins, for each variable, and its vectors."""

    arrays: list[np.ndarray]
    vectors: dict[str, np.ndarray]
    forms: dict[str, Forms]

    def __len__(self) -> int:
        return len(self.arrays[0])


@dataclass(frozen=True, eq=False)
class Encoder:
    """The variables of a table. A column's first variable has its nulls.

    A vector column gives several: its length, its main axes and what is left. So do forms, by their aspects.
    """

    variables: list[Variable]
    axes: dict[str, VectorAxes]

    @classmethod
    def fit(cls, samples: list[Table]) -> Encoder:
        """Fitted on the samples pooled, so that it does not know which side a row is on."""
        axes = {
            name: VectorAxes.fit(stack([sample[name] for sample in samples]))
            for name, column in samples[0].items()
            if isinstance(column, Vectors)
        }

        def fit_column(name: str) -> list[Variable]:
            sides = [sample[name] for sample in samples]
            if name in axes:
                derived = [axes[name].scalars(side) for side in sides]
                return [
                    NumberVariable.fit(name, [Numbers(d[aspect]) for d in derived], aspect) for aspect in derived[0]
                ]
            if forms := [side for side in sides if isinstance(side, Forms)]:
                shared = [
                    each for each in forms[0].parts if each != IN_WINDOW and all(each in side.parts for side in forms)
                ]
                parts = [_variable(name, [_part(side, each) for side in forms], each) for each in shared]
                return [_variable(name, list(map(only_nulls, sides))), *parts]
            return [_variable(name, sides)]

        rows = sum(len(next(iter(sample.values()))) for sample in samples)
        fitted = thread_map(fit_column, list(samples[0]), worthwhile=rows > 20_000)
        return cls([variable for variables in fitted for variable in variables], axes)

    def prepare(self, table: Table) -> Prepared:
        """The work that is done once for a table, however many chunks it is encoded in."""
        derived = {name: axes.scalars(table[name]) for name, axes in self.axes.items()}
        arrays = []
        for variable in self.variables:
            column = table[variable.name]
            if isinstance(column, Forms):
                column = _part(column, variable.aspect) if variable.aspect else only_nulls(column)
            if isinstance(variable, LevelVariable) and isinstance(column, Levels):
                arrays.append(variable.bins(column))
            elif isinstance(column, Numbers):
                arrays.append(column.values)
            elif isinstance(variable, NumberVariable) and variable.aspect:
                arrays.append(derived[variable.name][variable.aspect])
            else:
                raise TypeError(f"column {variable.name!r} is not of the kind that the encoder was fitted on")
        vectors = {name: column.values for name, column in table.items() if isinstance(column, Vectors)}
        forms = {name: replace(column, parts={}) for name, column in table.items() if isinstance(column, Forms)}
        return Prepared(arrays, vectors, forms)

    def rows_of(self, table: Table) -> Rows:
        """All rows, as one block."""
        prepared = self.prepare(table)
        return self.encode(prepared, np.arange(len(prepared)))

    def encode(self, table: Prepared, rows: np.ndarray, starts: np.ndarray | None = None) -> Rows:
        """The given rows, in that order. Without `starts` they are one block."""
        bins, standard = [], {}
        # Rows that fill a stretch are read in their order, which memory is quick at, and shuffled within the cache.
        first, end = (rows.min(), rows.max() + 1) if len(rows) else (0, 0)
        stretch, places = (slice(first, end), rows - first) if end - first <= len(rows) else (rows, None)
        for index, (variable, array) in enumerate(zip(self.variables, table.arrays, strict=True)):
            if isinstance(variable, NumberVariable):
                own = variable.standardise(array[stretch])
                standard[index] = own if places is None else own.take(places, mode="wrap")
                bins.append(variable.bins(standard[index]))
            else:
                bins.append(array.take(rows))
        vectors = {name: values[rows] for name, values in table.vectors.items()}
        forms = {name: column.take(rows) for name, column in table.forms.items()}
        return Rows(bins, standard, vectors, np.array([0, len(rows)]) if starts is None else starts, forms)


def _variable(name: str, sides: Sequence[Column], aspect: str | None = None) -> Variable:
    if isinstance(sides[0], Levels):
        return LevelVariable.fit(name, list(map(as_levels, sides)), aspect)
    variable = NumberVariable.fit(name, [side for side in sides if isinstance(side, Numbers)], aspect)
    return replace(variable, is_form=True) if aspect else variable


def _part(column: Forms, aspect: str) -> Column:
    """A time of day is null outside the days and hours that both sides cover."""
    part, window = column.parts[aspect], column.parts.get(IN_WINDOW)
    if aspect == Aspect.TIME_OF_DAY and isinstance(part, Numbers) and isinstance(window, Numbers):
        return Numbers(np.where(window.values > 0, part.values, np.nan), part.unit)
    return part
