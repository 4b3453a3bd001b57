"""What `of_numbers` cannot see of a column that has one value a period, or of a table that has one row."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from kmedrift.checks.usual.of_breakdowns import falls_series
from kmedrift.checks.usual.panel import Panel
from kmedrift.checks.usual.series import RISES, Account, Cause, Series, Shares, Swings
from kmedrift.checks.usual.tracks import SET_BY_HAND, Tracks
from kmedrift.reference.profiles.cells import TABLE, Facet
from kmedrift.verdicts import Condition, Figures, FindingKind, Measure

_OF_A_FLAG = 0.08  # the noise at which a flag that was never raised is unusual from the 7th period on


def single_value_series(panel: Panel, name: str, unit: str | None) -> Iterator[Series]:
    """The fall of a running total, rows without the period's value, and the first change of a lone row's constant."""
    distinct, present = panel.figure(name, Facet.DISTINCT)[0], panel.present(name)
    if panel.typical(distinct, name) != 1:
        return
    values = panel.figure(name, Facet.QUANTILE, 0.5)[0]
    yield from falls_series(panel, name, values[None], "its value", unit, None)
    others = (distinct > 1) * (present - panel.counts(name, Facet.VALUE)[1].max(axis=0, initial=1))
    what = "another value than the batch's commonest"
    yield from Shares(panel, name, [""], others[None], present, FindingKind.VALUE, lambda _: what, None, 0.1).breaches()
    known = np.unique(values[panel.sound(name) & ~np.isnan(values)])
    if len(known) == 1 and panel.rows[-1] == 1:
        figures = Figures(Measure.MEDIAN, float(known[0]), float(values[-1]), what="its value", unit=unit)
        account = Account(FindingKind.SHIFT, figures)
        yield from Tracks(panel, (name,), values[None], SET_BY_HAND).swings(lambda _: account)


def single_row_series(panel: Panel, name: str) -> Iterator[Swings]:
    """One row is too few for a breach, so its being null, or dated outside its period, is a series."""
    if panel.rows[-1] != 1 or panel.typical(panel.rows, TABLE) != 1:
        return
    rows = panel.rows_with(name)
    flags: dict[FindingKind, tuple[np.ndarray, Callable[[object], Condition | str]]] = {
        FindingKind.NULLS: (panel.nulls(name), lambda _: Condition(name, is_null=True)),
        FindingKind.FORM: (panel.counts(name, Facet.OUTSIDE)[1].sum(axis=0), lambda _: "rows outside the period"),
    }
    for kind, (counts, rows_of) in flags.items():
        if counts[-1]:
            shares = Shares(panel, name, [""], counts[None], rows, kind, rows_of, RISES)
            values, noise = counts / np.where(rows > 0, rows, np.nan), np.full(len(rows), _OF_A_FLAG)
            yield Swings((name,), values[None], noise[None], shares.account, cause=Cause.FAULT)
