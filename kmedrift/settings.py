"""The options of one comparison, checked once."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from numbers import Real
from typing import Any, ClassVar, Literal

from kmedrift.errors import ConfigurationError
from kmedrift.formulas import Formula, parse_formulas
from kmedrift.options import option
from kmedrift.times import parse_period
from kmedrift.validation import coerce_fields

MAX_COLUMNS = 10_000
MAX_RESAMPLES = 99_999
ESTIMATORS = ("unbiased", "biased", "linear", "block", "incomplete")
MAX_BLOCK_SIZE = 1024
LIMIT_SCALES = {"low": 1.4, "normal": 1.0, "high": 0.8}  # by sensitivity
FEWEST_PERIODS = 7  # fewer cannot show what is usual

_PERCENTAGE = re.compile(r"(\d+\.?\d*|\.\d+) ?%")

# Called with the share of the work that is done, from 0 to 1.
Progress = Callable[[float], None]


class Role(StrEnum):
    """How a column is read. Of the last four, only the nulls are tested."""

    NUMBER = "number"
    LEVEL = "level"
    VECTOR = "vector"
    IDENTIFIER = "identifier"
    TEXT = "text"
    TIMESTAMP = "timestamp"
    CALENDAR = "calendar"


@dataclass(frozen=True)
class Tolerance:
    """How much a column may change: its values by `shift`, a share `rows` of them freely, its null rate by `nulls`."""

    shift: float = 0.0
    is_relative: bool = False  # whether `shift` is a share of each value
    rows: float = 0.0
    nulls: float = 0.0

    @classmethod
    def parse(cls, column: str, given: Any) -> Tolerance:
        """A number is a shift in the column's units, and a percentage is a share of its rows."""
        if not isinstance(given, Mapping):
            given = {"rows": given, "nulls": given} if isinstance(given, str) else {"shift": given}
        amounts = {}
        for name, amount in given.items():
            percentage = _PERCENTAGE.fullmatch(amount.strip()) if isinstance(amount, str) else None
            if name in ("shift", "rows", "nulls") and percentage:
                amounts[name] = float(percentage[1]) / 100
            elif name == "shift" and isinstance(amount, Real) and 0 <= float(amount) < math.inf:
                amounts[name] = float(amount)
            else:
                raise ConfigurationError(
                    f"the tolerance of {column!r} must be a shift such as 5, a share of rows such as '2%', "
                    "or a mapping such as {'shift': 5, 'rows': '2%', 'nulls': '1%'}"
                )
        return cls(**amounts, is_relative=isinstance(given.get("shift"), str))


@dataclass(frozen=True)
class Estimation:
    """How MMD² and its p-value are computed under one kernel. `kmedrift.mmd_test` describes the fields."""

    estimator: str = "unbiased"
    null: str = "permutation"
    block_size: int | None = None

    def __post_init__(self) -> None:
        for name, known in (("estimator", ESTIMATORS), ("null", ("permutation", "asymptotic"))):
            if not isinstance(value := getattr(self, name), str) or value not in known:
                raise ConfigurationError(f"{name} must be one of {', '.join(known)}, not {value!r}")
        if self.block_size is not None and self.estimator not in ("block", "incomplete"):
            raise ConfigurationError("block_size is for the estimators block and incomplete")
        if self.block_size is not None and self.block_size not in range(2, MAX_BLOCK_SIZE + 1):
            raise ConfigurationError(f"block_size must be from 2 to {MAX_BLOCK_SIZE:,}, not {self.block_size!r}")

    @property
    def is_quadratic(self) -> bool:
        return self.estimator in ("unbiased", "biased")

    @property
    def fewest_rows(self) -> int:
        """Of a side. With fewer, a limit is no guide, and the signs of a few terms cannot give a small p-value."""
        return 50 if self.null == "asymptotic" else 2 if self.is_quadratic else 40


def check_bounds(min_effect: float | None, max_effect: float | None, **others: float | None) -> None:
    """Bounds on normalised HSIC, and other options of a dependence test that run from 0 to 1."""
    for name, bound in {"min_effect": min_effect, "max_effect": max_effect, **others}.items():
        if bound is not None and not (isinstance(bound, Real) and 0 <= bound <= 1):
            raise ConfigurationError(f"{name} must be from 0 to 1, not {bound!r}")
    if min_effect is not None and max_effect is not None and min_effect > max_effect:
        raise ConfigurationError(f"min_effect ({min_effect}) is above max_effect ({max_effect})")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How two tables are compared.

    Each `option` is an argument of `kmedrift.compare`, a monitor's key, a flag, and an argument of the operators and
    the expectations. Its type is checked by its annotation, and its range in `__post_init__`.
    """

    columns: Sequence[str] | None = option(None, "Test only these columns.")
    exclude: Sequence[str] = option((), "Do not test these columns.")
    roles: Mapping[str, Role] = option(
        dict,
        f"A column's role, where it is not what its name and values suggest: {', '.join(Role)}.",
        metavar="COLUMN=ROLE",
        flag="--role",
    )
    time_column: str | None = option(
        None, "The column of times, by which rows are cut into periods that show what is usual.", metavar="COLUMN"
    )
    period: str | None = option(None, "The length of a period, such as 1D or 1h.")
    group: str | None = option(
        None, "A column whose rows belong together, such as the lines of an order.", metavar="COLUMN"
    )
    rule: Literal["usual", "plain"] = option(
        "usual", "What drift is: a change beyond the usual ones between periods, or plainly any that the test finds."
    )
    sensitivity: Literal["low", "normal", "high"] = option(
        "normal", "Under the usual rule: high finds smaller faults and pages more often, and low the reverse."
    )
    tolerances: Mapping[str, Any] = option(
        dict,
        "For a column, a change that is not drift: a shift in its units (5), a share of its rows ('2%'), "
        "or {'shift': '10%', 'rows': '2%', 'nulls': '1%'}.",
        metavar="COLUMN=AMOUNT",
        flag="--tolerance",
    )
    max_effect: float | None = option(None, "Tolerate effect sizes up to this, from 0 to 1.", metavar="SIZE")
    segments: Sequence[str] = option((), "Also test within each combination of these columns' values.")
    unique_key: Sequence[str] = option((), "Columns that together identify a row. A repeated key is drift.")
    metrics: Mapping[str, Any] = option(
        dict,
        "A named sum, mean, ratio or distinct count, such as {'sum': 'amount', 'by': 'store'}, held to a learned band "
        "or to its 'min' and 'max'.",
        metavar="NAME=FORMULA",
        flag="--metric",
    )
    volume: bool | None = option(
        None, "The batch is one whole period, so that an unusual row count or a repeat is drift."
    )
    alpha: float = option(0.01, "The chance of a false alarm, over all columns together.")
    n_resamples: int = option(999, "Permutations. The smallest p-value is 1 / (n_resamples + 1).", metavar="N")
    seed: int = option(0, "The seed of the permutations and samples.")

    given: tuple[str, ...] = ()  # set by a conditional test: its context, whose values count even if they are calendar

    _BUILT_BY_HAND: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        coerce_fields(self, skip=self._BUILT_BY_HAND)
        if not 0 < self.alpha < 1:
            raise ConfigurationError(f"alpha must be between 0 and 1, not {self.alpha}")
        if not 1 <= self.n_resamples <= MAX_RESAMPLES:
            raise ConfigurationError(f"n_resamples must be from 1 to {MAX_RESAMPLES:,}, not {self.n_resamples}")
        if (self.n_resamples + 1) * self.alpha < 1:
            raise ConfigurationError(
                f"{self.n_resamples} resamples can never give a p-value as small as alpha={self.alpha}: "
                "raise n_resamples or alpha"
            )
        if self.seed < 0:
            raise ConfigurationError(f"seed must be 0 or more, not {self.seed}")
        if self.max_effect is not None and not 0 <= self.max_effect <= 1:
            raise ConfigurationError(f"max_effect must be from 0 to 1, not {self.max_effect}")
        if self.period is not None:
            parse_period(self.period)
        for column, given in self.tolerances.items():
            Tolerance.parse(column, given)
        parse_formulas(self.metrics)
        for column in set(self.segments) & {*self.exclude, self.group}:
            raise ConfigurationError(f"{column!r} cannot make segments: it is excluded, or it groups the rows")

    @property
    def limit_scale(self) -> float:
        """What every limit of the usual is multiplied by."""
        return LIMIT_SCALES[self.sensitivity]

    @property
    def formulas(self) -> dict[str, Formula]:
        return parse_formulas(self.metrics)

    @property
    def metric_columns(self) -> list[str]:
        return [name for each in self.formulas.values() for name in each.columns]

    def needed_columns(self) -> tuple[str, ...] | None:
        """The columns that have to be read, or None for all."""
        if self.columns is None:
            return None
        named = (
            *self.columns,
            *self.exclude,
            *self.roles,
            *self.tolerances,
            *self.segments,
            *self.unique_key,
            *self.metric_columns,
            self.time_column,
            self.group,
        )
        return tuple(dict.fromkeys(filter(None, named)))
