"""Holidays and mutes: swings and any row count are expected, faults are not, and such days teach nothing."""

import json
import subprocess
import sys
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from kmedrift import ConfigurationError, times
from kmedrift.cli import main
from kmedrift.monitor import Monitor, end_mute, evaluate, flush, list_incidents, list_mutes, mute
from kmedrift.store import Store
from tests.support.living import DAYS, Life, sales

pytestmark = pytest.mark.slow

KING_DAY = pd.Timestamp("2024-01-15")


def campaign(day):
    return sales(700, day, kinds=(0.9, 0.05, 0.05)).assign(price=lambda rows: rows["price"] * 1.8)


@pytest.fixture
def shop(tmp_path):
    with Store(tmp_path / "store.db") as store:
        life = Life(store)
        life.run(DAYS[4:14])
        yield life


def test_a_holiday_excuses_swings_and_volume_but_no_fault(shop):
    swings = [campaign(KING_DAY), sales(0, KING_DAY), sales(3, KING_DAY), sales(60, KING_DAY, 40_000)]
    quiet = sales(40, KING_DAY)
    faults = [quiet.assign(price=np.nan), quiet.assign(price=quiet["price"] * 100), quiet.drop(columns="kind")]
    assert not any(shop.judge(batch, KING_DAY).passes for batch in swings)
    for holidays in "US", {"country": "US", "region": "CA"}, ["FR", date(2024, 1, 15)]:
        shop.monitor = replace(shop.monitor, holidays=holidays)
        assert [shop.judge(batch, KING_DAY).status for batch in swings] == ["ok"] * 4
    assert "Expected with a holiday (2024-01-15)" in shop.judge(swings[0], KING_DAY).reason
    assert [shop.judge(batch, KING_DAY).status for batch in [*faults, pd.concat([quiet] * 2)]] == ["drift"] * 4
    assert not shop.judge(sales(0, DAYS[15]), DAYS[15]).passes


def test_muted_days_pass_and_do_not_shape_what_is_usual(shop):
    mute(shop.monitor, start="2024-01-15 10:00", until="2024-01-25", reason="sale", store=shop.store)
    assert "mute 1 (sale)" in shop.run(DAYS[14:24], campaign).result.reason
    assert shop.stopped == []
    assert {each.kind for each in shop.judge(campaign(DAYS[24]), DAYS[24]).findings} >= {"row count", "levels"}
    assert shop.judge(sales(200, DAYS[24]), DAYS[24]).status == "ok"


def test_a_week_with_a_holiday_may_only_lack_that_day_s_rows():
    weeks = pd.date_range("2023-11-06", periods=11, freq="7D")
    with Store.scratch() as store:
        shop = Life(store, period="1W", time_column=None, holidays=["2024-01-15"])
        shop.run(weeks[:-1], lambda week: sales(3000, week).drop(columns="ts"))
        statuses = [shop.judge(sales(rows, KING_DAY).drop(columns="ts"), KING_DAY).status for rows in (2300, 1500)]
    assert statuses == ["ok", "drift"]


def test_a_muted_monitor_is_not_silent(shop, wait):
    mute("sales", until=times.now() + timedelta(days=10), store=shop.store)
    for days, incidents in (9, 0), (4, 1):
        wait(days=days)
        flush(shop.store)
        assert len(list_incidents(shop.store)) == incidents


def test_mutes_on_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.yaml").write_text("name: m\ntimezone: Asia/Tokyo\nstore: s.db\nholidays: [JP, 2024-12-24]\n")
    for _ in range(2):
        assert main(["mute", "m.yaml", "--from", "2024-03-01", "--until", "2024-03-03", "--reason", "move"]) == 0
    assert main(["mute", "--all", "--from", "2024-03-01", "--until", "2999-01-01", "--store", "s.db"]) == 0
    assert main(["mute", "m.yaml", "--from", "2024-03-01", "--until", "2024-03-01"]) == 2
    assert main(["mute", "typo", "--until", "2999-01-01", "--store", "s.db"]) == 2
    capsys.readouterr()
    assert main(["mute", "m.yaml", "--list", "--json"]) == 0
    listed = json.loads(capsys.readouterr().out)
    assert [(each["monitor"], each["starts_at"][:16]) for each in listed] == [
        ("m", "2024-02-29T15:00"),
        (None, "2024-03-01T00:00"),
    ]
    assert [main(["mute", "m.yaml", "--end", number]) for number in "123"] == [0, 0, 2]
    [ended] = list_mutes("s.db")
    assert ended.ends_at <= times.now()
    assert end_mute(ended.id, store="s.db") is None


@pytest.mark.parametrize("holidays", [False, 3, "2024-02-30", "United States", {"land": "US"}, "XX", "US-ZZ"])
def test_wrong_holidays_are_refused(holidays):
    with pytest.raises(ConfigurationError, match=r"^holidays"):
        evaluate(Monitor(name="m", holidays=holidays), sales(50, DAYS[1]), reference=sales(50, DAYS[0]))


def test_defining_a_monitor_loads_no_calendar():
    script = "import sys, kmedrift.monitor as m; m.Monitor(name='m', holidays='US')"
    script += "; sys.exit('holidays' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
