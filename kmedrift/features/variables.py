"""Variables: the binned scalars that views are built on, and the encoding of a table's rows as variables."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from scipy.special import ndtri

from kmedrift.stats.binning import Bins, run_starts
from kmedrift.tables import text
from kmedrift.tables.columns import LARGEST, Levels, Numbers, as_levels, stack
from kmedrift.verdicts import Condition

MAX_LEVELS = 1024
FEW_VALUES = 12  # a number with no more distinct values is also a label, such as a flag or a store's number
RESOLUTION = 1e-6  # of a column's spread: closer values are equal
NUDGE = 1e-3  # closer values are told apart by the column's own views only


@dataclass(frozen=True, eq=False)
class NumberVariable:
    """A number, as float32 standard units (value - centre) / scale, and its bins."""

    name: str
    centre: float
    scale: float
    single: bool  # whether values are rounded to float32 first, so that a float32 copy encodes alike
    bins: Bins
    counts: np.ndarray  # rows of the fitting sample in each bin
    bounds: tuple[float, float]  # standard units beyond which a value has no more leverage
    ranges: np.ndarray  # the sample's lowest and highest value in each bin of numbers, in the column's own units
    commonest: np.ndarray  # the value that each atom stands for
    aspect: str | None = None  # what it measures, if not the column's value
    unit: str | None = None
    is_form: bool = False  # whether it is an aspect of a column whose values are not tested

    @classmethod
    def fit(cls, name: str, sides: list[Numbers], aspect: str | None = None) -> NumberVariable:
        values = np.concatenate([side.values for side in sides], dtype="float64")
        values.sort()
        finite = np.maximum(np.minimum(values[np.isfinite(values)], LARGEST), -LARGEST)
        # Distinct values, so that a frequent default such as -999 does not set the units.
        runs = run_starts(finite[1:] != finite[:-1])
        distinct, repeats = finite[runs[:-1]] if len(finite) else finite, runs[1:] - runs[:-1]
        low, centre, high = _at(distinct, (0.25, 0.5, 0.75))
        spread = high - low or abs(centre) or 1.0
        single = 1e-30 < spread < 1e30 and abs(centre) < 1e30
        if single and spread < 1e-3 * abs(centre):
            # Far from zero, float32 would hide real changes. But a few close fractions are one value, rounded.
            is_rounding = len(distinct) <= 16 and bool((distinct != np.rint(distinct)).any())
            single = is_rounding or any(_is_float32(side.values) for side in sides)
        centre = float(np.float32(centre)) if single else centre
        scale = 2.0 ** min(max(round(math.log2(spread)), -1000), 1000)
        ordered = _standardise(values, centre, scale, single)
        bins = Bins.fit(ordered, RESOLUTION)
        counts = bins.counts(ordered)
        low, high = _at(ordered[np.isfinite(ordered)], (0.01, 0.99))
        reach = 3 * (high - low or 1.0)
        bounds = max(low - reach, bins.centres[0], -1e6), min(high + reach, bins.centres[-1], 1e6)
        distinct = distinct if len(distinct) else np.zeros(1)
        starts = _standardise(distinct, centre, scale, single).searchsorted(bins.edges)
        spans = np.concatenate([[0], starts, starts - 1, [len(distinct) - 1]]).reshape(2, -1)
        ranges = distinct.take(spans, mode="clip")
        commonest = ranges[0].copy()
        for atom in np.flatnonzero(bins.is_atom & (spans[0] < spans[1])):  # values that differ by rounding
            commonest[atom] = distinct[spans[0, atom] + repeats[spans[0, atom] : spans[1, atom] + 1].argmax()]
        limits = float(bounds[0]), float(bounds[1])
        return cls(name, centre, scale, single, bins, counts, limits, ranges, commonest, aspect, sides[0].unit)

    def between(self, first: int, end: int) -> Condition:
        """The rows in the bins from `first` to before `end`: one value, or a range with round ends."""
        if end == first + 1 and self.bins.is_atom[first]:
            return Condition(self.name, self.aspect, equals=float(self.commonest[first]), unit=self.unit)
        low, high = (self._start(each) if 0 < each < len(self.bins.centres) else None for each in (first, end))
        return Condition(self.name, self.aspect, low=low, high=high, unit=self.unit)

    def _start(self, at: int) -> float:
        """The roundest number that all but separates a bin from the one before it."""
        (lowest, first), (last, highest) = self.ranges[:, at - 1 : at + 1].tolist()
        if last >= first:  # beside an outer bin, which lies beyond the whole sample
            return first if at == 1 else _roundest(last, last + max(self.scale / 100, 1e-6 * abs(last)))
        return _roundest(last - (last - lowest) / 50, first + (highest - first) / 50)

    def standardise(self, values: np.ndarray) -> np.ndarray:
        return _standardise(values, self.centre, self.scale, self.single)

    def bounded(self, standard: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Standard units within the bounds. A null becomes the lower bound."""
        return np.fmax(standard, self.bounds[0], out=out).clip(*self.bounds, out=out)

    @cached_property
    def centres(self) -> np.ndarray:
        """A typical value of each bin but the null one, in the column's own units."""
        return self.in_own_units(self.bins.centres)

    def in_own_units(self, standard: np.ndarray) -> np.ndarray:
        reach = LARGEST / max(self.scale, 1)
        return standard.astype("float64").clip(-reach, reach) * self.scale + self.centre

    @cached_property
    def steps(self) -> tuple[np.ndarray, np.ndarray]:
        """Each bin's step, and each step's rows. Bins that all but coincide share a step, as ranks should."""
        centres = self.bins.centres
        step = np.concatenate([[False], centres[1:] - centres[:-1] > NUDGE]).cumsum()
        return step, np.bincount(step, self.counts[:-1])


@dataclass(frozen=True, eq=False)
class LevelVariable:
    """A label. Bins are the frequent levels, most frequent first, then all other levels together, then null."""

    name: str
    labels: pd.Index
    counts: np.ndarray
    is_quotable: np.ndarray  # whether a finding may show each label
    aspect: str | None = None

    @classmethod
    def fit(cls, name: str, sides: list[Levels], aspect: str | None = None) -> LevelVariable:
        pooled = as_levels(stack(sides))
        order = np.argsort(-pooled.counts, kind="stable")[:MAX_LEVELS]
        kept = order[pooled.counts[order] >= (1 if len(pooled.labels) <= 64 else 3)]
        counts = pooled.counts[kept]
        rest = [pooled.counts.sum() - counts.sum(), pooled.missing().sum()]
        is_quotable = np.ones(len(kept), bool) if aspect else quotable_levels(name, pooled, sides[0])[kept]
        return cls(name, pooled.labels[kept], np.append(counts, rest), is_quotable, aspect)

    @property
    def is_form(self) -> bool:
        return self.aspect is not None

    def level(self, at: int) -> Condition | str:
        """The rows in one bin, or words for them."""
        if at >= len(self.labels):
            return "rare levels"
        return Condition(self.name, self.aspect, equals=str(self.labels[at])) if self.is_quotable[at] else "one level"

    def bins(self, column: Levels) -> np.ndarray:
        other = len(self.labels)
        position = pc.index_in(column.text, text.as_arrow(self.labels)).fill_null(other).to_numpy()
        return column.spread(position.astype(np.int16), other + 1)


Variable = NumberVariable | LevelVariable


def quotable_levels(name: str, pooled: Levels, reference: Levels) -> np.ndarray:
    """A fault that fills a column of names with one name does not make it a category, so the reference must be one.

    Nor does a segment in which it has few: the labels of the whole table count too.
    """
    has_few = len(reference.labels) <= min(text.MAX_PLAIN_LEVELS, len(reference) / 4)
    is_category = (has_few and text.is_plain_category(reference.counts)) or not len(reference.labels)
    return text.quotable(name, pooled.labels, pooled.counts, is_category=is_category)


def mid_ranks(counts: np.ndarray) -> np.ndarray:
    """Each ordered bin's middle, as a share of all rows."""
    return (counts.cumsum() - counts / 2) / max(counts.sum(), 1)


def normal_scores(counts: np.ndarray) -> np.ndarray:
    """The first two orthonormal polynomials of each ordered bin's normal score: location and spread."""
    total = max(counts.sum(), 1)
    mass = counts / total
    first = unit_variance(ndtri(np.minimum(np.maximum(mid_ranks(counts), 0.002), 0.998)), mass)
    squares = first * first
    second = squares - (mass @ (squares * first)) * first
    return np.array([first, unit_variance(second, mass)])


def rank_cosines(counts: np.ndarray, waves: int) -> np.ndarray:
    """Centred cosines of each ordered bin's rank, with 1, 2, ... half periods."""
    cosines = np.cos(np.outer(np.arange(1, waves + 1), np.pi * mid_ranks(counts)).astype("float32"))
    cosines -= (cosines @ counts / counts.sum())[:, None]
    return cosines


def unit_variance(feature: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Centred and scaled under the bins' `mass`; all zero if it is constant."""
    centred = feature - feature @ mass
    variance = centred**2 @ mass
    return centred / math.sqrt(variance) if variance > 1e-12 else np.zeros_like(centred)


def _roundest(low: float, high: float) -> float:
    """Of the numbers above `low` and up to `high`, one near the middle with the fewest digits."""
    middle, top = low / 2 + high / 2, math.ceil(math.log10(max(abs(low), abs(high), 1e-300)))
    for decimals in range(-top, 17 - top):
        for candidate in round(middle, decimals), round(middle + 0.5 * 10.0 ** -min(decimals, 300), decimals):
            if low < candidate <= high:
                return candidate + 0.0
    return high


def _at(ordered: np.ndarray, shares: tuple[float, ...]) -> list[float]:
    return [float(ordered[round(share * (len(ordered) - 1))]) if len(ordered) else 0.0 for share in shares]


def _is_float32(values: np.ndarray) -> bool:
    """Whether the values vary, and are float32 numbers: as such, or as the shortest text for one."""
    some = np.unique(values[np.isfinite(values)][:200]).astype("float64")
    with np.errstate(over="ignore"):
        single = some.astype("float32")
    return len(some) > 1 and bool(((single == some) | (single.astype(str).astype("float64") == some)).all())


def _standardise(values: np.ndarray, centre: float, scale: float, single: bool) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        standard = np.subtract(values, centre, dtype="float32" if single else "float64", casting="unsafe")
        standard *= float(1 / scale)
        return standard.astype("float32", copy=False)
