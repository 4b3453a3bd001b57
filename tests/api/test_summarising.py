import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import kmedrift
from kmedrift.cli.main import main
from tests.support.tables import shop


def test_herded_flights_match_the_table_better_than_random_ones(flights):
    table = flights.sample(2000, random_state=0)
    summary = kmedrift.summarise(table, 50)
    assert summary.rows.equals(table.loc[summary.rows.index.unique()])
    assert summary.error < summary.random_error / 2
    assert summary.worth > 200
    assert "time_hour" not in summary.kernel.columns

    def gap(rows):
        names = "distance", "dep_time", "air_time"
        return sum(stats.ks_2samp(rows[name].dropna(), table[name].dropna()).statistic for name in names)

    assert gap(summary.rows) < np.quantile([gap(table.sample(50, random_state=seed)) for seed in range(20)], 0.25)


def test_both_errors_are_what_the_exact_mmd_gives():
    table = pd.DataFrame({"city": np.random.default_rng(0).choice(list("abcd"), 300, p=[0.5, 0.3, 0.15, 0.05])})
    summary, points = kmedrift.summarise(table, 7), pd.get_dummies(table).astype(float)
    gram = kmedrift.kernels.Gaussian(summary.kernel.bandwidth)(points)

    def squared(labels):
        weights = np.bincount(labels, minlength=300) / len(labels) - 1 / 300
        return weights @ gram @ weights

    assert summary.error == pytest.approx(squared(summary.rows.index) ** 0.5)
    random = [squared(np.random.default_rng(seed).permutation(300)[:7]) for seed in range(2000)]
    assert summary.random_error == pytest.approx(np.mean(random) ** 0.5, rel=0.04)


def test_small_and_empty_tables():
    assert kmedrift.summarise(shop(8, 0), 100).error == 0
    for nothing in (shop(0, 0), pd.DataFrame({"one": [1] * 30})):
        with pytest.raises(kmedrift.InputError):
            kmedrift.summarise(nothing)


def test_the_command(tmp_path, capsys):
    shop(300, 0).to_csv(tmp_path / "shop.csv", index=False)
    assert main(["summarise", str(tmp_path / "shop.csv"), "--count", "4", "--exclude", "gift", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert [list(row) for row in printed["rows"]] == [["price", "weight", "items", "city"]] * 4
    assert main(["summarise", str(tmp_path / "shop.csv")]) == 0
    assert "these 20 stand for the table" in capsys.readouterr().out
