"""A few figures of every column on both sides. They are rounded, and name a level only if it may be quoted."""

from __future__ import annotations

import json
import math
import zlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from kmedrift.rounding import DIGITS, digits_for, rounded
from kmedrift.settings import Role
from kmedrift.stats.threads import thread_map
from kmedrift.tables import text
from kmedrift.tables.columns import Column, Levels, Numbers, Table, Times
from kmedrift.verdicts import Finding

MAX_COLUMNS = 500
SAMPLED_ROWS = 4096  # of a side, for quantiles and distinct values
_QUANTILES = {"p02": 0.02, "median": 0.5, "p98": 0.98}
_COMMON_LEVELS, _MOVED_LEVELS = 4, 3
_THREADED_ROWS = 200_000
_Figures = dict[str, float]


class Difference(NamedTuple):
    """The names are those of a monitor's metrics. `gap` only ranks one column's figures by how far they moved."""

    column: str
    name: str
    reference: float | None
    batch: float | None
    gap: float = 0.0


def overview_of(
    reference: Table, batch: Table, roles: Mapping[str, Role], findings: Iterable[Finding]
) -> tuple[Difference, ...]:
    """The tables are as `Schema.read` gives them, and `reference` is empty for a test that has none."""
    blamed = [name for finding in findings for name in finding.columns if name in batch]
    names = list(dict.fromkeys([*blamed, *batch]))[:MAX_COLUMNS]
    if not names:
        return ()
    tables = [table for table in (reference, batch) if table]
    # Equally many of each side, since the share of distinct values depends on how many there are.
    count = min(SAMPLED_ROWS, *(len(table[names[0]]) for table in tables))
    rng = np.random.default_rng(0)
    samples = [rng.choice(len(table[names[0]]), count, replace=False, shuffle=False) for table in tables]

    def contrasts(name: str) -> list[Difference]:
        return list(_contrasts(name, [table[name] for table in tables], samples, roles[name]))

    return tuple(chain.from_iterable(thread_map(contrasts, names, worthwhile=len(batch[names[0]]) > _THREADED_ROWS)))


def to_bytes(overview: Iterable[Difference]) -> bytes:
    return zlib.compress(json.dumps(list(overview), allow_nan=False).encode())


def from_bytes(content: bytes) -> tuple[Difference, ...]:
    return tuple(Difference(*each) for each in json.loads(zlib.decompress(content)))


def _contrasts(name: str, sides: list[Column], samples: list[np.ndarray], role: Role) -> Iterator[Difference]:
    figures = [_figures(side, rows, role) for side, rows in zip(sides, samples, strict=True)]
    if role is Role.LEVEL and all(isinstance(side, Levels) for side in sides):
        for own, levels in zip(figures, _level_shares(name, sides), strict=True):  # type: ignore[arg-type]
            own |= levels
            if levels:
                own.pop("distinct share", None)
    before, after = figures if len(figures) == 2 else ({}, figures[0])
    spread = before.get("p98", 0) - before.get("p02", 0)
    digits = digits_for(before.get("median", 0), spread) if np.isfinite(spread) else DIGITS
    keys = list(before | after)
    pairs = np.array([[side.get(key, np.nan) for key in keys] for side in (before, after)])
    is_amount = np.array([key in _QUANTILES or key == "mean" for key in keys], bool)
    is_share = np.array(["share" in key for key in keys], bool)
    with np.errstate(all="ignore"):
        old, new = np.where(is_share, np.arcsin(np.sqrt(pairs)), pairs)
        gaps = np.abs(new - old) / np.where(
            is_share, 1, np.where(is_amount & bool(spread), spread, np.abs(pairs).max(0))
        )
    shown = np.where(is_amount, rounded(pairs, digits), pairs).T.tolist()
    for key, pair, gap in zip(keys, shown, gaps.tolist(), strict=True):
        old, new = (each if math.isfinite(each) else None for each in pair)
        yield Difference(name, key, old, new, round(gap, 4) if math.isfinite(gap) else 0.0)


def _figures(column: Column, rows: np.ndarray, role: Role) -> _Figures:
    figures = {"null share": int(np.count_nonzero(column.missing())) / len(column)} if len(column) else {}
    some = column.take(rows)
    present = ~some.missing()
    if not present.any():
        return figures
    if isinstance(some, Times):
        hours = some.values[present].tz_localize(None).to_numpy().astype("datetime64[h]").astype("float64")
        return figures | {"median time": 3600 * float(np.rint(np.median(hours)))}
    if isinstance(some, Numbers) and role in (Role.NUMBER, Role.CALENDAR, Role.LEVEL):
        values = np.sort(some.values[present]).astype("float64")
        quantiles = {name: float(values[round(share * (len(values) - 1))]) for name, share in _QUANTILES.items()}
        with np.errstate(all="ignore"):
            return figures | {"mean": float(values.mean())} | quantiles
    if isinstance(some, Numbers | Levels):
        cells = (some.codes if isinstance(some, Levels) else some.values)[present]
        figures["distinct share"] = len(pd.unique(cells)) / len(cells)
        if isinstance(some, Levels) and role is not Role.LEVEL:
            figures["mean length"] = round(pc.mean(pc.utf8_length(text.as_arrow(some.labels[cells]))).as_py(), 1)
    return figures


def _level_shares(name: str, sides: list[Levels]) -> list[_Figures]:
    """The commonest levels, and those that moved most. A fault that makes a column look like a category is not one."""
    if not all(text.is_plain_category(side.counts) for side in sides):
        return [{} for _ in sides]
    by_label = [dict(zip(s.labels[s.counts > 0].tolist(), s.counts[s.counts > 0].tolist(), strict=True)) for s in sides]
    labels = list(by_label[0] | by_label[-1])
    counts = np.array([[own.get(label, 0) for label in labels] for own in by_label])
    shares = counts / np.array([[len(side)] for side in sides])
    allowed = np.flatnonzero(text.quotable(name, pd.Index(labels, dtype=object), counts.sum(axis=0)))
    moved = np.abs(np.sqrt(shares[-1]) - np.sqrt(shares[0]))
    common = allowed[np.argsort(-shares[0, allowed], kind="stable")[:_COMMON_LEVELS]]
    chosen = [*common, *allowed[np.argsort(-moved[allowed], kind="stable")[:_MOVED_LEVELS]]]
    return [{f"share of {labels[at]}": float(own[at]) for at in chosen} for own in shares]
