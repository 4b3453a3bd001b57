"""The figures that a user names in `metrics`."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kmedrift.errors import ConfigurationError
from kmedrift.validation import build, coerce_fields

OPERATIONS = ("sum", "mean", "ratio", "distinct")


@dataclass(frozen=True, kw_only=True)
class Formula:
    """One of the `OPERATIONS`, for each level of the columns `by`. Without `min` and `max`, its band is learned."""

    sum: Sequence[str] = ()
    mean: Sequence[str] = ()
    ratio: Sequence[str] = ()  # of two columns' sums
    distinct: Sequence[str] = ()
    by: Sequence[str] = ()
    min: float | None = None
    max: float | None = None

    def __post_init__(self) -> None:
        coerce_fields(self)
        if sum(bool(getattr(self, name)) for name in OPERATIONS) != 1:
            raise ConfigurationError(f"give exactly one of {', '.join(OPERATIONS)}")
        if self.ratio and len(self.ratio) != 2:
            raise ConfigurationError("ratio takes two columns, such as [refund, amount]")
        if len(self.sum or self.mean) > 1:
            raise ConfigurationError(f"{self.operation} takes one column")
        if not self.bounds[0] <= self.bounds[1]:
            raise ConfigurationError("min must be a number that is not above max")

    @property
    def operation(self) -> str:
        return next(name for name in OPERATIONS if getattr(self, name))

    @property
    def operands(self) -> tuple[str, ...]:
        return getattr(self, self.operation)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.operands, *self.by]))

    @property
    def is_bounded(self) -> bool:
        return self.min is not None or self.max is not None

    @property
    def bounds(self) -> tuple[float, float]:
        return -math.inf if self.min is None else self.min, math.inf if self.max is None else self.max

    @property
    def signature(self) -> str:
        """Its values are stored under this, so a new name or bound keeps the history, and a new formula does not."""
        return "\x1f".join([self.operation, *self.operands, "", *self.by])


def parse_formulas(metrics: Mapping[str, Any]) -> dict[str, Formula]:
    formulas = {}
    for name, given in metrics.items():
        try:
            if name == "rows" or not name.strip() or not name.isprintable():
                raise ConfigurationError("its name must be one line, and not that of the row count")
            if not isinstance(given, Mapping):
                raise ConfigurationError("write a mapping such as {sum: amount, by: store}")
            formulas[name] = build(Formula, given)
        except ConfigurationError as error:
            raise ConfigurationError(f"the metric {name!r}: {error}") from None
    return formulas
