import numpy as np
import pytest
from scipy import stats
from threadpoolctl import threadpool_limits

from kmedrift import ConfigurationError, InputError, kernels, mmd_test
from kmedrift.kernels import Delta, Distance, Elementwise, Gaussian, Laplace, Linear, Matern, Polynomial
from kmedrift.kernels.rows import as_rows
from kmedrift.stats.asymptotic import weighted_chi2_pvalue
from tests.support.tables import plant, shop

CHEAP = ["linear", "block", "incomplete"]
NULLS = ["permutation", "asymptotic"]


@pytest.mark.parametrize(
    "kernel",
    [
        Gaussian(1) + Polynomial(2),
        Gaussian(1e-4),
        Laplace(2) * Delta().on(0),
        Matern(1, 2.5).weighted(Elementwise("tanh")).on(1),
        Distance() ** 2,
    ],
)
def test_a_stack_of_tiles_agrees_with_the_matrix(kernel, rng):
    rows = rng.integers(3, size=(30, 2)).astype(float)
    first, second = rng.integers(30, size=(5, 4)), rng.integers(30, size=(5, 3))
    expected = kernel(rows)[first[:, :, None], second[:, None]]
    np.testing.assert_allclose(kernel.bind(as_rows(rows, "x"))(first, second), expected, atol=1e-6)


@pytest.mark.parametrize("estimator", CHEAP)
def test_it_estimates_the_known_mmd_of_two_normals(estimator, rng):
    x, y = rng.normal(size=40_000), rng.normal(1, 1, 30_000)
    result = mmd_test(x, y, kernel=Gaussian(1), estimator=estimator, n_resamples=19)
    exact = 2 / np.sqrt(3) * (1 - np.exp(-1 / 6))
    assert result.statistic == pytest.approx(exact, abs=0.015)
    assert result.pvalue == 0.05
    assert 29_500 <= result.rows_used[0] == result.rows_used[1] <= 30_000


def test_one_block_leaves_out_only_the_coupled_pairs(rng):
    x, y = rng.normal(size=(300, 2)), np.full((300, 2), 0.5)  # so every coupling gives the same sum
    whole, block = (
        mmd_test(x, y, kernel=Gaussian(1), **how) for how in ({}, {"estimator": "block", "block_size": 300})
    )
    assert block.statistic == pytest.approx(whole.statistic, rel=1e-9)


@pytest.mark.parametrize(
    ("estimator", "null"), [*((each, null) for each in CHEAP for null in NULLS), ("unbiased", "asymptotic")]
)
@pytest.mark.slow
def test_level(estimator, null, rng):
    how = {"kernel": Gaussian(1), "estimator": estimator, "null": null, "n_resamples": 99, "rng": rng}
    pvalues = np.array([mmd_test(rng.exponential(size=90), rng.exponential(size=64), **how).pvalue for _ in range(250)])
    assert (pvalues <= 0.05).sum() <= stats.binom.ppf(0.999, 250, 0.05)
    assert 0.44 < pvalues.mean() < 0.56


@pytest.mark.parametrize("estimator", ["unbiased", "biased", *CHEAP])
def test_the_asymptotic_pvalue_is_near_the_exact_one(estimator, rng):
    x, y = rng.normal(size=(600, 3)), rng.normal(0.08, 1, (400, 3))
    exact, limit = (mmd_test(x, y, kernel=Gaussian(2), estimator=estimator, null=n, n_resamples=3999) for n in NULLS)
    assert limit.statistic == pytest.approx(exact.statistic)
    assert limit.pvalue == pytest.approx(exact.pvalue, rel=0.25, abs=0.004)
    assert not len(limit.null_distribution)


@pytest.mark.parametrize("chance", [0.9, 0.5, 0.05, 1e-4, 1e-9])
@pytest.mark.parametrize("degrees", [1, 8])
def test_the_saddlepoint_tail_agrees_with_chi_squared(degrees, chance):
    value = 3 * (stats.chi2.isf(chance, degrees) - degrees)
    assert weighted_chi2_pvalue(value, np.full(degrees, 3.0)) == pytest.approx(chance, rel=0.15)


@pytest.mark.parametrize("estimator", ["unbiased", *CHEAP])
@pytest.mark.parametrize("null", NULLS)
def test_constant_samples_give_a_pvalue_of_one(estimator, null):
    for kernel in Gaussian(), Linear(), Polynomial(3), None:
        constant = np.full(200, 0.1)
        assert mmd_test(constant, constant, kernel=kernel, estimator=estimator, null=null, n_resamples=19).pvalue == 1


def test_one_tile_has_heavier_tails_than_a_normal_distribution(rng):
    x, y = rng.normal(size=(2, 128))
    how = {"kernel": Linear(), "estimator": "incomplete", "n_resamples": 39_999}
    exact, limit = (mmd_test(x, y - y.mean() + x.mean() + 0.55, null=null, **how).pvalue for null in NULLS)
    assert limit == pytest.approx(exact, abs=0.003)
    assert limit > 1e-5


@pytest.mark.slow
def test_more_pairs_give_more_power(rng):
    x, y = rng.normal(size=(2, 4000, 4))
    how = {"kernel": Gaussian(2), "null": "asymptotic"}
    linear, incomplete, whole = (
        mmd_test(x, y + 0.1, estimator=each, **how).pvalue for each in ("linear", "incomplete", "unbiased")
    )
    assert linear > 0.01 > incomplete > 1e-10 > whole


@pytest.mark.parametrize("estimator", ["biased", *CHEAP])
def test_a_mixed_table_needs_no_kernel_and_the_stored_one_repeats_the_result(estimator):
    x, y = shop(1200, 0), plant(plant(shop(1200, 1), "price", 0.7, np.nan), "city", 0.7, "Bern")
    how = {"estimator": estimator, "n_resamples": 99}
    result = mmd_test(x, y, rng=None, **how)
    assert result.pvalue <= 0.05
    with threadpool_limits(1):
        again = mmd_test(x, y, kernel=kernels.from_dict(result.kernels[0].spec), rng=result.seed, **how)
    assert (again.statistic, again.pvalue) == (pytest.approx(result.statistic, rel=1e-9), result.pvalue)


@pytest.mark.parametrize(
    ("rows", "options", "error", "message"),
    [
        (39, {"estimator": "linear"}, InputError, "at least 40"),
        (49, {"null": "asymptotic"}, InputError, "at least 50"),
        (99, {"null": "gamma"}, ConfigurationError, "permutation, asymptotic"),
        (99, {"block_size": 8}, ConfigurationError, "block and incomplete"),
        (99, {"estimator": "block", "block_size": 1}, ConfigurationError, "from 2 to 1,024"),
        (99, {"estimator": "block", "kernel": Polynomial(400)}, InputError, "overflows"),
    ],
)
def test_bad_input_names_its_cause(rows, options, error, message):
    with pytest.raises(error, match=message):
        mmd_test(np.arange(rows), np.arange(rows), **options)
