"""Create the tables, and the views that docs/sql.md describes."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
INSTANT = sa.DateTime(timezone=True)
CURRENT = sa.text("superseded_at IS NULL")

RESULT = """
    id AS result_id, monitor, batch_key, batch_time, status, reason, passes, test, rule, statistic, pvalue, alpha,
    effect_size, effect_low, effect_high, reference_rows, batch_rows, reference_rows_used, batch_rows_used,
    reference_kind, reference_name, reference_version, reference_from, reference_to, n_resamples, seed,
    version AS library_version, details, incident_id, backfill, dag_id, task_id, run_id, recorded_at
"""

VIEWS = {
    "results": f"SELECT {RESULT} FROM kmedrift_base_results WHERE superseded_at IS NULL",
    "superseded_results": f"SELECT {RESULT}, superseded_at FROM kmedrift_base_results WHERE superseded_at IS NOT NULL",
    "kernels": """
        SELECT k.result_id, r.monitor, r.batch_key, r.batch_time, r.status, r.pvalue,
               k.position, k.family, k.columns, k.bandwidth, k.chosen_by, k.spec
        FROM kmedrift_base_kernels k JOIN kmedrift_base_results r ON r.id = k.result_id
        WHERE r.superseded_at IS NULL
    """,
    "findings": """
        SELECT f.result_id, r.monitor, r.batch_key, r.batch_time, r.status,
               f.position, f.column_name, f.columns, f.kind, f.segment, f.pvalue, f.effect_size, f.description
        FROM kmedrift_base_findings f JOIN kmedrift_base_results r ON r.id = f.result_id
        WHERE r.superseded_at IS NULL
    """,
    "incidents": """
        SELECT i.id AS incident_id, i.monitor, m.severity, i.kind,
               CASE WHEN i.resolved_at IS NULL THEN 'open' ELSE 'resolved' END AS status,
               i.summary, i.batches, i.first_batch_key, i.first_batch_time, i.last_batch_key, i.last_batch_time,
               i.announced <> '[]' AS paged, i.opened_at, i.acknowledged_at, i.acknowledged_by, i.note,
               i.snoozed_until, i.resolved_at, i.resolution
        FROM kmedrift_base_incidents i JOIN kmedrift_base_monitors m ON m.name = i.monitor
    """,
    "monitor_health": """
        SELECT m.name AS monitor, m.severity, m.dag_id,
               r.batch_key AS last_batch_key, r.batch_time AS last_batch_time, r.status AS last_status,
               m.last_run_at, m.due_at, m.due_at IS NOT NULL AND m.due_at < CURRENT_TIMESTAMP AS silent,
               (SELECT count(*) FROM kmedrift_base_incidents i
                WHERE i.monitor = m.name AND i.resolved_at IS NULL) AS open_incidents,
               (SELECT count(*) FROM kmedrift_base_deliveries d JOIN kmedrift_base_alerts a ON a.id = d.alert_id
                WHERE a.monitor = m.name AND d.state = 'pending') AS undelivered_alerts
        FROM kmedrift_base_monitors m LEFT JOIN kmedrift_base_results r ON r.id = (
            SELECT id FROM kmedrift_base_results WHERE monitor = m.name AND superseded_at IS NULL
            ORDER BY batch_time DESC, arrived_at DESC LIMIT 1
        )
    """,
    "alerts": """
        SELECT a.id AS alert_id, a.monitor, a.incident_id, a.batch_key, a.kind, a.severity, a.title, a.body,
               a.created_at, d.channel, d.state, d.attempts, d.last_error, d.delivered_at
        FROM kmedrift_base_alerts a LEFT JOIN kmedrift_base_deliveries d ON d.alert_id = a.id
    """,
    "references": """
        SELECT name, version, kind, action, origin, effective_from, since, row_count, periods,
               created_at, created_by, reason
        FROM kmedrift_base_references
    """,
}


def upgrade() -> None:
    op.create_table(
        "kmedrift_base_monitors",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("severity", sa.Text, nullable=False),
        sa.Column("channels", sa.Text, nullable=False),
        sa.Column("dag_id", sa.Text),
        sa.Column("last_run_at", INSTANT),
        sa.Column("due_at", INSTANT),
    )
    op.create_table(
        "kmedrift_base_snapshots",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "kmedrift_base_references",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("origin", sa.Integer, nullable=False),
        sa.Column("created_at", INSTANT, nullable=False),
        sa.Column("effective_from", INSTANT),
        sa.Column("since", INSTANT),
        sa.Column("created_by", sa.Text),
        sa.Column("reason", sa.Text),
        sa.Column("snapshot_id", sa.Text),
        sa.Column("row_count", sa.BigInteger),
        sa.Column("periods", sa.Integer),
    )
    op.create_table(
        "kmedrift_base_incidents",
        sa.Column("id", ID, primary_key=True),
        sa.Column("monitor", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("summary", sa.Text, nullable=False),
        sa.Column("opened_at", INSTANT, nullable=False),
        sa.Column("batches", sa.Integer, nullable=False),
        sa.Column("announced", sa.Text, nullable=False),
        sa.Column("first_batch_key", sa.Text),
        sa.Column("last_batch_key", sa.Text),
        sa.Column("resolution", sa.Text),
        sa.Column("acknowledged_by", sa.Text),
        sa.Column("note", sa.Text),
        sa.Column("first_batch_time", INSTANT),
        sa.Column("last_batch_time", INSTANT),
        sa.Column("resolved_at", INSTANT),
        sa.Column("acknowledged_at", INSTANT),
        sa.Column("snoozed_until", INSTANT),
        sa.Index("kmedrift_ix_incidents_monitor", "monitor", "resolved_at"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "kmedrift_base_results",
        sa.Column("id", ID, primary_key=True),
        sa.Column("monitor", sa.Text, nullable=False),
        sa.Column("batch_key", sa.Text, nullable=False),
        sa.Column("batch_time", INSTANT, nullable=False),
        sa.Column("weekday", sa.Integer, nullable=False),
        sa.Column("arrived_at", INSTANT, nullable=False),
        sa.Column("recorded_at", INSTANT, nullable=False),
        sa.Column("superseded_at", INSTANT),
        sa.Column("backfill", sa.Boolean, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("test", sa.Text, nullable=False),
        sa.Column("rule", sa.Text, nullable=False),
        sa.Column("alpha", sa.Double, nullable=False),
        sa.Column("statistic", sa.Double),
        sa.Column("pvalue", sa.Double),
        sa.Column("effect_size", sa.Double),
        sa.Column("effect_low", sa.Double),
        sa.Column("effect_high", sa.Double),
        sa.Column("reference_rows", sa.BigInteger),
        sa.Column("batch_rows", sa.BigInteger),
        sa.Column("reference_rows_used", sa.BigInteger),
        sa.Column("batch_rows_used", sa.BigInteger),
        sa.Column("seed", sa.BigInteger),
        sa.Column("n_resamples", sa.Integer),
        sa.Column("reference_version", sa.Integer),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("details", sa.Text, nullable=False),
        sa.Column("reference_kind", sa.Text),
        sa.Column("reference_name", sa.Text),
        sa.Column("dag_id", sa.Text),
        sa.Column("task_id", sa.Text),
        sa.Column("run_id", sa.Text),
        sa.Column("fingerprint", sa.Text),
        sa.Column("snapshot_id", sa.Text),
        sa.Column("reference_from", INSTANT),
        sa.Column("reference_to", INSTANT),
        sa.Column("anchor_from", INSTANT),
        sa.Column("anchor_to", INSTANT),
        sa.Column("beyond_anchor", sa.Boolean, nullable=False),
        sa.Column("passes", sa.Boolean, nullable=False),
        sa.Column("failing", sa.Boolean, nullable=False),
        sa.Column("incident_id", ID),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Index("kmedrift_ix_results_anchor", "monitor", "beyond_anchor", "status", "batch_time", "arrived_at"),
        sa.Index("kmedrift_ix_results_fingerprint", "monitor", "fingerprint"),
        sa.Index("kmedrift_ix_results_incident", "incident_id"),
        sa.Index(
            "kmedrift_ix_results_key",
            "monitor",
            "batch_key",
            unique=True,
            sqlite_where=CURRENT,
            postgresql_where=CURRENT,
        ),
        sa.Index("kmedrift_ix_results_time", "monitor", "batch_time", "arrived_at"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "kmedrift_base_kernels",
        sa.Column("result_id", ID, sa.ForeignKey("kmedrift_base_results.id"), primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("family", sa.Text, nullable=False),
        sa.Column("columns", sa.Text, nullable=False),
        sa.Column("bandwidth", sa.Double),
        sa.Column("chosen_by", sa.Text, nullable=False),
        sa.Column("spec", sa.Text),
        sa.Column("details", sa.Text, nullable=False),
    )
    op.create_table(
        "kmedrift_base_findings",
        sa.Column("result_id", ID, sa.ForeignKey("kmedrift_base_results.id"), primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("columns", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("description", sa.Text, nullable=False),
        sa.Column("column_name", sa.Text),
        sa.Column("segment", sa.Text),
        sa.Column("pvalue", sa.Double),
        sa.Column("effect_size", sa.Double),
        sa.Column("details", sa.Text, nullable=False),
    )
    op.create_table(
        "kmedrift_base_artifacts",
        sa.Column("result_id", ID, sa.ForeignKey("kmedrift_base_results.id"), primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "kmedrift_base_alerts",
        sa.Column("id", ID, primary_key=True),
        sa.Column("monitor", sa.Text, nullable=False),
        sa.Column("incident_id", ID, nullable=False),
        sa.Column("created_at", INSTANT, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("severity", sa.Text, nullable=False),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("thread", sa.Text, nullable=False),
        sa.Column("batch_key", sa.Text),
        sa.Index("kmedrift_ix_alerts_incident", "incident_id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "kmedrift_base_deliveries",
        sa.Column("alert_id", ID, sa.ForeignKey("kmedrift_base_alerts.id"), primary_key=True),
        sa.Column("channel", sa.Text, primary_key=True),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("locator", sa.Text),
        sa.Column("last_error", sa.Text),
        sa.Column("claimed_until", INSTANT),
        sa.Column("delivered_at", INSTANT),
        sa.Index("kmedrift_ix_deliveries_state", "state"),
    )
    for name, query in VIEWS.items():
        op.execute(f"CREATE VIEW kmedrift_{name} AS {query}")
