"""A reference and a batch that hold the same entities, paired by a key: is the load stale, or misaligned?"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kmedrift import wording
from kmedrift.checks.independence.check import as_pairs, explanation_of, fused_hsic
from kmedrift.checks.independence.keys import paired_rows
from kmedrift.checks.independence.options import Paired
from kmedrift.checks.independence.rows import chosen_fields, independent_rows, values_of
from kmedrift.checks.inputs import Inputs
from kmedrift.checks.measurement import Measurement, Signal, Untestable
from kmedrift.settings import Settings
from kmedrift.tables.columns import Column, Numbers, Table, as_levels
from kmedrift.tables.hashing import cell_hashes
from kmedrift.tables.selection import require_columns
from kmedrift.verdicts import Figures, Finding, FindingKind, Measure

FOLLOWS = 0.1  # the default min_effect: a correlation of about 0.4


def measure(test: Paired, inputs: Inputs, settings: Settings) -> Measurement:
    """Each column is a signal: the dependence of its values in the batch on those of the same key in the reference.

    The load is misaligned if that is below `min_effect`: in any of the `columns` or, if none is named, in all columns.
    It is stale if it is above `max_effect`, or if more than a share `max_unchanged` of the rows, by default if all,
    have the values they had.
    """
    for table in inputs.reference.table, inputs.batch:
        require_columns(test.key, list(map(str, table.columns)), "key")
    before, after = paired_rows(inputs.reference.table, inputs.batch, test.key)
    if len(after) < test.min_rows:
        count = wording.counted(len(after), "row")
        raise Untestable(f"Only {count} of the batch can be paired with the reference's by {wording.listed(test.key)}.")
    in_order = inputs.aligned.schema.select(inputs.aligned.schema.fields_of(settings.columns or inputs.reference.names))
    schema, left_out = chosen_fields(in_order, settings, besides=test.key)
    left_out |= {name: why for name, why in inputs.aligned.left_out.items() if name not in in_order.fields}
    earlier, later = values_of(before, schema, settings), values_of(after, schema, settings)
    rows = independent_rows(after.reset_index(drop=True), settings.group, settings.seed)[1]
    floor = (FOLLOWS if test.max_effect is None else 0) if test.min_effect is None else test.min_effect
    each_follows = bool(floor) and settings.columns is not None

    tests, faults = {}, list(_unchanged(earlier, later, test.max_unchanged))
    for name in earlier if len(rows) >= test.min_rows else ():
        sides = {_earlier(name): earlier[name].take(rows)}, {name: later[name].take(rows)}
        try:
            tests[name], _ = fused_hsic(*sides, settings)
        except Untestable as why:
            left_out[name] = "too little of it varies"
            if each_follows and list(why.left_out or ()) == [name]:
                text = f"{name}: misaligned, it no longer varies"
                faults.append(Finding((name,), FindingKind.MISALIGNED, None, None, text))
    if not tests:
        unit = f"groups of {settings.group}" if settings.group else "rows"
        raise Untestable(f"No column varies enough on both sides in the {len(rows):,} paired {unit}.", left_out, faults)

    order = sorted(tests, key=lambda name: tests[name].effect_size)
    chosen = order[0 if each_follows else -1]  # the weakest stands for all, or else the strongest
    ceiling = math.inf if test.max_effect is None else test.max_effect
    floors = dict.fromkeys(order if each_follows else [chosen], floor or None)
    signals = [Signal(tests[name].fused.pvalue, tests[name].effect_size, ceiling, floors.get(name)) for name in order]
    others = "" if each_follows or len(tests) == 1 else ", nor does any other column"
    renamed = {_earlier(name): column for name, column in earlier.items()}
    return Measurement(
        statistic=tests[chosen].fused.resampled.observed,
        pvalue=tests[chosen].fused.pvalue,
        effect_size=tests[chosen].effect_size,
        effect_interval=tests[chosen].effect_interval(),
        kernels=tuple(dict.fromkeys(replace(each, columns=(name,)) for name in tests for each in tests[name].kernels)),
        rows_used=(len(rows), len(rows)),
        left_out=left_out,
        signals=signals,
        findings=lambda drifted: [_finding(order[at], signals[at], others) for at in drifted],
        faults=faults,
        what="dependence",
        where=f"of {wording.listed(list(tests))} on the reference's values",
        explanation=lambda verdict: explanation_of(
            as_pairs(verdict, _earlier), renamed, later, after, after.index.to_numpy()
        ),
    )


def _finding(name: str, signal: Signal, others: str) -> Finding:
    kind, how = FindingKind.STALE, "follows its value in the reference too closely"
    bound, figures = f"above {signal.max_size:g}", Figures(Measure.DEPENDENCE, after=signal.size)
    if signal.size < (signal.min_size or 0):
        kind, how = FindingKind.MISALIGNED, f"does not follow its value in the reference{others}"
        bound = f"below {signal.min_size:g}"
    text = f"{name}: {kind}, it {how} (normalised HSIC {signal.size:.2g}, {bound})"
    return Finding((name,), kind, signal.pvalue, signal.size, text, figures=figures)


def _unchanged(earlier: Table, later: Table, most: float | None) -> Iterator[Finding]:
    share = float(np.all([_equal(earlier[name], later[name]) for name in earlier], axis=0).mean())
    if earlier and (share == 1 if most is None else share > most):
        text = (
            f"{wording.listed(list(earlier))}: stale, the same as in the reference in {wording.percent(share)} of rows"
        )
        yield Finding(tuple(earlier), FindingKind.STALE, None, None, text, figures=Figures(Measure.SHARE, after=share))


def _earlier(name: str) -> str:
    return f"{name} in the reference"


def _equal(before: Column, after: Column) -> np.ndarray:
    """To the precision of float32, since a stale load may have been saved in another way."""
    if isinstance(before, Numbers) and isinstance(after, Numbers):
        return np.isclose(before.values, after.values, rtol=2e-7, atol=0, equal_nan=True)
    if type(before) is not type(after):
        before, after = as_levels(before), as_levels(after)
    return cell_hashes(before) == cell_hashes(after)
