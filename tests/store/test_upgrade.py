"""The store of release 0.1.0, on both databases, becomes today's."""

import itertools
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command, config

from kmedrift.monitor import run
from kmedrift.reference.snapshot import Reference
from kmedrift.store import Store, schema
from tests.store.released import FIXED, FOLDER, ROLLING, orders
from tests.store.test_processes import PROCESSES, finished
from tests.support.outcomes import day
from tests.support.writers import upgrade_and_die

FIXTURE = FOLDER / "0001.sqlite"
VIEWS = ("results", "kernels", "findings", "incidents", "alerts", "references")
CREATED = "SELECT snapshot_id FROM kmedrift_base_references"


@pytest.fixture
def old(store_url, webhook, monkeypatch):
    """An engine for the fixture's contents."""
    monkeypatch.setenv("FIXTURE_HOOK", webhook.url)
    engine = sa.create_engine(store_url, poolclass=sa.NullPool)
    if engine.dialect.name == "sqlite":
        shutil.copy(FIXTURE, engine.url.database)
        return engine
    source, tables = sa.create_engine(f"sqlite:///{FIXTURE}", poolclass=sa.NullPool), sa.MetaData()
    tables.reflect(source, only=lambda name, _: name != schema.VERSION_TABLE)
    with source.connect() as reading, engine.begin() as connection:
        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", "kmedrift.store:migrations")
        command.upgrade(settings, "0001")
        connection.exec_driver_sql("SET TIME ZONE 'UTC'")
        for table in tables.sorted_tables:
            connection.execute(table.insert(), [dict(row) for row in reading.execute(table.select()).mappings()])
        for name in ("results", "incidents", "alerts"):
            connection.exec_driver_sql(f"SELECT setval('kmedrift_base_{name}_id_seq', 100)")
    return engine


def execute(engine, statement, **parameters):
    with engine.begin() as connection:
        result = connection.execute(sa.text(statement), parameters)
        return [dict(row) for row in result.mappings()] if result.returns_rows else None


def records(engine):
    return {view: execute(engine, f"SELECT * FROM kmedrift_{view} ORDER BY 1, 2, 7") for view in VIEWS}


def samples(engine):
    return {row["id"]: bytes(row["content"]) for row in execute(engine, "SELECT * FROM kmedrift_base_snapshots")}


def test_every_record_is_kept_and_only_created_references_keep_their_rows(old):
    before, rows = records(old), samples(old)
    assert Store(old).upgrade()
    after, summaries = records(old), samples(old)
    for view, kept in before.items():
        assert [{name: row[name] for name in kept[0]} for row in after[view]] == kept
    assert after["results"][-1]["unusualness"] > 1
    (created,) = (row["snapshot_id"] for row in execute(old, CREATED))
    assert (summaries.keys(), summaries.pop(created)) == (rows.keys() - {created}, rows[created])
    assert all(Reference.from_bytes(each).periods[0].profile.rows == 100 for each in summaries.values())


@pytest.mark.slow
def test_monitors_go_on_without_a_warm_up(old):
    results = [run(ROLLING, orders(n, price=price), time=day(n), store=old).result for n, price in [(9, 10), (10, 15)]]
    assert [(each.status, each.rule) for each in results] == [("ok", "usual"), ("drift", "usual")]


@pytest.mark.slow
def test_a_promoted_reference_goes_on_working(old):
    (batch,) = execute(old, "SELECT snapshot_id FROM kmedrift_base_results WHERE id = 9")
    execute(old, "INSERT INTO kmedrift_base_snapshots VALUES ('p', :rows)", rows=samples(old)[batch["snapshot_id"]])
    execute(old, "UPDATE kmedrift_base_references SET action = 'promote', snapshot_id = 'p'")
    results = [run(FIXED, orders(n, price=price), time=day(n), store=old).result for n, price in [(9, 15), (10, 10)]]
    assert [each.status for each in results] == ["ok", "drift"]


@pytest.mark.slow
def test_a_view_built_on_ours_survives(old):
    joined = "kmedrift_results r JOIN kmedrift_incidents i ON i.incident_id = r.incident_id"
    execute(old, f"CREATE VIEW theirs AS SELECT r.batch_key, i.kind FROM {joined}")
    assert Store(old).query("SELECT kind FROM theirs") == [{"kind": "drift"}]


@pytest.mark.parametrize("damage", [lambda rows: rows[:500], lambda rows: rows[:10] + bytes(300) + rows[310:]])
def test_a_damaged_sample_costs_only_its_batch(old, damage, caplog):
    (first,) = execute(old, "SELECT snapshot_id AS id FROM kmedrift_base_results WHERE id = 1")
    damaged = damage(samples(old)[first["id"]])
    execute(old, "UPDATE kmedrift_base_snapshots SET content = :rows WHERE id = :id", rows=damaged, **first)
    result = run(ROLLING, orders(9), time=day(9), store=old).result
    assert (result.status, len(records(old)["results"])) == ("ok", 10)
    assert "is damaged" in caplog.text


@pytest.mark.slow
def test_a_killed_upgrade_leaves_the_store_as_it_was_or_done(old, store_url):
    before, rows = records(old), samples(old)
    for step in itertools.count(0, 3):
        exit_code = finished(PROCESSES.Process(target=upgrade_and_die, args=(store_url, step)))
        if execute(old, f"SELECT * FROM {schema.VERSION_TABLE}") != [{"version_num": "0001"}]:
            break
        assert (exit_code, records(old), samples(old)) == (-signal.SIGKILL, before, rows)
    assert step > 30
    assert run(ROLLING, orders(9), time=day(9), store=old).result.status == "ok"


@pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_nothing_of_the_samples_stays_in_a_sqlite_file(old, journal):
    path, pruned = Path(old.url.database), b"ann@example.org " * 1000
    (created,) = (row["snapshot_id"] for row in execute(old, CREATED))
    pieces = [rows[100:132] for name, rows in samples(old).items() if name != created] + [pruned[:32]]
    with closing(sqlite3.connect(path, isolation_level=None)) as other:  # while it is open, the log stays
        other.executescript(f"PRAGMA journal_mode = {journal}; PRAGMA secure_delete = OFF")
        other.execute("INSERT INTO kmedrift_base_snapshots VALUES ('pruned', ?)", [pruned])
        other.execute("DELETE FROM kmedrift_base_snapshots WHERE id = 'pruned'")

        def found():
            content = b"".join(each.read_bytes() for each in path.parent.glob(f"{path.name}*"))
            return sum(piece in content for piece in pieces)

        assert found() == 10
        Store(old).upgrade()
        assert found() == 0
