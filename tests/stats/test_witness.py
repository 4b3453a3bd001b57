import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import kmedrift
from kmedrift import kernels
from kmedrift.stats.witness import FeatureWitness

KERNEL = kernels.Gaussian(0.7)


def gaussian(a, b):
    return np.exp(-cdist(a, b, "sqeuclidean") / (2 * 0.7**2))


def squared_mmd(some, rows):
    return gaussian(some, some).mean() - 2 * gaussian(some, rows).mean() + gaussian(rows, rows).mean()


def test_the_witness_is_the_difference_of_the_kernel_means():
    rng = np.random.default_rng(0)
    x, y, points = rng.normal(1, 1, (1500, 2)), rng.normal(size=(400, 2)), rng.normal(size=(600, 2))
    witness = kmedrift.witness(x, y, kernel=KERNEL)
    np.testing.assert_allclose(witness(points), gaussian(points, x).mean(1) - gaussian(points, y).mean(1), atol=1e-9)
    biased = kmedrift.mmd_test(x, y, kernel=KERNEL, estimator="biased", n_resamples=1).statistic
    assert witness(x).mean() - witness(y).mean() == pytest.approx(biased)
    assert witness(points[:0]).shape == (0,)


def test_the_witness_matches_columns_by_name_and_takes_levels():
    x = pd.DataFrame({"city": ["Oslo", "Oslo", "Lima", "Lima"], "size": 1.0})
    y = pd.DataFrame({"size": 1.0, "city": ["Lima", "Pune"]})
    witness = kmedrift.witness(x, y, kernel=kernels.Delta().on("city"))
    assert witness(pd.DataFrame({"size": 0.0, "city": ["Oslo", "Lima", "Pune", "Kyiv"]})).tolist() == [0.5, 0, -0.5, 0]


def test_each_herded_row_is_the_best_next_one():
    rows = np.random.default_rng(1).normal(size=(60, 2))
    chosen = []
    for _ in range(6):
        others = [row for row in range(60) if row not in chosen]
        chosen.append(min(others, key=lambda row: squared_mmd(rows[[*chosen, row]], rows)))
    assert kmedrift.herd(rows, 6, kernel=KERNEL).tolist() == chosen


def test_a_herd_is_much_closer_to_its_sample_than_a_random_one():
    rng = np.random.default_rng(2)
    rows = rng.normal(size=(800, 2))
    random = np.mean([squared_mmd(rng.permutation(rows)[:40], rows) for _ in range(5)])
    assert squared_mmd(rows[kmedrift.herd(rows, 40, kernel=KERNEL)], rows) < random / 8


def test_herding_follows_weights_and_gives_index_labels():
    frame = pd.DataFrame({"value": [0.0, 0.1, 5.0, 5.1, 9.0]}, index=list("abcde"))
    assert set(kmedrift.herd(frame, 4, weights=[0, 0, 1, 1, 3])) == {"c", "d", "e"}
    assert kmedrift.herd(frame, 1, kernel=KERNEL, weights=[1, 1, 1, 1, 9]).tolist() == ["e"]


@pytest.mark.parametrize("options", [{"count": 0}, {"weights": [1, 1]}, {"weights": [1, -1, 1]}, {"kernel": "rbf"}])
def test_herding_refuses_bad_arguments(options):
    with pytest.raises(kmedrift.ConfigurationError):
        kmedrift.herd([1.0, 2.0, 3.0], **{"count": 2} | options)


def test_the_regularised_witness_estimates_the_density_ratio_and_ignores_noise():
    p, q = np.array([0.5, 0.3, 0.2, 0]), np.array([0.2, 0.3, 0.49, 0.01])
    np.testing.assert_allclose(FeatureWitness.fit(np.eye(4), 1e6 * p, 1e5 * q)(np.eye(4)), (q - p) / (q + p), atol=0.01)
    first, second = np.random.default_rng(3).poisson(20, (2, 100)).astype(float)
    assert np.abs((second - first) / (second + first)).max() > 0.3
    assert np.abs(FeatureWitness.fit(np.eye(100), first, second, differs=False)(np.eye(100))).max() < 0.1
