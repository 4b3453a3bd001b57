"""What every kernel can do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kmedrift.errors import ConfigurationError
from kmedrift.kernels.maps import Columns, Function
from kmedrift.kernels.rows import Floats, Names, as_rows, pooled
from kmedrift.kernels.spec import Spec

Index = slice | NDArray[np.integer]

# A kernel bound to rows: gives the part of their kernel matrix at two sets of row numbers, as a new array.
# Two matrices of row numbers give a stack of such parts, one for each pair of their lines.
Gram = Callable[[Index, Index], Floats]


@dataclass(frozen=True)
class Kernel(Spec, ABC):
    """A positive semidefinite function of two rows. `+`, `*` and `**` give kernels again."""

    __array_ufunc__ = None  # so that a NumPy number times a kernel comes to __rmul__

    @abstractmethod
    def bind(self, rows: pd.DataFrame, *, centred: bool = False) -> Gram:
        """Checks and prepares `rows` once, for the many tiles that a test reads.

        With `centred`, the caller does not mind k(x, y) + f(x) + f(y) in place of k(x, y). MMD and HSIC are the same
        for both, and leaving such terms out keeps the digits of data that lie far from zero.
        """

    def fitted(self, rows: pd.DataFrame, rng: np.random.Generator) -> Kernel:
        """This kernel with each open bandwidth chosen on `rows`."""
        return self

    def parts(self, columns: Names) -> Iterator[tuple[Kernel, Names]]:
        """The basic kernels that this one is made of, each with those of `columns` that it reads."""
        yield self, columns

    def __call__(self, x: Any, y: Any = None) -> Floats:
        """The kernel matrix between the rows of `x` and those of `y`, or of `x` itself."""
        first = as_rows(x, "x")
        if y is None:
            return self.bind(first)(slice(None), slice(None))
        return self.bind(pooled(first, as_rows(y, "y")))(slice(len(first)), slice(len(first), None))

    def diag(self, x: Any) -> Floats:
        """k(row, row) for each row of `x`, in time and memory linear in the rows."""
        rows = as_rows(x, "x")
        return diagonal(self.bind(rows), len(rows))

    def on(self, *columns: str | int) -> Kernel:
        """This kernel on some columns only, given by name or position."""
        return self.after(Columns(columns))

    def after(self, function: Function) -> Kernel:
        """k(g(x), g(y)) for a function g of the rows."""
        return _algebra().Mapped(self, function)

    def weighted(self, function: Function) -> Kernel:
        """f(x) k(x, y) f(y) for a function f that gives one number a row."""
        return _algebra().Weighted(self, function)

    def exp(self) -> Kernel:
        """exp(k(x, y))."""
        return _algebra().Exp(self)

    def __add__(self, other: Kernel) -> Kernel:
        return _algebra().Sum.of(self, other)

    def __mul__(self, other: Kernel | float) -> Kernel:
        return _algebra().Product.of(self, other) if isinstance(other, Kernel) else _algebra().Scaled(self, other)

    __rmul__ = __mul__

    def __pow__(self, exponent: int) -> Kernel:
        return _algebra().Power(self, exponent)

    def __sub__(self, other: Kernel) -> Kernel:
        raise ConfigurationError("the difference of two kernels is not a kernel")


def diagonal(gram: Gram, n: int, step: int = 64) -> Floats:
    """The diagonal of a kernel matrix of `n` rows."""
    values = np.empty(n)
    for start in range(0, n, step):
        rows = slice(start, start + step)
        values[rows] = gram(rows, rows).diagonal()
    return values


def _algebra() -> Any:
    from kmedrift.kernels import algebra  # its classes derive from Kernel

    return algebra
