"""How well a result's witness and herding point to the rows that a planted fault changed.

    python -m benchmarks.witness [--rows 5000] [--repeats 5] [--rare]

Of the draws in which drift is found: the witness's AUC for the changed rows, their share among as many top-scored rows,
and their share among five herded rows. A fault that leaves a row plausible, such as a default value, limits all three.
"""

import argparse

import numpy as np
import pandas as pd

import kmedrift
from testbed.problems import HELD_OUT, RARE, TUNING


def changed_rows(problem, rows, seed):
    """The problem's draw, and which rows of its batch differ from the same draw without the fault."""
    reference = problem.reference(round(rows * problem.sizes[0]), np.random.default_rng([seed, 0]))
    size = round(rows * problem.sizes[1])
    clean, batch = (draw(size, np.random.default_rng([seed, 1])) for draw in (problem.reference, problem.batch))
    before, after = clean[problem.column], batch[problem.column]
    return reference, batch, ~((before == after).fillna(False) | (before.isna() & after.isna())).to_numpy(bool)


def measure(problem, rows, seed):
    reference, batch, changed = changed_rows(problem, rows, seed)
    if not 0 < changed.mean() < 0.5 or (result := kmedrift.compare(reference, batch)).status != "drift":
        return None
    scores, count = result.witness(batch), changed.sum()
    auc = (scores.rank()[changed].mean() - (count + 1) / 2) / (len(batch) - count)
    top = changed[np.argsort(-scores.to_numpy())[:count]].mean()
    herded = changed[batch.index.get_indexer(result.herd(5))]
    return {"changed": changed.mean(), "auc": auc, "top": top, "herded": herded.mean() if len(herded) else 0.0}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=5000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--rare", action="store_true", help="faults in one row of 2,000: use 200,000 rows or more")
    arguments = parser.parse_args()
    problems = RARE if arguments.rare else TUNING | HELD_OUT
    measured = [
        {"problem": name, **figures}
        for name, problem in problems.items()
        for seed in range(arguments.repeats if problem.column else 0)
        if (figures := measure(problem, arguments.rows, seed))
    ]
    table = pd.DataFrame(measured).groupby("problem", sort=False).mean()
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
