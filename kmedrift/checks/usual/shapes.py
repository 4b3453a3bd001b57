"""What a table's shape adds to the series of its columns, and which of those it makes pointless."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from kmedrift.checks.usual.judging import departures, series_of
from kmedrift.checks.usual.of_breakdowns import Breakdowns
from kmedrift.checks.usual.of_changes import Changes
from kmedrift.checks.usual.of_metrics import NamedMetric
from kmedrift.checks.usual.of_single_values import single_row_series, single_value_series
from kmedrift.checks.usual.of_table import null_series
from kmedrift.checks.usual.panel import Panel
from kmedrift.checks.usual.rule import Limits
from kmedrift.checks.usual.series import Cause, Series, Swings
from kmedrift.checks.usual.to_date import ToDate
from kmedrift.checks.usual.tracks import values_before
from kmedrift.formulas import Formula
from kmedrift.settings import Role


def may_repeat(panel: Panel, limits: Limits, scale: float) -> bool:
    """Whether it is no fault for the batch to have an earlier one's rows.

    It is none for a snapshot in which a day without changes is usual or not yet known not to be, nor for one row of
    undated figures.
    """
    if panel.rows[-1] == 1:
        return panel.profiles[-1].clock is None
    changes = Changes.of(panel)
    if changes is None or not changes.has_lasting_values:
        return False
    return all(each.unusualness <= scale for each in departures(panel, changes.of_standstill(), limits))


def shaped(
    panel: Panel,
    roles: Mapping[str, Role],
    units: Mapping[str, str | None],
    formulas: Mapping[str, Formula],
) -> Iterator[Series]:
    """Where each level or key has a series of its own, the proportions of the values say nothing more.

    A snapshot carries on from the last one, so that is what its proportions are expected to be. A count that only
    grows sets records as a matter of course.
    """
    if not panel.rows[-1]:
        return
    totals = [own for name, role in roles.items() if role is Role.NUMBER and (own := ToDate.of(panel, name))]
    for own in totals:
        yield from null_series(panel, own.column)
        yield from own.series(units.get(own.column))
    roles = {name: role for name, role in roles.items() if all(name != own.column for own in totals)}
    changes = Changes.of(panel)
    breakdowns = Breakdowns(panel, roles, units, changes.has_changed if changes else lambda _: False)
    carries_on = changes is not None and changes.has_lasting_values
    for each in series_of(panel, roles, units):
        is_fault, grows = each.cause is Cause.FAULT, each.columns[0] in breakdowns.growing
        if not is_fault and (grows or (each.columns[0] in breakdowns.tracked and isinstance(each, Swings))):
            continue
        if carries_on and isinstance(each, Swings) and each.forecasts is None and (grows or not is_fault):
            before = values_before(np.where(panel.sound(*each.columns), each.values, np.nan))
            each = replace(each, forecasts=before)
        yield changes.harmless_nulls(each) if changes and is_fault else each
    yield from breakdowns.series
    yield from changes.series(roles) if changes else ()
    for name, role in roles.items():
        yield from single_row_series(panel, name)
        yield from single_value_series(panel, name, units.get(name)) if role is Role.NUMBER else ()
    for name, formula in formulas.items():
        yield from NamedMetric(panel, name, formula).series()
