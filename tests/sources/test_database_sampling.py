import numpy as np
import pytest

from kmedrift import ConfigurationError, InputError, Result, compare
from kmedrift.settings import Settings
from kmedrift.sources import SqlSource, Window, open_table, read_table, source_from_spec
from tests.support.databases import database_fixture
from tests.support.tables import shop

ROWS = 20_000
DAYS = [(None, "2024-03-02"), ("2024-03-02", None)]
# Made inside the database. One id repeats, orders have four lines, and every hundredth line has no order.
SET_UP = f"""
    CREATE TABLE "Lines" AS WITH RECURSIVE rows(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM rows WHERE n < 199)
    SELECT CASE WHEN n = 7 THEN 6 ELSE n END AS id, CASE WHEN n % 400 >= 4 THEN n - n % 4 END AS "order",
        n % 97 + 1000 AS price, CASE WHEN n < {ROWS // 2} THEN '2024-03-01' ELSE '2024-03-02' END AS day
    FROM (SELECT 200 * a.n + b.n AS n FROM rows a, rows b WHERE a.n < {ROWS // 200}) numbers
"""


url = database_fixture(SET_UP)


@pytest.mark.parametrize("sample", [0.1, 2000])
def test_the_sample_is_recorded_beside_the_true_row_count(url, sample):
    result = compare(shop(1000, 0)[["price"]], SqlSource(url, table="Lines", sample=sample), columns=["price"])
    assert (result.status, result.batch_rows) == ("drift", ROWS)
    assert result.sampled == {"batch": result.batch_rows_used / ROWS}
    assert 1700 < result.batch_rows_used < 2300
    assert Result.from_dict(result.to_dict()).sampled == result.sampled


def test_rows_are_drawn_evenly_from_the_window(url):
    source = source_from_spec(
        {"url": url, "table": "Lines", "sample": 0.3, "window": {"column": "day", "end": "2024-03-02"}}
    )
    tenths = np.bincount(read_table(source)["id"] // 1000)
    assert len(tenths) == 10
    assert 200 < tenths.min() <= tenths.max() < 400


def test_groups_are_drawn_whole(url):
    orders = open_table(SqlSource(url, table="Lines", sample=0.25), Settings(group="order")).sample["order"]
    assert set(orders.value_counts()) == {4}
    assert 4000 < len(orders) < 6000
    assert 10 < orders.isna().sum() < 100


def test_the_database_counts_repeated_keys_in_all_rows(url):
    source = SqlSource(
        url, query='SELECT id, price FROM "Lines" WHERE price >= :least', params={"least": 0}, sample=500
    )
    assert "1 of the rows" in compare(source, source, unique_key=["id"]).findings[0].description


def test_a_large_query_is_tested_on_every_row(url, little_memory):
    first, second = (SqlSource(url, table="Lines", window=Window("day", *bounds)) for bounds in DAYS)
    result = compare(first, second, columns=["price", "id"], rule="plain")
    assert (result.status, result.batch_rows_used, result.sampled) == ("ok", ROWS // 2, {})


def test_a_sample_of_more_rows_than_there_are_is_the_table(url):
    assert len(open_table(SqlSource(url, table="Lines", sample=10**6), Settings())["id"]) == ROWS


def test_an_empty_sample_is_not_an_empty_batch(url):
    with pytest.raises(InputError, match="raise `sample`"):
        open_table(SqlSource(url, table="Lines", sample=1e-15), Settings())


@pytest.mark.parametrize("sample", [0, 1, -0.5, "10%", float("nan")])
def test_a_sample_is_a_share_or_a_number_of_rows(sample):
    with pytest.raises(ConfigurationError, match="a share below 1 or a number of rows"):
        SqlSource("sqlite://", table="t", sample=sample)
