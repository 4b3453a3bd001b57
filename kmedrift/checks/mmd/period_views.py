"""Every feature of a feature map, period by period, beside its sampling noise."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from kmedrift.features.sketch import FeatureMap, Sketch, costly_share
from kmedrift.features.variables import NumberVariable
from kmedrift.features.views.base import Form, ViewSet
from kmedrift.stats.effect import Effect, Sides
from kmedrift.tables.columns import Table, take

_FITTING_ROWS, _FITTING_CELLS = 250_000, 4_000_000
_NEIGHBOURS = 8
_QUANTILES = np.array([0.02, 0.08, 0.25, 0.5, 0.75, 0.92, 0.98])


@dataclass(frozen=True, eq=False)
class Dealt:
    """Rows with the period of each. A period's rows are dealt at random into `blocks` blocks, groups whole."""

    table: Table
    periods: np.ndarray
    count: int
    blocks: int
    groups: np.ndarray | None = None
    is_fitted: bool = True  # whether the feature map is fitted on its rows too


@dataclass(frozen=True, eq=False)
class Features:
    """Features by periods. Feature i is number `within[i]` of the view set `owner[i]`."""

    values: np.ndarray
    owner: np.ndarray
    within: np.ndarray

    @classmethod
    def of(cls, values: dict[int, np.ndarray], periods: int) -> Features:
        sizes = [len(each) for each in values.values()]
        stacked = np.concatenate([np.zeros((0, periods)), *values.values()], dtype="float32")
        within = np.arange(len(stacked)) - np.repeat(np.cumsum(sizes, dtype=int) - sizes, sizes)
        return cls(stacked, np.repeat(np.array(list(values), int), sizes), within)

    @property
    def firsts(self) -> np.ndarray:
        """The first feature of each view set that has any."""
        return np.flatnonzero(np.diff(self.owner, prepend=-1))

    @property
    def sets(self) -> np.ndarray:
        """For each feature, the position of its view set in `firsts`."""
        return np.cumsum(np.diff(self.owner, prepend=-1) != 0) - 1

    def holding(self, values: np.ndarray) -> Features:
        return Features(values, self.owner, self.within)

    def where(self, is_wanted: np.ndarray) -> Features:
        """The features of the wanted view sets."""
        kept = is_wanted[self.owner]
        return Features(self.values[kept], self.owner[kept], self.within[kept])


@dataclass(frozen=True, eq=False)
class PeriodViews:
    feature_map: FeatureMap
    sketch: Sketch
    period_of_block: np.ndarray
    view_sets: list[ViewSet]
    rows: np.ndarray
    cells: Features  # counts of rows
    bins: Features  # of each number's histogram
    neighbours: np.ndarray  # the rows in each of those bins and in the few on either side of it
    scores: Features  # sums, scaled so that one row adds a variance of 1
    quantiles: Features  # of each number, in its own units, since ranks cannot tell a record day from a wrong unit
    quantile_noise: np.ndarray  # their standard errors

    @classmethod
    def of(cls, parts: Sequence[Dealt], rng: np.random.Generator) -> PeriodViews:
        """The periods of the parts follow one another."""
        feature_map = _fit(parts, rng)
        share = costly_share(len(parts[0].periods))
        sketch, *others = (_sketch(feature_map, part, share, rng) for part in parts)
        for other in others:
            sketch = sketch.beside(other)
        blocks = np.concatenate([np.full(part.count, part.blocks) for part in parts])
        firsts, period_of_block = np.cumsum(blocks) - blocks, np.repeat(np.arange(len(blocks)), blocks)
        view_sets = list(feature_map.views(sketch))

        def by_period(sums: np.ndarray) -> np.ndarray:
            return np.add.reduceat(sums, firsts, axis=-1)

        def features(*forms: Form) -> Features:
            chosen = {position: views.sums for position, views in enumerate(view_sets) if views.form in forms}
            return Features.of(chosen, len(sketch.rows))

        rows = by_period(sketch.rows)
        cells, scores = features(Form.CELL), features(Form.SCORE, Form.KERNEL)
        sums = scores.values
        sums -= sums.sum(axis=1, keepdims=True) * (sketch.rows / rows.sum()).astype("float32")
        totals = by_period(sums)
        scatter = sums - (totals / np.maximum(rows, 1).astype("float32"))[:, period_of_block] * sketch.rows.astype("f4")
        freedom = max(np.count_nonzero(sketch.rows) - np.count_nonzero(rows), 1)
        noise = np.square(scatter) @ (1 / np.maximum(sketch.rows, 1)).astype("float32") / freedom
        # A feature that is constant within each period has no sampling noise, only that of rounding.
        noise += 1e-3 * np.square(totals) @ (1 / np.maximum(rows, 1) ** 2).astype("float32") / len(rows) + 1e-12
        quantiles, errors, bins = {}, [], {}
        for position, variable, counts in _numbers(feature_map, sketch, view_sets):
            histogram = by_period(counts[:-1])
            bins[position] = histogram[histogram.any(axis=1)]
            quantiles[position], error = _quantiles(variable, histogram)
            errors.append(error)
        return cls(
            feature_map,
            sketch,
            period_of_block,
            view_sets,
            rows,
            Features(by_period(cells.values), cells.owner, cells.within),
            Features.of(bins, len(rows)),
            Features.of({position: _with_neighbours(counts) for position, counts in bins.items()}, len(rows)).values,
            Features(totals / np.sqrt(noise)[:, None], scores.owner, scores.within),
            Features.of(quantiles, len(rows)),
            np.concatenate([np.zeros((0, len(rows))), *errors], dtype="float32"),
        )


def _fit(parts: Sequence[Dealt], rng: np.random.Generator) -> FeatureMap:
    """Every period is sampled alike. The row-level test's map has seen more of the batch, so has more cells for it."""
    parts = [part for part in parts if part.is_fitted]
    rows = sum(len(part.periods) for part in parts)
    rate = max(min(_FITTING_ROWS, _FITTING_CELLS / len(parts[0].table)), 8192) / rows
    chosen = [np.flatnonzero(rng.random(len(part.periods), "float32") < rate) for part in parts]
    return FeatureMap.fit([take(part.table, rows) for part, rows in zip(parts, chosen, strict=True)], rng)


def _sketch(feature_map: FeatureMap, part: Dealt, share: float, rng: np.random.Generator) -> Sketch:
    size = len(part.periods)
    if part.groups is None:
        dealt = rng.integers(part.blocks, size=size)
    else:
        dealt = rng.integers(part.blocks, size=int(part.groups.max()) + 1)[part.groups]
    blocks = (part.periods * part.blocks + dealt).astype(np.min_scalar_type(part.count * part.blocks))
    costly = rng.random(size, "float32") < share if share < 1 else None
    return feature_map.sketch(feature_map.encoder.prepare(part.table), blocks, part.count * part.blocks, costly)


def _numbers(
    feature_map: FeatureMap, sketch: Sketch, view_sets: list[ViewSet]
) -> Iterator[tuple[int, NumberVariable, np.ndarray]]:
    """Each number's histogram, with the position of a view set that can explain a change in it."""
    located = {views.subject: position for position, views in enumerate(view_sets) if views.aspect.name == "location"}
    for variable, counts in zip(feature_map.encoder.variables, sketch.sums[0], strict=True):
        if isinstance(variable, NumberVariable) and variable.aspect is None and (variable.name,) in located:
            yield located[variable.name,], variable, counts


def _with_neighbours(counts: np.ndarray) -> np.ndarray:
    below = np.cumsum(np.pad(counts, ((_NEIGHBOURS + 1, _NEIGHBOURS), (0, 0))), axis=0)
    return below[2 * _NEIGHBOURS + 1 :] - below[: len(counts)] + 1e-3


def _quantiles(variable: NumberVariable, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Quantiles by periods, and their errors: at least the step to the next value, so that a tie is no certainty."""
    centres = np.clip(variable.bins.centres, -1e15, 1e15)
    present = np.maximum(counts.sum(axis=0), 1)
    below = np.cumsum(counts, axis=0) / present

    def at(shares: np.ndarray) -> np.ndarray:
        return np.minimum((below[None] < np.clip(shares, 1e-9, 1)[:, None, :]).sum(axis=1), len(centres) - 1)

    shares = _QUANTILES[:, None] + np.zeros(len(present))
    reach = 2 * np.sqrt(shares * (1 - shares) / present)
    low, middle, high = at(shares - reach), at(shares), at(shares + reach)
    values = np.where(counts.any(axis=0) & (present * np.minimum(shares, 1 - shares) >= 1.5), centres[middle], np.nan)
    outer = centres[np.minimum(high + 1, len(centres) - 1)] - centres[np.maximum(low - 1, 0)]
    inner = centres[high] - centres[low]
    return values, np.maximum(inner / 3, np.median(outer, axis=1, keepdims=True) / 3) + 1e-6


@dataclass(frozen=True, eq=False)
class _EachPeriod(Sides):
    """Sides that note, of every kernel that they are asked about, each period's debiased MMD² to the others."""

    firsts: np.ndarray
    noted: list[np.ndarray] = field(default_factory=list)

    def effect(self, sums: np.ndarray, gram: np.ndarray | None = None) -> Effect:
        counts = np.add.reduceat(sums, self.firsts, axis=1)[:, :-1]
        rows = np.maximum(counts.sum(axis=0), 2)
        totals, total = counts.sum(axis=1, keepdims=True), rows.sum()
        gaps = counts / rows - (totals - counts) / (total - rows)
        pooled = totals / total
        scatter = 1 - (pooled * (pooled if gram is None else gram @ pooled)).sum()
        squares = (gaps * (gaps if gram is None else gram @ gaps)).sum(axis=0)
        self.noted.append(squares - scatter * (1 / rows + 1 / (total - rows)))
        return Effect(0.0, 0.0)


def usual_effects(views: PeriodViews) -> np.ndarray:
    """For each period but the last, the largest effect size of a column against the other such periods."""
    blocks = views.period_of_block
    sides = _EachPeriod(views.sketch.rows, blocks == blocks[-1], np.flatnonzero(np.diff(blocks, prepend=-1)))
    list(views.feature_map.families[0].effects(views.sketch.sums[0], sides))
    return np.sqrt(np.clip(np.max(sides.noted, axis=0), 0, 2))
