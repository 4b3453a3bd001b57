"""One batch under a monitor's test, with what the store remembers of the batches before it."""

from __future__ import annotations

import logging
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from kmedrift.checks.context import Context
from kmedrift.checks.occasions import Occasion
from kmedrift.checks.pipeline import decide
from kmedrift.monitor.definition.monitor import Monitor, Rolling
from kmedrift.monitor.outcome import Outcome
from kmedrift.monitor.runs.clock_changes import ClockChanges
from kmedrift.monitor.runs.occasions import Occasions
from kmedrift.reference.census import Census
from kmedrift.reference.profiles.profile import Past
from kmedrift.reference.snapshot import Reference
from kmedrift.settings import Progress
from kmedrift.tables.large import AnyTable
from kmedrift.verdicts import Verdict

if TYPE_CHECKING:
    from kmedrift.store import Store
    from kmedrift.store.reruns import Reading
    from kmedrift.store.timeline import Entry


@dataclass(frozen=True)
class Comparison:
    monitor: Monitor
    key: str
    time: datetime
    batch: AnyTable
    snapshot: Reference | None  # of the batch, if a later reference may be made of it
    store: Store | None  # only one that exists
    progress: Progress | None
    is_kept: bool = False  # whether a store will keep the result
    embeds_for: Store | None = None  # the store that will keep the batch's embedding

    def against(self, reference: AnyTable | Reference | None, context: Context | None = None) -> Verdict:
        """The `context` holds what only the caller knows."""
        context = replace(context or Context(), start=self.time, repeats=self._repeats, progress=self.progress)
        context = replace(context, fingerprint=self.snapshot.periods[0].fingerprint if self.snapshot else None)
        profile = self.snapshot.periods[0].profile if self.snapshot else None
        context = replace(context, profile=profile, wants_metrics=self.is_kept, occasion=self._occasion)
        context = replace(context, wants_pvalue=not (self.store and self.store.is_scratch))
        judge = partial(decide, self.monitor.test, reference, self.batch)
        return self._clocks.judged(self.time, self.monitor.settings, lambda settings: judge(settings, context))

    def outcome(self, result: Verdict, **reference: Any) -> Outcome:
        # A batch of another length would teach later ones a wrong size.
        # So would one with its late rows, which they do not have yet: it is remembered as it first passed.
        is_late = result.passes and (first := self._before_late_rows) is not None and first.passes and first.batch_rows
        sample = self.snapshot.to_bytes() if self.snapshot and not (self._clocks.loads(self.time) or is_late) else None
        own = {"fingerprint": self._fingerprint, "sample": sample, "artifacts": self._embedding(result)}
        return Outcome.of(self.monitor, result, self.key, self.time, **own, **reference)

    def earlier_counts(self, since: datetime | None = None) -> list[Past]:
        return [each for each in self._row_counts if not (since and each.start and each.start < since)]

    def earlier_effects(self) -> list[float]:
        """Of the latest batches that passed."""
        passed = (entry for entry in self._entries if entry.passes and not self._occasions.at(entry.batch_time))
        return [entry.effect_size for entry in passed if entry.effect_size is not None][-Rolling().batches :]

    @cached_property
    def _entries(self) -> list[Entry]:
        if self.store is None:
            return []
        from kmedrift.monitor.runs.row_counts import earlier_entries

        with self.store.read() as connection:
            return earlier_entries(connection, self.monitor.name, self.key, self.time)

    @cached_property
    def _row_counts(self) -> list[Past]:
        if self.store is None or not self._entries:
            return []
        from kmedrift.monitor.runs.row_counts import row_counts

        occasions = self._occasions
        with self.store.read() as connection:
            counts = row_counts(connection, self.monitor, self._entries, self.time, occasions.at)
        return [each for each in counts if not (each.start and self._clocks.loads(each.start))]

    @cached_property
    def _occasions(self) -> Occasions:
        with self.store.read() if self.store else nullcontext() as connection:
            return Occasions.up_to(self.time, self.monitor, connection)

    @cached_property
    def _before_late_rows(self) -> Reading | None:
        """Under `recheck`, the run of this batch that first passed, or else the first, if it saw fewer rows."""
        if self.store is None or not self.monitor.recheck:
            return None
        from kmedrift.store.reruns import readings

        with self.store.read() as connection:
            own = readings(connection, self.monitor.name, self.time).get(self.key, [])
        first = min(own, key=lambda each: not each.passes, default=None)
        return first if first and first.batch_rows < len(self.batch) else None

    @property
    def _occasion(self) -> Occasion | None:
        first = self._before_late_rows
        late = Occasion.of_late_rows(len(self.batch) / max(first.batch_rows, 1), first.passes) if first else None
        return self._occasions.at(self.time) or self._occasions.in_part or late

    def _embedding(self, result: Verdict) -> dict[str, bytes]:
        if self.embeds_for is None or self.batch.empty:
            return {}
        from kmedrift.monitor.runs.embedding import embedding_artifact

        try:
            return embedding_artifact(self.batch, self.monitor, self.snapshot, result, self.embeds_for)
        except Exception as error:  # it must never cost a verdict
            logging.getLogger("kmedrift").warning("the batch will have no embedding: %s", type(error).__name__)
            return {}

    @cached_property
    def _clocks(self) -> ClockChanges:
        return ClockChanges.of(self.monitor, self.batch)

    @cached_property
    def _fingerprint(self) -> str | None:
        if self.snapshot:
            return self.snapshot.periods[0].fingerprint
        settings = self.monitor.settings
        is_wanted = settings.volume or self.monitor.test.needs_reference  # it tells a corrected rerun too
        return Census(self.batch, settings).fingerprint() if is_wanted and not self.batch.empty else None

    @cached_property
    def _repeats(self) -> str | None:
        """The key of the first batch with the same content, if that came before this one."""
        if self.store is None or self._fingerprint is None:
            return None
        from kmedrift.store.timeline import Timeline

        with self.store.read() as connection:
            first = next(iter(Timeline(connection, self.monitor.name).with_content(self._fingerprint)), None)
        return first.batch_key if first and first.batch_key != self.key and first.batch_time <= self.time else None
