import re
import sqlite3
from contextlib import closing

import pytest

from kmedrift.cli import main


@pytest.mark.slow
def test_the_demo_tells_its_story_and_its_suggestions_work(tmp_path, monkeypatch, capsys, today):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kmedrift-demo" / "demo-monitors").mkdir(parents=True)
    for earlier in ("demo-results.db", "demo-monitors/flights.yaml"):
        (tmp_path / "kmedrift-demo" / earlier).write_text("left by an earlier demo")
    assert main(["demo"]) == 0
    clean, fault, chosen, history, today, alert, rows, _, suggestions = capsys.readouterr().out.split("\n== ")[1:]
    assert "\nOK " in clean
    assert re.search(r"PLANTED FAULT.*\s+DRIFT  Drift in distance", fault)
    assert re.search(r"aircraft +whole table.*\ndaily_delays +summary.*\nflights +events.*\nroutes +snapshots", chosen)
    assert [int(count) >= 13 for count in re.findall(r"(\d+) ok, \d warming up", history)[:3]] == [True] * 3
    assert re.search(r"flights +drift .*dep_delay", today)
    assert re.search(r"routes +ok", today)
    assert re.search(r"(?s)-999.*Rows: kmedrift rows", alert)
    assert 'WHERE "dep_delay"' in rows

    path, query = re.search(r'sqlite3 (\S+) "(.*)"', suggestions).groups()
    with closing(sqlite3.connect(path)) as store:
        assert {("flights", "drift"), ("routes", "ok")} <= {row[:2] for row in store.execute(query)}
    index = (tmp_path / re.search(r"\S+index.html", suggestions)[0]).read_text(encoding="utf-8")
    assert all(name in index for name in ("aircraft", "daily_delays", "flights", "routes"))
    assert main(re.search(r"kmedrift (compare .*)", suggestions)[1].split()) == 1
