"""Maps that turn the columns of a mixed table into finite numbers of one scale."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kmedrift.errors import ConfigurationError, InputError
from kmedrift.kernels.maps import Map
from kmedrift.kernels.rows import Floats, Names

_KNEE = 4.0  # scales from the centre, beyond which a number counts by its logarithm
_FARTHEST = 1e6


@dataclass(frozen=True)
class OfColumn(Map):
    column: str

    def __post_init__(self) -> None:
        if not isinstance(self.column, str):
            raise ConfigurationError(f"{type(self).__name__}: column must be a name, not {self.column!r}")

    def __call__(self, rows: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(self.matrix(rows), copy=False)

    @abstractmethod
    def matrix(self, rows: pd.DataFrame) -> Floats: ...

    @property
    @abstractmethod
    def width(self) -> int:
        """How many numbers a row gives."""

    @abstractmethod
    def value(self, point: Floats) -> Any:
        """What a point near this map's output stands for, in the column's own terms."""

    def reads(self, columns: Names) -> Names:
        return (self.column,)

    def _series(self, rows: pd.DataFrame) -> pd.Series:
        """The columns of a bare array are named by their positions."""
        for name in (self.column, int(self.column) if self.column.isdecimal() else None):
            if name in rows.columns:
                return rows[name]
        raise InputError(f"the kernel reads column {self.column!r}, which is not among the {rows.shape[1]} given")


@dataclass(frozen=True)
class Standardised(OfColumn):
    """4 asinh(z / 4) for z = (x - centre) / scale, and 0 for a null. With `nulls`, a last number is 1 for a null.

    For a column of vectors, `centre` is a vector.
    """

    centre: Any = 0.0
    scale: float = 1.0
    nulls: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_array("centre", 1)
        self._check_number("scale")
        self._set("nulls", bool(self.nulls))

    @property
    def width(self) -> int:
        return np.size(self.centre) + self.nulls

    def matrix(self, rows: pd.DataFrame) -> Floats:
        with np.errstate(over="ignore"):
            standard = np.clip((self._values(self._series(rows)) - self.centre) / self.scale, -_FARTHEST, _FARTHEST)
        missing = np.isnan(standard).any(axis=1, keepdims=True)
        standard = np.where(missing, 0, _KNEE * np.arcsinh(standard / _KNEE))
        return np.hstack([standard, missing]) if self.nulls else standard

    def value(self, point: Floats) -> Any:
        if self.nulls and point[-1] > 0.5:
            return np.nan
        values = self.centre + self.scale * _KNEE * np.sinh(point[: np.size(self.centre)] / _KNEE)
        return values if np.ndim(self.centre) else float(values[0])

    def _values(self, series: pd.Series) -> Floats:
        try:
            if not np.ndim(self.centre):
                return series.to_numpy(np.float64, na_value=np.nan)[:, None]
            present = series.notna().to_numpy()
            values = np.full((len(series), len(self.centre)), np.nan)
            if present.any():
                values[present] = np.array(series[present].tolist(), np.float64).reshape(-1, len(self.centre))
        except (TypeError, ValueError):
            held = f"vectors of {len(self.centre)} numbers" if np.ndim(self.centre) else "numbers"
            raise InputError(f"the kernel needs {held} in column {self.column!r}") from None
        return values


@dataclass(frozen=True)
class OneHot(OfColumn):
    """A 0 or 1 for each of `levels`, then one for any other level, and one for a null."""

    levels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        levels = self.levels
        is_text = isinstance(levels, list | tuple) and all(isinstance(each, str) for each in levels)
        if not is_text or len(set(levels)) < len(levels):
            raise ConfigurationError("OneHot: levels must be a list of different texts")
        self._set("levels", tuple(map(str, levels)))

    @property
    def width(self) -> int:
        return len(self.levels) + 2

    def matrix(self, rows: pd.DataFrame) -> Floats:
        try:
            codes, labels = pd.factorize(self._series(rows))
        except (TypeError, NotImplementedError):
            raise InputError(f"the kernel needs levels in column {self.column!r}") from None
        position = {level: place for place, level in enumerate(self.levels)}
        places = np.array([*(position.get(str(label), self.width - 2) for label in labels), self.width - 1])
        return np.eye(self.width)[places[codes]]

    def value(self, point: Floats) -> Any:
        return (*self.levels, "(a rare level)", np.nan)[int(point.argmax())]


@dataclass(frozen=True)
class Joined(Map):
    """The outputs of several maps, side by side."""

    maps: tuple[Map, ...]

    def __post_init__(self) -> None:
        self._check_sequence("maps")
        if not all(isinstance(each, Map) for each in self.maps):
            raise ConfigurationError("Joined: each part must be a map, such as Standardised or OneHot")

    def __call__(self, rows: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(np.hstack([each.matrix(rows) for each in self.maps]), copy=False)

    def reads(self, columns: Names) -> Names:
        return tuple(dict.fromkeys(name for each in self.maps for name in each.reads(columns)))
