"""The difference between two histograms, in words and in the column's own units."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kmedrift.features.variables import NumberVariable, mid_ranks, normal_scores
from kmedrift.stats.deviance import NOTABLE, deviance
from kmedrift.wording import number, percent, short, two_digits


@dataclass(frozen=True)
class Story:
    kind: str
    text: str
    strength: float
    bins: np.ndarray  # whether each bin is one that the story is about


def of_nulls(reference: ArrayLike, batch: ArrayLike) -> Story:
    """Each side is its count of values, then of nulls."""
    before, after = np.asarray(reference), np.asarray(batch)
    text = f"nulls {percent(before[1] / before.sum())} to {percent(after[1] / after.sum())}"
    return Story("nulls", text, float(deviance(before[1], after[1], before.sum(), after.sum())), np.arange(2) > 0)


def of_levels(reference: np.ndarray, batch: np.ndarray, labels: pd.Index) -> Story:
    """The levels that changed most. The last count is of all levels too rare to have a label."""
    strengths = deviance(reference, batch, reference.sum(), batch.sum())
    before, after = reference / reference.sum(), batch / batch.sum()
    # When one level comes or goes, all others change in proportion: name only those that do more than that.
    named = [int(strengths.argmax())]
    while len(named) < 3:
        rest = np.ones(len(reference), bool)
        rest[named] = False
        further = np.minimum(deviance(reference * rest, batch * rest, reference @ rest, batch @ rest), strengths)
        if further.max() < max(NOTABLE, strengths.max() / 20):
            break
        named.append(int(further.argmax()))

    def tell(level: int) -> tuple[str, str]:
        shares = f"{percent(before[level])} to {percent(after[level])} of rows"
        if level == len(labels):
            return "levels", f"rare levels {shares}"
        label = short(str(labels[level]))
        if reference[level] == 0:
            return "new level", f"new level {label}, {percent(after[level])} of rows"
        if batch[level] == 0:
            return "lost level", f"level {label} is gone, from {percent(before[level])} of rows"
        return "levels", f"level {label} {shares}"

    told = [tell(level) for level in named]
    return Story(
        told[0][0], "; ".join(text for _, text in told), float(strengths.max()), np.arange(len(batch)) == named[0]
    )


def of_numbers(reference: np.ndarray, batch: np.ndarray, variable: NumberVariable) -> Story:
    """The simplest account that explains most of the difference."""
    sizes = reference.sum(), batch.sum()
    centres, edges = variable.centres, variable.in_own_units(variable.bins.edges)
    pooled = reference + batch

    def show(value: float) -> str:
        return number(value, variable.scale)

    def shares(bins: np.ndarray) -> str:
        return f"{percent(reference[bins].sum() / sizes[0])} to {percent(batch[bins].sum() / sizes[1])} of rows"

    def of_range(first: int, end: int) -> str:
        if first == 0:
            return f"values below {show(edges[end - 1])}"
        if end == len(pooled):
            return f"values above {show(edges[first - 1])}"
        return f"values from {show(edges[first - 1])} to {show(edges[end - 1])}"

    location, spread = score_strengths(reference, batch)
    low, middle, high = zip(*(quantiles(centres, side, (0.1, 0.5, 0.9)) for side in (reference, batch)), strict=True)
    position, ranks = np.arange(len(pooled)), mid_ranks(pooled)
    stories = []  # each with a handicap: a vaguer account has to explain more
    if show(middle[0]) != show(middle[1]):
        text = f"median {show(middle[0])} to {show(middle[1])}"
        ratio = float(middle[1]) / float(middle[0]) if low[0] > 0 else 1
        if 1e-9 < ratio < 0.8 or 1.25 < ratio < 1e9:
            text += f" ({two_digits(ratio)} times)"
        stories.append((1.0, Story("shift", text, location, (ranks > 0.5) == (middle[1] > middle[0]))))
    ranges = [f"{show(low[side])} to {show(high[side])}" for side in (0, 1)]
    if ranges[0] != ranges[1]:
        text = f"the middle 80% of rows spanned {ranges[0]}, now {ranges[1]}"
        stories.append((0.9, Story("spread", text, spread, np.abs(ranks - 0.5) > 0.35)))

    singles = deviance(reference, batch, *sizes) * variable.bins.is_atom
    atom = int(singles.argmax())
    if singles[atom] > 0:
        value = number(centres[atom], 1e-3 * max(variable.scale, abs(centres[atom]) / 10))
        text = f"the value {value}: {shares(position == atom)}"
        stories.append((0.8, Story("value", text, singles[atom], position == atom)))

    first, end = np.triu_indices(len(pooled) + 1, 1)
    before, after = (np.concatenate([[0], np.cumsum(side)]) for side in (reference, batch))
    runs = deviance(before[end] - before[first], after[end] - after[first], *sizes)
    is_tail = (first == 0) != (end == len(pooled))
    minority = (before + after)[end] - (before + after)[first] <= pooled.sum() / 2
    for handicap, kind, allowed in (0.6, "tail", is_tail), (0.45, "shape", (first > 0) & (end < len(pooled))):
        if (allowed & minority).any():
            best = int(np.where(allowed & minority, runs, -1).argmax())
            inside = (position >= first[best]) & (position < end[best])
            text = f"{of_range(first[best], end[best])}: {shares(inside)}"
            stories.append((handicap, Story(kind, text, runs[best], inside)))

    unusual = ~variable.bins.is_atom
    if 0 < pooled[unusual].sum() < pooled.sum() / 2:
        strength = float(deviance(reference[unusual].sum(), batch[unusual].sum(), *sizes))
        stories.append((0.6, Story("shape", f"values that seldom repeat: {shares(unusual)}", strength, unusual)))
    chosen = max(stories, key=lambda each: each[0] * each[1].strength)[1]
    return replace(chosen, strength=float(max(story.strength for _, story in stories)))


def score_strengths(reference: np.ndarray, batch: np.ndarray) -> tuple[float, float]:
    """Log likelihood ratios of a change in location, and in spread."""
    gaps = normal_scores(reference + batch) @ (batch / batch.sum() - reference / reference.sum())
    pooled, balance = reference.sum() + batch.sum(), reference.sum() * batch.sum() / (reference + batch).sum() ** 2
    location, spread = -pooled / 2 * np.log1p(-np.minimum(balance * gaps**2, 0.99))
    return float(location), float(spread)


def quantiles(centres: np.ndarray, counts: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    cumulative = np.cumsum(counts)
    return centres[np.minimum(np.searchsorted(cumulative, np.multiply(shares, cumulative[-1])), len(centres) - 1)]
