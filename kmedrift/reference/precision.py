"""Whether long whole numbers still have their last digits, which a float drops."""

from __future__ import annotations

import numpy as np
import pandas as pd

# Both a float32 from 2^27 on and a float64 from 2^56 on hold only multiples of 16.
_LONG, _STEP = 2**27, 16
_LOOKED_AT, _MIN_VALUES = 2000, 20


def has_last_digits(series: pd.Series) -> bool:
    return (share := rounded_share(series)) is not None and share < 0.5


def rounded_share(series: pd.Series) -> float | None:
    """The multiples of 16 among its distinct long numbers, if it has enough: one in 16 by chance.

    It takes the cells as they came, since a column with nulls is otherwise read as floats.
    """
    cells = series.iloc[:: len(series) // _LOOKED_AT + 1].dropna().tolist()
    whole = (int(each) for each in cells if _is_whole(each))
    long = {each for each in whole if abs(each) >= _LONG}
    return sum(each % _STEP == 0 for each in long) / len(long) if len(long) >= _MIN_VALUES else None


def _is_whole(cell: object) -> bool:
    if isinstance(cell, str):
        return cell.isdecimal() and len(cell) < 40
    return isinstance(cell, int | np.integer) or (isinstance(cell, float) and cell.is_integer())
