"""The part of a profile that is taken from a sample: what does not add up over chunks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from datetime import time

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from kmedrift.reference.profiles.cells import Facet
from kmedrift.reference.profiles.counting import SKETCH_SIZE, short_hash
from kmedrift.reference.profiles.profile import Profile
from kmedrift.rounding import MAX_DIGITS, MIN_HIDDEN, digits_for, rounded
from kmedrift.tables import text
from kmedrift.tables.columns import Levels, Numbers, Times, Vectors

QUANTILES = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)
_MAX_CELLS = {Facet.LEVEL: 200, Facet.SHAPE: 40, Facet.VALUE: 12, Facet.WORD: 60}
_WORD_ROWS, _WORD_CHARACTERS, _MIN_WORD_TEXTS = 20_000, 400, 8
_SKETCH_SHIFT = 13  # leaves 11 significant bits of a hash


def keep_commonest(
    profile: Profile, name: str, facet: Facet, counts: Mapping[str | float, int], unlisted: float = 0
) -> None:
    """With a bound on the rows of the cells that are left out."""
    ordered = Counter(counts).most_common(_MAX_CELLS[facet] + 1)
    if len(ordered) > _MAX_CELLS[facet]:
        unlisted = ordered[-1][1]
        ordered = [each for each in ordered if each[1] > unlisted]
    profile.counts.update({(name, facet.value, cell): count for cell, count in ordered})
    if unlisted:
        profile.figures[name, Facet.UNLISTED.value, facet.value] = round(unlisted), 0


def add_levels(profile: Profile, name: str, levels: Counter[str]) -> None:
    hashed: Counter[str | float] = Counter()
    for label, count in levels.most_common(_MAX_CELLS[Facet.LEVEL] + 1):
        hashed[short_hash(label)] += count
    keep_commonest(profile, name, Facet.LEVEL, hashed)
    labels, rows = pd.Index(list(levels), dtype=object), np.array(list(levels.values()), int)
    for label in labels[text.quotable(name, labels, rows)]:
        profile.labels.setdefault((name, Facet.LEVEL.value, short_hash(label)), label)


def add_numbers(profile: Profile, name: str, values: np.ndarray, weight: float, total: float) -> None:
    """Quantiles, the sum, and the most frequent values. Each of the `values` stands for `weight` rows."""
    ordered = np.sort(values[np.isfinite(values)].astype("float64")).clip(-1e150, 1e150)
    if not (size := len(ordered)):
        return
    shares = np.array(QUANTILES)
    reach = 2 * np.sqrt(shares * (1 - shares) / size) * [[-1], [0], [1]]
    low, middle, high = ordered[((shares + reach).clip(0, 1) * (size - 1)).round().astype(int)]
    digits = digits_for(middle[3], middle[5] - middle[1])
    figures = zip(QUANTILES, rounded(middle, digits).tolist(), rounded((high - low) / 4, 2).tolist(), strict=True)
    for share, value, error in figures:
        if share == 0.5 or size * min(share, 1 - share) >= 2:
            profile.figures[name, Facet.QUANTILE.value, share] = value, error
    # The sum of one value that fills the column would give it away, and so would that of a few.
    is_hidden = size >= MIN_HIDDEN and ordered[0] < ordered[-1]
    total = float(rounded(np.clip(total, -1e300, 1e300), MAX_DIGITS if is_hidden else digits))
    profile.figures[name, Facet.SUM.value, ""] = total, float(rounded(ordered.std() * np.sqrt(size * weight), 2))

    firsts = np.flatnonzero(np.diff(ordered, prepend=-np.inf))
    repeats = np.diff(firsts, append=size)
    common = np.flatnonzero(repeats >= text.MIN_QUOTED_ROWS)
    common = common[np.argsort(-repeats[common], kind="stable")[: _MAX_CELLS[Facet.VALUE] + 1]]
    exact, cells = ordered[firsts[common]], dict[str | float, int]()
    for value, shown, count in zip(exact.tolist(), rounded(exact, 4).tolist(), repeats[common].tolist(), strict=True):
        cells.setdefault(shown if abs(shown - value) <= 1e-7 * abs(value) else f"{shown:.4g}", round(count * weight))
    unlisted = repeats[repeats < text.MIN_QUOTED_ROWS].max(initial=0) * weight
    keep_commonest(profile, name, Facet.VALUE, cells, unlisted)


def add_vectors(profile: Profile, name: str, column: Vectors, mean: np.ndarray) -> None:
    some = column.take(slice(None, None, len(column) // 1024 + 1))
    values = some.values[~some.missing()].astype("float64")
    if len(values) >= MIN_HIDDEN:
        profile.mean_vectors[name] = rounded(mean, 3).tolist()
        profile.figures[name, Facet.VARIANCE.value, ""] = float(rounded(values.var(axis=0).sum(), 3)), 0


def add_commonest(profile: Profile, name: str, column: Levels | Numbers, weight: float) -> None:
    """The rows that repeat the most frequent value."""
    counts = column.counts if isinstance(column, Levels) else pd.Series(column.values).value_counts().to_numpy()
    profile.counts[name, Facet.COMMONEST.value, ""] = round((counts.max(initial=1) - 1) * weight)


def add_distinct(profile: Profile, name: str, smallest: np.ndarray, *, sketched: bool) -> None:
    """Exact up to the size of the sketch, and beyond it from how small the largest of the `smallest` hashes is."""
    is_exact = len(smallest) < SKETCH_SIZE
    distinct = len(smallest) if is_exact else min((SKETCH_SIZE - 1) * 2.0**64 / float(smallest[-1]), profile.counted)
    profile.figures[name, Facet.DISTINCT.value, ""] = round(distinct), 0 if is_exact else round(distinct / 8)
    if sketched and len(smallest) >= SKETCH_SIZE // 2:
        profile.sketches[name] = (smallest.astype("float32").view("uint32") >> _SKETCH_SHIFT).tolist()


def add_distinct_share(profile: Profile, name: str, share: float) -> None:
    """In place of the estimate, where the values have been counted."""
    if (key := (name, Facet.DISTINCT.value, "")) in profile.figures:
        profile.figures[key] = round(share * (profile.counted - profile.counts[name, Facet.NULL.value, ""])), 0


def add_extent(profile: Profile, name: str, offsets: np.ndarray) -> None:
    """`offsets` are the clock's seconds after the batch's start. A few strays at either end do not count."""
    ordered = np.sort(offsets[~np.isnan(offsets)])
    if not (size := len(ordered)):
        return
    steps = np.diff(ordered)
    resolution = steps[steps > 0].min(initial=np.ptp(ordered))
    pace = round(max(np.ptp(ordered[size // 20 : size - size // 20]) / size, resolution / 3))
    inner = ordered[size // 200 : size - size // 200]
    for figure, value in {"first": inner[0], "last": inner[-1], "gap": np.diff(inner).max(initial=0)}.items():
        profile.figures[name, Facet.EXTENT.value, figure] = float(value // 60 * 60), pace


def add_stamp(profile: Profile, name: str, column: Times) -> None:
    times = column.values[:: len(column) // 1024 + 1].dropna().sort_values()
    if (
        len(times) >= MIN_HIDDEN
        and np.mean(times == (middle := times[len(times) // 2])) > 0.5
        and middle.time() != time()
    ):
        profile.figures[name, Facet.STAMP.value, ""] = middle.timestamp() // 60 * 60, 0


def add_words(profile: Profile, name: str, column: Levels) -> None:
    """The rows that hold each word which many different texts share."""
    some = column.take(slice(None, None, len(column) // _WORD_ROWS + 1))
    used, weight = np.flatnonzero(some.counts), profile.counted / len(some)
    texts = pc.utf8_lower(pc.utf8_slice_codeunits(text.as_arrow(some.labels[used]), 0, _WORD_CHARACTERS))
    lists = pc.utf8_split_whitespace(texts)
    tokens = pc.list_flatten(lists).dictionary_encode()
    words = pc.utf8_trim(tokens.dictionary, ".,;:!?\"'()[]").dictionary_encode()
    size = max(len(words.dictionary), 1)
    pairs = pc.list_parent_indices(lists).to_numpy() * size + words.indices.to_numpy()[tokens.indices.to_numpy()]
    holder, word = np.divmod(pd.unique(pairs), size)
    rows = np.bincount(word, some.counts[used][holder], size) * weight
    shared = np.flatnonzero(np.bincount(word) >= _MIN_WORD_TEXTS)
    cells = zip(words.dictionary.take(shared).to_pylist(), rows[shared].round().astype(int).tolist(), strict=True)
    keep_commonest(profile, name, Facet.WORD, {w: n for w, n in cells if w.isalpha()}, _MIN_WORD_TEXTS * weight)
