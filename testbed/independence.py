"""Pairs of columns that are independent (LEVEL), or are not. The defaults were tuned on TUNED, never on HELD_OUT."""

import zlib

import numpy as np
import pandas as pd

import kmedrift


def perturbed_uniform(amplitude, ripples=2):
    """The uniform square with smooth bumps of random sign (Schrab, Kim, Guedj and Gretton 2022)."""

    def wave(position):
        """One bump up and one down, of height 1, over the unit interval."""
        t = 4 * (position % 0.5) - 1
        return np.where(position < 0.5, 1, -1) * np.exp(1 - 1 / np.maximum(1 - t * t, 1e-9))

    def draw(n, rng):
        signs = rng.choice([-1, 1], size=(ripples, ripples))
        points = rng.random((4 * n, 2))
        cell, position = np.divmod(points * ripples, 1)
        density = 1 + amplitude * signs[tuple(cell.astype(int).T)] * wave(position).prod(axis=1)
        return tuple(points[rng.random(4 * n) * (1 + amplitude) < density][:n].T)

    return draw


def regression(signal, strength, x_columns=1, y_columns=1, x_law="standard_normal"):
    """The first column of y is noise plus a function of x."""

    def draw(n, rng):
        x, y = getattr(rng, x_law)(size=(n, x_columns)), rng.normal(size=(n, y_columns))
        y[:, 0] += strength * signal(x)
        return x, y

    return draw


def spread(n, rng):
    x = rng.normal(size=n)
    return x, rng.normal(size=n) * np.exp(0.085 * x)


def dense(n, rng):
    x = rng.normal(size=(n, 10))
    return x, 0.022 * x @ rng.normal(size=(10, 10)) + rng.normal(size=(n, 10))


def shared_scale(n, rng):
    scale = np.sqrt(rng.chisquare(14, n))
    return rng.normal(size=n) / scale, rng.normal(size=n) / scale


def labels(n, rng, count, tail=1.0):
    shares = 1 / np.arange(1, count + 1) ** tail
    return rng.choice(count, n, p=shares / shares.sum())


def words(codes):
    return pd.Series(codes).astype(str).radd("level ")


def mixed_table(n, rng):
    return pd.DataFrame(
        {
            "amount": np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(size=n)),
            "refund": rng.exponential(size=n) * (rng.random(n) < 0.1),
            "city": words(labels(n, rng, 300)).mask(rng.random(n) < 0.02),
            "flag": rng.random(n) < 0.01,
        }
    )


def level_shifts_number(n, rng):
    x = mixed_table(n, rng)
    return x, rng.normal(size=n) + 0.55 * (x["city"] == "level 1").fillna(False).to_numpy(bool)


def rare_copies(share):
    """In a few rows both columns hold their default value."""

    def draw(n, rng):
        hit = rng.random(n) < share
        return np.where(hit, 0.3, rng.normal(size=n)), np.where(hit, -0.5, rng.normal(size=n))

    return draw


def rotated(n, rng):
    """Two independent two-humped sources, mixed by a small rotation: dependent but uncorrelated."""
    sources = rng.choice([-1, 1], size=(n, 2)) + 0.55 * rng.normal(size=(n, 2))
    cos, sin = np.cos(0.075), np.sin(0.075)
    return tuple((sources @ [[cos, sin], [-sin, cos]]).T)


def ring(n, rng):
    angle = rng.uniform(0, 2 * np.pi, n)
    return np.cos(angle) + 0.45 * rng.normal(size=n), np.sin(angle) + 0.45 * rng.normal(size=n)


def checkerboard(n, rng):
    x, y = rng.random((2, n))
    odd = (np.floor(6 * x) + np.floor(6 * y)) % 2 == 1
    return x, np.where(odd & (rng.random(n) < 0.25), (y + 1 / 6) % 1, y)


def informative_nulls(n, rng):
    x, y = mixed_table(n, rng), rng.normal(size=(n, 3))
    x["amount"] = x["amount"].mask(rng.random(n) < 0.13 * (y[:, 0] > 0.5))
    return x, y


def leaked_label(n, rng):
    x, y = labels(n, rng, 30), labels(n, rng, 12)
    return words(x), words(np.where(rng.random(n) < 0.07, x % 12, y))


def embedding(n, rng):
    label = rng.random(n) < 0.3
    vectors = rng.normal(size=(n, 384)) / np.sqrt(np.arange(1, 385))
    return vectors + 0.0065 * label[:, None] * rng.normal(size=384), label


def joint_outliers(n, rng):
    x, y = rng.normal(size=(2, n, 3))
    hit = rng.random(n) < 0.01
    x[hit, 0], y[hit, 0] = 4 + x[hit, 0], -4 + y[hit, 0]
    return x, y


def independent(make_x, make_y, sort=False):
    def draw(n, rng):
        x, y = pd.DataFrame(make_x(n, rng)), pd.DataFrame(make_y(n, rng))
        order = x.sort_values(list(x.columns)).index if sort else x.index
        return x.loc[order], y.loc[order]

    return draw


def normal(columns):
    return lambda n, rng: rng.normal(size=(n, columns))


def mostly_zero(n, rng):
    return rng.exponential(size=n) * (rng.random(n) < 0.1)


def long_tail(n, rng):
    return words(labels(n, rng, 5000))


LEVEL = {
    "null-gaussian": independent(normal(5), normal(5)),
    "null-ties": independent(mostly_zero, mostly_zero),
    "null-long-tail": independent(long_tail, long_tail),
    "null-mixed": independent(mixed_table, mixed_table),
    "null-sorted": independent(mixed_table, normal(2), sort=True),
}


TUNED = {
    "perturbed-uniform": perturbed_uniform(0.5),
    "linear": regression(lambda x: x[:, 0], 0.09),
    "linear-sparse": regression(lambda x: x[:, 0], 0.125, 5, 5),
    "one-of-200": regression(lambda x: x[:, 0], 0.15, 200),
    "linear-dense": dense,
    "quadratic": regression(lambda x: x[:, 0] ** 2, 0.08),
    "sine": regression(lambda x: np.sin(8 * np.pi * x[:, 0]), 0.22, x_law="random"),
    "spread": spread,
    "shared-scale": shared_scale,
    "interaction": regression(lambda x: x[:, 0] * x[:, 1], 0.19, 4),
    "level-and-number": level_shifts_number,
    "rare-defaults": rare_copies(0.006),
}


HELD_OUT = {
    "three-ripples": perturbed_uniform(0.6, ripples=3),
    "rotated": rotated,
    "ring": ring,
    "checkerboard": checkerboard,
    "step": regression(lambda x: x[:, 0] > 1.5, 0.55, 3),
    "radius": regression(lambda x: np.linalg.norm(x, axis=1), 0.2, 6),
    "three-way": regression(lambda x: np.sign(x.prod(axis=1)), 0.3, 3),
    "informative-nulls": informative_nulls,
    "leaked-label": leaked_label,
    "embedding": embedding,
    "joint-outliers": joint_outliers,
}


PROBLEMS = LEVEL | TUNED | HELD_OUT


def pvalues(name, rows, repeats, baselines=(), n_resamples=199):
    """A row for each draw of a problem, and a column for each test."""
    found = []
    for repeat in range(repeats):
        x, y = PROBLEMS[name](rows, np.random.default_rng([zlib.crc32(name.encode()), repeat]))
        default = kmedrift.hsic_test(x, y, n_resamples=n_resamples, rng=repeat).pvalue
        found.append({"kmedrift": default} | {key: test(x, y) for key, test in dict(baselines).items()})
    return pd.DataFrame(found)
