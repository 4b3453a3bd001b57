"""How far the dependence in one contingency table is from that in another, whatever their margins.

The distance is the Hilbert-Schmidt norm of the difference of two cross-covariance operators, of which HSIC is the
squared norm of one. Margins are taken out first: levels and nulls by raking both tables to the same shares, and
numbers by their ranks. Every function takes a stack of tables, so a bootstrap is one call.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

WAVES = 5
_ORDERS = np.arange(1, WAVES + 1, dtype=np.float32)
_LENGTHS = np.sqrt(2 * 0.5 ** (_ORDERS - 1))  # the kernel of the independence test's effect size
_RAKINGS, _HEAVIEST = 40, 1e6
# The allowance's terms, set from the gaps that Gaussian and Clayton copulas leave when cut in different places.
_BINNING, _THRESHOLD = 0.001, 0.6
_TINY = np.float32(1e-20)


@dataclass(frozen=True)
class ContingencyAxis:
    """The bins of a column: its levels, or if `is_ordered`, runs of its ranks and then one for nulls."""

    size: int
    is_ordered: bool

    @property
    def classes(self) -> np.ndarray:
        """Marks the bins that are reweighted together, one column a class."""
        each = np.eye(self.size, dtype=np.float32)
        return np.column_stack([1 - each[-1], each[-1]]) if self.is_ordered else each


@dataclass(frozen=True)
class Gaps:
    """For each pair of tables. The norm of a `difference` is 1 between a copy and independence."""

    difference: np.ndarray
    allowance: np.ndarray  # the part of that norm that other ties, or a flag's other threshold, could explain
    strength: np.ndarray  # the norm of the first table's own operator

    @property
    def excess(self) -> np.ndarray:
        return np.maximum(norms(self.difference) - self.allowance, 0)


def norms(matrices: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("rij,rij->r", matrices, matrices))


def gaps(first: np.ndarray, second: np.ndarray, x: ContingencyAxis, y: ContingencyAxis) -> Gaps:
    """Between two stacks of float32 counts, of the shape (tables, x.size, y.size)."""
    given = [_shares(each, axis=(1, 2)) for each in (first, second)]
    tables = _raked(given, x.classes, y.classes)
    left, left_norm, left_doubt = _features([table.sum(axis=2) for table in tables], x)
    right, right_norm, right_doubt = _features([table.sum(axis=1) for table in tables], y)
    scale = np.sqrt(left_norm * right_norm)[:, None, None] + 1e-6
    before, after = (a.transpose(0, 2, 1) @ table @ b / scale for a, table, b in zip(left, tables, right, strict=True))
    doubt = left_doubt + right_doubt
    for axis, across in (x, 2), (y, 1):
        if axis.size == 2:
            # A flag may have become rarer because its threshold moved, which does not quite keep its odds ratios.
            doubt += _THRESHOLD * np.linalg.norm(np.subtract(*(np.sqrt(each.sum(across)) for each in given)), axis=1)
    return Gaps(after - before, _BINNING + doubt * np.minimum(norms(before), norms(after)), norms(before))


def _shares(counts: np.ndarray, axis: int | tuple[int, int] = 1) -> np.ndarray:
    return counts / (counts.sum(axis=axis, keepdims=True) + _TINY)


def _raked(tables: list[np.ndarray], x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
    """Reweighted to common shares of their classes, which keeps odds ratios. The smaller share needs no big weight."""
    cells = [x.T @ table @ y for table in tables]
    rows, columns = (_shares(np.minimum(cells[0].sum(axis), cells[1].sum(axis))) for axis in (2, 1))
    raked = []
    for table, own in zip(tables, cells, strict=True):
        across = np.ones_like(columns)
        for _ in range(_RAKINGS):
            down = np.minimum(rows / ((own @ across[:, :, None])[:, :, 0] + _TINY), _HEAVIEST)
            earlier, across = across, np.minimum(columns / ((down[:, None] @ own)[:, 0] + _TINY), _HEAVIEST)
            if np.abs(across - earlier).max() < 1e-3:
                break
        raked.append(_shares(table * (down @ x.T)[:, :, None] * (across @ y.T)[:, None, :], axis=(1, 2)))
    return raked


def _features(margins: list[np.ndarray], axis: ContingencyAxis) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """Each side's centred features of the bins, the norm of their own covariance, and how far the sides' differ."""
    if axis.is_ordered:
        waves, mismatch = _waves([_shares(margin[:, :-1]) for margin in margins])
        features = [np.pad(each, ((0, 0), (0, 1), (0, 1))) for each in waves]
        for each, margin in zip(features, margins, strict=True):
            each[:, :, -1] = 2 * (axis.classes[:, 1] - margin[:, -1:])
    else:
        features = [axis.classes - margin[:, None, :] for margin in margins]
        mismatch = np.zeros(len(margins[0]), np.float32)
    own = [norms(each.transpose(0, 2, 1) @ (each * m[:, :, None])) for each, m in zip(features, margins, strict=True)]
    return features, (own[0] + own[1]) / 2, mismatch


def _waves(shares: list[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
    """Cosines of the rank, averaged over the other side's bins and then over the side's own.

    Ties hide what happens within a bin, so each side is shown no more than the other can see.
    """
    edges = [np.pad(np.cumsum(each, axis=1), ((0, 0), (1, 0))) for each in shares]
    overlap = np.minimum(edges[0][:, 1:, None], edges[1][:, None, 1:])
    overlap -= np.maximum(edges[0][:, :-1, None], edges[1][:, None, :-1])
    np.maximum(overlap, 0, out=overlap)
    means = []
    for ends, widths in zip(edges, shares, strict=True):
        middles = (ends[:, :-1] + widths / 2)[:, :, None]
        means.append(np.cos(np.pi * _ORDERS * middles) * np.sinc(_ORDERS * widths[:, :, None] / 2) * _LENGTHS)
    first = _shares(overlap, axis=2) @ means[1]
    second = _shares(overlap, axis=1).transpose(0, 2, 1) @ means[0]
    squares = np.einsum("rif,rif,ri->r", first, first, shares[0]) + np.einsum(
        "rif,rif,ri->r", second, second, shares[1]
    )
    return [first, second], 1 - 2 * np.einsum("rif,rif->r", first, overlap @ second) / (squares + _TINY)
