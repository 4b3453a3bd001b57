"""Checks the fields of a dataclass against their annotations. Messages never quote a value, which may be a secret."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Mapping
from dataclasses import MISSING, fields
from functools import cache
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from kmedrift.errors import ConfigurationError

T = TypeVar("T")

# Lists of names, for which a single name will do.
_NAMES = (tuple[str, ...], tuple[str, ...] | None)


def build(cls: type[T], options: Mapping[str, Any]) -> T:
    known = {each.name: each for each in fields(cls)}  # type: ignore[arg-type]
    for name in options:
        if name not in known:
            close = difflib.get_close_matches(str(name), known, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(known)}"
            raise ConfigurationError(f"unknown key {name!r}; {hint}")
    for name, each in known.items():
        if name not in options and each.default is MISSING and each.default_factory is MISSING:
            raise ConfigurationError(f"the key {name!r} is missing")
    return cls(**options)


def coerce_fields(instance: Any, skip: Collection[str] = ()) -> None:
    """Give each field of a frozen dataclass its annotated type: lists become tuples, and words become enumerations."""
    for each in fields(instance):
        value = getattr(instance, each.name)
        is_default = value is each.default or (each.default_factory is dict and value == {})
        if each.name not in skip and not is_default:
            hint = _hints(type(instance))[each.name]  # type: ignore[arg-type]
            single = isinstance(value, str) and hint in _NAMES
            object.__setattr__(instance, each.name, _coerce(each.name, hint, [value] if single else value))


def _coerce(name: str, hint: Any, value: Any) -> Any:
    if hint is Any or type(value) in (hint, *(get_args(hint) if get_origin(hint) is UnionType else ())):
        return value  # spares a cold process the import below
    if hint in _NAMES and isinstance(value, list | tuple) and all(type(each) is str for each in value):
        return tuple(value)
    from pydantic import ValidationError

    try:
        return _adapter(hint).validate_python(value)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = "".join(f"[{part!r}]" for part in first["loc"] if part != "str")
        problem = first["msg"].replace("Input should", "must").replace("valid tuple", "list")
        raise ConfigurationError(f"{name}{place} {problem}") from None


_hints = cache(get_type_hints)


@cache
def _adapter(hint: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(hint)
