"""A monitor's batches as points: those most like one of them, and a metric predicted from those that have it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kmedrift.errors import ConfigurationError, InputError
from kmedrift.features.embedding import Embedding
from kmedrift.features.embedding_distances import Cloud
from kmedrift.monitor.definition.identity import time_in_key
from kmedrift.monitor.definition.monitor import Monitor
from kmedrift.monitor.stores import StoreSpec, opened
from kmedrift.stats import process
from kmedrift.store import embeddings, incidents, monitors, results
from kmedrift.store.incidents import Incident
from kmedrift.store.timeline import Timeline
from kmedrift.verdicts import KernelChoice

if TYPE_CHECKING:
    import sqlalchemy as sa

MOST_BATCHES = 2_000  # the latest
FEWEST_KNOWN, MOST_KNOWN = 15, 400  # batches whose metric has arrived; the latest


@dataclass(frozen=True)
class Neighbour:
    """`distance` is in units of that between two typical batches. `mmd` is under a kernel bounded by 1."""

    batch_key: str
    batch_time: datetime
    status: str
    reason: str
    distance: float
    mmd: float
    differs_most_in: str | None  # a column
    incident: Incident | None
    result_id: int


@dataclass(frozen=True)
class Similar:
    """The earlier batches most like one, nearest first, and the nearest batch of each other incident."""

    batch_key: str
    batches: list[Neighbour]
    incidents: list[Neighbour]


@dataclass(frozen=True, eq=False)
class Forecast:
    """Both tables have `batch_time`, `predicted`, `low` and `high` (a 90% interval), by batch key."""

    predictions: pd.DataFrame  # of the batches whose metric has not arrived; `is_novel` if none like it is known
    held_out: pd.DataFrame = field(repr=False)  # of the others, each by the folds without it, beside the `actual`
    score: float  # cross-validated R²: 1 is perfect, and 0 no better than the mean
    error: float  # cross-validated mean absolute error
    baseline_error: float  # the same, of the mean
    kernel: KernelChoice = field(repr=False)


@dataclass(frozen=True, eq=False)
class Batches:
    """Stored batches, oldest first."""

    rows: Sequence[sa.Row]
    cloud: Cloud

    @classmethod
    def load(cls, connection: sa.Connection, monitor: str, count: int, until: datetime | None = None) -> Batches | None:
        if not (rows := embeddings.latest(connection, monitor, count, until)):
            return None
        stored = [Embedding.from_bytes(row.content) for row in rows]
        kept = [at for at, each in enumerate(stored) if each.shares_map(stored[-1])]
        return cls([rows[at] for at in kept], Cloud.of([stored[at] for at in kept]))

    def position(self, key: str) -> int | None:
        return next((at for at, row in enumerate(self.rows) if row.batch_key == key), None)

    def similar(self, connection: sa.Connection, position: int, count: int) -> Similar:
        gaps, own = self.cloud.squared_gaps(position), self.rows[position]
        blamed = {finding.columns[0] for finding in results.load(connection, own.id).findings if finding.columns}
        scaled = gaps * self.cloud.focused_on(blamed)[:, None]
        distances = scaled.sum(axis=0)
        columns = [at for at, part in enumerate(self.cloud.parts) if part is not None]

        def neighbour(at: int) -> Neighbour:
            row, most = self.rows[at], max(columns, key=lambda part: scaled[part, at])
            stands_out = gaps[most, at] > 2 * self.cloud.typical[most]
            distance, mmd = np.sqrt(np.maximum([distances[at], gaps[:, at].mean()], 0)).tolist()
            incident = incidents.get(connection, row.incident_id) if _in_incident(row) else None
            column = self.cloud.parts[most] if stands_out else None
            return Neighbour(
                row.batch_key, row.batch_time, row.status, row.reason, distance, mmd, column, incident, row.id
            )

        nearest = np.argsort(distances[:position], kind="stable").tolist()
        of_incidents: dict[int, int] = {}
        for at in nearest:
            if _in_incident(row := self.rows[at]) and row.incident_id != own.incident_id:
                of_incidents.setdefault(row.incident_id, at)
        chosen = nearest[:count], list(of_incidents.values())[:count]
        return Similar(own.batch_key, *(list(map(neighbour, each)) for each in chosen))


def similar_batches(
    monitor: Monitor | str, key: str | None = None, *, count: int = 5, store: StoreSpec = None
) -> Similar:
    """The `count` earlier batches, and incidents, most like the batch `key` (by default the latest).

    Each column counts in units of its own usual variation, and the columns of the batch's findings carry 80% of the
    weight. The latest 2,000 batches are searched, by their embeddings: the means of 24 Fourier features of each column
    and 128 of pairs and triples, from up to 5,000 rows. Monitors of dependence or goodness of fit store none. A
    number's scale is frozen by its first batch, so first batches that ran at the same time must be run again.
    """
    if not isinstance(count, int) or count < 1:
        raise ConfigurationError(f"count must be a positive whole number, not {count!r}")
    monitor = monitor if isinstance(monitor, Monitor) else Monitor(name=monitor)
    with opened(store or monitor.store) as opened_store, opened_store.read() as connection:
        monitors.require(connection, monitor.name)
        entry = None if key is None else Timeline(connection, monitor.name).find(str(key))
        batches = _required(connection, monitor.name, entry.batch_time if entry else None)
        position = len(batches.rows) - 1 if key is None else batches.position(str(key))
        if position is None:
            raise ConfigurationError(f"the store has no embedding of monitor {monitor.name!r} for the batch {key!r}")
        return batches.similar(connection, position, count)


def predict_metric(
    monitor: Monitor | str, metric: Mapping[Any, float] | pd.Series, *, store: StoreSpec = None
) -> Forecast:
    """Predict a number for the batches that lack it, from those that have it, by how alike their rows are.

    `metric` gives the known values by batch key or batch time: 15 at least, of which the latest 400 are used. It is not
    stored. This is Gaussian-process regression under exp(-MMD² / 2h²), tuned by the marginal likelihood. The errors of
    five folds, which are stretches of time, set the intervals. A change in how labels follow the rows goes unnoticed.
    """
    monitor = monitor if isinstance(monitor, Monitor) else Monitor(name=monitor)
    with opened(store or monitor.store) as opened_store, opened_store.read() as connection:
        monitors.require(connection, monitor.name)
        batches = _required(connection, monitor.name)
    values, cloud = _matched(metric, batches.rows, monitor.timezone), batches.cloud
    arrived = ~np.isnan(values)
    known = np.flatnonzero(arrived)[-MOST_KNOWN:]
    if len(known) < FEWEST_KNOWN:
        raise InputError(
            f"the metric is known for {len(known)} of the {len(values):,} stored batches, and {FEWEST_KNOWN} are "
            f"needed: give it by batch key, such as {batches.rows[-1].batch_key!r}, or by batch time"
        )
    if np.ptp(values[known]) == 0:
        raise InputError("the metric is the same in every batch, so there is nothing to learn")
    values[: known[0]] = np.nan
    fixed = [cloud.squared_distances(weights) for weights in (cloud.even, cloud.by_usual)]
    fit = process.regress(lambda some: [*fixed, cloud.squared_distances(cloud.relevance(some, values))], values)
    table = pd.DataFrame(
        {
            "batch_time": [row.batch_time for row in batches.rows],
            "predicted": fit.mean,
            "low": fit.mean - fit.margin,
            "high": fit.mean + fit.margin,
        },
        pd.Index([row.batch_key for row in batches.rows], name="batch_key"),
    )
    apart = fixed[1][:, known]
    apart[known, np.arange(len(known))] = np.inf
    nearest = apart.min(axis=1)
    how = f"marginal likelihood; columns weighted {('evenly', 'by their usual variation', 'by relevance')[fit.choice]}"
    return Forecast(
        predictions=table.assign(is_novel=nearest > 4 * np.quantile(nearest[known], 0.8))[~arrived],
        held_out=table.assign(actual=values).iloc[known],
        score=fit.score,
        error=fit.error,
        baseline_error=fit.baseline_error,
        kernel=KernelChoice("gaussian on distributions", tuple(filter(None, cloud.parts)), fit.bandwidth, how),
    )


def _required(connection: sa.Connection, monitor: str, until: datetime | None = None) -> Batches:
    if (batches := Batches.load(connection, monitor, MOST_BATCHES, until)) is None:
        raise ConfigurationError(f"the store has no embeddings of monitor {monitor!r}: its test needs a reference")
    return batches


def _in_incident(row: sa.Row) -> bool:
    return row.incident_id is not None and not row.passes


def _matched(metric: Any, rows: Sequence[sa.Row], zone: str | None) -> np.ndarray:
    """Each batch's value, or NaN."""
    if not isinstance(metric, Mapping | pd.Series):
        raise InputError("the metric must be a Series or a mapping, by batch key or batch time")
    by_key = {row.batch_key: at for at, row in enumerate(rows)}
    by_time = {row.batch_time.timestamp(): at for at, row in enumerate(rows)}
    values = np.full(len(rows), np.nan)
    for key, value in metric.items():
        moment = time_in_key(str(key), zone)
        at = by_key.get(str(key), by_time.get(moment.timestamp()) if moment else None)
        if at is None or pd.isna(value):
            continue
        if not np.isfinite(number := pd.to_numeric(value, errors="coerce")):
            raise InputError(f"the metric of batch {rows[at].batch_key!r} is not a finite number")
        if not np.isnan(values[at]):
            raise InputError(f"the metric has two values for the batch {rows[at].batch_key!r}")
        values[at] = number
    return values
