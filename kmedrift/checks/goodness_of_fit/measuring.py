"""The fused Stein test, in time linear in the rows, and what each of its views says."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kmedrift import wording
from kmedrift.errors import InputError
from kmedrift.kernels import Gaussian
from kmedrift.kernels.rows import Floats
from kmedrift.stats.fusion import Fused
from kmedrift.stats.multipliers import signs
from kmedrift.stats.resampling import Resampled
from kmedrift.stats.stein import MAX_COLUMNS, SteinFeatures
from kmedrift.verdicts import Finding, FindingKind, KernelChoice

_BLOCKS = 256
_SHAPE = "its shape is not the model's"
_SLOPES = "it does not follow the other columns as the model says"
_JOINT = "its distribution, given the other columns, is not the model's"
# For each family of SteinFeatures: its share of the test, and its words for a negative sum and for a positive one.
_FAMILIES: tuple[tuple[float, str, str], ...] = (
    (1.0, "higher than the model implies", "lower than the model implies"),
    (1.0, "more spread out than the model implies", "less spread out than the model implies"),
    (1.0, _SHAPE, _SHAPE),
    (0.7, _SLOPES, _SLOPES),
    (0.5, _JOINT, _JOINT),
    (0.5, _JOINT, _JOINT),
)


@dataclass(frozen=True, eq=False)
class Misfit:
    fused: Resampled
    effect: float
    findings: tuple[Finding, ...]  # one for each column, strongest first, whatever its p-value
    kernels: tuple[KernelChoice, ...]


def scores_at(returned: Any, names: Sequence[Any], rows: int) -> Floats:
    """What a score function returned, as a matrix with a column for each of `names`."""
    if len(names) > MAX_COLUMNS:
        raise InputError(f"a goodness-of-fit test takes up to {MAX_COLUMNS} columns, not {len(names):,}")
    if isinstance(returned, pd.DataFrame) and set(names) <= set(returned.columns):
        returned = returned[list(names)]
    try:
        scores = np.asarray(returned, "float64")
    except (TypeError, ValueError):
        raise InputError("the score function must return numbers") from None
    scores = scores[:, None] if scores.ndim == 1 else scores
    if scores.shape != (rows, len(names)):
        raise InputError(f"the score function must return {rows:,} rows of {len(names)} numbers, not {scores.shape}")
    return scores


def measure_misfit(
    points: Floats,
    scores: Floats,
    names: Sequence[str],
    n_resamples: int,
    rng: np.random.Generator,
    groups: np.ndarray | None = None,
) -> Misfit:
    """Rows, or their `groups`, are dealt into blocks whose sums have their signs flipped."""
    low, middle, high = np.quantile(points, (0.1, 0.5, 0.9), axis=0)
    scale = np.where(high > low, (high - low) / 2.56, 1 / np.maximum(np.abs(scores).mean(axis=0), 1e-12))
    points, scores = np.clip((points - middle) / scale, -1e6, 1e6), np.clip(scores * scale, -1e100, 1e100)
    features = SteinFeatures.fit(points[rng.permutation(len(points))[:2000]], rng)
    units = np.arange(len(points)) if groups is None else groups
    labels = (rng.permutation(units.max() + 1) % _BLOCKS)[units]
    sizes = np.bincount(labels)
    blocks = np.split(np.argsort(labels, kind="stable"), np.cumsum(sizes)[:-1])
    by_block = [list(features.sums(points[rows], scores[rows])) for rows in blocks]
    sums = np.array([np.concatenate([family.ravel() for family in each]) for each in by_block]).T
    sums /= np.sqrt(np.square(sums).sum(axis=1, keepdims=True)) + 1e-300
    totals = sums.sum(axis=1)

    views: list[tuple[int | None, int, slice, float]] = []  # a column (None for all), a family, a span and a prior
    start = 0
    for family, (share, *_) in enumerate(_FAMILIES):
        if width := by_block[0][family].shape[1]:
            spans = [slice(start + at * width, start + (at + 1) * width) for at in range(len(names))]
            views += [(column, family, span, share / len(names)) for column, span in enumerate(spans)]
            views.append((None, family, slice(start, spans[-1].stop), share / 2))
            start = spans[-1].stop
    resampled = sums.astype("float32") @ signs(len(blocks), n_resamples, rng)
    centred = sums - totals[:, None] * (sizes / len(points))
    resampled[:, 0] = _unskewed(totals, centred)
    fused = Fused.of_scores(resampled, [view[2] for view in views], [view[3] for view in views])

    # A feature's squared mean over its mean square, with the sampling noise taken out.
    within = np.square(centred).sum(axis=1)
    odds = (np.square(totals) - within) / (len(points) * within + 1e-12)
    effects = [float(np.sqrt(1 - 1 / (1 + max(odds[view[2]].mean(), 0)))) for view in views]
    findings: dict[int | None, Finding] = {}
    adjusted = fused.adjusted_pvalues()
    # Far from the model all evidence saturates, and the effect tells which view is the simplest account.
    for at in np.lexsort((-np.array(effects), adjusted)):
        column, family, span, _ = views[at]
        if column is None:
            about, words = tuple(names), "together they do not fit the model, though none stands out"
        else:
            about, words = (names[column],), _FAMILIES[family][1:][int(totals[span.start] > 0)]
        finding = Finding(
            about, FindingKind.MISFIT, float(adjusted[at]), effects[at], f"{wording.listed(about)}: {words}"
        )
        findings.setdefault(column, finding)
    if min(adjusted[at] for at, view in enumerate(views) if view[0] is not None) <= adjusted.min() * 3:
        del findings[None]
    how = "Stein kernel on standardised columns, from the median distance"
    kernels = [KernelChoice("gaussian", tuple(names), h, how, Gaussian(h).to_dict()) for h in features.bandwidths]
    kernels += [KernelChoice(each, tuple(names), None, "Stein kernel, fixed") for each in ("linear", "cosines")]
    return Misfit(fused.resampled, max(effects), tuple(findings.values()), tuple(kernels))


def _unskewed(totals: Floats, centred: Floats) -> Floats:
    """Sign flips take the terms to be symmetric. This corrects a self-normalised sum for their skew (Hall 1992)."""
    third = (centred**3).sum(axis=1) / (np.square(centred).sum(axis=1) ** 1.5 + 1e-12) / 3
    corrected = totals + third * totals**2 + third**2 * totals**3 / 3 + third / 2
    return np.clip(corrected, -np.abs(totals), np.abs(totals))
