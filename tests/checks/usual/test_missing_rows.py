"""Missing rows are one finding, which says where they are."""

import numpy as np
import pytest

from kmedrift.monitor import run
from kmedrift.store import Store
from tests.support.living import DAYS, Life, about, sales

pytestmark = pytest.mark.slow


def orders(day):
    rows = sales(about(1500, day), day)
    country = np.random.default_rng(day.day).choice(["FR", "DE", "UK"], len(rows))
    return rows.assign(country=country, currency=np.where(country == "UK", "GBP", "EUR"), hour=rows["ts"].dt.hour)


BATCH = orders(DAYS[15])


@pytest.fixture(scope="module")
def shop():
    with Store("sqlite://") as store:
        life = Life(store)
        life.run(DAYS[:15], orders)
        yield life


def test_a_level_that_is_gone(shop):
    result = run(shop.monitor, BATCH[BATCH["country"] != "UK"], time=DAYS[15], store=shop.store).result
    [finding] = result.findings
    [place] = finding.figures.also
    assert (finding.kind, finding.columns, place.rows.equals, place.after) == ("row count", ("country",), "UK", 0)
    assert place.before == pytest.approx(500, rel=0.15)
    assert "country = UK is gone" in result.reason
    assert "country = UK is gone" in result.to_html()


@pytest.mark.parametrize(("first", "last", "low", "high"), [(9, 15, 9, 16), (16, 23, 16, 0), (10, 11, 10, 12)])
def test_hours_that_are_gone(shop, first, last, low, high):
    [finding] = shop.judge(BATCH[~BATCH["hour"].between(first, last)], DAYS[15]).findings
    [place] = finding.figures.also
    assert (finding.columns, place.rows.low, place.rows.high or 0) == (("ts",), 3600 * low, 3600 * high)
    assert f"from {low:02}:00" in finding.description


def test_rows_that_are_missing_everywhere_have_no_place(shop):
    [finding] = shop.judge(BATCH[::2], DAYS[15]).findings
    assert (finding.kind, finding.columns, finding.figures.also) == ("row count", (), ())


def test_another_fault_keeps_its_own_finding(shop):
    batch = BATCH[BATCH["country"] != "UK"].assign(price=lambda rows: rows["price"] * 100)
    assert sorted(each.columns[0] for each in shop.judge(batch, DAYS[15]).findings) == ["country", "price"]
