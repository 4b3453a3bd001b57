"""Pairs of tables whose dependence is the same (LEVEL), or is not (POWER)."""

import numpy as np
import pandas as pd

import kmedrift


def normal(rho):
    def draw(n, rng):
        x, noise = rng.normal(size=(2, n))
        return x, rho * x + np.sqrt(1 - rho**2) * noise

    return draw


def clayton(n, rng):
    """Tied in the lower tail, with standard logistic margins."""
    uniform = (1 + rng.exponential(size=(2, n)) / rng.gamma(0.5, size=n)) ** -0.5
    return np.log(uniform / (1 - uniform))


def bowl(n, rng):
    x = rng.normal(size=n)
    return x, x**2 + rng.normal(size=n)


def through(draw, first=lambda x: x, second=lambda y: y):
    def moved(n, rng):
        x, y = draw(n, rng)
        return {"x": first(x), "y": second(y)}

    return moved


def by_level(shares, effects=(0, 1, 2, -1), scale=lambda y: y):
    def draw(n, rng):
        level = rng.choice(len(shares), n, p=shares)
        return {"x": np.array(list("abcd"))[level], "y": scale(np.take(effects, level) + rng.normal(size=n))}

    return draw


def two_levels(shares):
    def draw(n, rng):
        x = rng.choice(4, n, p=shares)
        y = np.where(rng.random(n) < 0.5, x % 3, rng.integers(3, size=n))
        return {"x": np.array(list("abcd"))[x], "y": np.array(list("uvw"))[y]}

    return draw


def with_nulls(share):
    def draw(n, rng):
        x, y = normal(0.6)(n, rng)
        return {"x": np.where(rng.random(n) < share, np.nan, x), "y": y}

    return draw


def many(n, rng, scale=lambda values: values):
    values = scale(rng.normal(size=(6, n)) + rng.normal(size=n))
    return dict(zip(("x", "x2", "x3", "y", "y2", "y3"), values, strict=True))


def clustered(n, rng, shift=0):
    """Ten rows a customer, which share most of both columns."""
    customer = np.arange(n) // 10
    x, y = (own[customer] + 0.3 * rng.normal(size=n) for own in normal(0.6)(customer[-1] + 1, rng))
    return {"x": x + shift, "y": y, "customer": customer}


def rounded(step, shift=0.0):
    return lambda values: np.round((values + shift) / step)


def zeros_below(limit):
    return lambda values: np.maximum(values - limit, 0)


def above(limit):
    return lambda values: values > limit


EVEN, UNEVEN, USUAL = [0.25] * 4, [0.6, 0.2, 0.1, 0.1], normal(0.6)


LEVEL = {
    "same": (through(USUAL), through(USUAL)),
    "independent": (through(normal(0)), through(normal(0), np.exp)),
    "shifted": (through(USUAL), through(USUAL, np.exp, lambda y: 5 + y**3)),
    "near-copy": (through(normal(0.99)), through(normal(0.99), np.exp)),
    "bowl": (through(bowl), through(bowl, lambda x: 3 * x + 1, np.cbrt)),
    "same-ties": (through(USUAL, rounded(1), rounded(1)),) * 2,
    "ties-appear": (through(USUAL), through(USUAL, rounded(1), rounded(1, 0.3))),
    "ties-shift": (through(USUAL, rounded(1), rounded(1)), through(USUAL, rounded(1, 0.5), rounded(0.5, 2.2))),
    "clayton-ties": (through(clayton, rounded(2), rounded(2)), through(clayton, rounded(2, 0.7), rounded(1))),
    "fewer-zeros": (
        through(USUAL, zeros_below(1.28), zeros_below(1.28)),
        through(USUAL, zeros_below(0.25), zeros_below(0.7)),
    ),
    "flag-threshold": (through(USUAL, above(0)), through(USUAL, above(0.85), np.exp)),
    "level-mix": (by_level(EVEN), by_level(UNEVEN, scale=np.exp)),
    "two-level-mix": (two_levels(EVEN), two_levels(UNEVEN)),
    "more-nulls": (with_nulls(0.05), with_nulls(0.4)),
    "nine-pairs": (many, lambda n, rng: many(n, rng, np.exp)),
    "grouped": (clustered, lambda n, rng: clustered(n, rng, shift=2)),
}


POWER = {
    "weaker": (through(USUAL), through(normal(0.48), np.exp)),
    "weaker-with-ties": (through(USUAL, rounded(1), rounded(1)), through(normal(0.4), rounded(1, 0.5), rounded(0.5))),
    "appears": (through(normal(0)), through(normal(0.15))),
    "other-tail": (through(clayton), through(lambda n, rng: -clayton(n, rng))),
    "one-level-moves": (by_level(EVEN), by_level(UNEVEN, (0, 1.5, 2, -1), np.exp)),
}


def draw_tables(problem, rows, rng):
    return [pd.DataFrame(side(n, rng)) for side, n in zip(problem, rows, strict=True)]


def matching_pvalue(tables, seed, n_resamples=199):
    test = {"kind": "dependence"} | {side: [name for name in tables[0] if name[0] == side] for side in "xy"}
    group = "customer" if "customer" in tables[0] else None
    return kmedrift.compare(*tables, test=test, group=group, alpha=0.05, n_resamples=n_resamples, rng=seed).pvalue
