"""The verdict of an independence test on one table, and the findings that explain it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from kmedrift.checks.independence.findings import dependent_pairs, named
from kmedrift.checks.independence.fusion import check_column_counts, fit_sides, measure_dependence
from kmedrift.checks.independence.sides import left_out_of
from kmedrift.errors import ConfigurationError
from kmedrift.explain.sample import explained_dependence
from kmedrift.settings import Role, Settings, check_bounds
from kmedrift.stats.resampling import Resampled, permutation_pvalue, seed_of
from kmedrift.tables.alignment import require_columns
from kmedrift.tables.columns import (
    Column,
    Levels,
    Table,
    as_levels,
    as_numbers,
    group_numbers,
    named_columns,
    only_nulls,
    read_column,
)
from kmedrift.tables.large import AnyTable, sample_of, sampled_at_source
from kmedrift.tables.roles import natural_form
from kmedrift.verdicts import Finding, FindingKind, Status, Verdict

MIN_ROWS = 10
SLIGHT = 0.05  # a correlation: with enough rows, nearly any two columns of a real table show one this large


def check_sides(x_columns: Sequence[str], y_columns: Sequence[str]) -> None:
    for side, columns in (("x", x_columns), ("y", y_columns)):
        if isinstance(columns, str) or not len(columns):
            raise ConfigurationError(f"the {side} columns must be a list of one or more names, not {columns!r}")
    check_column_counts(len(x_columns), len(y_columns))
    names = pd.Index([str(name) for name in (*x_columns, *y_columns)])
    if not names.is_unique:
        raise ConfigurationError(f"column {names[names.duplicated()][0]!r} is named twice in the independence test")


def judge_independence(
    table: AnyTable,
    x_columns: Sequence[str],
    y_columns: Sequence[str],
    *,
    alpha: float = 0.01,
    n_resamples: int = 999,
    seed: int = 0,
    roles: Mapping[str, Role] | None = None,
    group: str | None = None,
    min_effect: float | None = None,
    max_effect: float | None = None,
) -> Verdict:
    """Tests whether the `x_columns` of `table` are independent of its `y_columns`. A large one is tested on its sample.

    The status is `drift` when independence is rejected. The effect size is the largest normalised HSIC between a
    column of one side, or all of them together, and the same of the other: 0 for independent columns and 1 for
    a copy. Dependence up to `max_effect` is tolerated, and by default slight dependence. With `min_effect` the columns
    must be dependent, and it is an effect below it that is `drift`. Of each `group`, one random row is tested.
    """
    check_sides(x_columns, y_columns)
    check_bounds(min_effect, max_effect)
    Settings(alpha=alpha, n_resamples=n_resamples)
    seed = seed_of(seed)
    frame, positions = independent_rows(table, group, seed)
    n, unit = len(frame), f"groups of {group}" if group else "rows"
    outcome = partial(Verdict, test="hsic", alpha=alpha, n_resamples=n_resamples, seed=seed)
    outcome = partial(outcome, batch_rows=len(table), sampled=sampled_at_source(batch=table))
    series = named_columns(frame, "batch")
    require_columns(map(str, x_columns), series, "x")
    require_columns(map(str, y_columns), series, "y")
    x, y = ({str(name): read_named(series, str(name), roles or {}) for name in side} for side in (x_columns, y_columns))
    if n < MIN_ROWS:
        return outcome(status=Status.INCONCLUSIVE, reason=f"The batch has {n} {unit}, too few to test independence.")

    rng = np.random.default_rng(seed)
    first, second = fit_sides(x, y, rng)
    left_out = left_out_of(x, first) | left_out_of(y, second)
    if first is None or second is None:
        reason = f"Independence cannot be tested: nothing that can be compared varies in {named(y if first else x)}."
        return outcome(status=Status.INCONCLUSIVE, reason=reason, left_out=left_out)

    dependence = measure_dependence(first, second, n, n_resamples, rng)
    fused = dependence.fused
    if not _can_reject(fused, alpha):
        reason = f"Too few of the {n:,} {unit} differ for independence ever to be rejected."
        return outcome(status=Status.INCONCLUSIVE, reason=reason, left_out=left_out)

    effect, rejected = float(np.clip(dependence.effects.max(), 0, 1)), fused.pvalue <= alpha
    findings = dependent_pairs(dependence, alpha) if rejected else ()
    # One chance coincidence of rare values is a large effect, so only a pair that is significant can pass the bound.
    proven = min(float(dependence.effects[dependence.evidence.adjusted_pvalues() <= alpha].max(initial=0)), 1.0)
    between = f"{named(x)} and {named(y)}"
    status = Status.DRIFT
    if min_effect and effect >= min_effect and not rejected:
        reason = f"Dependence between {between} is required, and {n:,} {unit} are too few to tell it from chance."
        return outcome(status=Status.INCONCLUSIVE, reason=reason, left_out=left_out)
    if min_effect is not None and (effect < min_effect or not rejected):
        shortfall = f"normalised HSIC {effect:.3g} is below {min_effect:g}" if rejected else "none is found"
        reason = f"Dependence between {between} is required, and {shortfall}."
        findings = (Finding((*x, *y), FindingKind.INDEPENDENCE, None, effect, reason.removesuffix(".")),)
    elif not rejected:
        status, reason = Status.OK, f"No dependence is found between {between} (p = {fused.pvalue:.3g})."
    elif min_effect is None and max_effect is None and effect < SLIGHT**2 and dependence.largest_correlation < SLIGHT:
        status, reason = Status.OK, f"Dependence between {between} is slight (normalised HSIC {effect:.2g})."
    elif (min_effect is None and max_effect is None) or (max_effect is not None and proven > max_effect):
        beyond = "" if max_effect is None else f", and the effect of {proven:.3g} is above {max_effect:g}"
        reason = f"The columns are dependent (p = {fused.pvalue:.3g}){beyond}: {findings[0].description}."
    else:
        status, reason = Status.OK, f"Dependence between {between} is within its bounds (normalised HSIC {effect:.3g})."
    result = outcome(
        status=status,
        reason=reason,
        statistic=fused.observed,
        pvalue=fused.pvalue,
        effect_size=effect,
        effect_interval=dependence.effect_interval(),
        findings=findings,
        kernels=dependence.kernels,
        batch_rows_used=dependence.pairings.rows_used,
        left_out=left_out,
    )
    return explained_rows(result, x, y, frame, positions)


def judge_with(
    table: AnyTable, x: Sequence[str], y: Sequence[str], settings: Settings, **bounds: float | None
) -> Verdict:
    """`judge_independence` under a monitor's settings."""
    options = {name: getattr(settings, name) for name in ("alpha", "n_resamples", "seed", "roles", "group")}
    return judge_independence(table, x, y, **options, **bounds)  # type: ignore[arg-type]


def explained_rows(result: Verdict, x: Table, y: Table, frame: pd.DataFrame, positions: np.ndarray) -> Verdict:
    """With its explanation, where the `frame` is the rows at these `positions` of the batch."""
    result = explained_dependence(result, x, y, frame)
    if result.explanation is None:
        return result
    return replace(result, explanation=replace(result.explanation, positions=positions[result.explanation.positions]))


def independent_rows(table: AnyTable, group: str | None, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Rows that are independent of one another, and their positions in the table."""
    frame = sample_of(table)
    positions = np.arange(len(frame)) if frame is table else frame.index.to_numpy()
    if group is None:
        return frame, positions
    series = named_columns(frame, "batch")
    require_columns([group], series, "group")
    rows = np.sort(one_row_a_group(group_numbers(series[group]), np.random.default_rng([seed, 1])))
    return frame.iloc[rows], positions[rows]


def one_row_a_group(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random row of each group, in random order."""
    order = rng.permutation(len(groups))
    return order[~pd.Index(groups[order]).duplicated()]


def _can_reject(fused: Resampled, alpha: float) -> bool:
    """Not if so many pairings tie for the largest statistic that even that one is common. One may tie by chance."""
    smallest = permutation_pvalue(max(fused.observed, fused.null.max()), fused.null, fused.scale)
    return smallest <= max(alpha, 3 / (len(fused.null) + 1))


def read_named(series: Mapping[str, pd.Series], name: str, roles: Mapping[str, Role]) -> Column:
    column, role = read_column(series[name]), roles.get(name)
    if role == Role.LEVEL:
        return as_levels(column)
    if role == Role.NUMBER and isinstance(column, Levels):
        return as_numbers(column)[0]
    # A timestamp that is named here is meant to be tested, unlike one in a table that is compared as a whole.
    return only_nulls(column) if role == Role.IDENTIFIER else natural_form(column)
