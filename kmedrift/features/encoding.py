"""Rows of a table as variables, ordered by block: what every family of views reads."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kmedrift.features.variables import LevelVariable, NumberVariable, Variable
from kmedrift.features.vectors import VectorAxes
from kmedrift.stats.threads import thread_map
from kmedrift.tables.columns import Levels, Numbers, Table, Vectors, stack


@dataclass(frozen=True, eq=False)
class Rows:
    """Encoded rows. Those of block b run from `starts[b]` to `starts[b + 1]`."""

    bins: list[np.ndarray]  # for each variable
    standard: dict[int, np.ndarray]  # for each variable that is a number
    vectors: dict[str, np.ndarray]
    starts: np.ndarray

    def __len__(self) -> int:
        return int(self.starts[-1])

    @property
    def n_blocks(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def blocks(self) -> np.ndarray:
        return np.repeat(np.arange(self.n_blocks), np.diff(self.starts))

    def take(self, rows: np.ndarray) -> Rows:
        """Some rows, given in ascending order."""
        return Rows(
            [bins.take(rows) for bins in self.bins],
            {index: values.take(rows) for index, values in self.standard.items()},
            {name: values[rows] for name, values in self.vectors.items()},
            np.searchsorted(rows, self.starts),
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
        for block in np.flatnonzero(np.diff(self.starts)):
            inside = features[:, self.starts[block] : self.starts[block + 1]]
            (inside @ inside.T).take(wanted, out=products[block], mode="wrap")
        return products.T


@dataclass(frozen=True, eq=False)
class Prepared:
    """A table's raw numbers or level bins, for each variable, and its vectors."""

    arrays: list[np.ndarray]
    vectors: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.arrays[0])


@dataclass(frozen=True, eq=False)
class Encoder:
    """The variables of a table. A vector column gives several: its main axes, its length and what is left."""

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
            if isinstance(pooled := stack(sides), Levels):
                return [LevelVariable.fit(name, pooled)]
            return [NumberVariable.fit(name, [side for side in sides if isinstance(side, Numbers)])]

        rows = sum(len(next(iter(sample.values()))) for sample in samples)
        fitted = thread_map(fit_column, list(samples[0]), worthwhile=rows > 20_000)
        return cls([variable for variables in fitted for variable in variables], axes)

    def prepare(self, table: Table) -> Prepared:
        """The work that is done once for a table, however many chunks it is encoded in."""
        derived = {name: axes.scalars(table[name]) for name, axes in self.axes.items()}
        arrays = []
        for variable in self.variables:
            column = table[variable.name]
            if isinstance(variable, LevelVariable) and isinstance(column, Levels):
                arrays.append(variable.bins(column))
            elif isinstance(column, Numbers):
                arrays.append(column.values)
            elif isinstance(variable, NumberVariable) and variable.aspect:
                arrays.append(derived[variable.name][variable.aspect])
            else:
                raise TypeError(f"column {variable.name!r} is not of the kind that the encoder was fitted on")
        return Prepared(arrays, {name: c.values for name, c in table.items() if isinstance(c, Vectors)})

    def rows_of(self, table: Table) -> Rows:
        """All rows, as one block."""
        prepared = self.prepare(table)
        return self.encode(prepared, np.arange(len(prepared)))

    def encode(self, table: Prepared, rows: np.ndarray, starts: np.ndarray | None = None) -> Rows:
        """The given rows, in that order. Without `starts` they are one block."""
        bins, standard = [], {}
        for index, (variable, array) in enumerate(zip(self.variables, table.arrays, strict=True)):
            if isinstance(variable, NumberVariable):
                standard[index] = variable.standardise(array[rows])
                bins.append(variable.bins(standard[index]).astype(np.int16))
            else:
                bins.append(array[rows])
        vectors = {name: values[rows] for name, values in table.vectors.items()}
        return Rows(bins, standard, vectors, np.array([0, len(rows)]) if starts is None else starts)
