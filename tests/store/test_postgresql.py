"""A store in a managed PostgreSQL: behind a pooler, and with roles that may not change the schema."""

import re
import uuid
from pathlib import Path

import pytest
import sqlalchemy as sa

from kmedrift import StoreError, times
from kmedrift.cli import main
from kmedrift.monitor import list_incidents, record
from kmedrift.store import Store, schema
from kmedrift.store.retention import prune
from tests.support.outcomes import outcome
from tests.support.pgbouncer import pooled

MANUAL = Path(__file__).parents[2] / "docs" / "sql.md"


@pytest.mark.parametrize("given", ["url", "engine"])
def test_behind_pgbouncer_every_result_is_stored_and_every_channel_told(postgres, webhook, given):
    channels = {f"hook {number}": f"{webhook.url}/{number}" for number in range(4)}
    with pooled(postgres.new_database()) as url:
        for number in range(4):
            engine = sa.create_engine(url)  # a new client, as each task is
            store = engine if given == "engine" else url
            assert record(outcome(number, ["drift", "ok"][number % 2]), store=store, channels=channels).failures == ()
            engine.dispose()
        with Store(url) as store:
            assert store.query("SELECT name FROM pg_prepared_statements") == []
    assert webhook.events == (["opened"] * 4 + ["resolved"] * 4) * 2


@pytest.fixture
def roles(postgres):
    """The URL of each role, in a database that was set up as the manual says."""
    url, prefix = sa.make_url(postgres.new_database()), f"r{uuid.uuid4().hex[:8]}_"
    (grants,) = re.findall(r"(?s)```pgsql\n(.*?)```", MANUAL.read_text())
    names = ("owner", "writer", "reader")
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        for name in names:
            connection.exec_driver_sql(f"CREATE ROLE {prefix}{name} LOGIN PASSWORD 'pw'")
        connection.exec_driver_sql(grants.replace("drift_", prefix))
    return {name: url.set(username=prefix + name, password="pw").render_as_string(False) for name in names}


def test_a_writer_needs_only_the_documented_grants_once_the_owner_has_made_the_schema(roles, webhook, capsys):
    with pytest.raises(StoreError, match="have its owner run `kmedrift store upgrade`"):
        record(outcome(0), store=roles["writer"])
    for word in ("now", "already"):
        assert main(["store", "upgrade", "--store", roles["owner"]]) == 0
        assert f"{word} has schema {schema.REVISION}" in capsys.readouterr().out
    for number in range(16):
        record(outcome(number, "ok" if number else "drift"), store=roles["writer"], channels=webhook.url)
    assert webhook.events == ["opened", "resolved"]
    assert len(list_incidents(roles["reader"], resolved_too=True)) == 1
    with Store(roles["writer"]) as store:
        assert prune(store, times.now()).results == 2
    with pytest.raises(StoreError, match="permission denied"):
        record(outcome(20), store=roles["reader"])
