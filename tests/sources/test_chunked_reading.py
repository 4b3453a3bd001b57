"""A source that is read in chunks gives the rows, and the errors, that it gives when read whole."""

import gc
import os
import tempfile

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sqlalchemy as sa
from pyarrow import dataset

from kmedrift import InputError
from kmedrift.settings import Settings
from kmedrift.sources import FileSource, SqlSource, Window, open_table, read_table
from kmedrift.tables.large import LargeTable
from tests.support.tables import shop

ROWS = 15_000


@pytest.fixture(scope="module")
def table():
    return shop(ROWS, 0).assign(created=pd.date_range("2024-03-01", periods=ROWS, freq="3min"))


def all_rows(large):
    assert isinstance(large, LargeTable)
    chunks = large.chunks.fold(lambda frame, start: [frame.set_axis(frame.index + start)], list.__iadd__)
    assert len(chunks) > 1
    return pd.concat(chunks)


def assert_read_alike(source):
    large, whole = open_table(source, Settings()), read_table(source)
    pd.testing.assert_frame_equal(all_rows(large), whole)
    pd.testing.assert_frame_equal(large.sample, whole.loc[large.sample.index], check_dtype=False)
    assert len(large.sample) < len(large) == len(whole)
    return whole


@pytest.mark.parametrize("name", ["t.parquet", "t.csv", "t.csv.gz", "t.jsonl", "t.jsonl.xz"])
@pytest.mark.slow
def test_each_format(saved, table, name):
    assert len(assert_read_alike(saved(table, name))) == ROWS


def test_a_partitioned_folder_whose_files_differ_in_columns_and_types(saved, table, tmp_path):
    for part, rows in enumerate([table[:6000], table[6000:].astype({"items": float}).assign(coupon="yes")]):
        (tmp_path / f"lake/part={part}").mkdir(parents=True)
        saved(rows, f"lake/part={part}/0.parquet")
    assert assert_read_alike(tmp_path / "lake")["part"].sum() == ROWS - 6000
    large = open_table(tmp_path / "lake", Settings())
    for column, nulls in {"part": 0, "coupon": 6000}.items():
        assert large.chunks.fold(lambda frame, _: frame.isna().sum().sum(), np.add, [column]) == nulls


def test_object_storage(little_memory, table):
    table.to_parquet("memory://lake/large.parquet", index=False)
    assert_read_alike("memory://lake/large.parquet")


@pytest.mark.parametrize("name", ["t.parquet", "t.csv"])
@pytest.mark.slow
def test_a_window(saved, table, name):
    path = saved(table, name, **({"row_group_size": 1000} if "parquet" in name else {}))
    assert len(assert_read_alike(FileSource(path, window=Window("created", "2024-03-05", "2024-03-25")))) == 20 * 480
    day = open_table(FileSource(path, window=Window("created", "2024-03-05", "2024-03-06")), Settings(), ["price"])
    assert day.shape == (480, 1)


def test_row_groups_far_from_the_window_are_not_read(saved, table):
    path = saved(table, "t.parquet", row_group_size=1000)
    path.write_bytes(path.read_bytes()[:4] + bytes(500) + path.read_bytes()[504:])
    assert len(read_table(FileSource(path, window=Window("created", "2024-03-20", "2024-03-21")))) == 480
    with pytest.raises(InputError, match="corrupt"):
        read_table(path)


@pytest.mark.slow
def test_cells_far_down_a_text_file_settle_the_types(saved, table):
    late = table.assign(
        items=[*table["items"][:-1], 2.5],
        zip=[*["1234"] * (ROWS - 1), "01234"],
        note=[*[None] * (ROWS - 1), "late"],
        weight=[*table["weight"][:-900], "heavy", *table["weight"][-899:]],
    ).astype({"items": str})
    late["items"] = late["items"].str.removesuffix(".0")
    kinds = assert_read_alike(saved(late, "t.csv")).dtypes
    assert [kinds[name].kind for name in ("items", "zip", "note", "weight")] == ["f", "O", "O", "O"]


@pytest.mark.slow
def test_day_first_dates_and_decimal_commas_that_only_later_rows_reveal(saved, table):
    path = saved(table, "t.csv", sep=";", decimal=",", date_format="%d/%m/%Y %H:%M")
    pd.testing.assert_frame_equal(assert_read_alike(path), table, check_dtype=False)


def test_a_lone_column_keeps_its_empty_lines(little_memory, tmp_path):
    (tmp_path / "t.csv").write_text("price\n" + "1.25\n\n\n" * 40_000 + "2.5\n\n\n")
    assert assert_read_alike(tmp_path / "t.csv")["price"].isna().sum() == 80_000


def test_quoted_line_breaks_after_spaces(little_memory, tmp_path):
    (tmp_path / "t.csv").write_text("price, note\n" + '1.5, "a, b\nc\nd ""e"""\n' * 20_000)
    assert set(assert_read_alike(tmp_path / "t.csv")["note"]) == {'a, b\nc\nd "e"'}


def test_json_fields_that_appear_late(little_memory, tmp_path):
    lines = '{"n": 1, "user": null}\n' * 20_000 + '{"n": 1.5, "user": {"zip": 7}, "at": "2024-03-01T10:00:00+02:00"}\n'
    (tmp_path / "t.jsonl").write_text(lines)
    assert set(read_table(tmp_path / "t.jsonl")) == {"n", "user.zip", "at"}
    rows = all_rows(open_table(tmp_path / "t.jsonl", Settings()))
    assert (rows["n"].sum(), rows["user"].struct.field("zip").sum(), rows["at"].iloc[-1].hour) == (20_001.5, 7, 10)


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("t.csv", lambda data: data[:-40], "cut short"),
        ("t.csv", lambda data: data + b"1,2,3,Total,,\n", "totals"),
        ("t.csv.gz", lambda data: data[: len(data) * 9 // 10], "cut short"),
        ("t.jsonl", lambda data: data[:-40], "cut short"),
        ("t.parquet", lambda data: data[:-40], "cut short"),
    ],
)
@pytest.mark.slow
def test_damage_at_the_end_is_an_error(saved, table, name, damage, cause):
    path = saved(table, name)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=cause):
        open_table(path, Settings())


@pytest.mark.parametrize("rows", [ROWS - 1, ROWS + 5000])
def test_a_file_that_changes_between_two_passes_is_an_error(saved, table, rows):
    large = open_table(saved(table, "t.parquet"), Settings())
    saved(table.sample(rows, replace=True, random_state=0), "t.parquet")
    with pytest.raises(InputError, match="changed while it was being read"):
        all_rows(large)


@pytest.mark.slow
def test_the_spool_has_no_name_and_ends_with_its_table(saved, table, tmp_path, monkeypatch):
    path, folder = saved(table, "t.csv"), tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))

    def open_there():
        return sum(str(folder) in os.path.realpath(f"/proc/self/fd/{each}") for each in os.listdir("/proc/self/fd"))

    large = open_table(path, Settings())
    assert (open_there(), list(folder.iterdir())) == (1, [])
    del large
    gc.collect()
    assert open_there() == 0


def test_a_sqlite_column_whose_type_changes_far_down(little_memory, tmp_path, monkeypatch):
    monkeypatch.setattr("kmedrift.sources.sql.reading._FETCH_CELLS", 9000)
    engine = sa.create_engine(f"sqlite:///{tmp_path / 't.db'}")
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE t (n, word, late)")
        connection.exec_driver_sql("INSERT INTO t VALUES (?, ?, ?)", [(1, 2, None)] * ROWS + [(1.5, "two", 3.5)])
    whole = assert_read_alike(SqlSource(engine, table="t"))
    assert (whole["n"].sum(), set(whole["word"]), whole["late"].sum()) == (ROWS + 1.5, {"2", "two"}, 3.5)


@pytest.mark.parametrize(
    "lazy",
    [
        pl.scan_parquet,
        dataset.dataset,
        lambda path: duckdb.read_parquet(str(path)),
        lambda path: pa.Table.from_pandas(pd.read_parquet(path)).to_reader(2000),
    ],
    ids=["polars", "dataset", "duckdb", "reader"],
)
def test_lazy_tables(saved, table, lazy):
    large = open_table(lazy(saved(table, "t.parquet")), Settings(), ["price", "city"])
    pd.testing.assert_frame_equal(all_rows(large), table[["price", "city"]], check_dtype=False)


def test_the_sample_is_spread_over_the_rows_and_differs_between_the_sides(saved, table):
    path = saved(table, "t.parquet")
    reference = open_table(path, Settings())
    batch = open_table(path, Settings(), like=reference)
    tenths = np.bincount(reference.sample.index * 10 // ROWS)
    assert tenths.min() > 0.75 * tenths.mean()
    assert len(reference.sample.index.intersection(batch.sample.index)) < 0.3 * len(batch.sample)
