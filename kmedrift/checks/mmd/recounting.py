"""A change's figures, counted again on the tables' own values: a sketch knows only bins, and may skip rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import rel_entr

from kmedrift import wording
from kmedrift.features.conditions import can_pick, meeting, part_of
from kmedrift.features.views import describe
from kmedrift.stats.deviance import NOTABLE
from kmedrift.tables.columns import LARGEST, Forms, Numbers, Table, row_count
from kmedrift.tables.hashing import cell_hashes, combined_hashes
from kmedrift.verdicts import Condition, Figures, Measure

_MAX_QUANTILE_ROWS = 250_000


def recounted(
    figures: Figures,
    columns: Sequence[str],
    tables: Sequence[Table],
    is_whole: Sequence[bool],
    within: Sequence[Condition],
) -> Figures:
    """Figures of the rows `within`. A table that is not whole is a sample, of which the sketch's count is better."""
    if not can_pick(tables[0], within):
        return figures
    also = tuple(recounted(each, columns, tables, is_whole, within) for each in figures.also)
    if figures.measure is Measure.SHARE and figures.conditions and can_pick(tables[0], figures.conditions):
        before, after = (
            _share(table, figures.conditions, within) if whole or within else told
            for table, whole, told in zip(tables, is_whole, (figures.before, figures.after), strict=True)
        )
        figures = replace(figures, before=before, after=after)
    elif figures.measure in (Measure.MEDIAN, Measure.SPREAD) and all(is_whole):
        old, new = (_quantiles(table, columns[0], figures.aspect, within) for table in tables)
        tell = describe.of_medians if figures.measure is Measure.MEDIAN else describe.of_spreads
        if old and new and (exact := tell(old, new, figures.aspect, figures.unit)).before != exact.after:
            figures = exact
    return replace(figures, also=also)


def repeated(columns: Sequence[str], tables: Sequence[Table], weights: Sequence[float]) -> Figures | None:
    """The share of rows that repeat an earlier one, in those columns or else in all, if it has clearly changed.

    Where each row of a table stands for w, its p pairs of equal rows per row are pw in the whole. That is the share if
    rows come at most twice. Beyond 1/2 they are taken to come m = 2pw + 1 times each, which gives 1 - 1/m.
    """
    ignored = [name for name, column in tables[0].items() if isinstance(column, Forms) and column.hashes is None]
    shares, seen = [], []
    for table, weight in zip(tables, weights, strict=True):
        rows = row_count(table)
        hashes = combined_hashes((cell_hashes(table[name]) for name in columns or table), rows)
        counts = np.unique(hashes[~table[columns[0]].missing()] if columns else hashes, return_counts=True)[1]
        seen.append(float(counts @ (counts - 1)) / 2)
        pairs = seen[-1] / rows * weight
        shares.append(float((counts - 1).sum() / rows) if weight == 1 else min(pairs, 2 * pairs / (2 * pairs + 1)))
    # A sample holds few of the pairs, so their number is uncertain: it is about Poisson, in proportion to rows / w.
    expected = np.array([row_count(table) / weight for table, weight in zip(tables, weights, strict=True)])
    expected *= sum(seen) / expected.sum()
    is_clear = max(weights) == 1 or rel_entr(seen, expected).sum() > NOTABLE
    if max(shares) <= 1.3 * min(shares) or not is_clear:
        return None
    what = "repeats of an earlier value" if columns else "repeats of an earlier row"
    what += f" (but for {wording.listed(ignored)})" if ignored and not columns else ""
    return Figures(Measure.SHARE, shares[0], shares[1], what=what + ", as a sample suggests" * bool(max(weights) > 1))


def _share(table: Table, conditions: Sequence[Condition], within: Sequence[Condition]) -> float:
    inside = meeting(table, within)
    return np.count_nonzero(meeting(table, conditions) & inside) / max(int(np.count_nonzero(inside)), 1)


def _quantiles(table: Table, name: str, aspect: str | None, within: Sequence[Condition]) -> list[float]:
    if not isinstance(column := part_of(table, name, aspect), Numbers):
        return []
    values = column.values[meeting(table, within)] if within else column.values
    if len(values) > _MAX_QUANTILE_ROWS:
        values = np.random.default_rng(0).choice(values, _MAX_QUANTILE_ROWS)
    values = values[~np.isnan(values)].astype("float64").clip(-LARGEST, LARGEST)
    return np.quantile(values, (0.1, 0.5, 0.9)).tolist() if len(values) else []
