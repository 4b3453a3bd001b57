"""Random mixtures of awkward columns: every one gives a strict-JSON verdict, without a warning from NumPy."""

import json

import numpy as np
import pandas as pd
import pytest

from kmedrift import InputError, compare

COLUMNS = [
    lambda n, rng: rng.normal(size=n),
    lambda n, rng: rng.standard_cauchy(n) * 10.0 ** rng.integers(-40, 40),
    lambda n, rng: rng.lognormal(0, 30, n),
    lambda n, rng: rng.integers(rng.integers(1, 30), size=n),
    lambda n, rng: rng.integers(-(2**63), 2**63 - 1, n),
    lambda n, rng: rng.choice([0, 1e-300, np.inf, -np.inf, 1.7e308, -1.7e308, np.nan], n),
    lambda n, rng: rng.choice([np.inf, -np.inf], n),
    lambda n, rng: rng.normal(size=n).astype("float16"),
    lambda n, rng: (rng.random(n) < 0.02) * rng.exponential(size=n),
    lambda n, rng: np.full(n, rng.choice([0, 1, np.nan])),
    lambda n, rng: rng.random(n) < rng.random(),
    lambda n, rng: rng.choice(["", " ", "a", "1", "nan", "é"], n),
    lambda n, rng: rng.zipf(1.5, n).astype(str),
    lambda n, rng: list(rng.normal(size=(n, 3)) * rng.choice([0, 1e-25, 1, 1e25])),
    lambda n, rng: list(rng.choice([0.0, 1.0, np.nan], (n, 1))),
    lambda n, rng: list(rng.normal(size=(n, 2)) @ np.ones((2, 30))),
    lambda n, rng: pd.to_datetime(rng.integers(10**9, size=n), unit="s"),
]


def odd_table(kinds, rng):
    rows = int(rng.choice([5, 12, 70, 400, 1500]))
    columns = {}
    for position, kind in enumerate(kinds):
        values = pd.Series(COLUMNS[kind if rng.random() < 0.9 else rng.integers(len(COLUMNS))](rows, rng))
        share = rng.choice([0, 0, 0, 0.1, 0.9, 1])
        columns[f"c{position}"] = values.mask(rng.random(rows) < share) if share else values
    return pd.DataFrame(columns).assign(twin=columns["c0"])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(120))
@pytest.mark.slow
def test_any_table_gets_a_verdict(seed):
    rng = np.random.default_rng(seed)
    kinds = rng.integers(len(COLUMNS), size=rng.integers(1, 8))
    try:
        result = compare(odd_table(kinds, rng), odd_table(kinds, rng), n_resamples=99)
    except InputError as error:
        assert "no column to test" in str(error)  # noqa: PT017
        return
    json.dumps(result.to_dict(), allow_nan=False)
    assert result.status != "ok" or result.pvalue > result.alpha
    assert result.status != "drift" or result.findings
