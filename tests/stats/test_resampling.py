import numpy as np
import pytest
from scipy import stats

from kmedrift import ConfigurationError
from kmedrift.stats.resampling import permutation_pvalue, relabelings, seed_of


def test_the_observed_statistic_counts_so_a_pvalue_is_never_zero():
    assert permutation_pvalue(np.inf, np.arange(99)) == 0.01
    assert permutation_pvalue(-1, np.arange(99)) == 1
    np.testing.assert_array_equal(permutation_pvalue([2.5, 2, 0.5], [0, 1, 2]), [0.25, 0.5, 0.75])


def test_rounding_errors_are_ties():
    assert permutation_pvalue(0.1 + 0.2, [0.3] * 9) == 1
    assert permutation_pvalue(1e-9, [0] * 9, scale=1) == 1
    assert permutation_pvalue(1e-9, [0] * 9, scale=1e-9) == 0.1


def test_nan_is_never_evidence():
    assert permutation_pvalue(np.nan, [0, 1, 2]) == 1
    assert permutation_pvalue(5, [0, np.nan, np.nan]) == 0.75


def test_relabelings_start_with_the_observed_one_and_are_uniform():
    labels = relabelings(3, 2, 20_000, 0)
    assert labels.dtype == np.float32
    assert labels[0].tolist() == [0, 0, 0, 1, 1]
    _, counts = np.unique(labels[1:], axis=0, return_counts=True)
    assert len(counts) == 10
    assert stats.chisquare(counts).pvalue > 0.01


def test_tied_random_keys_never_change_the_size_of_a_side():
    class CoarseGenerator(np.random.Generator):
        def integers(self, *args, **kwargs):
            return super().integers(*args, **kwargs) & np.uint64(0x0000000F0000000F)

    assert (relabelings(7, 4, 200, CoarseGenerator(np.random.PCG64(0))).sum(axis=1) == 4).all()


def test_seeds_can_be_stored():
    assert seed_of(np.int32(7)) == 7
    assert seed_of(np.random.default_rng(1)) == seed_of(np.random.default_rng(1)) < 2**63
    assert seed_of(None) != seed_of(None)


@pytest.mark.parametrize("rng", [-1, 2**63, 1.0, True, "0"])
def test_other_seeds_are_refused(rng):
    with pytest.raises(ConfigurationError, match="rng must be"):
        seed_of(rng)
