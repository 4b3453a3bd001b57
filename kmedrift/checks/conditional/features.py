"""The kernel on the context: a sum of one kernel for each column and two Gaussian kernels on all, at low rank."""

from __future__ import annotations

import numpy as np

from kmedrift.features.coordinates import coordinates, indicators, is_null, ranks
from kmedrift.features.encoding import Rows
from kmedrift.features.variables import LevelVariable, Variable, rank_cosines
from kmedrift.kernels.landmarks import nystrom_map, similarities, squared_distances
from kmedrift.verdicts import KernelChoice

_OWN_FEATURES = 320  # of all columns together
_WAVES = 24
_JOINT_LEVELS = 16
_LANDMARKS = (48, 256)  # fewest, most
_WIDTHS = ((0.5, 0.25), (0.05, 0.75))  # a quantile of the distances, and its share of the landmarks


def context_features(
    variables: list[Variable], rows: Rows, rng: np.random.Generator
) -> tuple[np.ndarray, list[KernelChoice]]:
    """Features by rows. Nothing here knows which side a row is on."""
    width = max(_OWN_FEATURES // len(variables), 4)
    parts, choices = [np.zeros((1, len(rows)), "float32")], []
    for index, (variable, bins) in enumerate(zip(variables, rows.bins, strict=True)):
        if isinstance(variable, LevelVariable):
            parts.append(indicators(variable, bins, width))
            choices.append(KernelChoice("delta", (variable.name,), None, f"context: up to {width} levels"))
        else:
            parts.append(_of_number(variables, rows, index, min(width, _WAVES)))
            choices.append(KernelChoice("rank cosines", (variable.name,), None, "context: ridge by cross-validation"))
        if (nulls := is_null(variable, bins)).any():
            parts.append(nulls[None])
    names = tuple(dict.fromkeys(variable.name for variable in variables))
    if len(variables) > 1 and len(points := coordinates(variables, rows, _JOINT_LEVELS)) > 1:
        total = np.clip(len(rows) // 4, *_LANDMARKS)
        for quantile, share in _WIDTHS:
            features, bandwidth = _nystrom(points, int(total * share), quantile, rng)
            parts.append(features)
            how = f"context: {quantile:.0%} quantile of pooled distances between ranks; rank {len(features)}"
            choices.append(KernelChoice("gaussian", names, bandwidth, how))
    return np.vstack(parts, dtype="float32"), list(dict.fromkeys(choices))


def _of_number(variables: list[Variable], rows: Rows, index: int, waves: int) -> np.ndarray:
    """A column with few values, such as the hour, can have any effect; another a smooth one, or a straight line."""
    variable = variables[index]
    assert not isinstance(variable, LevelVariable)
    counts, known = variable.counts[:-1], ~np.isnan(rows.standard[index])
    if not counts.any():
        return np.zeros((0, len(rows)))
    values = int(np.count_nonzero(counts))
    if values <= waves:
        cosines = np.pad(rank_cosines(1.0 * (counts > 0), values - 1), ((0, 0), (0, 1)))[:, rows.bins[index]]
    else:
        cosines = np.cos(np.arange(1, waves + 1, dtype="float32")[:, None] * (np.pi * ranks(variables, rows, index)))
    cosines /= np.arange(1, len(cosines) + 1, dtype="float32")[:, None]
    line = variable.bounded(rows.standard[index]) * known
    return np.vstack([cosines, line / max(line.std(), 1e-6)])


def _nystrom(points: np.ndarray, count: int, quantile: float, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    some = points[:, rng.permutation(points.shape[1])[: 8 * count]]
    landmarks = some[:, np.sort(np.unique(some, axis=1, return_index=True)[1])[:count]]
    between = squared_distances(landmarks, landmarks).astype("float64")
    apart = between[between > 1e-4]
    bandwidth = float(np.quantile(apart, quantile)) ** 0.5 if len(apart) else 1.0
    return nystrom_map(landmarks, bandwidth).astype("float32") @ similarities(landmarks, points, bandwidth), bandwidth
