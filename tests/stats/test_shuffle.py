import numpy as np
import pytest
from scipy import stats

from kmedrift.stats.blocks import Blocks
from kmedrift.stats.shuffle import Shuffle


@pytest.mark.parametrize("size", [1, 2, 3, 17, 1024, 1025, 100_003])
def test_every_place_is_taken_once_whatever_the_chunks(size):
    shuffle = Shuffle(size, key=5)
    places = shuffle.places(0, size)
    assert np.array_equal(np.sort(places), np.arange(size))
    assert np.array_equal(shuffle.places(size // 3, size - size // 3), places[size // 3 :])


def test_ten_billion_rows_need_no_more_memory():
    places = Shuffle(10**10, key=1).places(10**10 - 100_000, 100_000)
    assert len(np.unique(places)) == 100_000
    assert stats.kstest(places / 10**10, "uniform").pvalue > 0.001


def test_blocks_are_equal_and_leave_out_the_unused_rows():
    blocks = Blocks.plan(70_001, 9_000)
    dealt = blocks.of_places(0, Shuffle(100_000, key=2).places(0, 100_000), 70_001)
    unused, *full, remainder = np.bincount(dealt + 1)
    assert (unused, set(full), remainder) == (29_999, {blocks.size}, 70_001 % blocks.size)


@pytest.mark.parametrize(
    "values",
    [np.arange(40_000), np.arange(40_000) % 256, np.arange(40_000) % 2, np.arange(40_000) < 300],
    ids=["sorted", "with the grid's period", "alternating", "in one run"],
)
def test_block_sums_of_ordered_rows_vary_as_under_a_true_shuffle(values):
    size, blocks = len(values), Blocks.plan(len(values), len(values))
    standard = (values - values.mean()) / values.std()
    scatters = []
    for key in range(150):
        dealt = blocks.of_places(0, Shuffle(size, key).places(0, size), size)
        scatters.append(np.square(np.bincount(dealt, standard)[: blocks.full[0]]).sum() / blocks.size)
    assert stats.kstest(scatters, stats.chi2(blocks.full[0] - 1).cdf).pvalue > 0.001
