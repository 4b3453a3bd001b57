"""Everyday incidents, to be planted in one batch of a real table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

MIN_CELLS = 5


@dataclass(frozen=True)
class Incident:
    """It is found if a finding names its `column`, or any finding if it has none."""

    family: str
    name: str
    column: str | None
    plant: Callable[[pd.DataFrame, np.random.Generator], pd.DataFrame]


@dataclass(frozen=True)
class Victims:
    """The columns of a table that each family of incidents befalls."""

    number: str | None = None
    joined: str | None = None  # one that other columns predict
    category: str | None = None
    identifier: str | None = None
    text: str | None = None
    clock: str | None = None  # if it has times of day


def incidents_of(victims: Victims) -> Iterator[Incident]:
    yield Incident("load", "a third delivered twice", None, _redelivered)
    for family, role, name, share, rewrite in _CELL_INCIDENTS:
        if column := getattr(victims, role):
            yield Incident(family, name, column, _rewriting(column, share, rewrite))
    if column := victims.category:
        yield Incident(
            "category", "commonest level gone", column, lambda rows, _: rows[rows[column] != rows[column].mode()[0]]
        )
    if clock := victims.clock:
        yield Incident(
            "load", "last third missing", None, lambda rows, _: rows.sort_values(clock)[: len(rows) * 2 // 3]
        )


def _redelivered(rows: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return pd.concat([rows, rows.sample(frac=1 / 3, random_state=rng)], ignore_index=True)


def _rewriting(column: str, share: float, rewrite: Callable[[pd.Series], object]):
    def plant(rows: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        cells = rows[column].astype(float) if rows[column].dtype.kind in "iu" else rows[column].copy()
        present = cells.dropna()
        hit = present.sample(min(max(round(share * len(present)), MIN_CELLS), len(present)), random_state=rng)
        cells[hit.index] = rewrite(hit)
        return rows.assign(**{column: cells})

    return plant


def _in_another_zone(times: pd.Series) -> pd.Series:
    days = times.dt.normalize()
    return days + (times - days + pd.Timedelta(hours=8)) % pd.Timedelta(days=1)


_CELL_INCIDENTS = [
    ("number", "number", "3% null", 0.03, lambda cells: np.nan),
    ("number", "number", "2% -9999", 0.02, lambda cells: -9999),
    ("number", "number", "10% in cents", 0.1, lambda cells: 100 * cells),
    ("number", "number", "a quarter 0", 0.25, lambda cells: 0),
    ("join", "joined", "half from other rows", 0.5, lambda cells: np.roll(cells.to_numpy(), 1)),
    ("category", "category", "5% in another case", 0.05, lambda cells: cells.str.swapcase()),
    ("category", "category", "5% padded", 0.05, lambda cells: cells + " "),
    ("identifier", "identifier", "10% through a float", 0.1, lambda cells: cells + ".0"),
    ("identifier", "identifier", "truncated", 1, lambda cells: cells.str[:-2]),
    ("text", "text", "cut at 12 characters", 1, lambda cells: cells.str[:12]),
    ("text", "text", "5% misdecoded", 0.05, lambda cells: cells.str[:3] + "â€™" + cells.str[3:]),
    ("text", "text", "5% 'undefined'", 0.05, lambda cells: "undefined"),
    ("time", "clock", "in another zone", 1, _in_another_zone),
    ("time", "clock", "cut to the date", 1, lambda cells: cells.dt.normalize()),
]
