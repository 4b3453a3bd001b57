"""Rows against time: whether a batch changes from its beginning to its end."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from kmedrift.checks.independence.choosing import columns_to_test
from kmedrift.checks.independence.verdict import judge_with
from kmedrift.explain.sample import as_days
from kmedrift.settings import Settings
from kmedrift.tables.alignment import require_columns
from kmedrift.tables.columns import Numbers, named_columns
from kmedrift.tables.dates import read_times
from kmedrift.tables.large import AnyTable, LargeTable, sample_of
from kmedrift.verdicts import Status, Verdict

ROW_ORDER = "the row's position"


def judge_against_time(
    batch: AnyTable, settings: Settings, *, min_effect: float | None = None, max_effect: float | None = None
) -> Verdict:
    """Tests the columns for independence of the `time_column` or, without one, of the order of the rows."""
    frame, clock = sample_of(batch), settings.time_column or ROW_ORDER
    if not len(frame):
        reason = "The batch has no rows."
        return Verdict(status=Status.INCONCLUSIVE, reason=reason, test="time", alpha=settings.alpha, batch_rows=0)
    names, left_out = columns_to_test(frame, settings, besides=[clock])
    timed = frame.copy(deep=False)
    timed[clock] = (
        read_times(clock, named_columns(frame, "batch")[clock]).values if settings.time_column else _order(batch)
    )
    table = replace(batch, sample=timed) if isinstance(batch, LargeTable) else timed
    result = judge_with(table, [clock], names, settings, min_effect=min_effect, max_effect=max_effect)
    return without_clock(replace(result, test="time", left_out={**left_out, **result.left_out}))


def without_clock(result: Verdict) -> Verdict:
    """Every pair begins with the clock. An incident would take a second column's fault for more of the first."""
    findings = (each if each.kind == "schema" else replace(each, columns=each.columns[1:]) for each in result.findings)
    return replace(result, findings=tuple(findings))


def place_in_period(table: AnyTable, settings: Settings, periods: np.ndarray) -> Numbers:
    """For each row, the share of its period's rows that come before it."""
    if settings.time_column:
        columns = named_columns(sample_of(table), "table")
        require_columns([settings.time_column], columns, "time_column")
        moments = as_days(read_times(settings.time_column, columns[settings.time_column])).values
    else:
        moments = _order(table)
    return Numbers(pd.Series(moments).groupby(periods).rank(pct=True).to_numpy())


def _order(table: AnyTable) -> np.ndarray:
    return table.sample.index.to_numpy() if isinstance(table, LargeTable) else np.arange(len(table))
