"""The given and the learned kernels as a monitor's test."""

import json

import numpy as np
import pandas as pd
import pytest

from kmedrift import ConfigurationError, compare, mmd_test
from kmedrift.cli import main
from kmedrift.kernels import Affine, Gaussian
from kmedrift.monitor import Monitor, run
from kmedrift.store import Store
from tests.support.tables import plant, shop

KINDS = ["kernel", "learned", "deep", "classifier", "locations"]


def day(number):
    """The price has a level of its own each day."""
    rows = shop(300, number)
    return rows.assign(price=rows.price + 4 * np.cos(number * 2.4))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_a_result_is_stored_and_its_kernel_repeats_it(kind, webhook, tmp_path):
    reference, batch = shop(600, 0), plant(shop(400, 1), "city", 0.4, "Bern")
    monitor = Monitor(name="m", test=kind, store=tmp_path / "store.db", channels=[webhook.url], seed=5)
    result = run(monitor, batch, reference=reference, key="k").result
    assert (result.status, result.test) == ("drift", kind)
    assert result.effect_interval[0] < result.effect_size < result.effect_interval[1]
    assert kind == "kernel" or result.findings[0].columns == ("city",)
    assert "city" in result.to_html()
    assert len(webhook.messages) == 1
    with Store(monitor.store) as store:
        [row] = store.query("SELECT seed, statistic, pvalue FROM kmedrift_results")
        [kernel] = store.query("SELECT spec FROM kmedrift_kernels WHERE position = 1")
    again = compare(reference, batch, test={"kind": kind, "kernel": json.loads(kernel["spec"])}, rng=row["seed"])
    assert (again.statistic, again.pvalue) == (row["statistic"], row["pvalue"])


@pytest.mark.parametrize("kind", ["kernel", "locations"])
@pytest.mark.slow
def test_a_rolling_monitor_learns_what_is_usual_for_its_test(kind):
    monitor, days = Monitor(name="m", test=kind, columns=["price", "city"]), pd.date_range("2024-01-01", periods=13)
    with Store("sqlite://") as store:
        results = [run(monitor, day(i), time=time, store=store).result for i, time in enumerate(days[:-1])]
        faulty = run(monitor, plant(day(12), "price", 0.8, 70), time=days[-1], store=store).result
    assert [each.rule for each in results] == ["warming_up"] * 7 + ["usual"] * 5
    assert all(each.passes for each in results)
    assert sum(each.pvalue <= 0.01 for each in results[7:]) >= 2  # the plain rule would have paged
    assert (faulty.status, faulty.periods) == ("drift", 12)
    assert faulty.effect_size > faulty.usual_effect[1]


def test_a_kernel_from_a_file_reads_columns_in_their_order_and_units(tmp_path):
    x, y = (shop(300, seed)[["weight", "price"]] for seed in (0, 1))
    kernel = Gaussian(2).after(Affine([3, 0.1]))
    test = {"kind": "kernel", "kernel": kernel.to_dict(), "estimator": "block"}
    (tmp_path / "m.yaml").write_text(json.dumps({"name": "m", "test": test}))
    result = run(Monitor.load(tmp_path / "m.yaml"), y, reference=x).result
    direct = mmd_test(x, y, kernel=kernel, estimator="block")
    assert (result.status, result.statistic, result.pvalue) == ("ok", direct.statistic, direct.pvalue)


def test_the_command_line_takes_a_test(tmp_path, capsys):
    shop(400, 0).to_csv(tmp_path / "a.csv", index=False)
    plant(shop(400, 1), "price", 0.4, 50).to_csv(tmp_path / "b.csv", index=False)
    assert (
        main(["compare", str(tmp_path / "a.csv"), str(tmp_path / "b.csv"), "--test", "{kind: locations, count: 1}"])
        == 1
    )
    assert "more rows near price = 50" in capsys.readouterr().out


@pytest.mark.parametrize("kind", ["kernel", "learned"])
def test_rows_of_a_group_count_once(kind):
    x, y = (shop(60, seed).assign(customer=range(60)).loc[np.arange(600) // 10] for seed in (0, 1))
    assert compare(x, y, test=kind, exclude="customer").status == "drift"
    grouped = compare(x, y, test=kind, group="customer")
    assert (grouped.status, grouped.batch_rows_used) == ("ok", 60)


def test_what_cannot_be_tested_is_never_ok():
    x, on_price = shop(300, 0), {"kind": "kernel", "kernel": Gaussian().on("price").to_dict()}
    assert compare(x, shop(19, 1), test="learned").status == "inconclusive"
    assert compare(x, shop(300, 1).drop(columns="price"), test=on_price).reason.startswith("Drift in price: missing")
    result = run(Monitor(name="m", test=on_price), plant(shop(300, 1), "price", 0.1, np.nan), reference=x).result
    assert (result.status, result.test) == ("error", "kernel")


def test_max_effect_tolerates_a_small_difference():
    x, y = shop(1000, 0), plant(shop(1000, 1), "city", 0.2, "Bern")
    assert [compare(x, y, test="kernel", max_effect=most).status for most in (0.01, 0.5)] == ["drift", "ok"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"test": {"kind": "kernel", "estimator": "fast"}}, "test: estimator must be one of"),
        ({"test": {"kind": "kernel", "kernel": {"type": "gauss"}}}, "unknown kernel type"),
        ({"test": {"kind": "deep", "step": 5}}, "did you mean 'steps'"),
        ({"test": "classifier", "segments": ["city"]}, "takes no segments"),
    ],
)
def test_a_wrong_definition_is_refused_before_any_data_are_read(keys, message):
    with pytest.raises(ConfigurationError, match=message):
        Monitor(name="m", **keys)
