"""The way from a nested column to one of its parts, and that part's name."""

from __future__ import annotations

from collections.abc import Collection
from enum import StrEnum


class Step(StrEnum):
    """From a value to a part of it. Any other step is a dot and a key."""

    OTHER_KEY = "other key"  # the first of an object's keys that has no field
    LENGTH = "length"
    ITEM = "item"
    ENTRIES = "entries"  # how many a map has
    KEY = "key"
    VALUE = "value"
    UNIT = "unit"


# The steps that every object, map or list has a value for.
SHAPES: dict[str, str] = {Step.OTHER_KEY: "objects", Step.ENTRIES: "maps", Step.LENGTH: "lists"}
_SUFFIXES: dict[str, str] = {Step.OTHER_KEY: ".*", Step.ITEM: "[]", Step.ENTRIES: ".length"}


def name_of(path: tuple[str, ...]) -> str:
    """Such as `order.lines[].price`. A path is a column's name, and then steps."""
    return path[0] + "".join(_SUFFIXES.get(step) or (step if step[0] == "." else f".{step}") for step in path[1:])


def path_to(name: str, columns: Collection[str]) -> tuple[str, ...]:
    """The keys that a dotted name would follow from one of the columns."""
    keys = name.split(".")
    held = next((count for count in range(len(keys), 0, -1) if ".".join(keys[:count]) in columns), len(keys))
    return ".".join(keys[:held]), *(f".{key}" for key in keys[held:])
