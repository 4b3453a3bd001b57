"""Which columns depend on which, in words."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from kmedrift.checks.independence.fusion import FusedHSIC
from kmedrift.checks.independence.sides import ColumnSet, Side
from kmedrift.verdicts import Figures, Finding, FindingKind, Measure
from kmedrift.wording import listed

_SPECIAL = {"nulls", "lowest values", "highest values", "most frequent value"}


def dependent_pairs(dependence: FusedHSIC, alpha: float) -> tuple[Finding, ...]:
    """The pairs behind a rejection, strongest first. Columns together are named only if none of them alone is."""
    pvalues, evidence = dependence.fused.adjusted_pvalues(), np.asarray(dependence.fused.observed)
    effects = np.clip(dependence.effects, 0, 1)
    pairs = [(i, j, dependence.x.parts[i], dependence.y.parts[j]) for i, j in np.argwhere(pvalues <= alpha)]
    pairs.sort(key=lambda pair: (pair[2].is_joint + pair[3].is_joint, -evidence[pair[:2]]))
    kept: list[tuple[int, int, ColumnSet, ColumnSet]] = []
    for i, j, x, y in pairs:
        if not (x.is_joint or y.is_joint) or not any(_within(a, x) and _within(b, y) for _, _, a, b in kept):
            kept.append((i, j, x, y))
    kept.sort(key=lambda pair: (pvalues[pair[:2]], -effects[pair[:2]]))
    scores = dependence.pairings.scores(slice(1))[0]
    return tuple(
        Finding(
            columns=(*x.columns, *y.columns),
            kind=FindingKind.DEPENDENCE,
            pvalue=float(pvalues[i, j]),
            effect_size=float(effects[i, j]),
            description=f"{named(x.columns)} and {named(y.columns)}: {_relation(dependence, x, y, scores)} "
            f"(normalised HSIC {effects[i, j]:.3g})",
            figures=Figures(Measure.DEPENDENCE, after=float(effects[i, j])),
        )
        for i, j, x, y in kept
    )


def named(columns: Iterable[str]) -> str:
    """One side of a dependence. Brackets keep a list apart from the other side's."""
    names = list(columns)
    return names[0] if len(names) == 1 else f"({listed(names, most=5)})"


def _within(smaller: ColumnSet, larger: ColumnSet) -> bool:
    return set(smaller.columns) <= set(larger.columns)


def _relation(dependence: FusedHSIC, x: ColumnSet, y: ColumnSet, scores: np.ndarray) -> str:
    """Says what the largest score between the two parts is about."""
    first, second = named(x.columns), named(y.columns)
    if x.is_joint or y.is_joint:
        return f"{second} depends on {first}" + ", taken together" * (len(x.columns) + len(y.columns) > 2)
    block = scores[x.features, y.features]
    strength = np.square(block) * np.outer(_weights(dependence.x, x), _weights(dependence.y, y))
    strength[0, 0] *= 5  # the plainest account stands unless another is far stronger
    i, j = np.unravel_index(strength.argmax(), block.shape)
    aspects = dependence.x.aspects[x.features][i], dependence.y.aspects[y.features][j]
    if aspects == ("trend", "trend"):
        return f"{second} {'rises' if block[i, j] > 0 else 'falls'} with {first}"
    if aspects == ("spread", "spread"):
        return f"the spread of {second} changes with the spread of {first}"
    if _SPECIAL.isdisjoint(aspects):
        return f"{second} depends on {first}"
    first, second = (
        f"the {aspect} of {name}" if aspect in _SPECIAL else name
        for aspect, name in zip(aspects, (first, second), strict=True)
    )
    return f"{second} and {first} go together"


def _weights(side: Side, part: ColumnSet) -> np.ndarray:
    return side.weights[part.kernels, part.features].max(axis=0)
