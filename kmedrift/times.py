"""Moments and durations as people write them."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from kmedrift.errors import ConfigurationError

When = datetime | date | str

_UNITS = {"s": "seconds", "min": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_DURATION = re.compile(rf"(\d{{1,4}}(?:\.\d+)?) ?({'|'.join(_UNITS)})", re.IGNORECASE)


def now() -> datetime:
    return datetime.now(UTC)


def parse_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, OSError, ValueError):
        raise ConfigurationError(f"{name!r} is not a time zone such as Europe/Paris") from None


def parse_time(when: When, zone: str | None = None) -> datetime:
    """A moment in `zone`. With no `zone` it keeps the offset it was given with, and is in UTC if it has none."""
    tzinfo = parse_zone(zone) if zone else UTC
    try:
        moment = datetime.fromisoformat(when.isoformat() if isinstance(when, date) else when.strip())
        moment = moment if moment.tzinfo else moment.replace(tzinfo=tzinfo)
        moment.astimezone(UTC)  # overflows at the ends of the calendar
    except (AttributeError, OverflowError, ValueError):
        raise ConfigurationError(f"{when!r} is not a time such as 2024-03-01 or 2024-03-01T06:00+01:00") from None
    return moment.astimezone(tzinfo) if zone else moment


def format_time(moment: datetime) -> str:
    """ISO 8601, and only the date for a midnight."""
    is_midnight = moment.time() == datetime.min.time()
    return moment.date().isoformat() if is_midnight else moment.isoformat()


def parse_duration(text: str | timedelta) -> timedelta:
    if isinstance(text, timedelta):
        return text
    match = _DURATION.fullmatch(text.strip())
    if match is None or not float(match[1]):
        raise ConfigurationError(f"{text!r} is not a duration such as 30min, 36h, 2d or 1w")
    return timedelta(**{_UNITS[match[2].lower()]: float(match[1])})
