import itertools

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from kmedrift import InputError, hsic_test
from kmedrift.kernels import Delta, Distance, Gaussian, Laplace, Linear, Polynomial
from kmedrift.stats import hsic
from testbed import independence as problems


def textbook(k, l):  # noqa: E741
    centre = np.eye(len(k)) - 1 / len(k)
    return np.trace(k @ centre @ l @ centre) / len(k) ** 2


def test_distance_covariance_agrees_with_r(iris):
    result = hsic_test(iris[:50], iris[50:100], kernel_x=Distance(), kernel_y=Distance())
    assert np.sqrt(result.statistic) == pytest.approx(0.1025087, abs=1e-7)


@pytest.mark.parametrize(
    ("kernel", "stored_rows", "path"),
    [
        (Laplace(1), 1000, "_shuffled_matrices"),
        (Laplace(1), 0, "_shuffled_matrices"),
        (Gaussian(1).on(0), 1000, "_shuffled_factors"),
        (Polynomial(2), 1000, "_shuffled_factors"),
    ],
)
def test_every_resample_agrees_with_the_textbook(kernel, stored_rows, path, rng, monkeypatch):
    drawn, run = [], getattr(hsic, path)
    monkeypatch.setattr(hsic, path, lambda *args: drawn.extend(args[-1]) or run(*args))
    monkeypatch.setattr(hsic, "_STORED_ROWS", stored_rows)
    monkeypatch.setattr(hsic, "_ORDERS_AT_ONCE", 3 * 400)
    x, y = rng.normal(size=(2, 400, 2))
    result = hsic_test(x, y, kernel_x=kernel, kernel_y=kernel, n_resamples=4)
    assert result.statistic == pytest.approx(textbook(kernel(x), kernel(y)), rel=1e-9)
    null = [textbook(kernel(x), kernel(y[order])) for order in drawn]
    np.testing.assert_allclose(result.null_distribution, null, rtol=2e-6)


def test_pvalue_agrees_with_full_enumeration_despite_ties():
    x, y = np.array([0, 0, 0, 1, 1, 2.0]), np.array(list("aababb"))
    k, l = Gaussian(1)(x), Delta()(y)  # noqa: E741
    every = np.array([textbook(k, l[np.ix_(order, order)]) for order in itertools.permutations(range(6))])
    result = hsic_test(x, y, kernel_x=Gaussian(1), kernel_y=Delta(), n_resamples=9999)
    assert result.pvalue == pytest.approx(np.mean(every >= every[0] - 1e-12), abs=0.015)


@pytest.mark.parametrize("kernel", [None, Gaussian(), Linear(), Polynomial(), Distance(), Delta()])
def test_a_constant_side_is_independent_of_anything(kernel, rng):
    result = hsic_test(np.full(300, 0.1), rng.normal(size=300), kernel_x=kernel, n_resamples=19)
    assert (result.statistic, result.pvalue) == (0, 1)


@pytest.mark.parametrize("kernel", [None, Gaussian(), Linear(), Distance()])
def test_offsets_and_units_do_not_change_the_pvalue(kernel, rng):
    x, y = np.round(rng.normal(size=(2, 200)) * 64) / 64
    options = {"kernel_x": kernel, "kernel_y": kernel, "n_resamples": 199}
    assert hsic_test(x + 2.0**40, y * 1e-100, **options).pvalue == hsic_test(x, y, **options).pvalue < 1


def test_one_given_kernel_is_paired_with_a_gaussian(rng):
    x = rng.normal(size=200)
    result = hsic_test(np.where(abs(x) > 1, "far", "near"), x, kernel_x=Delta())
    assert result.pvalue == 0.001
    assert [(each.family, each.chosen_by) for each in result.kernels] == [
        ("delta", "given"),
        ("gaussian", "median distance"),
    ]


@pytest.mark.parametrize("rows", [60, 2100], ids=["shuffles", "swaps"])
@pytest.mark.slow
def test_the_default_holds_its_level_with_ties_nulls_long_tails_and_sorted_rows(rows):
    names = ["null-ties", "null-long-tail", "null-sorted"]
    pvalues = pd.concat(problems.pvalues(name, rows, 70, n_resamples=39) for name in names)["kmedrift"]
    assert (pvalues <= 0.05).mean() < 0.09
    assert 0.15 < (pvalues <= 0.25).mean() < 0.33


@pytest.mark.slow
def test_landmarks_do_not_tie_the_two_sides_together(rng):
    pvalues = [hsic_test(*rng.normal(size=(2, 100, 8)), n_resamples=19, rng=rng).pvalue for _ in range(60)]
    assert 0.4 < np.mean(pvalues) < 0.65


@pytest.mark.slow
def test_the_default_beats_the_published_power_on_the_perturbed_uniform():
    assert (problems.pvalues("perturbed-uniform", 1000, 60)["kmedrift"] <= 0.05).mean() > 0.8


@pytest.mark.parametrize("name", sorted(problems.TUNED | problems.HELD_OUT))
@pytest.mark.slow
def test_the_default_finds_each_kind_of_dependence_with_more_rows(name):
    assert problems.pvalues(name, 6000, 1, n_resamples=99)["kmedrift"][0] == 0.01


def test_two_wide_arrays_are_tested_as_vectors(rng):
    x, y = rng.normal(size=(2, 300, 150))
    result = hsic_test(x, y + 0.3 * x, n_resamples=99)
    assert result.pvalue == 0.01
    assert {each.columns for each in result.kernels} == {("x",), ("y",)}


def test_power_keeps_growing_with_the_rows(rng):
    x, noise = rng.normal(size=(2, 400_000))
    assert hsic_test(x, noise + 0.015 * x).pvalue == 0.001
    assert hsic_test(*problems.rare_copies(0.0005)(400_000, rng)).pvalue == 0.001


def test_the_default_says_what_it_chose_and_repeats_on_any_thread_count(rng):
    x, y = problems.mixed_table(3000, rng).assign(constant=1), rng.normal(size=(3000, 2))
    with threadpool_limits(2):
        result = hsic_test(x, y, n_resamples=199, rng=None)
    with threadpool_limits(1):
        again = hsic_test(x, y, n_resamples=199, rng=result.seed)
    np.testing.assert_array_equal(again.null_distribution, result.null_distribution)
    assert list(result.left_out) == ["constant"]
    chosen = {(each.family, each.columns) for each in result.kernels}
    assert {("delta", ("city",)), ("cosine", ("amount",)), ("gaussian", ("y0", "y1"))} <= chosen


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (range(5), range(6), {}, "5 rows and y has 6"),
        (range(3), range(3), {}, "at least 4"),
        (range(4), [1, 2, 3, np.inf], {"kernel_x": Linear()}, "missing or infinite"),
        (range(4), [1, 2, 3, 1e300], {"kernel_y": Polynomial()}, "overflows"),
        (np.zeros(50_001), np.zeros(50_001), {"kernel_x": Linear()}, "quadratic"),
    ],
)
def test_bad_input_names_its_cause(x, y, options, message):
    with pytest.raises(InputError, match=message):
        hsic_test(x, y, **options)
