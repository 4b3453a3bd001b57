"""Cross-covariances of two sides' features, under the observed pairing of rows and under random ones.

Both schemes draw from a group of permutations, so a test built on either has an exact level. Scores are sums of
products divided by the root of their number: about standard normal for independent features of unit variance.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kmedrift.stats.threads import thread_map

# The float32 features of some rows, given by their numbers: one row a row.
Features = Callable[[np.ndarray], np.ndarray]

FOLDS = 16
_SEATS = 32  # rows in a set, a power of two; one part in this many of the information is lost
_SETS_AT_ONCE = 128
_ALWAYS_SHUFFLED = FOLDS * _SEATS
_SHUFFLED_ROWS, _SHUFFLED_PRODUCTS = 2000, 4_000_000


@dataclass(frozen=True)
class Pairings:
    """`scores(some)` has the shape (pairings, x features, y features). Pairing 0 is the observed one.

    `folds` splits the observed sums of products among random parts of the rows, with `fold_terms` terms in each.
    """

    scores: Callable[[slice], np.ndarray]
    folds: np.ndarray
    fold_terms: np.ndarray
    rows_used: int


def pairings(x: Features, y: Features, n: int, n_resamples: int, rng: np.random.Generator) -> Pairings:
    """Shuffles of all rows where those are cheap, otherwise swaps within sets of rows."""
    first = np.arange(1)
    products = n * x(first).size * y(first).size
    is_small = n < _ALWAYS_SHUFFLED or (n <= _SHUFFLED_ROWS and products <= _SHUFFLED_PRODUCTS)
    return (shuffles if is_small else swaps)(x, y, n, n_resamples, rng)


def shuffles(x: Features, y: Features, n: int, n_resamples: int, rng: np.random.Generator) -> Pairings:
    """Any permutation of one side's rows. Each costs a pass over the rows."""
    rows = rng.permutation(n)
    left, right = (features - features.mean(axis=0) for features in (x(rows), y(rows)))
    orders = np.tile(np.arange(n, dtype=np.min_scalar_type(n)), (n_resamples + 1, 1))
    rng.permuted(orders[1:], axis=1, out=orders[1:])
    scaled = np.ascontiguousarray(left.T / np.float32(np.sqrt(n)))

    def scores(some: slice) -> np.ndarray:
        return np.array([scaled @ right.take(order, axis=0) for order in orders[some]])

    folds = np.array_split(np.arange(n), min(FOLDS, n))
    sums = np.array([left[fold].T @ right[fold] for fold in folds])
    return Pairings(scores, sums, np.array([len(fold) for fold in folds]), n)


def swaps(x: Features, y: Features, n: int, n_resamples: int, rng: np.random.Generator) -> Pairings:
    """Permutations that cost nothing a row, after one pass over the rows.

    Rows are dealt at random into sets of 32 seats, and the sets into folds; the few rows left over are not used.
    A pairing draws a number h for each fold, and in each of its sets gives seat a the y of seat a XOR h. In the
    Walsh-Hadamard basis of the seats that only flips signs, so the sum of products for each fold and each basis
    vector gives every pairing. Leaving out the constant vector centres the features within each set.
    """
    walsh = np.ones((1, 1), dtype=np.float32)
    while len(walsh) < _SEATS:
        walsh = np.block([[walsh, walsh], [walsh, -walsh]])
    transform = walsh[1:] / np.float32(np.sqrt(_SEATS))
    sets = rng.permutation(n)[: n - n % _SEATS].reshape(-1, _SEATS)
    folds = np.array_split(sets, FOLDS)
    first = np.arange(1)
    sums = np.zeros((FOLDS, _SEATS - 1, x(first).size, y(first).size), dtype=np.float32)

    def add_up(fold: int) -> None:
        for start in range(0, len(folds[fold]), _SETS_AT_ONCE):
            seats = folds[fold][start : start + _SETS_AT_ONCE].T
            left, right = (
                (transform @ side(seats.ravel()).reshape(_SEATS, -1)).reshape(_SEATS - 1, seats.shape[1], -1)
                for side in (x, y)
            )
            sums[fold] += left.transpose(0, 2, 1) @ right

    thread_map(add_up, range(FOLDS))
    terms = np.array([len(fold) for fold in folds]) * (_SEATS - 1)
    shifts = rng.integers(_SEATS, size=(n_resamples + 1, FOLDS))
    shifts[0] = 0

    def scores(some: slice) -> np.ndarray:
        signs = walsh[shifts[some], 1:].reshape(-1, FOLDS * (_SEATS - 1)) / np.float32(np.sqrt(terms.sum()))
        return (signs @ sums.reshape(signs.shape[1], -1)).reshape(-1, *sums.shape[2:])

    return Pairings(scores, sums.sum(axis=1), terms, sets.size)
