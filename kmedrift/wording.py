"""The difference between two histograms, in words and in the column's own units."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

_LONGEST_LABEL = 40


def percent(share: float) -> str:
    if share in (0, 1):
        return f"{share:.0%}"
    if share > 0.995:
        return f"{min(share, 0.9999):.2%}"
    return f"{two_digits(100 * share)}%"


def two_digits(value: float) -> str:
    return np.format_float_positional(value, precision=2, fractional=False, trim="-")


def number(value: float, scale: float) -> str:
    """With the digits that matter in a column of that scale."""
    if not 1e-9 < scale < 1e12 or abs(value) > 1e15:
        return f"{value:.4g}"
    decimals = max(0, 2 - int(np.floor(np.log10(scale))))
    text = f"{round(value, decimals) + 0.0:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def short(label: str) -> str:
    """A level as one short line. Quotes show blanks that would otherwise be invisible."""
    if len(label) > _LONGEST_LABEL:
        label = label[: _LONGEST_LABEL - 1] + "…"
    return label if label and label == label.strip() and label.isprintable() else repr(label)


def listed(names: Sequence[str], most: int = 3) -> str:
    """For example "a, b and c", or "a, b, c and 4 more"."""
    shown = [*names[:most], f"{len(names) - most} more"] if len(names) > most else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
