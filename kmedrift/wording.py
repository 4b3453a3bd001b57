"""Numbers, labels and lists as a person reads them. DAG files load this, so NumPy is imported where it is used."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from kmedrift.text import printable

# Units that are written in a way of their own. Any other follows its number.
SECONDS = "seconds"
TIME_OF_DAY = "seconds since midnight"
DATE = "days since 1970"

_LONGEST_LABEL = 60  # no level that may be quoted is longer
_DURATIONS = ((2 * 86_400, 86_400, "days"), (2 * 3600, 3600, "h"), (120, 60, "min"), (0.1, 1, "s"), (0, 1e-3, "ms"))


def percent(share: float) -> str:
    if share in (0, 1):
        return f"{share:.0%}"
    if share > 0.995:
        return f"{min(share, 0.9999):.2%}"
    return f"{two_digits(100 * share)}%"


def percents(before: float, after: float) -> str:
    """For example "2% to 31%", with more digits where the two would look alike."""
    texts = [percent(before), percent(after)]
    if texts[0] == texts[1]:
        texts = amounts([100 * before, 100 * after])
        return f"{texts[0]}% to {texts[1]}%"
    return " to ".join(texts)


def amounts(values: Sequence[float], unit: str | None = None, digits: int = 3) -> list[str]:
    """With so many significant `digits`, or as many more as it takes to show how far apart the values are."""
    import numpy as np

    if unit in (TIME_OF_DAY, DATE):
        return _moments(values, unit)
    gaps = np.diff(np.unique(np.clip(values, -1e300, 1e300)))
    largest_gap = float(gaps.sum()) or np.inf

    def text(value: float) -> str:
        size, name = duration_unit(value) if unit == SECONDS else (1.0, unit)
        scale = min(abs(value) * 10.0 ** (3 - digits), 40 * largest_gap) / size
        return " ".join(filter(None, [number(value / size, scale), name]))

    return [text(float(value)) for value in values]


def duration_unit(seconds: float) -> tuple[float, str]:
    """The unit that suits a duration: its seconds, and its name."""
    return next((size, name) for least, size, name in _DURATIONS if (abs(seconds) or 1) >= least)


def exact(value: float) -> str:
    """A value as it would be typed in a query."""
    import numpy as np

    if float(value).is_integer() and abs(value) < 1e18:
        return str(int(value))
    is_single = abs(value) < 1e38 and float(np.float32(value)) == value
    return str(np.float32(value)) if is_single else f"{value:.12g}"


def counted(count: int, thing: str, things: str | None = None) -> str:
    return f"{count:,} {thing if count == 1 else things or thing + 's'}"


def ways(covered: Mapping[str, int]) -> str:
    """For example "6 by value, 3 by form", from the columns that were tested in each way."""
    return ", ".join(f"{covered[way]:,} by {way}" for way in ("value", "form", "nulls") if way in covered)


def _moments(values: Sequence[float], unit: str) -> list[str]:
    import numpy as np

    seconds = np.clip(np.rint(np.multiply(values, 86_400 if unit == DATE else 1)), -1e14, 1e14).astype("int64")
    texts = [str(moment).replace("T", " ") for moment in seconds.astype("datetime64[s]")]
    start, ends = (0, (-9, -3, None)) if unit == DATE else (-8, (-3, None))
    end = next(end for end in ends if len({text[start:end] for text in texts}) == len(set(texts)) or end is None)
    return [text[start:end] for text in texts]


def two_digits(value: float) -> str:
    import numpy as np

    return np.format_float_positional(value, precision=2, fractional=False, trim="-")


def number(value: float, scale: float) -> str:
    """With the digits that matter in a column of that scale."""
    import numpy as np

    if not scale > 1e-9 or abs(value) > 1e15:
        digits = np.log10(abs(value) / scale) + 3 if 0 < scale <= abs(value) < 1e300 else 4
        return f"{value:.{int(np.clip(digits, 4, 15))}g}"
    decimals = max(0, 2 - int(np.floor(np.log10(scale))))
    text = f"{round(value, decimals) + 0.0:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def short(label: str) -> str:
    """A level as one short line. Quotes show blanks that would otherwise be invisible."""
    label = cut(label, _LONGEST_LABEL)
    return label if label and label == label.strip() == printable(label) else f"'{printable(label)}'"


def cut(text: str, longest: int) -> str:
    """Without its middle, since long names that are alike mostly differ at one end."""
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[len(text) - (longest - 1) // 2 :]}"


def listed(names: Sequence[str], most: int = 3) -> str:
    """For example "a, b and c", or "a, b, c and 4 more"."""
    shown = [*names[:most], f"{len(names) - most} more"] if len(names) > most else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
