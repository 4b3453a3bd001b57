"""The PostgreSQL server that the tests of a process share."""

import atexit
import os
from functools import cache

import pytest

from testbed.postgres import PostgresServer


@cache
def shared_server():
    """It is stopped when the process ends."""
    try:
        server = PostgresServer().__enter__()
    except FileNotFoundError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    atexit.register(server.__exit__)
    return server
