"""Which of the batch's rows have a context that the reference never showed, so that nothing is implied of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from kmedrift import wording
from kmedrift.checks.measurement import Untestable
from kmedrift.stats.ridge import Ridge
from kmedrift.tables import text
from kmedrift.tables.columns import Column, Levels, Numbers, Table

MAX_OUTSIDE = 0.75  # of the batch
_WORTH_TELLING = 0.01  # a few rows fall outside by chance
_MARGIN = 0.05  # of the reference's range
_TOO_UNCERTAIN = 2.0  # times the variance of one row's noise


def beyond_reference(reference: Table, batch: Table, given: Sequence[str]) -> tuple[np.ndarray, str]:
    """The rows with a new level or a value out of range, and the commonest cause in words."""
    causes = [cause for name in given for cause in _causes(name, reference[name], batch[name])]
    return np.logical_or.reduce([rows for rows, _ in causes]), max(causes, key=lambda cause: cause[0].sum())[1]


def between_reference(ridge: Ridge, in_batch: np.ndarray) -> np.ndarray:
    """The batch's rows in a gap or in a new combination, where a fit to the reference alone knows next to nothing."""
    return ridge.uncertainty(~in_batch) > _TOO_UNCERTAIN


def checked_note(outside: int, rows: int, cause: str) -> str:
    """What to say of the rows that are left out. Raises if they are most."""
    told = f"{wording.percent(outside / rows)} of the batch's rows have a context outside the reference's ({cause})"
    if outside > MAX_OUTSIDE * rows:
        raise Untestable(f"The batch cannot be judged: {told}.")
    return f"{told}, and were not tested." if outside >= _WORTH_TELLING * rows else ""


def _causes(name: str, old: Column, new: Column) -> Iterator[tuple[np.ndarray, str]]:
    yield new.missing() & ~old.missing().any(), f"{name} is null"
    if old.missing().all():
        yield ~new.missing(), f"{name} is not null"
    elif isinstance(old, Levels) and isinstance(new, Levels):
        unseen = new.counts * ~new.labels.isin(old.labels[old.counts > 0])
        if unseen.any():
            at = unseen.argmax()
            shown = wording.short(new.labels[at]) if text.quotable(name, new.labels, new.counts)[at] else "a new label"
            yield new.spread(unseen > 0, False), f"{name} is {shown}"
    elif isinstance(old, Numbers) and isinstance(new, Numbers) and np.isfinite(old.values).any():
        values = old.values[np.isfinite(old.values)].astype("float64")
        low, high = values.min(), values.max()
        margin = max(_MARGIN, 4 / len(values)) * (high - low) + 1e-6 * max(abs(low), abs(high))
        scale = (high - low) or abs(high)
        yield new.values > high + margin, f"{name} is above {wording.number(high, scale)}"
        yield new.values < low - margin, f"{name} is below {wording.number(low, scale)}"
