import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kmedrift
from kmedrift import Finding, KernelChoice, Status
from kmedrift.explain import picturing
from kmedrift.monitor import HSIC, Monitor, Outcome, evaluate, record, run
from kmedrift.monitor.reporting import stored_report
from kmedrift.sources import SqlSource
from kmedrift.store import Store
from tests.support.markup import text_of
from tests.support.tables import plant, shop

REFERENCE, BATCH = shop(1000, 0), plant(shop(1000, 1), "city", 0.1, "Atlantis")


def load(path):
    with Store(path) as store, store.read() as connection:
        return stored_report(connection, "shop")


@pytest.mark.slow
def test_the_size_is_bounded_whatever_the_columns_and_their_names():
    rng = np.random.default_rng(0)
    base = rng.normal(size=(2, 3000, 10))
    reference = pd.DataFrame(np.hstack([base[0], base[0] + rng.normal(size=(3000, 10))]))
    result = kmedrift.compare(reference, pd.DataFrame(np.hstack([base[1], rng.normal(size=(3000, 10)) - base[1]])))
    names = tuple(f"{number} " + "<'&" * 500 for number in range(10_000))
    result = replace(
        result,
        findings=(*result.findings, *(Finding((name,), "schema", None, None, name, name) for name in names)),
        kernels=tuple(KernelChoice(f"family {n % 9}", names, 1.0, name) for n, name in enumerate(names)),
        left_out=dict(zip(names, names, strict=True)),
    )
    page = result.to_html()
    assert page.count("<figure") == 9
    assert len(page.encode()) < 5_000_000
    assert len(result.explanation.pictures.to_bytes()) < 100_000


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (1.0, 2.0),
        (np.nan, REFERENCE.price),
        (REFERENCE.price, np.nan),
        (REFERENCE.city, None),
        (REFERENCE.price, REFERENCE.price.where(REFERENCE.gift, np.inf)),
        (REFERENCE.price, REFERENCE.price.where(REFERENCE.gift, 1e300)),
        (REFERENCE.gift, ~REFERENCE.gift),
        (pd.Timestamp("2024-01-01"), pd.Series(pd.Timestamp("2024-01-01"), range(500))),
    ],
)
def test_odd_columns_are_drawn_and_scored(before, after):
    def frame(values):
        return pd.DataFrame(index=range(1000)).assign(odd=values)

    batch = frame(after)
    result = kmedrift.compare(frame(before).assign(price=BATCH.price), batch.assign(price=BATCH.price))
    assert result.to_html().encode().count(b"<figure") == len(result.findings) + 1 > 1
    assert result.witness(batch).max() > 0.3


def columns_of(page):
    return text_of(page.partition('<section id="columns">')[2].partition("</section>")[0])


def test_a_clean_report_lists_every_column_with_both_sides():
    batch = shop(1000, 1)
    listed = columns_of(kmedrift.compare(REFERENCE, batch).to_html())
    assert all(f" {name} " in listed for name in REFERENCE)
    assert "changed" not in listed
    medians = re.search(r"price median (\S+) (\S+)", listed).groups()
    assert list(map(float, medians)) == pytest.approx([REFERENCE.price.median(), batch.price.median()], rel=0.01)


@pytest.mark.slow
def test_changed_columns_come_first_with_the_figure_that_moved_also_from_a_store(tmp_path):
    batch = BATCH.drop(columns="gift")
    run(Monitor(name="shop"), batch, key="a", reference=REFERENCE, store=tmp_path / "store.db")
    for page in kmedrift.compare(REFERENCE, batch).to_html(), load(tmp_path / "store.db").html():
        listed = columns_of(page)
        assert re.findall(r"(\w+) changed", listed) == ["gift", "city"]
        assert listed.index("city changed") < listed.index("price")


def test_the_columns_figures_hold_no_personal_data():
    def people(seed):
        rng = np.random.default_rng(seed)
        return shop(1000, seed).assign(
            email=[f"person{n}@example.com" for n in rng.integers(0, 20, 1000)],
            name=[f"Person {n} Surname" for n in rng.integers(0, 700, 1000)],
            salary=rng.uniform(30_000, 90_000, 1000).round(2),
        )

    result = kmedrift.compare(people(0), people(1).assign(name="Person 3 Surname"))
    assert {each.column for each in result.overview} == set(people(0))
    assert not any("erson" in each.name for each in result.overview)
    salaries = [each.batch for each in result.overview if each.column == "salary" and "share" not in each.name]
    assert len(salaries) == 4
    assert all(each % 100 == 0 for each in salaries)
    assert "overview" not in result.to_dict()


@pytest.mark.slow
def test_a_plain_condition_is_given_as_sql_and_a_querys_rows_have_no_positions(tmp_path):
    url = f"sqlite:///{tmp_path / 'shop.db'}"
    BATCH.to_sql("sales", url, index=False)
    page = text_of(kmedrift.compare(REFERENCE, SqlSource(url, table="sales")).to_html())
    (condition,) = re.findall(r"WHERE \S+ = \S+", page)
    assert len(pd.read_sql(f"SELECT * FROM sales {condition}", url)) == (BATCH.city == "Atlantis").sum()
    assert "Position" not in page
    assert "Position" in kmedrift.compare(REFERENCE, BATCH).to_html()
    run(Monitor(name="shop"), SqlSource(url, table="sales"), key="a b", reference=REFERENCE, store=tmp_path / "s.db")
    stored = text_of(load(tmp_path / "s.db").html())
    assert "Position" not in stored
    assert "kmedrift rows shop BATCH '--batch-key=a b' --out" in stored


def test_nothing_is_red_where_dependence_is_wanted():
    wanted = run(Monitor(name="m", test=HSIC(x=["price"], y=["weight"], min_effect=0.001)), REFERENCE).result
    too_weak = run(Monitor(name="m", test=HSIC(x=["price"], y=["weight"], min_effect=0.999)), REFERENCE).result
    unwanted = run(Monitor(name="m", test=HSIC(x=["price"], y=["weight"])), REFERENCE).result
    assert [each.status for each in (wanted, too_weak, unwanted)] == ["ok", "drift", "drift"]
    released = replace(unwanted, status=Status.OK)  # as earlier stores hold them: fine, and with findings
    pages = [each.to_html() for each in (wanted, too_weak, released, unwanted)]
    assert ["in excess" in page or "Which rows" in page for page in pages] == [False, False, False, True]
    assert "price median" in columns_of(pages[0])


def test_a_unit_error_in_a_mostly_zero_column_shows_on_axes_that_say_they_are_logarithmic():
    def gains(seed, factor):
        rng = np.random.default_rng(seed)
        return pd.DataFrame({"gain": factor * np.where(rng.random(4000) < 0.06, rng.lognormal(8, 0.5, 4000), 0)})

    result = kmedrift.compare(gains(0, 1), gains(1, 100))
    picture = result.explanation.pictures.of(0)
    before, after = (set(np.flatnonzero(side)) for side in (picture.reference, picture.batch))
    assert min(len(before), len(after)) > 5
    assert before & after == {0}
    assert "share of rows (log scale)" in result.to_html()
    assert "gain (log scale)" in result.to_html()


def test_long_levels_stay_apart_and_a_wide_space_stays_a_space():
    names = {"Oslo": "東京\u3000本社", "Lima": "The regional distribution centre of the northern district, A"}
    names["Pune"] = names["Lima"][:-1] + "B"
    batch = plant(shop(1000, 1), "city", 0.3, "Oslo")
    page = kmedrift.compare(*(each.assign(city=each.city.replace(names)) for each in (REFERENCE, batch))).to_html()
    assert all(f"<span>{name}</span>" in page for name in names.values())
    assert "u3000" not in page


def test_pictures_survive_being_recorded_in_another_process(tmp_path):
    outcome = evaluate(Monitor(name="shop"), BATCH, key="a", reference=REFERENCE)
    assert outcome.to_dict()["artifacts"] == {}
    record(Outcome.from_dict(outcome.to_dict(rows=True)), store=tmp_path / "store.db")
    assert load(tmp_path / "store.db").pictures.pictures == outcome.result.explanation.pictures.pictures


def test_a_failure_of_the_pictures_loses_neither_result_nor_alert(tmp_path, webhook, monkeypatch):
    monkeypatch.setattr(picturing, "pictures_of", lambda explanation: 1 / 0)
    run(Monitor(name="shop", channels=[webhook.url]), BATCH, key="a", reference=REFERENCE, store=tmp_path / "store.db")
    assert webhook.events == ["opened"]
    assert "Atlantis" in load(tmp_path / "store.db").html()
