"""Kernel matrices with their row and column levels taken out, which changes neither MMD nor HSIC."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kmedrift.errors import InputError
from kmedrift.kernels.base import Gram, Index
from kmedrift.kernels.rows import Floats

_ANCHORS = 32


@dataclass(frozen=True)
class Centred:
    """Tiles of k(i, j) - level[i] - level[j].

    Resamples are summed in float32, whose seven digits would otherwise be spent on what all entries share.
    """

    gram: Gram
    level: Floats

    def __call__(self, first: Index, second: Index) -> Floats:
        tile = self.gram(first, second)
        tile -= self.level[first, None]
        tile -= self.level[second]
        return tile


def roughly_centred(gram: Gram, n: int, rng: np.random.Generator) -> tuple[Centred, float]:
    """Centres on a few random rows, in linear time. Also gives the size of an entry that is then off the diagonal."""
    anchors = rng.permutation(n)[:_ANCHORS]
    own = (anchors, np.arange(len(anchors)))
    sample = checked(gram(slice(n), anchors))
    sample[own] = np.nan
    means = np.nanmean(sample, axis=1)
    level = means - means.mean() / 2
    spread = np.nanmean(np.abs(sample - level[:, None] - level[anchors]))
    # What is left of a constant matrix is float64 rounding, which must not pass for variation.
    return Centred(gram, level), float(max(spread, 1e-8 * np.nanmean(np.abs(sample))))


def u_centred(matrix: Floats) -> Floats:
    """A symmetric matrix without its diagonal, and with the rest of each row and column summing to zero."""
    n = len(matrix)
    sums = matrix.sum(axis=1) - matrix.diagonal()
    level = sums / (n - 2) - sums.sum() / (2 * (n - 1) * (n - 2))
    centred = matrix - level[:, None] - level
    np.fill_diagonal(centred, 0)
    return centred


def checked(values: Floats) -> Floats:
    """`values`, which come from a kernel, unless they have overflowed."""
    if not np.isfinite(values).all():
        raise InputError("the kernel overflows on these rows: rescale them, or use a bounded kernel such as Gaussian")
    return values
