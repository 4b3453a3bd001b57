"""`kmedrift.compare`: read two tables, and judge one against the other."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from kmedrift.errors import ConfigurationError
from kmedrift.monitor.definition.monitor import parse_test
from kmedrift.results import Result
from kmedrift.settings import Progress, Role, Settings
from kmedrift.sources import open_table
from kmedrift.stats.resampling import seed_of


def compare(
    reference: Any,
    batch: Any,
    *,
    test: Any = "mmd",
    columns: Iterable[str] | None = None,
    exclude: Iterable[str] = (),
    roles: Mapping[str, str] | None = None,
    time_column: str | None = None,
    period: str | None = None,
    group: str | None = None,
    rule: str = "usual",
    tolerances: Mapping[str, Any] | None = None,
    max_effect: float | None = None,
    segments: Iterable[str] = (),
    unique_key: Iterable[str] = (),
    volume: bool = False,
    alpha: float = 0.01,
    n_resamples: int = 999,
    rng: int | np.random.Generator | None = 0,
    progress: Progress | None = None,
) -> Result:
    """Test whether a batch comes from the same distribution as a reference, and say what changed.

    Parameters
    ----------
    reference, batch
        Data frames (pandas, Arrow, Polars, Spark), arrays, paths or sources. Large ones are read chunk by chunk.
    test
        Another test than the default, as a monitor names it: "classifier", or `{"kind": "locations", "count": 3}`.
        docs/choosing-a-test.md lists them.
    columns, exclude
        The columns to test (by default all), and those not to.
    roles
        A column's role, where it is not what its name and values suggest: "number", "level", "vector", or one of
        "identifier", "timestamp" and "calendar", of which only the nulls are tested.
    time_column, period
        For example "ts" and "1D": judge the batch by how much the reference's own periods vary.
    group
        A column whose rows belong together, such as the lines of an order. Groups are permuted whole.
    rule
        "usual": where the reference has periods, drift is a change beyond what they show. "plain": drift is any
        change that the row-level test finds.
    tolerances
        For each column, a change that is not drift: a shift in its units (`5`), a share of its rows (`"2%"`), or
        `{"shift": 5 or "10%", "rows": "2%", "nulls": "1%"}`.
    max_effect
        Findings with an effect size up to this are tolerated.
    segments
        Columns whose combinations of values are each tested by themselves too, at one level for all.
    unique_key
        Columns that together identify a row. A repeated key in the batch is drift.
    volume
        Whether the batch is one whole period, so that an unusual row count or a repeat of a period is drift.
    alpha
        The chance of a false alarm, over all columns together.
    n_resamples
        Permutations. The smallest p-value is 1 / (n_resamples + 1).
    rng
        A seed, a NumPy generator, or None for a fresh seed. The result records the seed.
    progress
        Called with the share of the work that is done.

    Raises
    ------
    KmedriftError
        If an input cannot be read or an argument is wrong.
    """
    settings = Settings(
        columns=None if columns is None else column_names(columns),
        exclude=column_names(exclude),
        roles=column_roles(roles),
        time_column=time_column,
        period=period,
        group=group,
        rule=rule,
        tolerances={str(name): given for name, given in (tolerances or {}).items()},
        max_effect=max_effect,
        segments=column_names(segments),
        unique_key=column_names(unique_key),
        volume=volume,
        alpha=alpha,
        n_resamples=n_resamples,
        seed=seed_of(rng),
    )
    kind = parse_test(test)
    kind.check(settings)
    if not kind.needs_reference:
        raise ConfigurationError(f"the {kind.kind} test takes one table, not two: run it from a monitor")
    settings = kind.scope(settings)
    needed = settings.needed_columns()
    before = open_table(reference, settings, needed)
    if needed and len(before.columns) < len(needed):
        before = open_table(reference, settings)  # so that a misspelt name gets a suggestion
    return Result.of(kind.judge(before, open_table(batch, settings, needed, like=before), settings, progress))


def column_names(names: Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(map(str, names))


def column_roles(roles: Mapping[str, str] | None) -> dict[str, Role]:
    return {str(name): _role(role) for name, role in (roles or {}).items()}


def _role(role: str) -> Role:
    try:
        return Role(role)
    except ValueError:
        raise ConfigurationError(f"there is no role {role!r}: choose from {', '.join(Role)}") from None
