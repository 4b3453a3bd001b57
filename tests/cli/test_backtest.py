import json

import pandas as pd
import pytest

from kmedrift.cli import main
from tests.support.histories import troubled_readings


@pytest.fixture(scope="module")
def table():
    return troubled_readings()


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_monitor_file_is_replayed_without_its_store(table, tmp_path, capsys):
    table.to_csv(tmp_path / "readings.csv", index=False)
    (tmp_path / "m.yaml").write_text("name: m\nsource: readings.csv\ntime_column: ts\nperiod: 1D\nstore: real.db\n")
    assert main(["backtest", str(tmp_path / "m.yaml"), "--from", "2024-01-04", "--to", "2024-01-11", "--json"]) == 0
    batches = json.loads(capsys.readouterr().out)["batches"]
    assert [each["status"] for each in batches] == ["inconclusive"] * 7 + ["drift"]
    assert not (tmp_path / "real.db").exists()


@pytest.mark.parametrize(("step", "is_warned"), [("3D", True), ("1D", False)])
def test_a_period_that_is_mostly_empty_is_called_too_short(tmp_path, capsys, step, is_warned):
    times = pd.date_range("2024-01-01", "2024-01-07", freq=step)
    pd.DataFrame({"ts": times, "load": 1.5}).to_parquet(tmp_path / "t.parquet")
    assert main(["backtest", str(tmp_path / "t.parquet"), "--period", "1D", "--no-faults"]) == 0
    assert ("4 of 7 periods have no rows: try a longer --period" in capsys.readouterr().err) == is_warned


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
