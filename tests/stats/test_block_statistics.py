"""Bins, blocks and the evidence of block sums, against independent answers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from kmedrift.stats.binning import Bins
from kmedrift.stats.blocks import Blocks
from kmedrift.stats.effect import Sides
from kmedrift.stats.evidence import Relabelings, degrees_of_freedom, kernel_evidence

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)
floats = arrays("float32", st.integers(1, 300), elements=st.floats(width=32))


@quick
@given(floats, floats)
@pytest.mark.slow
def test_the_table_gives_the_bins_of_a_binary_search(sample, others):
    bins = Bins.fit(sample, 1e-6)
    edges = bins.edges[np.isfinite(bins.edges)]
    with np.errstate(over="ignore"):
        near = [edges, np.nextafter(edges, np.float32("inf")), np.nextafter(edges, np.float32("-inf"))]
    values = np.resize(np.concatenate([sample, others, *near]) * np.float32(1), 10_000)
    expected = np.where(np.isnan(values), len(bins) - 1, np.digitize(values, bins.edges))
    assert (bins(values) == expected).all()
    assert (bins(values[:100]) == expected[:100]).all()


def test_a_frequent_value_gets_a_bin_of_its_own():
    sample = np.append(np.random.default_rng(0).normal(size=5000), [0.25] * 6).astype("float32")
    bins = Bins.fit(sample, 1e-6)
    (atom,) = np.flatnonzero(bins.is_atom)
    assert sample[bins(sample) == atom].tolist() == [0.25] * 6


@quick
@given(st.integers(1, 30_000), st.integers(1, 30_000))
def test_only_equal_blocks_are_permuted(first, second):
    blocks, rng = Blocks.plan(first, second), np.random.default_rng(0)
    sizes = [
        np.bincount(blocks.deal(side, n, rng), minlength=blocks.full[side] + 1)
        for side, n in enumerate((first, second))
    ]
    assert [side.sum() for side in sizes] == [first, second]
    assert all((side[:-1] == blocks.size).all() for side in sizes)
    assert min(blocks.full) >= min(first, second, 64)
    labels = blocks.relabelings(5, rng)
    assert (labels[0] == blocks.in_batch).all()
    assert (labels @ np.concatenate(sizes) == second).all()


@pytest.fixture
def relabelings():
    blocks = Blocks.plan(2000, 2000)
    rows = np.tile(np.append(np.full(blocks.full[0], blocks.size), 0), 2)
    return Relabelings(blocks.relabelings(3999, np.random.default_rng(0)), rows)


def test_scores_are_standard_over_relabelings(relabelings):
    sums = np.random.default_rng(1).exponential(size=(3, len(relabelings.rows))) * relabelings.rows
    scores = relabelings.standard_scores(sums)
    assert scores.mean(axis=1) == pytest.approx(0, abs=0.05)
    assert scores.std(axis=1) == pytest.approx(1, abs=0.05)


def test_cell_evidence_is_half_the_g_statistic(relabelings):
    in_batch = relabelings.labels[:, 0] > 0
    counts = np.random.default_rng(1).binomial(relabelings.rows, np.where(in_batch, 0.08, 0.05))
    table = [[counts[side].sum(), 2000 - counts[side].sum()] for side in (in_batch, ~in_batch)]
    evidence, rose = relabelings.cell_evidence(counts[None].astype(float))
    g = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    assert evidence[0, 0] == pytest.approx(g / 2, rel=0.01)
    assert rose[0, 0]


def test_kernel_evidence_follows_the_chi_squared_tail():
    statistics = np.append(30.0, np.random.default_rng(0).chisquare(6, 20_000))[None]
    evidence = kernel_evidence(statistics, degrees_of_freedom(np.ones((1, 6))))
    assert np.sqrt(2 * evidence[0, 0]) == pytest.approx(stats.norm.isf(stats.chi2.sf(30, 6)), rel=0.04)


def test_the_effect_of_single_rows_is_the_unbiased_mmd():
    x, y = np.random.default_rng(0).normal(size=(2, 3, 50)) + np.array([0, 1])[:, None, None]
    off_diagonal = 1 - np.eye(50)
    unbiased = ((x.T @ x + y.T @ y) * off_diagonal).sum() / (50 * 49) - 2 * (x.T @ y).mean()
    effect = Sides(np.ones(100), np.arange(100) >= 50).effect(np.hstack([x, y]))
    assert effect.squared == pytest.approx(unbiased, rel=1e-4)
