"""The measurement of a batch whose reference is a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from kmedrift import wording
from kmedrift.checks.goodness_of_fit.measuring import measure_misfit, scores_at
from kmedrift.checks.goodness_of_fit.models import score_of
from kmedrift.checks.goodness_of_fit.options import GoodnessOfFit
from kmedrift.checks.inputs import Inputs
from kmedrift.checks.limits import Variation
from kmedrift.checks.measurement import Measurement, Signal, Untestable
from kmedrift.errors import InputError
from kmedrift.settings import Role, Settings
from kmedrift.tables.columns import Numbers, group_numbers, named_columns
from kmedrift.tables.large import AnyTable, sample_of
from kmedrift.tables.schema import Schema
from kmedrift.verdicts import Figures, Finding, FindingKind, Measure


def measure(test: GoodnessOfFit, inputs: Inputs, settings: Settings) -> Measurement:
    frame = sample_of(inputs.batch)
    series, modelled = named_columns(frame, "batch"), _modelled(inputs.batch, test.given, settings)
    names, points = list(modelled), np.column_stack(list(modelled.values()))
    complete = np.isfinite(points).all(axis=1)
    points, groups = points[complete], group_numbers(series[settings.group][complete]) if settings.group else None
    units, unit = (len(points), "row") if groups is None else (len(np.unique(groups)), "group")
    if units < test.min_rows or complete.mean() < 0.5:
        needs = f"{test.min_rows} {unit}s, and half of the rows, with finite values of {wording.listed(names)}"
        raise Untestable(f"The test needs {needs}: the batch has {wording.counted(units, f'such {unit}')}.")

    rows = pd.DataFrame(points, columns=names).assign(**{name: series[name].array[complete] for name in test.given})
    scores = scores_at(score_of(test.model)(rows), names, len(rows))
    if (impossible := ~np.isfinite(scores)).any():
        about = tuple(names[at] for at in np.flatnonzero(impossible.any(axis=0)))
        share = float(impossible.any(axis=1).sum() / len(frame))
        text = f"{wording.listed(about)}: the model rules out {wording.percent(share)} of rows"
        fault = Finding(about, FindingKind.MISFIT, None, None, text, figures=Figures(Measure.SHARE, after=share))
        raise Untestable("The score function is not finite.", faults=[fault])
    misfit = measure_misfit(points, scores, names, settings.n_resamples, np.random.default_rng(settings.seed), groups)
    note = f"{wording.percent(1 - complete.mean())} of rows have a null or an infinity, and were not tested."
    earlier = inputs.context.earlier_effects or ()
    return Measurement(
        statistic=misfit.fused.observed,
        pvalue=misfit.fused.pvalue,
        effect_size=misfit.effect,
        kernels=misfit.kernels,
        rows_used=(None, len(rows)),
        signals=[Signal(misfit.fused.pvalue, misfit.effect, settings.max_effect)],
        findings=lambda _: [each for each in misfit.findings if (each.pvalue or 0) <= settings.alpha],
        variations=[Variation.of_effects(misfit.effect, earlier, ceiling=1)] if inputs.periods else (),
        what="departure from the model",
        where=f"in {wording.listed(names)}",
        note="" if complete.all() else note,
    )


def _modelled(batch: AnyTable, given: Sequence[str], settings: Settings) -> Mapping[str, np.ndarray]:
    """The `columns`, in their order, or else those that hold measurements."""
    schema = Schema.fit(batch, settings)
    chosen = settings.columns or [name for name, role in schema.roles.items() if role is Role.NUMBER]
    values = {}
    for name, column in schema.select(name for name in chosen if name not in given).read(sample_of(batch)).items():
        if not isinstance(column, Numbers) or settings.roles.get(name, Role.NUMBER) != Role.NUMBER:
            raise InputError(f"column {name!r} does not hold numbers, so it has no score: name it in `given` instead")
        values[name] = column.values.astype("float64")
    if not values:
        raise InputError("there is no column of numbers to test against the model")
    return values
