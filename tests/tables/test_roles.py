"""Columns as they really come: which are data, and which change only because time passes."""

import numpy as np
import pandas as pd
import pytest

import kmedrift
from kmedrift.settings import Settings
from kmedrift.tables.schema import Schema

ROWS = 300


def compare(reference, batch, **options):
    return kmedrift.compare(reference, batch, n_resamples=199, **options)


def sides(name, before, after):
    rng = np.random.default_rng(0)
    return [pd.DataFrame({"x": rng.normal(size=ROWS), name: draw(rng)}) for draw in (before, after)]


def whole(low, high):
    return lambda rng: rng.integers(low, high + 1, ROWS)


def one_of(*values):
    return lambda rng: rng.choice(values, ROWS)


def amounts(spelling, times=1):
    return lambda rng: [spelling.format(each) for each in rng.lognormal(6, 1, ROWS) * times]


def dates(start, days, spelling):
    return lambda rng: (pd.Timestamp(start) + pd.to_timedelta(rng.integers(0, days, ROWS), "D")).strftime(spelling)


DATA = {
    "birth_month": (whole(1, 12), one_of(1)),
    "model_year": (whole(1995, 2024), one_of(1970)),
    "visits_last_month": (whole(0, 12), one_of(0)),
    "logins_month": (whole(0, 2), one_of(0)),
    "store_id": (one_of(*(f"S{n}" for n in range(25))), one_of("UNKNOWN")),
    "market_cap": (whole(10**9, 3 * 10**9), whole(10**11, 3 * 10**11)),
    "same_day": (one_of(True, False), one_of(True)),
    "paid_first_day": (one_of(0, 1), one_of(1)),
    "visits_7day": (whole(0, 2), one_of(0)),
    "air_quality_index": (whole(10, 120), whole(200, 400)),
    "status_id": (whole(1, 3), one_of(9)),
    "job_id": (whole(1, 8), whole(1, 2)),
    "country_id": (one_of("DE", "FR"), one_of("de", "fr")),
    "dollars": (amounts("${:,.2f}"), amounts("${:,.2f}", 100)),
    "share": (amounts("{:.2f}%"), amounts("{:.2f}%", 100)),
}
PASSING = {
    "order_date": (dates("2024-01-01", 28, "%d/%m/%Y"), dates("2024-01-29", 1, "%d/%m/%Y")),
    "ds": (dates("2024-01-01", 28, "%Y%m%d"), dates("2024-01-29", 1, "%Y%m%d")),
    "period": (dates("2024-01-01", 90, "%Y-%m"), dates("2024-04-01", 1, "%Y-%m")),
    "yyyymm": (whole(202401, 202403), one_of(202404)),
    "order_year": (whole(2019, 2024), one_of(2024)),
    "load_id": (whole(40, 42), one_of(43)),
    "source_file": (one_of("0101.csv"), one_of("0102.csv")),
    "invoice_number": (whole(1000, 1149), whole(1150, 1299)),
    "orderid": (whole(1000, 1149), whole(1150, 1299)),
    "buyer": (one_of(*(f"a{n}@example.org" for n in range(99))), one_of(*(f"b{n}@example.org" for n in range(99)))),
}


@pytest.mark.parametrize("name", DATA)
def test_data_is_tested_whatever_its_name_resembles(name):
    assert [finding.columns[0] for finding in compare(*sides(name, *DATA[name])).findings] == [name]


@pytest.mark.parametrize("name", PASSING)
def test_what_moves_on_with_time_is_left_out(name):
    result = compare(*sides(name, *PASSING[name]))
    assert (result.status, list(result.left_out)) == ("ok", [name])


def test_a_key_with_a_steady_set_of_values_is_never_given_a_median():
    result = compare(*sides("campaign_id", whole(1, 12), whole(5, 16)))
    assert [finding.kind for finding in result.findings] in (["new level"], ["lost level"], ["levels"])


def test_a_time_of_day_is_no_counter_though_it_rises_all_day():
    times = pd.date_range("2024-01-01 05:00", periods=900, freq="70s")
    day = pd.DataFrame({"at": times, "scheduled": times.hour * 100 + times.minute // 5 * 5})
    assert Schema.fit(day, Settings(time_column="at")).roles["scheduled"] == "number"


def test_a_value_for_each_period_is_a_stamp_only_if_it_is_always_new():
    rng, day = np.random.default_rng(0), np.arange(9).repeat(96)
    table = pd.DataFrame(
        {
            "ts": pd.date_range("2024-01-25", periods=len(day), freq="15min"),
            "x": rng.normal(size=len(day)),
            "commit": np.array(list("qwertyuio"))[day],
            "rate": np.append(rng.normal(1.1, 0.01, 8), 110)[day],
            "version": np.array(list("aaaabbbbb"))[day],
        }
    )
    result = compare(table[day < 8], table[day == 8])
    assert [finding.columns[0] for finding in result.findings] == ["rate"]
    assert set(result.left_out) == {"ts", "commit"}
