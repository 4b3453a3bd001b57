"""Moments and durations as people write them."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from kmedrift.errors import ConfigurationError

When = datetime | date | str

_UNITS = {"s": "seconds", "min": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_LENGTH = re.compile(rf"(\d{{1,4}}(?:\.\d+)?)? ?(M[SE]?|(?i:{'|'.join(_UNITS)}))")


def now() -> datetime:
    return datetime.now(UTC)


def parse_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, OSError, ValueError):
        raise ConfigurationError(f"{name!r} is not a time zone such as Europe/Paris") from None


def parse_time(when: When, zone: str | tzinfo | None = None) -> datetime:
    """A moment in `zone`. With no `zone` it keeps the offset it was given with, and is in UTC if it has none."""
    home = zone if isinstance(zone, tzinfo) else parse_zone(zone) if zone else UTC
    if zone and type(when) is datetime and when.tzinfo is home:
        return when  # a time that the clocks skip would otherwise turn into the next batch's
    try:
        moment = datetime.fromisoformat(when.isoformat() if isinstance(when, date) else when.strip())
        moment = moment if moment.tzinfo else moment.replace(tzinfo=home)
        moment.astimezone(UTC)  # overflows at the ends of the calendar
    except (AttributeError, OverflowError, ValueError):
        raise ConfigurationError(f"{when!r} is not a time such as 2024-03-01 or 2024-03-01T06:00+01:00") from None
    return moment.astimezone(home) if zone else moment


def format_time(moment: datetime) -> str:
    """ISO 8601, and only the date for a day's first midnight."""
    is_midnight = moment.time() == datetime.min.time() and not moment.fold
    return moment.date().isoformat() if is_midnight else moment.isoformat()


def parse_duration(text: str | timedelta) -> timedelta:
    if isinstance(text, timedelta):
        return text
    _, length = _parse_length(text)
    if not length:
        raise ConfigurationError(f"{text!r} is not a duration such as 30min, 36h, 2d or 1w")
    return length


def parse_period(text: str) -> tuple[int, timedelta]:
    """A period as a number of months, or else as a length of time."""
    months, length = _parse_length(text)
    if not (months or length) or "." in text:
        raise ConfigurationError(f"{text!r} is not a period such as 15min, 1h, 1D, 1W or 1M")
    return months, length


def _parse_length(text: object) -> tuple[int, timedelta]:
    """Months and a length of time. Both are zero for what is neither."""
    match = _LENGTH.fullmatch(text.strip()) if isinstance(text, str) else None
    if match is None:
        return 0, timedelta()
    count, unit = float(match[1] or 1), _UNITS.get(match[2].lower())
    return (0, timedelta(**{unit: count})) if unit else (int(count), timedelta())
