"""The level, the power and the time of each method that is offered by name, beside the tests that it would replace.

python -m benchmarks.methods                       every case
python -m benchmarks.methods --only deep linear    those whose name holds one of these words
python -m benchmarks.methods --draws 10            a quick look; writes nothing
"""

import argparse
import json
import pkgutil
import statistics
import time
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmarks import method_cases

RESULTS = Path(__file__).resolve().parent / "results" / "methods.json"
LEVEL = 0.05


def all_cases():
    names = [f"{method_cases.__name__}.{each.name}" for each in pkgutil.iter_modules(method_cases.__path__)]
    return [case for name in names for case in import_module(name).CASES]


def study(test, draw, draws):
    """The share of rejections, and the median time. Every test sees the same draws."""
    pvalues, seconds = [], []
    for seed in range(draws):
        data = draw(np.random.default_rng([7, seed]))
        start = time.perf_counter()
        pvalues.append(test(data, seed))
        seconds.append(time.perf_counter() - start)
    return {"rejected": float(np.mean(np.array(pvalues) <= LEVEL)), "seconds": round(statistics.median(seconds), 4)}


def measure(case, draws):
    print(f"\n{case.name}: {case.about} ({draws} draws)", flush=True)
    runs = {"level": (case.pvalue, case.null), "power": (case.pvalue, case.problem)}
    runs |= {f"power of {name}": (test, case.problem) for name, test in case.versus.items()}
    found = {}
    for label, (test, draw) in runs.items():
        found[label] = study(test, draw, draws)
        print(f"  {label:<60}{found[label]['rejected']:>6.2f}{found[label]['seconds']:>9.3f} s", flush=True)
    return {"about": case.about, "draws": draws, "alpha": LEVEL, **found}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD")
    parser.add_argument("--draws", type=int, help="in place of each case's own number")
    parser.add_argument("--output", type=Path, default=RESULTS, help="cases that are not run keep their entry in it")
    options = parser.parse_args()

    cases = [case for case in all_cases() if any(word in case.name for word in options.only)]
    if not cases:
        parser.error(f"the cases are: {', '.join(case.name for case in all_cases())}")
    for case in cases:
        found = measure(case, options.draws or case.draws)
        if not options.draws:
            results = json.loads(options.output.read_text()) if options.output.exists() else {}
            options.output.parent.mkdir(parents=True, exist_ok=True)
            options.output.write_text(json.dumps(results | {case.name: found}, indent=1) + "\n")


if __name__ == "__main__":
    main()
