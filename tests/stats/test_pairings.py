import numpy as np
import pytest

from kmedrift.stats.pairings import FOLDS, shuffles, swaps

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1100, 3)).astype("float32")
Y = (X[:, :2] * [0.5, 0] + RNG.normal(size=(1100, 2)) + 4).astype("float32")


def test_each_swap_is_a_real_permutation_of_rows():
    paired = swaps(X.__getitem__, Y.__getitem__, len(X), 5, np.random.default_rng(1))
    replay = np.random.default_rng(1)
    folds = np.array_split(replay.permutation(len(X))[:1088].reshape(-1, 32), FOLDS)
    shifts = replay.integers(32, size=(6, FOLDS))
    shifts[0] = 0
    for scores, shift in zip(paired.scores(slice(None)), shifts, strict=True):
        sums = sum(
            (X[rows] - X[rows].mean(axis=0)).T @ Y[rows[np.arange(32) ^ h]]
            for sets, h in zip(folds, shift, strict=True)
            for rows in sets
        )
        np.testing.assert_allclose(scores, sums / np.sqrt(34 * 31), atol=1e-4)
    assert paired.rows_used == 1088


@pytest.mark.parametrize("scheme", [shuffles, swaps])
def test_scores_show_dependence_and_resamples_are_standard_normal(scheme):
    paired = scheme(X.__getitem__, Y.__getitem__, len(X), 2000, np.random.default_rng(1))
    scores = paired.scores(slice(None))
    assert scores[0, 0, 0] == pytest.approx(0.5 * np.sqrt(len(X)), rel=0.15)
    np.testing.assert_allclose(scores[1:, 1:, 1].mean(axis=0), 0, atol=0.1)
    np.testing.assert_allclose(scores[1:, 1:, 1].std(axis=0), 1, atol=0.1)
    np.testing.assert_allclose(paired.folds.sum(axis=0) / np.sqrt(paired.fold_terms.sum()), scores[0], atol=1e-3)
