"""Values that are set once a period, tables of a few rows, and sums by level."""

import zlib

import numpy as np
import pandas as pd
import pytest

from tests.support.living import DAYS
from tests.support.replays import Replay


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def sales(rng, rows=200):
    return pd.DataFrame({"amount": rng.lognormal(3, 0.5, rows).round(2), "kind": rng.choice(list("abc"), rows)})


def walk(rng, days, step=0.01):
    return np.exp(np.cumsum(rng.normal(0, step, days)))


def told(result):
    return [(each.columns[0], each.kind, each.segment) for each in result.findings]


@pytest.mark.slow
def test_an_exchange_rate_wanders(rng):
    rates = (1.1 * walk(rng, 25)).round(4)
    life = Replay.of(sales(rng).assign(rate=rate) for rate in rates)
    assert life.letters == "w" * 7 + "." * 18
    assert told(life.judges(sales(rng).assign(rate=rates[-1] * 1.3))) == [("rate", "shift", None)]
    partly = sales(rng).assign(rate=np.where(np.arange(200) < 20, 0, rates[-1]))
    assert [each[0] for each in told(life.judges(partly))] == ["rate"]


@pytest.mark.slow
def test_each_currency_s_rate_wanders(rng):
    rates = pd.DataFrame({name: size * walk(rng, 21, 0.02) for name, size in {"a": 1.49, "b": 0.76, "c": 127}.items()})

    def day(rates):
        return sales(rng).assign(rate=lambda table: table["kind"].map(rates))

    life = Replay.of(day(each) for _, each in rates[:-1].iterrows())
    assert life.letters == "w" * 7 + "." * 13
    assert told(life.judges(day(rates.iloc[-1] * [1, 1 / 0.76**2, 1]))) == [("rate", "shift", "kind = b")]


@pytest.mark.slow
def test_a_running_total_may_grow_and_not_fall(rng):
    totals = 5000 + np.cumsum(rng.integers(10, 90, 14))
    life = Replay.of(sales(rng).assign(total_users=total) for total in totals)
    assert life.letters == "w" * 7 + "." * 7
    results = [life.judges(sales(rng).assign(total_users=totals[-1] + step)) for step in (0, 120, -40)]
    assert [each.status for each in results] == ["ok", "ok", "drift"]
    assert "only grows" in results[-1].reason
    assert life.lives(sales(rng).assign(total_users=total) for total in (7, 60, totals[-1] + 150)) == "DD."


@pytest.mark.slow
def test_one_row_a_day_may_repeat_by_chance(rng):
    life = Replay.of(pd.DataFrame({"signups": [count]}) for count in rng.poisson(30, 25))
    assert life.letters == "w" * 7 + "." * 18
    assert told(life.judges(pd.DataFrame({"signups": [300]}))) == [("signups", "shift", None)]


@pytest.mark.slow
def test_a_figure_that_is_often_nothing_may_be_of_any_ordinary_size(rng):
    refunds = (rng.exponential(50, 24) * (rng.random(24) < 0.5)).round(2)
    life = Replay.of(pd.DataFrame({"refunds": [each]}) for each in refunds)
    assert life.letters == "w" * 7 + "." * 17
    assert told(life.judges(pd.DataFrame({"refunds": [9000.0]}))) == [("refunds", "shift", None)]


@pytest.mark.slow
def test_a_temperature_may_cross_zero():
    life = Replay.of(pd.DataFrame({"low": [each]}) for each in (5.0, 2.8, 7.2, 5.6, 2.9, 2.2, 2.7, 0.6, 5.1, 0.7, -1.1))
    assert life.letters == "w" * 7 + "." * 4


@pytest.mark.slow
def test_one_row_a_day_follows_the_week_and_a_trend(rng):
    def day(number, revenue=1000):
        revenue *= (1 + number / 100) * (0.6 if number % 7 > 4 else 1) * rng.normal(1, 0.03)
        return pd.DataFrame({"day": [DAYS[number]], "revenue": revenue, "errors": 0})

    life = Replay.of(map(day, range(23)), time_column="day", period="1D")
    assert life.letters == "w" * 7 + "." * 16
    assert told(life.judges(day(23, 500))) == [("revenue", "shift", None)]
    assert told(life.judges(day(23, np.nan))) == [("revenue", "nulls", None)]
    assert [each[0] for each in told(life.judges(day(23).assign(errors=500)))] == ["errors"]
    assert life.judges(day(23).assign(errors=1)).status == "ok"
    assert told(life.judges(day(23).assign(day=DAYS[22]))) == [("day", "form", None)]


def departments(rng, season=1.0):
    revenue = season * 10_000 / np.arange(1, 13) ** 1.5 * rng.normal(1, 0.05, 12)
    return pd.DataFrame({"department": [f"dept {each}" for each in "ABCDEFGHIJKL"], "revenue": revenue})


@pytest.mark.slow
def test_each_key_has_its_own_series(rng):
    life = Replay.of(departments(rng, 0.4 if day % 7 > 4 else 1) for day in range(23))
    assert life.letters[9:] == "." * 14
    today = departments(rng)
    doubled = today.assign(revenue=today["revenue"] * np.where(today.index == 8, 2, 1))
    assert told(life.judges(doubled)) == [("revenue", "shift", "department = dept I")]
    assert told(life.judges(today[1:])) == [("department", "keys", "department = dept A")]
    assert told(life.judges(today.assign(revenue=today["revenue"] * 100))) == [("revenue", "shift", None)]


@pytest.mark.slow
def test_a_key_that_may_not_be_quoted_is_a_token(rng):
    days = [departments(rng).rename(columns={"department": "who"}) for _ in range(10)]
    life = Replay.of(days[:9])
    [finding] = life.judges(days[9][1:]).findings
    assert finding.segment.startswith("who = §")
    assert b"dept " not in zlib.decompress(life.receipts[-1].outcome.sample)


@pytest.mark.slow
def test_a_key_of_two_columns_is_evident(rng):
    keys = pd.MultiIndex.from_product([list("uvwx"), list("ABCDEFGHIJ")], names=["shop", "aisle"]).to_frame(index=False)
    sizes = rng.lognormal(5, 1, len(keys))
    life = Replay.of(keys.assign(units=sizes * rng.normal(1, 0.05, len(keys))) for _ in range(10))
    [finding] = life.judges(keys.assign(units=sizes * np.where(keys.index == 11, 3, 1))).findings
    assert [each.column for each in finding.within] == ["shop", "aisle"]


@pytest.mark.slow
def test_a_store_that_sends_cents_is_named(rng):
    def day():
        return sales(rng, 1500).assign(
            amount=rng.lognormal(3, 1.5, 1500), store=rng.choice(50, 1500).astype(str) + "th"
        )

    life, today = Replay.of(day() for _ in range(9)), day()
    result = life.judges(today.assign(amount=today["amount"] * np.where(today["store"] == "7th", 100, 1)))
    assert life.letters[7:] == ".."
    assert told(result) == [("amount", "shift", "store = 7th")]
    assert result.findings[0].is_damage
    assert 50 < result.findings[0].figures.factor < 200

    few = today[(today["store"] != "7th") | (today.groupby("store").cumcount() < 3)]
    assert told(life.judges(few.assign(amount=few["amount"].mask(few["store"] == "7th", [3000.0] * len(few))))) == []
    assert told(life.judges(today.assign(amount=today["amount"] * 100))) == [("amount", "shift", None)]


@pytest.mark.slow
def test_a_load_s_stamp_is_one_observation(rng):
    def day(number, hours, seconds):
        return sales(rng).assign(loaded_at=DAYS[number] + pd.Timedelta(hours=hours, seconds=seconds))

    life = Replay.of(day(number, 26, 1 + number) for number in range(10))
    assert life.judges(day(10, 28, 0)).status == "ok"
    assert told(life.judges(day(9, 26, 10))) == [("loaded_at", "form", None)]


@pytest.mark.parametrize("is_keyed", [False, True])
@pytest.mark.slow
def test_a_month_to_date_total_starts_afresh_and_may_not_fall_otherwise(rng, is_keyed):
    sums = pd.DataFrame([departments(rng)["revenue"] for _ in range(38)], DAYS[:38])
    sums = sums.groupby(sums.index.month).cumsum().round(2).to_numpy()

    def day(totals):
        return departments(rng).assign(revenue=totals) if is_keyed else sales(rng).assign(revenue=totals[0])

    life = Replay.of(map(day, sums[:-1]))
    assert life.letters == "w" * 7 + "." * 30
    assert life.judges(day(sums[-1])).status == "ok"
    for factor in 0, 0.1, 3:
        assert {each[0] for each in told(life.judges(day(sums[-1] * factor)))} == {"revenue"}


@pytest.mark.slow
def test_a_lifetime_total_may_not_start_afresh_with_the_month(rng):
    totals = 5000 + np.cumsum(rng.integers(40, 60, 31))
    life = Replay.of(sales(rng).assign(total_users=total) for total in totals)
    assert life.judges(sales(rng).assign(total_users=50)).status == "drift"
