"""The embedding that is stored with a batch's result."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kmedrift.features.embedding import MOST_CELLS, MOST_ROWS, Embedding
from kmedrift.store import embeddings
from kmedrift.tables.alignment import VALUES_TESTED
from kmedrift.tables.columns import Times, named_columns, read_column
from kmedrift.tables.large import AnyTable, sample_of
from kmedrift.tables.roles import natural_form
from kmedrift.verdicts import EMBEDDING, Verdict

if TYPE_CHECKING:
    from kmedrift.monitor.definition.monitor import Monitor
    from kmedrift.reference.snapshot import Reference
    from kmedrift.store import Store

_FEWEST_ROWS = 500  # of a wide table


def embedding_artifact(
    batch: AnyTable, monitor: Monitor, snapshot: Reference | None, result: Verdict, store: Store
) -> dict[str, bytes]:
    """Of the columns whose values are tested, in the map of the monitor's other batches."""
    frame, settings = sample_of(batch), monitor.settings
    if snapshot:
        tested = {name for name, role in snapshot.roles.items() if role in VALUES_TESTED}
        tested |= set(snapshot.periods[0].sample.column_names) - set(snapshot.roles) - {settings.group}  # all null
    else:
        tested = set(settings.columns or map(str, frame.columns)) - {*settings.exclude, *result.left_out}
    size = min(MOST_ROWS, max(MOST_CELLS // max(len(tested), 1), _FEWEST_ROWS))
    if len(frame) > size:
        frame = frame.iloc[np.random.default_rng(0).choice(len(frame), size, replace=False)]
    columns = named_columns(frame, "batch")
    table = {name: natural_form(read_column(columns[name])) for name in columns if name in tested}
    table = {name: column for name, column in table.items() if not isinstance(column, Times)}
    if not table or len(frame) < 2:
        return {}
    earlier = None
    if store.exists():
        with store.read() as connection:
            earlier = next(
                (Embedding.from_bytes(row.content) for row in embeddings.latest(connection, monitor.name, 1)), None
            )
    return {EMBEDDING: Embedding.of(table, earlier).to_bytes()}
