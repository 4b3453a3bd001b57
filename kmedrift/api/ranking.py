"""`kmedrift.rank_columns`: read a table, and rank its columns by their dependence on a target."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from kmedrift.api.arguments import settings_from
from kmedrift.checks.independence.ranking import Ranking, rank_by_dependence
from kmedrift.sources import open_table


def rank_columns(
    table: Any,
    target: str,
    *,
    columns: Iterable[str] | None = None,
    exclude: Iterable[str] = (),
    roles: Mapping[str, str] | None = None,
    group: str | None = None,
    alpha: float = 0.01,
    n_resamples: int = 999,
    rng: int | np.random.Generator | None = 0,
) -> Ranking:
    """Rank columns by normalised HSIC with the `target`, which finds what a correlation misses.

    The other arguments are those of `kmedrift.compare`. Each column is ranked by itself, so one that matters only
    together with another is missed. `.top()` names the dependent columns, at level `alpha` for all together.

    Examples
    --------
    >>> Monitor(name="inputs", columns=rank_columns(training, "churned").top(5))  # doctest: +SKIP
    """
    settings = settings_from(
        columns=columns, exclude=exclude, roles=roles, group=group, alpha=alpha, n_resamples=n_resamples, rng=rng
    )
    if settings.columns is not None:
        settings = replace(settings, columns=(*settings.columns, str(target)))
    return rank_by_dependence(open_table(table, settings, settings.needed_columns()), str(target), settings)
