"""The expectations and the action, in real Great Expectations."""

import copy
import json
import subprocess
import sys
import uuid
from datetime import date
from pathlib import Path

import great_expectations as gx
import pandas as pd
import pytest
from great_expectations.core import RunIdentifier
from great_expectations.expectations.row_conditions import Column

from kmedrift import ConfigurationError
from kmedrift.gx import (
    ExpectColumnDependenceToMatchReference,
    ExpectColumnsToBeIndependent,
    ExpectColumnToMatchReference,
    ExpectTableToMatchReference,
    RecordDriftAction,
)
from kmedrift.kernels import Gaussian
from tests.gx.conftest import COLUMNS
from tests.support.webhook import SECRET


def validations(result):
    [suite_result] = result.run_results.values()
    return suite_result.results


@pytest.mark.parametrize("result_format", ["BOOLEAN_ONLY", "COMPLETE"])
def test_a_checkpoint_passes_a_clean_batch_and_stores_and_alerts_on_a_fault(project, frames, reference, result_format):
    expectation = ExpectTableToMatchReference(monitor="flights", reference=reference, batch_key={"$PARAMETER": "key"})
    checkpoint = project.checkpoint(expectation, result_format=result_format)
    passed = [checkpoint.run({"dataframe": frames[key]}, {"key": key}).success for key in ("clean", "faulty", "faulty")]
    assert passed == [True, False, False]
    assert project.stored("monitor, batch_key, status, pvalue < 0.01") == [
        ("flights", "clean", "ok", False),
        ("flights", "faulty", "drift", True),
    ]
    [message] = project.webhook.messages
    assert "Drift in distance" in message["message"]
    assert SECRET not in project.text_of("*.json")


def test_a_saved_suite_runs_the_tests_that_it_names(project, frames, reference):
    by_distance = {"kind": "kernel", "kernel": Gaussian(50).on("distance").to_dict()}
    project.checkpoint(
        ExpectTableToMatchReference(reference=reference, columns=COLUMNS, test=by_distance),
        ExpectColumnToMatchReference(reference=reference, column="distance", test="classifier"),
    )
    saved = gx.get_context(mode="file", project_root_dir=project.folder).checkpoints.get("checkpoint")
    assert not saved.run({"dataframe": frames["clean"].eval("distance = distance * 1.609")}).success
    assert project.stored("test, status") == [("classifier", "drift"), ("kernel", "drift")]


def test_an_expectation_alone_explains_itself_and_writes_nothing(project, frames, reference, monkeypatch):
    monkeypatch.chdir(project.folder)
    validation = project.validate(frames["faulty"], ExpectTableToMatchReference(reference=reference))
    assert (validation.success, validation.result["observed_value"]) == (False, "drift")
    assert validation.result["details"]["findings"][0]["columns"][0] == "distance"
    json.dumps(validation.to_json_dict(), allow_nan=False)
    assert not list(project.folder.glob("*.db"))


def test_unnamed_expectations_get_a_monitor_each_and_the_run_s_name_as_their_key(project, frames, reference):
    checkpoint = project.checkpoint(
        ExpectColumnToMatchReference(column="origin", reference=reference),
        ExpectColumnToMatchReference(column="dep_delay", reference=reference, severity="warning"),
        ExpectColumnsToBeIndependent(x=["distance"], y=["air_time"], max_effect=1),
        gx.expectations.ExpectColumnValuesToNotBeNull(column="carrier"),
    )
    late = frames["clean"].assign(dep_delay=lambda frame: frame["dep_delay"] + 20)
    for _ in range(2):
        result = checkpoint.run({"dataframe": late}, run_id=RunIdentifier(run_name="load-7"))
    assert project.stored("monitor, batch_key, status") == [
        ("suite.frames.flights.dep_delay", "load-7", "drift"),
        ("suite.frames.flights.distance~air_time", "load-7", "ok"),
        ("suite.frames.flights.origin", "load-7", "ok"),
    ]
    assert [message["severity"] for message in project.webhook.messages] == ["warning"]
    assert next(iter(result.run_results.values())).get_max_severity_failure() == "warning"


def test_two_expectations_cannot_overwrite_each_other_s_results(project, frames, reference):
    columns = [ExpectColumnToMatchReference(monitor="one", column=name, reference=reference) for name in COLUMNS[:2]]
    with pytest.raises(ConfigurationError, match="share the monitor 'one'"):
        project.checkpoint(*columns).run({"dataframe": frames["clean"]})


def test_independence(project, frames):
    flights = frames["clean"].assign(shuffled=frames["clean"]["air_time"].sample(frac=1, random_state=0).to_numpy())
    assert project.validate(flights, ExpectColumnsToBeIndependent(x="distance", y="shuffled")).success
    assert not project.validate(flights, ExpectColumnsToBeIndependent(x="distance", y="air_time")).success


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"reference": "absent.parquet"}, "no such file"), ({"columns": ["distnce"]}, "distnce"), ({"alpha": 2}, "alpha")],
)
def test_an_error_is_not_drift(project, frames, reference, arguments, cause):
    expectation = ExpectTableToMatchReference(**{"reference": reference, "monitor": "flights", **arguments})
    result = project.checkpoint(expectation).run({"dataframe": frames["clean"]})
    [validation] = validations(result)
    assert (result.success, validation.result["observed_value"]) == (False, "error")
    assert cause in validation.exception_info["exception_message"]
    assert project.stored("monitor, status") == [("flights", "error")]


def test_an_empty_batch_does_not_pass(project, frames, reference):
    validation = project.validate(frames["empty"], ExpectTableToMatchReference(reference=reference))
    assert (validation.success, validation.result["observed_value"]) == (False, "inconclusive")


def test_a_failed_delivery_does_not_stop_the_checkpoint(project, frames, reference, caplog):
    project.webhook.status = 500
    project.checkpoint(ExpectTableToMatchReference(reference=reference)).run({"dataframe": frames["faulty"]})
    assert project.stored("status") == [("drift",)]
    assert "could not alert" in caplog.text


def test_a_row_condition_on_a_frame(project, frames, reference):
    expectation = ExpectTableToMatchReference(reference=reference, row_condition=Column("origin") == "JFK")
    details = project.validate(frames["clean"], expectation).result["details"]
    assert (details["batch_rows"], details["status"]) == ((frames["clean"]["origin"] == "JFK").sum(), "drift")


IN_WAREHOUSE = {"reference": {"url": "${WAREHOUSE_URL}", "table": "reference"}, "columns": COLUMNS}


def test_daily_sql_batches_are_known_by_their_date(project, warehouse):
    daily = warehouse.add_table_asset("loads", "loads").add_batch_definition_daily("daily", "loaded")
    checkpoint = project.checkpoint(ExpectTableToMatchReference(**IN_WAREHOUSE), data=daily)
    assert [checkpoint.run({"year": 2024, "month": 3, "day": day}).success for day in (1, 2)] == [True, False]
    assert project.stored("batch_key, batch_rows") == [("2024-03-01", 1500), ("2024-03-02", 1500)]


def test_a_row_condition_on_a_sql_query(warehouse, frames):
    asset = warehouse.add_query_asset("first", "SELECT * FROM loads WHERE loaded < '2024-03-02'")
    expectation = ExpectTableToMatchReference(**IN_WAREHOUSE, row_condition=Column("distance") < 1000)
    details = asset.add_batch_definition_whole_table("all").get_batch().validate(expectation).result["details"]
    assert (details["batch_rows"], details["status"]) == ((frames["clean"]["distance"] < 1000).sum(), "drift")


def test_a_monitor_file_with_a_rolling_reference_learns_but_leaves_no_rows_with_gx(project, flights):
    file = project.folder / "flights.yaml"
    file.write_text("name: flights\nstore: store.db\ncolumns: [distance, carrier]\n")
    checkpoint = project.checkpoint(ExpectTableToMatchReference(monitor=file, batch_time={"$PARAMETER": "day"}))
    march = flights[flights["month"] == 3]
    for day in range(1, 12):
        batch = march[march["day"] == day].assign(distance=lambda frame, day=day: frame["distance"] * (1 + (day == 11)))
        result = checkpoint.run({"dataframe": batch}, {"day": date(2013, 3, day).isoformat()})
        assert result.success == (day < 11)
    assert project.stored("batch_key, status")[-2:] == [("2013-03-10", "ok"), ("2013-03-11", "drift")]
    assert len(project.text_of("validations/**/*.json")) < 11 * 6000


def test_an_expectation_with_a_store_needs_a_key(project, frames):
    validation = project.validate(frames["clean"], ExpectTableToMatchReference(store=project.store))
    assert "needs a batch_key" in validation.exception_info["exception_message"]


@pytest.mark.parametrize(
    "reference",
    [
        {"url": f"postgresql://me:{SECRET}@127.0.0.1/db", "table": "t"},
        {"url": f"postgresql://me@127.0.0.1/db?password={SECRET}", "table": "t"},
        {"path": "s3://lake/t.parquet", "storage_options": {"secret": SECRET}},
    ],
)
def test_a_password_cannot_be_saved_in_a_suite(reference):
    for url in ("postgresql://me:${PASSWORD}@127.0.0.1/db", "postgresql:///db?password=${PASSWORD}", "${URL}"):
        ExpectTableToMatchReference(reference={"url": url, "table": "t"})
    with pytest.raises(ValueError, match="write its password as") as raised:
        ExpectTableToMatchReference(reference=reference)
    assert SECRET not in str(raised.value)


def test_data_docs_say_what_changed_and_keep_markup_as_text(project):
    name, level = "<i>${size}</i>", f"<script>{uuid.uuid4().hex[:6]}$x</script>"
    pd.DataFrame({name: ["a", "b"] * 100, "n": 1}).to_parquet(project.folder / "reference.parquet")
    reference = project.folder / "reference.parquet"
    checkpoint = project.checkpoint(
        ExpectTableToMatchReference(reference=reference, columns=[name], alpha=0.05, row_condition=Column("n") > 0),
        ExpectColumnToMatchReference(column="n", reference="<b>absent</b>.csv"),
        ExpectColumnsToBeIndependent(x=[name], y=["n"], max_effect=0.1),
        docs=True,
    )
    checkpoint.run({"dataframe": pd.DataFrame({name: ["a", level] * 100, "n": [1, 1, 2, 2] * 50})})
    page = project.text_of("data_docs/**/validations/**/*.html")
    for words in ("must match the reference", "must be independent of", "n &gt; 0", "What changed", "no such file"):
        assert words in page
    assert level.replace("<", "&lt;").replace(">", "&gt;") in page
    assert not [markup for markup in (level[:14], "<i>$", "<b>absent") if markup in page]
    assert "must be independent of" in project.text_of("data_docs/**/expectations/*.html")


def test_a_saved_checkpoint_runs_in_a_fresh_process_and_never_without_kmedrift(project, reference, samples):
    expectation = ExpectTableToMatchReference(
        reference=reference, alpha={"$PARAMETER": "alpha"}, row_condition=Column("distance") > 0, severity="info"
    )
    dependence = ExpectColumnDependenceToMatchReference(
        x=["distance"], y=["air_time"], reference=reference, max_change={"$PARAMETER": "change"}, min_effect=0
    )
    project.checkpoint(expectation, dependence)
    script = """
import sys, great_expectations as gx, pandas as pd

def run():
    checkpoint = gx.get_context(project_root_dir=sys.argv[1]).checkpoints.get("checkpoint")
    return checkpoint.run({"dataframe": pd.read_parquet(sys.argv[2])}, {"alpha": 0.02, "change": 0.5}).success

try:
    print(run())
except Exception as error:
    print(type(error).__name__)
import kmedrift.gx
print(run())
"""
    command = [sys.executable, "-c", script, project.folder, samples / "faulty.parquet"]
    assert subprocess.check_output(command, text=True).split() == ["ValidationActionRegistryRetrievalError", "False"]
    assert project.stored("test, status, alpha") == [("dependence", "ok", 0.01), ("mmd", "drift", 0.02)]
    assert [message["severity"] for message in project.webhook.messages] == ["info"]


def test_an_expectation_tests_given_context_and_against_a_model(project, frames, reference):
    test = {"kind": "conditional", "given": ["dest"]}
    given = ExpectColumnToMatchReference(column="distance", reference=reference, test=test)
    assert project.validate(frames["clean"].query("dest < 'M'"), given).success
    assert project.validate(frames["faulty"], given).meta["kmedrift_status"] == "drift"
    test = {"kind": "goodness_of_fit", "model": {"mean": [100], "covariance": [400]}}
    fit = project.validate(frames["clean"], ExpectColumnToMatchReference(column="air_time", test=test))
    assert fit.result["details"]["findings"][0]["kind"] == "misfit"


def test_a_suite_saved_by_the_first_release_loads_and_is_saved_unchanged():
    saved = json.loads(Path(__file__).with_name("suite_0_1_0.json").read_text())
    suite = gx.ExpectationSuite(**copy.deepcopy(saved))
    assert len(suite.expectations) == 4
    assert suite.to_json_dict()["expectations"] == saved["expectations"]


def test_the_column_expectation_takes_no_other_columns():
    with pytest.raises(ValueError, match="tests one column"):
        ExpectColumnToMatchReference(column="a", exclude=["b"])


def test_a_day_its_month_and_its_year_are_different_batches(project, warehouse):
    asset = warehouse.add_table_asset("loads", "loads")
    suite = project.context.suites.add(gx.ExpectationSuite("all", [ExpectTableToMatchReference(**IN_WAREHOUSE)]))
    for size, parts in {"daily": {"month": 3, "day": 1}, "monthly": {"month": 3}, "yearly": {}}.items():
        data = getattr(asset, f"add_batch_definition_{size}")(size, "loaded")
        definition = project.context.validation_definitions.add(
            gx.ValidationDefinition(name=size, data=data, suite=suite)
        )
        checkpoint = gx.Checkpoint(
            name=size, validation_definitions=[definition], actions=[RecordDriftAction(store=project.store)]
        )
        project.context.checkpoints.add(checkpoint).run({"year": 2024, **parts})
    assert project.stored("batch_key, batch_rows") == [("2024", 3000), ("2024-03", 3000), ("2024-03-01", 1500)]


def test_config_variables_reach_the_reference_the_store_and_the_channels(project, frames, samples, monkeypatch):
    variables = {"SAMPLES": str(samples), "STORE": project.store, "ALERT_URL": project.webhook.url}
    (project.folder / "gx/uncommitted/config_variables.yml").write_text(json.dumps(variables))
    monkeypatch.delenv("ALERT_URL")
    project.store = "${STORE}"
    checkpoint = project.checkpoint(ExpectTableToMatchReference(reference="${SAMPLES}/reference.parquet"))
    checkpoint.run({"dataframe": frames["faulty"]})
    project.store = variables["STORE"]
    assert (project.stored("status"), project.webhook.events) == ([("drift",)], ["opened"])
    assert SECRET not in project.text_of("*.json")


def test_the_action_refuses_a_future_batch_and_records_the_others(project, frames, reference):
    checkpoint = project.checkpoint(
        *(
            ExpectTableToMatchReference(monitor=name, reference=reference, columns=COLUMNS, batch_time=time)
            for name, time in {"mistyped": "2204-03-01", "right": "2024-03-01"}.items()
        )
    )
    with pytest.raises(ConfigurationError, match="mistyped: the batch's time, 2204-03-01, is in the future"):
        checkpoint.run({"dataframe": frames["clean"]})
    assert project.stored("monitor") == [("right",)]


def test_the_action_s_store_serves_a_monitor_file_before_the_environment_s(project, frames, reference, monkeypatch):
    monkeypatch.setenv("KMEDRIFT_STORE", str(project.folder / "other.db"))
    (file := project.folder / "m.yaml").write_text("name: m")
    checkpoint = project.checkpoint(ExpectTableToMatchReference(monitor=file, reference=reference, columns=COLUMNS))
    checkpoint.run({"dataframe": frames["clean"]})
    assert project.stored("monitor, status") == [("m", "ok")]
