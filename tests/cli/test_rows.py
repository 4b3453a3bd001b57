import csv
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kmedrift.cli import main
from tests.support.tables import plant, shop
from tests.support.warehouses import last_days, load, orders, revenue


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch, today):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KMEDRIFT_STORE", raising=False)


def numbered(rows, seed):
    return shop(rows, seed).assign(order_id=np.arange(rows) + seed * rows)


def suspects(batch, keys="", out="rows.parquet", reference=None):
    (numbered(3000, 0) if reference is None else reference).to_parquet("reference.parquet")
    batch.to_parquet("batch.parquet", index=False)
    reference = "reference: {kind: fixed, source: reference.parquet}"
    Path("m.yaml").write_text(f"name: m\nsource: batch.parquet\nn_resamples: 199\n{reference}\n{keys}")
    assert main(["run", "m.yaml"]) == 1
    assert main(["rows", "m.yaml", "--out", out]) == 0
    return pd.read_parquet(out) if out.endswith("parquet") else None


@pytest.mark.parametrize(("column", "value"), [("price", np.nan), ("weight", -999.0), ("city", "oslo")])
@pytest.mark.slow
def test_a_plain_condition_gives_exactly_its_rows(column, value, capsys):
    batch = plant(numbered(3000, 1), column, 0.06, value)
    found = suspects(batch)
    found = found[found.kmedrift_finding.str.startswith(column)]
    planted = batch[batch[column].isna() | (batch[column] == value)]
    pd.testing.assert_frame_equal(found.iloc[:, 1:].reset_index(drop=True), planted.reset_index(drop=True))
    assert f'WHERE "{column}"' in capsys.readouterr().out


@pytest.mark.slow
def test_the_witness_finds_rows_that_no_condition_describes():
    batch = numbered(3000, 1)
    broken = batch.index % 8 == 0
    batch.loc[broken, "weight"] = batch.weight[broken].sample(frac=1, random_state=0).to_numpy()
    found = suspects(batch)
    assert len(found) > broken.sum() / 3
    assert found.order_id.isin(batch.order_id[broken]).mean() > 0.8


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("key", ["unique_key: order_id", "exclude: order_id"])
@pytest.mark.slow
def test_every_copy_of_a_repeated_key_or_row_is_found(request, key, is_large):
    if is_large:
        request.getfixturevalue("little_memory")
    batch = numbered(6000, 1)
    found = suspects(pd.concat([batch, batch[:600]]), key)
    assert sorted(found.order_id) == sorted([*batch.order_id[:600]] * 2)


@pytest.mark.slow
def test_a_summarys_row_is_found_by_the_token_of_its_key():
    by_city = pd.concat([revenue(16).assign(city=city) for city in ("Oslo", "Lima", "Pune")], ignore_index=True)
    by_city.loc[len(by_city) - 1, "revenue"] *= 100
    load("sqlite:///shop.db", {"revenue": by_city})
    main(["init", "shop.db", "--out", "monitors", "--no-backtest"])
    main(["run", "monitors", "--from", f"{last_days(16)[0]:%F}"])
    assert main(["rows", "monitors/revenue.yaml", "--out", "rows.csv"]) == 0
    assert list(pd.read_csv("rows.csv").city) == ["Pune"]


def test_text_stays_text_in_a_spreadsheet():
    notes = ["=1+1", "+x", "-2+3", "@SUM(A1)", " =x", "\tx", "00123", "a;=b", 'é,\n"', "-5"]
    reference, batch = numbered(3000, 0), numbered(3000, 1)
    batch.loc[:99, "price"] = np.nan
    for frame in reference, batch:
        frame["=note"], frame["tags"] = np.resize(notes, len(frame)), [["=a"]] * len(frame)
    suspects(batch, "columns: [price]", "rows.csv", reference)
    with open("rows.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["'=note"] for row in rows[:10]] == [f"'{each}" for each in notes[:7]] + notes[7:]
    assert (len(rows), rows[0]["tags"]) == (100, '["=a"]')
    assert '"a;=b"' in Path("rows.csv").read_text()


@pytest.mark.slow
def test_an_alert_says_since_when_links_to_its_report_and_its_command_gets_the_rows(
    webhook, tmp_path, monkeypatch, capsys
):
    events, day = orders(11), f"{last_days(1)[0]:%F}"
    broken = (events.created_at >= day) & (events.index % 4 == 0)
    url = load(f"sqlite:///{tmp_path / 'shop.db'}", {"orders": events.assign(price=events.price.mask(broken))})
    source = f"source: {{url: '{url}', table: orders}}\ntime_column: created_at\nperiod: 1D"
    Path("my orders.yaml").write_text(
        f"name: orders\n{source}\nchannels: ['{webhook.url}']\nsite_url: https://a.example/d"
    )
    main(["run", "my orders.yaml", "--from", f"{last_days(11)[0]:%F}", "--store", "own.db"])
    assert main(["run", "my orders.yaml", "--store", "own.db"]) == 1
    body = webhook.messages[0]["message"]
    assert f"1 batch, since {day}." in body
    assert main(["report", "--site", "site", "--store", "own.db"]) == 0
    assert "price" in Path("site", re.search(r"Report: https://a.example/d/(.*)", body)[1]).read_text()

    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    command = shlex.split(re.search(r"Rows: kmedrift (.*)", body)[1])
    assert main(command) == 0
    assert list(pd.read_csv("rows.csv").order_id) == list(events.order_id[broken])
    load(url, {"orders": events[:-5]})
    assert main(command) == 0
    assert "had 150 rows when it was tested, and has 145 now" in capsys.readouterr().err
    assert pd.read_csv("rows.csv").empty


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["m.yaml", "--out", "batch.parquet"], "over the batch"),
        (["m.yaml", "--out", "rows.xlsx"], "must end in .csv or .parquet"),
        (["m.yaml", "--out", "rows.csv", "--batch-key", "never"], "no result"),
        (["m", "--out", "rows.csv"], "the store holds no rows"),
    ],
)
@pytest.mark.slow
def test_bad_input_loses_nothing(capsys, words, message):
    suspects(plant(numbered(500, 1), "price", 0.2, np.nan))
    assert main(["rows", *words]) == 2
    assert message in capsys.readouterr().err
    assert len(pd.read_parquet("batch.parquet")) == 500
