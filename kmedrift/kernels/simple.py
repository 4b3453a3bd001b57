"""Kernels of dot products, and of equality."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kmedrift.errors import InputError
from kmedrift.kernels.base import Gram, Kernel
from kmedrift.kernels.rows import numbers


@dataclass(frozen=True)
class Linear(Kernel):
    """x·y. It sees means only."""

    def bind(self, rows: pd.DataFrame, *, centred: bool = False) -> Gram:
        points = numbers(rows)
        if centred:
            points = points - points.mean(axis=0)
        return lambda first, second: points[first] @ points[second].mT


@dataclass(frozen=True)
class Polynomial(Kernel):
    """(x·y + offset) ** degree. It sees moments up to its degree only."""

    degree: int = 2
    offset: float = 1.0

    def __post_init__(self) -> None:
        self._check_count("degree")
        self._check_number("offset", zero=True)

    def bind(self, rows: pd.DataFrame, *, centred: bool = False) -> Gram:
        dot = Linear().bind(rows, centred=centred and self.degree == 1)
        return lambda first, second: (dot(first, second) + self.offset) ** self.degree


@dataclass(frozen=True)
class Delta(Kernel):
    """1 for rows that are equal in every column, otherwise 0. For levels of any type; missing is one more level."""

    def bind(self, rows: pd.DataFrame, *, centred: bool = False) -> Gram:
        codes = np.zeros(len(rows), dtype=np.int64)
        for name, column in rows.items():
            try:
                column_codes, levels = pd.factorize(column)
            except (TypeError, NotImplementedError):
                raise InputError(f"column {name!r} holds lists or the like, which Delta cannot compare") from None
            codes, _ = pd.factorize(codes * (len(levels) + 1) + column_codes + 1)
        return lambda first, second: (codes[first, None] == codes[second, None].mT).astype(np.float64)
