import json

import numpy as np
import pandas as pd
import pytest

from kmedrift import ConfigurationError, InputError, kernels, mmd_test
from kmedrift.cli.main import main
from kmedrift.features.embedding import Embedding
from kmedrift.features.embedding_distances import Cloud
from kmedrift.monitor import Monitor, predict_metric, run, similar_batches
from kmedrift.monitor.reporting import stored_report
from kmedrift.stats.process import regress
from kmedrift.store import Store, embeddings
from kmedrift.tables.columns import read_column
from tests.support.tables import plant, shop

DAYS = pd.date_range("2024-03-01", periods=40)
KEYS = [f"{day:%Y-%m-%d}" for day in DAYS]
MARKUP = "<b>price</b>"
FAULTS = {10: MARKUP, 15: "city", 20: "items", 30: "city", 39: MARKUP}


def embedded(frame, earlier=None):
    return Embedding.of({name: read_column(column) for name, column in frame.items()}, earlier)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Forty days whose `load` varies, with five faults, and a metric that follows the spread of `load`."""
    path, rng = tmp_path_factory.mktemp("batches") / "store.db", np.random.default_rng(0)
    monitor = Monitor(name="shop", exclude="note", tolerances={"load": 100}, n_resamples=99, volume=False)
    spreads = rng.uniform(1, 2, len(DAYS))

    def day(number, spread):
        rows = shop(400, number).drop(columns="weight").rename(columns={"price": MARKUP})
        rows = rows.assign(load=rng.normal(0, spread, 400), note="secret", user_id=rng.integers(1 << 40, size=400))
        fault = FAULTS.get(number)
        return plant(rows, fault, 0.3, "Rome" if fault == "city" else 99) if fault else rows

    with Store(path) as store:
        for number, start in enumerate(DAYS):
            run(monitor, day(number, spreads[number]), time=start, reference=day(100, 1.5), store=store)
    return str(path), pd.Series(spreads**2 + rng.normal(0, 0.1, len(DAYS)), DAYS)


def test_a_columns_distance_is_the_mmd_of_its_gaussian_kernels():
    rng = np.random.default_rng(0)
    x, y = (pd.DataFrame({"t": 1.7e9 + rng.normal(centre, 10, 1000)}) for centre in (0, 8))
    first = embedded(x)
    second = Embedding.from_bytes(embedded(y, first).to_bytes())
    scale = first.scales["t"]
    kernel = (1 / 3) * kernels.Sum(tuple(kernels.Gaussian(scale * each) for each in (2, 0.7, 0.25)))
    exact = mmd_test(x, y, kernel=kernel, estimator="biased", n_resamples=1).statistic
    assert Cloud.of([first, second]).squared_gaps(0)[0, 1] == pytest.approx(exact, rel=0.15)


def test_the_map_outlives_changes_of_order_type_and_schema():
    table = shop(500, 0).assign(late=np.nan, vector=list(np.random.default_rng(0).normal(size=(500, 4))))
    first = embedded(table)
    retyped = table[::-1].astype({"city": "category", "items": "float32", "gift": "boolean"})
    grown = embedded(table.assign(late=np.inf, new="a", items="many").drop(columns="gift"), first)
    scaled = embedded(table.assign(price=table["price"] * 100), grown)
    cloud = Cloud.of([first, embedded(retyped, first), grown, scaled])
    gaps = dict(zip(cloud.parts, cloud.squared_gaps(0), strict=True))
    assert max(abs(each[1]) for each in gaps.values()) < 1e-3
    assert {part for part, each in gaps.items() if each[3] > 0.01} == {"price", None}
    assert {part for part, each in gaps.items() if each[2] > 0.01} == {"late", "new", "items", "gift", None}
    assert scaled.shares_map(first)
    assert not embedded(table.assign(price=table["price"] * 100)).shares_map(first)


def test_the_joint_features_see_a_broken_relation():
    table = shop(2000, 0)[["price", "weight"]]
    first = embedded(table)
    others = shop(2000, 1)[list(table)], table.assign(weight=table["weight"].to_numpy()[::-1])
    cloud = Cloud.of([first, *(embedded(each, first) for each in others)])
    _, fresh, broken = cloud.squared_gaps(0)[cloud.parts.index(None)]
    assert broken > 20 * fresh


@pytest.mark.slow
def test_the_nearest_incident_had_the_same_fault(history):
    latest = similar_batches("shop", store=history[0])
    assert (latest.batch_key, latest.batches[0].batch_key) == (KEYS[39], KEYS[10])
    assert MARKUP in latest.incidents[0].incident.summary
    assert latest.batches[1].differs_most_in == MARKUP
    earlier = similar_batches("shop", KEYS[30], count=100, store=history[0])
    assert earlier.incidents[0].batch_key == KEYS[15]
    assert sorted(each.batch_key for each in earlier.batches) == KEYS[:30]
    with pytest.raises(ConfigurationError, match="no embedding"):
        similar_batches("shop", "tomorrow", store=history[0])


def test_an_embedding_holds_no_excluded_column_identifier_or_level(history):
    with Store(history[0]) as store, store.read() as connection:
        stored = Embedding.from_bytes(embeddings.latest(connection, "shop", 1)[0].content)
    assert set(stored.scales) == set(stored.means) - {None} == {MARKUP, "items", "city", "gift", "load"}


def test_a_rerun_replaces_its_embedding(store):
    monitor = Monitor(name="shop")
    for number, table in ((0, shop(200, 0)), (1, shop(200, 1).assign(price=1)), (2, shop(200, 2))):
        run(monitor, table, time=DAYS[number], store=store)
    far = similar_batches(monitor, store=store).batches[-1]
    run(monitor, shop(200, 1), time=DAYS[1], store=store)
    assert (far.batch_key, far.mmd > 0.2) == (KEYS[1], True)
    assert [each.mmd < 0.15 for each in similar_batches(monitor, store=store).batches] == [True, True]


def test_a_late_metric_is_predicted_and_noise_is_not(history):
    path, metric = history
    forecast = predict_metric("shop", metric[:32], store=path)
    told, actual = forecast.predictions, metric[32:].to_numpy()
    assert list(told.index) == KEYS[32:]
    assert forecast.score > 0.8
    assert np.abs(told["predicted"] - actual).mean() < forecast.baseline_error / 2
    assert ((told["low"] < actual) & (actual < told["high"])).mean() >= 0.75
    assert predict_metric("shop", metric[:18], store=path).predictions["is_novel"][KEYS[20]]
    noise = dict(zip(KEYS, np.random.default_rng(1).normal(size=32), strict=False))
    assert predict_metric("shop", noise, store=path).score < 0.15
    with pytest.raises(InputError, match="known for 3 of the 40"):
        predict_metric("shop", metric[:3], store=path)


def test_the_intervals_cover_as_they_say():
    covered = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x = rng.uniform(0, 6, 100)
        y = np.sin(x) + 0.2 * rng.standard_t(4, 100)
        fit = regress(lambda _, x=x: [np.subtract.outer(x, x) ** 2], np.where(np.arange(100) < 50, y, np.nan))
        covered.append(np.abs(y - fit.mean)[50:] <= fit.margin[50:])
    assert 0.86 < np.mean(covered) < 0.95


def test_the_report_lists_the_nearest_and_keeps_markup_as_text(history):
    with Store(history[0]) as store, store.read() as connection:
        report, first = stored_report(connection, "shop"), stored_report(connection, "shop", KEYS[0])
    assert report.similar.batches[0].batch_key == KEYS[10]
    page = report.html()
    assert "similar-incidents" in page
    assert MARKUP not in page
    assert first.similar is None


def test_the_commands(history, tmp_path, capsys):
    path, metric = history
    metric[:32].rename("error").rename_axis("day").to_csv(tmp_path / "errors.csv")

    def output(*words):
        assert main([*words, "--store", path]) == 0
        return capsys.readouterr().out

    assert KEYS[10] in output("similar", "shop")
    assert json.loads(output("similar", "shop", "--json"))["incidents"][0]["batch_key"] == KEYS[10]
    assert "Cross-validated on 32 batches" in output("predict", "shop", str(tmp_path / "errors.csv"))
    assert len(json.loads(output("predict", "shop", str(tmp_path / "errors.csv"), "--json"))["predictions"]) == 8
    assert main(["predict", "shop", str(tmp_path / "errors.csv"), "--metric", "eror", "--store", path]) == 2
    assert "did you mean 'error'" in capsys.readouterr().err
