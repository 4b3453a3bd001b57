"""Verdicts under the usual rule: periods, time, tolerances and segments."""

import numpy as np
import pandas as pd
import pytest

import kmedrift
from kmedrift import ConfigurationError, InputError
from testbed.histories import Shop, edit, shop_faults, with_bad_days
from tests.support.histories import readings, split_last_day

pytestmark = pytest.mark.slow

FAULTS = shop_faults(0.05)
GROSS = ["unit", "nulls", "default", "new level", "lost level"]


def compare(reference, batch, **options):
    return kmedrift.compare(reference, batch, n_resamples=199, **options)


@pytest.fixture(scope="module")
def orders():
    return split_last_day(Shop(rows=400, days=29, swing=0.08).table(seed=3))


@pytest.fixture(scope="module")
def days():
    return split_last_day(readings(days=15))


def test_a_day_that_the_row_level_test_rejects_is_usual(orders):
    usual, plain = compare(*orders), compare(*orders, rule="plain")
    assert (usual.status, usual.rule, usual.periods, usual.findings) == ("ok", "usual", 28, ())
    assert usual.pvalue <= 0.01
    assert 0 < usual.unusualness < 1
    assert (plain.status, plain.rule, plain.unusualness) == ("drift", "plain", None)
    assert kmedrift.Result.from_dict(usual.to_dict()) == usual


@pytest.mark.parametrize(
    ("fault", "column"), list(zip(GROSS, ["price", "distance", "latency", "country", "country"], strict=True))
)
def test_only_the_fault_is_reported(orders, fault, column):
    result = compare(orders[0], FAULTS[fault](orders[1], np.random.default_rng(0)))
    assert result.status == "drift"
    assert result.unusualness > 1
    assert [finding.columns[0] for finding in result.findings] == [column]
    assert result.findings[0].pvalue <= 0.01


@pytest.mark.parametrize(
    ("shop", "window"),
    [
        (Shop(rows=100), 56),
        (Shop(rows=300, weekly=0.6), 7),
        (Shop(rows=300, memory=0.97), 14),
        (Shop(rows=300, trend=0.01, weather=True), 28),
    ],
    ids=["small days", "weekly cycle", "autocorrelated", "trend and weather"],
)
def test_untouched_days_are_quiet_and_a_gross_fault_is_found(shop, window):
    table = shop.table(seed=5)
    day = (table["ts"] - table["ts"].min().normalize()).dt.days
    for last in range(60, 64):
        reference, batch = table[day.between(last - window, last - 1)], table[day == last]
        assert compare(reference, batch).status == "ok"
    faulty = edit("price", 0.5, lambda values, rng: values * 100)(batch, np.random.default_rng(0))
    assert compare(reference, faulty).findings[0].columns[0] == "price"


def test_one_bad_day_does_not_make_its_fault_usual():
    reference, batch = split_last_day(with_bad_days(Shop(rows=300, days=58).table(seed=2), FAULTS))
    assert compare(reference, batch).status == "ok"
    assert compare(reference, FAULTS["nulls"](batch, np.random.default_rng(0))).status == "drift"


def test_labels_that_last_a_day_are_usual():
    table = readings(days=60, rows=120)
    reference, batch = split_last_day(table.assign(visit="v" + (table.index // 12).astype(str)))
    assert compare(reference, batch, roles={"visit": "level"}).status == "ok"


def test_a_wrong_unit_is_told_from_a_record_day():
    table = readings(days=29)
    level = np.append(np.random.default_rng(1).normal(15, 5, 28), 30)
    reference, batch = split_last_day(table.assign(load=table["load"] / 10 + np.repeat(level, 240)))
    assert compare(reference, batch).status == "ok"
    assert compare(reference, batch.assign(load=batch["load"] + 273)).status == "drift"


def test_few_periods_warm_up_but_damage_needs_none():
    reference, batch = split_last_day(readings(days=7))
    result = compare(reference, batch.assign(load=batch["load"] + 5), time_column="ts")
    assert (result.status, result.rule, result.periods, result.passes) == ("inconclusive", "warming_up", 6, True)
    assert not compare(reference, batch.assign(load=0.0), time_column="ts").passes
    assert not compare(reference, batch.drop(columns="load"), time_column="ts").passes
    assert not compare(reference, batch[:0], time_column="ts").passes


def test_an_unnamed_timestamp_needs_enough_periods_that_the_batch_follows(days):
    reference, batch = days
    assert compare(reference.tail(3 * 240), batch.assign(load=0.0)).rule == "plain"
    assert compare(reference[::2], reference[1::2]).rule == "plain"
    assert compare(reference, batch, exclude=["ts"]).rule == "plain"


@pytest.mark.parametrize(
    "spell",
    [
        lambda ts: ts.astype(str),
        lambda ts: ts.dt.date,
        lambda ts: ts.dt.strftime("%Y%m%d").astype(int),
        lambda ts: ts.astype("datetime64[ms]").astype("int64"),
    ],
    ids=["text", "dates", "digits", "milliseconds"],
)
def test_times_as_people_write_them(days, spell):
    result = compare(*(side.assign(ts=spell(side["ts"])) for side in days), time_column="ts")
    assert (result.status, result.periods) == ("ok", 14)


def test_a_time_column_that_cannot_be_used_is_named(days):
    with pytest.raises(InputError, match="time column 'site' holds text"):
        compare(*days, time_column="site")
    with pytest.raises(ConfigurationError, match="did you mean 'ts'"):
        compare(*days, time_column="tss")
    with pytest.raises(ConfigurationError, match="not a period"):
        compare(*days, time_column="ts", period="daily")
    with pytest.raises(ConfigurationError, match="give a `period`"):
        compare(days[0][:-720], days[0][-720:], time_column="ts")


@pytest.mark.parametrize("first", ["2024-02-25", "2024-10-20"], ids=["23 hours", "25 hours"])
def test_days_follow_the_zone(first):
    table = readings(days=16, first=first, zone="America/New_York")
    reference, batch = split_last_day(table[table["ts"].dt.date < table["ts"].dt.date.unique()[15]])
    assert len(batch) in (230, 250)
    for times in batch["ts"], batch["ts"].dt.tz_convert("UTC"), batch["ts"].dt.tz_localize(None):
        result = compare(reference, batch.assign(ts=times), volume=True)
        assert (result.status, result.periods) == ("ok", 14)


def test_a_day_need_not_start_at_midnight(days):
    result = compare(*(side.assign(ts=side["ts"] + pd.Timedelta(hours=5)) for side in days), volume=True)
    assert (result.status, result.periods) == ("ok", 14)


@pytest.mark.parametrize("period", [None, "1h", "1D"])
def test_an_hour_is_compared_with_the_same_hour(period):
    table = readings(days=15, rows=2400)
    reference, day = split_last_day(table.assign(load=table["load"] + 100 * table["hour"].between(8, 18)))
    noon, options = day[day["hour"] == 12], {"time_column": "ts", "period": period}
    result = compare(reference, noon, **options)
    assert (result.status, result.periods) == ("ok", 14)
    assert compare(reference, noon.assign(load=noon["load"] - 100), **options).status == "drift"


def test_the_reference_never_contains_the_batch(days):
    faulty = days[1].assign(site="other")
    result = compare(pd.concat([days[0], faulty]), faulty, time_column="ts", period="1D")
    assert (result.status, result.periods) == ("drift", 14)


@pytest.mark.parametrize("rule", ["usual", "plain"])
@pytest.mark.parametrize(
    ("tolerance", "status"), [(25, "ok"), (10, "drift"), ({"shift": "40%"}, "ok"), ({"shift": "5%"}, "drift")]
)
def test_a_shift_is_tolerated_up_to_its_size(days, rule, tolerance, status):
    batch = days[1].assign(load=days[1]["load"] + 20)
    assert compare(days[0], batch, tolerances={"load": tolerance}, rule=rule).status == status


def test_a_tolerance_excuses_nothing_else(days):
    reference, batch = days
    rng, options = np.random.default_rng(0), {"tolerances": {"load": 25}}
    shifted = batch.assign(load=batch["load"] + 20)
    joined = shifted.assign(load=rng.permutation(shifted["load"]))
    assert compare(reference, joined, **options).findings[0].kind in ("relation", "dependence")
    assert compare(reference, shifted.assign(load=shifted["load"].mask(batch["hour"] < 5)), **options).status == "drift"
    assert [each.columns for each in compare(reference, shifted.assign(site="x"), **options).findings] == [("site",)]


@pytest.mark.parametrize("value", [None, "new"])
def test_a_share_of_rows_is_tolerated(days, value):
    batch = days[1].assign(site=days[1]["site"].mask(np.arange(240) % 10 == 0, value))
    assert compare(days[0], batch, tolerances={"site": "15%"}).status == "ok"
    assert compare(days[0], batch, tolerances={"site": "1%"}).status == "drift"


def test_an_effect_size_is_tolerated(days):
    batch = days[1].assign(site=days[1]["site"].mask(np.arange(240) % 10 == 0, "new"))
    assert "within their tolerances" in compare(days[0], batch, max_effect=0.3).reason
    assert compare(days[0], batch, max_effect=0.01).status == "drift"


@pytest.mark.parametrize("tolerances", [{"load": -1}, {"load": "five"}, {"load": {"rows": 2}}, {"lod": 1}])
def test_a_bad_tolerance_is_refused(days, tolerances):
    with pytest.raises(ConfigurationError, match="lo"):
        compare(*days, tolerances=tolerances)


@pytest.mark.parametrize("rule", ["usual", "plain"])
def test_a_finding_names_its_segment(days, rule):
    reference, batch = days
    batch = batch.assign(load=batch["load"] + 30 * (batch["site"] == "b"))
    result = compare(reference, batch, columns=["load"], time_column="ts", segments="site", rule=rule)
    assert [(each.columns, each.segment) for each in result.findings] == [(("load",), "site = b")]
    assert "where site = b" in result.reason


def test_many_segments_can_reject_and_keep_their_level():
    """Bonferroni over 12 segments could not reject at all with 99 permutations."""
    rng = np.random.default_rng(0)

    def side():
        return pd.DataFrame({"shop": np.arange(360) % 12, "x": rng.normal(size=360)})

    def test(batch):
        return kmedrift.compare(side(), batch, columns=["x"], segments=["shop"], alpha=0.1, n_resamples=99)

    assert sum(test(side()).status == "drift" for _ in range(25)) <= 6  # 18 if each had the level to itself
    batch = side()
    assert test(batch.assign(x=batch["x"] + 2 * (batch["shop"] == 7))).findings[0].segment == "shop = 7"


def test_segments_that_cannot_be_tested(days):
    reference, batch = days
    result = compare(reference, batch.assign(site=batch["site"].mask(batch["hour"] == 3, "new")), segments=["site"])
    assert "too few periods" in result.left_out["site = new"]
    with pytest.raises(InputError, match="the limit is 250"):
        compare(reference, reference, segments=["load"])
