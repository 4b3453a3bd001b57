import pandas as pd
import pytest


@pytest.fixture(scope="session")
def frames(samples):
    return {name: pd.read_parquet(samples / f"{name}.parquet") for name in ("reference", "clean", "faulty", "empty")}


@pytest.fixture
def reference(samples):
    return str(samples / "reference.parquet")
