"""The options of one comparison, checked once."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from kmedrift.errors import ConfigurationError

MAX_RESAMPLES = 99_999

# Called with the share of the work that is done, from 0 to 1.
Progress = Callable[[float], None]


class Role(StrEnum):
    """How a column is read. Of the last three, only the nulls are tested."""

    NUMBER = "number"
    LEVEL = "level"
    VECTOR = "vector"
    IDENTIFIER = "identifier"
    TIMESTAMP = "timestamp"
    CALENDAR = "calendar"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The keyword arguments of `kmedrift.compare`, which describes them."""

    columns: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    roles: Mapping[str, Role] = field(default_factory=dict)
    time_column: str | None = None
    period: str | None = None
    group: str | None = None
    alpha: float = 0.01
    n_resamples: int = 999
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.alpha < 1:
            raise ConfigurationError(f"alpha must be between 0 and 1, not {self.alpha}")
        if not 1 <= self.n_resamples <= MAX_RESAMPLES:
            raise ConfigurationError(f"n_resamples must be from 1 to {MAX_RESAMPLES:,}, not {self.n_resamples}")
        if (self.n_resamples + 1) * self.alpha < 1:
            raise ConfigurationError(
                f"{self.n_resamples} resamples can never give a p-value as small as alpha={self.alpha}: "
                "raise n_resamples or alpha"
            )

    def needed_columns(self) -> tuple[str, ...] | None:
        """The columns that have to be read, or None for all."""
        if self.columns is None:
            return None
        named = (*self.columns, *self.exclude, *self.roles, self.time_column, self.group)
        return tuple(dict.fromkeys(filter(None, named)))
