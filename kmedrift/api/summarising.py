"""`summarise`: a few rows that stand for a whole table, and how much better they do than a random sample."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from kmedrift.api.arguments import settings_from
from kmedrift.errors import InputError
from kmedrift.explain.scoring import check_count
from kmedrift.features.coordinates import coordinates, encoded_together
from kmedrift.kernels import Gaussian
from kmedrift.kernels.distances import median_distance
from kmedrift.sources import open_table
from kmedrift.stats import herding
from kmedrift.stats.witness import kernel_means
from kmedrift.tables.columns import named_columns
from kmedrift.tables.large import sample_of
from kmedrift.tables.schema import Schema
from kmedrift.tables.selection import monitored_columns
from kmedrift.verdicts import KernelChoice

_MOST_ROWS = 10_000
_LEVELS = 32
_NARROWING = 0.7  # of the median distance, at which a summary would match little more than the means


@dataclass(frozen=True, eq=False)
class Summary:
    """`error` is the MMD between `rows` and the table. `random_error` is its root mean square over random samples."""

    rows: pd.DataFrame = field(repr=False)
    error: float
    random_error: float
    worth: int  # the size of a random sample with the same error
    rows_used: int  # of the table: both errors are against these
    kernel: KernelChoice = field(repr=False)


def summarise(
    table: Any,
    count: int = 100,
    *,
    columns: Iterable[str] | None = None,
    exclude: Iterable[str] = (),
    roles: Mapping[str, str] | None = None,
    rng: int | np.random.Generator | None = 0,
) -> Summary:
    """Herd `count` rows that stand for a table of any columns. The first few are the best few.

    The other arguments are as for `compare`. Of more than 10,000 rows, a random 10,000 are summarised. The rows are
    chosen, not drawn, so never test them as a sample or use them as a reference. The kernel is Gaussian on ranks,
    levels and nulls: for another, use `herd`.
    """
    check_count(count)
    settings = settings_from(columns=columns, exclude=exclude, roles=roles, rng=rng)
    generator = np.random.default_rng(settings.seed)
    frame = sample_of(open_table(table, settings))
    if not len(frame):
        raise InputError("the table has no rows")
    frame = frame.iloc[np.sort(generator.permutation(len(frame))[:_MOST_ROWS])]
    monitored_columns(named_columns(frame, "table"), (), settings)
    schema, read = Schema.fit_and_read(frame, settings)
    values = {name: read[name] for name in sorted(read) if schema.fields[name].is_tested}
    if not values or not len(points := coordinates(*encoded_together([values]), _LEVELS)):
        raise InputError("there is nothing to summarise: no column but identifiers and times varies")
    kernel = Gaussian(_NARROWING * median_distance(points.T.astype("float64"), generator))
    gram, n = kernel.bind(pd.DataFrame(points.T)), len(frame)
    every, evenly = np.arange(n), np.full(n, 1 / n)
    likeness = kernel_means(gram, every, every, evenly)
    chosen = herding.herd(gram, evenly, count, likeness)
    size = len(chosen)
    among = kernel_means(gram, chosen, chosen, np.full(size, 1 / size)).mean()
    squared = max(among - 2 * likeness[chosen].mean() + likeness.mean(), 0) if size < n else 0.0
    variance = (1 - likeness.mean()) * n / (n - 1)  # a sample of m rows has a mean MMD² of (1 / m - 1 / n) times this
    return Summary(
        rows=frame.iloc[chosen],
        error=float(np.sqrt(squared)),
        random_error=float(np.sqrt(variance * (1 / size - 1 / n))),
        worth=round(1 / (squared / variance + 1 / n)),
        rows_used=n,
        kernel=KernelChoice("gaussian", tuple(values), kernel.bandwidth, "from the median distance between ranks"),
    )
