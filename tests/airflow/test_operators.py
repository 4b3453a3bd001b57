"""The provider and the example DAGs, under `dag.test()`. They share a file so that they share one Airflow."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest
import sqlalchemy as sa

from tests.airflow.conftest import BASE_URL
from tests.support.csv_files import write_csv
from tests.support.webhook import SECRET


def count(airflow, table):
    with closing(sqlite3.connect(airflow.home / "warehouse.db")) as warehouse:
        return warehouse.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def test_drift_is_stored_and_alerted_and_then_fails_without_a_retry(airflow, stored, webhook):
    run = airflow.run("fail", batch="faulty")
    assert run.states == {"check": "failed", "after": "upstream_failed"}
    assert run.tries["check"] == 1
    assert stored("monitor, batch_key, status, dag_id, task_id") == [
        ("flights", "2024-03-01", "drift", "fail", "check")
    ]
    [message] = webhook.messages
    assert "distance" in message["message"]
    assert f"\nReport: {BASE_URL}/kmedrift/report?monitor=flights&batch=2024-03-01&result=1\n" in message["message"]

    xcom = run.xcoms["check"]
    assert (xcom["status"], xcom["findings"][0]["columns"][0], xcom["seed"]) == ("drift", "distance", str(2**62 + 5))
    assert SECRET not in json.dumps(xcom, allow_nan=False) + airflow.log.read_text()


def test_a_rerun_duplicates_nothing_and_corrected_data_resolves(airflow, stored, webhook, tmp_path):
    first = airflow.run("fail", batch="faulty")
    airflow.run("fail", batch="faulty")
    assert (stored("status"), webhook.events) == ([("drift",)], ["opened"])
    assert airflow.run("fail", batch="clean").states == {"check": "success", "after": "success"}
    assert (stored("status"), webhook.events) == ([("ok",)], ["opened", "resolved"])

    assert (tmp_path / "notified").read_text() == "Drift: flights, drift\nResolved: flights, ok\n"
    assert first.xcoms["check"]["delivery_failures"] == ["could not alert BrokenNotifier: OSError"]


def test_a_backfill_is_gated_and_stored_but_pages_nobody(airflow, stored, webhook):
    assert airflow.run("fail", backfill=True, batch="faulty").states["check"] == "failed"
    assert (stored("status"), webhook.messages) == ([("drift",)], [])


def test_a_gate_stops_a_batch_that_it_could_not_test(airflow, stored):
    empty = airflow.run("fail", batch="empty")
    missing = airflow.run("fail", "2024-03-02T00:00Z", batch="missing")
    assert (empty.states["check"], empty.tries["check"]) == ("failed", 1)
    assert (missing.states["check"], missing.tries["check"]) == ("failed", 2)
    assert stored("batch_key, status") == [("2024-03-01", "inconclusive"), ("2024-03-02", "error")]


def test_skip_stops_everything_downstream_and_announces_only_drift(airflow):
    run = airflow.run("skip", batch="faulty")
    assert run.states == {"check": "success", "after": "skipped", "whatever_happens": "skipped"}
    assert (list(run.events), run.events["drifted"]["status"]) == (["drifted"], "drift")
    assert run.xcoms["check"]["status"] == "drift"

    run = airflow.run("skip", "2024-03-02T00:00Z", batch="clean")
    assert set(run.states.values()) == {"success"}
    assert (list(run.events), run.events["checked"]["batch_key"]) == (["checked"], "2024-03-02")


def test_continue_carries_on_even_when_the_channel_is_down(airflow, stored, webhook):
    webhook.status = 500
    run = airflow.run("continue", batch="faulty")
    assert set(run.states.values()) == {"success"}
    assert set(run.events) == {"checked", "drifted"}
    assert len(run.xcoms["check"]["delivery_failures"]) == 1
    assert stored("status") == [("drift",)]

    webhook.status = 200
    assert airflow.run("drift_watchdog").xcoms["flush"] == {"delivered": 1, "silent": []}
    assert webhook.events == ["opened"]


@pytest.mark.parametrize(("batch", "followed"), [("clean", "publish"), ("faulty", "quarantine"), ("empty", "wait")])
def test_branch(airflow, batch, followed):
    states = airflow.run("branch", batch=batch).states
    assert {task for task, state in states.items() if state != "skipped"} == {"check", followed}


def test_mapped_copies_are_kept_apart_and_still_gate(airflow, stored):
    states = airflow.run("mapped").states
    assert (states["check[0]"], states["check[1]"], states["after"]) == ("success", "skipped", "skipped")
    assert (states["branch[0]"], states["publish"]) == ("failed", "upstream_failed")
    assert stored("monitor, batch_key, status") == [
        ("mapped.check[0]", "2024-03-01", "ok"),
        ("mapped.check[1]", "2024-03-01", "drift"),
        ("shared", "2024-03-01[0]", "ok"),
        ("shared", "2024-03-01[1]", "drift"),
    ]


def test_the_turns_of_a_loop_are_kept_apart(airflow, stored):
    airflow.run("loop")
    assert stored("batch_key") == [("2024-03-01#1",), ("2024-03-01#2",)]


def test_the_decorator_tests_what_its_function_returns_in_a_run_without_a_date(airflow, stored):
    run = airflow.run("decorated", None, batch="faulty")
    assert run.xcoms["check_frame"]["status"] == "drift"
    assert stored("monitor, batch_key") == [("decorated.check_frame", run.run_id)]


def test_a_csv_file_read_by_pandas_matches_a_csv_reference(airflow, tmp_path):
    for seed, name in enumerate(("reference", "batch")):
        write_csv(tmp_path / f"{name}.csv", seed)
    assert airflow.run("csv").xcoms["check"]["status"] == "ok"


def test_independence_and_dependence(airflow, stored, webhook):
    assert airflow.run("independence").states == {"leak": "failed", "tied": "success"}
    assert stored("test, status") == [("hsic", "drift"), ("hsic", "ok")]
    assert "air_time" in webhook.messages[0]["message"]


def test_an_operator_runs_the_test_that_it_names(airflow, stored):
    assert airflow.run("other_tests").states == {"given": "success", "learned": "success"}
    assert stored("test, status, pvalue > 0.01") == [("kernel", "ok", True), ("locations", "ok", True)]
    assert {("gaussian",), ("locations",)} <= set(stored("family", "kmedrift_kernels"))


def test_an_operator_tests_given_context_and_against_a_model(airflow, stored):
    assert airflow.run("model_tests").states == {"given": "success", "model": "failed"}
    assert stored("test, status") == [("conditional", "ok"), ("goodness_of_fit", "drift")]


def test_dependence_against_a_reference_by_key_and_against_time(airflow, stored):
    assert airflow.run("dependence").states["time"] == "failed"
    assert stored("monitor, test, status") == [
        ("dependence.grouped", "hsic", "inconclusive"),
        ("dependence.matches", "dependence", "ok"),
        ("dependence.paired", "paired", "ok"),
        ("dependence.time", "time", "drift"),
    ]


def test_object_storage_paths(airflow):
    xcoms = airflow.run("storage").xcoms
    assert [xcoms[task]["batch_rows"] for task in ("path", "connection")] == [1500, 1500]


def test_a_window_is_the_data_interval_and_a_file_is_read_whole(airflow, flights):
    xcoms = airflow.run("interval", "2013-02-05T00:00Z").xcoms
    day = xcoms["open"]["batch_key"]
    expected = (flights["time_hour"].dt.strftime("%Y-%m-%d") == day).sum()
    assert [xcoms[task]["batch_rows"] for task in ("open", "bounded", "whole")] == [expected, expected, 1500]


def test_a_task_gives_up_its_slot_until_its_wait_is_over(airflow, stored):
    run = airflow.run("waiting")
    assert run.held_until == [datetime(2013, 3, 6, tzinfo=UTC) + timedelta(weeks=9999)]
    assert (run.states, run.tries, stored("batch_key")) == ({"check": "success"}, {"check": 1}, [("2013-03-05",)])


def test_a_wrong_definition_fails_at_once_and_says_why(airflow):
    run = airflow.run("wrong")
    assert run.tries.pop("no_connection") == 2  # an outage of the secrets backend looks the same
    assert (set(run.states.values()), set(run.tries.values())) == ({"failed"}, {1})
    for cause in (
        "would vanish with the worker",
        "no connection 'absent'",
        "'lake' is not to a SQL database",
        "alpha must be",
        "needs the columns x and y",
    ):
        assert cause in airflow.log.read_text()


def test_options_come_from_default_args_templates_and_mapping(airflow, stored):
    xcoms = airflow.run("options").xcoms
    assert {name: (each["alpha"], each["seed"]) for name, each in xcoms.items()} == {
        "templated": (0.02, "11"),
        "mapped[0]": (0.03, "11"),
        "mapped[1]": (0.04, "11"),
        "decorated": (0.05, "12"),
    }
    assert set(stored("batch_key")) == {("2024-03-01T09:00:00+09:00",)}


def test_a_partitioned_run_tests_its_partition(airflow, flights, stored):
    # SQLite keeps no zone, so its times are taken to be in the timetable's.
    days = flights["time_hour"].dt.strftime("%Y-%m-%d").value_counts()
    for partition in [
        ("2013-02-02T00:00:00", "2013-02-02T05:00Z"),
        ("2013-02-03", None),
        ("east|2013-02-04", "2013-02-04T05:00Z"),
        ("west|2013-02-04", "2013-02-04T05:00Z"),
    ]:
        airflow.run("partitioned", None, partition=partition)
    keys = ["2013-02-02", "2013-02-03", "east|2013-02-04", "west|2013-02-04"]
    assert stored("batch_key, batch_rows") == [(key, days[key[-10:]]) for key in keys]

    undated = [airflow.run("partitioned", None, partition=(key, None)).xcoms["check"] for key in ("east", "west")]
    assert [each["batch_key"][10:] for each in undated] == ["[east]", "[west]"]


def test_a_postgres_connection_s_extras_reach_sources_and_the_store(airflow, postgres):
    url = sa.make_url(postgres.new_database())
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    with engine.begin() as database:
        for schema in ("analytics", "drift"):
            database.execute(sa.text(f"CREATE SCHEMA {schema}"))
        for schema, rows in {"public": 50, "analytics": 80}.items():
            pd.DataFrame({"a": [1, 2] * rows, "b": [3, 4] * rows}).to_sql("orders", database, schema=schema)

    def connection(**extra):
        login = {"host": url.host, "port": url.port, "login": url.username, "password": url.password}
        return json.dumps({"conn_type": "postgres", **login, "schema": url.database, "extra": extra})

    airflow.set(
        AIRFLOW_CONN_SHOP=connection(options="-c search_path=analytics", cursor="dictcursor", keepalives=1),
        AIRFLOW_CONN_KMEDRIFT_DEFAULT=connection(options="-c search_path=drift", prepare_threshold=0),
        AIRFLOW_CONN_ENCRYPTED=connection(sslmode="require"),
    )
    run = airflow.run("extras")
    assert run.states == {"source": "success", "encrypted_source": "failed", "encrypted_store": "failed"}
    assert run.xcoms["source"]["batch_rows"] == 160
    with engine.connect() as database:
        reasons = dict(database.execute(sa.text("SELECT monitor, reason FROM drift.kmedrift_results")).all())
        assert sa.inspect(database).get_table_names("public") == ["orders"]
    assert "does not support SSL" in reasons["extras.encrypted_source"]
    assert re.search("cannot use the store .* does not support SSL", airflow.log.read_text())


def test_the_hook_queries_a_store_in_postgresql(airflow, postgres):
    airflow.set(AIRFLOW_CONN_KMEDRIFT_DEFAULT=postgres.new_database().replace("postgresql+psycopg", "postgres"))
    assert airflow.run("hook").xcoms["statuses"] == [{"status": "ok"}]


@pytest.mark.parametrize(("dag_id", "task"), [("flights_publish_gate", "gate"), ("flights_gx_checkpoint", "validate")])
def test_the_example_gates_pass_a_clean_load_and_stop_a_planted_fault(airflow, stored, webhook, dag_id, task):
    assert set(airflow.run(dag_id, table="staged").states.values()) == {"success"}
    assert airflow.run(dag_id, "2024-03-02T00:00Z", table="staged_with_fault").states[task] == "failed"
    assert set(airflow.run(dag_id, "2024-03-03T00:00Z", table="staged_with_fault").states.values()) != {"success"}
    assert [status for _, status in stored("batch_key, status")] == ["ok", "drift", "drift"]  # each load is a batch
    assert set(stored("dag_id, task_id")) == {(dag_id, task)}  # so its DAG's tab lists it
    assert len(set(stored("run_id"))) == 3
    message = webhook.messages[0]
    assert "Drift in distance" in message["message"]


def test_the_example_monitor_tests_the_day_that_has_ended(airflow, stored):
    run = airflow.run("flights_daily_monitor", "2013-02-05T00:00-05:00")
    assert set(run.states.values()) == {"success"}
    assert stored("batch_key") == [("2013-02-04",)] * 2
    assert 800 < run.xcoms["drift"]["batch_rows"] < 1000


def test_the_example_group_has_a_task_for_each_monitor_and_catches_up(airflow, stored):
    run = airflow.run("warehouse_monitors", "2013-02-05T00:00-05:00")
    assert run.states == dict.fromkeys(["drift.departures", "drift.daily_delays", "drift._alerts"], "success")
    assert run.xcoms["drift.daily_delays"]["batch_rows"] == 3
    airflow.run("warehouse_monitors", "2013-02-07T00:00-05:00")
    days = ["2013-02-04", "2013-02-05", "2013-02-06"]
    assert stored("monitor, batch_key") == [(name, day) for name in ("daily_delays", "departures") for day in days]


def test_a_group_sends_one_message_and_hides_no_failure(airflow, stored, webhook, tmp_path):
    run = airflow.run("group")
    assert run.states == {
        **dict.fromkeys(["drift.one", "drift.two_tables", "drift.broken"], "failed"),
        "drift._alerts": "success",
        "after": "upstream_failed",
    }
    [message] = webhook.messages
    assert [each["monitor"] for each in message["alerts"]] == ["one", "two"]
    suspects = pd.read_parquet(tmp_path / "quarantine" / "drift.one.parquet")
    assert run.xcoms["drift.one"]["quarantined_rows"] == len(suspects) > 0
    assert suspects["kmedrift_finding"].str.contains("distance").all()


def test_the_example_refresh_stores_one_version_however_often_it_runs(airflow):
    runs = [airflow.run("flights_reference_refresh", "2013-02-01T00:00-05:00").xcoms["refresh"] for _ in range(2)]
    assert runs[0] == runs[1]
    assert (runs[0]["name"], runs[0]["version"]) == ("last-month", 1)


def test_parsing_the_examples_loads_nothing_heavy_and_needs_no_connection(shared_airflow):
    script = """
import runpy, sys, pathlib, warnings
warnings.filterwarnings("error", module="kmedrift")
for path in pathlib.Path(sys.argv[1]).glob("[dfw]*.py"):
    runpy.run_path(path)
print(*{"numpy", "pandas", "scipy", "apprise", "great_expectations", "kmedrift.store"} & set(sys.modules), end="|")
"""
    command = [sys.executable, "-c", script, shared_airflow.home / "dags"]
    environment = os.environ | {"AIRFLOW_HOME": str(shared_airflow.home)}
    assert subprocess.check_output(command, env=environment, text=True).splitlines()[-1] == "|"
