import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata

import kmedrift
from kmedrift import ConfigurationError, Result
from testbed import dependence as study

TEST = {"kind": "dependence", "x": "x", "y": "y"}


def table(rho, rows=1000, seed=0):
    return pd.DataFrame(study.through(study.normal(rho))(rows, np.random.default_rng(seed)))


def compare(reference, batch, test=(), **options):
    return kmedrift.compare(reference, batch, test=TEST | dict(test), **{"n_resamples": 199} | options)


@pytest.mark.slow
def test_the_level_holds_under_shifted_marginals_and_ties():
    rng = np.random.default_rng(0)
    pvalues = [
        study.matching_pvalue(study.draw_tables(problem, (600, 400), rng), seed, n_resamples=39)
        for problem in study.LEVEL.values()
        for seed in range(12)
    ]
    assert 1 <= np.count_nonzero(np.array(pvalues) <= 0.05) <= 16  # of 192


@pytest.mark.parametrize("name", study.LEVEL)
def test_no_bias_shows_on_many_rows(name):
    tables = study.draw_tables(study.LEVEL[name], (20_000, 20_000), np.random.default_rng(0))
    assert study.matching_pvalue(tables, 0) > 0.01


@pytest.mark.parametrize("name", study.POWER)
def test_a_changed_dependence_is_found(name):
    result = compare(*study.draw_tables(study.POWER[name], (4000, 4000), np.random.default_rng(0)))
    assert (result.status, result.findings[0].columns) == ("drift", ("x", "y"))
    assert "asymptotic" in result.reason
    assert Result.from_dict(result.to_dict()) == result


def test_the_size_of_a_change_agrees_with_its_definition():
    orders = np.arange(1, 6)

    def covariance(frame, first, second):
        left, right = (
            np.cos(np.pi * np.outer(rankdata(frame[name]) / len(frame), orders)) * np.sqrt(0.5**orders)
            for name in (first, second)
        )
        return left.T @ right / len(frame)

    before, after = table(0.7, 30_000), table(-0.2, 30_000, seed=1)
    gap = np.linalg.norm(covariance(after, "x", "y") - covariance(before, "x", "y"))
    [finding] = compare(before, after).findings
    assert finding.effect_size == pytest.approx(gap / np.linalg.norm(covariance(before, "x", "x")), abs=0.01)


def test_a_reversed_relation_is_drift_though_its_hsic_is_the_same():
    result = compare(table(0.6), table(0.6).assign(y=lambda frame: -frame["y"]))
    assert "rank correlation 0.58 to -0.58, normalised HSIC 0.25 to 0.25" in result.reason
    assert result.effect_interval[0] < result.effect_size < result.effect_interval[1]
    assert "asymptotic" in result.to_html()


def test_only_the_changed_pair_is_named():
    before, after = (pd.DataFrame(study.many(2000, np.random.default_rng(seed))) for seed in (0, 1))
    after["y2"] = after["y2"].to_numpy()[::-1]
    result = compare(before, after, {"x": ["x"], "y": ["y", "y2", "y3"]})
    assert [finding.columns for finding in result.findings] == [("x", "y2")]


def test_a_slight_change_on_many_rows_is_tolerated_by_default():
    before, after = table(0.6, 50_000), table(0.57, 50_000, seed=1)
    assert (compare(before, after).status, compare(before, after).pvalue) == ("ok", 0.005)
    assert compare(before, after, {"max_change": 0}).status == "drift"


@pytest.mark.parametrize(
    ("bounds", "status"), [({"min_effect": 0.5}, "drift"), ({"max_effect": 0.1}, "drift"), ({"min_effect": 0.1}, "ok")]
)
def test_bounds_hold_even_where_the_reference_is_matched(bounds, status):
    result = compare(table(0.6), table(0.6, seed=1), bounds)
    assert (result.test, result.status) == ("dependence", status)


def test_the_reference_s_periods_show_what_is_usual():
    def day(number, rho):
        return table(rho, 2000, number).assign(at=pd.Timestamp("2024-01-01") + pd.Timedelta(days=number))

    reference = pd.concat(day(number, 0.5 + 0.1 * (-1) ** number) for number in range(14))
    options = {"time_column": "at", "period": "1D"}
    usual, gone = (compare(reference, day(14, rho), **options) for rho in (0.65, -0.2))
    assert (usual.status, usual.rule, usual.periods, gone.status) == ("ok", "usual", 14, "drift")
    assert usual.unusualness < 1 < gone.unusualness
    assert compare(reference, day(14, 0.65), rule="plain", **options).status == "drift"


def test_copies_of_rows_alarm_unless_they_are_grouped():
    before, after = (table(0.6, 60, seed).reset_index(names="order").loc[np.arange(3000) // 50] for seed in (0, 1))
    assert [compare(before, after, group=group).status for group in (None, "order")] == ["drift", "ok"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("batch", "status", "words"),
    [
        (table(0.6)[:0], "inconclusive", "no rows"),
        (table(0.6)[:29], "inconclusive", "Too few rows"),
        (table(0.6).assign(y=1), "inconclusive", "varies"),
        (table(0.6).assign(y=None), "inconclusive", "varies"),
        (table(0.6).drop(columns="y"), "drift", "y: missing"),
        (table(0.6).assign(y="text"), "drift", "became text"),
        (table(0.6, seed=1).assign(y=lambda frame: frame["y"].mask(frame["y"] > 2, np.inf) * 1e300), "ok", "No change"),
    ],
)
def test_awkward_batches(batch, status, words):
    result = compare(table(0.6), batch)
    assert result.status == status
    assert words in result.reason


@pytest.mark.parametrize(
    ("test", "options", "message"),
    [
        ({"y": "z"}, {}, "no column 'z'"),
        ({"y": "x"}, {}, "named twice"),
        ({"y": []}, {}, "one column or more"),
        ({"y": "vector"}, {}, "holds vectors"),
        ({"y": "at"}, {}, "use the time test"),
        ({"y": "id"}, {}, "set `roles`"),
        ({"max_change": 2}, {}, "from 0 to 1"),
        ({}, {"segments": ["id"]}, "no segments"),
        ({}, {"max_effect": 0.1}, "under `test`"),
        ({}, {"exclude": ["x"]}, "is excluded"),
    ],
)
def test_what_cannot_be_done_is_refused(test, options, message):
    frame = table(0.6, 100).assign(vector=[[1.0, 2.0]] * 100, at=pd.Timestamp("2024-01-01"), id=range(100))
    with pytest.raises(ConfigurationError, match=message):
        compare(frame, frame, test, **options)
