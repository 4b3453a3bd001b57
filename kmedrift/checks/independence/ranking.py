"""Columns in the order of their dependence on a target."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kmedrift.checks.independence.fusion import fit_sides, measure_dependence
from kmedrift.checks.independence.options import MIN_ROWS
from kmedrift.checks.independence.rows import chosen_fields, independent_rows, values_of
from kmedrift.checks.independence.sides import left_out_of
from kmedrift.errors import InputError
from kmedrift.settings import Settings
from kmedrift.tables.columns import named_columns
from kmedrift.tables.large import AnyTable
from kmedrift.tables.schema import Schema
from kmedrift.tables.selection import monitored_columns, require_columns


@dataclass(frozen=True)
class RankedColumn:
    column: str
    effect_size: float  # normalised HSIC with the target
    effect_interval: tuple[float, float]
    pvalue: float  # of independence, adjusted for all the columns


@dataclass(frozen=True)
class Ranking:
    """The columns that depend on the target by their effect size, then the others by their evidence."""

    target: str
    columns: tuple[RankedColumn, ...]
    left_out: Mapping[str, str]
    alpha: float

    def __len__(self) -> int:
        return len(self.columns)

    def __iter__(self) -> Iterator[RankedColumn]:
        return iter(self.columns)

    def top(self, count: int | None = None) -> list[str]:
        """The first `count` names, or all that are significantly dependent: a monitor's `columns`."""
        return [each.column for each in self.columns if count is not None or each.pvalue <= self.alpha][:count]

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(map(vars, self.columns)).set_index("column")


def rank_by_dependence(table: AnyTable, target: str, settings: Settings) -> Ranking:
    frame, _ = independent_rows(table, settings.group, settings.seed)
    series = named_columns(frame, "table")
    require_columns([target], series, "target")
    if len(frame) < MIN_ROWS:
        raise InputError(f"{len(frame)} {'groups' if settings.group else 'rows'} are too few to rank columns by")
    monitored_columns(series, (), settings)
    schema, left_out = chosen_fields(Schema.fit(table, settings), settings, besides=[target])
    x = values_of(frame, schema, settings)
    y = values_of(frame, Schema.fit(table, replace(settings, columns=[target], exclude=(), group=None)), settings)
    rng = np.random.default_rng(settings.seed)
    first, second = fit_sides(x, y, rng)
    if first is None or second is None:
        raise InputError(f"nothing that can be compared varies in {'the target' if first else 'the columns'}")
    dependence = measure_dependence(first, second, len(frame), settings.n_resamples, rng)
    # A column by itself, against the target by itself.
    own = [position for position, part in enumerate(first.parts) if not part.is_joint]
    pvalues, effects = dependence.fused.adjusted_pvalues()[:, 0], np.clip(dependence.effects[:, 0], 0, 1)
    lower, upper = (each[:, 0].tolist() for each in dependence.intervals())
    evidence = np.asarray(dependence.fused.observed)[:, 0]
    own.sort(key=lambda i: (0, -effects[i]) if pvalues[i] <= settings.alpha else (1, -evidence[i]))
    ranked = (
        RankedColumn(first.parts[i].columns[0], float(effects[i]), (lower[i], upper[i]), float(pvalues[i])) for i in own
    )
    return Ranking(target, tuple(ranked), left_out | left_out_of(x, first), settings.alpha)
