"""Delta tables are read by their log. The files of other such tables are refused."""

import json
import sys
from datetime import UTC, datetime

import fsspec
import numpy as np
import pandas as pd
import pytest

from kmedrift import ConfigurationError, InputError, compare
from kmedrift.cli import main
from kmedrift.settings import Settings
from kmedrift.sources import FileSource, Window, open_table, read_table, source_from_spec
from tests.support.tables import shop

deltalake = pytest.importorskip("deltalake")

OLD = shop(3000, 0)
BAD = shop(200, 1).assign(price=lambda table: table["price"] * 3)


@pytest.fixture(scope="module")
def overwritten(tmp_path_factory):
    path = tmp_path_factory.mktemp("lake") / "orders"
    deltalake.write_deltalake(path, OLD, partition_by=["city"])
    deltalake.write_deltalake(path, BAD, mode="overwrite")
    return path


@pytest.mark.slow
def test_removed_files_are_not_read(overwritten):
    result = compare(OLD, overwritten)
    assert (result.status, result.batch_rows, result.findings[0].columns) == ("drift", 200, ("price",))


def test_an_earlier_version(overwritten):
    assert len(read_table(source_from_spec({"path": str(overwritten), "version": 0}))) == 3000
    with pytest.raises(InputError, match="no version 7; the latest is 1"):
        read_table(FileSource(overwritten, version=7))


def test_two_versions_on_the_command_line(overwritten, capsys):
    main(["compare", str(overwritten), str(overwritten), "--reference-version", "0", "--version", "1", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert (result["status"], result["reference_rows"], result["batch_rows"]) == ("drift", 3000, 200)


def test_only_a_delta_table_has_versions(tmp_path):
    OLD.to_parquet(tmp_path / "t.parquet")
    with pytest.raises(ConfigurationError, match="no Delta table"):
        read_table(FileSource(tmp_path, version=0))


def test_a_large_table_gives_the_same_rows_each_time(overwritten, little_memory):
    first, second = (open_table(FileSource(overwritten, version=0), Settings()) for _ in range(2))
    assert len(first.sample) < len(first) == 3000
    pd.testing.assert_frame_equal(first.sample, second.sample)


def test_renamed_columns_and_deletion_vectors(tmp_path):
    features = {"delta.columnMapping.mode": "name", "delta.enableDeletionVectors": "true"}
    deltalake.write_deltalake(tmp_path, OLD, configuration=features)
    deltalake.DeltaTable(tmp_path).delete("price > 20")
    assert read_table(tmp_path)["price"].sum() == pytest.approx(OLD["price"][OLD["price"] <= 20].sum())


@pytest.mark.parametrize("column", ["at", "day", "iso", "day number", "millis"])
@pytest.mark.slow
def test_files_far_from_a_window_are_not_read(tmp_path, column):
    for day in (1, 10, 20):
        at = pd.Series(pd.date_range(f"2024-03-{day}", periods=48, freq="h", tz="UTC", unit="us"))
        forms = {"at": at, "day": at.dt.date, "iso": at.astype(str), "day number": at.dt.strftime("%Y%m%d").astype(int)}
        table = pd.DataFrame({**forms, "millis": at.astype("int64") // 1000, "n": np.arange(48), "load": day})
        deltalake.write_deltalake(tmp_path, table, mode="append", partition_by=["load"])
    next(tmp_path.glob("load=10/*")).write_bytes(b"damaged")
    window = Window(column, datetime(2024, 3, 2, tzinfo=UTC), datetime(2024, 3, 3, tzinfo=UTC))
    assert list(read_table(FileSource(tmp_path, window=window), ["n"])["n"]) == list(range(24, 48))
    with pytest.raises(InputError, match="missing or corrupt"):
        read_table(tmp_path)


@pytest.mark.parametrize("inside", ["**/*.parquet", "city=*/*.parquet", f"city={OLD['city'][0]}", ".."])
def test_a_part_of_a_delta_folder_is_refused(overwritten, inside):
    with pytest.raises(InputError, match=r"Delta format.*give the table's own folder"):
        read_table(overwritten / inside)


def test_without_the_extra(overwritten, monkeypatch):
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(ConfigurationError, match="`delta` extra"):
        read_table(overwritten)


@pytest.mark.parametrize("inside", ["", "data", "data/*.parquet", "**/*.parquet"])
@pytest.mark.parametrize("protocol", ["", "memory://"])
@pytest.mark.parametrize(
    ("kind", "log"), [("Iceberg", "metadata/00001-a1.metadata.json"), ("Hudi", ".hoodie/hoodie.properties")]
)
def test_iceberg_and_hudi_are_refused(tmp_path, kind, log, protocol, inside):
    for name, content in {log: b"{}", "data/0.parquet": BAD.to_parquet()}.items():
        with fsspec.open(f"{protocol}{tmp_path}/{name}", "wb") as file:
            file.write(content)
    with pytest.raises(InputError, match=f"{kind} format.*read it with Spark"):
        read_table(f"{protocol}{tmp_path / inside}")
