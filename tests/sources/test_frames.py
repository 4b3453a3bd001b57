import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from kmedrift import InputError
from kmedrift.sources import read_table

COLUMNS = {"n": [2**53 + 1, None], "x": [0.5, 1.5], "label": ["a", "b"]}


def test_a_pandas_frame_is_not_copied():
    frame = pd.DataFrame(COLUMNS)
    assert read_table(frame) is frame
    assert list(read_table(frame, ["label", "absent"])) == ["label"]


@pytest.mark.parametrize("make", [pa.table, pa.record_batch, pl.DataFrame, pl.LazyFrame])
def test_arrow_and_polars(make):
    frame = read_table(make(COLUMNS), ["n", "label"])
    assert list(frame) == ["n", "label"]
    assert (frame["n"][0], frame["n"].isna()[1], list(frame["label"])) == (2**53 + 1, True, ["a", "b"])


def test_polars_categories():
    frame = pl.DataFrame({"label": ["b", None, "a"]}, schema={"label": pl.Categorical})
    assert list(read_table(frame)["label"].dropna()) == ["b", "a"]


def test_arrays_get_column_names_and_are_not_copied():
    array = np.arange(6.0).reshape(3, 2)
    assert list(read_table(array)) == ["x0", "x1"]
    assert np.shares_memory(read_table(array)["x1"].to_numpy(), array)
    assert read_table(array[:, 1]).to_dict("list") == {"x0": [1, 3, 5]}
    assert read_table([[1, "a"], [2, "b"]]).to_dict("list") == {"x0": [1, 2], "x1": ["a", "b"]}


@pytest.mark.parametrize("source", [None, 3, np.zeros((2, 2, 2)), {"a": [1], "b": [1, 2]}])
def test_what_is_no_table_is_an_error(source):
    with pytest.raises(InputError):
        read_table(source)


def test_the_flights_are_whole(flights):
    assert flights.shape == (336_776, 19)
    assert (flights["tailnum"].isna().sum(), flights["dep_time"].isna().sum()) == (2512, 8255)
    assert str(flights["time_hour"].dt.tz) == "UTC"
