"""Real Spark with two executor processes. One session serves every test, since it takes long to start."""

import os
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark import TaskContext
from pyspark.sql import functions as sql

from kmedrift import InputError, compare
from kmedrift.monitor import Monitor, create_reference, run
from kmedrift.settings import Settings
from kmedrift.sources import open_table, read_table
from testbed.spark import cluster
from testbed.tables import tickets
from tests.support.deciding import judge
from tests.support.tables import plant, shop

ROWS = 20_000
pytestmark = pytest.mark.usefixtures("little_memory")


@pytest.fixture(scope="module")
def spark():
    with cluster({"spark.sql.files.openCostInBytes": "1g"}, brief=True) as session:  # a partition for each file
        yield session


@pytest.fixture
def spread(spark, tmp_path):
    """A frame in Spark, sorted by price and cut into a huge partition, a small one, one row and an empty one."""

    def save(frame, name, ends=(0, ROWS - 900, ROWS - 1, ROWS, ROWS)):
        (tmp_path / name).mkdir()
        table = pa.Table.from_pandas(frame.sort_values("price"), preserve_index=False)
        for part, (start, end) in enumerate(pairwise(ends)):
            table[start:end].to_pandas().to_parquet(tmp_path / name / f"{part}.parquet", schema=table.schema)
        return spark.read.parquet(str(tmp_path / name))

    return save


def test_executors_sum_every_row_as_the_local_path_does(spread, tmp_path):
    reference, batch = shop(ROWS, 0), plant(shop(ROWS, 1), "weight", 0.01, 9.0)
    result = compare(spread(reference, "a"), spread(batch, "b"))
    assert (result.status, result.reference_rows_used, result.batch_rows_used) == ("drift", ROWS, ROWS)
    for local in compare(reference, batch), compare(tmp_path / "a", tmp_path / "b"):
        assert result.findings[0].columns[0] == local.findings[0].columns[0] == "weight"
        assert result.effect_size == pytest.approx(local.effect_size, rel=0.3)


def test_executors_test_the_parts_of_nested_values(spread):
    def nested(frame, name):
        basket = sql.array_repeat("weight", sql.col("items").cast("int"))
        order = sql.struct(
            "price", sql.create_map("city", sql.col("gift").cast("int")).alias("flags"), basket.alias("weights")
        )
        return spread(frame, name).select(order.alias("order"))

    result = compare(nested(shop(ROWS, 0), "a"), nested(plant(shop(ROWS, 1), "weight", 0.02, 99.0), "b"))
    assert (result.findings[0].columns[0], result.batch_rows_used) == ("order.weights[]", ROWS)


def test_only_a_sample_and_a_few_sums_reach_the_driver(spark, monkeypatch):
    monkeypatch.setattr("kmedrift.sources.spark.FAN_IN", 2)
    frame = spark.range(0, ROWS, numPartitions=3)
    arrived, collect = [], type(frame).collect
    large = open_table(frame, Settings())
    monkeypatch.setattr(type(frame), "collect", lambda self: arrived.append(collect(self)) or arrived[-1])

    def seen(chunk, start):
        is_numbered = chunk["id"].tolist() == list(range(start, start + len(chunk)))
        return {(os.environ["SPARK_EXECUTOR_DIRS"], TaskContext.get().partitionId(), is_numbered)}

    executors, partitions, numbered = map(set, zip(*large.chunks.fold(seen, set.union), strict=True))
    assert (len(executors), partitions, numbered) == (2, {0, 1, 2}, {True})
    assert len(arrived[0]) <= 2
    assert large.sample["id"].tolist() == large.sample.index.tolist()
    assert len(large.sample) < ROWS / 8


def test_level_and_power_on_sorted_and_skewed_partitions(spread):
    """Each column of the batch is an independent draw. Frames stand in for the references, to spare Spark jobs."""
    rng, draws = np.random.default_rng(0), 14
    columns = {f"x{at}": np.sort(rng.normal(size=ROWS)) for at in range(draws)}
    batch = open_table(spread(pd.DataFrame({"price": np.arange(ROWS), **columns}), "b"), Settings())

    def pvalue(at, shift):
        reference = pd.DataFrame({f"x{at}": rng.normal(shift, size=ROWS)})
        return judge(reference, batch, Settings(columns=(f"x{at}",), n_resamples=199, seed=at)).pvalue

    null = [pvalue(at, 0) for at in range(draws)]
    assert 0.27 < np.mean(null) < 0.73
    assert np.sum(np.array(null) <= 0.05) <= 3
    assert max(pvalue(at, 0.06) for at in range(2)) <= 0.01  # far too small a shift for the sample


def test_a_monitor_on_a_frame_that_was_shuffled(spread, tmp_path):
    monitor = Monitor(name="shop", reference={"kind": "fixed"}, unique_key=["n"], store=str(tmp_path / "store.db"))
    create_reference(monitor, shop(ROWS, 0).assign(n=np.arange(ROWS)))
    batch = spread(shop(ROWS, 1).assign(n=np.arange(ROWS).clip(2)), "b").repartitionByRange(2, "weight")
    result = run(monitor, batch, key="2024-03-01").result
    assert [finding.kind for finding in result.findings] == ["repeated keys"]
    assert ("2 of the rows" in result.reason, result.batch_rows_used) == (True, ROWS)


def test_an_expectation_on_a_spark_data_source(spark, spread, saved):
    import great_expectations as gx
    from great_expectations.expectations.row_conditions import Column

    from kmedrift.gx import ExpectTableToMatchReference

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    asset = context.data_sources.add_spark("spark", persist=False).add_dataframe_asset("shop")
    frame = plant(shop(ROWS, 1), "weight", 0.05, np.nan)
    batch = asset.add_batch_definition_whole_dataframe("load").get_batch({"dataframe": spread(frame, "b")})
    reference = str(saved(shop(2000, 0).query("items < 5"), "a.parquet"))
    details = batch.validate(ExpectTableToMatchReference(reference=reference, row_condition=Column("items") < 5)).result
    assert details["details"]["batch_rows_used"] == (frame["items"] < 5).sum()
    assert details["details"]["findings"][0]["columns"] == ["weight"]


def test_types_and_names(spark):
    from pyspark.ml.linalg import Vectors

    rows = [(Decimal("19.99"), Vectors.sparse(2, {1: 3.0})), (None, None)]
    frame = spark.createDataFrame(rows, ["unit.price `x`", "features"]).coalesce(1)
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    table = read_table(frame.withColumn("at", sql.timestamp_seconds(sql.lit(0))))
    spark.conf.set("spark.sql.session.timeZone", "UTC")
    price, features, at = table.iloc[0]
    assert (price, list(features), at.hour) == (19.99, [0, 3], 9)
    assert table.isna().sum().tolist() == [1, 1, 0]


def test_an_empty_frame_is_inconclusive(spread):
    assert compare(shop(500, 0), spread(shop(ROWS, 1), "b").where("price < 0")).status == "inconclusive"


def test_rows_that_change_between_two_passes_are_an_error(spread, tmp_path):
    frame = spread(shop(ROWS, 1), "b", ends=(0, ROWS)).where("gift")
    large = open_table(frame, Settings())
    large.chunks.frame = frame.where("items > 0")
    with pytest.raises(InputError, match="changed while it was being read"):
        large.chunks.fold(lambda chunk, _: len(chunk), np.add)


def test_a_failed_job_is_one_line_without_data(spark):
    frame = spark.range(10, numPartitions=1).select(sql.concat(sql.lit("secret"), "id").cast("int").alias("n"))
    with pytest.raises(InputError, match="CAST_INVALID_INPUT") as raised:
        read_table(frame)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(("zone", "hour"), [("GMT+08:00", 8), ("UTC-3", 21), ("+0530", 5), ("Z", 0), ("PST", 16)])
def test_zones_as_java_writes_them_and_nested_values(spark, zone, hour):
    before = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", zone)
    try:
        frame = read_table(spark.sql("SELECT timestamp_seconds(0) at, named_struct('at', timestamp_seconds(0)) visit"))
    finally:
        spark.conf.set("spark.sql.session.timeZone", before)
    assert frame["at"][0].hour == hour
    assert frame["visit"].struct.field("at")[0] == frame["at"][0]


def test_csv_as_spark_writes_it(spark, tmp_path):
    notes = ['say "hi", twice', '15"', "C:\\dir", "C:\\a, b\\"]
    spark.sql("SELECT explode(:notes) note, 1 n", {"notes": notes}).write.csv(str(tmp_path / "out"), header=True)
    assert list(read_table(tmp_path / "out")["note"]) == notes


def test_executors_test_the_form_and_the_words_of_text(spread):
    rng = np.random.default_rng(0)
    reference, batch = (tickets(ROWS, rng, first_id=first).assign(price=1.0) for first in (10**6, 2 * 10**6))
    batch = plant(plant(batch, "body", 0.03, batch.body.str.replace("box", "app")), "ref", 0.002, "", seed=1)
    result = compare(spread(reference, "a"), spread(batch, "b"), rule="plain", volume=False)
    assert {(finding.columns, finding.kind) for finding in result.findings} == {
        (("body",), "words"),
        (("ref",), "form"),
    }
    assert result.batch_rows_used == ROWS
