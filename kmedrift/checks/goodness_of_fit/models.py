"""The ways to name a model. A monitor file describes one or picks an installed one: it can name no other code."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from typing import Any

import numpy as np
from scipy.special import softmax

from kmedrift.errors import ConfigurationError
from kmedrift.kernels.rows import Floats

ENTRY_POINTS = "kmedrift.models"

# From rows to the gradient of the log density at each.
Score = Callable[[Any], Any]

_DESCRIPTION = (
    "a model must be a score function, the name of an installed one, or a mapping with `mean` and `covariance`"
)


def score_of(model: Any) -> Score:
    if callable(model):
        return model
    if isinstance(model, str):
        installed = metadata.entry_points(group=ENTRY_POINTS)
        if model not in installed.names:
            known = ", ".join(sorted(installed.names)) or "none"
            raise ConfigurationError(f"no package offers the model {model!r} under {ENTRY_POINTS}; installed: {known}")
        return installed[model].load()
    parts = [model] if isinstance(model, Mapping) else model
    if not isinstance(parts, Sequence) or not parts:
        raise ConfigurationError(_DESCRIPTION)
    return NormalMixture([_Normal.of(part) for part in parts])


@dataclass(frozen=True, eq=False)
class _Normal:
    mean: Floats
    precision: Floats
    log_peak: float

    @classmethod
    def of(cls, given: Any) -> _Normal:
        if not isinstance(given, Mapping) or set(given) - {"weight"} != {"mean", "covariance"}:
            raise ConfigurationError(_DESCRIPTION)
        try:
            mean, weight = np.atleast_1d(np.asarray(given["mean"], "float64")), float(given.get("weight", 1))
            covariance = np.asarray(given["covariance"], "float64")
            if covariance.ndim < 2:
                covariance = np.diag(np.broadcast_to(covariance, mean.shape))
            root = np.linalg.cholesky(covariance)
            is_sound = covariance.shape == (*mean.shape, mean.size) and np.allclose(covariance, covariance.T, atol=0)
        except (TypeError, ValueError):
            is_sound = False
        if not (is_sound and np.isfinite([*mean, *covariance.flat, weight]).all() and weight > 0):
            raise ConfigurationError(
                "a model's `mean` must be a list of numbers, its `covariance` as many variances or a symmetric "
                "positive definite matrix, and its `weight` positive"
            )
        return cls(mean, np.linalg.inv(covariance), float(np.log(weight) - np.log(root.diagonal()).sum()))


@dataclass(frozen=True, eq=False)
class NormalMixture:
    parts: list[_Normal]

    def __call__(self, rows: Any) -> Floats:
        points = np.asarray(rows, "float64").reshape(len(rows), -1)
        for part in self.parts:
            if len(part.mean) != points.shape[1]:
                raise ConfigurationError(f"the model has {len(part.mean)} means for {points.shape[1]} columns")
        scores = np.stack([(part.mean - points) @ part.precision for part in self.parts])
        logs = [p.log_peak + (s * (points - p.mean)).sum(axis=1) / 2 for p, s in zip(self.parts, scores, strict=True)]
        return np.einsum("pr,prc->rc", softmax(logs, axis=0), scores)
