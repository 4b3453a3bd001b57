"""The embedding that is stored with a batch's result."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kmedrift.features.embedding import MOST_CELLS, MOST_ROWS, Embedding
from kmedrift.store import embeddings
from kmedrift.tables.large import AnyTable, sample_of
from kmedrift.tables.schema import Schema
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
    frame = sample_of(batch)
    schema = snapshot.schema if snapshot else Schema.fit(batch, monitor.settings)
    untested = {*schema.left_out, *(() if snapshot else result.left_out)}
    schema = schema.select(name for name in schema.fields if name not in untested)
    size = min(MOST_ROWS, max(MOST_CELLS // max(len(schema.fields), 1), _FEWEST_ROWS))
    if len(frame) > size:
        frame = frame.iloc[np.random.default_rng(0).choice(len(frame), size, replace=False)]
    table = schema.read(frame)
    if not table or len(frame) < 2:
        return {}
    earlier = None
    if store.exists():
        with store.read() as connection:
            earlier = next(
                (Embedding.from_bytes(row.content) for row in embeddings.latest(connection, monitor.name, 1)), None
            )
    return {EMBEDDING: Embedding.of(table, earlier).to_bytes()}
