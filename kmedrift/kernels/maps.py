"""Functions of rows that can be stored with a kernel: the g of k(g(x), g(y)) and the f of f(x) k(x, y) f(y)."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from kmedrift.errors import ConfigurationError, InputError
from kmedrift.kernels.rows import Floats, Names, as_rows, numbers
from kmedrift.kernels.spec import Spec

_ELEMENTWISE: dict[str, Callable[[Floats], Floats]] = {
    "abs": np.abs,
    "asinh": np.arcsinh,
    "cos": np.cos,
    "exp": np.exp,
    "log": np.log,
    "log1p": np.log1p,
    "relu": lambda values: np.maximum(values, 0),
    "sin": np.sin,
    "softplus": lambda values: np.logaddexp(values, 0),
    "sqrt": np.sqrt,
    "square": np.square,
    "tanh": np.tanh,
}


@dataclass(frozen=True)
class Map(Spec, ABC):
    """A function from rows to rows, with a JSON form."""

    @abstractmethod
    def __call__(self, rows: pd.DataFrame) -> pd.DataFrame: ...

    def matrix(self, rows: pd.DataFrame) -> Floats:
        """The output as numbers."""
        return numbers(self(rows))

    def reads(self, columns: Names) -> Names:
        """Those of `columns` that the output depends on."""
        return columns

    def _check_array(self, name: str, most_dimensions: int) -> np.ndarray:
        try:
            values = np.asarray(getattr(self, name), dtype=np.float64)
        except (TypeError, ValueError):
            values = np.array(np.nan)
        if values.ndim > most_dimensions or not values.size or not np.isfinite(values).all():
            wanted = f"finite numbers in at most {most_dimensions} dimensions"
            raise ConfigurationError(f"{type(self).__name__}: {name} must be {wanted}")
        self._set(name, _frozen(values.tolist()))
        return values


# A plain Python function gets the rows as a matrix of numbers, and cannot be stored.
Function = Map | Callable[[Floats], Any]


@dataclass(frozen=True)
class Columns(Map):
    """Some of the columns, by name or by position."""

    columns: tuple[str | int, ...]

    def __post_init__(self) -> None:
        self._check_sequence("columns")
        if not all(isinstance(each, str | Integral) for each in self.columns):
            raise ConfigurationError(f"Columns: each must be a name or a position, not {self.columns!r}")
        if len(set(self.columns)) < len(self.columns):
            raise ConfigurationError(f"Columns: {self.columns!r} names a column twice")
        self._set("columns", tuple(str(each) if isinstance(each, str) else int(each) for each in self.columns))

    def __call__(self, rows: pd.DataFrame) -> pd.DataFrame:
        names = tuple(rows.columns)
        for each in self.columns:
            if not (each in names if isinstance(each, str) else -len(names) <= each < len(names)):
                raise InputError(f"the kernel reads column {each!r}, which is not among the {len(names)} given")
        return rows[list(self.reads(names))]

    def reads(self, columns: Names) -> Names:
        return tuple(each if isinstance(each, str) else columns[each] for each in self.columns)


@dataclass(frozen=True)
class Affine(Map):
    """x * weights + offset, or x @ weights + offset when `weights` is a matrix with a row for each column."""

    weights: Any = 1.0
    offset: Any = 0.0

    def __post_init__(self) -> None:
        self._check_array("weights", 2)
        self._check_array("offset", 1)

    def __call__(self, rows: pd.DataFrame) -> pd.DataFrame:
        values, weights, offset = numbers(rows), np.asarray(self.weights), np.asarray(self.offset)
        if weights.ndim and len(weights) != values.shape[1]:
            raise InputError(f"Affine has weights for {len(weights)} columns, and the rows have {values.shape[1]}")
        scaled = values @ weights if weights.ndim == 2 else values * weights
        if offset.ndim and len(offset) != scaled.shape[1]:
            raise InputError(f"Affine has offsets for {len(offset)} columns, and gives {scaled.shape[1]}")
        return pd.DataFrame(scaled + offset)


@dataclass(frozen=True)
class Elementwise(Map):
    """A named function of each number, such as "log1p" or "tanh"."""

    name: str

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or self.name not in _ELEMENTWISE:
            raise ConfigurationError(f"Elementwise: name must be one of {', '.join(_ELEMENTWISE)}, not {self.name!r}")

    def __call__(self, rows: pd.DataFrame) -> pd.DataFrame:
        with np.errstate(all="ignore"):
            values = _ELEMENTWISE[self.name](numbers(rows))
        if not np.isfinite(values).all():
            raise InputError(f"the kernel takes the {self.name} of values for which that is not a finite number")
        return pd.DataFrame(values)


@dataclass(frozen=True)
class Chain(Map):
    """Maps applied one after the other. `Affine` and `Elementwise` in turn make a neural network."""

    maps: tuple[Map, ...]

    def __post_init__(self) -> None:
        self._check_sequence("maps")
        if not all(isinstance(each, Map) for each in self.maps):
            raise ConfigurationError("Chain: each step must be a map, such as Columns, Affine or Elementwise")

    def __call__(self, rows: pd.DataFrame) -> pd.DataFrame:
        for step in self.maps:
            rows = step(rows)
        return rows

    def reads(self, columns: Names) -> Names:
        return self.maps[0].reads(columns)


def network(layers: Sequence[Sequence[Any]], activation: str) -> Chain:
    """Layers, each its weights and its offsets, with the activation between them."""
    steps = [step for weights, offsets in layers for step in (Affine(weights, offsets), Elementwise(activation))]
    return Chain(tuple(steps[:-1]))


def apply(function: Function, rows: pd.DataFrame) -> pd.DataFrame:
    """`function` of the rows, whether it is a map or a plain function."""
    if isinstance(function, Map):
        return function(rows)
    mapped = as_rows(function(numbers(rows).copy()), "the value of the kernel's function")
    if len(mapped) != len(rows):
        raise InputError(f"the kernel's function turned {len(rows):,} rows into {len(mapped):,}")
    return mapped


def _frozen(values: Any) -> Any:
    return tuple(map(_frozen, values)) if isinstance(values, list) else values
