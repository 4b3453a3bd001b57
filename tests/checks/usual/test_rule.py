"""The rule's arithmetic, on series whose answers are known."""

import numpy as np
import pytest
from scipy import stats

from kmedrift.checks.usual.assessing import Assessor
from kmedrift.checks.usual.panel import Panel
from kmedrift.checks.usual.rule import LIMITS, breaches, stabilised, usual_band
from kmedrift.reference.profiles.profile import Past, Profile
from tests.support.outcomes import day


def unusualness(values, noise):
    return np.abs(usual_band(values, np.broadcast_to(noise, values.shape), LIMITS).unusualness(values[:, -1]))


def breach(past, batch, rows=1000):
    counts = np.array([[*past, batch]], float)
    return breaches(counts, np.full(counts.shape, rows), np.zeros(1, int), LIMITS, np.array([1 / 7]), np.zeros(1))[0]


def test_a_steady_feature_has_the_limit_of_its_noise():
    band = usual_band(np.full((1, 23), 10.0), np.full((1, 23), 2.0), LIMITS)
    assert [band.expected[0], band.below[0], band.above[0]] == pytest.approx([10, 4.5 * 2 * 1.2, 4.5 * 2 * 1.2])


@pytest.mark.parametrize("periods", [7, 14, 56])
@pytest.mark.parametrize("between", [0, 5])
def test_chance_and_everyday_swings_stay_within_the_limits_and_a_jump_does_not(periods, between):
    spread = np.hypot(1, between)
    values = np.random.default_rng(periods).normal(0, spread, (20_000, periods + 1))
    assert np.mean(unusualness(values, 1.0) > 1) < (0.01 if periods == 7 else 0.002)
    values[:, -1] += 14 * spread
    assert np.mean(unusualness(values, 1.0) > 1) > 0.9


def test_one_bad_period_does_not_widen_the_limit():
    values = np.random.default_rng(0).normal(size=(500, 29))
    values[:, [3, -1]] = 30
    assert unusualness(values, 1.0).min() > 2


def test_a_share_has_the_same_noise_at_any_size():
    rng = np.random.default_rng(0)
    for share in 0.02, 0.3, 0.9:
        values, noise = stabilised(rng.binomial(2000, share, (1, 5000)), np.full(5000, 2000))
        assert values.std() == pytest.approx(noise.mean(), rel=0.05)


def test_a_breach_is_the_g_test_over_its_limit():
    table = [[6, 994], [0, 15_000]]  # the worst of the 16 periods is set aside
    g = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    assert breach([0] * 16, 6) == pytest.approx(np.sqrt(g) / (5 * (1 + 4 / 16**1.5)), rel=0.01)


def test_a_handful_of_new_rows_is_a_breach_in_a_batch_of_any_size():
    assert [breach([0] * 28, 8, rows) > 1 for rows in (50, 10**4, 10**9)] == [True] * 3
    assert breach([0] * 28, 8, [1000] * 28 + [10**8]) == breach([0] * 28, 8, 1000)
    assert breach([0] * 28, 2) == 0
    assert breach([0] * 27 + [500], 8) > 1  # after one bad day
    assert breach([0, 9] * 14, 8) == 0


def alarms(counts, factor, window, dated=True):
    def at(number, factor=1):
        return Past(Profile(round(counts[number] * factor)), day(number) if dated else None)

    assessor = Assessor({}, {}, 1.0, LIMITS)
    panels = (Panel([at(each) for each in range(now - window, now)], at(now, factor)) for now in range(56, len(counts)))
    return np.mean([bool(assessor.of_row_count(each).findings) for each in panels])


@pytest.mark.parametrize("window", [21, 56])
@pytest.mark.slow
def test_row_counts_follow_the_week_and_a_trend(window):
    rng, days = np.random.default_rng(0), np.arange(130)
    counts = rng.poisson(1000 * 1.005**days * np.where(days % 7 > 4, 0.4, 1) * rng.lognormal(0, 0.05, 130))
    assert alarms(counts, 1, window) == 0
    assert min(alarms(counts, 0.5, window), alarms(counts, 2, window)) > 0.9


@pytest.mark.slow
def test_small_and_erratic_row_counts_do_not_alarm():
    rng = np.random.default_rng(0)
    for counts in rng.poisson(12, 160), rng.lognormal(6, 0.5, 160):
        assert alarms(counts, 1, 28, dated=False) <= 0.02
