"""The faults that a backtest plants, and the smallest of each that is caught."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

NULLS, CONSTANT, UNIT, JOIN = FAULTS = ("nulls", "one value", "times 10", "bad join")


SHARES = (0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1.0)


@dataclass(frozen=True)
class SmallestFaults:
    """The smallest share of a batch's rows in which each fault is caught, or None if it is not even in all of them."""

    column: str
    smallest: Mapping[str, float | None]


def share_text(share: float | None) -> str:
    return "missed" if share is None else f"{100 * share:g}%"
