import json
import re
import shlex
from itertools import permutations
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy as sa

from kmedrift.cli import main
from kmedrift.monitor import Monitor
from kmedrift.monitor.backtest import pace
from kmedrift.monitor.warehouse import recent, survey
from tests.support.databases import execute, new_database
from tests.support.warehouses import customers, last_days, load, orders, revenue, stock

SHOP = "sqlite:///shop.db"


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch, today):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KMEDRIFT_STORE", raising=False)


@pytest.fixture
def init(capsys):
    def chosen(source, *options, out="monitors"):
        main(["init", source, "--out", out, "--no-backtest", "--json", *options])
        tables = json.loads(capsys.readouterr().out)["tables"]
        keys = ("kind", "time_column", "period", "unique_key")
        return {each["table"]: tuple(map(each.get, keys)) if each["written"] else each["note"] for each in tables}

    return chosen


def rows_read(capsys, *options):
    assert main(["run", "monitors", "--json", *options]) == 0
    return {each["monitor"]: each["batches"][-1]["batch_rows"] for each in json.loads(capsys.readouterr().out)}


@pytest.mark.parametrize("kind", ["sqlite", "postgresql", "mariadb"])
@pytest.mark.slow
def test_each_kind_of_table_gets_a_monitor_that_runs(init, kind, tmp_path, capsys, monkeypatch):
    tables = {"orders": orders(), "stock": stock(), "revenue": revenue(), "customers": customers()}
    url = load(new_database(kind, tmp_path), tables | {"empty": revenue()[:0]})
    monkeypatch.setenv("SHOP_URL", url)
    assert init(url) == {
        "orders": ("events", "created_at", "1D", ["order_id"]),
        "stock": ("snapshots", "taken_on", "1D", ["sku"]),
        "revenue": ("summary", "day", "1D", ["day"]),
        "customers": ("whole table", None, "1D", ["customer_id"]),
        "empty": "it has no rows",
    }
    assert rows_read(capsys) == {"orders": 150, "stock": 80, "revenue": 1, "customers": 300}


@pytest.mark.slow
def test_the_period_follows_the_pace(init, monkeypatch):
    monkeypatch.setattr(pace, "_HOURLY_ROWS", 2000)
    by_city = pd.concat([revenue().assign(city=city) for city in ("Oslo", "Lima")])
    tables = {"busy": orders(4, 2500), "thin": orders(60, 3), "weekly": stock(every="7D"), "by_city": by_city}
    tables["thin"] = tables["thin"].drop(columns="updated_at")
    chosen = init(load(SHOP, tables | {"monthly": stock(every="MS"), "young": orders(2)}))
    assert {name: each[2] for name, each in chosen.items()} == {
        **{"busy": "1h", "thin": "1W", "weekly": "1W", "monthly": "1M", "by_city": "1D", "young": "1D"}
    }
    assert (chosen["by_city"][::3], chosen["young"][0]) == (("summary", ["city"]), "events")


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_declared_keys_and_indexes_are_evidence(init, kind, tmp_path):
    url = execute(
        new_database(kind, tmp_path),
        "CREATE TABLE lines (a timestamp, b timestamp, basket int, line int, PRIMARY KEY (basket, line))",
        "CREATE INDEX by_b ON lines (b)",
    )
    frame = orders()
    lines = {"a": frame.created_at, "b": frame.updated_at, "basket": frame.index // 3, "line": frame.index % 3}
    load(url, {"lines": pd.DataFrame(lines)}, if_exists="append")
    assert init(url) == {"lines": ("events", "b", "1D", ["basket", "line"])}


@pytest.mark.parametrize(("table", "kind"), [(orders(30, 400), "events"), (stock(30, 400), "snapshots")])
@pytest.mark.slow
def test_a_large_table_is_read_within_a_budget(init, monkeypatch, table, kind):
    monkeypatch.setattr(recent, "MAX_ROWS", 800)
    monkeypatch.setattr(survey, "_GLANCE_ROWS", 100)
    load(SHOP, {"large": table})
    fetched = []

    def count_rows(connection, _):
        connection.row_factory = lambda cursor, row: fetched.append(1) or row

    sa.event.listen(sa.pool.Pool, "connect", count_rows)
    try:
        assert init(SHOP)["large"][::2] == (kind, "1D")
    finally:
        sa.event.remove(sa.pool.Pool, "connect", count_rows)
    assert 800 < len(fetched) < len(table) / 2


def test_a_schema_a_pattern_views_and_partitions(init, postgres, capsys, monkeypatch):
    url = execute(postgres.new_database(), "CREATE SCHEMA sales")
    monkeypatch.setenv("SHOP_URL", url)
    load(url, {"fact_orders": orders(), "staging": orders()}, schema="sales")
    execute(
        url,
        "CREATE VIEW sales.fact_view AS SELECT * FROM sales.fact_orders",
        "CREATE VIEW sales.fact_broken AS SELECT 1 / (order_id - order_id) AS x FROM sales.fact_orders",
        "CREATE TABLE sales.fact_parts (LIKE sales.staging) PARTITION BY RANGE (created_at)",
        "CREATE TABLE sales.fact_parts_1 PARTITION OF sales.fact_parts DEFAULT",
        "INSERT INTO sales.fact_parts SELECT * FROM sales.staging",
    )
    assert "view" in init(url, "--schema", "sales", out="all")["sales.fact_view"]
    chosen = init("${SHOP_URL}", "--schema", "sales", "--tables", "fact_*")
    assert "DivisionByZero" in chosen.pop("sales.fact_broken")
    assert rows_read(capsys) == dict.fromkeys(["sales.fact_orders", "sales.fact_parts", "sales.fact_view"], 150)


@pytest.mark.parametrize("login", ["{user}:s3cret@{rest}", "{user}@{rest}?password=s3cret"])
def test_no_password_is_written_or_printed(postgres, capsys, login):
    parts = sa.make_url(load(postgres.new_database(), {"revenue": revenue()}))
    rest = f"{parts.host}:{parts.port}/{parts.database}"
    url = "postgresql://" + login.format(user=parts.username, rest=rest).replace("s3cret", parts.password or "s3cret")
    assert main(["init", url, "--out", "monitors", "--no-backtest", "--store", url]) == 0
    printed, written = capsys.readouterr().out, "".join(each.read_text() for each in Path("monitors").iterdir())
    assert (parts.password or "s3cret") not in printed + written
    assert "export WAREHOUSE_URL=" in printed
    assert Monitor.load("monitors/revenue.yaml").source.url == "${WAREHOUSE_URL}"


@pytest.mark.slow
def test_nothing_is_overwritten_and_a_second_source_keeps_its_own_url(init, capsys):
    init(load(SHOP, {"orders": orders()}))
    for file in Path("monitors").iterdir():
        file.write_text(file.read_text() + "# mine\n")
    load("sqlite:///other.db", {"orders": revenue(), "revenue": revenue()})
    assert init("other.db")["orders"] == "orders.yaml exists"
    assert sum(file.read_text().endswith("# mine\n") for file in Path("monitors").iterdir()) == 2
    assert rows_read(capsys) == {"orders": 150, "revenue": 1}


@pytest.mark.slow
def test_odd_names_are_safe_as_files_and_in_yaml(init, capsys):
    names = ["../up", "a b", "a_b", "_defaults", "no", "2024", 'say "hi": #1', "two\nlines: x", "a.b", "表", "x" * 300]
    table = customers(30).rename(columns={"customer_id": "key: #\n id"})
    chosen = init(load(SHOP, dict.fromkeys([*names, "${HOME}"], table)))
    assert "variable" in chosen["${HOME}"]
    assert sorted(each.name for each in Path().iterdir()) == ["monitors", "shop.db"]
    assert all(re.fullmatch(r"[\w.-]{1,80}", each.name, re.ASCII) for each in Path("monitors").iterdir())
    assert rows_read(capsys) == {name.replace("\n", "\\n"): 30 for name in names}


@pytest.mark.slow
def test_a_folder_of_files(init, capsys):
    lake = Path("lake")
    for folder in ("parts", "raw", "stock"):
        (lake / folder).mkdir(parents=True)
    events = orders()
    events.to_csv(lake / "raw" / "orders.csv", index=False)
    customers().to_csv(lake / "raw" / "customers.csv.gz", index=False)
    events.assign(dt=events.created_at.dt.strftime("%F")).to_parquet(lake / "hive", partition_cols=["dt"], index=False)
    for number in range(2):
        events[number::2].to_parquet(lake / "parts" / f"part-{number}.parquet", index=False)
    for day, rows in stock().groupby("taken_on"):
        rows.drop(columns="taken_on").to_csv(lake / "stock" / f"{day:%Y-%m-%d}.csv", index=False)
    for day, rows in events.groupby(events.created_at.dt.date):
        rows.to_parquet(lake / f"sales_{day:%Y%m%d}_06{day:%d}.parquet", index=False)
        (folder := lake / "nested" / f"{day:%Y/%m/%d}").mkdir(parents=True)
        rows.to_csv(folder / "rows.csv", index=False)
    (lake / "broken.parquet").write_text("not Parquet")
    (lake / "README.txt").write_text("The lake.")

    chosen = init("lake")
    assert "corrupt" in chosen.pop("broken")
    assert {name: each[:2] for name, each in chosen.items()} == {
        **{"raw.orders": ("events", "created_at"), "parts": ("events", "created_at"), "hive": ("events", "dt")},
        **{"raw.customers": ("whole table", None), "stock": ("snapshots", None)},
        **{"sales": ("events", None), "nested": ("events", None)},
    }
    assert rows_read(capsys) == dict.fromkeys(chosen, 150) | {"raw.customers": 300, "stock": 80}


@pytest.mark.slow
def test_a_day_that_usually_has_no_file_is_an_empty_batch_and_no_error(init, capsys):
    Path("lake").mkdir()
    closed = last_days(1)[0].day_of_week
    for day, rows in stock(22).groupby("taken_on"):
        if day.day_of_week != closed:
            rows.to_csv(f"lake/stock-{day:%F}.csv", index=False)
    assert init("lake")["stock"][0] == "snapshots"
    main(["run", "monitors", "--json"])
    [batch] = json.loads(capsys.readouterr().out)[0]["batches"]
    assert (batch["status"], batch["batch_rows"]) == ("inconclusive", 0)


@pytest.mark.slow
def test_a_table_beyond_the_budget_is_replayed_from_its_source(monkeypatch, capsys):
    monkeypatch.setattr(recent, "MAX_ROWS", 400)
    load(SHOP, {"orders": orders(12)[["created_at", "price"]]})
    assert main(["init", SHOP, "--out", "monitors", "--no-faults", "--json"]) == 0
    [table] = json.loads(capsys.readouterr().out)["tables"]
    assert [each["rows"] for each in table["backtest"]["batches"]] == [150] * 11


@pytest.mark.slow
def test_it_prints_a_backtest_and_next_steps_that_work(capsys):
    events = orders(16).drop(columns=["updated_at", "weight", "items", "gift"])
    events.loc[events.created_at.dt.normalize() == last_days(3)[0], "price"] = None
    assert main(["init", load(SHOP, {"orders": events}), "--out", "monitors"]) == 0
    printed = capsys.readouterr().out
    assert re.search(r"orders +1 in \d+ periods +[\d.]+%", printed)
    history, daily = (shlex.split(each) for each in re.findall(r"  kmedrift (run .*?)  #", printed))
    assert (main(history), main(daily)) == (0, 0)
    assert re.search(r"orders +ok ", capsys.readouterr().out)


def test_a_first_column_is_a_key_only_if_chance_does_not_explain_it(init):
    def named(names):
        return customers(len(names)).drop(columns=["customer_id", "signed_up_at"]).set_index(pd.Index(names, name="a"))

    words = ["".join(each).title() for size in (3, 4) for each in permutations("aeilmnor", size)]
    firsts = {"names": words[::30], "many": words, "codes": words[:60], "serials": [f"A{n}" for n in range(60)]}
    chosen = init(load(SHOP, {name: named(each).reset_index() for name, each in firsts.items()}))
    assert {name for name, each in chosen.items() if each[3] == ["a"]} == {"many", "codes", "serials"}


@pytest.mark.parametrize("ended", [(0, 200, 400), (200, 400), (200, 200)])
def test_the_next_steps_reach_the_history_of_tables_that_ended_earlier(capsys, ended):
    tables = {f"t{at}": revenue().assign(day=last_days(12) - pd.Timedelta(days=ago)) for at, ago in enumerate(ended)}
    main(["init", load(SHOP, tables), "--out", "monitors", "--no-backtest"])
    steps = dict(re.findall(r"kmedrift run (\S+) --from (\S+)", capsys.readouterr().out))
    assert len(steps) == len(set(ended))
    for name, table in tables.items():
        assert (steps.get(f"monitors/{name}.yaml") or steps["monitors"]) == f"{table.day[0]:%F}"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["nowhere"], "neither a database URL"),
        (["sqlite:///nowhere.db"], "no such file"),
        ([SHOP, "--tables", "x*"], "no table matches"),
        ([SHOP, "--timezone", "Mars/Base"], "not a time zone"),
    ],
)
def test_bad_input_writes_nothing(capsys, words, message):
    load(SHOP, {"revenue": revenue()})
    assert main(["init", *words, "--out", "monitors"]) == 2
    assert message in capsys.readouterr().err
    assert not Path("monitors").exists()
