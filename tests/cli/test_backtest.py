import json

import pytest

from kmedrift.cli import main
from kmedrift.monitor import Monitor, run
from kmedrift.monitor.backtest import backtest
from kmedrift.store import Store
from tests.support.histories import readings


@pytest.fixture(scope="module")
def table():
    """Day 11 has a wrong unit, day 14 half its rows, and day 17 none."""
    table = readings(days=20)
    day = table["ts"].dt.day
    table.loc[day == 11, "load"] *= 10
    return table[(day != 17) & ((day != 14) | (table["hour"] < 12))]


@pytest.fixture(scope="module")
def done(table):
    return backtest(Monitor(name="readings", channels=["json://unused.invalid"]), table)


def test_it_sends_what_a_real_monitor_would(table, done):
    def told(receipts):
        return [(each.result.status, [(alert.kind, alert.title) for alert in each.alerts]) for each in receipts]

    monitor = Monitor(name="readings", time_column="ts", period="1D")
    with Store("sqlite://") as store:
        real = [run(monitor, table[table["ts"].dt.day == d], time=f"2024-01-{d:02}", store=store) for d in range(1, 21)]
    assert told(done.receipts) == told(real)
    opened = [each.outcome.batch_key for each in done.receipts if any(alert.kind == "opened" for alert in each.alerts)]
    assert opened == ["2024-01-11", "2024-01-14", "2024-01-17"]
    assert not any(each.failures for each in done.receipts)


def test_the_smallest_faults_follow_from_the_data(done):
    smallest = {each.column: each.smallest for each in done.sensitivities}
    assert list(smallest["reading_id"]) == ["nulls"]
    assert 0.01 <= smallest["load"]["nulls"] <= 0.1
    assert smallest["load"]["bad join"] <= 0.5
    assert smallest["site"]["bad join"] is None  # nothing depends on it


def test_the_command_prints_and_plots(table, tmp_path, capsys):
    table.rename(columns={"site": "[b]$site$"}).to_parquet(tmp_path / "readings.parquet")
    assert (
        main(["backtest", str(tmp_path / "readings.parquet"), "--to", "2024-01-12", "--plot", str(tmp_path / "p.svg")])
        == 0
    )
    printed = capsys.readouterr().out
    assert "readings, 2024-01-01 to 2024-01-12: 7 warming up, 4 ok, 1 drift" in printed
    assert "Drift in load" in printed
    assert "[b]$site$" in printed
    assert "[b]$site$" in (tmp_path / "p.svg").read_text()


def test_a_monitor_file_is_replayed_without_its_store(table, tmp_path, capsys):
    table.to_csv(tmp_path / "readings.csv", index=False)
    (tmp_path / "m.yaml").write_text("name: m\nsource: readings.csv\ntime_column: ts\nperiod: 1D\nstore: real.db\n")
    assert main(["backtest", str(tmp_path / "m.yaml"), "--from", "2024-01-04", "--to", "2024-01-11", "--json"]) == 0
    batches = json.loads(capsys.readouterr().out)["batches"]
    assert [each["status"] for each in batches] == ["inconclusive"] * 7 + ["drift"]
    assert not (tmp_path / "real.db").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--time-column", "tss"], "did you mean 'ts'"),
        (["--period", "1s"], "1 to 10,000 periods"),
        (["--plot", "p.txt"], ".png, .svg or .pdf"),
    ],
)
def test_bad_options_give_one_line(table, tmp_path, capsys, options, message):
    table.to_parquet(tmp_path / "readings.parquet")
    assert main(["backtest", str(tmp_path / "readings.parquet"), *options]) == 2
    assert message in capsys.readouterr().err
