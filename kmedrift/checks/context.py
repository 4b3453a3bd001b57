"""What a monitor knows of a batch, beyond the two tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from kmedrift.settings import Progress

if TYPE_CHECKING:
    from kmedrift.checks.occasions import Occasion
    from kmedrift.reference.profiles.profile import Past, Profile


@dataclass(frozen=True, kw_only=True)
class Context:
    """Earlier batches come oldest first."""

    start: datetime | None = None  # of the batch
    repeats: str | None = None  # the key of an earlier batch with the same rows
    fingerprint: str | None = None  # of the batch, if it has been taken
    profile: Profile | None = None  # of the batch, if it has been made for the store
    past: Sequence[Past] | None = None  # the profiles that show what is usual; by default the reference's periods'
    earlier_counts: Sequence[Past] = ()  # profiles with only a row count; by default likewise
    occasion: Occasion | None = None  # a holiday, a mute or late rows
    wants_metrics: bool = False
    wants_pvalue: bool = True  # even of a batch that its profile shows to be usual
    earlier_effects: Sequence[float] | None = None  # of those that passed, where a store stands in for a reference
    reference_grows: bool = True  # whether a stored reference may yet gain periods
    progress: Progress | None = None
