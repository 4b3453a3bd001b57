"""Rows against time: whether a batch changes from its beginning to its end."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from kmedrift.checks.independence.check import as_pairs, explanation_of, measure_between
from kmedrift.checks.independence.matching import Matching, periods_of
from kmedrift.checks.independence.options import Time
from kmedrift.checks.independence.rows import chosen_fields, independent_rows, values_of
from kmedrift.checks.inputs import Inputs
from kmedrift.checks.measurement import Measurement
from kmedrift.explain.sample import Explanation, as_days, explained
from kmedrift.settings import Settings
from kmedrift.tables.columns import Numbers, Table, Vectors, named_columns
from kmedrift.tables.dates import read_times
from kmedrift.tables.large import AnyTable, LargeTable, sample_of
from kmedrift.tables.schema import Schema
from kmedrift.tables.selection import require_columns
from kmedrift.verdicts import Verdict

ROW_ORDER = "the row's position"
_RHYTHM_SWING = 0.5  # a rhythm weakens on a busy day, as a join does not: this share of it may come and go


def measure_alone(test: Time, inputs: Inputs, settings: Settings) -> Measurement:
    """The columns' dependence on the `time_column` or, without one, on the order of the rows."""
    frame, positions = independent_rows(inputs.batch, settings.group, settings.seed)
    clock = settings.time_column or ROW_ORDER
    schema, left_out = chosen_fields(Schema.fit(inputs.batch, settings), settings, besides=[clock])
    times = read_times(clock, named_columns(frame, "batch")[clock]) if settings.time_column else Numbers(positions)
    x, y = Table({clock: times}), values_of(frame, schema, settings)
    measured = measure_between(x, y, test, settings)
    measured = replace(measured, left_out={**left_out, **(measured.left_out or {})})
    return _without_clock(measured, clock, lambda verdict: explanation_of(verdict, x, y, frame, positions))


def measure_course(test: Time, inputs: Inputs, settings: Settings) -> Measurement:
    """How that dependence differs from the reference's."""
    aligned, (samples, left_out) = inputs.aligned, inputs.valued(settings)
    clock = "time within the batch" if settings.time_column else ROW_ORDER
    vectors = {name: "it holds vectors" for name, column in samples.batch.items() if isinstance(column, Vectors)}
    before = _place_in_period(inputs.reference.table, settings, periods_of(inputs))
    after = _place_in_period(inputs.batch, settings, np.zeros(len(sample_of(inputs.batch)), int))
    timed = replace(aligned, reference=aligned.reference | {clock: before}, batch=aligned.batch | {clock: after})
    left_out = {name: why for name, why in left_out.items() if name != settings.time_column} | vectors
    names = [name for name in samples.batch if name not in vectors]
    matching = Matching.of(inputs, timed.reference, timed.batch, settings)
    return _without_clock(
        matching.measure([clock], names, test.max_change, left_out, _RHYTHM_SWING),
        clock,
        lambda verdict: explained(verdict, timed, inputs.batch, settings.unique_key, inputs.history).explanation,
    )


def _without_clock(measured: Measurement, clock: str, explain: Callable[[Verdict], Explanation | None]) -> Measurement:
    """Every pair begins with the clock. An incident would take a second column's fault for more of the first."""
    return replace(
        measured,
        findings=lambda drifted: [replace(each, columns=each.columns[1:]) for each in measured.findings(drifted)],
        explanation=lambda verdict: explain(as_pairs(verdict, lambda _: clock)),
    )


def _place_in_period(table: AnyTable, settings: Settings, periods: np.ndarray) -> Numbers:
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
