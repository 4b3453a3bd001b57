"""What a monitor knows of a batch, beyond the two tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from kmedrift.settings import Progress


@dataclass(frozen=True, kw_only=True)
class Context:
    """Earlier batches come oldest first."""

    start: datetime | None = None  # of the batch
    repeats: str | None = None  # the key of an earlier batch with the same rows
    earlier_counts: Sequence[tuple[datetime | None, float]] = ()  # starts and rows; by default the reference's periods
    earlier_effects: Sequence[float] | None = None  # of those that passed, where a store stands in for a reference
    reference_grows: bool = True  # whether a stored reference may yet gain periods
    hurried: bool = False  # whether a replay's row-level test makes do with twice the batch's rows of the reference
    progress: Progress | None = None
