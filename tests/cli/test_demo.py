import re
import sqlite3
from contextlib import closing

from kmedrift.cli import main


def test_the_demo_tells_its_story_and_its_suggestions_work(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kmedrift-demo").mkdir()
    (tmp_path / "kmedrift-demo" / "demo-results.db").write_text("left by an earlier demo")
    assert main(["demo"]) == 0
    clean, fault, days, alerts, _, suggestions = capsys.readouterr().out.split("\n== ")[1:]
    assert "\nOK " in clean
    assert re.search(r"PLANTED FAULT.*\s+DRIFT  Drift in distance", fault)
    assert re.search(r"2013-10-21  ok +ok +DRIFT +DRIFT +ok", days)
    untouched, rejected, flagged = map(int, re.search(r"Of (\d+) .* rejects (\d+)\. .* flags (\d+)", days).groups())
    assert rejected > 0.9 * untouched
    assert flagged <= 0.04 * untouched
    assert re.search(r"(?s)2013-10-23: Drift in distance.*Resolved.*2013-10-25", alerts)

    path, query = re.search(r'sqlite3 (\S+) "(.*)"', suggestions).groups()
    with closing(sqlite3.connect(path)) as store:
        assert {("samples", "ok", 1), ("samples", "drift", 1), ("days", "drift", 2 + flagged)} <= set(
            store.execute(query)
        )
    assert "distance" in (tmp_path / "kmedrift-demo" / "report.html").read_text(encoding="utf-8")
    assert main(re.search(r"kmedrift (compare .*)", suggestions)[1].split()) == 1
