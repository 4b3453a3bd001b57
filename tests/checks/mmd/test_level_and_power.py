"""Quick seeded versions of the studies in benchmarks/."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from kmedrift import compare, kernels, mmd_test
from testbed.null_cases import CASES, customers, false_alarms
from testbed.problems import RARE, TUNING


@pytest.mark.slow
def test_false_alarms_stay_at_the_level():
    quick = [name for name, (_, *rows, _) in CASES.items() if sum(rows) < 10_000]
    draws = {name: false_alarms(name, 40, n_resamples=99) for name in quick}
    for name, pvalues in draws.items():
        assert (pvalues.test <= 0.05).sum() <= stats.binom.ppf(0.999, 40, 0.05), name
    pooled = pd.concat(draws.values())
    assert (pooled.test <= 0.05).sum() <= stats.binom.ppf(0.995, len(pooled), 0.05)
    assert (pooled.findings >= pooled.test).all()
    assert 0.45 < pooled.test.mean() < 0.56  # nor are they kept down by p-values that are too large


@pytest.mark.slow
def test_clustered_rows_need_their_group():
    rng = np.random.default_rng(0)
    reference, batch = customers(2000, rng), customers(2000, rng)
    assert compare(reference, batch, exclude=["customer"]).status == "drift"
    assert compare(reference, batch, group="customer").status == "ok"
    assert compare(reference, batch.assign(age=batch.age + 6), group="customer").findings[0].columns == ("age",)


@pytest.mark.parametrize("name", [name for name in TUNING if "wide" not in name and "category" not in name])
@pytest.mark.slow
def test_planted_faults_are_found(name):
    reference, batch = TUNING[name](4000, np.random.default_rng(0))
    assert compare(reference, batch, n_resamples=199).status == "drift"


@pytest.mark.slow
def test_a_fault_in_one_row_of_2000():
    reference, batch = RARE["sensors: one sticks"](100_000, np.random.default_rng(0))
    result = compare(reference, batch)
    assert result.findings[0].description.startswith("s7: the value 10:")
    assert (result.reference_rows_used, result.batch_rows_used) == (100_000, 100_000)


def test_the_effect_size_is_the_mmd_under_the_recorded_bandwidth():
    rng = np.random.default_rng(0)
    before, after = rng.normal(size=3000), rng.normal(0.5, 1, size=3000)
    result = compare(before, after)
    exact = mmd_test(before, after, kernel=kernels.Gaussian(result.kernels[0].bandwidth), n_resamples=1)
    assert result.effect_size == pytest.approx(np.sqrt(exact.statistic), rel=0.03)


@pytest.mark.slow
def test_the_interval_covers_the_true_effect():
    rng = np.random.default_rng(0)
    truth = np.sqrt(2 * 0.1**2)  # under the delta kernel, when one level of two gains 10 points
    covered = 0
    for _ in range(100):
        before, after = (pd.DataFrame({"k": np.where(rng.random(1000) < p, "a", "b")}) for p in (0.3, 0.4))
        low, high = compare(before, after, n_resamples=99).effect_interval
        covered += low <= truth <= high
    assert 89 <= covered < 100


def test_the_seed_reproduces_the_result():
    reference, batch = TUNING["orders: price up 3%"](300, np.random.default_rng(0))
    result = compare(reference, batch, rng=None)
    assert compare(reference, batch, rng=result.seed) == result
    assert type(result).from_dict(result.to_dict()) == result
