"""`${NAME}` in a definition, read from the environment at the moment of use so that secrets stay out of files."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from kmedrift.errors import ConfigurationError

VARIABLE = re.compile(r"\$\{(\w+)\}")

_variables: ContextVar[Mapping[str, object]] = ContextVar("variables", default=os.environ)


@contextmanager
def variables_from(variables: Mapping[str, object]) -> Iterator[None]:
    """Read these in place of the environment, for a host that has variables of its own."""
    token = _variables.set(variables)
    try:
        yield
    finally:
        _variables.reset(token)


def expand(text: str) -> str:
    def value(match: re.Match[str]) -> str:
        given = _variables.get().get(match[1])
        if given in (None, ""):
            raise ConfigurationError(f"the environment variable {match[1]} is not set")
        return str(given)

    return VARIABLE.sub(value, text)
