import json
import re
from pathlib import Path

import pytest

from kmedrift.cli import main
from kmedrift.monitor.warehouse import running
from tests.support.warehouses import customers, last_days, load, orders

SHOP = "sqlite:///shop.db"


@pytest.fixture
def folder(tmp_path, monkeypatch, samples, webhook, today):
    """`folder(a="faulty")` makes a monitor that tests that sample against the reference."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KMEDRIFT_STORE", raising=False)
    Path("monitors").mkdir()

    def write(**batches):
        defaults = {"columns": ["distance"], "n_resamples": 199, "volume": False, "channels": [webhook.url]}
        reference = {"kind": "fixed", "source": str(samples / "reference.parquet")}
        Path("monitors/_defaults.yaml").write_text(json.dumps(defaults | {"reference": reference}))
        for name, batch in batches.items():
            Path(f"monitors/{name}.yaml").write_text(f"name: {name}\nsource: {samples / batch}.parquet\n")

    return write


@pytest.fixture
def shop(folder):
    load(SHOP, {"orders": orders(5, 60), "customers": customers()})
    Path("monitors/_defaults.yaml").write_text(f"source: {{url: '{SHOP}'}}\nperiod: 1D\n")
    Path("monitors/orders.yaml").write_text("name: orders\nsource: {table: orders}\ntime_column: created_at\n")
    Path("monitors/customers.yml").write_text("name: customers\nsource: {table: customers}\n")


def batches(capsys, *options):
    main(["run", "monitors", "--json", *options])
    return {
        run["monitor"]: [each["batch_key"] for each in run["batches"]] for run in json.loads(capsys.readouterr().out)
    }


@pytest.mark.slow
def test_incidents_that_open_together_are_one_message_and_so_are_their_ends(folder, webhook, capsys):
    folder(a="faulty", b="faulty", c="clean")
    assert main(["run", "monitors", "--jobs", "3"]) == 1
    assert "3 monitors: 2 drift, 1 ok. 2 alerts raised." in capsys.readouterr().out
    folder(a="clean", b="clean")
    assert main(["run", "monitors"]) == 0
    opened, resolved = webhook.messages
    assert (opened["title"], resolved["title"]) == (
        "Incidents in 2 monitors: a and b",
        "Resolved in 2 monitors: a and b",
    )
    assert opened["message"].count("Drift in distance") == 2
    assert [each["thread"] for each in opened["alerts"]] == [each["thread"] for each in resolved["alerts"]]


def test_what_is_broken_stops_nothing_else(folder, webhook, capsys):
    folder(a="faulty", gone="missing", twin="clean")
    Path("monitors/bad.yaml").write_text("name: [")
    Path("monitors/twin.yaml").write_text(Path("monitors/a.yaml").read_text())
    Path("monitors/sourceless.yaml").write_text("name: sourceless")
    assert main(["run", "monitors"]) == 2
    printed = capsys.readouterr().out
    for line in ("bad.yaml .*not valid YAML", "gone .*no such", "the same name as a.yaml", "has no source", "a +drift"):
        assert re.search(line, printed)
    assert [message["title"] for message in webhook.messages] == ["Drift: a"]


@pytest.mark.parametrize("again", [["run", "monitors"], ["alerts", "flush", "monitors"]])
def test_alerts_outlast_a_run_that_dies_before_it_sends_them(folder, webhook, monkeypatch, again):
    def die(*_):
        raise KeyboardInterrupt

    folder(a="faulty", b="faulty")
    with monkeypatch.context() as patched:
        patched.setattr(running, "drain_together", die)
        assert main(["run", "monitors"]) == 130
    assert webhook.messages == []
    main(again)
    assert [len(message["alerts"]) for message in webhook.messages] == [2]


@pytest.mark.slow
def test_history_is_run_by_period_and_a_whole_table_once(shop, capsys):
    days = list(last_days(4).strftime("%F"))
    assert batches(capsys, "--from", days[0]) == {"orders": days, "customers": days[-1:]}


@pytest.mark.slow
def test_history_begins_where_a_young_table_does(shop, capsys):
    days = list(last_days(9).strftime("%F"))
    assert batches(capsys, "--from", days[0])["orders"] == days[-5:]
    assert main(["run", "monitors/orders.yaml", "--from", days[0], "--store", "alone.db", "--json"]) == 0
    assert [each["batch_key"] for each in json.loads(capsys.readouterr().out)] == days[-5:]


@pytest.mark.slow
def test_a_run_catches_up_on_the_periods_since_the_last(shop, capsys):
    days = list(last_days(4).strftime("%F"))
    assert batches(capsys, "--batch-time", days[0])["orders"] == days[:1]
    assert batches(capsys)["orders"] == days[1:]
    assert batches(capsys)["orders"] == days[-1:]


def test_one_file_of_the_folder_has_its_defaults_too(shop):
    assert main(["run", "monitors/orders.yaml"]) == 0


@pytest.mark.parametrize(
    ("defaults", "words", "message"),
    [
        ("name: all", [], "_defaults.yaml takes no name"),
        ("period: [", [], "_defaults.yaml: line 1"),
        ("", ["--to", "2024-01-01"], "takes --from"),
        ("", ["--from", "2999-01-01"], "--from is after"),
        ("", ["batch.csv"], "takes no batch"),
    ],
)
def test_a_fault_of_the_whole_run_is_one_line(shop, capsys, defaults, words, message):
    Path("monitors/_defaults.yaml").write_text(defaults)
    assert main(["run", "monitors", *words]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
