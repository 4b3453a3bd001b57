"""Kernel ridge regression on low-rank features, for many targets at once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

_RIDGES = np.geomspace(1e-3, 1e5, 25)  # nλ
_PRIOR_RIDGE = 0.4
_ROWS_AT_ONCE = 8192
_CAUTION = 1.4  # plain generalised cross-validation now and then overfits badly (Kim and Gu 2004)


def products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`first @ second.T` for two arrays of features by rows, added up in float64."""
    spans = (slice(start, start + _ROWS_AT_ONCE) for start in range(0, first.shape[1], _ROWS_AT_ONCE))
    return sum((first[:, span] @ second[:, span].T for span in spans), np.zeros((len(first), len(second))))


@dataclass(frozen=True, eq=False)
class Ridge:
    """The fit K (K + nλI)⁻¹ y with an intercept, where K is the product of the features. Arrays have a column a row."""

    components: np.ndarray  # the features on their principal axes, strongest first
    squares: np.ndarray  # each component's sum of squares: the eigenvalues of K

    @classmethod
    def of(cls, features: np.ndarray) -> Ridge:
        """Overwrites `features`."""
        features -= features.mean(axis=1, keepdims=True, dtype="float64").astype(features.dtype)
        squares, axes = np.linalg.eigh(products(features, features))
        kept = np.flatnonzero(squares > max(1e-6 * squares[-1], 1e-4))[::-1]
        rotation = axes.T[kept].astype(features.dtype)
        for start in range(0, features.shape[1], _ROWS_AT_ONCE):
            span = slice(start, start + _ROWS_AT_ONCE)
            features[: len(kept), span] = rotation @ features[:, span]
        return cls(features[: len(kept)], squares[kept])

    def residuals(self, targets: np.ndarray, largest: float = np.inf) -> np.ndarray:
        """Each target has the λ that generalised cross-validation picks for it, with nλ up to `largest`."""
        rows = targets.shape[1]
        centred = (targets - targets.mean(axis=1, keepdims=True, dtype="float64")).astype("float32")
        along = products(centred, self.components)
        kept = self.squares / (self.squares + _RIDGES[:, None])
        explained = (np.square(along) / self.squares) @ (kept * (2 - kept)).T
        total = np.square(centred).sum(axis=1, dtype="float64")[:, None]
        freedom = np.maximum(rows - 1 - _CAUTION * kept.sum(axis=1), 1e-9)
        ridges = _RIDGES[(np.maximum(total - explained, 1e-6 * total) / freedom**2).argmin(axis=1)].clip(max=largest)
        centred -= (along / (self.squares + ridges[:, None])).astype("float32") @ self.components
        return centred

    def uncertainty(self, known: np.ndarray) -> np.ndarray:
        """The variance at each other row of a fit to the `known` rows alone, in units of one row's noise."""
        seen = self.components[:, known]
        mean = seen.mean(axis=1, keepdims=True)
        seen -= mean
        squares, axes = np.linalg.eigh(products(seen, seen))
        whitening = (axes / np.sqrt(np.maximum(squares, 0) + _PRIOR_RIDGE)).T.astype("float32")
        whitened = whitening @ (self.components[:, ~known] - mean)
        return np.einsum("fr,fr->r", whitened, whitened)
