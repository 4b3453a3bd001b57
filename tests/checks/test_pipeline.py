"""The steps that every test shares."""

import numpy as np
import pandas as pd
import pytest

import kmedrift
from kmedrift.checks.limits import Variation, unusualness
from kmedrift.checks.usual.rule import Limits
from kmedrift.settings import Settings
from tests.support.deciding import judge


@pytest.mark.parametrize("test", ["mmd", {"kind": "conditional", "given": "steady"}])
@pytest.mark.slow
def test_every_changed_column_is_counted_and_named(test):
    rng, names = np.random.default_rng(0), [f"x{at}" for at in range(130)]
    reference, batch = (pd.DataFrame(rng.normal(size=(400, 131)), columns=[*names, "steady"]) for _ in range(2))
    batch[names] += 1.5
    result = kmedrift.compare(reference, batch, test=test, n_resamples=199)
    assert result.reason.endswith("(and 129 more findings; 130 columns changed).")
    *told, rest = result.findings
    assert (len(told), rest.kind) == (49, "more")
    assert sorted([*(finding.columns[0] for finding in told), *rest.columns]) == sorted(names)
    assert all(name in rest.description for name in rest.columns)


def test_the_limit_of_the_usual_follows_its_formula():
    limits = Limits(swing=0.1, own=2, family=0, widening=5, one_bad_period_from=14)

    def ratios(periods, **options):
        return unusualness(
            Variation(np.array([6.0, 6.0]), np.array([periods, np.zeros(len(periods))]), limits, **options)
        )

    assert ratios([1] * 6 + [3], floor=2) == pytest.approx([6 / (2 * 2 * 3), 6 / 2])
    assert ratios([1] * 21 + [3], floor=2)[0] == pytest.approx(6 / (2 * 1.25 * 1))  # one bad period is set aside
    assert ratios([1] * 7, floor=2, spans=[slice(2)]) == pytest.approx([3])
    assert unusualness(Variation.of_effects(0.99, [0.7] * 7, ceiling=1)) > 1  # though twice 0.7 is out of reach


def test_a_repeated_key_is_drift_while_a_monitor_warms_up_and_with_too_few_rows():
    batch = pd.DataFrame({"id": [1, 1, 2], "x": [0.5, 1.5, 2.5]})
    for reference in batch.assign(id=[3, 4, 5]), None:
        result = judge(reference, batch, Settings(unique_key=["id"]))
        assert (result.status, [finding.kind for finding in result.findings]) == ("drift", ["repeated keys"])


def test_one_period_is_one_period():
    frame = pd.DataFrame(
        {"x": np.random.default_rng(0).normal(size=100), "at": pd.date_range("2024", periods=100, freq="1728s")}
    )
    assert "has 1 period, and" in kmedrift.compare(frame[:50], frame[50:], time_column="at", period="1D").reason
