"""Each row of docs/limits.md. A limit is refused before the work begins: here, that work would raise."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kmedrift
from kmedrift import KmedriftError, compare, kernels
from kmedrift.features.sketch import FeatureMap
from kmedrift.monitor import Monitor, evaluate
from kmedrift.monitor.backtest import backtest
from kmedrift.sources import SqlSource
from tests.support.tables import shop

pytestmark = pytest.mark.slow

GAUSSIAN = kernels.Gaussian(1.0)


def twice(table, **options):
    return compare(table, table, **options)


def text_file(name, text):
    Path(name).write_text(text)
    return name


def hsic(x, y):
    sides = {side: [f"{side}{at}" for at in range(count)] for side, count in {"x": x, "y": y}.items()}
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(50, x + y)), columns=[*sides["x"], *sides["y"]])
    return evaluate(Monitor(name="m", test={"kind": "hsic", **sides}), table)


def wide_query():
    import sqlalchemy as sa

    columns = ", ".join(f"1 AS c{at}" for at in range(10_001))
    return SqlSource(sa.create_engine("duckdb:///:memory:"), query=f"SELECT {columns}")


YEARS = pd.DataFrame({"at": pd.to_datetime(["1990-01-01", "2024-01-01"] * 50), "x": np.arange(100.0)})
WIDE = pd.DataFrame({name: list(np.ones((20, 4097))) for name in "uv"})
HEADER = ",".join(f"c{at}" for at in range(10_001))
OTHERS = [f"x{at}" for at in range(1, 502)]
BEYOND = {
    "columns of a frame": ("10,000", lambda: twice(np.zeros((5, 10_001)))),
    "columns of a file": ("10,000", lambda: twice(text_file("t.csv", f"{HEADER}\n{HEADER}\nnot read"))),
    "columns of a query": ("10,000", lambda: twice(wide_query())),
    "vector width": ("8,192", lambda: twice(pd.DataFrame({"v": list(np.ones((20, 8193)))}))),
    "a CSV cell": ("16 MB", lambda: twice(text_file("t.csv", f"a,b\n1,2\n1,{'x' * 35_000_000}\n"))),
    "a JSON cell": ("16 MB", lambda: twice(text_file("t.jsonl", json.dumps({"a": "x" * 35_000_000})))),
    "segments": ("250", lambda: twice(shop(2510, 0).assign(shop=np.arange(2510) % 251), segments=["shop"])),
    "permutations": ("99,999", lambda: twice("absent.csv", n_resamples=100_000)),
    "rows for MMD": ("200,000", lambda: kmedrift.mmd_test(np.zeros(200_000), np.ones(2), kernel=GAUSSIAN)),
    "width to learn from": ("8,192", lambda: kmedrift.locations_test(*[WIDE] * 2)),
    "block size": ("1,024", lambda: kmedrift.mmd_test([], [], estimator="block", block_size=1025)),
    "locations": ("50", lambda: kmedrift.locations_test([], [], count=51)),
    "units": ("512", lambda: kmedrift.deep_kernel_test([], [], hidden=[513])),
    "steps": ("100,000", lambda: kmedrift.deep_kernel_test([], [], steps=100_001)),
    "pairs to match": ("500", lambda: twice(np.eye(502), test={"kind": "dependence", "x": "x0", "y": OTHERS})),
    "rows for HSIC": (
        "50,000",
        lambda: kmedrift.hsic_test(np.zeros(50_001), np.zeros(50_001), kernel_x=GAUSSIAN, kernel_y=GAUSSIAN),
    ),
    "rows for herding": ("200,000", lambda: kmedrift.herd(np.zeros(200_001), 5)),
    "rows to herd": ("10,000", lambda: kmedrift.herd(np.zeros(20_000), 10_001)),
    "columns for independence": ("2,000", lambda: hsic(2001, 1)),
    "pairs for independence": ("10,000", lambda: hsic(101, 100)),
    "batches": ("400", lambda: Monitor(name="m", reference={"kind": "rolling", "batches": 401})),
    "name": ("500", lambda: Monitor(name="m" * 501)),
    "periods of a backtest": ("10,000", lambda: backtest(Monitor(name="m", time_column="at", period="1D"), YEARS)),
}


@pytest.mark.parametrize(("limit", "attempt"), BEYOND.values(), ids=BEYOND)
def test_input_beyond_a_limit_is_refused_before_it_is_tested(limit, attempt, tmp_path, monkeypatch):
    assert f"| {limit} |" in (Path(__file__).parents[2] / "docs/limits.md").read_text()
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(FeatureMap, "fit")
    with pytest.raises(KmedriftError, match=limit) as raised:
        attempt()
    assert "\n" not in str(raised.value)


def test_chosen_columns_of_a_file_that_has_too_many(tmp_path):
    (tmp_path / "t.csv").write_text(HEADER + "".join("\n" + ",".join([str(row % 3)] * 10_001) for row in range(30)))
    assert twice(tmp_path / "t.csv", columns=["c7"]).status == "ok"


def test_a_cell_of_ten_megabytes(tmp_path):
    shop(200, 0).assign(note=["x" * 10_000_000, *["y"] * 199]).to_csv(tmp_path / "t.csv", index=False)
    assert twice(tmp_path / "t.csv").batch_rows_used == 200


def test_two_thousand_columns():
    reference, batch = np.random.default_rng(0).normal(size=(2, 300, 2000))
    batch[:, 1234] += 0.8
    assert [finding.columns for finding in compare(reference, batch, n_resamples=199).findings] == [("x1234",)]


def test_a_million_levels():
    rng, labels = np.random.default_rng(0), np.char.add("sku-", np.arange(10**6).astype(str))

    def products():
        codes = rng.permutation(np.append(np.arange(10**6), rng.integers(10**6, size=500_000)))
        return pd.DataFrame({"product": pd.Categorical.from_codes(codes, labels)})

    reference, batch = products(), products()
    assert compare(reference, batch).status == "ok"
    batch.loc[:1500, "product"] = "sku-5"
    assert "product: one level: " in compare(reference, batch).reason
