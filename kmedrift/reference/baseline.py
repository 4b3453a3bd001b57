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
from kmedrift.reference.samples import stated_roles
from kmedrift.reference.snapshot import Reference
from kmedrift.settings import FEWEST_PERIODS, Role, Settings
from kmedrift.tables.alignment import ONLY_NULLS, VALUES_TESTED, Aligned, align, require_columns
from kmedrift.tables.calendar import timestamp_columns
from kmedrift.tables.columns import Times, named_columns, read_column
from kmedrift.tables.large import AnyTable, LargeTable, large_or_none, sample_of
from kmedrift.tables.roles import is_load_stamp, natural_form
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
        stamps = self._load_stamps(settings)
        aligned = self._align(batch, replace(settings, roles={**stamps, **settings.roles}))
        for name in stamps.keys() & aligned.reference.keys():
            aligned.left_out[name] = f"a stamp of the load: each period has a value of its own{ONLY_NULLS}"
        return aligned

    def _load_stamps(self, settings: Settings) -> dict[str, Role]:
        """No single batch shows that a column which is constant in it will have a new value in every other."""
        if self.history is None or self.history.count < FEWEST_PERIODS:
            return {}
        stated, known = {*stated_roles(settings), *settings.given}, self.snapshot.roles if self.snapshot else {}
        # The rows of one period rule out nearly every column, at little cost.
        rows = np.flatnonzero(self.history.labels == self.history.count - 1)
        last = self.frame.iloc[rows[:: len(rows) // 8 | 1]]
        before = named_columns(self.frame, "reference")
        return {
            name: Role.IDENTIFIER
            for name, few in named_columns(last, "reference").items()
            if name not in stated
            and known.get(name, Role.LEVEL) in VALUES_TESTED
            and len(set(map(str, few.dropna().tolist()))) == 1
            and is_load_stamp(natural_form(read_column(before[name])), self.history.labels)
        }

    def _align(self, batch: AnyTable, settings: Settings) -> Aligned:
        """A snapshot's roles hold, whatever the batch's columns look like."""
        roles, wholes = stated_roles(settings), (self.large, large_or_none(batch))
        if self.snapshot is None:
            return align(self.frame, sample_of(batch), replace(settings, roles=roles), wholes)
        fixed = self.snapshot.roles
        for name, role in roles.items():
            if role in VALUES_TESTED and fixed.get(name, role) not in VALUES_TESTED:
                self.unheld.append(name)
        # Named as columns of both sides, those that the snapshot lacks are neither misspelt nor new.
        lacking = dict.fromkeys(self.snapshot.unwatched, np.nan)
        frame = pd.concat([self.frame, pd.DataFrame(lacking, self.frame.index)], axis=1) if lacking else self.frame
        dropped = [name for name in lacking if name != settings.group]
        exclude = (*settings.exclude, *dropped, *self.unheld, *filter(None, [self.snapshot.group]))
        if settings.group in lacking:
            raise InputError(f"the reference was stored without the groups of {settings.group!r}: make it again")
        aligned = align(frame, sample_of(batch), replace(settings, roles=fixed | roles, exclude=exclude), wholes)
        for name, reading in self.snapshot.readings.items():
            if name in aligned.reference and reading.reason and name not in roles:
                aligned.left_out[name] = f"{reading.reason}{ONLY_NULLS}"
        aligned.left_out.update(dict.fromkeys(self.unheld, "the reference does not hold its values"))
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
