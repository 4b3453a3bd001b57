"""A monitor sees every row, keeps none, and never gets used to damage."""

import io
import re
import shutil
import zipfile
import zlib
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import kmedrift
from kmedrift.monitor import Monitor, evaluate, run
from kmedrift.store import Store, schema
from tests.support.outcomes import day
from tests.support.stored import readable

MONITOR = Monitor(name="orders", n_resamples=199, reference={"kind": "rolling", "batches": 14})


def orders(number, rows=300):
    rng = np.random.default_rng(number)
    price = rng.lognormal(3, 0.5, rows).round(2)
    columns = {
        "basket_id": (10**9 + number * 10**6 + rng.permutation(10**6)[:rows]).astype(str),
        "price": price,
        "weight": rng.normal(50, 5, rows),
        "country": rng.choice(["DE", "FR", "UK"], rows),
    }
    return pd.DataFrame(columns)


def replay(store, days, make=orders, monitor=MONITOR):
    receipts = [run(monitor, make(number), time=day(number), store=store) for number in days]
    assert [each.error for each in receipts if each.error] == []
    return [each.result for each in receipts]


def named(result):
    return [name for each in result.findings for name in each.columns]


def with_first(frame, column, rows, value):
    return frame.assign(**{column: frame[column].mask(frame.index < rows, value)})


@pytest.fixture(scope="module")
def quiet_days(tmp_path_factory):
    path = tmp_path_factory.mktemp("memory") / "store.db"
    with Store(path) as store:
        assert all(each.passes for each in replay(store, range(14)))
    return path


@pytest.fixture
def sqlite():
    with Store("sqlite://") as store:
        yield store


@pytest.fixture
def seasoned(quiet_days, tmp_path):
    with Store(shutil.copy(quiet_days, tmp_path)) as store:
        yield store


@pytest.mark.parametrize("rows", [300, 50_000])
@pytest.mark.slow
def test_a_few_rows_of_a_new_kind_are_found_however_many_others_there_are(rows):
    with Store("sqlite://") as store:
        replay(store, range(8), lambda number: orders(number, rows))
        batch = orders(8, rows)
        assert evaluate(MONITOR, batch, time=day(8), store=store).result.status == "ok"
        for column, value in ("price", np.nan), ("price", -9999), ("country", "uk"):
            faulty = with_first(batch, column, 20, value)
            assert named(evaluate(MONITOR, faulty, time=day(8), store=store).result) == [column]
        assert len(evaluate(MONITOR, batch, time=day(8), store=store).sample) < 60_000


@pytest.mark.slow
def test_ten_rows_that_are_all_null_do_not_pass(seasoned):
    monitor = Monitor(name="orders", volume=False)
    assert named(replay(seasoned, [14], lambda n: orders(n, 10).assign(price=np.nan), monitor)[0]) == ["price"]


def test_identifiers_that_went_through_a_float_are_found(seasoned):
    batch = orders(14)
    assert named(
        replay(seasoned, [14], lambda _: with_first(batch, "basket_id", 30, batch["basket_id"] + ".0"))[0]
    ) == ["basket_id"]


def test_a_default_in_a_few_percent_of_a_measurement_is_found(seasoned):
    assert named(replay(seasoned, [14], lambda n: with_first(orders(n), "weight", 22, 50.0))[0]) == ["weight"]


@pytest.mark.slow
def test_a_relation_is_watched_although_thin_days_cannot_show_it(sqlite):
    def day_of(number):
        frame = orders(number, 300 if number % 3 else 12)
        return frame.assign(currency=frame["country"].map({"DE": "EUR", "FR": "EUR", "UK": "GBP"}))

    monitor = Monitor(name="orders", volume=False, n_resamples=199)
    assert [each.reason for each in replay(sqlite, range(13), day_of, monitor) if not each.passes] == []
    batch = day_of(13).assign(currency=day_of(14)["currency"])
    assert "currency" in named(replay(sqlite, [13], lambda _: batch, monitor)[0])


@pytest.mark.slow
def test_a_new_placeholder_is_found_beside_a_familiar_one(sqlite):
    def day_of(number):
        rng = np.random.default_rng(number)
        makers = np.where(rng.random(300) < rng.uniform(0.05, 0.3), "unknown", rng.zipf(1.3, 300).astype(str))
        return orders(number).assign(maker=["".join(chr(97 + int(c)) if c.isdigit() else c for c in m) for m in makers])

    replay(sqlite, range(9), day_of)
    [result] = replay(sqlite, [9], lambda number: with_first(day_of(number), "maker", 9, "undefined"))
    assert "undefined" in result.reason


@pytest.mark.slow
def test_damage_is_reported_in_the_warm_up_and_a_bad_first_day_hides_nothing(sqlite):
    results = replay(sqlite, range(10), lambda n: with_first(orders(n), "weight", 90 * (n in (0, 9)), np.nan))
    assert [each.passes for each in results] == [True] * 9 + [False]
    other = Monitor(name="other", n_resamples=199)
    results = replay(sqlite, range(4), lambda n: with_first(orders(n), "weight", 90 * (n == 3), np.nan), other)
    assert (results[3].rule, named(results[3])) == ("warming_up", ["weight"])


@pytest.mark.slow
def test_the_warm_up_s_days_are_judged_by_each_other(sqlite):
    def day_of(number):
        return with_first(orders(number), "weight", 90 * (number in (0, 1, 7, 10)), np.nan)

    results = replay(sqlite, range(11), day_of)
    assert [number for number, each in enumerate(results) if not each.passes] == [7, 10]
    assert ["does not count as usual" in each.reason for each in results[7:]] == [True, True, False, False]
    with sqlite.read() as connection:
        assert len(connection.execute(schema.findings.select().filter_by(column_name="weight")).all()) == 4


@pytest.mark.parametrize(
    "damage",
    [
        lambda frame: frame.assign(price=np.nan),
        lambda frame: frame.assign(price=frame["price"] * 100),
        lambda frame: frame.assign(country="unknown"),
        lambda frame: frame.drop(columns="price"),
    ],
    ids=["nulls", "cents", "placeholder", "lost column"],
)
@pytest.mark.slow
def test_damage_waits_for_a_person(seasoned, damage):
    assert {each.status for each in replay(seasoned, range(14, 23), lambda n: damage(orders(n)))} == {"drift"}


@pytest.mark.slow
def test_adoption_takes_only_the_change_that_the_batches_share(seasoned):
    def changed(number):
        frame = orders(number).eval("weight = weight + 15")
        return frame.eval("price = price * 2") if number in (19, 22) else frame

    assert [named(each) for each in replay(seasoned, range(14, 23), changed)[7:]] == [[], ["price"]]


@pytest.mark.slow
def test_an_added_column_is_reported_once_and_then_tested(seasoned):
    def wider(number):
        return orders(number).assign(fee=np.random.default_rng(number).gamma(2, 1, 300) * (100 if number == 24 else 1))

    assert [named(each) for each in replay(seasoned, range(14, 25), wider)] == [["fee"], *[[]] * 9, ["fee"]]


@pytest.mark.slow
def test_nulls_that_grow_by_a_point_a_day_are_seen_early(sqlite):
    results = replay(sqlite, range(24), lambda n: with_first(orders(n), "weight", 3 * n, np.nan))
    assert any(named(each) == ["weight"] for each in results)


@pytest.mark.slow
def test_unusualness_ranks_a_doubled_load_above_every_sound_day(seasoned):
    *sound, doubled = replay(seasoned, range(14, 18), lambda n: orders(n, 600 if n == 17 else 300))
    assert max(each.unusualness for each in sound) < 1 < doubled.unusualness


def people(number, rows=300):
    """Personal data in columns whose roles are hard to guess. It all spells zq, or has the digits 7319."""
    rng = np.random.default_rng(number)
    who = rng.zipf(1.4, rows) % 400
    columns = {
        "a": [f"zq{each}@example.org" for each in who % 12],
        "b": [f"Zq{each} Mzq{each}" for each in who],
        "c": 731_900_000 + who,
        "d": [f"+44 7319 {each:06}" for each in who % 15],
        "e": [f"please call zq{each} about the order" for each in rng.integers(10**6, size=rows)],
        "f": [{"owner": f"zq{each}x", "size": int(each % 5)} for each in who],
        "assigned_to_agent": [f"zq{each}x" for each in rng.integers(6, size=rows)],
        "g": [f"{['Maria', 'John', 'Priya', 'Oluwaseun'][each % 4]} Zq{each}m" for each in rng.integers(8, size=rows)],
    }
    return orders(number, rows).drop(columns="basket_id").assign(**columns)


@pytest.mark.parametrize("options", [{}, {"rule": "plain"}, {"segments": "a"}, {"test": "learned"}], ids=str)
@pytest.mark.parametrize("is_given", [False, True], ids=["rolling", "given"])
@pytest.mark.slow
def test_no_personal_data_reaches_the_store_or_an_alert(sqlite, options, is_given):
    monitor = Monitor(name="people", n_resamples=199, **options)
    batches = [people(number) for number in range(9)]
    batches[8] = batches[8].assign(
        **{name: with_first(batches[8], name, 200, batches[8][name].max())[name] for name in "abcde"}
    )
    batches[8]["weight"] += 20
    receipts = [
        run(monitor, batch, time=day(number), store=sqlite, reference=people(99) if is_given else None)
        for number, batch in list(enumerate(batches))[8 * is_given :]
    ]
    assert receipts[-1].result.status == "drift"
    with sqlite.read() as connection:
        rows = [tuple(row) for table in schema.metadata.tables.values() for row in connection.execute(table.select())]
        samples = [readable(row.content) for row in connection.execute(schema.snapshots.select())]
    held = f"{[unpacked(cell) for row in rows for cell in row]} {samples} {[each.alerts for each in receipts]}".lower()
    assert "country" in held or is_given
    assert re.findall(r"zq\d+[@x m].{0,30}|7319 0.{0,30}|731,?900,?(?!\d00)\d{3}\b(?!\.\d\d)", held)[:5] == []


def test_a_name_that_fills_one_segment_is_not_quoted():
    def day_of(seed, cut):
        rng = np.random.default_rng(seed)
        shop = rng.choice(["north", "south"], 4000)
        who = np.where(shop == "north", rng.integers(cut, size=4000), rng.integers(1500, size=4000))
        return pd.DataFrame({"shop": shop, "x": [f"zq{each}x" for each in who]})

    result = kmedrift.compare(day_of(0, 4), day_of(1, 3), segments="shop", roles={"x": "level"})
    assert result.findings[0].segment == "shop = north"
    assert "zq" not in str(result.to_dict())


def unpacked(cell):
    if isinstance(cell, bytes) and zipfile.is_zipfile(io.BytesIO(cell)):
        with zipfile.ZipFile(io.BytesIO(cell)) as archive:
            cell = b" ".join(map(archive.read, archive.namelist()))
    with suppress(zlib.error, TypeError):
        cell = zlib.decompress(cell, 47)
    return cell.replace(b"\0", b"").decode(errors="ignore") if isinstance(cell, bytes) else cell


@pytest.mark.slow
def test_a_placeholder_that_is_a_familiar_level_swings_like_any_other(sqlite):
    def with_unknowns(number):
        return with_first(orders(number), "country", [1, 0, 2, 0, 1, 0, 0][number % 7] + 22 * (number == 14), "unknown")

    assert all(each.passes for each in replay(sqlite, range(15), with_unknowns))
    [result] = replay(sqlite, [15], lambda number: with_first(orders(number), "country", 150, "unknown"))
    assert named(result) == ["country"]
