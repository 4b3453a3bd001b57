"""A Gaussian kernel at low rank, through its values at a few landmarks. Arrays are coordinates by items."""

from __future__ import annotations

import numpy as np


def squared_distances(landmarks: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Landmarks by points, in their own precision. Both must be near the origin: see `kernels.distances` if not."""
    distances = (-2 * landmarks.T) @ points
    distances += np.square(landmarks).sum(axis=0)[:, None]
    distances += np.square(points).sum(axis=0)
    return distances.clip(0, np.inf, out=distances)  # three times as quick as `np.maximum` with a number


def gaussian(squared: np.ndarray, bandwidth: float) -> np.ndarray:
    """exp(-r² / 2h²), from squared distances."""
    exponents = squared * float(-0.5 / bandwidth**2)
    exponents.clip(-30, np.inf, out=exponents)  # denormal numbers are slow
    return np.exp(exponents, out=exponents)


def similarities(landmarks: np.ndarray, points: np.ndarray, bandwidth: float) -> np.ndarray:
    return gaussian(squared_distances(landmarks, points), bandwidth)


def nystrom_map(landmarks: np.ndarray, bandwidth: float, floor: float = 1e-4) -> np.ndarray:
    """The matrix that turns `similarities` into features whose inner products are about the kernel (Nyström).

    Axes with less than `floor` times the largest eigenvalue are dropped.
    """
    exact = landmarks.astype("float64")
    variances, axes = np.linalg.eigh(similarities(exact, exact, bandwidth))
    kept = variances > floor * variances[-1]
    return (axes[:, kept] / np.sqrt(variances[kept])).T
