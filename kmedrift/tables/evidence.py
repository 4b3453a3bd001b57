"""What the reference shows of one column: all that a role rule may look at. Nothing here depends on the rows' order."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from kmedrift.tables.columns import LARGEST, Levels, Numbers, Times

GLANCE = 2048  # rows. A look at the first ones may rule a role out, as all rows then would, and never in.
_MAX_CLOCK_YEARS = 10
_JOINED_ID = re.compile(r"\b(order|user|customer|account|session|event|device|invoice|transaction|load|batch|run)id\b")


@dataclass(frozen=True, eq=False)
class Timing:
    """When the reference's rows came."""

    clocks: Mapping[str, Times]
    periods: np.ndarray | None  # of each row, from 0, or -1

    @cached_property
    def days(self) -> dict[str, np.ndarray]:
        return {
            name: times.values.tz_localize(None).to_numpy().astype("datetime64[D]")
            for name, times in self.clocks.items()
        }

    @cached_property
    def is_within_two_days(self) -> bool:
        return bool(self.days) and all(len(pd.unique(each)) <= 2 for each in self.days.values())

    @cached_property
    def splits(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Earlier rows and the latest quarter: by period or, if there are none, by each of a few timestamps."""
        if self.periods is not None and self.periods.max(initial=0) > 0:
            orders = [(self.periods, self.periods >= 0)]
        else:
            clocks = [self.clocks[name] for name in sorted(self.clocks) if _is_a_clock(self.clocks[name])]
            orders = [(times.values.asi8, ~times.missing()) for times in clocks[:3]]
        splits = []
        for order, known in (each for each in orders if each[1].any()):
            turn = np.quantile(order[known], 0.75, method="lower")
            is_late = order > turn if (order[known] > turn).any() else order == turn
            if min((known & is_late).sum(), (known & ~is_late).sum()) >= 5:
                splits.append((np.flatnonzero(known & ~is_late), np.flatnonzero(known & is_late)))
        return splits


def words_of(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    return re.findall(r"[a-z]+", _JOINED_ID.sub(r"\1_id", spaced))


def _is_a_clock(times: Times) -> bool:
    """Dates of birth say nothing of when the rows came."""
    return times.values.max().year - times.values.min().year <= _MAX_CLOCK_YEARS


@dataclass(frozen=True, eq=False)
class Evidence:
    name: str
    column: Numbers | Levels
    timing: Timing
    weight: float  # the rows that each stands for, in a sample

    @cached_property
    def words(self) -> list[str]:
        return words_of(self.name)

    @property
    def last_word(self) -> str:
        return self.words[-1] if self.words else ""

    @property
    def labels(self) -> Levels | None:
        return self.column if isinstance(self.column, Levels) else None

    @cached_property
    def codes(self) -> np.ndarray:
        """A number from 0 for each value, and -1 for a null."""
        return self.column.codes if isinstance(self.column, Levels) else pd.factorize(self.column.values)[0]

    @cached_property
    def counts(self) -> np.ndarray:
        """The rows of each value."""
        if isinstance(self.column, Levels):
            return self.column.counts[self.column.counts > 0]
        ends = np.flatnonzero(np.diff(self.ordered))
        return np.diff(np.concatenate([[-1], ends, [len(self.ordered) - 1]]))

    @property
    def rows(self) -> int:
        return int(self.counts.sum())

    @property
    def distinct(self) -> int:
        return len(self.counts)

    @cached_property
    def glanced_distinct(self) -> int:
        """At most `distinct`, at little cost."""
        head = self.column.take(slice(GLANCE))
        return len(np.unique((head.codes if isinstance(head, Levels) else head.values)[~head.missing()]))

    @cached_property
    def ordered(self) -> np.ndarray:
        """The finite numbers, rising. Labels have none."""
        if isinstance(self.column, Levels):
            return np.zeros(0)
        values = self.column.values
        if values.dtype.kind in "iu" and len(values) and values.max() > 2**53:
            return np.sort(values)
        return np.sort(values[np.isfinite(values)].astype("float64", copy=False).clip(-LARGEST, LARGEST))

    @cached_property
    def is_whole(self) -> bool:
        if isinstance(self.column, Levels):
            return False
        values = self.column.values
        parts = () if values.dtype.kind in "biu" else (values[:64], values)
        return not any((np.abs(some - np.rint(some)) > 0).any() for some in parts) and self.span[0] <= self.span[1]

    @cached_property
    def span(self) -> tuple[float, float]:
        """The least and the greatest number, which are NaN if there is none."""
        if isinstance(self.column, Levels):
            return np.nan, np.nan
        return float(np.fmin.reduce(self.column.values)), float(np.fmax.reduce(self.column.values))

    @cached_property
    def coming_back(self) -> float | None:
        """The share of the latest rows whose value an earlier row has, if anything shows which are the latest."""
        shares = []
        for earlier, later in self.timing.splits:
            seen = np.bincount(self.codes[earlier] + 1, minlength=self.codes.max() + 2) > 0
            latest = self.codes[later]
            latest = latest[latest >= 0]
            if len(latest) >= 5 and seen[1:].any():
                shares.append(float(seen[latest + 1].mean()))
        return min(shares, default=None)
