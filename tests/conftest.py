import os
from pathlib import Path

import pytest

from tests.support.chunks import little_memory, saved  # noqa: F401
from tests.support.postgres import shared_server
from tests.support.stores import store, store_url, wait, webhook  # noqa: F401
from tests.support.warehouses import today  # noqa: F401

os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")

# What makes a test an integration test: its place, a fixture, or a parameter that names the system it runs on.
_INTEGRATION_PATHS = {"airflow", "gx", "test_packaging.py", "test_spark.py"}
_INTEGRATION_FIXTURES = {"postgres", "browser", "spark", "in_airflow"}
_INTEGRATION_PARAMETERS = {
    "postgresql",
    "mariadb",
    "gx",
    "operator",
    "default_args",
    "README.md",
    "airflow.md",
    "great-expectations.md",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        names = {getattr(each, "name", each) for each in parameters if isinstance(each, str | Path)}
        if (
            _INTEGRATION_PATHS.intersection(item.path.relative_to(Path(__file__).parent).parts)
            or _INTEGRATION_FIXTURES.intersection(item.fixturenames)
            or _INTEGRATION_PARAMETERS.intersection(names)
        ):
            item.add_marker("integration")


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
