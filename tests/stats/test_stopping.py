import numpy as np
import pytest

import kmedrift
from kmedrift.stats.fusion import Fused
from kmedrift.stats.stopping import stopping_early
from tests.support.tables import shop


def of(statistics):
    return lambda count: Fused.of(statistics[None, : count + 1])


@pytest.mark.slow
def test_the_pvalue_keeps_every_level_and_most_tests_end_early():
    tests = [stopping_early(of(each), 999, 0.01) for each in np.random.default_rng(0).normal(size=(3000, 1000))]
    pvalues = np.array([each.pvalue for each in tests])
    for level in 0.01, 0.05, 0.1, 0.2, 0.21, 0.5:
        assert 0.8 * level < np.mean(pvalues <= level) < level + 2.5 * np.sqrt(level * (1 - level) / len(tests))
    assert np.mean([len(each.statistics) == 100 for each in tests]) == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize("alpha", [0.01, 0.05, 0.3])
def test_a_test_that_only_just_rejects_runs_to_its_end(alpha):
    for null in np.random.default_rng(0).normal(size=(300, 999)):
        statistics = np.append(np.sort(null)[round(1000 * (1 - alpha))] - 1e-3, null)
        assert len(stopping_early(of(statistics), 999, alpha).statistics) == 1000


def test_drift_has_the_figures_of_all_permutations(monkeypatch):
    reference, batch = shop(500, 0), shop(500, 1).assign(price=lambda frame: frame["price"] * 1.2)
    result = kmedrift.compare(reference, batch)
    monkeypatch.setattr("kmedrift.stats.stopping.FIRST_LOOK", 999)
    whole = kmedrift.compare(reference, batch)
    assert result.status == "drift"
    assert (result.pvalue, result.statistic, result.findings) == (whole.pvalue, whole.statistic, whole.findings)
