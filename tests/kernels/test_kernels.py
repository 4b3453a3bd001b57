import dataclasses
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import kernels as sklearn_kernels

from kmedrift import ConfigurationError, InputError, kernels
from kmedrift.kernels import (
    Affine,
    Chain,
    Columns,
    Delta,
    Distance,
    Elementwise,
    Gaussian,
    Laplace,
    Linear,
    Matern,
    Polynomial,
)
from kmedrift.kernels.rows import as_rows

NETWORK = Chain([Affine(np.arange(6).reshape(3, 2) / 5, [0.1, -0.2]), Elementwise("tanh")])
KERNELS = [
    Linear(),
    Polynomial(3, 0.5),
    Gaussian(0.1 + 0.2),
    Laplace(2),
    Matern(1.5, nu=0.5),
    Matern(1.5),
    Matern(1.5, nu=2.5),
    Matern(1.5, nu=0.8),
    Distance(),
    Delta(),
    np.float64(2) * Gaussian(1) + Linear() + Delta().on(0),
    Gaussian(1).on(0, 1) * Laplace(1).on(-1),
    Distance() ** 2,
    (0.1 * Linear()).exp(),
    Gaussian(1).weighted(Chain([Columns([1]), Elementwise("sin")])),
    Gaussian(0.5).after(NETWORK),
    Laplace(1).after(Affine([1, 0, 2])),
]

X = np.random.default_rng(0).normal(size=(150, 3))
X[10:20] = X[:10]
X.flags.writeable = False


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.family)
class TestLaws:
    def test_is_symmetric_and_positive_semidefinite(self, kernel):
        gram = kernel(X)
        np.testing.assert_allclose(gram, gram.T, atol=1e-12)
        assert np.linalg.eigvalsh(gram).min() > -1e-9 * np.abs(gram).max()

    def test_its_forms_agree(self, kernel):
        gram = kernel(X)
        np.testing.assert_allclose(kernel(X[:40], X[5:]), gram[:40, 5:], atol=1e-10)
        np.testing.assert_allclose(kernel.diag(X), gram.diagonal(), atol=1e-10)

    def test_centring_changes_only_row_and_column_levels(self, kernel):
        centre = np.eye(len(X)) - 1 / len(X)
        centred = kernel.bind(as_rows(X, "x"), centred=True)(slice(None), slice(None))
        np.testing.assert_allclose(centre @ centred @ centre, centre @ kernel(X) @ centre, atol=1e-9)

    def test_survives_json(self, kernel):
        restored = kernels.from_dict(json.loads(json.dumps(kernel.to_dict(), allow_nan=False)))
        assert restored == kernel
        assert hash(restored) == hash(kernel)
        np.testing.assert_array_equal(restored(X), kernel(X))

    def test_is_immutable(self, kernel):
        with pytest.raises(dataclasses.FrozenInstanceError):
            kernel.bandwidth = 3


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (Gaussian(0.7), sklearn_kernels.RBF(0.7)),
        (Laplace(0.7), sklearn_kernels.Matern(0.7, nu=0.5)),
        *((Matern(0.7, nu), sklearn_kernels.Matern(0.7, nu=nu)) for nu in (0.5, 1.5, 2.5, 4.2)),
        (Polynomial(3, 4), sklearn_kernels.DotProduct(2) ** 3),
        (2 * Gaussian(1) * Linear() + Linear(), (2 * sklearn_kernels.RBF(1) + 1) * sklearn_kernels.DotProduct(0)),
    ],
)
def test_agrees_with_scikit_learn(ours, theirs):
    np.testing.assert_allclose(ours(X), theirs(X), atol=1e-9)


def test_the_algebra_follows_its_formulas():
    gram, norms = Gaussian(1)(X), np.linalg.norm(X, axis=1)
    np.testing.assert_allclose(Distance()(X), norms[:, None] + norms - cdist(X, X), atol=1e-10)
    np.testing.assert_allclose(Gaussian(1).exp()(X), np.exp(gram))
    np.testing.assert_allclose(Gaussian(1).weighted(lambda x: x[:, 0])(X), gram * np.outer(X[:, 0], X[:, 0]))
    np.testing.assert_allclose(Gaussian(1).after(np.abs)(X), Gaussian(1)(np.abs(X)))
    hidden = np.tanh(X @ (np.arange(6).reshape(3, 2) / 5) + [0.1, -0.2])
    np.testing.assert_allclose(Linear().after(NETWORK)(X), hidden @ hidden.T)


@pytest.mark.parametrize("kernel", [Gaussian(1), Laplace(1), Matern(1), Matern(1, 3.3)])
def test_rows_far_from_zero_or_from_each_other_keep_their_digits(kernel):
    near = np.round(X[:30] * 64) / 64
    gram = kernel(np.vstack([near + 2.0**40, near - 2.0**40, np.full((1, 3), 1e300)]))
    np.testing.assert_allclose(gram[:30, :30], kernel(near), atol=1e-9)
    np.testing.assert_array_equal(gram[-1], np.arange(61) == 60)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_any_unit_of_measure_works(unit):
    np.testing.assert_allclose(Gaussian(unit)(X * unit), Gaussian(1)(X), atol=1e-12)
    np.testing.assert_allclose(Distance()(X * unit) / unit, Distance()(X), atol=1e-9)


def test_delta_compares_labels_and_treats_every_null_alike():
    rows = pd.DataFrame({"a": ["x", "x", None, np.nan, 7, "x"], "b": [1, 1, 2, 2, 1, 3]})
    groups = np.array([0, 0, 1, 1, 2, 3])
    np.testing.assert_array_equal(Delta()(rows), groups[:, None] == groups)


def test_numbers_of_any_type_give_the_same_matrix():
    expected = Gaussian(1)([[1.0, 0.5], [2.0, 1.5]])
    for rows in (
        pd.DataFrame({"a": pd.array([1, 2], dtype="Int64"), "b": [Decimal("0.5"), Decimal("1.5")]}),
        pd.DataFrame({"vector": [[1, 0.5], [2, 1.5]]}),
        pa.table({"a": [1, 2], "b": np.float32([0.5, 1.5])}),
    ):
        np.testing.assert_allclose(Gaussian(1)(rows), expected)


@pytest.mark.parametrize("share", [0, 0.9, 0.9995])
def test_the_median_distance_ignores_ties(share):
    rng = np.random.default_rng(0)
    values = np.where(np.arange(20_000) < share * 20_000, 0, 5 * rng.normal(size=20_000))
    assert 1.5 < Gaussian().fitted(as_rows(values, "x"), rng).bandwidth < 7


@pytest.mark.parametrize(
    "make",
    [
        lambda: Gaussian(0),
        lambda: Gaussian(float("nan")),
        lambda: Gaussian("1"),
        lambda: Gaussian()(X),
        lambda: Matern(1, nu=100),
        lambda: Polynomial(1.5),
        lambda: Polynomial(2, -1),
        lambda: -1 * Linear(),
        lambda: Gaussian(1) - Linear(),
        lambda: Linear() + 1,
        lambda: Linear() ** 0.5,
        lambda: Linear().on(),
        lambda: Linear().on(0, 0),
        lambda: Linear().after("log"),
        lambda: Affine([1, np.inf]),
        lambda: Elementwise("eval"),
        lambda: Chain([np.tanh]),
        lambda: Linear().after(np.tanh).to_dict(),
    ],
)
def test_what_is_no_kernel_is_refused(make):
    with pytest.raises(ConfigurationError):
        make()


def nested(depth):
    return {"type": "exp", "kernel": nested(depth - 1)} if depth else {"type": "linear"}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"type": "rbf"}, "unknown kernel type 'rbf'.*gaussian"),
        ({"type": "kernel"}, "unknown kernel type"),
        ({"type": "gaussian", "sigma": 1}, "sigma"),
        ({"type": "gaussian", "bandwidth": -1}, "positive"),
        ({"type": "sum", "kernels": [1]}, "made of kernels"),
        ({"type": "columns", "columns": [0]}, "of a kernel"),
        ("gaussian", "of a kernel"),
        (nested(60), "nested"),
    ],
)
def test_a_bad_stored_kernel_names_its_fault(spec, message):
    with pytest.raises(ConfigurationError, match=message):
        kernels.from_dict(spec)


@pytest.mark.parametrize(
    ("kernel", "rows", "message"),
    [
        (Gaussian(1), {"a": [1, np.nan]}, "'a' has missing or infinite"),
        (Linear(), {"a": [1, np.inf]}, "'a' has missing or infinite"),
        (Gaussian(1), {"zip": ["01234", "90210"]}, "'zip' does not hold numbers"),
        (Gaussian(1), {"at": pd.to_datetime(["2020", "2021"])}, "'at' does not hold numbers"),
        (Gaussian(1).on("b"), {"a": [1, 2]}, "column 'b'"),
        (Linear().after(Elementwise("log")), {"a": [0, 2]}, "log"),
        (Linear().after(Affine([1, 2])), {"a": [0, 2]}, "weights for 2 columns"),
        (Linear().weighted(Affine()), {"a": [0, 2], "b": [1, 1]}, "one number a row"),
        (Delta(), {"a": [[1], [2]]}, "'a' holds lists"),
    ],
)
def test_rows_that_a_kernel_cannot_read_are_named(kernel, rows, message):
    with pytest.raises(InputError, match=message):
        kernel(pd.DataFrame(rows))
