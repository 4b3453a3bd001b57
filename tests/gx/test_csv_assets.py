"""A CSV asset against a CSV reference: two parsers must not look like drift."""

import pytest
from great_expectations.expectations.row_conditions import Column

from kmedrift.gx import ExpectTableToMatchReference
from tests.support.csv_files import CELLS, LOST_BY_PANDAS, write_csv


def details(project, *, cells=CELLS, where="folder", condition=None, **options):
    reference = write_csv(project.folder / "reference.csv", 0, cells)
    sources = project.context.data_sources
    if where == "folder":
        asset = sources.add_pandas_filesystem("files", base_directory=project.folder).add_csv_asset("loads", **options)
        batch = asset.add_batch_definition_path("load", "batch.csv").get_batch()
    else:
        batch = sources.pandas_default.read_csv(project.folder / "batch.csv", **options)
    return batch.validate(ExpectTableToMatchReference(reference=reference, row_condition=condition)).result["details"]


@pytest.mark.parametrize(("where", "options"), [("folder", {}), ("file", {}), ("folder", {"sep": "^"})])
def test_the_same_cells_do_not_drift(project, where, options):
    cells = CELLS | LOST_BY_PANDAS
    write_csv(project.folder / "batch.csv", 1, cells, **options)
    result = details(project, cells=cells, where=where, **options)
    assert result["status"] == "ok", result["reason"]


def test_a_change_in_digits_that_pandas_loses_is_drift(project):
    write_csv(project.folder / "batch.csv", 1, CELLS | {"card": LOST_BY_PANDAS["card"][:1]})
    assert [each["columns"] for each in details(project, cells=CELLS | LOST_BY_PANDAS)["findings"]] == [["card"]]


@pytest.mark.parametrize("options", [{"nrows": 300}, {"condition": Column("size") > 0}])
def test_a_batch_that_only_gx_can_cut_is_tested_as_gx_read_it(project, options):
    write_csv(project.folder / "batch.csv", 1)
    result = details(project, **options)
    assert (result["status"], result["batch_rows"]) == ("ok", options.get("nrows", 400)), result["reason"]


def test_a_row_condition_limits_the_file(project):
    write_csv(project.folder / "batch.csv", 1)
    assert 100 < details(project, condition=Column("size") == 1)["batch_rows"] < 170


def test_a_file_that_gx_accepts_is_not_refused(project):
    with write_csv(project.folder / "batch.csv", 1).open("a") as file:
        file.write("DE,some\n")
    assert details(project)["batch_rows"] == 401
