"""The dependence monitors, and ranking columns by HSIC."""

import numpy as np
import pandas as pd
from scipy import stats

import kmedrift
from benchmarks.method_cases import Case
from kmedrift.monitor import Monitor, evaluate
from testbed import dependence


def default_test(data, seed, **options):
    return kmedrift.compare(*data[:2], n_resamples=199, rng=seed, **options).pvalue


def pair(problem):
    return lambda rng: dependence.draw_tables(problem, (1000, 1000), rng)


def snapshots(rng, stale=0.0):
    """Readings that should be drawn afresh each day."""
    before = pd.DataFrame({"id": range(1000), "reading": rng.lognormal(size=1000)})
    return before, before.assign(reading=before["reading"].where(rng.random(1000) < stale, rng.lognormal(size=1000)))


def paired(data, seed):
    return default_test(data, seed, test={"kind": "paired", "key": "id", "max_effect": 0})


def ramp(rng, slope=0.0):
    reference, batch = (pd.DataFrame(rng.normal(size=(1000, 3)), columns=list("abc")) for _ in range(2))
    return reference, batch.assign(a=batch["a"] + slope * np.linspace(-1, 1, 1000))


def against_time(data, seed):
    monitor = Monitor(name="time", test={"kind": "time", "max_effect": 0}, n_resamples=199, seed=seed)
    return evaluate(monitor, data[1]).result.pvalue


def inputs(rng, shift=0.0):
    """Sixty columns, of which two drive a target in ways that no correlation shows. One of those may shift."""
    reference, batch = (pd.DataFrame(rng.normal(size=(1000, 60))).add_prefix("x") for _ in range(2))
    target = reference["x0"] ** 2 + np.cos(3 * reference["x1"]) + 0.5 * rng.normal(size=1000)
    return reference, batch.assign(x0=batch["x0"] + shift), target


def focused_by_hsic(data, seed):
    ranking = kmedrift.rank_columns(data[0].assign(target=data[2]), "target", n_resamples=199, rng=seed)
    return default_test(data, seed, columns=ranking.top(2))


def focused_by_correlation(data, seed):
    correlations = data[0].apply(lambda column: abs(stats.spearmanr(column, data[2]).statistic))
    return default_test(data, seed, columns=correlations.nlargest(2).index)


def fisher(data, seed):
    """The usual test that two rank correlations are equal."""
    scores = [np.arctanh(table.corr("spearman").iloc[0, 1]) for table in data]
    return 2 * stats.norm.sf(abs(scores[0] - scores[1]) / np.sqrt(sum(1.06 / (len(table) - 3) for table in data)))


CASES = [
    Case(
        "matching dependence",
        dependence.matching_pvalue,
        null=pair(dependence.LEVEL["shifted"]),
        problem=pair(dependence.POWER["other-tail"]),
        about="the same correlation, now tied in the other tail; under the null, both marginals move",
        versus={"equal rank correlations": fisher},
    ),
    Case(
        "paired rows",
        paired,
        null=snapshots,
        problem=lambda rng: snapshots(rng, stale=0.15),
        about="15% of the rows keep yesterday's value",
        versus={"default test": default_test},
    ),
    Case(
        "rows against time",
        against_time,
        null=ramp,
        problem=lambda rng: ramp(rng, slope=0.25),
        about="a column ramps through the batch around its usual mean",
        versus={"default test": default_test},
    ),
    Case(
        "focus by HSIC ranking",
        focused_by_hsic,
        null=inputs,
        problem=lambda rng: inputs(rng, shift=0.15),
        about="one of the 2 columns in 60 that drive a target shifts slightly",
        versus={"all columns": default_test, "focus by correlation": focused_by_correlation},
        draws=40,
    ),
]
