import io
import json
import subprocess
import sys
import time

import pandas as pd
import pytest

import kmedrift
from kmedrift.cli import main, output
from kmedrift.store import Store
from tests.support.webhook import SECRET


@pytest.fixture
def compare(samples, tmp_path, monkeypatch, capsys):
    """Runs the command on the sample batch of that name, or on any other path, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(batch, *options, reference="reference"):
        paths = [each if "." in each else str(samples / f"{each}.parquet") for each in (reference, batch)]
        try:
            status = main(["compare", *paths, *options])
        except SystemExit as stop:
            status = stop.code
        return (status, *capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("batch", "status", "verdict"),
    [("clean", 0, "OK"), ("faulty", 1, "DRIFT  Drift in distance"), ("empty", 3, "INCONCLUSIVE")],
)
@pytest.mark.slow
def test_the_verdict_comes_first_and_sets_the_exit_status(compare, tmp_path, batch, status, verdict):
    actual, out, err = compare(batch)
    assert (actual, out[: len(verdict)], err) == (status, verdict, "")
    assert not list(tmp_path.iterdir())


def test_columns_that_are_tested_by_form_are_not_called_left_out(compare):
    _, out, _ = compare("clean", "--columns", "distance,tailnum", "--role", "tailnum=identifier")
    assert "Tested       2 columns: 1 by value, 1 by form\n             tailnum: " in out
    assert "Left out" not in out
    assert "tailnum" not in compare("empty", "--role", "tailnum=identifier")[1]


def test_json_is_the_result_of_the_same_call_in_python(compare, samples):
    options = [
        "--columns",
        "distance,dest",
        "--columns",
        "hour",
        "--role",
        "hour=level",
        "--alpha",
        "0.05",
        "--seed",
        "7",
    ]
    _, out, _ = compare("faulty", "--json", *options)
    paths = samples / "reference.parquet", samples / "faulty.parquet"
    result = kmedrift.compare(*paths, columns=["distance", "dest", "hour"], roles={"hour": "level"}, alpha=0.05, rng=7)
    assert json.loads(out) == result.to_dict()


@pytest.mark.slow
def test_a_batch_saved_by_a_spreadsheet_gets_the_same_verdict(compare, samples):
    batch = pd.read_parquet(samples / "clean.parquet").rename(columns=str.upper)
    batch.to_csv("batch.csv", sep=";", decimal=",", date_format="%d.%m.%Y %H:%M", encoding="utf-8-sig")
    saved, clean = (json.loads(compare(each, "--json")[1]) for each in ("batch.csv", "clean"))
    assert (saved["status"], saved["pvalue"]) == ("ok", clean["pvalue"])


@pytest.mark.slow
def test_the_same_key_twice_gives_one_result_and_one_alert(compare, webhook):
    options = ["--store", "drift.db", "--monitor", "flights", "--batch-key", "2024-03-01", "--alert", webhook.url]
    assert [compare("faulty", *options)[0] for _ in range(2)] == [1, 1]
    with Store("drift.db") as store:
        rows = store.query("SELECT monitor, batch_key, status FROM kmedrift_results")
    assert rows == [{"monitor": "flights", "batch_key": "2024-03-01", "status": "drift"}]
    assert len(webhook.messages) == 1


@pytest.mark.slow
def test_a_failed_delivery_is_reported_and_changes_no_verdict(compare, webhook):
    webhook.status = 500
    status, out, err = compare("faulty", "--alert", webhook.url, "--json")
    assert (status, len(json.loads(out)["delivery_failures"])) == (1, 1)
    assert "could not alert" in err
    assert SECRET not in out + err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.csv"], "absent.csv: no such file"),
        (["clean", "--columns", "distnce"], "distnce"),
        (["clean", "--alpha", "2"], "alpha must be"),
        (["clean", "--alpha", "small"], "invalid float"),
        (["clean", "--role", "hour=clock"], "must be 'number', 'level'"),
        (["clean", "--alert", f"nonsense://{SECRET}"], "nonsense"),
        (["clean", "--store", "drift.db"], "--monitor"),
        (["clean", "--store", "drift.db", "--monitor", "m"], "--batch-key"),
        (["clean", "--store", f"oracle://me:{SECRET}@127.0.0.1/db", "--monitor", "m", "--batch-key", "k"], "oracle"),
        (["clean", "--batch-time", "noon"], "is not a time"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(compare, arguments, cause):
    status, out, err = compare(*arguments)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert cause in err
    assert SECRET not in err


def test_a_bug_does_not_exit_like_drift(compare, monkeypatch):
    monkeypatch.setattr("kmedrift.checks.pipeline._prepared", lambda *_, **__: 1 / 0)
    status, _, err = compare("clean")
    assert (status, len(err.splitlines())) == (2, 1)
    assert "ZeroDivisionError" in err


def test_names_and_levels_cannot_steer_the_terminal(compare):
    pd.DataFrame({"[red]kind": ["a", "b"] * 50}).to_parquet("a.parquet")
    pd.DataFrame({"[red]kind": ["a", "\x1b[2J:smile:"] * 50}).to_parquet("b.parquet")
    status, out, _ = compare("b.parquet", reference="a.parquet")
    assert status == 1
    assert "\x1b" not in out
    assert out.count("[red]kind") == out.count(":smile:") == 2


@pytest.mark.parametrize("is_terminal", [True, False])
def test_long_work_shows_progress(monkeypatch, is_terminal):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stream)
    for wait in ("_QUIET_SECONDS", "_LOG_SECONDS"):
        monkeypatch.setattr(output, wait, 0.01)
    with output.progress_bar("Comparing") as progress:
        progress(0.4)
        give_up = time.monotonic() + 30
        while "40%" not in stream.getvalue() and time.monotonic() < give_up:
            time.sleep(0.01)
    assert "40%" in stream.getvalue()


@pytest.mark.slow
def test_a_cold_comparison_imports_only_what_it_needs(samples):
    script = """
import sys
from kmedrift.cli import main
main(sys.argv[1:])
print(*{"sqlalchemy", "alembic", "apprise", "pydantic", "scipy.stats"} & set(sys.modules), end="|")
"""
    command = [sys.executable, "-c", script, "compare", samples / "reference.parquet", samples / "clean.parquet"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (finished.stdout[:2], finished.stdout.splitlines()[-1]) == ("OK", "|")
