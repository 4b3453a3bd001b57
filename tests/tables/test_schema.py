"""The same cells give the same schema and verdict, in any order and from any source."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import kmedrift
from kmedrift.monitor import Monitor, create_reference, evaluate, run
from kmedrift.settings import Settings
from kmedrift.sources import FileSource, SqlSource, open_table
from kmedrift.tables.fields import MAX_VECTOR_WIDTH
from kmedrift.tables.schema import Schema

pytestmark = pytest.mark.filterwarnings("error")

ROWS = 400
DAYS = pd.date_range("2024-01-25", periods=14)
ROLES = {
    "price": "number",
    "cents": "number",
    "share": "number",
    "paid": "number",
    "country": "level",
    "zip": "level",
    "product_id": "level",
    "day": "timestamp",
    "order_no": "identifier",
    "email": "identifier",
    "review": "text",
}


def compare(reference, batch, **options):
    return kmedrift.compare(reference, batch, n_resamples=199, **options)


def cells(seed):
    """All text, as a CSV file holds it."""
    rng, words = np.random.default_rng(seed), ["the", "parcel", "came", "late", "and", "box", "was", "fine"]
    return pd.DataFrame(
        {
            "price": [f"{each:,.2f} EUR" for each in rng.lognormal(6, 1, ROWS)],
            "cents": np.where(rng.random(ROWS) < 0.1, None, rng.lognormal(9, 1, ROWS).astype(int).astype(str)),
            "share": [f"{each:.1f}%" for each in 100 * rng.random(ROWS)],
            "paid": rng.choice(["true", "false"], ROWS),
            "country": rng.choice(["DE", "NA", "None", "FR"], ROWS),
            "zip": rng.choice(["01234", "09876", "20001"], ROWS),
            "product_id": rng.integers(1, 15, ROWS).astype(str),
            "day": rng.choice(["12/01/2024", "13/01/2024"], ROWS),
            "order_no": (np.arange(ROWS) + seed * ROWS + 1).astype(str),
            "email": [f"u{each}@example.org" if each % 9 else " " for each in rng.integers(10**8, size=ROWS)],
            "review": [" ".join(rng.choice(words, 9)) for _ in range(ROWS)],
        }
    ).replace(" ", None)


def csv(frame, path):
    frame.to_csv(path := path.with_suffix(".csv"), index=False)
    return path


def parquet(frame, path):
    frame.to_parquet(path := path.with_suffix(".parquet"))
    return path


def sql(frame, path):
    with closing(sqlite3.connect(path)) as connection:
        frame.to_sql("t", connection, index=False)
    return SqlSource(f"sqlite:///{path}", table="t")


WAYS = {
    "frame": lambda frame, path: frame,
    "categories": lambda frame, path: frame.astype("category"),
    "sorted": lambda frame, path: frame.sort_values(["product_id", "country"]),
    "csv": csv,
    "pandas' csv": lambda frame, path: pd.read_csv(csv(frame, path)),
    "parquet": parquet,
    "sql": sql,
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.slow
def test_every_source_gives_the_same_roles_and_verdicts(way, tmp_path):
    def saved(frame, name):
        return WAYS[way](frame, tmp_path / name)

    reference, ours = saved(cells(0), "a"), csv(cells(1), tmp_path / "ours")
    assert Schema.fit(open_table(reference, Settings()), Settings()).roles == ROLES
    assert compare(reference, ours).status == compare(ours, reference).status == "ok"
    yen = cells(2).assign(price=lambda frame: frame["price"].str.replace("EUR", "JPY"))
    assert compare(reference, saved(yen, "b")).reason.startswith("Drift in price: amounts in EUR became amounts in JPY")
    dearer = cells(2).assign(cents=lambda frame: frame["cents"] + "00")
    assert compare(reference, saved(dearer, "c")).findings[0].columns[0] == "cents"


@pytest.mark.slow
def test_a_stored_reference_reads_a_batch_as_it_read_its_own_rows(tmp_path):
    monitor = Monitor(name="m", reference={"kind": "fixed"}, store=tmp_path / "s.db", n_resamples=199, rule="plain")
    create_reference(monitor, csv(cells(0).drop(columns="day"), tmp_path / "a"))
    for number, way in enumerate(WAYS.values(), 1):
        assert evaluate(monitor, way(cells(number).drop(columns="day"), tmp_path / f"{number}")).result.status == "ok"
    yen = cells(9).drop(columns="day").assign(price=lambda frame: frame["price"].str.replace("EUR", "JPY"))
    assert "became amounts in JPY" in evaluate(monitor, csv(yen, tmp_path / "b")).result.reason


def test_the_order_of_the_rows_changes_no_field():
    rng, rows = np.random.default_rng(0), np.arange(20_000)
    table = pd.DataFrame(
        {
            "city": [f"city{each}" for each in rng.integers(1500, size=len(rows))],
            "alternating": np.where(rows % 5, rng.integers(9, size=len(rows)), rows),
            "rare_date": np.where(rows % 2000 == 7, "2024-01-13", None),
            "rising": np.cumsum(rng.random(len(rows))),
            "at": pd.Timestamp("2024-01-01") + pd.to_timedelta(rows, "min"),
        }
    )
    orders = table[::-1], table.sample(frac=1, random_state=0), *(table.sort_values(name) for name in table)
    assert all(Schema.fit(each, Settings()) == Schema.fit(table, Settings()) for each in orders)


@pytest.mark.parametrize(
    ("spelling", "values"),
    [
        (["$1,234.50", "-$3", "$ 0.5", "n/a"], [1234.5, -3, 0.5, None]),
        (["1.234,50 €", "7,25 €", "1.234 €"], [1234.5, 7.25, 1234]),
        (["CHF 1'200", "CHF 3.5"], [1200, 3.5]),
        (["250ms", "1,000ms"], [250, 1000]),
        (["36 months", "60 months"], [36, 60]),
    ],
)
def test_amounts_are_read_as_written(spelling, values):
    column = Schema.fit_and_read(pd.DataFrame({"x": spelling}), Settings())[1]["x"]
    np.testing.assert_array_equal(column.values, np.array(values, float))


def test_what_only_begins_with_a_number_is_a_label():
    frame = pd.DataFrame({"seat": ["12B", "3A"], "house": ["12 High St", "3 Elm Rd"], "band": ["1-5", "6-9"]})
    assert set(Schema.fit(pd.concat([frame] * 9), Settings()).roles.values()) == {"level"}


def test_a_file_s_decimal_mark_holds_for_its_amounts(tmp_path):
    (tmp_path / "t.csv").write_text("x;y\n1.234 kg;1\n2.500 kg;2\n")
    opened = open_table(FileSource(tmp_path / "t.csv", decimal=","), Settings())
    schema, table = Schema.fit_and_read(opened, Settings())
    assert (table["x"].values.tolist(), schema.fields["x"].unit) == ([1234, 2500], "kg")


def test_several_currencies_are_tested_as_a_column_of_their_own():
    def amounts(seed, shares):
        rng = np.random.default_rng(seed)
        return pd.DataFrame(
            {"total": [f"{rng.normal(50, 9):.2f} {unit}" for unit in rng.choice(["EUR", "USD"], ROWS, p=shares)]}
        )

    assert compare(amounts(0, [0.5, 0.5]), amounts(1, [0.5, 0.5])).status == "ok"
    assert compare(amounts(0, [0.5, 0.5]), amounts(1, [0.9, 0.1])).findings[0].columns == ("total.unit",)


def test_a_batch_of_one_ambiguous_day_takes_the_format_of_its_reference():
    schema = Schema.fit(pd.DataFrame({"day": ["01/13/2024", "01/14/2024"]}), Settings())
    assert schema.read(pd.DataFrame({"day": ["02/01/2024"]}))["day"].values[0] == pd.Timestamp("2024-02-01")


@pytest.mark.parametrize("name", ["zip", "area"])
@pytest.mark.parametrize("way", ["frame", "csv"])
@pytest.mark.parametrize("strays", [range(0, 14, 3), range(9, 14, 2)], ids=["from the start", "later"])
@pytest.mark.slow
def test_a_stray_word_among_codes_pages_nobody(name, way, strays, tmp_path):
    monitor, rng = Monitor(name="m", store=tmp_path / "s.db", n_resamples=199), np.random.default_rng(0)
    for number, day in enumerate(DAYS[:11]):
        codes = rng.integers(20_000, 20_040, 200).astype(str).astype(object)
        codes[0] = ["nil", "unknown"][number % 2] if number in strays else codes[0]
        batch = WAYS[way](pd.DataFrame({name: codes, "x": rng.normal(size=200)}), tmp_path / "t")
        if number == 0 and (name == "zip" or 0 in strays):
            assert Schema.fit(open_table(batch, Settings()), Settings()).roles[name] == "level"
        assert run(monitor, batch, time=day).result.passes


@pytest.mark.parametrize(
    "attempt",
    [
        lambda frame, roles, store: compare(frame, frame, roles=roles),
        lambda frame, roles, store: kmedrift.summarise(frame, 5, roles=roles),
        lambda frame, roles, store: kmedrift.rank_columns(frame, "price", roles=roles),
        lambda frame, roles, store: evaluate(Monitor(name="m", roles=roles, store=store), frame),
        lambda frame, roles, store: create_reference(
            Monitor(name="m", roles=roles, store=store, reference={"kind": "fixed"}), frame
        ),
        lambda frame, roles, store: evaluate(
            Monitor(name="m", roles=roles, test={"kind": "hsic", "x": ["country"], "y": ["price"]}), frame
        ),
    ],
    ids=["compare", "summarise", "rank", "first batch", "stored reference", "hsic"],
)
@pytest.mark.parametrize("role", ["number", "vector", "timestamp"])
@pytest.mark.slow
def test_a_role_that_cannot_hold_is_one_error_everywhere(attempt, role, tmp_path):
    with pytest.raises(kmedrift.ConfigurationError, match=f"column 'country' holds text, so its role cannot be {role}"):
        attempt(cells(0), {"country": role}, tmp_path / "s.db")


def test_the_vector_limit_holds_for_a_monitor_s_first_batch(tmp_path):
    wide = pd.DataFrame({"v": list(np.zeros((6, MAX_VECTOR_WIDTH + 1)))})
    with pytest.raises(kmedrift.InputError, match="the limit is 8,192"):
        evaluate(Monitor(name="m", store=tmp_path / "s.db"), wide)


@pytest.mark.slow
def test_a_lone_surrogate_is_no_crash(tmp_path):
    def table(seed, shift):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(
            {0: rng.normal(shift, size=200), 1: pd.Series(rng.choice(["a", "b\udc80"], 200), dtype=object)}
        )
        return frame.set_axis(pd.Index(["x\udce9", "label"], dtype=object), axis=1)

    result = compare(table(0, 0), table(1, 3))
    assert result.reason.startswith("Drift in x\ufffd")
    assert result.to_html().encode()
    assert result.witness(table(1, 3)).mean() > 0.5
    monitor = Monitor(name="m", store=tmp_path / "s.db", rule="plain", n_resamples=199)
    statuses = [run(monitor, table(day, 3 * (day == 2)), time=DAYS[day]).result.status for day in range(3)]
    assert statuses[1:] == ["ok", "drift"]


@pytest.mark.slow
def test_time_passing_pages_no_monitor(tmp_path):
    monitor, rng = Monitor(name="m", store=tmp_path / "s.db", n_resamples=199), np.random.default_rng(0)
    for number, day in enumerate(DAYS):
        rows = np.arange(200 * number, 200 * number + 200)
        batch = pd.DataFrame(
            {
                "x": rng.normal(size=200),
                "n": rows,
                "uptime": 7.5 * rows + rng.random(200),
                "seen": day.timestamp() + 400 * np.arange(200),
                "orderid": rows // 25,
                "basket": [f"b{row // 4:x}" for row in rows],
                "order_month": day.month,
                "revision": f"{rng.integers(2**30):x}z",
                "delivery": 40 + number,
            }
        )
        result = run(monitor, batch, time=day).result
        assert result.passes, result.reason
    assert set(result.left_out) == set(batch) - {"x"}


@pytest.mark.parametrize("way", ["csv", "parquet", "sql", "pandas' csv"])
def test_namibia_becoming_null_is_drift_unless_pandas_may_have_done_it(way, tmp_path):
    reference, batch = (cells(seed)[["country", "cents"]].replace("None", "NO") for seed in (0, 1))
    result = compare(csv(reference, tmp_path / "a"), WAYS[way](batch.replace("NA", None), tmp_path / "b"))
    assert [each.columns for each in result.findings] == ([] if way == "pandas' csv" else [("country",)])


def saved_untidily(seed, path):
    rng = np.random.default_rng(seed)
    labels = {
        "padded": ["DE  ", " FR", "FR", "NULL ", "   "],
        "decomposed": ["Cafe\u0301", "Tea"],
        "long": ["89490200001234567891", "89490200001234567892", None],
        "zeros": ["0034043416109401234567", "0034043416109401234568"],
        "unsigned": ["9934043416109401231", "9934043416109401232", None],
        "tidy": ["red", "blue"],
    }
    return csv(pd.DataFrame({name: rng.choice(own, ROWS) for name, own in labels.items()}), path)


@pytest.mark.parametrize("is_stored", [False, True])
def test_what_pandas_reads_from_a_file_matches_a_reference_that_was_saved_alike(is_stored, tmp_path):
    reference, batch = saved_untidily(0, tmp_path / "a"), pd.read_csv(saved_untidily(1, tmp_path / "b"))
    monitor = Monitor(name="m", reference={"kind": "fixed"}, store=tmp_path / "s.db", n_resamples=199, rule="plain")
    create_reference(monitor, reference)

    def blamed(frame):
        result = evaluate(monitor, frame).result if is_stored else compare(reference, frame)
        return {each.columns[0] for each in result.findings}

    assert not blamed(batch)
    assert blamed(batch.assign(tidy=batch["tidy"] + " ", zeros=batch["zeros"][0])) == {"tidy", "zeros"}
