"""Tables that are read whole, with mostly the same keys."""

import json
import zlib

import numpy as np
import pandas as pd
import pytest

import kmedrift
from kmedrift.reference.snapshot import Reference
from kmedrift.settings import Settings
from kmedrift.sources import open_table
from kmedrift.tables.large import LargeTable
from tests.support.living import DAYS
from tests.support.replays import Replay


def accounts(days, rows=1500, changing=0.3, is_open=lambda day: True):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "account": [f"holder{number}@example.org" for number in range(rows)],
            "region": rng.choice([f"r{number}" for number in range(10)], rows),
            "plan": rng.choice(["free", "team", "firm"], rows),
            "balance": rng.lognormal(6, 1, rows),
            "logins": rng.poisson(20, rows),
        }
    )
    for day in DAYS[:days]:
        if is_open(day):
            factors = np.where(rng.random(rows) < changing, rng.lognormal(0, 0.02, rows), 1)
            table = table.assign(balance=table["balance"] * factors, logins=table["logins"] + rng.poisson(3, rows))
        yield table


*PAST, TODAY = accounts(15)


@pytest.fixture(scope="module")
def life():
    return Replay.of(PAST)


def told(result):
    return [(each.columns[0] if each.columns else None, each.kind, each.segment) for each in result.findings]


@pytest.mark.slow
def test_sound_snapshots_pass_although_a_count_grows(life):
    assert life.letters == "w" * 7 + "." * 7
    assert life.judges(TODAY.sample(frac=1, random_state=0)).status == "ok"


def test_a_frozen_region_is_named(life):
    frozen = TODAY.assign(balance=TODAY["balance"].mask(TODAY["region"] == "r7", PAST[-1]["balance"]))
    result = life.judges(frozen)
    assert told(result) == [("balance", "stale", "region = r7")]
    assert (result.findings[0].figures.before, result.findings[0].figures.after) == (pytest.approx(0.3, abs=0.07), 0)


def test_a_frozen_column_is_one_finding(life):
    assert told(life.judges(TODAY.assign(balance=PAST[-1]["balance"]))) == [("balance", "stale", None)]


def test_a_second_delivery_of_yesterday_is_drift(life):
    assert told(life.judges(PAST[-1]))[0] == (None, "repeated batch", None)


@pytest.mark.parametrize("column", ["balance", "plan", "region"])
def test_values_on_the_wrong_key_are_found(life, column):
    result = life.judges(TODAY.assign(**{column: np.roll(TODAY[column], 1)}))
    assert told(result) == [(column, "misaligned", None)]
    assert "<html" in kmedrift.Result.of(result).to_html()


def test_keys_that_are_swapped_for_others_are_found(life):
    swapped = TODAY.assign(
        account=TODAY["account"].mask(TODAY.index % 8 == 0, TODAY["account"].str.replace("ld", "rs"))
    )
    assert told(life.judges(swapped)) == [("account", "keys", None)]


def test_a_count_that_only_grows_may_not_fall(life):
    fallen = TODAY.assign(logins=TODAY["logins"].mask(TODAY["region"] == "r2", PAST[-2]["logins"]))
    assert told(life.judges(fallen)) == [("logins", "shift", "region = r2")]


def test_a_collapsed_key_is_a_finding(life):
    assert told(life.judges(TODAY.assign(account="nobody")))[0][:2] == ("account", "role")


@pytest.mark.slow
def test_a_region_is_named_beside_a_tail_of_rare_ones():
    days = [
        each.assign(region=each["region"].mask(each.index < 150, "x" + each.index.astype(str))) for each in PAST[:10]
    ]
    days = [each.assign(region="the " + each["region"]) for each in days]
    frozen = days[-1].assign(logins=days[-1]["logins"].mask(days[-1]["region"] == "the r7", days[-2]["logins"]))
    assert told(Replay.of(days[:-1]).judges(frozen)) == [("logins", "stale", "region = the r7")]


@pytest.mark.slow
def test_the_sum_of_a_placeholder_may_fall():
    days = [each.assign(region=each["region"].mask(each.index < 12, "Unknown")) for each in PAST[:11]]
    assigned = days[-1].assign(logins=days[-1]["logins"].mask(days[-1].index < 12, 35))
    assert Replay.of(days[:-1]).judges(assigned).status == "ok"


@pytest.mark.slow
def test_a_misalignment_stays_drift_until_it_is_put_right():
    days = list(accounts(14, 500))
    wrong = [each.assign(balance=np.roll(each["balance"], 1)) for each in days[9:12]]
    assert Replay.of([*days[:9], *wrong, *days[12:]]).letters[7:] == "..DDD.."


@pytest.mark.slow
def test_a_table_may_stand_still_on_the_days_that_it_always_does():
    days = list(accounts(16, 500, is_open=lambda day: day.weekday() < 5))
    life = Replay.of(days)
    assert life.letters == "w" * 7 + "." * 9
    assert told(life.judges(days[-1]))[0][1] == "repeated batch"


@pytest.mark.parametrize("added", [0, 2])
@pytest.mark.slow
def test_a_catalogue_may_be_unchanged(added):
    sizes = 400 + np.cumsum(np.random.default_rng(1).integers(0, added + 1, 12))
    assert Replay.of(TODAY[:size].assign(account=range(size)) for size in sizes).letters == "w" * 7 + "." * 5


@pytest.mark.parametrize("restarts", [False, True])
def test_a_stream_may_not_repeat(restarts):
    rng, firsts = np.random.default_rng(0), np.arange(4) * (0 if restarts else 200)
    days = [pd.DataFrame({"order_id": first + np.arange(200), "x": rng.normal(size=200)}) for first in firsts]
    life = Replay.of(days, unique_key=["order_id"])
    assert (Reference.from_bytes(life.receipts[-1].outcome.sample).periods[0].profile.trace is not None) == restarts
    assert told(life.judges(days[-1])) == [(None, "repeated batch", None)]


@pytest.mark.slow
def test_a_reference_of_dated_snapshots_is_judged_alike():
    history = pd.concat(each.assign(day=day) for day, each in zip(DAYS, PAST, strict=False))
    options = {"time_column": "day", "period": "1D", "unique_key": ["day", "account"], "n_resamples": 99}
    stale = TODAY.assign(balance=PAST[-1]["balance"], day=DAYS[len(PAST)])
    assert told(kmedrift.compare(history, stale, **options)) == [("balance", "stale", None)]


@pytest.mark.slow
def test_a_large_table_has_the_trace_of_its_frame(saved):
    [frame], settings = accounts(1, 30_000), Settings(unique_key=["account"])
    large = open_table(saved(frame, "table.parquet"), settings)
    assert isinstance(large, LargeTable)
    whole, chunked = (Reference.of(each, settings, DAYS[0]).periods[0].profile.trace for each in (frame, large))
    assert 3900 < len(whole.ids) <= 4096
    assert (whole.ids.tolist(), whole.cells) == (chunked.ids.tolist(), chunked.cells)


def test_the_store_has_no_key_and_few_bits_of_a_cell(life):
    stored = zlib.decompress(life.receipts[-1].outcome.sample).decode()
    trace = json.loads(stored)["periods"][0]["profile"]["trace"]
    assert "holder" not in stored
    assert set(trace) == {"key", "ids", "limit", "cells", "standing"}
    assert all(len(set(cells)) <= 15 for cells in trace["cells"].values())
    assert len(set(trace["cells"]["plan"])) == 14  # three levels do not show as three letters


@pytest.mark.slow
def test_nulls_are_damage_only_if_known_keys_lose_their_values(life):
    added = TODAY[:300].assign(account=lambda table: "new" + table["account"], plan=None)
    emptied = TODAY.assign(plan=TODAY["plan"].mask(TODAY.index < 250))
    nulls = [
        [f for f in life.judges(each).findings if f.kind == "nulls"] for each in (pd.concat([TODAY, added]), emptied)
    ]
    assert [[f.is_damage for f in each] for each in nulls] == [[False], [True]]
