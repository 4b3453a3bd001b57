"""Turn batches' row samples into summaries, and add metrics, mutes, labels of incidents and unusualness."""

import json
import logging

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
INSTANT = sa.DateTime(timezone=True)
CHUNK = 1_000

RESULT = """
    id AS result_id, monitor, batch_key, batch_time, status, reason, passes, test, rule, statistic, pvalue, alpha,
    effect_size, effect_low, effect_high, reference_rows, batch_rows, reference_rows_used, batch_rows_used,
    reference_kind, reference_name, reference_version, reference_from, reference_to, n_resamples, seed,
    version AS library_version, details, incident_id, backfill, dag_id, task_id, run_id, recorded_at
"""

# New columns come last, since only then can PostgreSQL replace a view that other views are built on.
VIEWS = {
    "results": f"SELECT {RESULT}, unusualness FROM kmedrift_base_results WHERE superseded_at IS NULL",
    "superseded_results": f"""
        SELECT {RESULT}, superseded_at, unusualness FROM kmedrift_base_results WHERE superseded_at IS NOT NULL
    """,
    "incidents": """
        SELECT i.id AS incident_id, i.monitor, m.severity, i.kind,
               CASE WHEN i.resolved_at IS NULL THEN 'open' ELSE 'resolved' END AS status,
               i.summary, i.batches, i.first_batch_key, i.first_batch_time, i.last_batch_key, i.last_batch_time,
               i.announced <> '[]' AS paged, i.opened_at, i.acknowledged_at, i.acknowledged_by, i.note,
               i.snoozed_until, i.resolved_at, i.resolution, i.label, i.labelled_by, i.labelled_at, i.snoozed_by
        FROM kmedrift_base_incidents i JOIN kmedrift_base_monitors m ON m.name = i.monitor
    """,
    "mutes": """
        SELECT id AS mute_id, monitor, starts_at, ends_at, reason, created_by, created_at FROM kmedrift_base_mutes
    """,
}
METRICS = """
    SELECT r.monitor, r.batch_key, r.batch_time, m.column_name, f.key AS metric,
           CAST({0} AS DOUBLE PRECISION) AS value,
           CAST({1} AS DOUBLE PRECISION) AS usual_low,
           CAST({2} AS DOUBLE PRECISION) AS usual_high
    FROM kmedrift_base_results r JOIN kmedrift_base_metrics m ON m.result_id = r.id, json_each({figures}) f
    WHERE r.superseded_at IS NULL
"""


def upgrade() -> None:
    _add_tables_and_columns()
    _fill_unusualness()
    _summarise_samples()
    _replace_views()


def _add_tables_and_columns() -> None:
    op.create_table(
        "kmedrift_base_metrics",
        sa.Column("result_id", ID, sa.ForeignKey("kmedrift_base_results.id"), primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("column_name", sa.Text),
        sa.Column("figures", sa.Text, nullable=False),
    )
    op.create_table(
        "kmedrift_base_mutes",
        sa.Column("id", ID, primary_key=True),
        sa.Column("monitor", sa.Text),
        sa.Column("starts_at", INSTANT, nullable=False),
        sa.Column("ends_at", INSTANT, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("created_by", sa.Text),
        sa.Column("created_at", INSTANT, nullable=False),
        sqlite_autoincrement=True,
    )
    for table, column in [
        ("results", sa.Column("unusualness", sa.Double)),
        ("results", sa.Column("failed_runs", sa.Integer, nullable=False, server_default="0")),
        ("results", sa.Column("undated", sa.Boolean, nullable=False, server_default=sa.false())),
        ("monitors", sa.Column("timezone", sa.Text)),
        ("incidents", sa.Column("snoozed_by", sa.Text)),
        ("incidents", sa.Column("label", sa.Text)),
        ("incidents", sa.Column("labelled_by", sa.Text)),
        ("incidents", sa.Column("labelled_at", INSTANT)),
    ]:
        op.add_column(f"kmedrift_base_{table}", column)


def _fill_unusualness() -> None:
    """In Python, since PostgreSQL refuses to parse JSON that has an escaped NUL anywhere."""
    connection, last = op.get_bind(), 0
    following = sa.text(f"SELECT id, details FROM kmedrift_base_results WHERE id > :last ORDER BY id LIMIT {CHUNK}")
    while rows := connection.execute(following, {"last": last}).all():
        figures = [{"id": row.id, "figure": json.loads(row.details)["unusualness"]} for row in rows]
        connection.execute(sa.text("UPDATE kmedrift_base_results SET unusualness = :figure WHERE id = :id"), figures)
        last = rows[-1].id


def _summarise_samples() -> None:
    """One at a time. Rows that somebody asked `reference create` to keep stay as they are."""
    connection, last = op.get_bind(), ""
    if connection.dialect.name == "sqlite":
        op.execute("PRAGMA secure_delete = ON")
    kept = set(connection.scalars(sa.text("SELECT snapshot_id FROM kmedrift_base_references WHERE action = 'create'")))
    following = sa.text(f"SELECT id FROM kmedrift_base_snapshots WHERE id > :last ORDER BY id LIMIT {CHUNK}")
    while ids := connection.scalars(following, {"last": last}).all():
        for snapshot_id in (each for each in ids if each not in kept):
            _summarise(connection, snapshot_id)
        last = ids[-1]


def _summarise(connection: sa.Connection, snapshot_id: str) -> None:
    """A sample that cannot be read is of no use to its monitor, and is deleted. No other is ever lost."""
    from kmedrift.reference.snapshot import Reference
    from kmedrift.reference.upgrading import summarised

    def execute(statement: str, **more: bytes) -> sa.CursorResult:
        return connection.execute(sa.text(statement), {"id": snapshot_id, **more})

    content = bytes(execute("SELECT content FROM kmedrift_base_snapshots WHERE id = :id").scalar_one())
    is_readable = False
    try:
        is_readable = bool(Reference.from_bytes(content))
        summary = summarised(content)
    except MemoryError:
        raise
    except Exception as error:  # damaged bytes may raise anything, with a message that quotes a cell
        fate = "is kept as it is" if is_readable else "is damaged, and was deleted"
        logging.getLogger("kmedrift").warning("the stored sample %s %s (%s)", snapshot_id, fate, type(error).__name__)
        if not is_readable:
            execute("UPDATE kmedrift_base_results SET snapshot_id = NULL WHERE snapshot_id = :id")
            execute("DELETE FROM kmedrift_base_snapshots WHERE id = :id")
    else:
        execute("UPDATE kmedrift_base_snapshots SET content = :summary WHERE id = :id", summary=summary)


def _replace_views() -> None:
    if op.get_bind().dialect.name == "sqlite":
        metrics = METRICS.format(*(f"json_extract(f.value, '$[{at}]')" for at in range(3)), figures="m.figures")
        for name, query in (VIEWS | {"metrics": metrics}).items():
            op.execute(f"DROP VIEW IF EXISTS kmedrift_{name}")
            op.execute(f"CREATE VIEW kmedrift_{name} AS {query}")
    else:
        metrics = METRICS.format(*(f"f.value ->> {at}" for at in range(3)), figures="CAST(m.figures AS json)")
        for name, query in (VIEWS | {"metrics": metrics}).items():
            op.execute(f"CREATE OR REPLACE VIEW kmedrift_{name} AS {query}")
