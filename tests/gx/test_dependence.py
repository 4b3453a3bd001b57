"""The expectations about dependence, in real Great Expectations."""

import numpy as np
import pandas as pd
import pytest
from great_expectations.expectations.row_conditions import Column

from kmedrift.gx import (
    ExpectColumnDependenceToMatchReference,
    ExpectColumnsToBeIndependent,
    ExpectTableToMatchReference,
)
from tests.support.tables import shop

PAIR = {"x": ["distance"], "y": ["air_time"]}


def test_only_a_changed_dependence_fails_and_alerts(project, frames, reference):
    expectation = ExpectColumnDependenceToMatchReference(**PAIR, reference=reference, batch_key={"$PARAMETER": "key"})
    checkpoint, clean = project.checkpoint(expectation), frames["clean"]
    batches = {
        "kilometres": clean.assign(distance=clean["distance"] * 1.609),
        "shuffled": clean.assign(air_time=clean["air_time"].to_numpy()[::-1]),
    }
    assert [checkpoint.run({"dataframe": rows}, {"key": key}).success for key, rows in batches.items()] == [True, False]
    name = "suite.frames.flights.dependence.distance~air_time"
    assert project.stored("monitor, test, status") == [(name, "dependence", "drift"), (name, "dependence", "ok")]
    [message] = project.webhook.messages
    assert "air_time against distance" in message["message"]


def test_on_sql_with_a_row_condition(warehouse, frames):
    batch = warehouse.add_table_asset("loads", "loads").add_batch_definition_whole_table("all").get_batch()
    reference = {"url": "${WAREHOUSE_URL}", "table": "reference"}
    whole, short = (
        batch.validate(ExpectColumnDependenceToMatchReference(**PAIR, reference=reference, row_condition=condition))
        for condition in (None, Column("distance") < 300)
    )
    assert (whole.success, whole.result["details"]["batch_rows"]) == (True, 3000)
    assert short.result["observed_value"] == "drift"  # over so short a range, distance says little


def test_every_kind_is_stored_and_reads_well_in_data_docs(project):
    before = shop(400, 0).assign(id=range(400), at=pd.date_range("2024-01-01", periods=400, freq="min"))
    before = before.rename(columns={"weight": "<i>weight</i>"})
    reference = project.folder / "before.parquet"
    before.to_parquet(reference)
    pair = {"x": "price", "y": "<i>weight</i>"}
    checkpoint = project.checkpoint(
        ExpectColumnDependenceToMatchReference(**pair, reference=reference, max_change=0),
        ExpectColumnDependenceToMatchReference(key="id", columns=["price"], reference=reference),
        ExpectColumnDependenceToMatchReference(time_column="at", columns=["items"], reference=reference),
        ExpectColumnsToBeIndependent(**pair, min_effect=0.3),
        ExpectColumnsToBeIndependent(time_column="at", columns=["price"]),
        ExpectColumnsToBeIndependent(x="price", y="items", group="city"),
        docs=True,
    )
    checkpoint.run({"dataframe": before.assign(items=np.arange(400) // 50)})
    assert project.stored("test, status") == [
        ("dependence", "ok"),
        ("hsic", "inconclusive"),
        ("hsic", "ok"),
        ("paired", "drift"),
        ("time", "drift"),
        ("time", "ok"),
    ]
    page = project.text_of("data_docs/**/validations/**/*.html")
    for words in ("as in the reference", "up to a change of", "without repeating it", "HSIC of at least", "stale"):
        assert words in page
    assert not [text for text in ("<i>weight", "$max_change") if text in page]


@pytest.mark.parametrize(
    ("kind", "cause"),
    [(ExpectColumnsToBeIndependent, "needs x and y"), (ExpectTableToMatchReference, "tests dependence")],
)
def test_a_monitor_file_needs_the_expectation_of_its_kind(project, frames, reference, kind, cause):
    file = project.folder / "tied.yaml"
    test = "{kind: dependence, x: distance, y: air_time}"
    file.write_text(f"name: tied\ntest: {test}\nreference: {{kind: fixed, source: {reference}}}\n")
    assert project.validate(frames["clean"], ExpectColumnDependenceToMatchReference(monitor=file)).success
    assert cause in project.validate(frames["clean"], kind(monitor=file)).exception_info["exception_message"]
