import re
import sqlite3
from contextlib import closing

from kmedrift.cli import main


def test_the_demo_finds_its_fault_each_time_and_its_suggestions_work(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        assert main(["demo"]) == 0
        clean, fault, alert, _, suggestions = capsys.readouterr().out.split("\n== ")[1:]
        assert "\nOK " in clean
        assert re.search(r"PLANTED FAULT.*\s+DRIFT  Drift in distance", fault)
        assert "distance" in alert

    path, query = re.search(r'sqlite3 (\S+) "(.*)"', suggestions).groups()
    with closing(sqlite3.connect(path)) as store:
        assert [row[:2] for row in store.execute(query)] == [("clean", "ok"), ("planted-fault", "drift")]
    assert main(re.search(r"kmedrift (compare .*)", suggestions)[1].split()) == 1
