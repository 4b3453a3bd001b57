"""Kernels made of other kernels. Each operation here keeps a kernel positive semidefinite."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kmedrift.errors import ConfigurationError, InputError
from kmedrift.kernels.base import Gram, Index, Kernel
from kmedrift.kernels.maps import Columns, Function, Map, apply
from kmedrift.kernels.rows import Floats, Names, numbers


def _check_kernel(owner: Kernel, part: Any) -> None:
    if not isinstance(part, Kernel):
        raise ConfigurationError(f"{type(owner).__name__} is made of kernels, and {part!r} is not one")


def _combined(operation: np.ufunc, grams: list[Gram]) -> Gram:
    def gram(first: Index, second: Index) -> Floats:
        tile = grams[0](first, second)
        for other in grams[1:]:
            operation(tile, other(first, second), out=tile)
        return tile

    return gram


@dataclass(frozen=True)
class Combination(Kernel):
    kernels: tuple[Kernel, ...]

    def __post_init__(self) -> None:
        self._check_sequence("kernels")
        for each in self.kernels:
            _check_kernel(self, each)

    @classmethod
    def of(cls, *kernels: Kernel) -> Kernel:
        """One flat combination, so that a + b + c does not nest."""
        return cls(tuple(part for each in kernels for part in (each.kernels if isinstance(each, cls) else [each])))

    def fitted(self, rows: pd.DataFrame, rng: np.random.Generator) -> Kernel:
        return replace(self, kernels=tuple(each.fitted(rows, rng) for each in self.kernels))

    def parts(self, columns: Names) -> Iterator[tuple[Kernel, Names]]:
        for each in self.kernels:
            yield from each.parts(columns)


@dataclass(frozen=True)
class Sum(Combination):
    """k1(x, y) + k2(x, y) + ..., also written `k1 + k2`."""

    def bind(self, rows: pd.DataFrame, *, centred: bool = False) -> Gram:
        return _combined(np.add, [each.bind(rows, centred=centred) for each in self.kernels])


@dataclass(frozen=True)
class Product(Combination):
    """k1(x, y) k2(x, y) ..., also written `k1 * k2`."""

    def bind(self, rows: pd.DataFrame, *, centred: bool = False) -> Gram:
        return _combined(np.multiply, [each.bind(rows) for each in self.kernels])


@dataclass(frozen=True)
class Wrapper(Kernel):
    kernel: Kernel

    def __post_init__(self) -> None:
        _check_kernel(self, self.kernel)

    def fitted(self, rows: pd.DataFrame, rng: np.random.Generator) -> Kernel:
        return replace(self, kernel=self.kernel.fitted(rows, rng))

    def parts(self, columns: Names) -> Iterator[tuple[Kernel, Names]]:
        return self.kernel.parts(columns)


@dataclass(frozen=True)
class Scaled(Wrapper):
    """factor k(x, y), also written `factor * k`. The factor cannot be negative."""

    factor: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_number("factor", zero=True)

    def bind(self, rows: pd.DataFrame, *, centred: bool = False) -> Gram:
        gram = self.kernel.bind(rows, centred=centred)
        return lambda first, second: gram(first, second) * self.factor


@dataclass(frozen=True)
class Power(Wrapper):
    """k(x, y) to a positive whole power, also written `k ** exponent`."""

    exponent: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_count("exponent")

    def bind(self, rows: pd.DataFrame, *, centred: bool = False) -> Gram:
        gram = self.kernel.bind(rows)
        return lambda first, second: gram(first, second) ** self.exponent


@dataclass(frozen=True)
class Exp(Wrapper):
    """exp(k(x, y)), also written `k.exp()`."""

    def bind(self, rows: pd.DataFrame, *, centred: bool = False) -> Gram:
        gram = self.kernel.bind(rows)
        return lambda first, second: np.exp(gram(first, second))


@dataclass(frozen=True)
class WithFunction(Wrapper):
    function: Function

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.function) or isinstance(self.function, Kernel):
            raise ConfigurationError(f"{type(self).__name__} needs a function of rows, not {self.function!r}")


@dataclass(frozen=True)
class Weighted(WithFunction):
    """f(x) k(x, y) f(y), also written `k.weighted(f)`."""

    def bind(self, rows: pd.DataFrame, *, centred: bool = False) -> Gram:
        gram, weights = self.kernel.bind(rows), numbers(apply(self.function, rows))
        if weights.shape[1] != 1:
            raise InputError(f"a kernel's weight must be one number a row, not {weights.shape[1]}")
        return lambda first, second: gram(first, second) * weights[first] * weights[second].mT


@dataclass(frozen=True)
class Mapped(WithFunction):
    """k(g(x), g(y)), also written `k.after(g)`, or `k.on(*columns)` when g picks columns."""

    def bind(self, rows: pd.DataFrame, *, centred: bool = False) -> Gram:
        return self.kernel.bind(apply(self.function, rows), centred=centred)

    def fitted(self, rows: pd.DataFrame, rng: np.random.Generator) -> Kernel:
        return super().fitted(apply(self.function, rows), rng)

    def parts(self, columns: Names) -> Iterator[tuple[Kernel, Names]]:
        read = self.function.reads(columns) if columns and isinstance(self.function, Map) else columns
        if isinstance(self.function, Columns):
            return self.kernel.parts(read)
        # Any other function makes new columns, and a position among those says nothing about the input.
        return ((part, read) for part, _ in self.kernel.parts(()))
