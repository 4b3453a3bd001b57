import os

import pytest

from tests.support.chunks import little_memory, saved  # noqa: F401
from tests.support.postgres import shared_server
from tests.support.stores import store, store_url, wait, webhook  # noqa: F401

os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")


@pytest.fixture(scope="session")
def flights():
    """The real New York flights of 2013. Every test shares this frame, so copy it before changing it."""
    from kmedrift.sources.flights import load_flights

    return load_flights()


@pytest.fixture(scope="session")
def postgres():
    return shared_server()


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """A folder with Parquet files of flights: a `reference`, and batches that are `clean`, `faulty` or `empty`."""
    from kmedrift.sources.flights import sample_flights

    folder = tmp_path_factory.mktemp("samples")
    reference, clean, faulty = sample_flights(reference_rows=3000, batch_rows=1500)
    for name, table in {"reference": reference, "clean": clean, "faulty": faulty, "empty": clean[:0]}.items():
        table.to_parquet(folder / f"{name}.parquet", index=False)
    return folder
