"""How often `compare` alarms when nothing changed, on the inputs that make permutation tests go wrong.

python -m benchmarks.level [--repeats 250] [--only TEXT]
"""

import argparse

import pandas as pd
from scipy import stats

from testbed.null_cases import CASES, false_alarms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=250)
    parser.add_argument("--only", default="", help="cases whose name has this text")
    arguments = parser.parse_args()
    draws = {name: false_alarms(name, arguments.repeats) for name in CASES if arguments.only in name}
    draws["all"] = pd.concat(draws.values())
    rates = {
        name: {f"{kind} at {level}": (pvalues[kind] <= level).mean() for kind in pvalues for level in (0.05, 0.01)}
        | {
            "draws": len(pvalues),
            "uniformity p": stats.kstest(pvalues["test"], "uniform", alternative="greater").pvalue,
        }
        for name, pvalues in draws.items()
    }
    print(pd.DataFrame(rates).T.round(3).to_string())


if __name__ == "__main__":
    main()
