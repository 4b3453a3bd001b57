"""What can be measured of each cell without telling its value, and does not move merely because time passes.

Every aspect is a function of one row, with nothing fitted. So chunks, both sides of a test and a stored sample agree.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from kmedrift.tables import text
from kmedrift.tables.columns import Levels, Numbers, Times, Vectors

DAY = 86_400
PRECISIONS = ("midnight", "whole minutes", "seconds")
KINDS_OF_ID = (text.SOUND, "zero", "negative", "all nines", "fractional", "ends in 000")
DEFAULT_DATES = (text.SOUND, "1970-01-01", "1900 or earlier", "2200 or later")
_YEAR_1901, _YEAR_2200 = (int(np.datetime64(year, "s").astype("int64")) for year in ("1901", "2200"))


class Aspect(StrEnum):
    LENGTH = "length"
    SHAPE = "shape"
    CASE = "case"
    CHARACTERS = "characters"
    FLAW = "flaw"
    DIGITS = "digits"
    TIME_OF_DAY = "time of day"  # in hours
    PRECISION = "precision"
    LAG = "lag"  # in seconds after the table's clock


Parts = dict[str, Numbers | Levels | Vectors]


def of_text(column: Levels) -> Parts:
    texts = text.as_arrow(column.labels)
    sets = text.character_sets(texts)
    of_sets, distinct = pd.factorize(sets)
    return {
        Aspect.LENGTH: Numbers(column.spread(pc.utf8_length(texts).to_numpy().astype("float32"), np.nan)),
        Aspect.SHAPE: _relabelled(column, *text.shapes(texts)),
        Aspect.CASE: _relabelled(column, text.cases(texts, sets), text.CASES),
        Aspect.CHARACTERS: _relabelled(column, of_sets, list(map(text.symbols_in, distinct.tolist()))),
        Aspect.FLAW: _relabelled(column, text.flaws(texts, sets), text.FLAWS),
    }


def of_numeric_identifier(column: Numbers) -> Parts:
    values, missing = column.values.astype("float64"), column.missing()
    with np.errstate(divide="ignore", invalid="ignore"):
        digits = np.floor(np.log10(np.clip(np.abs(values), 1, 1e30))) + 1
        found = [
            values == 0,
            values < 0,
            is_all_nines(values) & (digits > 4),
            values % 1 > 0,
            (values % 1000 == 0) & (digits > 6),
        ]
    return {
        Aspect.DIGITS: Numbers(digits.astype("float32")),
        Aspect.FLAW: _chosen(np.select(found, range(1, len(KINDS_OF_ID)), 0), missing, KINDS_OF_ID),
    }


def of_times(column: Times, clock: Times | None = None) -> Parts:
    """With the table's `clock`, for a column that follows it, also the lag. A default date has no other aspect."""
    wall, missing = wall_seconds(column), column.missing()
    found = [np.abs(wall) < DAY, wall < _YEAR_1901, wall >= _YEAR_2200]
    defaults = np.select(found, range(1, len(DEFAULT_DATES)), 0)
    wall[defaults > 0] = np.nan
    within = seconds_into(wall, DAY)
    parts: Parts = {
        Aspect.TIME_OF_DAY: Numbers((within / 3600).astype("float32")),
        Aspect.PRECISION: _chosen(
            (within > 0) + (seconds_into(within, 60) > 0).astype(int), np.isnan(wall), PRECISIONS
        ),
        Aspect.FLAW: _chosen(defaults, missing, DEFAULT_DATES),
    }
    if clock is not None:
        parts[Aspect.LAG] = Numbers(wall - wall_seconds(clock, like=column))
    return parts


def wall_seconds(column: Times, like: Times | None = None) -> np.ndarray:
    """Whole seconds since 1970 on the wall clock, of the zone of `like` where both have one. NaN for a null."""
    values = column.values
    if like is not None and like.values.tz is not None and values.tz is not None:
        values = values.tz_convert(like.values.tz)
    wall = values.tz_localize(None).to_numpy().astype("datetime64[s]")
    return np.where(np.isnat(wall), np.nan, wall.astype("int64"))


def seconds_into(wall: np.ndarray, step: int) -> np.ndarray:
    """`wall % step` for whole seconds, in a tenth of the time that a remainder of floats takes."""
    return wall - np.floor(wall / step) * step


def is_all_nines(values: np.ndarray) -> np.ndarray:
    """Of either sign, from 999 on."""
    return np.isin(np.abs(values), 10.0 ** np.arange(3, 16) - 1)


def _relabelled(column: Levels, positions: np.ndarray, labels: Sequence[str]) -> Levels:
    return Levels(column.spread(positions.astype(np.intp), -1), pd.Index(labels, dtype=object))


def _chosen(positions: np.ndarray, missing: np.ndarray, labels: Sequence[str]) -> Levels:
    return Levels(np.where(missing, -1, positions), pd.Index(labels, dtype=object))
