"""Tables as they really come. None of these may cause an error, a false alarm or a missed fault."""

import datetime as dt
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from threadpoolctl import threadpool_limits

import kmedrift
from kmedrift import compare
from kmedrift.features import sketch
from tests.support.tables import plant, shop

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def reference():
    return shop(1000, 1)


@pytest.fixture
def batch():
    return shop(800, 2)


def blamed(result):
    assert result.status == "drift"
    return result.findings[0].columns[0], result.findings[0].kind


def evidence(result):
    return result.status, result.pvalue, pytest.approx(result.statistic, rel=1e-4, abs=1e-4)


@pytest.mark.slow
def test_a_constant_column_changes_nothing(reference, batch):
    result = compare(reference.assign(unit=1.5, source="web"), batch.assign(unit=1.5, source="web"))
    assert evidence(result) == evidence(compare(reference, batch))
    assert blamed(compare(reference.assign(unit=1), batch.assign(unit=1, price=batch.price * 2)))[0] == "price"


@pytest.mark.parametrize("rows", [(50, 50), (1000, 37), (7, 3000)])
def test_only_constant_columns(rows):
    assert compare(*(pd.DataFrame({"x": [3.0] * n, "y": "a"}) for n in rows)).status == "ok"


def test_one_constant_becomes_another():
    result = compare(pd.DataFrame({"x": [1] * 100}), pd.DataFrame({"x": [2] * 100}))
    assert blamed(result)[0] == "x"
    assert "1 to 2" in result.reason
    assert result.effect_size > 0.5


def test_mostly_zeros():
    rng = np.random.default_rng(0)
    draws = (rng.random((3, 2000, 3)) < 0.1) * rng.exponential(size=(3, 2000, 3))
    assert compare(draws[0], draws[1]).status == "ok"
    assert blamed(compare(draws[0], draws[2] * [1, 4, 1]))[0] == "x1"


@pytest.mark.parametrize("appearing", [2.5, "text", pd.Timestamp("2024-01-01"), [1.0, 2.0]])
@pytest.mark.slow
def test_a_column_that_was_all_null(reference, batch, appearing):
    reference["note"] = None
    assert compare(reference, batch.assign(note=np.nan)).status == "ok"
    assert blamed(compare(reference, batch.assign(note=None, price=batch.price * 2)))[0] == "price"
    filled = batch.assign(note=[appearing if row % 10 == 0 else None for row in range(len(batch))])
    assert blamed(compare(reference, filled)) == ("note", "nulls")


@pytest.mark.parametrize("column", ["price", "items", "city", "gift"])
@pytest.mark.parametrize("share", [0.03, 0.5, 1])
@pytest.mark.slow
def test_nulls_appear(reference, batch, column, share):
    result = compare(reference, plant(batch, column, share, None))
    assert [(finding.columns, finding.kind) for finding in result.findings] == [((column,), "nulls")]


@pytest.mark.parametrize("column", ["price", "city"])
def test_one_blank_cell(reference, batch, column):
    batch.loc[5, column] = None
    assert compare(reference, batch).status == "ok"


@pytest.mark.slow
def test_nulls_in_columns_that_are_not_monitored(reference, batch):
    for choice in {"exclude": ["note"]}, {"columns": list(reference)}:
        result = compare(reference.assign(note=1.0), batch.assign(note=np.nan), **choice)
        assert evidence(result) == evidence(compare(reference, batch))
        assert result.batch_rows_used == len(batch)


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, pd.NaT])
@pytest.mark.parametrize("column", ["price", "city"])
@pytest.mark.slow
def test_every_spelling_of_missing(reference, batch, column, missing):
    reference, batch = plant(reference, column, 0.2, None), plant(batch, column, 0.2, None, seed=1)
    spelt = batch.assign(**{column: pd.Series([missing if pd.isna(v) else v for v in batch[column]], dtype=object)})
    assert evidence(compare(reference, spelt)) == evidence(compare(reference, batch))


@pytest.mark.parametrize(
    "dtype", ["int64", "Int64", "uint8", "float64", "float32", "Float32", "int32[pyarrow]", "category"]
)
@pytest.mark.slow
def test_whole_numbers_in_any_type(reference, batch, dtype):
    assert evidence(compare(reference, batch.astype({"items": dtype}))) == evidence(compare(reference, batch))


@pytest.mark.parametrize(
    "convert",
    [
        lambda values: values.astype("float32"),
        lambda values: values.astype("float32").astype("float64"),
        lambda values: values.astype("float[pyarrow]"),
        lambda values: values.map(lambda v: Decimal(f"{v:.3f}")),
        lambda values: values.map(lambda v: Decimal(f"{v:.3f}")).astype(pd.ArrowDtype(pa.decimal128(12, 3))),
        lambda values: values.map("{:.3f}".format),
    ],
)
@pytest.mark.parametrize("offset", [0, 40_000])
def test_decimals_in_any_type(convert, offset):
    rng = np.random.default_rng(0)
    before, after = (pd.DataFrame({"x": (offset + rng.integers(60, size=20_000) / 1000).round(3)}) for _ in range(2))
    assert compare(before, after.assign(x=convert(after.x))).status == "ok"
    assert compare(after.assign(x=convert(after.x)), before).status == "ok"


def test_rounding_is_not_magnified_by_exact_relations():
    def table(seed):
        frame = shop(30_000, seed)
        return frame.assign(total=frame.price + 3 * frame.weight, copy=frame.price)

    assert compare(table(1), table(2).astype({"total": "float32", "copy": "float32"})).status == "ok"


def test_small_changes_in_large_numbers():
    rng = np.random.default_rng(0)
    before, after = 1e12 + rng.normal(size=(2, 1000))
    assert compare(before, after).status == "ok"
    assert compare(before, after + 0.5).status == "drift"


@pytest.mark.parametrize("scale", [1e-200, 1e-35, 1e35, 1e200])
@pytest.mark.slow
def test_any_scale(reference, batch, scale):
    reference["price"] *= scale
    assert compare(reference, batch.assign(price=batch.price * scale)).status == "ok"
    assert blamed(compare(reference, batch.assign(price=batch.price * scale * 1.5)))[0] == "price"


@pytest.mark.parametrize("dtype", ["boolean", object, "int8", "float64", "bool[pyarrow]", str])
@pytest.mark.slow
def test_booleans_in_any_type(reference, batch, dtype):
    assert evidence(compare(reference, batch.astype({"gift": dtype}))) == evidence(compare(reference, batch))
    assert compare(reference.astype({"gift": dtype}), batch).status == "ok"


@pytest.mark.parametrize("dtype", ["boolean", object, "int8"])
def test_booleans_as_levels_and_segments(reference, batch, dtype):
    assert compare(reference, batch.astype({"gift": dtype}), roles={"gift": "level"}, segments=["gift"]).status == "ok"


@pytest.mark.parametrize("extreme", [np.inf, -np.inf, 1e300])
@pytest.mark.slow
def test_extreme_values_hide_nothing(reference, batch, extreme):
    reference.loc[3, "weight"] = batch.loc[7, "price"] = extreme
    assert compare(reference, batch).status == "ok"
    result = compare(reference, batch.assign(price=batch.price * 1.3))
    assert blamed(result)[0] == "price"
    json.dumps(result.to_dict(), allow_nan=False)
    assert blamed(compare(reference, plant(batch, "weight", 0.05, extreme)))[0] == "weight"


def test_a_level_appears_or_vanishes(reference, batch):
    new = compare(reference, plant(batch, "city", 0.03, "Nuuk"))
    assert blamed(new) == ("city", "new level")
    assert "Nuuk" in new.findings[0].description
    lost = compare(reference, batch[batch.city != "Kyiv"])
    assert blamed(lost) == ("city", "lost level")
    assert "Kyiv" in lost.findings[0].description


@pytest.mark.parametrize(
    "dtype",
    [object, "string", pd.ArrowDtype(pa.string()), pd.CategoricalDtype(["Pune", "unused", "Kyiv", "Oslo", "Lima"])],
)
@pytest.mark.slow
def test_levels_are_matched_by_label(reference, batch, dtype):
    result = compare(reference.astype({"city": "category"}), batch.astype({"city": dtype}))
    assert evidence(result) == evidence(compare(reference, batch))


def test_strings_with_one_integer(reference, batch):
    batch["city"] = pd.Series([7, *batch.city[1:]], dtype=object)
    assert compare(reference, batch).status == "ok"


@pytest.mark.parametrize("levels", [[0.1, 0.2, 0.5, 0.9], [0.0, 1.0], [0.25]])
def test_nudged_floats_have_a_tiny_effect(levels):
    rng = np.random.default_rng(0)
    before, after = rng.choice(levels, (2, 20_000))
    assert compare(before, after + 1e-10).status == "ok"
    for nudge in 1e-4, rng.normal(0, 1e-4, 20_000):
        result = compare(pd.DataFrame({"x": before, "y": after}), pd.DataFrame({"x": after + nudge, "y": before}))
        assert result.effect_size < 0.03
        assert not result.left_out


def test_postcodes_stay_labels():
    rng = np.random.default_rng(0)
    codes = [f"{number:05}" for number in range(980, 1030)]
    before, after = (pd.DataFrame({"zip": rng.choice(codes, 2000)}) for _ in range(2))
    assert [kernel.family for kernel in compare(before, after).kernels] == ["delta"]
    assert "new level 01981" in compare(before, plant(after, "zip", 0.05, "01981")).reason
    assert compare(before, after.astype(int)).status == "ok"  # as pandas reads them from a CSV file
    assert compare(before, after.astype(int).astype(str)).status == "drift"  # the zeros were lost


def test_a_long_tail_of_levels():
    rng = np.random.default_rng(0)
    before, after = (pd.DataFrame({"page": [f"p{i}" for i in rng.zipf(1.2, 40_000)]}) for _ in range(2))
    assert before.page.nunique() > 5000
    assert compare(before, after).status == "ok"
    assert "page: one new level: 0% to 0." in compare(before, plant(after, "page", 0.002, "404")).reason


def with_time_passing(frame, start, first_row):
    times = pd.Series(pd.date_range(start, periods=len(frame), freq="10min"))
    rows = np.arange(first_row, first_row + len(frame))
    return frame.assign(
        row=rows,
        sparse_counter=np.cumsum(np.random.default_rng(first_row).integers(1, 9, len(frame))) + 5 * first_row,
        order_id=rows // 3,
        invoice=[f"A-{row // 4}" for row in rows],
        token=[f"{row * 2654435761 % 2**32:x}" for row in rows],
        load_id=f"load-{start}",
        loaded=times,
        stamp=times.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
        date=times.dt.date,
        created_at=(times - pd.Timestamp(0)) // pd.Timedelta("1s"),
        ds=times.dt.strftime("%Y%m%d").astype(int),
        year=times.dt.year,
        month=times.dt.month,
        day_of_week=times.dt.day_name(),
        is_weekend=times.dt.day_of_week > 4,
        orderMonth=times.dt.month,
        tag=times.dt.day,
    )


@pytest.mark.slow
def test_time_passing_is_no_drift(reference, batch):
    before, after = with_time_passing(reference, "2023-12-25", 0), with_time_passing(batch, "2024-01-01", 1000)
    result = compare(before, after)
    assert result.status == "ok"
    assert set(result.left_out) == set(before) - set(reference)
    assert "counter" in result.left_out["row"]
    assert "timestamp" in result.left_out["stamp"]
    for column in "token", "loaded", "month":
        assert blamed(compare(before, plant(after, column, 0.05, None))) == (column, "nulls")


@pytest.mark.parametrize(
    ("name", "draw", "fault"),
    [
        ("cents", lambda rng: rng.integers(10**6, 10**8, 500), lambda values: values * 100),
        ("views", lambda rng: np.sort(rng.normal(1e7, 1e6, 500).round()), lambda values: values + 1e7),
        ("birth_year", lambda rng: rng.integers(1950, 2000, 500), lambda values: values + 20),
        ("visits_per_day", lambda rng: rng.poisson(1, 500), lambda values: values * 0),
        ("day", lambda rng: rng.normal(5, 1, 500), lambda values: values + 1),
        ("store_id", lambda rng: rng.choice(list("abcde"), 500), lambda values: np.sort(values)[::2].repeat(2)[:300]),
        ("airport", lambda rng: rng.choice([f"A{i}" for i in range(80)], 500), np.char.lower),
    ],
)
def test_measurements_are_not_taken_for_identifiers(name, draw, fault):
    rng = np.random.default_rng(0)
    assert blamed(compare(pd.DataFrame({name: draw(rng)}), pd.DataFrame({name: fault(draw(rng))})))[0] == name


def test_a_role_can_be_set(reference, batch):
    before, after = reference.assign(month=1), batch.assign(month=2, items=batch["items"] + 5)
    result = compare(before, after, roles={"month": "level", "items": "identifier"})
    assert [finding.columns for finding in result.findings] == [("month",)]
    with pytest.raises(kmedrift.ConfigurationError, match="'city' holds text"):
        compare(reference, batch, roles={"city": "number"})


@pytest.mark.slow
def test_column_order_and_index_do_not_matter(reference, batch):
    expected = evidence(compare(reference, batch))
    indexes = [
        pd.Index(range(5, 805), name="price"),
        pd.Index([0] * 800),
        pd.MultiIndex.from_product([range(400), ["a", "b"]]),
    ]
    for index in indexes:
        assert evidence(compare(reference[reference.columns[::-1]], batch.set_axis(index))) == expected


@pytest.mark.parametrize("convert", [pa.Table.from_pandas, pl.from_pandas])
def test_other_frames(reference, batch, convert):
    assert evidence(compare(convert(reference), convert(batch))) == evidence(compare(reference, batch))


def test_sorted_rows(reference, batch):
    reference, batch = reference.sort_values("price"), batch.sort_values(["city", "weight"])
    assert compare(reference, batch).status == "ok"
    assert blamed(compare(reference, plant(batch, "gift", 0.15, 1)))[0] == "gift"


@pytest.mark.parametrize(
    ("change", "column", "words"),
    [
        (lambda frame: frame.drop(columns="items"), "items", "missing from the batch"),
        (lambda frame: frame.assign(colour="red"), "colour", "new in the batch"),
        (lambda frame: frame.assign(items="many"), "items", "numbers became text"),
        (lambda frame: frame.assign(city=1.5), "city", "text became numbers"),
        (lambda frame: frame.assign(items=dt.date(2024, 1, 1)), "items", "numbers became timestamps"),
    ],
)
@pytest.mark.slow
def test_a_changed_schema(reference, batch, change, column, words):
    result = compare(reference, change(batch))
    assert blamed(result) == (column, "schema")
    assert words in result.reason
    assert result.pvalue > 0.01
    both = compare(reference, change(plant(batch, "price", 0.1, 0)))
    assert [finding.columns[0] for finding in both.findings] == [column, "price"]


def test_no_column_in_common(reference, batch):
    result = compare(reference, batch.rename(columns=str.upper).add_suffix("_"))
    assert (result.status, result.pvalue) == ("drift", None)


@pytest.mark.slow
def test_very_unequal_sides(reference):
    assert compare(reference, shop(10, 2)).status == "ok"
    assert blamed(compare(reference, shop(10, 2).assign(city="Nuuk")))[0] == "city"
    result = compare(shop(1_000_000, 1), shop(200, 2))
    assert (result.status, result.reference_rows, result.reference_rows_used) == ("ok", 1_000_000, 4000)


@pytest.mark.parametrize("rows", [(1000, 0), (1000, 1), (1000, 4), (3, 1000), (5, 5)])
def test_too_few_rows_are_inconclusive(rows):
    result = compare(shop(rows[0], 1), shop(rows[1], 2))
    assert (result.status, result.pvalue, result.passes) == ("inconclusive", None, False)


def test_errors_name_their_cause(reference, batch):
    for arguments, options, message in [
        ((reference[:0], batch), {}, "reference has no rows"),
        ((reference, batch), {"columns": []}, "no column to test"),
        ((reference, batch), {"exclude": list(reference)}, "no column to test"),
        ((pd.DataFrame({"month": [1] * 99}), pd.DataFrame({"month": [2] * 99})), {}, "month is a calendar column"),
        ((reference, batch), {"columns": ["prise"]}, "no column 'prise'.*did you mean 'price'"),
        ((reference, batch), {"exclude": ["City"]}, "no column 'City'"),
        ((reference, batch), {"group": "customer"}, "no column 'customer'"),
        ((reference, pd.concat([batch, batch.price], axis=1)), {}, "two columns named 'price'"),
        ((reference, batch), {"alpha": 0.0001}, "never give a p-value"),
    ]:
        with pytest.raises(kmedrift.KmedriftError, match=message):
            compare(*arguments, **options)


@pytest.mark.slow
def test_chunk_size_and_threads_do_not_matter(monkeypatch):
    before, after = shop(40_000, 1), plant(shop(30_000, 2), "price", 0.002, 5.0)
    expected = compare(before, after)
    for threads in 1, 3:
        with threadpool_limits(threads):
            assert compare(before, after) == expected
    monkeypatch.setattr(sketch, "_CHUNK_ROWS", 3001)
    chunked = compare(before, after)
    assert evidence(chunked) == evidence(expected)
    assert chunked.reason == expected.reason


def test_naive_against_zoned_timestamps(reference, batch):
    reference["seen"] = pd.date_range("2024-03-30", periods=1000, freq="3min")
    batch["seen"] = pd.date_range("2024-03-30", periods=800, freq="3min", tz="Europe/Oslo")
    assert compare(reference, batch).status == "ok"


@pytest.mark.parametrize(
    "convert", [list, np.ndarray.tolist, lambda m: pd.array(m.tolist(), pd.ArrowDtype(pa.list_(pa.float32())))]
)
@pytest.mark.slow
def test_a_vector_in_each_cell(convert):
    vectors = np.random.default_rng(0).normal(size=(3, 600, 40))
    vectors[2] += 0.1
    before, same, moved = (pd.DataFrame({"embedding": convert(matrix)}) for matrix in vectors)
    assert compare(before, same).status == "ok"
    assert [finding.columns for finding in compare(before, moved).findings] == [("embedding",)]
    assert "became vectors of 20" in compare(before, pd.DataFrame({"embedding": convert(vectors[1, :, :20])})).reason


def test_unit_vectors_saved_in_half_precision():
    vectors = np.random.default_rng(0).normal(size=(2, 3000, 64))
    vectors /= np.linalg.norm(vectors, axis=2, keepdims=True)
    assert (
        compare(pd.DataFrame({"v": list(vectors[0])}), pd.DataFrame({"v": list(vectors[1].astype("float16"))})).status
        == "ok"
    )


def test_unusual_cells(reference, batch):
    def extras(frame):
        odd = frame["items"] % 2 == 1
        return frame.assign(
            wait=pd.to_timedelta(frame["items"], unit="h"),
            opens=[dt.time(8 + flag) for flag in odd],
            tags=[["a", "b"][: 1 + flag] for flag in odd],
            meta=[{"odd": flag} for flag in odd],
            raw=[b"\xff" * (1 + flag) for flag in odd],
            band=pd.cut(frame.price, [0, 20, 1000]),
        )

    result = compare(extras(reference), extras(batch))
    assert (result.status, result.left_out) == ("ok", {})


def test_the_inputs_are_left_alone(reference, batch):
    batch = plant(batch, "price", 0.1, np.nan)
    copies = reference.copy(), batch.copy()
    compare(reference, batch)
    pd.testing.assert_frame_equal(reference, copies[0])
    pd.testing.assert_frame_equal(batch, copies[1])
