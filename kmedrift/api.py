"""`kmedrift.compare`: read two tables, and judge one against the other."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from kmedrift.drift.verdict import judge
from kmedrift.errors import ConfigurationError
from kmedrift.results import Result
from kmedrift.settings import Progress, Role, Settings
from kmedrift.sources import read_table
from kmedrift.stats.resampling import seed_of


def compare(
    reference: Any,
    batch: Any,
    *,
    columns: Iterable[str] | None = None,
    exclude: Iterable[str] = (),
    roles: Mapping[str, str] | None = None,
    time_column: str | None = None,
    period: str | None = None,
    group: str | None = None,
    alpha: float = 0.01,
    n_resamples: int = 999,
    rng: int | np.random.Generator | None = 0,
    progress: Progress | None = None,
) -> Result:
    """Test whether a batch comes from the same distribution as a reference, and say what changed.

    Parameters
    ----------
    reference, batch
        Data frames (pandas, Arrow, Polars), arrays, paths or sources.
    columns, exclude
        The columns to test (by default all), and those not to.
    roles
        A column's role, where it is not what its name and values suggest: "number", "level", "vector", or one of
        "identifier", "timestamp" and "calendar", of which only the nulls are tested.
    time_column, period
        For example "ts" and "1D": judge the batch by how much the reference's own periods vary.
    group
        A column whose rows belong together, such as the lines of an order. Groups are permuted whole.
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
        columns=None if columns is None else _names(columns),
        exclude=_names(exclude),
        roles={str(name): _role(role) for name, role in (roles or {}).items()},
        time_column=time_column,
        period=period,
        group=group,
        alpha=alpha,
        n_resamples=n_resamples,
        seed=seed_of(rng),
    )
    needed = settings.needed_columns()
    before = read_table(reference, needed)
    if needed and len(before.columns) < len(needed):
        before = read_table(reference)  # so that a misspelt name gets a suggestion
    return judge(before, read_table(batch, needed, like=before), settings, progress)


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(map(str, names))


def _role(role: str) -> Role:
    try:
        return Role(role)
    except ValueError:
        raise ConfigurationError(f"there is no role {role!r}: choose from {', '.join(Role)}") from None
