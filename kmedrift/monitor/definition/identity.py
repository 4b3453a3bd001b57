"""A batch's key and its time."""

from __future__ import annotations

from datetime import datetime

from kmedrift import times
from kmedrift.errors import KmedriftError
from kmedrift.monitor.definition.monitor import check_name


def identify(key: str | None, time: times.When | None, zone: str | None) -> tuple[str, datetime]:
    """A batch's key and time, each from the other where it is missing."""
    moment = times.parse_time(time if time is not None else time_in_key(key, zone) or times.now(), zone)
    key = times.format_time(moment) if key is None else str(key)
    check_name("a batch key", key)
    return key, moment


def time_in_key(key: str | None, zone: str | None) -> datetime | None:
    """The time that a key spells, unless it is a serial number that only happens to read as a date."""
    try:
        moment = times.parse_time(str(key), zone)
    except KmedriftError:
        return None
    return moment if "-" in str(key) or 1970 <= moment.year <= times.now().year + 1 else None
