"""Checks the fields of a dataclass against their annotations. Messages never quote a value, which may be a secret."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import MISSING, fields
from functools import cache
from types import UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from kmedrift.errors import ConfigurationError

T = TypeVar("T")

# Lists of names, for which a single name will do.
NAMES = (tuple[str, ...], tuple[str, ...] | None, Sequence[str], Sequence[str] | None)


def build(cls: type[T], options: Mapping[str, Any]) -> T:
    known = {each.name: each for each in fields(cls)}  # type: ignore[arg-type]
    refuse_unknown(options, known)
    for name, each in known.items():
        if name not in options and each.default is MISSING and each.default_factory is MISSING:
            raise ConfigurationError(f"the key {name!r} is missing")
    return cls(**options)


def refuse_unknown(names: Iterable[Any], known: Collection[str], what: str = "key") -> None:
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(str(name), known, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"the {what}s are {', '.join(known)}"
            raise ConfigurationError(f"unknown {what} {name!r}; {hint}")


def coerce_fields(instance: Any, skip: Collection[str] = ()) -> None:
    """Give each field of a frozen dataclass its annotated type: lists become tuples, and words become enumerations."""
    for each in fields(instance):
        value = getattr(instance, each.name)
        is_default = value is each.default or (each.default_factory is dict and type(value) is dict and not value)
        if each.name not in skip and not is_default:
            hint = type_hints(type(instance))[each.name]  # type: ignore[arg-type]
            object.__setattr__(instance, each.name, coerce(each.name, hint, value))


def coerce(name: str, hint: Any, value: Any) -> Any:
    # The plain cases spare a cold process the import below.
    types = get_args(hint) if get_origin(hint) is UnionType else (hint,)
    is_a_choice = get_origin(hint) is Literal and isinstance(value, str) and value in get_args(hint)
    if hint is Any or type(value) in types or is_a_choice:
        return value
    if isinstance(value, bool) and (int in types or float in types):
        raise ConfigurationError(f"{name} must be a number, not true or false")
    if hint in NAMES:
        hint, value = tuple[str, ...], [value] if isinstance(value, str) else value
        if isinstance(value, list | tuple) and all(type(each) is str for each in value):
            return tuple(value)
    from pydantic import ValidationError

    try:
        return _adapter(hint).validate_python(value)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = "".join(f"[{part!r}]" for part in first["loc"] if part != "str")
        problem = first["msg"].replace("Input should", "must").replace("valid tuple", "list")
        raise ConfigurationError(f"{name}{place} {problem}") from None


type_hints = cache(get_type_hints)


@cache
def _adapter(hint: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(hint)
