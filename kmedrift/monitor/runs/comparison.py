"""One batch under a monitor's test, with what the store remembers of the batches before it."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from kmedrift.checks.context import Context
from kmedrift.checks.kind import Kind
from kmedrift.checks.pipeline import decide
from kmedrift.monitor.definition.monitor import MAX_BATCHES, Monitor, Rolling
from kmedrift.monitor.outcome import Outcome
from kmedrift.monitor.runs.clock_changes import ClockChanges
from kmedrift.reference.census import Census
from kmedrift.reference.snapshot import Reference
from kmedrift.settings import Progress, Settings
from kmedrift.tables.large import AnyTable
from kmedrift.verdicts import Verdict

if TYPE_CHECKING:
    from kmedrift.store import Store
    from kmedrift.store.timeline import Entry

# `decide`, or a replay's short cut to it.
Judge = Callable[[Kind, AnyTable | Reference | None, AnyTable, Settings, Context], Verdict]

_COUNTS_REMEMBERED = 28


@dataclass(frozen=True)
class Comparison:
    monitor: Monitor
    key: str
    time: datetime
    batch: AnyTable
    snapshot: Reference | None  # of the batch, if a later reference may be made of it
    store: Store | None  # only one that exists
    judge: Judge | None
    progress: Progress | None
    embeds_for: Store | None = None  # the store that will keep the batch's embedding

    def against(self, reference: AnyTable | Reference | None, context: Context | None = None) -> Verdict:
        """The `context` holds what only the caller knows."""
        context = replace(context or Context(), start=self.time, repeats=self._repeats, progress=self.progress)
        judge = partial(self.judge or decide, self.monitor.test, reference, self.batch)
        return self._clocks.judged(self.time, self.monitor.settings, lambda settings: judge(settings, context))

    def outcome(self, result: Verdict, **reference: Any) -> Outcome:
        # A batch of another length would teach later ones a wrong size.
        sample = self.snapshot.to_bytes() if self.snapshot and not self._clocks.loads(self.time) else None
        own = {"fingerprint": self._fingerprint, "sample": sample, "artifacts": self._embedding(result)}
        return Outcome.of(self.monitor, result, self.key, self.time, **own, **reference)

    def earlier_counts(self, since: datetime | None = None) -> list[tuple[datetime, int]]:
        """Drifted batches count too, or a lasting change in volume would never become usual."""
        counts = [
            (entry.batch_time.astimezone(self.time.tzinfo), entry.batch_rows)
            for entry in self._latest(_COUNTS_REMEMBERED)
            if entry.batch_rows and (since is None or entry.batch_time >= since)
        ]
        return [(start, rows) for start, rows in counts if not self._clocks.loads(start)]

    def earlier_effects(self) -> list[float]:
        """Of the latest batches that passed."""
        passed = (entry for entry in self._latest(MAX_BATCHES) if entry.passes)
        return [entry.effect_size for entry in passed if entry.effect_size is not None][-Rolling().batches :]

    def _latest(self, count: int) -> list[Entry]:
        if self.store is None:
            return []
        from kmedrift.store.timeline import Timeline

        with self.store.read() as connection:
            entries = Timeline(connection, self.monitor.name).latest(count, before=self.time)
        return [entry for entry in entries if entry.batch_key != self.key]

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
