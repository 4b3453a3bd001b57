"""What kernels and maps have in common: checked parameters that are their whole state, and a JSON form."""

from __future__ import annotations

import inspect
import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Self

from kmedrift.errors import ConfigurationError

MAX_DEPTH = 50

_TYPES: dict[str, type[Spec]] = {}


@dataclass(frozen=True)
class Spec:
    """A frozen dataclass that is stored as its type's name and its fields."""

    def __init_subclass__(cls) -> None:
        # Only our own types: a stored kernel must mean the same in every process that reads it.
        if cls.__module__.startswith(f"{__package__}."):
            _TYPES[cls.__name__.lower()] = cls

    @property
    def family(self) -> str:
        return type(self).__name__.lower()

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON, from which `from_dict` restores an equal object."""
        if _TYPES.get(self.family) is not type(self):
            raise ConfigurationError(f"{type(self).__name__} is not part of kmedrift.kernels and has no JSON form")
        return {"type": self.family, **{field.name: _encode(getattr(self, field.name)) for field in fields(self)}}

    @classmethod
    def from_dict(cls, spec: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`. Nothing in `spec` is imported or run."""
        restored = _decode(spec, depth=0)
        if not isinstance(restored, cls):
            raise ConfigurationError(f"expected the JSON form of a {cls.__name__.lower()}, not {_kind(restored)}")
        return restored

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def _check_number(self, name: str, *, zero: bool = False) -> None:
        value = getattr(self, name)
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        if not (is_number and 0 <= value < math.inf and (zero or value > 0)):
            wanted = "zero or a positive number" if zero else "a positive number"
            raise ConfigurationError(f"{type(self).__name__}: {name} must be {wanted}, not {value!r}")
        self._set(name, float(value))

    def _check_count(self, name: str) -> None:
        value = getattr(self, name)
        if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
            raise ConfigurationError(f"{type(self).__name__}: {name} must be a positive whole number, not {value!r}")
        self._set(name, int(value))

    def _check_sequence(self, name: str) -> None:
        value = getattr(self, name)
        if not isinstance(value, list | tuple | range) or not value:
            raise ConfigurationError(f"{type(self).__name__}: {name} must be a list that is not empty, not {value!r}")
        self._set(name, tuple(value))


def _kind(value: Any) -> str:
    return f"a {type(value).__name__}"


def _encode(value: Any) -> Any:
    if isinstance(value, Spec):
        return value.to_dict()
    if isinstance(value, tuple):
        return [_encode(each) for each in value]
    if callable(value):
        raise ConfigurationError("a Python function has no JSON form: use Columns, Affine, Elementwise or Chain")
    return value


def _decode(value: Any, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise ConfigurationError(f"a kernel's JSON form is nested more than {MAX_DEPTH} deep")
    if isinstance(value, list | tuple):
        return tuple(_decode(each, depth + 1) for each in value)
    if not isinstance(value, Mapping):
        return value
    known = {name: each for name, each in _TYPES.items() if not inspect.isabstract(each)}
    name = value.get("type")
    if not isinstance(name, str) or name not in known:
        raise ConfigurationError(f"unknown kernel type {name!r}: use one of {', '.join(sorted(known))}")
    arguments = {key: _decode(each, depth + 1) for key, each in value.items() if key != "type"}
    try:
        inspect.signature(known[name]).bind(**arguments)
    except TypeError as error:
        raise ConfigurationError(f"{name}: {error}") from None
    return known[name](**arguments)
