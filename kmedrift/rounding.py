"""Figures with so few digits that they point to nobody."""

from __future__ import annotations

import numpy as np

DIGITS, MAX_DIGITS = 3, 6  # more could spell an account or a phone number
MIN_HIDDEN = 10  # values: the sum or mean of fewer says too much about one of them


def digits_for(middle: float, spread: float) -> int:
    """Three significant digits, and more for a column that varies little around a large value."""
    return DIGITS + (int(np.clip(np.log10(abs(middle) / spread + 1), 0, MAX_DIGITS - DIGITS)) if spread > 0 else 0)


def rounded(values: np.ndarray | float, digits: int, *, down: bool = False) -> np.ndarray:
    """To significant digits. Rounding `down`, towards zero, gives the same in one step as in two."""
    values = np.asarray(values, "float64")
    with np.errstate(all="ignore"):
        # A float32 copy of 2.55 is a little less, and must not become 2.54.
        nudged = values * (1 + 10.0 ** -max(6.5, digits + 2)) if down else values
        places = digits - 1 - np.floor(np.log10(np.abs(nudged)))
        power = 10.0 ** np.abs(places)
        whole = (np.trunc if down else np.rint)(np.where(places > 0, nudged * power, nudged / power))
        shortened = np.where(places > 0, whole / power, whole * power)
    return np.where(np.isfinite(shortened), shortened, np.where(np.abs(values) < 1, 0.0, values))


def rounded_totals(totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each is of so many values. That of a few says too much about one of them to keep more than three digits."""
    return np.where(counts >= MIN_HIDDEN, rounded(totals, MAX_DIGITS), rounded(totals, DIGITS))
