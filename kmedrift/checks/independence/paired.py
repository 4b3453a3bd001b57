"""A reference and a batch that hold the same entities, paired by a key: is the load stale, or misaligned?"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kmedrift import wording
from kmedrift.checks import integrity
from kmedrift.checks.independence.choosing import columns_to_test
from kmedrift.checks.independence.findings import MAX_FINDINGS
from kmedrift.checks.independence.keys import paired_rows
from kmedrift.checks.independence.verdict import MIN_ROWS, explained_rows, independent_rows, judge_with, read_named
from kmedrift.checks.pipeline import drift_reason, with_faults
from kmedrift.reference.census import Census
from kmedrift.settings import Settings, check_bounds
from kmedrift.tables.alignment import require_columns
from kmedrift.tables.columns import Column, Numbers, Table, as_levels, named_columns
from kmedrift.tables.hashing import cell_hashes
from kmedrift.tables.large import AnyTable, sample_of, sampled_at_source
from kmedrift.verdicts import Finding, FindingKind, Status, Verdict

FOLLOWS = 0.1  # the default min_effect: a correlation of about 0.4


def judge_paired(
    reference: AnyTable,
    batch: AnyTable,
    key: Sequence[str],
    settings: Settings,
    *,
    min_effect: float | None = None,
    max_effect: float | None = None,
    max_unchanged: float | None = None,
) -> Verdict:
    """Tests each column's values in the batch for dependence on those of the same `key` in the reference.

    The load is misaligned if that is below `min_effect`: in any of the `columns` or, if none is named, in all columns.
    It is stale if it is above `max_effect`, or if more than a share `max_unchanged` of the rows, by default if all,
    have the values they had.
    """
    check_bounds(min_effect, max_effect, max_unchanged=max_unchanged)
    result = Verdict(
        status=Status.INCONCLUSIVE,
        reason="The batch has no rows.",
        test="paired",
        alpha=settings.alpha,
        reference_rows=len(reference),
        batch_rows=len(batch),
        seed=settings.seed,
        sampled=sampled_at_source(reference=reference, batch=batch),
    )
    if not len(batch) or not len(reference):
        return replace(result, reason="The reference has no rows.") if len(batch) else result
    for table in reference, batch:
        require_columns(key, named_columns(sample_of(table), "table"), "key")
    faults = list(integrity.repeated_keys(Census(batch), tuple(key)))
    before, after = paired_rows(reference, batch, key)
    if len(after) < MIN_ROWS:
        reason = f"Only {len(after)} rows of the batch pair with one of the reference by {wording.listed(key)}."
        return with_faults(replace(result, reason=reason), faults)

    old, new = named_columns(before, "reference"), named_columns(after, "batch")
    names, left_out = columns_to_test(before, settings, besides=key)
    faults += [
        Finding((name,), FindingKind.SCHEMA, None, None, f"{name}: missing from the batch")
        for name in names
        if name not in new
    ]
    earlier = {name: read_named(old, name, settings.roles) for name in names if name in new}
    later = {name: read_named(new, name, settings.roles) for name in earlier}
    rows = independent_rows(after.reset_index(drop=True), settings.group, settings.seed)[1]
    tests = {name: _test(name, old[name].iloc[rows], new[name].iloc[rows], settings) for name in earlier}
    floor = (FOLLOWS if max_effect is None else 0) if min_effect is None else min_effect
    if floor and settings.columns is not None:
        flat = [name for name, test in tests.items() if list(test.left_out) == [name]]
        faults += [
            Finding((name,), FindingKind.MISALIGNED, None, None, f"{name}: misaligned, it no longer varies")
            for name in flat
        ]
    left_out |= {name: "too little of it varies" for name, test in tests.items() if test.pvalue is None}
    result = replace(result, left_out=left_out, batch_rows_used=len(rows), reference_rows_used=len(rows))
    if tests := {name: test for name, test in tests.items() if name not in left_out}:
        result = _decided(result, tests, floor, max_effect, each=settings.columns is not None)
    else:
        unit = f"groups of {settings.group}" if settings.group else "rows"
        result = replace(result, reason=f"No column varies enough on both sides in the {len(rows):,} paired {unit}.")
    return _explained(with_faults(result, [*faults, *_unchanged(earlier, later, max_unchanged)]), earlier, later, after)


def _unchanged(earlier: Table, later: Table, most: float | None) -> Iterator[Finding]:
    share = float(np.all([_equal(earlier[name], later[name]) for name in earlier], axis=0).mean())
    if earlier and (share == 1 if most is None else share > most):
        text = (
            f"{wording.listed(list(earlier))}: stale, the same as in the reference in {wording.percent(share)} of rows"
        )
        yield Finding(tuple(earlier), FindingKind.STALE, None, None, text)


def _explained(result: Verdict, earlier: Table, later: Table, rows: pd.DataFrame) -> Verdict:
    """A finding names one column, and its picture sets that against its earlier self."""
    pairs = (
        replace(each, columns=(_earlier(each.columns[0]), *each.columns) if each.pvalue else ())
        for each in result.findings
    )
    renamed = {_earlier(name): column for name, column in earlier.items()}
    pictured = explained_rows(replace(result, findings=tuple(pairs)), renamed, later, rows, rows.index.to_numpy())
    return replace(result, explanation=pictured.explanation)


def _earlier(name: str) -> str:
    return f"{name} in the reference"


def _test(name: str, before: pd.Series, after: pd.Series, settings: Settings) -> Verdict:
    pair = pd.DataFrame({_earlier(name): before.array, name: after.array})
    roles = dict.fromkeys(pair, settings.roles[name]) if name in settings.roles else {}
    result = judge_with(pair, [_earlier(name)], [name], replace(settings, roles=roles, group=None, segments=()))
    return replace(result, kernels=tuple(replace(each, columns=(name,)) for each in result.kernels))


def _decided(result: Verdict, tests: dict[str, Verdict], floor: float, ceiling: float | None, each: bool) -> Verdict:
    """If `each` column must follow its earlier values the weakest stands for all, and otherwise the strongest."""
    effects = {name: test.effect_size or 0.0 for name, test in tests.items()}
    order = sorted(tests, key=lambda name: effects[name])
    chosen = order[0] if each and floor else order[-1]
    findings = []
    for name in order:
        test, effect = tests[name], effects[name]
        if effect < floor and (each or name == chosen):
            others = "" if each or len(tests) == 1 else ", nor does any other column"
            kind, how, bound = "misaligned", f"does not follow its value in the reference{others}", f"below {floor:g}"
        elif ceiling is not None and effect > ceiling and test.findings:
            kind, how, bound = "stale", "follows its value in the reference too closely", f"above {ceiling:g}"
        else:
            continue
        text = f"{name}: {kind}, it {how} (normalised HSIC {effect:.2g}, {bound})"
        findings.append(Finding((name,), kind, test.pvalue, effect, text))
    test, kept = tests[chosen], tuple(findings[:MAX_FINDINGS])
    reason = f"The paired rows are as they should be (normalised HSIC {effects[chosen]:.2g} in {chosen})."
    return replace(
        result,
        status=Status.DRIFT if kept else Status.OK,
        reason=drift_reason(kept) if kept else reason,
        statistic=test.statistic,
        pvalue=test.pvalue,
        effect_size=test.effect_size,
        effect_interval=test.effect_interval,
        findings=kept,
        kernels=tuple(dict.fromkeys(kernel for test in tests.values() for kernel in test.kernels)),
        n_resamples=test.n_resamples,
    )


def _equal(before: Column, after: Column) -> np.ndarray:
    """To the precision of float32, since a stale load may have been saved in another way."""
    if isinstance(before, Numbers) and isinstance(after, Numbers):
        return np.isclose(before.values, after.values, rtol=2e-7, atol=0, equal_nan=True)
    if type(before) is not type(after):
        before, after = as_levels(before), as_levels(after)
    return cell_hashes(before) == cell_hashes(after)
