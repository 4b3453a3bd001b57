import json

import numpy as np
import pandas as pd
import pytest

import kmedrift
from kmedrift.cli.main import main
from kmedrift.monitor import Monitor, evaluate


def customers(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 6)), columns=["a", "b", "c", "bowl", "slope", "d"])
    frame = frame.assign(plan=rng.choice(["free", "paid", None], rows), id=range(rows), constant=1)
    signal = frame["bowl"] ** 2 + 0.6 * frame["slope"] + 0.7 * (frame["plan"] == "paid").fillna(False)
    return frame.assign(spend=signal + 0.5 * rng.normal(size=rows))


@pytest.mark.slow
def test_dependent_columns_come_first_and_focus_a_monitor():
    ranking = kmedrift.rank_columns(customers(2000, 0), "spend")
    assert ranking.top() == ranking.top(3) == ["bowl", "slope", "plan"]
    assert (len(ranking), set(ranking.left_out)) == (7, {"id", "constant"})
    assert all(each.effect_interval[0] <= each.effect_size <= each.effect_interval[1] for each in ranking)
    monitor, batch = Monitor(name="inputs", columns=ranking.top()), customers(500, 1)
    shifted = [
        evaluate(monitor, batch.assign(**{name: batch[name] + 1}), reference=customers(2000, 0))
        for name in ("a", "bowl")
    ]
    assert [outcome.result.status for outcome in shifted] == ["ok", "drift"]


@pytest.mark.slow
def test_columns_are_chosen_by_chance_no_more_often_than_the_level():
    wrong = 0
    for seed in range(80):
        ranking = kmedrift.rank_columns(customers(150, seed), "a", alpha=0.05, n_resamples=39, rng=seed)
        wrong += bool(ranking.top())
    assert wrong <= 8


def test_copies_of_rows_are_no_evidence_when_grouped():
    copies = customers(60, 0).loc[np.arange(3000) // 50]
    assert [bool(kmedrift.rank_columns(copies, "a", group=group).top()) for group in (None, "id")] == [True, False]


@pytest.mark.parametrize(
    ("rows", "target", "message"),
    [(50, "spent", "did you mean 'spend'"), (50, "constant", "varies"), (5, "a", "too few")],
)
def test_what_cannot_be_ranked_names_its_cause(rows, target, message):
    with pytest.raises(kmedrift.KmedriftError, match=message):
        kmedrift.rank_columns(customers(rows, 0), target)


@pytest.mark.slow
def test_the_command_prints_a_monitor_s_columns(tmp_path, capsys):
    customers(2000, 0).to_csv(path := tmp_path / "customers.csv", index=False)
    assert main(["rank", str(path), "--target", "spend", "--top", "2"]) == 0
    assert 'columns: ["bowl", "slope"]' in capsys.readouterr().out
    assert main(["rank", str(path), "--target", "spend", "--exclude", "slope", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["chosen"] == ["bowl", "plan"]
