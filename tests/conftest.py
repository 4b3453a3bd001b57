import os

import pytest

from tests.support.postgres import shared_server
from tests.support.stores import webhook  # noqa: F401

os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")


@pytest.fixture(scope="session")
def flights():
    """The real New York flights of 2013. Every test shares this frame, so copy it before changing it."""
    from kmedrift.sources.flights import load_flights

    return load_flights()


@pytest.fixture(scope="session")
def postgres():
    return shared_server()
