"""Level and power of the default independence test, beside three usual ones.

    python -m benchmarks.independence [--repeats 100] [--rows 1000] [--only NAME ...] [--baselines]

Problems named `null-` are independent. The defaults were tuned on TUNED, and never on HELD_OUT.
"""

import argparse

import numpy as np
import pandas as pd
from scipy import stats

import kmedrift
from kmedrift import kernels
from testbed.independence import (
    HELD_OUT,
    LEVEL,
    PROBLEMS,
    TUNED,
    pvalues,
)


def as_matrix(data):
    """What a user does for a test that takes numbers only: indicators for levels and nulls, then standard units."""
    frame = pd.get_dummies(pd.DataFrame(data), dummy_na=True).astype(float)
    frame = pd.concat([frame.fillna(frame.median()), frame.isna().astype(float)], axis=1)
    values = frame.to_numpy()
    values = values[:, values.std(axis=0) > 0]
    return values / np.where(np.isin(values, (0, 1)).all(axis=0), 1, values.std(axis=0))


def spearman(x, y):
    """Rank correlation of each pair of columns, with Bonferroni's correction."""
    x, y = (stats.zscore(stats.rankdata(as_matrix(side), axis=0)) for side in (x, y))
    scores = x.T @ y / np.sqrt(len(x))
    return 2 * stats.norm.sf(np.abs(scores).max()) * scores.size


def with_kernel(kernel):
    def test(x, y):
        x, y = as_matrix(x), as_matrix(y)
        return kmedrift.hsic_test(x, y, kernel_x=kernel, kernel_y=kernel, n_resamples=99).pvalue

    return test


BASELINES = {
    "gaussian-hsic": with_kernel(kernels.Gaussian()),
    "distance-cov": with_kernel(kernels.Distance()),
    "spearman": spearman,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--only", nargs="+", choices=PROBLEMS, default=PROBLEMS, metavar="NAME")
    parser.add_argument("--baselines", action="store_true", help="also run the usual tests on the dependent problems")
    options = parser.parse_args()
    tests = ["kmedrift", *(BASELINES if options.baselines else [])]

    def show(label, values):
        print(f"{label:<24}" + "".join(f"{value:>15.3f}" for value in values), flush=True)

    for title, problems in (("independent", LEVEL), ("tuned", TUNED), ("held out", HELD_OUT)):
        if not (names := [name for name in problems if name in options.only]):
            continue
        is_level = problems is LEVEL
        print(f"\n{title + ', at 0.05':<24}" + "".join(f"{test:>15}" for test in tests[: 1 if is_level else None]))
        found = []
        for name in names:
            found.append(
                pvalues(name, options.rows, options.repeats, BASELINES if options.baselines and not is_level else {})
            )
            show(name, (found[-1] <= 0.05).mean())
        show("mean", (pd.concat(found) <= 0.05).mean())
        show("mean at 0.01", (pd.concat(found) <= 0.01).mean())


if __name__ == "__main__":
    main()
