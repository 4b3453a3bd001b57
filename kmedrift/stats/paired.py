"""Cheaper estimates of MMD², from some of the pairs of rows.

Each row of x is coupled with a random row of y. Two couples give the unbiased term
h = k(x, x') + k(y, y') - k(x, y') - k(y, x'), and a design says which of those are averaged. Swapping the rows of a
couple changes the sign of its terms, so random signs give an exact null distribution.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from kmedrift.kernels.base import Gram
from kmedrift.kernels.rows import Floats
from kmedrift.settings import MAX_BLOCK_SIZE
from kmedrift.stats.asymptotic import skewed_pvalue, symmetric_pvalue
from kmedrift.stats.centring import checked
from kmedrift.stats.mmd import Estimate
from kmedrift.stats.multipliers import signs
from kmedrift.stats.resampling import Resampled
from kmedrift.stats.threads import thread_stream

_PARTNERS = 64
_ENTRIES_AT_ONCE, _COUPLES_AT_ONCE = 2**18, 2**12
_FEWEST_TO_FLIP = 128  # tiles. That many sums with random signs lose no visible power


@dataclass(frozen=True)
class Design:
    """`count` tiles. In each, `size` couples meet one another if `within`, and else `size` other couples."""

    count: int
    size: int
    within: bool

    @classmethod
    def of(cls, estimator: str, couples: int, size: int | None) -> Design:
        """Sizes are evened out, so that few rows are left over."""
        if estimator == "linear":
            return cls(couples // 2, 1, within=False)
        within = estimator == "block"
        size = int(size or 0) or (min(max(math.isqrt(couples), 2), MAX_BLOCK_SIZE) if within else _PARTNERS)
        available = couples if within else couples // 2
        count = min(-(-available // size), available // 2 if within else available)
        return cls(count, available // count, within)

    @property
    def couples(self) -> int:
        return self.count * self.size * (1 if self.within else 2)

    @property
    def terms(self) -> int:
        return self.count * self.size * (self.size - self.within)


def paired_mmd(
    gram: Gram, m: int, n: int, design: Design, n_resamples: int | None, rng: np.random.Generator
) -> Estimate:
    """MMD² between the first `m` rows of `gram` and its other `n`. Without resamples, the p-value is asymptotic."""
    shape = (design.count, -1, design.size)
    x, y = (start + rng.permutation(rows)[: design.couples].reshape(shape) for start, rows in ((0, m), (m, n)))
    couples, size = np.concatenate([x, y], axis=2), design.size
    flips_tiles = not design.within and design.count >= _FEWEST_TO_FLIP
    step = max(min(_ENTRIES_AT_ONCE // (2 * size) ** 2, _COUPLES_AT_ONCE // size), 1)
    starts, seed = range(0, design.count, step), int(rng.integers(2**63))

    def summarise(start: int) -> tuple[Floats, Floats, Floats | float]:
        """The sum of each tile's terms; two cumulants of their total under random signs; and that total resampled."""
        with np.errstate(over="ignore", invalid="ignore"):
            tiles = checked(gram(couples[start : start + step, 0], couples[start : start + step, -1]))
        terms = (tiles[:, :size, :size] - tiles[:, :size, size:]) + (tiles[:, size:, size:] - tiles[:, size:, :size])
        terms[np.abs(terms) <= 1e-13 * np.abs(tiles[:, :size, :size])] = 0  # rounding must not pass for evidence
        if design.within:
            terms[:, range(size), range(size)] = 0
        moments = np.array([(1 + design.within) * np.vdot(terms, terms), 0])
        if n_resamples is None and size > 1:
            products = terms @ terms.mT
            moments[1] = 8 * np.vdot(products, terms) if design.within else 6 * np.vdot(products, products)
        if n_resamples is None or flips_tiles:
            return terms.sum(axis=(1, 2)), moments, 0.0
        return terms.sum(axis=(1, 2)), moments, _with_signs(terms, design, n_resamples, [seed, start])

    sums, moments, null = [], np.zeros(2), np.zeros(n_resamples or 0)
    for own_sums, own_moments, own_null in thread_stream(summarise, starts, worthwhile=len(starts) > 4):
        sums.append(own_sums)
        moments += own_moments
        null += own_null
    totals = np.concatenate(sums)
    total, error = float(totals.sum()), float(np.sqrt(checked(moments)[0]))
    if n_resamples is None:
        pvalue = (skewed_pvalue if design.within else symmetric_pvalue)(total, *moments)
    else:
        if flips_tiles:
            merged = np.bincount(np.arange(design.count) % (8 * _FEWEST_TO_FLIP), totals)
            null = merged @ signs(len(merged), n_resamples, rng)[:, 1:]
        pvalue = Resampled(total, null, scale=10 * error).pvalue
    mean, used = total / design.terms, design.couples
    return Estimate(mean, pvalue, null / design.terms, (used, used), mean, error / design.terms)


def _with_signs(terms: Floats, design: Design, n_resamples: int, seed: list[int]) -> Floats:
    rng, unit = np.random.default_rng(seed), np.abs(terms).max() or 1.0
    single, sums = (terms / unit).astype(np.float32), []
    for done in range(0, n_resamples, 1000):
        shape = (len(terms), 2 - design.within, design.size, min(1000, n_resamples - done) + 1)
        drawn = signs(math.prod(shape[:-1]), shape[-1] - 1, rng).reshape(shape)
        sums.append(np.einsum("tir,tir->tr", single @ drawn[:, -1], drawn[:, 0]).sum(axis=0, dtype=np.float64)[1:])
    return unit * np.concatenate(sums)
