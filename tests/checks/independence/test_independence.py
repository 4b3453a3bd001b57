import numpy as np
import pandas as pd
import pytest

from kmedrift import ConfigurationError, Result
from kmedrift.settings import Role
from tests.support.deciding import judge_independence

N = 1000
A, B, C = np.random.default_rng(0).normal(size=(3, N))
VECTORS = np.random.default_rng(1).normal(size=(N, 30))


def judge(x, y, **options):
    return judge_independence(pd.DataFrame(x | y), list(x), list(y), **{"n_resamples": 199} | options)


def correlated(rho, n, rng):
    a, noise = rng.normal(size=(2, n))
    return {"a": a}, {"b": rho * a + np.sqrt(1 - rho**2) * noise}


def test_independent_columns_are_ok():
    result = judge({"a": A, "constant": 1}, {"b": B, "c": C})
    assert (result.status, result.test, result.findings, result.batch_rows) == ("ok", "hsic", (), N)
    assert result.effect_interval[0] == 0 <= result.effect_size <= result.effect_interval[1] < 0.03
    assert list(result.left_out) == ["constant"]
    assert Result.from_dict(result.to_dict()) == Result.of(result)


def test_the_fewest_resamples_that_can_reject_give_a_verdict():
    assert judge({"a": A}, {"b": B}, alpha=0.05, n_resamples=19).status == "ok"
    assert judge({"a": A}, {"b": A + B}, alpha=0.05, n_resamples=19).status == "drift"


def test_findings_name_the_dependent_pairs_strongest_first():
    city = "c" + pd.Series(np.random.default_rng(2).zipf(1.5, N)).astype(str)
    result = judge({"a": A, "b": B, "city": city}, {"noise": C, "score": C[::-1] - A, "region": "r" + city})
    assert result.status == "drift"
    assert [finding.columns for finding in result.findings] == [("city", "region"), ("a", "score")]
    assert result.findings[0].effect_size == pytest.approx(1, abs=0.05)
    assert "score falls with a" in result.findings[1].description
    assert "region depends on city" in result.reason


@pytest.mark.parametrize(
    ("x", "y", "words"),
    [
        ({"a": A}, {"b": A**2}, "b depends on a"),
        ({"a": A > 0, "c": C > 0}, {"b": (A > 0) ^ (C > 0)}, "b depends on (a and c), taken together"),
        ({"a": np.where(B > 1, np.nan, A)}, {"b": B}, "the nulls of a"),
        ({"a": pd.Series(["u", "v"] * 500).mask(B > 1)}, {"b": B}, "the nulls of a"),
        ({"a": [None if b > 1 else v for b, v in zip(B, VECTORS, strict=True)]}, {"b": B}, "the nulls of a"),
        ({"a": list(VECTORS)}, {"b": VECTORS[:, 0] + B}, "b depends on a"),
        ({"a": pd.date_range("2020", periods=N, tz="UTC")}, {"b": B + np.arange(N) / N}, "b rises with a"),
        ({"a": pd.date_range("2020", periods=N).astype(str)}, {"b": B + np.arange(N) / N}, "b rises with a"),
        ({"a": np.where(A > 2, np.inf, A)}, {"b": np.where(B > 3, 1e300, B - A)}, "b falls with a"),
        ({"a": np.where(C > 2, 0.3, A)}, {"b": np.where(C > 2, 0.1, B)}, "the most frequent value of b and"),
    ],
)
def test_each_kind_of_dependence_is_put_in_words(x, y, words):
    result = judge(x, y)
    assert result.status == "drift"
    assert words in result.findings[0].description


@pytest.mark.slow
def test_findings_hold_their_level_beside_a_real_dependence():
    rng, wrong = np.random.default_rng(0), 0
    for seed in range(60):
        a, b, c, d = rng.normal(size=(4, 200))
        findings = judge({"a": a, "b": b}, {"c": c + a, "d": d}, alpha=0.05, n_resamples=99, seed=seed).findings
        assert findings[0].columns == ("a", "c")
        wrong += len(findings) > 1
    assert wrong <= 6


@pytest.mark.slow
def test_the_effect_size_agrees_with_its_definition_and_its_interval_covers_it():
    rng = np.random.default_rng(0)
    x, y = correlated(0.5, 300_000, rng)
    orders = np.arange(1, 9)
    left, right = (
        np.cos(np.pi * np.outer(pd.Series(values).rank(pct=True), orders)) * np.sqrt(0.5**orders)
        for values in (x["a"], y["b"])
    )
    norms = [np.linalg.norm(first.T @ second) for first, second in ((left, right), (left, left), (right, right))]
    truth = norms[0] ** 2 / norms[1] / norms[2]
    assert judge(x, y).effect_size == pytest.approx(truth, abs=0.003)
    small = [judge(*correlated(0.5, 300, rng), n_resamples=99, seed=seed) for seed in range(100)]
    assert np.mean([result.effect_size for result in small]) == pytest.approx(truth, abs=0.012)
    assert np.mean([low <= truth <= high for low, high in (result.effect_interval for result in small)]) >= 0.9


@pytest.mark.parametrize(
    ("rho", "bounds", "status"),
    [
        (0.5, {"max_effect": 0.3}, "ok"),
        (0.9, {"max_effect": 0.3}, "drift"),
        (0, {"max_effect": 0}, "ok"),
        (0.9, {"min_effect": 0.3}, "ok"),
        (0.5, {"min_effect": 0.3}, "drift"),
        (0.5, {"min_effect": 0}, "ok"),
        (0, {"min_effect": 0}, "drift"),
        (0.5, {"min_effect": 0.1, "max_effect": 0.3}, "ok"),
        (0.9, {"min_effect": 0.1, "max_effect": 0.3}, "drift"),
    ],
)
def test_bounds_on_the_effect(rho, bounds, status):
    result = judge(*correlated(rho, N, np.random.default_rng(0)), **bounds)
    assert result.status == status
    assert status == "ok" or result.findings[0].columns == ("a", "b")


def test_one_coincidence_of_rare_values_does_not_pass_the_bound():
    once = np.arange(N) == 0
    result = judge({"a": A, "x": once}, {"b": B + 0.3 * A, "y": once}, max_effect=0.2)
    assert (result.status, result.pvalue) == ("ok", 0.005)


@pytest.mark.parametrize(
    ("x", "y", "words"),
    [
        ([], [], "no rows"),
        (A[:9], A[:9], "needs 10: 9 in the batch"),
        (A, np.ones(N), "varies in b"),
        ([None] * N, B, "varies in a"),
        ([[1.0, 2.0]] * N, B, "varies in a"),
        ([f"user {i}" for i in range(N)], B, "varies in a"),
        (np.arange(20) == 0, np.arange(20) == 0, "Too few of the 20 rows differ"),
    ],
)
def test_what_cannot_be_tested_is_inconclusive(x, y, words):
    result = judge({"a": x}, {"b": y})
    assert (result.status, result.pvalue) == ("inconclusive", None)
    assert words in result.reason


def awkward_column(n, rng):
    values, few = rng.normal(size=n), rng.permutation(n) < rng.choice([1, 2, n // 2, n - 1])
    makers = [
        lambda: values * 10.0 ** rng.choice([-300, 0, 300]),
        lambda: few,
        lambda: np.where(few, rng.choice([np.nan, np.inf, 0, 1e300]), values),
        lambda: np.where(few, np.nan, 1),
        lambda: pd.array(np.where(few, None, values.round()), dtype="Int64"),
        lambda: pd.Series(rng.integers(rng.choice([1, 3, 10 * n]), size=n).astype(str)).mask(few),
        lambda: pd.Series(pd.to_datetime(1e9 + 1e6 * values, unit="s")).mask(few),
        lambda: [None if hit else [value, 1.0, 1e30 * value] for hit, value in zip(few, values, strict=True)],
        lambda: [[float(hit), 1.0] for hit in few],
    ]
    return makers[rng.integers(len(makers))]()


@pytest.mark.filterwarnings("error")
@pytest.mark.slow
def test_awkward_columns_give_finite_results_and_few_alarms():
    rng, statuses = np.random.default_rng(0), []
    for seed in range(150):
        n = rng.choice([10, 40, 600, 9000], p=[0.3, 0.3, 0.3, 0.1])
        x, y = ({f"{side}{i}": awkward_column(n, rng) for i in range(rng.integers(1, 4))} for side in "xy")
        statuses.append(judge(x, y, alpha=0.05, n_resamples=39, seed=seed).to_dict()["status"])
    assert statuses.count("ok") > 80
    assert statuses.count("drift") <= 14


def test_roles_change_how_a_column_is_read():
    codes = np.random.default_rng(0).integers(50, size=N)
    x, y = {"a": codes}, {"b": codes % 2}
    assert judge(x, y, roles={"a": Role.LEVEL}).effect_size > 10 * judge(x, y).effect_size
    assert judge(x, y, roles={"a": Role.IDENTIFIER}).status == "inconclusive"


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (["age"], ["scor"], {}, "did you mean 'score'"),
        (["age"], ["age"], {}, "named twice"),
        ([], ["score"], {}, "x must name one column or more"),
        (["age"], ["score"], {"max_effect": 2}, "from 0 to 1"),
        (["age"], ["score"], {"min_effect": 0.5, "max_effect": 0.1}, "above max_effect"),
        (["age"], ["score"], {"n_resamples": 9}, "resamples"),
        ([f"x{i}" for i in range(101)], [f"y{i}" for i in range(100)], {}, "too many"),
    ],
)
def test_bad_settings_name_their_cause(x, y, options, message):
    wide = {f"{side}{i}": C for side in "xy" for i in range(101)}
    with pytest.raises(ConfigurationError, match=message):
        judge_independence(pd.DataFrame({"age": A, "score": B} | wide), x, y, **options)
