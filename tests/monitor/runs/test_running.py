"""The path from a batch to a receipt, with given and stored fixed references."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from kmedrift import ConfigurationError, InputError
from kmedrift.monitor import Monitor, Outcome, create_reference, evaluate, promote, record, roll_back, run
from kmedrift.reference.snapshot import Reference
from kmedrift.store import Store, schema
from tests.support.outcomes import day
from tests.support.stored import readable

FIXED = Monitor(name="orders", reference="fixed", n_resamples=199)


def orders(seed, price=10.0, rows=300):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"price": rng.normal(price, 1, rows), "colour": rng.choice(["red", "blue"], rows)})


def verdict(store, number, price, monitor=FIXED):
    receipt = run(monitor, orders(100 + number, price), time=day(number), store=store)
    return str(receipt.result.status), receipt.outcome.reference_version


def test_an_outcome_travels_as_json_and_evaluating_writes_nothing(tmp_path, webhook):
    store = tmp_path / "store.db"
    monitor = Monitor(name="orders", channels=[webhook.url], store=store)
    outcome = evaluate(monitor, orders(1, price=12), key="2024-03-01", reference=orders(0))
    assert (list(tmp_path.iterdir()), webhook.messages) == ([], [])
    text = json.dumps(outcome.to_dict(), allow_nan=False)
    assert "127.0.0.1" not in text
    assert Outcome.from_dict(json.loads(text)) == outcome
    receipt = record(Outcome.from_dict(json.loads(text)), store=store, channels=monitor.channels)
    assert "price" in webhook.messages[0]["message"]
    assert json.loads(json.dumps(receipt.to_dict(), allow_nan=False))["incident_id"] == 1


def test_rows_travel_only_when_asked_for(tmp_path):
    outcome = evaluate(Monitor(name="orders"), orders(0), store=tmp_path / "store.db")
    assert outcome.sample
    assert outcome.to_dict()["sample"] is None
    assert Outcome.from_dict(outcome.to_dict(rows=True)) == outcome


def test_an_error_is_stored_with_its_reason_and_the_second_pages(store, tmp_path):
    def fails():
        raise RuntimeError("password=hunter2")

    first = run(FIXED, tmp_path / "missing.csv", time=day(0), reference=orders(0), store=store)
    second = run(FIXED, fails, time=day(1), reference=orders(0), store=store)
    assert (type(first.error), type(second.error)) == (InputError, RuntimeError)
    assert (first.result.passes, first.alerts, second.alerts[0].title) == (False, (), "Not tested: orders")
    reasons = [row["reason"] for row in store.query("SELECT reason FROM kmedrift_results ORDER BY batch_time")]
    assert "missing.csv" in reasons[0]
    assert reasons[1] == "the run failed with RuntimeError"


def test_an_empty_first_batch_pages_though_the_monitor_is_warming_up(store):
    receipt = run(Monitor(name="orders"), orders(0, rows=0), store=store)
    assert (receipt.result.passes, receipt.alerts[0].kind) == (False, "opened")


@pytest.mark.slow
def test_a_given_reference_leaves_no_rows_in_the_store_yet_volume_is_watched(store):
    def check(number, batch):
        return run(FIXED, batch, time=day(number), reference=orders(0), store=store).result

    assert [check(number, orders(number)).status for number in range(1, 9)] == ["ok"] * 8
    assert [each.kind for each in check(9, orders(8)).findings] == ["repeated batch"]
    assert [each.kind for each in check(10, orders(10, rows=120)).findings] == ["row count"]
    assert store.query("SELECT * FROM kmedrift_base_snapshots") == []


def test_an_hsic_monitor_stores_like_any_other(store):
    monitor = Monitor(name="fair", test={"kind": "hsic", "x": "price", "y": "colour"}, n_resamples=199)
    biased = orders(1).assign(price=lambda frame: frame.price + (frame.colour == "red"))
    assert [run(monitor, batch, store=store).result.status for batch in (orders(0), biased)] == ["ok", "drift"]
    assert {row["test"] for row in store.query("SELECT test FROM kmedrift_results")} == {"hsic"}
    assert store.query("SELECT * FROM kmedrift_kernels")


@pytest.mark.slow
def test_a_stored_reference_outlives_its_source_and_versions_follow_batch_time(store, tmp_path):
    assert "no reference 'orders'" in run(FIXED, orders(1), time=day(0), store=store).result.reason
    orders(0).to_csv(tmp_path / "good.csv", index=False)
    first = create_reference(FIXED, tmp_path / "good.csv", store=store, by="analyst", reason="checked")
    assert create_reference(FIXED, tmp_path / "good.csv", store=store) == first
    (tmp_path / "good.csv").unlink()
    assert [verdict(store, 0, 10), verdict(store, 1, 13)] == [("ok", 1), ("drift", 1)]

    create_reference(FIXED, orders(2, price=13), store=store)
    assert [verdict(store, 2, 13), verdict(store, 1, 13)] == [("ok", 2), ("drift", 1)]
    assert roll_back(FIXED, store=store).origin == 1
    assert [verdict(store, 3, 10), verdict(store, 2, 13)] == [("ok", 3), ("ok", 2)]
    with pytest.raises(ConfigurationError, match="no version 9"):
        roll_back(FIXED, store=store, to=9)


@pytest.mark.slow
def test_promoting_a_fixed_reference_never_includes_the_batch_it_judges(store):
    create_reference(FIXED, orders(0), store=store)
    assert [verdict(store, number, 13)[0] for number in (1, 2, 3)] == ["drift"] * 3
    with pytest.raises(ConfigurationError, match="no tested batch"):
        promote(FIXED, store=store, reason="new prices", effective=day(1))
    version = promote(FIXED, store=store, reason="new prices", effective=day(3))
    assert (version.periods, version.row_count) == (2, 600)
    assert [verdict(store, 3, 13), verdict(store, 4, 13), verdict(store, 5, 10)] == [("ok", 2), ("ok", 2), ("drift", 2)]


def history(days):
    return pd.concat([orders(n).assign(ts=pd.date_range(day(n), periods=300, freq="4min")) for n in range(days)])


def dated(store, number, price):
    batch = orders(100 + number, price).assign(ts=pd.date_range(day(number), periods=300, freq="4min"))
    result = run(FIXED, batch, time=day(number), store=store).result
    return str(result.status), str(result.rule)


@pytest.mark.slow
def test_a_fixed_reference_of_a_few_periods_does_not_warm_up_for_ever(store):
    assert create_reference(FIXED, history(3), store=store).periods == 3
    assert [dated(store, 3, 10), dated(store, 4, 13)] == [("ok", "plain"), ("drift", "plain")]


@pytest.mark.slow
def test_a_few_promoted_batches_are_completed_by_those_that_follow(store):
    create_reference(FIXED, history(8), store=store)
    assert [dated(store, number, 13) for number in range(8, 13)] == [("drift", "usual")] * 5
    promote(FIXED, store=store, reason="new prices")
    assert [dated(store, number, 13)[1] for number in range(13, 16)] == ["warming_up", "warming_up", "usual"]
    assert dated(store, 16, 10) == ("drift", "usual")


@pytest.mark.parametrize("kind", ["fixed", "rolling"])
@pytest.mark.slow
def test_excluded_columns_and_identifiers_never_enter_the_store(store, kind):
    def private(seed):
        frame = orders(seed, price=10 + 3 * (seed == 2))
        ids = [f"private-{seed}-{row}" for row in frame.index]
        return frame.assign(
            order_id=ids, email=ids, note="private-note", shop=[f"private-{row % 60}" for row in frame.index]
        )

    monitor = Monitor(name="orders", reference=kind, exclude=["note"], group="shop", n_resamples=199)
    if kind == "fixed":  # it keeps the rows that it is given
        create_reference(
            monitor, private(0).assign(order_id=lambda frame: "r" + frame["order_id"].str[7:], email=None), store=store
        )
    assert all(run(monitor, private(n), time=day(n), store=store).error is None for n in (1, 2))
    with store.read() as connection:
        rows = [connection.execute(table.select()).all() for table in schema.metadata.tables.values()]
        samples = [readable(row.content) for row in connection.execute(schema.snapshots.select())]
    held = repr([[tuple(row) for row in each] for each in rows] + samples)
    assert "blue" in held
    assert "private" not in held


@pytest.mark.slow
def test_a_run_without_a_store_does_not_import_sqlalchemy():
    code = """
import sys, numpy
from kmedrift.monitor import Monitor, run
receipt = run(Monitor(name="m"), numpy.arange(50.0) ** 0.5, reference=numpy.arange(60.0) ** 0.5)
print(receipt.error, "sqlalchemy" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "None False\n"


def against_days(store, number, days):
    """The rule and whether a gate passes, for a gross fault on day `number` against a table of those days."""
    table = history(number + 1)
    of_day = np.arange(len(table)) // 300
    monitor = Monitor(name="orders", time_column="ts", n_resamples=199)
    batch = table[of_day == number].assign(price=lambda frame: frame["price"] + 5)
    result = run(monitor, batch, reference=table[np.isin(of_day, days)], time=day(number), store=store).result
    return str(result.rule), result.passes


@pytest.mark.slow
def test_a_short_table_warms_up_only_while_it_may_grow(store):
    assert against_days(None, 3, [0, 1, 2]) == ("warming_up", True)
    assert against_days(None, 7, [0, 1, 2]) == ("plain", False)
    sliding = [against_days(store, number, [number - 2, number - 1]) for number in range(2, 10)]
    assert sliding == [("warming_up", True)] * 7 + [("plain", False)]


@pytest.mark.slow
def test_stamps_of_the_load_page_nobody(store):
    monitor = Monitor(name="orders", n_resamples=199)
    for number in range(9):
        stamps = {"load_id": number, "source_file": f"{number}.csv", "ds": f"{day(number):%Y%m%d}", "build": 3 * number}
        result = run(monitor, orders(number).assign(**stamps), time=day(number), store=store).result
    assert (result.status, set(result.left_out)) == ("ok", set(stamps))


def test_a_tiny_first_batch_does_not_settle_what_is_an_identifier(store):
    monitor = Monitor(name="orders", n_resamples=199)
    for number, rows in enumerate([6, 300, 300]):
        batch = orders(number, rows=rows).assign(customer=[f"private {number} {row}" for row in range(rows)])
        sample = run(monitor, batch, time=day(number), store=store).outcome.sample
    assert set(Reference.from_bytes(sample).frame["customer"]) == {"-"}


@pytest.fixture(scope="module")
def keyed_result():
    monitor = Monitor(name="orders", time_column="at", unique_key="number", roles={"colour": "identifier"})
    with Store("sqlite://") as store:
        for n in range(8):
            batch = orders(n).assign(number=np.arange(300) + 300 * n, at=day(n))
            result = run(monitor, batch, time=day(n), store=store).result
    return result


@pytest.mark.slow
def test_a_unique_identifier_is_charted_as_all_distinct(keyed_result):
    (share,) = (each for each in keyed_result.metrics if (each.column, each.name) == ("number", "distinct share"))
    assert 0.95 < share.usual_low < share.value == 1


def test_only_a_column_in_roles_is_said_to_be_marked(keyed_result):
    reasons = {name: why.partition(";")[0] for name, why in keyed_result.left_out.items()}
    assert reasons == {"at": "the time column", "number": "the unique key", "colour": "marked as identifier"}
