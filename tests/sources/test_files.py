import gzip
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import fsspec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kmedrift import ConfigurationError, InputError
from kmedrift.sources import FileSource, SqlSource, Window, describe, read_table, source_from_spec


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "at": pd.date_range("2024-03-01", periods=3000, freq="min", tz="UTC"),
            "amount": rng.integers(0, 10_000, 3000) / 8,
            "store": np.repeat(["007", "120", "300"], 1000),
        }
    )


def save(table, path):
    name = path.name.lower()
    if ".parquet" in name:
        table.to_parquet(path, write_page_checksum=True)
    elif ".jsonl" in name:
        table.to_json(path, orient="records", lines=True, date_format="iso")
    elif name.endswith((".zst", ".lz4")):
        with pa.output_stream(path) as stream:
            stream.write(table.to_csv(index=False).encode())
    else:
        table.to_csv(path, index=False, sep="\t" if ".tsv" in name else ",")
    return path


def assert_same(read, table):
    assert read.to_dict("list") == table.to_dict("list")


CHECKED = [
    "t.parquet",
    "t.jsonl",
    "t.jsonl.gz",
    *(f"t.csv.{each}" for each in ("gz", "bz2", "xz", "zip", "zst", "lz4")),
]


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "Report [1].CSV", *CHECKED])
def test_formats_and_compressions(table, tmp_path, name):
    assert_same(read_table(save(table, tmp_path / name)), table)


@pytest.mark.parametrize("name", CHECKED)
def test_a_truncated_file_is_an_error(table, tmp_path, name):
    path = save(table, tmp_path / name)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="cut short"):
        read_table(path)


def test_a_corrupt_parquet_page_is_an_error(table, tmp_path):
    path = save(table, tmp_path / "t.parquet")
    content = bytearray(path.read_bytes())
    content[1000] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="corrupt"):
        read_table(path)


def test_a_partitioned_folder_keeps_its_labels_and_skips_markers(table, tmp_path):
    table.to_parquet(tmp_path, partition_cols=["store"])
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "store=007" / ".part.crc").touch()
    assert_same(read_table(tmp_path), table)
    assert_same(read_table(tmp_path / "store=0*" / "*.parquet", ["store"]), table[:1000][["store"]])


def test_the_files_of_a_folder_are_typed_together(tmp_path):
    (tmp_path / "1.csv").write_text("zip,n\n20000,1\n")
    (tmp_path / "2.csv").write_text("n;zip\n2;01234\n")
    assert read_table(tmp_path).to_dict("list") == {"zip": ["20000", "01234"], "n": [1, 2]}


def test_one_bad_file_fails_its_folder(table, tmp_path):
    save(table, tmp_path / "1.parquet")
    (tmp_path / "2.parquet").write_bytes(b"PAR1")
    with pytest.raises(InputError, match=r"2\.parquet"):
        read_table(tmp_path)


@pytest.mark.parametrize("name", ["t.parquet", "t.csv.gz", "t.csv.zip"])
def test_object_storage_through_fsspec(table, tmp_path, name):
    folder = f"memory://{tmp_path.name}"
    fsspec.filesystem("memory").pipe(f"{folder}/{name}", save(table, tmp_path / name).read_bytes())
    for url in (f"{folder}/{name}", folder, f"{folder}/t.*"):
        assert_same(read_table(url), table)


@pytest.mark.parametrize("name", ["t.parquet", "t.csv", "t.jsonl"])
@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("2024-03-02", "2024-03-03"),
        (date(2024, 3, 2), datetime(2024, 3, 3, tzinfo=UTC)),
        ("2024-03-02T01:00+01:00", "2024-03-02T19:00-05:00"),
    ],
)
def test_a_window_is_half_open_and_its_column_need_not_be_kept(table, tmp_path, name, start, end):
    source = FileSource(save(table, tmp_path / name), window=Window("at", start, end))
    assert_same(read_table(source, ["amount", "absent"]), table[1440:2880][["amount"]])


def test_a_window_needs_a_column_of_times(table, tmp_path):
    path = save(table, tmp_path / "t.csv")
    with pytest.raises(InputError, match="no column 'when'"):
        read_table(FileSource(path, window=Window("when", "2024-03-02")))
    with pytest.raises(InputError, match="not times"):
        read_table(FileSource(path, window=Window("amount", "2024-03-02")))
    with pytest.raises(ConfigurationError, match="ISO date"):
        read_table(FileSource(path, window=Window("at", "yesterday")))


def test_json_times_keep_their_zone_and_objects_become_columns(tmp_path):
    (tmp_path / "t.jsonl").write_text('{"at": "2024-03-01T00:30:00+01:00", "user": {"zip": "20000"}}\n')
    assert read_table(tmp_path / "t.jsonl").to_dict("list") == {
        "at": [pd.Timestamp("2024-02-29 23:30Z")],
        "user.zip": ["20000"],
    }


def test_a_saved_pandas_index_is_no_column(table, tmp_path):
    shuffled = table.sample(frac=0.5, random_state=0)
    assert_same(read_table(save(shuffled, tmp_path / "t.parquet")), shuffled)


def test_parquet_decimals_dates_and_vectors(tmp_path):
    columns = {"price": [Decimal("19.99")], "day": [date(2024, 3, 1)], "embedding": [[0.5, 1.5]]}
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    price, day, embedding = read_table(tmp_path / "t.parquet").iloc[0]
    assert (price, day, list(embedding)) == (19.99, pd.Timestamp("2024-03-01"), [0.5, 1.5])


def test_a_missing_file_or_unknown_format_is_named(table, tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: no such file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="name its format"):
        read_table(save(table, tmp_path / "t.export"))
    assert_same(read_table(FileSource(tmp_path / "t.export", format="csv")), table)


def test_sources_are_described_without_secrets():
    sources = [
        FileSource("sftp://user:secret@host/t.csv?signature=secret", storage_options={"key": "secret"}),
        SqlSource("postgresql://user:secret@host/db", query="select 'secret'"),
    ]
    assert [describe(source) for source in sources] == ["sftp://host/t.csv", "a SQL query"]
    assert "secret" not in repr(sources)


def test_sources_from_a_monitor_file():
    assert source_from_spec("t.csv") == FileSource("t.csv")
    spec = {"url": "sqlite:///t.db", "table": "t", "window": "at"}
    assert source_from_spec(spec) == SqlSource("sqlite:///t.db", table="t", window=Window("at"))
    for wrong, cause in [({"path": "t.csv", "sep": ";"}, "sep"), ({"table": "t"}, "url"), ({"url": "x"}, "table or")]:
        with pytest.raises(ConfigurationError, match=cause):
            source_from_spec(wrong)


@pytest.mark.parametrize("ending", [".parquet", ".csv", ".csv.gz", ".jsonl"])
@pytest.mark.slow
def test_empty_parts_and_folder_markers_are_skipped(table, tmp_path, ending):
    (tmp_path / "day=1").mkdir()
    save(table, tmp_path / f"day=1/1{ending}")
    (tmp_path / f"day=1/0{ending}").write_bytes(gzip.compress(b"") if ending == ".csv.gz" else b"")
    (tmp_path / "day=1_$folder$").write_text(" ")
    assert_same(read_table(tmp_path), table.assign(day=1))


@pytest.mark.parametrize("kind", [pa.dictionary(pa.int8(), pa.string()), pa.large_string()])
def test_files_that_store_one_type_in_two_ways(tmp_path, kind):
    for at, own in enumerate([kind, pa.string()]):
        pq.write_table(pa.table({"city": pa.array(["Oslo", None]).cast(own)}), tmp_path / f"{at}.parquet")
    assert list(read_table(tmp_path)["city"].fillna("-")) == ["Oslo", "-"] * 2


def test_files_of_different_types_are_no_table(tmp_path):
    for at, cell in enumerate([1, "secret"]):
        pq.write_table(pa.table({"id": [cell]}), tmp_path / f"{at}.parquet")
    with pytest.raises(InputError, match=r"do not form one table: 'id' is int64 or string$"):
        read_table(tmp_path)


@pytest.mark.parametrize("packed", [bytes, gzip.compress])
def test_parquet_gz_is_packed_or_only_names_its_codec(table, tmp_path, packed):
    (tmp_path / "t.parquet.gz").write_bytes(packed(table.to_parquet(compression="gzip")))
    assert_same(read_table(tmp_path / "t.parquet.gz"), table)


def test_int96_times_at_the_ends_of_the_calendar(tmp_path):
    ends = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(2024, 3, 1, 6, 0, 0, 1)]
    pq.write_table(pa.table({"until": ends}), tmp_path / "t.parquet", use_deprecated_int96_timestamps=True)
    assert list(read_table(tmp_path / "t.parquet")["until"]) == ends


@pytest.mark.parametrize(
    "source",
    [
        lambda: pl.LazyFrame({"a": ["secret"]}).cast(pl.Int64),
        lambda: duckdb.sql("SELECT a::INT FROM (VALUES ('secret')) t(a)"),
    ],
    ids=["polars", "duckdb"],
)
def test_an_engine_s_error_quotes_no_cell(source):
    with pytest.raises(InputError, match="cannot read") as raised:
        read_table(source())
    assert "secret" not in str(raised.value)
