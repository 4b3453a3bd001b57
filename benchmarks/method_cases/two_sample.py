"""The cheaper estimators and the learned kernels."""

from functools import partial

import numpy as np
import pandas as pd

import kmedrift
from benchmarks.method_cases import Case
from kmedrift.kernels import Gaussian, Matern
from testbed.problems import mixture


def by(test, **options):
    return lambda data, seed: test(*data, rng=seed, **options).pvalue


def on_first(rows, test):
    return lambda data, seed: test([side[:rows] for side in data], seed)


def shifted(shift, rows, columns=10):
    return lambda rng: (rng.normal(size=(rows, columns)), rng.normal(shift, 1, (rows, columns)))


def chequered(depth, rows):
    """Two columns that are each uniform, and in the batch gather on the dark squares of a board of 16 by 16."""

    def side(rng, depth):
        points = rng.random((3 * rows, 2))
        return points[2 * rng.random(3 * rows) < 1 + depth * np.sin(16 * np.pi * points).prod(axis=1)][:rows]

    return lambda rng: (side(rng, 0), side(rng, depth))


def faint_direction(stretch, rows, width=48):
    """Vectors whose axes have ever less variance, in a random basis. One of the minor axes stretches."""
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(width, width)))[0]
    sizes = np.arange(1, width + 1) ** -0.7

    def side(rng, stretch):
        return (rng.normal(size=(rows, width)) * sizes * np.where(np.arange(width) == 20, stretch, 1)) @ basis

    return lambda rng: (side(rng, 1), side(rng, stretch))


def as_vectors(draw):
    return lambda rng: [pd.DataFrame({"embedding": list(side)}) for side in draw(rng)]


def new_clump(share, rows):
    """Some rows gather at one place that is ordinary in each column."""

    def draw(rng):
        x, y = rng.normal(size=(2, rows, 4))
        hit = rng.random(rows) < share
        y[hit] = [0.5, -0.5, 0.5, 0] + 0.25 * y[hit]
        return x, y

    return draw


def three_way(share, rows):
    """In some rows the sign of one column follows those of two others, so that no column and no pair changes."""

    def draw(rng):
        x, y = rng.normal(size=(2, rows, 10))
        y[:, 0] = np.where(rng.random(rows) < share, np.copysign(y[:, 0], y[:, 1] * y[:, 2]), y[:, 0])
        return x, y

    return draw


def with_products(x, y, rng):
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures

    model = make_pipeline(PolynomialFeatures(3, interaction_only=True), LogisticRegression(C=0.01))
    return kmedrift.classifier_test(x, y, model=model, rng=rng)


def mmd(**options):
    return by(kmedrift.mmd_test, **{"kernel": Gaussian(), **options})


def estimator_case(name, shift, rows, about, versus, draws, **options):
    return Case(name, mmd(**options), shifted(0, rows), shifted(shift, rows), about, versus, draws)


def learned_case(name, test, problem, nothing, change, about, **versus):
    rivals = {
        "the default test": by(kmedrift.mmd_test),
        "one Gaussian kernel": by(kmedrift.mmd_test, null="asymptotic"),
    }
    return Case(name, by(test), problem(nothing), problem(change), about, rivals | versus, draws=50)


SLOW = Matern(nu=4)  # a Bessel function for each pair
CASES = [
    estimator_case(
        "linear-time MMD",
        0.25,
        5000,
        "a plain shift in 5,000 rows, under a kernel that is slow to compute",
        {"incomplete MMD": mmd(estimator="incomplete", kernel=SLOW)},
        50,
        kernel=SLOW,
        estimator="linear",
    ),
    estimator_case(
        "incomplete MMD",
        0.03,
        100_000,
        "a faint shift in 100,000 rows",
        {"linear-time MMD": mmd(estimator="linear"), "unbiased MMD on 2,000 rows": on_first(2000, mmd())},
        50,
        estimator="incomplete",
        block_size=256,
    ),
    estimator_case(
        "block MMD",
        0.04,
        20_000,
        "a faint shift in 20,000 rows",
        {"linear-time MMD": mmd(estimator="linear"), "incomplete MMD": mmd(estimator="incomplete")},
        50,
        estimator="block",
        null="asymptotic",
    ),
    estimator_case(
        "asymptotic null",
        0.04,
        2000,
        "a faint shift in 2,000 rows, with the same power in less time",
        {"999 permutations": mmd()},
        100,
        null="asymptotic",
    ),
    learned_case(
        "test locations",
        kmedrift.locations_test,
        partial(new_clump, rows=3000),
        0,
        0.025,
        "2.5% of 3,000 rows form a clump",
    ),
    learned_case(
        "learned bandwidths",
        kmedrift.learned_kernel_test,
        partial(chequered, rows=2000),
        0,
        0.9,
        "a fine pattern in two columns of 2,000 rows",
    ),
    learned_case(
        "deep kernel",
        kmedrift.deep_kernel_test,
        lambda stretch: as_vectors(faint_direction(stretch, 2000)),
        1,
        1.5,
        "a minor axis of 2,000 embeddings stretches",
        bandwidths=by(kmedrift.learned_kernel_test),
    ),
    learned_case(
        "classifier",
        with_products,
        partial(three_way, rows=2000),
        0,
        0.35,
        "three of ten columns interact in 35% of 2,000 rows, and the model has products",
    ),
    *(
        Case(f"{name}, published problem {i}", by(test), mixture(1, rows), mixture(width, rows), about, draws=200)
        for name, test in (
            ("learned bandwidths", kmedrift.learned_kernel_test),
            ("deep kernel", kmedrift.deep_kernel_test),
        )
        for i, width, rows, about in (
            (1, 2, 500, "one of four modes is twice as wide, 500 rows; a deep kernel's published power is 0.68"),
            (2, 1.3, 1500, "one of four modes is 1.3 times as wide, 1,500 rows; the published power is 0.335"),
        )
    ),
]
