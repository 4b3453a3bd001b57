"""How often each method finds each planted drift at level 0.05, and how often kmedrift names the right column.

python -m benchmarks.power [--set held-out] [--rows 333 1000] [--repeats 50] [--no-baselines] [--csv FILE]

The sets are held-out, tuning and rare (testbed/problems.py), and hard-held-out and hard-tuning (hard_problems.py).
The set `sentences` has real sentence embeddings, and needs what benchmarks/text.py needs.
"""

import argparse
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import kmedrift
from benchmarks import text
from benchmarks.baselines import BASELINES
from testbed import hard_problems
from testbed.problems import HELD_OUT, RARE, TUNING, Problem

SETS = {
    "held-out": HELD_OUT,
    "tuning": TUNING,
    "rare": RARE,
    "hard-held-out": hard_problems.HELD_OUT,
    "hard-tuning": hard_problems.TUNING,
}
LEVEL = 0.05


@dataclass(frozen=True, eq=False)
class Sentences:
    """Embeddings of quotations, of which none comes twice. The batch has a new subject, or a stretched axis."""

    table: pd.DataFrame
    vectors: np.ndarray
    subject: str
    share: float
    change: hard_problems.Change = lambda rows, rng: rows
    column = None

    def __call__(self, rows: int, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
        sides = text.draw(self.table, self.subject, self.share, rows, rng)
        reference, batch = (hard_problems.as_vectors(self.vectors[side]) for side in sides)
        # Some coordinates are all but 0. Unrounded, the errors of a stretch would give it away there.
        reference, batch = (np.stack(side.embedding).round(5) for side in (reference, self.change(batch, rng)))
        return hard_problems.as_vectors(reference), hard_problems.as_vectors(batch)


def sentences() -> dict[str, Sentences]:
    """Subjects that the views of vectors were not tuned on."""
    table = text.quotations(text.FORTUNES)
    vectors = text.embedded(table.text)
    stretch = hard_problems.stretched(lambda n, rng: hard_problems.as_vectors(vectors[:n]), 29, 1.5)
    return {
        **{f"sentences: 4% on {each}": Sentences(table, vectors, each, 0.04) for each in ("startrek", "law", "sports")},
        "sentences: the 30th axis stretches": Sentences(table, vectors, "law", 0, stretch),
    }


def trial(name: str, problem: Problem | Sentences, rows: int, repeat: int, baselines: bool) -> dict:
    reference, batch = problem(rows, np.random.default_rng([zlib.crc32(name.encode()), repeat]))
    result = kmedrift.compare(reference, batch, alpha=LEVEL, rng=repeat)
    found = result.status == "drift"
    named = bool(result.findings) and result.findings[0].columns[0] == problem.column
    others = {label: test(reference, batch, repeat) <= LEVEL for label, test in BASELINES.items() if baselines}
    return {"kmedrift": found, **others, "named": named if found and problem.column else np.nan}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=[*SETS, "sentences"], default="held-out")
    parser.add_argument("--only", default="", help="problems whose name has this text")
    parser.add_argument("--rows", type=int, nargs="+", default=[1000], help="rows a side")
    parser.add_argument("--repeats", type=int, default=50)
    parser.add_argument("--baselines", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--csv", type=Path, help="write the rates to this file, beside those of methods not run")
    arguments = parser.parse_args()

    problems = SETS.get(arguments.set) or sentences()
    trials = pd.DataFrame(
        {"rows": rows, "problem": name, **trial(name, problem, rows, repeat, arguments.baselines)}
        for rows in arguments.rows
        for name, problem in problems.items()
        if arguments.only in name
        for repeat in range(arguments.repeats)
    ).astype({"named": "float64"})
    rates = trials.groupby(["rows", "problem"], sort=False).mean()
    print(rates.round(2).to_string())
    print("\nMeans; `named` is the share of detections whose first finding names the faulty column first")
    print(trials.drop(columns="problem").groupby("rows").mean().round(3).to_string())
    if arguments.csv:
        # The draws are seeded, so what was not run again still holds.
        earlier = pd.read_csv(arguments.csv, index_col=[0, 1]) if arguments.csv.exists() else rates
        kept = earlier.drop(columns=rates.columns, errors="ignore")
        rates.join(kept).round(3).to_csv(arguments.csv)


if __name__ == "__main__":
    main()
