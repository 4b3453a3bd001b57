"""One statistic from all views: the log of their prior-weighted mean likelihood ratio, for every relabeling."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kmedrift.features.views.base import Form, ViewAspect, ViewSet
from kmedrift.stats.evidence import Relabelings, degrees_of_freedom, kernel_evidence
from kmedrift.stats.fusion import Fused, log_sum_exp
from kmedrift.stats.threads import thread_map

_VALUES_AT_ONCE = 1 << 18


@dataclass(frozen=True, eq=False)
class _Piece:
    """Some views of one set."""

    position: int
    views: ViewSet
    span: slice


def fuse(view_sets: list[ViewSet], relabelings: Relabelings, dimension: int) -> Fused:
    resamples = relabelings.labels.shape[1]
    priors: Counter[ViewAspect] = Counter()
    for views in view_sets:
        priors[views.aspect] += views.prior.sum()
    weights = {aspect: aspect.weight_in(dimension) for aspect in priors}
    total = sum(weights.values())

    def weigh(slab: list[_Piece]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        aspect = slab[0].views.aspect
        evidence = _evidence(slab, relabelings)
        prior = np.concatenate([piece.views.prior[piece.span] for piece in slab])
        evidence += np.log(prior * (weights[aspect] / total / priors[aspect])).astype("float32")[:, None]
        return evidence[:, 0].copy(), evidence.max(axis=0), log_sum_exp(evidence)

    slabs = list(_slabs(view_sets, max(_VALUES_AT_ONCE // max(relabelings.labels.shape), 64)))
    observed = [np.empty(len(views.prior)) for views in view_sets]
    statistics, largest = np.full((2, resamples), -np.inf if slabs else 0.0)
    for slab, (first, most, fused) in zip(slabs, thread_map(weigh, slabs), strict=True):
        statistics = np.logaddexp(statistics, fused)
        largest = np.maximum(largest, most)
        for piece in slab:
            size = len(observed[piece.position][piece.span])
            observed[piece.position][piece.span], first = first[:size], first[size:]
    return Fused(statistics, largest, observed)


def _slabs(view_sets: list[ViewSet], features: int) -> Iterator[list[_Piece]]:
    """Pieces of one aspect, together about so many features: few NumPy calls, on arrays that fit the cache."""
    slab: list[_Piece] = []
    size = 0
    for position, views in sorted(enumerate(view_sets), key=lambda each: each[1].aspect.name):
        step = len(views.prior) if views.form is Form.KERNEL else features
        for start in range(0, len(views.prior), step):
            if slab and (size >= features or slab[0].views.aspect != views.aspect):
                yield slab
                slab, size = [], 0
            slab.append(_Piece(position, views, slice(start, start + step)))
            size += len(views.sums) if views.form is Form.KERNEL else len(views.prior[start : start + step])
    if slab:
        yield slab


def _evidence(slab: list[_Piece], relabelings: Relabelings) -> np.ndarray:
    first = slab[0].views
    if first.form is Form.KERNEL:
        return _kernel_evidence([piece.views for piece in slab], relabelings)
    sums = np.concatenate([piece.views.sums[piece.span] for piece in slab])
    if first.form is Form.SCORE:
        return relabelings.score_evidence(sums)
    evidence, rose = relabelings.cell_evidence(sums)
    evidence += np.float32(np.log(2 * (1 - first.rising)))
    evidence += rose * np.float32(np.log(first.rising / (1 - first.rising)))
    return evidence


def _kernel_evidence(view_sets: list[ViewSet], relabelings: Relabelings) -> np.ndarray:
    step = max(_VALUES_AT_ONCE // max(relabelings.labels.shape), 64)
    statistics, degrees = [], []
    for views in view_sets:
        assert views.weights is not None
        total = np.zeros((len(views.weights), relabelings.labels.shape[1]))
        for start in range(0, len(views.sums), step):
            scores = relabelings.standard_scores(views.sums[start : start + step])
            if views.aspect.is_one_sided:
                scores.clip(0, np.inf, out=scores)
            total += views.weights[:, start : start + step] @ np.square(scores, out=scores)
        statistics.append(total)
        degrees.append(degrees_of_freedom(views.weights.astype("float64")))
    return kernel_evidence(np.concatenate(statistics), np.concatenate(degrees))
