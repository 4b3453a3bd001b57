"""One batch under a monitor's test, with what the store remembers of the batches before it."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property, partial
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from kmedrift.checks.context import Context
from kmedrift.checks.pipeline import decide
from kmedrift.monitor.definition.monitor import Monitor, Rolling
from kmedrift.monitor.outcome import Outcome
from kmedrift.monitor.runs.clock_changes import ClockChanges
from kmedrift.reference.census import Census
from kmedrift.reference.profiles.cells import TABLE
from kmedrift.reference.profiles.profile import Past, Profile
from kmedrift.reference.snapshot import Reference
from kmedrift.settings import Progress
from kmedrift.tables.large import AnyTable
from kmedrift.verdicts import Verdict

if TYPE_CHECKING:
    from kmedrift.store import Store
    from kmedrift.store.timeline import Entry

_COUNTS_REMEMBERED, _WEEKS_REMEMBERED, _MAX_ENTRIES = 64, timedelta(weeks=5), 4000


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
        profile = self.snapshot.periods[0].profile if self.snapshot else None
        context = replace(context, profile=profile, wants_metrics=self.is_kept)
        context = replace(context, wants_pvalue=not (self.store and self.store.is_scratch))
        judge = partial(decide, self.monitor.test, reference, self.batch)
        return self._clocks.judged(self.time, self.monitor.settings, lambda settings: judge(settings, context))

    def outcome(self, result: Verdict, **reference: Any) -> Outcome:
        # A batch of another length would teach later ones a wrong size.
        sample = self.snapshot.to_bytes() if self.snapshot and not self._clocks.loads(self.time) else None
        own = {"fingerprint": self._fingerprint, "sample": sample, "artifacts": self._embedding(result)}
        return Outcome.of(self.monitor, result, self.key, self.time, **own, **reference)

    def earlier_counts(self, since: datetime | None = None, marked: Mapping[Any, Past] | None = None) -> list[Past]:
        """The latest row counts and, of batches within a day, those of this time of day in the last weeks.

        A batch takes the marks of that in `marked` with its start. An empty one says nothing until rows come again.
        """
        entries = [
            each for each in self._entries if each.batch_rows is not None and (not since or each.batch_time >= since)
        ]
        unfilled = set(takewhile(lambda each: not (each.passes or each.batch_rows), reversed(entries)))
        counts = []
        for ago, entry in enumerate(reversed(entries)):
            start = entry.batch_time.astimezone(self.time.tzinfo)
            if (ago < _COUNTS_REMEMBERED or start.time() == self.time.time()) and not self._clocks.loads(start):
                marks = frozenset([] if entry.passes or entry.batch_rows else [TABLE])
                own = Past(Profile(0), start, marks, ignored=marks if entry in unfilled else frozenset())
                own = (marked or {}).get(start, own)
                counts.append(replace(own, profile=Profile(entry.batch_rows or 0)))
        return counts[: 2 * _COUNTS_REMEMBERED][::-1]

    def earlier_effects(self) -> list[float]:
        """Of the latest batches that passed."""
        passed = (entry for entry in self._entries if entry.passes)
        return [entry.effect_size for entry in passed if entry.effect_size is not None][-Rolling().batches :]

    @cached_property
    def _entries(self) -> list[Entry]:
        if self.store is None:
            return []
        from kmedrift.store.timeline import Timeline

        with self.store.read() as connection:
            timeline = Timeline(connection, self.monitor.name)
            entries = timeline.latest(2 * _COUNTS_REMEMBERED, before=self.time)
            if len(entries) == 2 * _COUNTS_REMEMBERED and entries[0].batch_time > self.time - _WEEKS_REMEMBERED:
                entries = timeline.latest(_MAX_ENTRIES, before=self.time)
                entries = [each for each in entries if each.batch_time >= self.time - _WEEKS_REMEMBERED]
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
