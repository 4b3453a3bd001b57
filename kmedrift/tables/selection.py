"""Which of a table's columns the settings choose, and the roles that they state."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterable

from kmedrift import wording
from kmedrift.errors import ConfigurationError, InputError
from kmedrift.settings import MAX_COLUMNS, Role, Settings


def monitored_columns(reference: Collection[str], batch: Collection[str], settings: Settings) -> list[str]:
    """The columns of either side that are to be tested. A name that neither side has is an error."""
    known = list(dict.fromkeys([*reference, *batch]))
    named = {
        "given": settings.given,
        "columns": settings.columns or (),
        "exclude": settings.exclude,
        "roles": settings.roles,
        "time_column": filter(None, [settings.time_column]),
        "group": filter(None, [settings.group]),
    }
    for argument, names in named.items():
        require_columns(names, known, argument)
    unwanted = {*settings.exclude, settings.group}
    chosen = [
        name for name in dict.fromkeys(known if settings.columns is None else settings.columns) if name not in unwanted
    ]
    if not chosen:
        raise InputError("there is no column to test")
    if len(chosen) > MAX_COLUMNS:
        raise InputError(
            f"{len(chosen):,} columns are more than the limit of {MAX_COLUMNS:,}: choose some with `columns`"
        )
    return chosen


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
