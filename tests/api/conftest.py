import numpy as np
import pytest
from sklearn.datasets import load_iris


@pytest.fixture(scope="session")
def iris():
    """Fisher's iris measurements. scikit-learn's copy agrees with R's, and differs from UCI's in two rows."""
    return load_iris().data


@pytest.fixture
def rng():
    return np.random.default_rng(0)
