"""Giving a verdict its columns' figures on both sides, where a monitor's metrics do not show what is usual."""

from __future__ import annotations

from dataclasses import replace

from kmedrift.checks.inputs import Inputs
from kmedrift.explain.overview import SAMPLED_ROWS, overview_of
from kmedrift.settings import Settings
from kmedrift.tables.large import sample_of
from kmedrift.tables.schema import Schema
from kmedrift.verdicts import Verdict


def with_overview(verdict: Verdict, inputs: Inputs, settings: Settings) -> Verdict:
    if verdict.has_usual_ranges or inputs.batch.empty:
        return verdict
    if inputs.baseline is None:
        if verdict.metrics:
            return verdict
        frame = sample_of(inputs.batch)
        schema, batch = Schema.fit_and_read(frame.sample(min(len(frame), SAMPLED_ROWS), random_state=0), settings)
        return replace(verdict, overview=overview_of({}, batch, schema.roles, verdict.findings))
    if inputs.baseline.snapshot is not None and not inputs.baseline.snapshot.keeps_values:
        return verdict
    return replace(verdict, overview=overview_of(*inputs.aligned.values, inputs.aligned.roles, verdict.findings))
