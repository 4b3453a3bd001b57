import traceback

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from kmedrift import StoreError
from kmedrift.cli import main
from kmedrift.monitor import record
from kmedrift.store import Store, schema
from tests.support.outcomes import outcome


def test_the_migrations_create_the_schema_that_the_queries_expect(store):
    with store.write("any") as connection:
        context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []


def test_a_store_shares_a_database_with_another_application(store_url):
    engine = sa.create_engine(store_url, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql("CREATE TABLE alembic_version (version_num TEXT)")
        connection.exec_driver_sql("INSERT INTO alembic_version VALUES ('theirs')")
    record(outcome(0), store=engine)
    inspector = sa.inspect(engine)
    names = {*inspector.get_table_names(), *inspector.get_view_names()}
    assert {name for name in names if not name.startswith("kmedrift_")} == {"alembic_version"}
    assert Store(engine).query("SELECT * FROM alembic_version") == [{"version_num": "theirs"}]
    engine.dispose()


def test_a_failed_write_leaves_nothing_even_on_an_autocommitting_engine(store_url):
    engine = sa.create_engine(store_url, isolation_level="AUTOCOMMIT")
    store = Store(engine)

    def write_twice():
        with store.write("any") as connection:
            for _ in range(2):
                connection.execute(schema.snapshots.insert(), {"id": "same", "content": b"a row of data"})

    with pytest.raises(StoreError) as failure:
        write_twice()
    assert store.query("SELECT * FROM kmedrift_base_snapshots") == []
    assert "a row of data" not in "".join(traceback.format_exception(failure.value, limit=0))
    engine.dispose()


def test_a_store_from_a_newer_release_is_refused(store, store_url):
    with store.write("any") as connection:
        connection.exec_driver_sql(f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(StoreError, match=r"newer kmedrift.*upgrade kmedrift"):
        record(outcome(0), store=store_url)
    assert store.query("SELECT * FROM kmedrift_results") == []


def test_reading_creates_no_store(tmp_path):
    with pytest.raises(StoreError, match="nothing has been stored"):
        Store(tmp_path / "typo.db").query("SELECT 1")
    assert list(tmp_path.iterdir()) == []


def test_the_default_store_is_sqlite_unless_the_environment_names_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KMEDRIFT_STORE", raising=False)
    record(outcome(0), store=Store())
    monkeypatch.setenv("KMEDRIFT_STORE", "100% é?.db")
    record(outcome(0), store=Store())
    assert {path.name for path in tmp_path.iterdir()} == {"kmedrift.db", "100% é?.db"}


@pytest.mark.parametrize("scheme", ["postgres", "postgresql"])
def test_a_postgresql_url_needs_no_driver_name(postgres, scheme):
    assert record(outcome(0), store=postgres.new_database().replace("postgresql+psycopg", scheme)).result_id == 1


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("mysql://user:hunter2@127.0.0.1/db", "SQLite or PostgreSQL, not mysql"),
        ("postgresql://user:hunter2@127.0.0.1:port/db", "URL is not like"),
        ("postgresql://user:a@hunter2@127.0.0.1/db", "URL is not like"),
        ("postgresql+nosuch://user:hunter2@127.0.0.1/db", "driver"),
        ("user:hunter2@127.0.0.1/db", "URL is not like"),
        ("drift-writer:hunter2@127.0.0.1/db", "URL is not like"),
        ("ann@example.org:hunter2@127.0.0.1:5432/db", "URL is not like"),
        ("u:hunter2@127.0.0.1/db", "URL is not like"),
        ("//user:hunter2@127.0.0.1/db", "URL is not like"),
        ("postgresql//user:hunter2@127.0.0.1/db", "URL is not like"),
        ("{folder}/first.last:hunter2@127.0.0.1", "URL is not like"),
        ("postgresql://user:a@127.0.0.1/hunter2@127.0.0.1/db", "URL is not like"),
        ("Server=127.0.0.1/db;Pwd=hunter2", "URL is not like"),
        ("host=127.0.0.1 password=hunter2", "URL is not like"),
        ("sqlite://store.db", "three slashes"),
        ("{folder}/missing/store.db", "unable to open"),
        ("{folder}/table.csv", "not a database"),
    ],
)
def test_a_bad_location_gives_one_line_without_its_password(tmp_path, location, cause):
    (tmp_path / "table.csv").write_text("a,b\n1,2\n" * 100)
    with pytest.raises(StoreError, match=cause) as failure:
        record(outcome(0), store=location.format(folder=tmp_path))
    assert "hunter2" not in str(failure.value)
    assert "\n" not in str(failure.value)


@pytest.mark.parametrize("store", ["drift-writer:hunter2@127.0.0.1/db", "'${STORE}'"])
def test_a_monitor_file_with_a_url_that_lacks_its_scheme_prints_no_password(tmp_path, monkeypatch, capsys, store):
    monkeypatch.setenv("STORE", "drift-writer:hunter2@127.0.0.1/db")
    (tmp_path / "orders.yaml").write_text(f"name: orders\nstore: {store}")
    assert main(["alerts", "flush", str(tmp_path / "orders.yaml")]) == 2
    printed = "".join(capsys.readouterr())
    assert ("URL is not like" in printed, "hunter2" in printed) == (True, False)


def test_a_wrong_password_is_not_shown(postgres):
    with pytest.raises(StoreError, match="password authentication failed") as failure:
        record(outcome(0), store=f"postgresql://kmedrift:hunter2@127.0.0.1:{postgres.port}/postgres")
    assert "hunter2" not in str(failure.value)


def test_a_path_may_have_an_at_sign(tmp_path):
    assert record(outcome(0), store=str(tmp_path / "ann@example.org.db")).result_id == 1
