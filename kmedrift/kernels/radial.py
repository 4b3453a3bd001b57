"""Kernels of the Euclidean distance r between two rows."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kmedrift.errors import ConfigurationError
from kmedrift.kernels.base import Gram, Index, Kernel
from kmedrift.kernels.distances import distances, median_distance, squared_distances, typical_size
from kmedrift.kernels.rows import Floats, numbers

MAX_SMOOTHNESS = 25  # beyond it the Bessel function overflows, and the kernel is all but Gaussian
_VANISHED = 800.0  # exp(-r) is 0 from here on


@dataclass(frozen=True)
class Radial(Kernel):
    """Without a bandwidth, a test takes the median distance between its rows."""

    bandwidth: float | None = None

    def __post_init__(self) -> None:
        if self.bandwidth is not None:
            self._check_number("bandwidth")

    def fitted(self, rows: pd.DataFrame, rng: np.random.Generator) -> Kernel:
        return self if self.bandwidth else replace(self, bandwidth=median_distance(numbers(rows), rng))

    def _unit(self) -> float:
        if self.bandwidth is None:
            raise ConfigurationError(f"{type(self).__name__}() needs a bandwidth: only a test can choose one")
        return self.bandwidth


@dataclass(frozen=True)
class Gaussian(Radial):
    """exp(-r² / 2h²), for the bandwidth h."""

    def bind(self, rows: pd.DataFrame, *, centred: bool = False) -> Gram:
        exponents = squared_distances(numbers(rows), self._unit(), times=-0.5)

        def gram(first: Index, second: Index) -> Floats:
            tile = exponents(first, second)
            return np.exp(tile, out=tile)

        return gram


@dataclass(frozen=True)
class Laplace(Radial):
    """exp(-r / h), for the bandwidth h."""

    def bind(self, rows: pd.DataFrame, *, centred: bool = False) -> Gram:
        apart = distances(numbers(rows), self._unit())

        def gram(first: Index, second: Index) -> Floats:
            tile = apart(first, second)
            return np.exp(np.negative(tile, out=tile), out=tile)

        return gram


@dataclass(frozen=True)
class Matern(Radial):
    """The Matérn kernel of smoothness `nu`: Laplace at 0.5, and nearer to Gaussian as `nu` grows.

    With s = sqrt(2 nu) r / h it is 2^(1 - nu) s^nu K_nu(s) / Γ(nu). 0.5, 1.5 and 2.5 have fast closed forms.
    """

    nu: float = 1.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_number("nu")
        if self.nu > MAX_SMOOTHNESS:
            raise ConfigurationError(f"Matern: nu must be at most {MAX_SMOOTHNESS}, not {self.nu}: use Gaussian")

    def bind(self, rows: pd.DataFrame, *, centred: bool = False) -> Gram:
        apart = distances(numbers(rows), self._unit())
        return lambda first, second: self._of(np.minimum(apart(first, second) * math.sqrt(2 * self.nu), _VANISHED))

    def _of(self, s: Floats) -> Floats:
        if self.nu == 0.5:
            return np.exp(-s)
        if self.nu == 1.5:
            return (1 + s) * np.exp(-s)
        if self.nu == 2.5:
            return (1 + s + s * s / 3) * np.exp(-s)
        from scipy.special import kv

        with np.errstate(all="ignore"):
            values = 2 ** (1 - self.nu) / math.gamma(self.nu) * s**self.nu * kv(self.nu, s)
        return np.where(np.isfinite(values), values, 1.0)  # 0 times infinity, at and very near s = 0


@dataclass(frozen=True)
class Distance(Kernel):
    """|x| + |y| - |x - y|. Its MMD² is the energy distance, and its HSIC the squared distance covariance."""

    def bind(self, rows: pd.DataFrame, *, centred: bool = False) -> Gram:
        points = numbers(rows)
        unit = typical_size(points - np.median(points, axis=0))
        apart = distances(points, unit)
        if centred:
            return lambda first, second: apart(first, second) * -unit
        norms = np.hypot.reduce(points, axis=1, initial=0.0)
        return lambda first, second: norms[first, None] + norms[second, None].mT - unit * apart(first, second)
