"""The tables as the queries see them. Only migrations create them, and users read the views that migrations define."""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa

from kmedrift.store.types import Id, Instant, Json, Text

REVISION = "0002"
VERSION_TABLE = "kmedrift_schema_version"

metadata = sa.MetaData()


def _table(name: str, *parts: Any) -> sa.Table:
    return sa.Table(f"kmedrift_base_{name}", metadata, *parts)


def _required(name: str, *parts: Any) -> sa.Column[Any]:
    return sa.Column(name, *parts, nullable=False)


def _optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def _part_of_result() -> sa.Column[Any]:
    return sa.Column("result_id", Id, sa.ForeignKey("kmedrift_base_results.id"), primary_key=True)


monitors = _table(
    "monitors",
    sa.Column("name", Text, primary_key=True),
    _required("severity", Text),
    _required("channels", Json),  # name: where its URL is found, never the URL
    *_optional(Text, "dag_id", "timezone"),
    *_optional(Instant, "last_run_at", "due_at"),
)

snapshots = _table("snapshots", sa.Column("id", Text, primary_key=True), _required("content", sa.LargeBinary))

references = _table(
    "references",
    sa.Column("name", Text, primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    _required("kind", Text),
    _required("action", Text),
    _required("origin", sa.Integer),
    _required("created_at", Instant),
    *_optional(Instant, "effective_from", "since"),
    *_optional(Text, "created_by", "reason", "snapshot_id"),
    sa.Column("row_count", sa.BigInteger),
    sa.Column("periods", sa.Integer),
)

incidents = _table(
    "incidents",
    sa.Column("id", Id, primary_key=True),
    _required("monitor", Text),
    _required("kind", Text),
    _required("summary", Text),
    _required("opened_at", Instant),
    _required("batches", sa.Integer),
    _required("announced", Json),
    *_optional(Text, "first_batch_key", "last_batch_key", "resolution", "acknowledged_by", "note"),
    *_optional(Instant, "first_batch_time", "last_batch_time", "resolved_at", "acknowledged_at", "snoozed_until"),
    *_optional(Text, "snoozed_by", "label", "labelled_by"),
    sa.Column("labelled_at", Instant),
    sa.Index("kmedrift_ix_incidents_monitor", "monitor", "resolved_at"),
)

_CURRENT = sa.text("superseded_at IS NULL")

results = _table(
    "results",
    sa.Column("id", Id, primary_key=True),
    _required("monitor", Text),
    _required("batch_key", Text),
    _required("batch_time", Instant),
    _required("weekday", sa.Integer),  # in the zone that batch_time was given in
    _required("arrived_at", Instant),  # when its batch was first recorded
    _required("recorded_at", Instant),
    sa.Column("superseded_at", Instant),
    _required("backfill", sa.Boolean),
    _required("status", Text),
    _required("reason", Text),
    _required("test", Text),
    _required("rule", Text),
    _required("alpha", sa.Double),
    *_optional(sa.Double, "statistic", "pvalue", "effect_size", "effect_low", "effect_high", "unusualness"),
    *_optional(sa.BigInteger, "reference_rows", "batch_rows", "reference_rows_used", "batch_rows_used", "seed"),
    *_optional(sa.Integer, "n_resamples", "reference_version"),
    _required("version", Text),
    _required("details", Json),  # the fields of a Verdict that have no column
    *_optional(Text, "reference_kind", "reference_name", "dag_id", "task_id", "run_id", "fingerprint", "snapshot_id"),
    *_optional(Instant, "reference_from", "reference_to", "anchor_from", "anchor_to"),
    _required("beyond_anchor", sa.Boolean),
    _required("passes", sa.Boolean),
    _required("failing", sa.Boolean),  # it does not pass, and nobody has closed its incident by hand
    sa.Column("incident_id", Id),
    _required("digest", Text),  # equal for a retry that found the same
    _required("failed_runs", sa.Integer),  # of this batch, since it passed, that could not test it
    _required("undated", sa.Boolean),  # it was given no time, and took that of the clock
    sa.Index(
        "kmedrift_ix_results_key", "monitor", "batch_key", unique=True, sqlite_where=_CURRENT, postgresql_where=_CURRENT
    ),
    sa.Index("kmedrift_ix_results_time", "monitor", "batch_time", "arrived_at"),
    sa.Index("kmedrift_ix_results_fingerprint", "monitor", "fingerprint"),
    sa.Index("kmedrift_ix_results_anchor", "monitor", "beyond_anchor", "status", "batch_time", "arrived_at"),
    sa.Index("kmedrift_ix_results_incident", "incident_id"),
)

kernels = _table(
    "kernels",
    _part_of_result(),
    sa.Column("position", sa.Integer, primary_key=True),
    _required("family", Text),
    _required("columns", Json),
    sa.Column("bandwidth", sa.Double),
    _required("chosen_by", Text),
    sa.Column("spec", Json),
    _required("details", Json),
)

findings = _table(
    "findings",
    _part_of_result(),
    sa.Column("position", sa.Integer, primary_key=True),
    _required("columns", Json),
    _required("kind", Text),
    _required("description", Text),
    *_optional(Text, "column_name", "segment"),
    *_optional(sa.Double, "pvalue", "effect_size"),
    _required("details", Json),
)

metrics = _table(
    "metrics",
    _part_of_result(),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("column_name", Text),
    _required("figures", Json),  # metric: [value, usual low, usual high]
)

# What else belongs to a result and is too large for its row: a report, an embedding, a learned kernel's weights.
artifacts = _table(
    "artifacts", _part_of_result(), sa.Column("name", Text, primary_key=True), _required("content", sa.LargeBinary)
)

mutes = _table(
    "mutes",
    sa.Column("id", Id, primary_key=True),
    *(_required(name, Instant) for name in ("starts_at", "ends_at", "created_at")),
    *_optional(Text, "monitor", "reason", "created_by"),
)

alerts = _table(
    "alerts",
    sa.Column("id", Id, primary_key=True),
    _required("monitor", Text),
    _required("incident_id", Id),
    _required("created_at", Instant),
    *(_required(name, Text) for name in ("kind", "severity", "title", "body", "thread")),
    sa.Column("batch_key", Text),
    sa.Index("kmedrift_ix_alerts_incident", "incident_id"),
)

deliveries = _table(
    "deliveries",
    sa.Column("alert_id", Id, sa.ForeignKey("kmedrift_base_alerts.id"), primary_key=True),
    sa.Column("channel", Text, primary_key=True),
    _required("state", Text),
    _required("attempts", sa.Integer),
    *_optional(Text, "locator", "last_error"),
    *_optional(Instant, "claimed_until", "delivered_at"),
    sa.Index("kmedrift_ix_deliveries_state", "state"),
)
