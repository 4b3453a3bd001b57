"""The figures that people chart. One row holds all those of a result's column, which `kmedrift_metrics` unfolds."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterable

import sqlalchemy as sa

from kmedrift.store.schema import metrics
from kmedrift.store.types import storable
from kmedrift.verdicts import Metric

_DIGITS = 12


def add(connection: sa.Connection, result_id: int, measured: Iterable[Metric]) -> None:
    by_column: dict[str | None, dict[str, list[float | None]]] = defaultdict(dict)
    for each in measured:
        by_column[each.column][storable(each.name)] = [*map(_short, (each.value, each.usual_low, each.usual_high))]
    rows = [
        {"result_id": result_id, "position": position, "column_name": column, "figures": figures}
        for position, (column, figures) in enumerate(by_column.items(), 1)
    ]
    if rows:
        connection.execute(metrics.insert(), rows)


def load(connection: sa.Connection, result_ids: Collection[int], *, of_columns: bool = True) -> dict[int, list[Metric]]:
    """Of each of these results that has any, in the order they were measured."""
    query = metrics.select().where(metrics.c.result_id.in_(result_ids)).order_by(*metrics.primary_key)
    query = query if of_columns else query.where(metrics.c.column_name.is_(None))
    found: dict[int, list[Metric]] = defaultdict(list)
    for row in connection.execute(query):
        found[row.result_id] += [Metric(row.column_name, name, *figures) for name, figures in row.figures.items()]
    return dict(found)


def _short(figure: float | None) -> float | None:
    return None if figure is None or not math.isfinite(figure) else float(f"{figure:.{_DIGITS}g}")
