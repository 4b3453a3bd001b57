"""`${NAME}` in a definition, read from the environment at the moment of use so that secrets stay out of files."""

import os
import re

from kmedrift.errors import ConfigurationError

VARIABLE = re.compile(r"\$\{(\w+)\}")


def expand(text: str) -> str:
    def value(match: re.Match[str]) -> str:
        if not os.environ.get(match[1]):
            raise ConfigurationError(f"the environment variable {match[1]} is not set")
        return os.environ[match[1]]

    return VARIABLE.sub(value, text)
