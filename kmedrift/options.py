"""An option is a field of `Settings` or `Monitor` made by `option`. Each interface's arguments come from these."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from kmedrift.validation import NAMES, type_hints


def option(default: Any, help: str, *, metavar: str | None = None, flag: str | None = None) -> Any:
    """A dataclass field. `default` may be a factory. `flag` is needed only where it is not the name with hyphens."""
    metadata = {"option": {"help": help, "metavar": metavar, "flag": flag}}
    if callable(default):
        return field(default_factory=default, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Option:
    name: str
    hint: Any
    default: Any
    help: str
    metavar: str | None
    flag: str | None

    @property
    def choices(self) -> tuple[str, ...]:
        """The words that it takes, if it takes only a few."""
        hint = self._hint_without_none
        if get_origin(hint) is Literal:
            return get_args(hint)
        return tuple(each.value for each in hint) if isinstance(hint, type) and issubclass(hint, Enum) else ()

    @property
    def shape(self) -> type:
        """Its type as plain data: bool, int, float, str, a list of names, a dict by column, or else object."""
        hint = self._hint_without_none
        if hint in (bool, int, float, str):
            return hint
        return list if hint in NAMES else dict if get_origin(hint) is Mapping else str if self.choices else object

    @property
    def _hint_without_none(self) -> Any:
        is_optional = get_origin(self.hint) in (Union, UnionType) and get_args(self.hint)[1:] == (NoneType,)
        return get_args(self.hint)[0] if is_optional else self.hint


def options_of(cls: Any) -> dict[str, Option]:
    return {
        each.name: Option(
            each.name,
            type_hints(cls)[each.name],
            each.default if each.default_factory is MISSING else each.default_factory(),
            **each.metadata["option"],
        )
        for each in fields(cls)
        if "option" in each.metadata
    }
