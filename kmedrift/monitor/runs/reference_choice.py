"""Finding what a batch is compared with: nothing, data that came with it, a stored version, or earlier batches."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING, Any

from kmedrift import times
from kmedrift.checks.context import Context
from kmedrift.checks.independence.options import DependenceKind
from kmedrift.errors import ConfigurationError
from kmedrift.monitor.definition import inputs
from kmedrift.monitor.definition.monitor import Fixed, Monitor, Rolling
from kmedrift.monitor.outcome import Outcome
from kmedrift.monitor.runs.comparison import Comparison
from kmedrift.reference.profiles.profile import Profile
from kmedrift.reference.snapshot import PERIOD_CELLS, PROFILED_CELLS, Reference
from kmedrift.settings import Progress, Settings
from kmedrift.sources import open_table
from kmedrift.tables.large import AnyTable

if TYPE_CHECKING:
    from kmedrift.store import Store

# The batch is read last, because a text file takes its types from the reference.
ReadBatch = Callable[[AnyTable | Reference | None, Profile | None], Comparison]


def compare_batch(
    monitor: Monitor,
    batch: Any,
    reference: Any,
    key: str,
    time: datetime,
    store: Store | None,
    progress: Progress | None,
) -> Outcome:
    existing = store if store and store.exists() else None
    is_kept = store is not None and not store.is_scratch
    if not monitor.test.needs_reference:
        table = open_table(batch, Settings(seed=monitor.seed), monitor.settings.needed_columns())
        alone = Comparison(monitor, key, time, table, None, existing, progress, is_kept)
        effects = alone.earlier_effects() if store and monitor.test.gross_effect is not None else None
        return alone.outcome(
            alone.against(None, Context(earlier_counts=alone.earlier_counts(), earlier_effects=effects))
        )
    keeper = store if is_kept and not isinstance(monitor.test, DependenceKind) else None

    cells = PROFILED_CELLS if monitor.by_profile else PERIOD_CELLS

    def read_batch(against: AnyTable | Reference | None, latest: Profile | None) -> Comparison:
        frame = inputs.read(monitor, batch, against.like if isinstance(against, Reference) else against)
        snapshot = None
        if not isinstance(against, AnyTable) and not frame.empty:  # with a given reference, no row is stored
            earlier = against.settled_schema if against else None
            snapshot = Reference.of(frame, monitor.settings, time, earlier, latest, cells)
        return Comparison(monitor, key, time, frame, snapshot, existing, progress, is_kept, keeper)

    if reference is None and isinstance(monitor.reference, Fixed) and monitor.reference.source is not None:
        reference = inputs.filled(monitor.reference.source, monitor, key, time)
    if reference is None and monitor.test.needs_keys:
        reference = inputs.previous_source(monitor, time)
    if reference is not None:
        frame = inputs.read(monitor, reference)
        comparison = read_batch(frame, None)
        result = comparison.against(frame, Context(earlier_counts=comparison.earlier_counts()))
        return comparison.outcome(result, reference_kind="given")
    if store is None:
        raise ConfigurationError(f"monitor {monitor.name!r} needs a store for its reference, or the reference's data")
    if isinstance(monitor.reference, Fixed):
        return _against_stored(monitor, key, time, existing, read_batch)
    return _against_rolling(monitor, monitor.reference, key, time, existing, read_batch)


def _against_stored(monitor: Monitor, key: str, time: datetime, store: Store | None, read_batch: ReadBatch) -> Outcome:
    from kmedrift.monitor.runs import fixed

    name, stored = monitor.reference_name, None
    if store:
        with store.read() as connection:
            stored = fixed.recall(connection, monitor.name, name, key, time)
    if stored is None:
        when = times.format_time(time)
        raise ConfigurationError(f"the store has no reference {name!r} for {when}: see `kmedrift reference create`")
    return fixed.outcome_of(read_batch(stored.rows, stored.rows.periods[-1].profile), stored)


def _against_rolling(
    monitor: Monitor, spec: Rolling, key: str, time: datetime, store: Store | None, read_batch: ReadBatch
) -> Outcome:
    from kmedrift.monitor.runs import rolling

    memory = rolling.Memory()
    if store:
        with store.read() as connection:
            memory = rolling.recall(connection, monitor, spec, key, time)
    return rolling.outcome_of(
        read_batch(memory.window.rows if memory.window else None, memory.latest), memory, spec.kind
    )
