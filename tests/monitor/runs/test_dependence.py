"""The dependence monitors, from their definition to the store."""

import numpy as np
import pandas as pd
import pytest

from kmedrift import ConfigurationError
from kmedrift.monitor import Monitor, create_reference, evaluate, run
from kmedrift.monitor.backtest import backtest
from kmedrift.monitor.reporting import stored_report
from kmedrift.reference.snapshot import Reference
from kmedrift.sources import chunks
from kmedrift.store import Store
from tests.support.tables import shop

PAIR = {"x": "price", "y": "weight"}


@pytest.fixture
def sqlite():
    with Store("sqlite://") as store:
        yield store


def monitor(test, **options):
    return Monitor(name="m", test=test, n_resamples=199, **options)


def day(number, rows=400):
    """Its items rise from morning to night."""
    frame = shop(rows, number).assign(at=pd.date_range(f"2024-01-{number:02}", periods=rows, freq="3min"))
    return frame.assign(items=frame["items"] + np.arange(rows) // 100)


def stepped(frame, column="price"):
    return frame.assign(**{column: frame[column] * np.where(np.arange(len(frame)) < len(frame) / 2, 1, 4)})


def statuses(definition, batches, store):
    receipts = [run(definition, batch, time=f"2024-01-{n:02}", store=store) for n, batch in enumerate(batches, 1)]
    return [receipt.result.status for receipt in receipts]


def test_slight_dependence_on_many_rows_is_tolerated_but_a_ripple_is_not():
    x, noise = np.random.default_rng(0).normal(size=(2, 50_000))
    slight, ripple = (pd.DataFrame({"price": x, "weight": noise + y}) for y in (0.03 * x, 0.25 * np.sin(10 * x)))
    result = evaluate(monitor({"kind": "hsic", **PAIR}), slight).result
    assert (result.status, result.pvalue) == ("ok", 0.005)
    assert evaluate(monitor({"kind": "hsic", **PAIR, "max_effect": 0}), slight).result.status == "drift"
    result = evaluate(monitor({"kind": "hsic", **PAIR}), ripple).result
    assert (result.status, result.effect_size < 0.0025) == ("drift", True)


@pytest.mark.parametrize("test", [{"kind": "hsic", "x": "price", "y": "items"}, "time"])
def test_a_group_counts_once(test):
    orders = shop(60, 0)[["price", "items"]].reset_index(names="order").loc[np.arange(3000) // 50]
    alone, grouped = (
        evaluate(monitor(test, group=group, exclude=[] if group else ["order"]), orders).result
        for group in (None, "order")
    )
    assert (alone.status, grouped.status, grouped.batch_rows_used) == ("drift", "ok", 60)


@pytest.mark.slow
def test_a_rolling_monitor_pages_when_the_dependence_changes_and_not_when_the_margins_do(store):
    days = [day(n).assign(price=lambda frame, n=n: frame["price"] * n) for n in range(1, 12)]
    days[9] = days[9].assign(weight=days[9]["weight"].to_numpy()[::-1])
    found = statuses(monitor({"kind": "dependence", **PAIR}), days, store)
    assert found == ["inconclusive"] * 7 + ["ok", "ok", "drift", "ok"]
    [row] = store.query("SELECT test, rule FROM kmedrift_results WHERE status = 'drift'")
    assert row == {"test": "dependence", "rule": "usual"}
    assert all("asymptotic" in row["chosen_by"] for row in store.query("SELECT chosen_by FROM kmedrift_kernels"))
    assert len(store.query("SELECT * FROM kmedrift_incidents")) == 1
    with store.read() as connection:
        assert "weight against price" in stored_report(connection, "m", "2024-01-10").html()


@pytest.mark.slow
def test_a_stored_reference_holds_only_the_columns_tested(sqlite):
    definition = monitor({"kind": "dependence", "x": "city", "y": "price"}, reference="fixed")
    assert set(Reference.of(day(1), definition.settings).frame) <= {"city", "price", "at"}
    create_reference(definition, shop(2000, 0), store=sqlite)
    dearer = day(2).assign(price=lambda frame: frame["price"] * (1 + (frame["city"] == "Oslo")))
    assert statuses(definition, [day(1), dearer], sqlite) == ["ok", "drift"]


@pytest.mark.parametrize("time_column", ["at", None])
@pytest.mark.slow
def test_with_a_store_the_time_test_learns_the_day_s_rhythm(sqlite, time_column):
    days = [day(n, 1000 // 3) for n in range(1, 9)] + [stepped(day(9))]
    if time_column:
        days = [each.sample(frac=1, random_state=0) for each in days]
    found = statuses(monitor("time", time_column=time_column, columns=["price", "items"]), days, sqlite)
    assert found[6:] == ["inconclusive", "ok", "drift"]
    with sqlite.read() as connection:
        assert [each.columns for each in stored_report(connection, "m", None).result.findings] == [("price",)]


@pytest.mark.parametrize("time_column", ["at", None])
def test_alone_the_time_test_finds_any_column_that_changes_within_the_batch(time_column):
    definition = monitor("time", time_column=time_column, exclude=["items"])
    batch = day(1).assign(id=range(400))
    steady, broken = (evaluate(definition, each).result for each in (batch, stepped(batch)))
    assert (steady.status, steady.test, "id" in steady.left_out) == ("ok", "time", True)
    assert (broken.status, broken.findings[0].columns) == ("drift", ("price",))
    assert "price rises with" in broken.to_html()


@pytest.mark.slow
def test_a_monitor_file_pairs_each_load_with_the_one_before(tmp_path, sqlite):
    first = shop(300, 0).assign(id=range(300))
    second = first.assign(price=first["price"] + 1)
    for number, load in enumerate([first, second, second, second.assign(id=np.roll(second["id"], 1))], 1):
        load.to_csv(tmp_path / f"2024-01-0{number}.csv", index=False)
    file = tmp_path / "prices.yaml"
    file.write_text("name: prices\nsource: '{batch_key}.csv'\nperiod: 1D\ntest: {kind: paired, key: id}\n")
    results = [run(Monitor.load(file), key=f"2024-01-0{number}", store=sqlite).result for number in (2, 3, 4)]
    assert [[each.kind for each in result.findings] for result in results] == [[], ["stale"], ["misaligned"]]
    assert [row["test"] for row in sqlite.query("SELECT test FROM kmedrift_results")] == ["paired"] * 3


def test_pairing_needs_a_reference_with_keys(sqlite):
    with pytest.raises(ConfigurationError, match="holds no keys"):
        evaluate(monitor({"kind": "paired", "key": "at"}), day(1), store=sqlite)


@pytest.mark.parametrize("test", [{"kind": "dependence", **PAIR}, {"kind": "paired", "key": "id"}])
@pytest.mark.slow
def test_a_backtest_runs_the_monitor_s_own_test(test):
    history = pd.concat(day(n).assign(id=range(400), city=day(1)["city"]) for n in range(1, 10))
    last = backtest(monitor(test, time_column="at"), history).receipts[-1].result
    assert (last.test, last.status) == (test["kind"], "ok")


@pytest.mark.parametrize("test", ["time", {"kind": "dependence", **PAIR}])
def test_a_table_too_large_to_hold_is_judged_by_its_sample(tmp_path, monkeypatch, test):
    for name in ("HELD_BYTES", "SAMPLE_BYTES", "CHUNK_ROWS"):
        monkeypatch.setattr(chunks, name, 4096)
    shop(30_000, 0).to_parquet(tmp_path / "before.parquet")
    stepped(shop(30_000, 1)).to_parquet(tmp_path / "after.parquet")
    result = evaluate(monitor(test), tmp_path / "after.parquet", reference=tmp_path / "before.parquet").result
    assert (result.status, result.findings[0].columns[0]) == ("drift", "price")
    assert result.batch_rows_used < result.batch_rows == 30_000


def test_a_rhythm_may_weaken_but_not_vanish():
    def clocked(number, lost=0.0):
        frame = day(number).assign(items=np.arange(400))
        rng = np.random.default_rng(number)
        return frame.assign(items=frame["items"].mask(rng.random(400) < lost, rng.permutation(400)))

    definition = monitor("time", time_column="at", period="1D", columns=["items"])
    reference = pd.concat(map(clocked, range(1, 9)))
    found = [evaluate(definition, clocked(9, lost), reference=reference).result.status for lost in (0.3, 1)]
    assert found == ["ok", "drift"]
