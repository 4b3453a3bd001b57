import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from kmedrift import ConfigurationError, InputError, compare, kernels, mmd_test
from kmedrift.kernels import Delta, Distance, Gaussian, Laplace, Linear, Polynomial
from kmedrift.stats import mmd


def textbook(gram, second, estimator="unbiased"):
    within = [gram[np.ix_(side, side)] for side in (~second, second)]
    if estimator == "unbiased":
        within = [block[~np.eye(len(block), dtype=bool)] for block in within]
    return within[0].mean() + within[1].mean() - 2 * gram[np.ix_(~second, second)].mean()


@pytest.mark.parametrize(("m", "n", "expected"), [(100, 100, 0.43377622), (100, 10, 0.23051378), (10, 100, 0.62530767)])
def test_unbiased_mmd_agrees_with_frouros(m, n, expected):
    legacy = np.random.RandomState(31)
    x, y = legacy.normal(2, 1, m), legacy.normal(0, 1, n)
    assert mmd_test(x, y, kernel=Gaussian(0.5)).statistic == pytest.approx(expected, abs=1e-8)


def test_energy_distance_agrees_with_r(iris):
    result = mmd_test(iris[:75], iris[75:], kernel=Distance(), estimator="biased")
    assert 75 * 75 / 150 * result.statistic == pytest.approx(126.0453, abs=1e-4)
    assert result.pvalue == 0.001


@pytest.mark.parametrize("estimator", ["unbiased", "biased"])
@pytest.mark.parametrize("kernel", [Gaussian(1), Polynomial(2), Laplace(1) + Linear().on(0)])
def test_every_resample_agrees_with_the_textbook_across_tiles(kernel, estimator, rng, monkeypatch):
    drawn, draw = [], mmd.relabelings
    monkeypatch.setattr(mmd, "relabelings", lambda *args: drawn.append(draw(*args)) or drawn[-1].copy())
    monkeypatch.setattr(mmd, "_LABELS_AT_ONCE", 3 * 900)
    rows = rng.normal(size=(900, 2)) + 3
    result = mmd_test(rows[:700], rows[700:], kernel=kernel, estimator=estimator, n_resamples=5)
    gram = kernel(rows)
    null = [textbook(gram, labels == 1, estimator) for batch in drawn for labels in batch[1:]]
    assert result.statistic == pytest.approx(textbook(gram, np.arange(900) >= 700, estimator), rel=1e-8)
    np.testing.assert_allclose(result.null_distribution, null, atol=1e-5 * np.std(null))


def test_pvalue_agrees_with_full_enumeration_despite_ties():
    rows = np.array([0, 0, 0, 1, 0, 1, 1, 2.0])
    gram = Gaussian(1)(rows)
    every = [textbook(gram, np.isin(range(8), side)) for side in itertools.combinations(range(8), 4)]
    exact = np.mean(np.array(every) >= every[-1] - 1e-12)
    assert mmd_test(rows[:4], rows[4:], kernel=Gaussian(1), n_resamples=19_999).pvalue == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize("kernel", [Gaussian(), Linear(), Polynomial(3), Distance(), Delta()])
@pytest.mark.parametrize("estimator", ["unbiased", "biased"])
def test_labellings_that_all_tie_give_a_pvalue_of_one(kernel, estimator):
    constant = np.full(400, 0.1)
    one_odd_row = np.append(constant[1:], 7.3)
    for x, y in ((constant[:37], constant), (one_odd_row, constant), (constant, one_odd_row)):
        assert mmd_test(x, y, kernel=kernel, estimator=estimator, n_resamples=99).pvalue == 1


@pytest.mark.parametrize("kernel", [Gaussian(), Linear(), Distance()])
@pytest.mark.parametrize("change", [lambda x: x + 2.0**40, lambda x: x * 1e100, lambda x: x * 1e-100])
def test_offsets_and_units_do_not_change_the_pvalue(kernel, change, rng):
    x, y = np.round(rng.normal(size=(2, 200, 2)) * 64) / 64
    assert mmd_test(change(x), change(y), kernel=kernel).pvalue == mmd_test(x, y, kernel=kernel).pvalue < 1


def test_a_very_wide_kernel_keeps_its_power(rng):
    x, y = rng.normal(size=(2, 200))
    assert mmd_test(x, y + 1, kernel=Gaussian(1e5)).pvalue == 0.001


@pytest.mark.slow
def test_level_with_ties_and_unequal_sides(rng):
    def draw(n):
        return rng.exponential(size=n) * (rng.random(n) < 0.3)

    pvalues = [mmd_test(draw(100), draw(20), kernel=Gaussian(), n_resamples=39, rng=rng).pvalue for _ in range(400)]
    assert 0.02 < np.mean(np.array(pvalues) <= 0.05) < 0.08


def test_the_result_says_which_kernels_it_used_and_repeats(rng):
    x = pd.DataFrame({"size": rng.normal(size=900), "city": rng.choice(["a", "b", None], 900)})
    y = x.assign(city=np.where(x["size"] > 0, "a", x["city"]))[["city", "size"]]
    result = mmd_test(x, y, kernel=Gaussian().on("size") * Delta().on("city"), n_resamples=99, rng=None)
    assert result.pvalue == 0.01
    assert [(each.family, each.columns, each.chosen_by) for each in result.kernels] == [
        ("product", ("size", "city"), "median distance"),
        ("gaussian", ("size",), "median distance"),
        ("delta", ("city",), "given"),
    ]
    assert result.kernels[1].bandwidth == pytest.approx(0.95, abs=0.15)
    with threadpool_limits(1):
        again = mmd_test(x, y, kernel=kernels.from_dict(result.kernels[0].spec), n_resamples=99, rng=result.seed)
    assert again.statistic == result.statistic
    np.testing.assert_array_equal(again.null_distribution, result.null_distribution)


def test_a_kernel_with_a_python_function_runs_but_has_no_spec(rng):
    result = mmd_test(rng.normal(size=99), 3 * rng.normal(size=99), kernel=Linear().after(np.abs))
    assert result.pvalue == 0.001
    assert result.kernels[0].spec is None


@pytest.mark.slow
def test_the_kernel_matrix_is_never_held(rng):
    x, y = rng.normal(size=(2, 4000))
    tracemalloc.start()
    mmd_test(x, y, kernel=Gaussian(), n_resamples=9)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8000**2 * 4 / 8


def test_without_a_kernel_it_is_the_test_of_compare(rng):
    def draw(nulls):
        amount = np.where(rng.random(500) < nulls, np.nan, rng.normal(size=500))
        return pd.DataFrame({"amount": amount, "city": rng.choice(["a", "b"], 500), "at": pd.Timestamp("2020")})

    x, y = draw(0.05), draw(0.2)
    result, table_result = mmd_test(x, y), compare(x, y)
    assert (result.statistic, result.kernels) == (table_result.statistic, table_result.kernels)
    assert result.pvalue == table_result.pvalue == 0.001
    assert len(result.null_distribution) == 999
    assert list(result.left_out) == ["at"]


def test_without_a_kernel_a_bare_array_is_never_an_identifier():
    assert mmd_test(np.arange(500), np.arange(500, 1000)).pvalue == 0.001
    assert mmd_test(np.ones(50), np.ones(70)).pvalue == 1


@pytest.mark.parametrize(
    ("x", "y", "options", "error", "message"),
    [
        ([1], [1, 2], {}, InputError, "at least 2"),
        (np.ones((3, 2)), np.ones((3, 4)), {}, InputError, "2 columns and y has 4"),
        (np.ones((3, 2, 2)), np.ones(3), {}, InputError, "one or two dimensions"),
        (pd.DataFrame({"a": [1, 2], "b": 1}), pd.DataFrame({"a": [1, 2], "c": 1}), {}, InputError, "'b' is in x but"),
        ([1, 2], ["one", "two"], {}, InputError, "became text"),
        ([1, 2], [1, None], {"kernel": Gaussian()}, InputError, "missing or infinite"),
        ([1, 2, 3], [1, 1e300], {"kernel": Polynomial()}, InputError, "overflows"),
        (np.zeros(200_000), [1, 2], {"kernel": Gaussian()}, InputError, "quadratic"),
        ([1, 2], [1, 2], {"kernel": "gaussian"}, ConfigurationError, "must be a kernel"),
        ([1, 2], [1, 2], {"estimator": "best"}, ConfigurationError, "one of unbiased, biased"),
        ([1, 2], [1, 2], {"n_resamples": 0}, ConfigurationError, "n_resamples"),
    ],
)
def test_bad_input_names_its_cause(x, y, options, error, message):
    with pytest.raises(error, match=message):
        mmd_test(x, y, **options)
