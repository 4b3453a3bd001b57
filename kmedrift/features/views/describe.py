"""The difference between two histograms, as figures in the column's own units. The last bin of each is the nulls."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kmedrift.features.variables import LevelVariable, NumberVariable, Variable, mid_ranks, normal_scores
from kmedrift.features.views.base import Story
from kmedrift.stats.deviance import NOTABLE, deviance
from kmedrift.verdicts import Condition, Figures, FindingKind, Measure

_MAX_LEVELS_NAMED = 3
_MAX_RESPELT = 10  # levels, for which a near match is sought


def share(reference: np.ndarray, batch: np.ndarray, bins: np.ndarray, rows: Condition | str | None = None) -> Figures:
    """Of all rows, null or not, those in the `bins`. A condition picks them, or words describe them."""
    before, after = (float(side[: len(bins)] @ bins / max(side.sum(), 1)) for side in (reference, batch))
    if isinstance(rows, str):
        return Figures(Measure.SHARE, before, after, what=rows)
    return Figures(Measure.SHARE, before, after, rows=rows)


def of_nulls(reference: np.ndarray, batch: np.ndarray, rows: Condition | str) -> Story:
    is_null = np.arange(len(batch)) == len(batch) - 1
    strength = float(deviance(reference[-1], batch[-1], reference.sum(), batch.sum()))
    return Story(FindingKind.NULLS, share(reference, batch, is_null, rows), strength, is_null)


def of_values(reference: np.ndarray, batch: np.ndarray, variable: Variable) -> Story | None:
    if not (reference[:-1].any() and batch[:-1].any()):
        return None
    if isinstance(variable, LevelVariable):
        story = _of_levels(reference, batch, variable)
    else:
        story = _of_numbers(reference, batch, variable)
    return replace(story, bins=np.append(story.bins, False))


def kind_of_level(figures: Figures) -> FindingKind:
    if figures.before and figures.after:
        return FindingKind.LEVELS
    return FindingKind.LOST_LEVEL if figures.before else FindingKind.NEW_LEVEL


def of_medians(before: Sequence[float], after: Sequence[float], aspect: str | None, unit: str | None) -> Figures:
    """From each side's 10%, 50% and 90% quantiles. There is a factor only if it fits all three."""
    with np.errstate(all="ignore"):
        logs = np.log(np.divide(after, before, dtype="float64"))
        is_scaled = np.log(1.2) < abs(logs[1]) < 20 and np.nanmax(np.abs(logs - logs[1])) < 0.3 * abs(logs[1])
    factor = float(np.exp(logs[1])) if is_scaled else None
    return Figures(Measure.MEDIAN, float(before[1]), float(after[1]), factor, aspect=aspect, unit=unit)


def of_spreads(before: Sequence[float], after: Sequence[float], aspect: str | None, unit: str | None) -> Figures:
    """From the same quantiles."""
    ends = float(before[0]), float(before[2]), float(after[0]), float(after[2])
    return Figures(Measure.SPREAD, ends[1] - ends[0], ends[3] - ends[2], aspect=aspect, unit=unit, ends=ends)


def _of_levels(whole_reference: np.ndarray, whole_batch: np.ndarray, variable: LevelVariable) -> Story:
    """The levels that changed most."""
    reference, batch = whole_reference[:-1], whole_batch[:-1]
    strengths, position = deviance(reference, batch, reference.sum(), batch.sum()), np.arange(len(batch))
    # When one level comes or goes, all others change in proportion: name only those that do more than that.
    named = [int(strengths.argmax())]
    while len(named) < _MAX_LEVELS_NAMED:
        rest = ~np.isin(position, named)
        further = np.minimum(deviance(reference * rest, batch * rest, reference @ rest, batch @ rest), strengths)
        if further.max() < max(NOTABLE, strengths.max() / 20):
            break
        named.append(int(further.argmax()))
    told = [share(whole_reference, whole_batch, position == each, variable.level(each)) for each in named]
    bins = position == named[0]
    # A new level in place of a known one is the news, and many new levels are one piece of news.
    is_new = (reference == 0) & (batch > 0) & (position < len(variable.labels))
    is_new &= (strengths > NOTABLE / 2) | (reference[-1] == 0)  # in a long tail, some levels are new by chance
    twins = _twins(
        variable, np.flatnonzero(is_new | (batch * reference.sum() > 10 * reference * batch.sum())), reference
    )
    is_twin, strength = np.isin(position, list(twins)), float(strengths.max())
    for group, noun in (is_twin, "known level{} in another case or spelling"), (is_new, "new level{}"):
        together = float(deviance(reference @ group, batch @ group, reference.sum(), batch.sum()))
        if together < max(strength / 3, 1e-9):
            continue
        top, count = int((strengths * group).argmax()), int(group.sum())
        example = share(whole_reference, whole_batch, position == top, variable.level(top))
        example = example if example.rows else replace(example, what="one new level")
        if example.rows and top in twins and variable.is_quotable[twins[top]]:
            example = replace(example, twin_of=str(variable.labels[twins[top]]))
        if strengths[top] < 0.6 * together or (example.rows is None and group is is_twin):
            whole = share(whole_reference, whole_batch, group, f"{count:,} {noun.format('s' * (count > 1))}")
            told, bins = [whole, example][: 1 + bool(example.rows)], group
        elif top in named or group is is_twin:
            told, bins = [example, *(each for each, at in zip(told, named, strict=True) if at != top)], position == top
        strength = max(strength, together)
        break
    first, *others = told
    figures = replace(first, also=tuple(each for each in others if each.what != first.what or each.rows))
    return Story(kind_of_level(first), figures, strength, bins)


def _twins(variable: LevelVariable, risen: np.ndarray, reference: np.ndarray) -> dict[int, int]:
    """For each level that has risen, the known one that it spells in another way: by case, accents, marks or a slip."""
    if variable.is_form or not len(risen := risen[risen < len(variable.labels)]):
        return {}
    plain = [re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", str(label)).casefold()) for label in variable.labels]
    known = {plain[at]: at for at in np.setdiff1d(np.flatnonzero(reference[:-1]), risen)[::-1].tolist() if plain[at]}
    twins = {at: known[plain[at]] for at in risen.tolist() if plain[at] in known}
    words = [each for each in known if each.isalpha()]
    for at in (at for at in risen[:_MAX_RESPELT].tolist() if at not in twins and plain[at].isalpha()):
        if close := difflib.get_close_matches(plain[at], words, 1, cutoff=0.87):
            twins[at] = known[close[0]]
    return twins


def _of_numbers(whole_reference: np.ndarray, whole_batch: np.ndarray, variable: NumberVariable) -> Story:
    """The simplest account that explains most of the difference."""
    reference, batch = whole_reference[:-1], whole_batch[:-1]
    sizes, pooled = (reference.sum(), batch.sum()), reference + batch
    position, ranks = np.arange(len(pooled)), mid_ranks(pooled)
    stories: list[tuple[float, Story]] = []  # each with a handicap: a vaguer account has to explain more

    def add_share(handicap: float, kind: FindingKind, bins: np.ndarray, rows: Condition | str) -> None:
        strength = float(deviance(reference @ bins, batch @ bins, *sizes))
        stories.append((handicap, Story(kind, share(whole_reference, whole_batch, bins, rows), strength, bins)))

    location, spread = score_strengths(reference, batch)
    old, new = (quantiles(variable.centres, side, (0.1, 0.5, 0.9)).tolist() for side in (reference, batch))
    differs = np.abs(np.subtract(old, new)) > 2e-3 * variable.scale
    if differs[1]:
        figures = of_medians(old, new, variable.aspect, variable.unit)
        stories.append((1.0, Story(FindingKind.SHIFT, figures, location, (ranks > 0.5) == (new[1] > old[1]))))
    if differs[0] or differs[2]:
        figures = of_spreads(old, new, variable.aspect, variable.unit)
        stories.append((0.9, Story(FindingKind.SPREAD, figures, spread, np.abs(ranks - 0.5) > 0.35)))

    singles = deviance(reference, batch, *sizes) * variable.bins.is_atom
    if singles[atom := int(singles.argmax())] > 0:
        add_share(0.8, FindingKind.VALUE, position == atom, variable.between(atom, atom + 1))

    first, end = np.triu_indices(len(pooled) + 1, 1)
    before, after = (np.concatenate([[0], np.cumsum(side)]) for side in (reference, batch))
    runs = deviance(before[end] - before[first], after[end] - after[first], *sizes)
    is_tail, is_inner = (first == 0) != (end == len(pooled)), (first > 0) & (end < len(pooled))
    minority = (before + after)[end] - (before + after)[first] <= pooled.sum() / 2
    for handicap, kind, allowed in (0.6, FindingKind.TAIL, is_tail), (0.45, FindingKind.SHAPE, is_inner):
        if (allowed & minority).any():
            best = int(np.where(allowed & minority, runs, -1).argmax())
            inside = (position >= first[best]) & (position < end[best])
            add_share(handicap, kind, inside, variable.between(int(first[best]), int(end[best])))

    unusual = ~variable.bins.is_atom
    if 0 < pooled[unusual].sum() < pooled.sum() / 2:
        values = f"values of its {variable.aspect}" if variable.aspect else "values"
        add_share(0.6, FindingKind.SHAPE, unusual, f"{values} other than the {np.count_nonzero(~unusual)} commonest")
    chosen = max(stories, key=lambda each: each[0] * each[1].strength)[1]
    return replace(chosen, strength=float(max(story.strength for _, story in stories)))


def score_strengths(reference: np.ndarray, batch: np.ndarray) -> tuple[float, float]:
    """Log likelihood ratios of a change in location, and in spread, from bins without the null one."""
    gaps = normal_scores(reference + batch) @ (batch / batch.sum() - reference / reference.sum())
    pooled, balance = reference.sum() + batch.sum(), reference.sum() * batch.sum() / (reference + batch).sum() ** 2
    location, spread = -pooled / 2 * np.log1p(-np.minimum(balance * gaps**2, 0.99))
    return float(location), float(spread)


def quantiles(centres: np.ndarray, counts: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    cumulative = np.cumsum(counts)
    return centres[np.minimum(np.searchsorted(cumulative, np.multiply(shares, cumulative[-1])), len(centres) - 1)]
