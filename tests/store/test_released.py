"""A store that an earlier release wrote goes on working."""

import shutil
from pathlib import Path

import pytest
from alembic.script import ScriptDirectory

import kmedrift.store
from kmedrift.monitor import run
from kmedrift.store import Store, results, schema
from tests.store.released import FIXED, FOLDER, ROLLING, orders
from tests.support.outcomes import day

MIGRATIONS = ScriptDirectory(str(Path(kmedrift.store.__file__).with_name("migrations")))


def test_the_store_knows_its_latest_migration():
    assert MIGRATIONS.get_heads() == [schema.REVISION]


@pytest.mark.parametrize("revision", [each.revision for each in MIGRATIONS.walk_revisions()])
def test_its_results_references_incidents_and_alerts_carry_on(revision, tmp_path, webhook, monkeypatch):
    monkeypatch.setenv("FIXTURE_HOOK", webhook.url)
    with Store(shutil.copy(FOLDER / f"{revision}.sqlite", tmp_path)) as store:
        with store.read() as connection:
            assert results.load(connection, 9).findings[0].columns == ("price",)
        assert run(ROLLING, orders(9), time=day(9), store=store).result.status == "ok"
        assert run(FIXED, orders(10, price=15), time=day(9), store=store).result.status == "drift"
    assert webhook.events == ["opened", "resolved"]
