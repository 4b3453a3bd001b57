"""The one rule for what is usual, for every kind of test.

Arrays have a row for each feature and a column for each period, the batch last. NaN marks a period that takes no part.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kmedrift.stats.deviance import deviance


@dataclass(frozen=True)
class Limits:
    """The constants of the rule. `python -m benchmarks.replay` measures what they give."""

    swing: float = 4.5  # standard deviations
    own: float = 1.4  # times a feature's own record
    family: float = 1.2  # times the record of its family
    business: float = 1.5  # how much wider the limits are for proportions that ordinary events move
    clumping: float = 0.5  # how much of the table's typical overdispersion each such feature is taken to have
    breach: float = 5.0  # the root of a deviance
    lone: float = 1.3  # how much wider the limit is for a relation that weakens alone, where rows come in clumps
    novelty: float = 4.0  # times the rows with which new cells of a family have come before
    widening: float = 4.0  # over the number of periods
    one_bad_period_from: int = 5  # periods, among which the worst sets no record


LIMITS = Limits()
MIN_BREACH_ROWS = 3
_CLIMB_PERIODS, _CLIMB_CORRELATION = 12, 0.9
_REPORTED_AT_MOST = 1.3  # times `Limits.swing`


@dataclass(frozen=True, eq=False)
class Band:
    """For each feature, the value that is expected of the batch, and how far below and above it the usual reaches."""

    expected: np.ndarray
    below: np.ndarray
    above: np.ndarray

    def unusualness(self, values: np.ndarray) -> np.ndarray:
        """Negative below what is expected. The usual ends at -1 and 1."""
        gaps = values - self.expected
        return np.nan_to_num(gaps / np.where(gaps > 0, self.above, self.below), posinf=0, neginf=0)


def usual_band(
    values: np.ndarray,
    noise: np.ndarray,
    limits: Limits,
    *,
    forecasts: np.ndarray | None = None,
    families: np.ndarray | None = None,
    reported: np.ndarray | None = None,
    overdispersion: np.ndarray | float = 0.0,
) -> Band:
    """How far a feature may swing.

    A period's deviation d is its value less its forecast, by default the past's median. With its sampling `noise` s,
    the median noise s₀ and the robust between-period variance τ² on that side, at least `overdispersion` s₀²:

        v = s² (1 + τ² / 2s₀²) + τ² / 2 + 0.3 max(s₀² - s², 0)
        limit = max(√v swing, √v own R(d / √v), u family R(largest d / u in it)) (1 + widening / (periods - 2))

    u is the root mean square of s and s₀, and R is the past's `record`. The last term of v is for a batch that is
    large enough to show swings which the past could not. `families` numbers runs of features. Periods that were
    `reported` as drift count only in the records, and for no more than 1.3 `swing`: left out, each alarm would narrow
    the limits, and counted in full, a fault would become usual.
    """
    past, squares = values[:, :-1], np.square(noise).clip(1e-24)
    is_reported = np.zeros(past.shape, bool) if reported is None else reported[:, :-1]
    centre = median(np.where(is_reported, np.nan, past))
    expected = centre if forecasts is None else np.where(np.isnan(forecasts).all(1, keepdims=True), centre, forecasts)
    deviations = (values - expected)[:, :-1]
    passed = np.where(is_reported, np.nan, deviations)
    typical = median(np.where(np.isnan(passed), np.nan, squares[:, :-1]))
    in_noise = np.sqrt((squares + typical) / 2)
    firsts = np.arange(len(values)) if families is None else np.flatnonzero(np.diff(families, prepend=-1))
    with np.errstate(divide="ignore"):
        widening = 1 + limits.widening / np.maximum(np.count_nonzero(~np.isnan(passed), axis=1) - 2, 0)

    def reach(side: int, variance: np.ndarray) -> np.ndarray:
        between = np.maximum(variance - typical, np.reshape(overdispersion, (-1, 1)) * typical)
        spread = np.sqrt(squares * (1 + between / typical / 2) + between / 2 + 0.3 * np.maximum(typical - squares, 0))
        most = np.where(is_reported, _REPORTED_AT_MOST * limits.swing * spread[:, :-1], np.inf)
        counted = np.minimum(side * deviations, most)
        own = np.fmax(limits.swing, limits.own * record(counted / spread[:, :-1], limits)) * spread[:, -1]
        of_family = record(np.fmax.reduceat(counted / in_noise[:, :-1], firsts), limits)
        return np.fmax(own, limits.family * _for_members(of_family, firsts, len(values)) * in_noise[:, -1]) * widening

    falls, rises = side_variances(passed)
    return Band(expected[:, -1], reach(-1, falls), reach(1, rises))


def climb(values: np.ndarray, noise: np.ndarray, limits: Limits) -> np.ndarray:
    """For a feature that has risen steadily from its first period on, and so never had a usual: how far, over a limit.

    It takes 12 periods whose values correlate with time by 0.9 or more. With e the scatter around their straight line,
    and at least their noise, that is the line's rise over `swing` √2 e (1 + widening / (periods - 2)).
    """
    known = ~np.isnan(values)
    count = np.maximum(known.sum(axis=1), 3)

    def centred(rows: np.ndarray) -> np.ndarray:
        return np.where(known, rows - (np.where(known, rows, 0).sum(axis=1) / count)[:, None], 0)

    times, gaps = centred(np.arange(values.shape[1])), centred(values)
    slopes = (times * gaps).sum(axis=1) / np.square(times).sum(axis=1).clip(1)
    unexplained = np.square(gaps - slopes[:, None] * times).sum(axis=1)
    is_steady = (count >= _CLIMB_PERIODS) & (unexplained < (1 - _CLIMB_CORRELATION**2) * np.square(gaps).sum(axis=1))
    scatter = np.fmax(np.sqrt(unexplained / (count - 2)), median(noise)[:, 0]).clip(1e-12)
    limit = limits.swing * np.sqrt(2) * scatter * (1 + limits.widening / (count - 2))
    return is_steady * np.maximum(slopes, 0) * np.ptp(times, axis=1) / limit


def breaches(
    counts: np.ndarray,
    rows: np.ndarray,
    families: np.ndarray,
    limits: Limits,
    rarity: np.ndarray,
    overdispersion: np.ndarray,
) -> np.ndarray:
    """For each cell, how far the batch's rows in it are beyond what a column that hardly ever held any may show.

    A cell takes part if the batch has 3 rows in it, and at most a share `rarity` of the past's periods had any, besides
    the worst one, which is set aside. With G the binomial deviance between the batch and those periods, over
    1 + `overdispersion`, and A the
    `record` of the rows with which any cell of its family has arrived in a period:

        unusualness = min(√G / (breach (1 + widening / periods^1.5)), √(rows in the cell / (novelty A)))

    Against periods without any, a batch counts as no larger than the largest of them. So a handful of rows is enough
    in a batch of any size, unless new cells often appear.
    """
    past, count = counts[:, :-1], np.nan_to_num(counts[:, -1])
    sizes = np.where(np.isnan(past), 0, rows[:, :-1])
    periods, held, filled = np.count_nonzero(sizes, axis=1), past > 0, np.nan_to_num(past)
    worst, aside = (
        (np.arange(len(past)), (filled / np.maximum(sizes, 1)).argmax(axis=1)),
        periods >= limits.one_bad_period_from,
    )
    is_rare = held.sum(axis=1) <= aside + np.floor(periods * rarity)
    other, other_rows = (each.sum(axis=1) - aside * each[worst] for each in (filled, sizes))
    takes_part = is_rare & (count >= MIN_BREACH_ROWS) & (count * other_rows > other * rows[:, -1])
    size = np.where(other > 0, rows[:, -1], np.minimum(rows[:, -1], np.maximum(sizes.max(axis=1), count)))
    evidence = np.sqrt(2 * deviance(other, count, other_rows, size) / (1 + overdispersion)) * takes_part

    is_new = (np.cumsum(held, axis=1) <= 2) & (np.cumsum(sizes > 0, axis=1) > 3)
    arrivals = past * (is_new | is_rare[:, None]) * np.clip(rows[:, -1:] / np.maximum(sizes, 1), 0.5, 4)
    firsts = np.flatnonzero(np.diff(families, prepend=-1))
    novelty = limits.novelty * _for_members(record(np.fmax.reduceat(arrivals, firsts)), firsts, len(past))
    limit = limits.breach * (1 + limits.widening / np.maximum(periods, 0.1) ** 1.5)
    return np.minimum(evidence / limit, np.sqrt(count / np.fmax(novelty, 1e-9)))


def record(values: np.ndarray, limits: Limits = LIMITS) -> np.ndarray:
    """The largest of each row or, among enough periods, the second: one bad period must not make its fault usual."""
    ordered, known = _ordered(values)
    return _at(ordered, known - 1 - (known >= limits.one_bad_period_from))[:, 0]


def median(values: np.ndarray) -> np.ndarray:
    """Of each row, as a column."""
    ordered, known = _ordered(values)
    return (_at(ordered, (known - 1) // 2) + _at(ordered, known // 2)) / 2


def side_variances(deviations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of falls and of rises, since nulls and delays run wild in one direction only. Each is a column.

    They come from mean sizes, with the largest tenth cut down to the rest, and each takes a little of the other.
    """
    sizes, known = _ordered(np.abs(deviations))
    largest = _at(sizes, known - 1 - np.maximum(known // 10, known > 3))
    clipped = np.clip(deviations, -largest, largest)
    falls, rises = (
        np.fmax(side, 0).sum(axis=1, keepdims=True) / np.maximum(known - 0.5, 0.5) for side in (-clipped, clipped)
    )
    return np.square(1.33 * (1.6 * falls + 0.4 * rises)), np.square(1.33 * (1.6 * rises + 0.4 * falls))


def stabilised(counts: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Shares on Anscombe's arcsine scale, and their noise, which there does not depend on the share."""
    rows = np.where(rows > 0, rows, np.nan)
    return np.arcsin(np.sqrt(np.clip((counts + 3 / 8) / (rows + 3 / 4), 0, 1))), 0.5 / np.sqrt(rows + 0.5) + 0 * counts


def _ordered(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.sort(values, axis=1), np.count_nonzero(values == values, axis=1)[:, None]


def _at(ordered: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return ordered[np.arange(len(ordered))[:, None], np.maximum(positions, 0)]


def _for_members(of_families: np.ndarray, firsts: np.ndarray, features: int) -> np.ndarray:
    return np.repeat(of_families, np.diff(firsts, append=features))
