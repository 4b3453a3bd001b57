"""Structs, lists and JSON reach the frame whole, and not as Python objects."""

import json

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kmedrift import compare
from kmedrift.settings import Settings
from kmedrift.sources import SqlSource, open_table, read_table
from tests.support.databases import execute, new_database

ROWS = [
    {"payment": {"id": 2**53 + 1, "method": "card"}, "tags": ["a", "b"], "lines": [{"n": 1}]},
    {"payment": {"id": None, "method": "cash"}, "tags": [], "lines": None},
    {"payment": None, "tags": None, "lines": [{"n": None}, {"n": 2}]},
]
TABLE = pa.Table.from_pylist(ROWS)


def cells(frame):
    assert all(isinstance(each, pd.ArrowDtype) for each in frame.dtypes)
    return pa.Table.from_pandas(frame).to_pylist()


@pytest.mark.parametrize(
    "source",
    [str, pq.read_table, pl.read_parquet, pl.scan_parquet, lambda path: duckdb.read_parquet(str(path))],
    ids=["parquet", "arrow", "polars", "lazy polars", "duckdb"],
)
def test_from_arrow(tmp_path, source):
    pq.write_table(TABLE, tmp_path / "t.parquet")
    assert cells(read_table(source(tmp_path / "t.parquet"))) == ROWS


def test_from_json_lines(tmp_path):
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    assert cells(open_table(tmp_path / "t.jsonl", Settings())) == ROWS


@pytest.mark.parametrize(
    ("kind", "payment"),
    [("postgresql", """'{"amount"\\: 1.5, "ok"\\: true}'::jsonb"""), ("duckdb", "{'amount': 1.5, 'ok': true}")],
)
def test_from_a_database_objects_are_json_text_and_arrays_are_lists(tmp_path, kind, payment):
    url = execute(
        new_database(kind, tmp_path), f"CREATE TABLE t AS SELECT {payment} AS payment, ARRAY[1, NULL] AS sizes"
    )
    frame = read_table(SqlSource(url, table="t"))
    assert json.loads(frame["payment"][0]) == {"amount": 1.5, "ok": True}
    assert cells(frame[["sizes"]]) == [{"sizes": [1, None]}]


@pytest.mark.parametrize("kind", [pa.timestamp("us"), pa.timestamp("ms", "Asia/Tokyo"), pa.date32()], ids=str)
def test_a_year_beyond_9999_is_the_last_at_any_depth(tmp_path, kind):
    ends = pa.array([10**12, None, 17 * 10**8, 10**9] * 100, pa.timestamp("s")).cast(kind)
    terms = pa.StructArray.from_arrays([ends], ["end"])
    table = pa.table(
        {"n": [1, 2, 3, 4] * 100, "end": ends, "term": terms, "all": pa.ListArray.from_arrays(range(401), terms)}
    )
    frame = read_table(table[4:])
    assert frame["end"][0].year == frame["term"][0]["end"].year == frame["all"][0][0]["end"].year == 9999
    assert (frame["term"][1], frame["all"][2][0]["end"].year) == ({"end": None}, 2023)
    pq.write_table(table, tmp_path / "t.parquet")
    assert compare(tmp_path / "t.parquet", table[:300]).status == "ok"


@pytest.mark.parametrize("lazy", [False, True])
def test_polars_categoricals(lazy):
    frame = pl.DataFrame({"a": ["x", None, "y"], "b": "z"}, {"a": pl.Categorical, "b": pl.Enum(["z"])})
    read = read_table(frame.lazy() if lazy else frame)
    assert (list(read["a"].dropna()), list(read["b"])) == (["x", "y"], ["z"] * 3)
