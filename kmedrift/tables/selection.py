"""Which of a table's columns the settings choose, and the roles that they state."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Collection, Iterable

from kmedrift import wording
from kmedrift.errors import ConfigurationError, InputError
from kmedrift.settings import MAX_COLUMNS, Role, Settings

_STEP = re.compile(r"(?<=.)(\.|\[\])")


def monitored_columns(reference: Collection[str], batch: Collection[str], settings: Settings) -> list[str]:
    """The columns of either side that are to be tested, or have parts that are. A name that neither has is an error."""
    known = dict.fromkeys([*reference, *batch])
    parents = {parent for name in known for parent in parents_of(name)}
    for argument, names in _named(settings).items():
        may_nest = argument not in ("time_column", "group")
        plain = [name for name in names if not (may_nest and (name in parents or known.keys() & parents_of(name)))]
        require_columns(plain, known, argument)
    is_chosen, holders = (
        chooser(settings, known),
        {each for name in settings.columns or () for each in parents_of(name)},
    )
    in_order = dict.fromkeys([*(name for name in settings.columns or () if name in known), *known])
    chosen = [name for name in in_order if is_chosen(name) or (name in holders and name not in settings.exclude)]
    check_count(len(chosen))
    return chosen


def chooser(settings: Settings, columns: Collection[str]) -> Callable[[str], bool]:
    """Whether the settings choose a column or a part. A name stands for its parts, which other `columns` are not."""
    wanted, unwanted = set(settings.columns or ()), {*settings.exclude, settings.group}

    def is_chosen(name: str) -> bool:
        names = [name, *(each for each in parents_of(name) if name not in columns or each not in columns)]
        return unwanted.isdisjoint(names) and (settings.columns is None or not wanted.isdisjoint(names))

    return is_chosen


def check_count(count: int) -> None:
    if not count:
        raise InputError("there is no column to test")
    if count > MAX_COLUMNS:
        raise InputError(f"{count:,} columns are more than the limit of {MAX_COLUMNS:,}: choose some with `columns`")


def parents_of(name: str) -> list[str]:
    """The names that it would be a part of: `a.b[].c` lies within `a`, `a.b` and `a.b[]`."""
    return [name[: match.start()] for match in _STEP.finditer(name)]


def named_in(settings: Settings) -> list[str]:
    return [*(name for names in _named(settings).values() for name in names), *stated_roles(settings)]


def require_parts(settings: Settings, columns: Collection[str], known: Collection[str]) -> None:
    """A name within one of these `columns` must be one of the `known` parts, or hold some."""
    names = dict.fromkeys([*known, *(parent for name in known for parent in parents_of(name))])
    for argument, own in _named(settings).items():
        require_columns([name for name in own if any(each in columns for each in parents_of(name))], names, argument)


def require_columns(names: Iterable[str], known: Collection[str], argument: str) -> None:
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = (
                f"did you mean {close[0]!r}?"
                if close
                else f"the columns are {wording.listed(list(known) or ['none'], 8)}"
            )
            raise ConfigurationError(f"there is no column {name!r} (named in `{argument}`): {hint}")


def stated_roles(settings: Settings) -> dict[str, Role]:
    """The roles that the settings state or imply."""
    implied = {settings.unique_key[0]: Role.IDENTIFIER} if len(settings.unique_key) == 1 else {}
    return {**implied, **settings.roles, **({settings.time_column: Role.TIMESTAMP} if settings.time_column else {})}


def why_stated(name: str, settings: Settings) -> str:
    if name == settings.time_column:
        return "the time column"
    return f"marked as {settings.roles[name]}" if name in settings.roles else "the unique key"


def _named(settings: Settings) -> dict[str, Collection[str]]:
    return {
        "given": settings.given,
        "columns": settings.columns or (),
        "exclude": settings.exclude,
        "roles": settings.roles,
        "time_column": [settings.time_column] if settings.time_column else [],
        "group": [settings.group] if settings.group else [],
    }
