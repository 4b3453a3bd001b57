"""A reference, given as a table or as a snapshot, made ready for one batch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np
import pandas as pd

from kmedrift.errors import InputError
from kmedrift.reference import census, volume
from kmedrift.reference.history import History, history_by_clock, history_of_batches
from kmedrift.reference.snapshot import Reference
from kmedrift.settings import FEWEST_PERIODS, Role, Settings
from kmedrift.tables.alignment import Aligned, align, require_columns
from kmedrift.tables.calendar import timestamp_columns
from kmedrift.tables.columns import Times, named_columns, read_column
from kmedrift.tables.large import AnyTable, LargeTable, sample_of
from kmedrift.tables.roles import natural_form
from kmedrift.tables.schema import Schema
from kmedrift.verdicts import Finding, FindingKind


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
        cls, reference: AnyTable | Reference, batch: pd.DataFrame, settings: Settings, start: datetime | None
    ) -> Baseline:
        snapshot = reference if isinstance(reference, Reference) else None
        frame = reference.frame if isinstance(reference, Reference) else sample_of(reference)
        if not len(frame):
            raise InputError("the reference has no rows")
        before, after = named_columns(frame, "reference"), named_columns(batch, "batch")
        if len(batch.columns):
            known = dict.fromkeys([*before, *after, *(snapshot.unwatched if snapshot else ())])
            for argument in ("time_column", "tolerances", "segments", "unique_key"):
                names = getattr(settings, argument)
                require_columns([names] if isinstance(names, str) else names or (), known, argument)
        wants_periods = settings.rule == "usual" or settings.volume
        if isinstance(reference, LargeTable):
            each = np.full(len(frame), reference.weight)
            periods = history_by_clock(before, after, settings, start, each) if wants_periods else None
            if periods is not None and settings.volume:
                # Sizes that are estimated from the sample vary enough to hide half a load.
                counted = census.Census(reference, settings, periods.cut)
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
        unwanted = {*settings.exclude, settings.group}
        unheld = [name for name in snapshot.unwatched if name in (settings.columns or after) and name not in unwanted]
        return cls(frame, snapshot.rows, history, snapshot, unheld)

    def align(self, batch: AnyTable, settings: Settings) -> Aligned:
        periods = self.history.labels if self.history and self.history.count >= FEWEST_PERIODS else None
        if self.snapshot is None:
            reference = self.large or self.frame
            return align(reference, batch, settings, Schema.fit(reference, settings, periods))
        if settings.group in self.snapshot.unwatched:
            raise InputError(f"the reference was stored without the groups of {settings.group!r}: make it again")
        schema = self.snapshot.schema_for(settings, periods)
        aligned = align(self.frame, batch, settings, schema)
        unwanted = {*settings.exclude, settings.group, *schema.fields}
        lost = [name for name in self.snapshot.roles if name in (settings.columns or [name]) and name not in unwanted]
        aligned.left_out.update(dict.fromkeys([*self.unheld, *lost], "the reference does not hold its values"))
        return aligned

    def changed_roles(self, table: AnyTable, aligned: Aligned, settings: Settings) -> Iterator[Finding]:
        """Findings about the columns whose values are not tested, which would otherwise change unseen."""
        before, batch = named_columns(self.frame, "reference"), named_columns(sample_of(table), "batch")
        stamps = {name: before[name] for name, role in aligned.roles.items() if role is Role.TIMESTAMP}
        for name in timestamp_columns(stamps).keys() - timestamp_columns({n: batch[n] for n in stamps}).keys():
            column = natural_form(read_column(batch[name]))
            if not isinstance(column, Times) and not column.missing().all():
                yield Finding((name,), FindingKind.ROLE, None, None, f"{name}: no longer holds timestamps")
        for name, role in aligned.roles.items():
            if role is Role.IDENTIFIER and settings.unique_key != (name,):
                shares, rows = self._distinct_shares(name, before[name], settings)
                found = volume.changed_identifier(name, *census.values_of(table, name), shares, rows) if shares else ()
                yield from (each for each in found if settings.volume or each.kind == "role")

    def repeated_period(self, batch: AnyTable, settings: Settings, start: datetime | None) -> str | None:
        """The start of a period that has exactly the batch's rows, other than the batch's own."""
        candidates: list[tuple[datetime | None, str]] = []
        if self.snapshot is not None:
            candidates = [(each.start, each.fingerprint) for each in self.snapshot.periods if each.rows == len(batch)]
        elif self.large is not None and self.history is not None:
            counted = census.Census(self.large, settings, self.history.cut)
            alike = [begins for begins, rows in self.history.sizes[-14:] if 0.5 < rows / len(batch) < 2]
            candidates = [(begins, counted.fingerprint(begins)) for begins in alike]
        elif self.history is not None and self.history.whole is not None:
            for position, (begins, rows) in list(enumerate(self.history.sizes))[-14:]:
                if rows == len(batch):
                    candidates.append(
                        (begins, volume.fingerprint(self.frame[self.history.whole == position], settings))
                    )
        own = census.fingerprint(batch, settings) if candidates else None
        for begins, digest in reversed(candidates):
            if digest == own and begins and not (start and begins.replace(tzinfo=None) == start.replace(tzinfo=None)):
                return begins.isoformat(" ", "minutes")[:16].removesuffix(" 00:00")
        return None

    def _distinct_shares(self, name: str, series: pd.Series, settings: Settings) -> tuple[list[float], list[int]]:
        if self.snapshot is not None:
            return self.snapshot.distinct_shares(name)
        if not settings.volume or self.history is None or self.history.whole is None:
            return [], []
        if self.large is not None:
            counted, sizes = census.Census(self.large, settings, self.history.cut), self.history.sizes[-14:]
            return [counted.distinct_share(name, begins) for begins, _ in sizes], [int(rows) for _, rows in sizes]
        column, whole = read_column(series), self.history.whole
        parts = [column.take(np.flatnonzero(whole == position)) for position in range(len(self.history.sizes))[-14:]]
        return [volume.distinct_share(part) for part in parts], [len(part) for part in parts]
