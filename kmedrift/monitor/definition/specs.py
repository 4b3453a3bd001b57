"""A source as a monitor's keys spell it, with the type of each value checked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from datetime import date
from types import NoneType
from typing import Any

from kmedrift.errors import ConfigurationError
from kmedrift.sources import FileSource, SqlSource, Window, source_from_spec
from kmedrift.sources.definitions import is_path
from kmedrift.validation import coerce, refuse_unknown, type_hints

# A path, a FileSource or a SqlSource, or a mapping of the arguments of one.
SourceSpec = Any

# What YAML holds besides text. A path, a URL or a query may be an object, such as an engine, but none of these.
NOT_A_LOCATION = (Mapping, list, tuple, set, bytes, int, float, date)


def as_source(spec: SourceSpec) -> FileSource | SqlSource | None:
    if spec is None or isinstance(spec, FileSource | SqlSource):
        return spec
    if is_path(spec):
        return source_from_spec(spec)
    if not isinstance(spec, Mapping):
        raise ConfigurationError("source must be a path, or a mapping with a path or a url")
    is_file = "path" in spec
    try:
        return source_from_spec(
            spec if is_file == ("url" in spec) else _typed(FileSource if is_file else SqlSource, spec)
        )
    except ConfigurationError as error:
        raise ConfigurationError(f"source: {error}") from None


def _typed(kind: type, spec: Mapping[str, Any]) -> dict[str, Any]:
    refuse_unknown(spec, [each.name for each in fields(kind)])
    return {name: _value(name, type_hints(kind)[name], value) for name, value in spec.items()}


def _value(name: str, hint: Any, value: Any) -> Any:
    if name == "window":
        if not isinstance(value, str | Mapping | Window | None):
            raise ConfigurationError("window must be a column, or a mapping with a column, a start and an end")
        return _typed(Window, value) if isinstance(value, Mapping) else value
    if name in ("start", "end"):
        if not isinstance(value, date | str | None):  # a number would be read as seconds since 1970
            raise ConfigurationError(f"a window's {name} must be a date or a time, such as 2024-03-01")
        return value
    if hint is Any and isinstance(value, NOT_A_LOCATION if name == "query" else (*NOT_A_LOCATION, NoneType)):
        raise ConfigurationError(f"{name} must be text")
    return coerce(name, hint, value)
