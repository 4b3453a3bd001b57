"""Drift given context, and goodness of fit."""

from functools import cache

import numpy as np

import kmedrift
from benchmarks.method_cases import Case
from kmedrift import kernels
from kmedrift.sources.flights import load_flights
from testbed.tables import rentals


@cache
def _all_flights():
    return load_flights()[["hour", "distance", "air_time", "dep_delay", "origin"]]


def flights(rows, rng):
    return _all_flights().sample(rows, random_state=rng)


def evening_flights(rng):
    batch = flights(4000, rng)
    return flights(1500, rng), batch[rng.random(len(batch)) < np.where(batch["hour"] > 16, 0.6, 0.1)]


def bent_times(rng):
    """Long flights lose two minutes and short ones gain two, so that the average stays."""
    reference, batch = flights(1000, rng), flights(1000, rng)
    return reference, batch.assign(air_time=batch["air_time"] + np.where(batch["distance"] > 1000, -2, 2))


def given(*context, columns=None):
    def pvalue(data, seed):
        test = {"kind": "conditional", "given": context}
        return kmedrift.compare(*data, test=test, columns=columns, rule="plain", rng=seed).pvalue

    return pvalue


def default_test(data, seed):
    return kmedrift.compare(*data, rule="plain", rng=seed).pvalue


def standard_normal(rows):
    return -rows


def against_a_sample(rows, seed):
    return kmedrift.mmd_test(rows, np.random.default_rng([seed, 1]).normal(size=rows.shape), rng=seed).pvalue


CASES = [
    Case(
        "conditional",
        pvalue=given("hour", "temp", "sky"),
        null=lambda rng: (rentals(1000, rng), rentals(1000, rng, rush=4, warmth=3)),
        problem=lambda rng: (rentals(1000, rng), rentals(1000, rng, growth=1.07)),
        about="7% more hires at equal hour and weather; the level is under more rush hours and warmer weather",
        versus={"default test": default_test},
    ),
    Case(
        "conditional, on flights",
        pvalue=given("hour", "distance", columns=["air_time", "dep_delay", "origin"]),
        null=evening_flights,
        problem=bent_times,
        about="two minutes off long flights and on short ones; the level is under six times the evening flights",
        versus={"default test": default_test},
    ),
    Case(
        "goodness of fit",
        pvalue=lambda rows, seed: kmedrift.ksd_test(rows, standard_normal, rng=seed).pvalue,
        null=lambda rng: rng.normal(size=(100, 5)),
        problem=lambda rng: rng.laplace(0, 0.5**0.5, (100, 5)),
        about="100 Laplace rows against a normal model with the same mean and variance",
        versus={
            "one Gaussian Stein kernel": lambda rows, seed: (
                kmedrift.ksd_test(rows, standard_normal, kernel=kernels.Gaussian(), rng=seed).pvalue
            ),
            "default test, on as many draws from the model": against_a_sample,
        },
    ),
]
