"""A monitor's `holidays`: countries, their regions, and dates."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import cache
from typing import Any

from kmedrift.errors import ConfigurationError

_PLACE = re.compile(r"([A-Za-z]{2,3})(?:[-/](\w[\w .'-]*))?")


def as_holidays(given: Any) -> tuple[str, ...]:
    """Each as text. Whether a country exists shows only when it is used, since a DAG file must load quickly."""
    entries = () if given is None else given if isinstance(given, list | tuple | set | frozenset) else [given]
    return tuple(map(_as_text, entries))


def holidays_in(entries: Sequence[str], years: range) -> dict[date, str]:
    """Each day and its name."""
    days: dict[date, str] = {}
    for entry in entries:
        if _PLACE.fullmatch(entry):
            days |= {day: name for year in years for day, name in _public(entry, year).items()}
        elif (day := date.fromisoformat(entry)).year in years:
            days.setdefault(day, entry)
    return days


def _as_text(entry: Any) -> str:
    if entry is False:
        raise ConfigurationError("holidays: YAML reads NO as false, so write 'NO' for Norway, or [] for none")
    if isinstance(entry, Mapping) and "country" in entry and entry.keys() <= {"country", "region"}:
        entry = "-".join(str(entry[key]) for key in ("country", "region") if entry.get(key) is not None)
    if isinstance(entry, date):
        return (entry.date() if isinstance(entry, datetime) else entry).isoformat()
    if isinstance(entry, str):
        with suppress(ValueError):
            return entry if _PLACE.fullmatch(entry) else date.fromisoformat(entry).isoformat()
    raise ConfigurationError("holidays must be a country such as US, a region such as US-CA, or a list with dates")


@cache
def _public(place: str, year: int) -> dict[date, str]:
    from holidays import country_holidays

    match = _PLACE.fullmatch(place)
    assert match is not None
    try:
        return dict(country_holidays(match[1].upper(), subdiv=match[2], years=year))
    except NotImplementedError:
        raise ConfigurationError(f"holidays: {place!r} is not a country such as US or a region such as US-CA") from None
