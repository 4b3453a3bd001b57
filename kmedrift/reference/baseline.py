"""A reference, given as a table or as a snapshot, made ready for one batch."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np
import pandas as pd

from kmedrift.errors import InputError
from kmedrift.periods import moment_at
from kmedrift.reference.census import Census
from kmedrift.reference.coding import Coding
from kmedrift.reference.history import History, history_by_clock, history_of_batches
from kmedrift.reference.precision import has_last_digits
from kmedrift.reference.profiles.profile import Past, Profile
from kmedrift.reference.profiles.profiling import Profiler, as_of_sample
from kmedrift.reference.snapshot import Reference
from kmedrift.settings import FEWEST_PERIODS, Settings
from kmedrift.tables.alignment import Aligned, align
from kmedrift.tables.columns import named_columns
from kmedrift.tables.large import AnyTable, LargeTable, sample_of
from kmedrift.tables.selection import chooser, parents_of, require_columns

_PERIODS_COUNTED, _PERIODS_PROFILED = 14, 60  # the latest


@dataclass(frozen=True, eq=False)
class Baseline:
    frame: pd.DataFrame
    rows: int
    history: History | None
    snapshot: Reference | None = None
    unheld: list[str] = field(default_factory=list)  # columns to be tested, which the snapshot was made without
    large: LargeTable | None = None  # if the frame is a sample of one

    @classmethod
    def of(
        cls,
        reference: AnyTable | Reference,
        batch: pd.DataFrame,
        settings: Settings,
        start: datetime | None,
        *,
        wants_periods: bool,
    ) -> Baseline:
        snapshot = reference if isinstance(reference, Reference) else None
        frame = reference.frame if isinstance(reference, Reference) else sample_of(reference)
        if not len(frame):
            raise InputError("the reference has no rows")
        before, after = named_columns(frame, "reference"), named_columns(batch, "batch")
        if len(batch.columns):
            known = dict.fromkeys([*before, *after, *(snapshot.unwatched if snapshot else ())])
            for argument in ("time_column", "segments"):
                names = getattr(settings, argument)
                require_columns([names] if isinstance(names, str) else names or (), known, argument)
        if isinstance(reference, LargeTable):
            each = np.full(len(frame), reference.weight)
            periods = history_by_clock(before, after, settings, start, each) if wants_periods else None
            if periods is not None and settings.volume:
                # Sizes that are estimated from the sample vary enough to hide half a load.
                counted = Census(reference, settings, periods.cut)
                periods = replace(periods, sizes=[(begins, counted.rows(begins)) for begins, _ in periods.sizes])
            return cls(frame, reference.rows, periods, large=reference)
        if snapshot is None:
            return cls(frame, len(frame), history_by_clock(before, after, settings, start) if wants_periods else None)
        history = None
        if snapshot.time_column is not None:
            sizes = [len(period.sample) for period in snapshot.periods]
            weights = np.repeat([period.rows for period in snapshot.periods], sizes) / np.repeat(sizes, sizes)
            named = snapshot.time_column if settings.time_column or settings.period else None
            history = history_by_clock(before, after, replace(settings, time_column=named), start, weights)
        elif snapshot.periods[-1].start is not None:
            history = history_of_batches(snapshot, start)
        is_chosen = chooser(settings, snapshot.unwatched)
        wanted = (name for name in snapshot.unwatched if is_chosen(name))
        unheld = [
            name for name in wanted if settings.columns or any(each in after for each in (name, *parents_of(name)))
        ]
        return cls(frame, snapshot.rows, history, snapshot, unheld)

    def align(self, batch: AnyTable, settings: Settings) -> Aligned:
        periods = self.history.labels if self.history and self.history.count >= FEWEST_PERIODS else None
        if self.snapshot is None:
            return align(self.table, batch, settings, periods=periods)
        if settings.group in self.snapshot.unwatched:
            raise InputError(f"the reference was stored without the groups of {settings.group!r}: make it again")
        schema = self.snapshot.schema_for(settings, periods)
        aligned = align(self.frame, batch, settings, schema)
        is_chosen = chooser(settings, self.snapshot.roles)
        lost = [name for name in self.snapshot.roles if is_chosen(name) and name not in schema.fields]
        aligned.left_out.update(dict.fromkeys([*self.unheld, *lost], "the reference does not hold its values"))
        digits = self.snapshot.digits
        return (
            aligned
            if digits is None
            else replace(aligned, coding=Coding.shared(digits, aligned.reference, aligned.batch))
        )

    def past(self, aligned: Aligned, settings: Settings) -> list[Past]:
        """The profiles of the latest periods that the batch is compared with."""
        if self.history is None or not self.history.count or not aligned.values[0]:
            return []
        labels, cut, snapshot = self.history.labels, self.history.cut, self.snapshot
        rows = [each for label, each in pd.Series(labels).groupby(labels).indices.items() if label >= 0]
        rows = rows[-_PERIODS_PROFILED:]
        if cut is None:
            assert snapshot is not None
            ends = np.cumsum([len(each.sample) for each in snapshot.periods])
            own = [snapshot.periods[at] for at in ends.searchsorted([each[0] for each in rows], "right")]
            if all(each.profile for each in own):
                return [Past(each.profile, each.start) for each in own if each.profile]
            starts, large = [each.start for each in own], None
        else:
            numbers = cut.numbers(self.frame)
            distinct = pd.Index([numbers[each[0]] for each in rows])
            starts = [moment_at(each, cut.zone) for each in distinct.tolist()]
            are_whole = np.isin(numbers, distinct).sum() == sum(map(len, rows))
            large = (
                (self.large, lambda frame: distinct.get_indexer(cut.numbers(frame)))
                if self.large and are_whole
                else None
            )
        profiler = Profiler(aligned.schema, settings, Profile(0, clock=cut.column if cut else None))
        profiles = profiler.of_periods(self.frame, aligned.values[0], list(zip(starts, rows, strict=True)), large)
        if snapshot is not None or (self.large and not large):
            sizes, valued = dict(self.history.sizes), snapshot.valued if snapshot else list(aligned.schema.fields)
            profiles = (
                as_of_sample(each, round(sizes.get(start, 0)), valued)
                for each, start in zip(profiles, starts, strict=True)
            )
        return [Past(*each) for each in zip(profiles, starts, strict=True)]

    @property
    def names(self) -> list[str]:
        return [*map(str, self.frame.columns), *(self.snapshot.unwatched if self.snapshot else ())]

    @property
    def table(self) -> AnyTable:
        return self.large or self.frame

    def repeated_period(self, batch: Census, start: datetime | None, fingerprint: str | None) -> str | None:
        """The start of a period that has exactly the batch's rows, other than its own. A `fingerprint` saves a pass."""
        if self.snapshot is not None:
            alike = [(each.start, each.fingerprint) for each in self.snapshot.periods if each.rows == batch.rows()]
        else:
            counted = self._census(batch.settings)
            # The size of a period that its database sampled is an estimate.
            slack = batch.rows() / 2 if self.large else 0
            starts = [begins for begins, rows in self._recent if abs(rows - batch.rows()) <= slack]
            alike = [(begins, counted.fingerprint(begins)) for begins in starts]
        for begins, digest in reversed(alike):
            is_own = begins and start and begins.replace(tzinfo=None) == start.replace(tzinfo=None)
            if begins and not is_own and digest == (fingerprint or batch.fingerprint()):
                return begins.isoformat(" ", "minutes")[:16].removesuffix(" 00:00")
        return None

    def distinct_shares(self, name: str, settings: Settings) -> tuple[list[float], list[int]]:
        """The share of an identifier's values that differ in each period, and that period's rows."""
        if self.snapshot is not None:
            return self.snapshot.distinct_shares(name)
        counted, sizes = self._census(settings), self._recent if settings.volume else []
        return [counted.distinct_share(name, begins) for begins, _ in sizes], [int(rows) for _, rows in sizes]

    def has_last_digits(self, name: str) -> bool:
        if self.snapshot is not None:
            return all(name in each.exact for each in self.snapshot.periods)
        return has_last_digits(named_columns(self.frame, "reference")[name])

    def _census(self, settings: Settings) -> Census:
        return Census(self.table, settings, self.history.cut if self.history else None)

    @property
    def _recent(self) -> list[tuple[datetime | None, float]]:
        return self.history.sizes[-_PERIODS_COUNTED:] if self.history else []
