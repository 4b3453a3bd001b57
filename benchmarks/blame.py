"""Plant one fault in one column, for every column and kind of fault: how often does the first finding name it?

python -m benchmarks.blame [--rows 3000] [--seed 0] [--show-misses]
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd

import kmedrift
from testbed.problems import Draw, Problem, becomes, from_other_rows, jitter, planted, plus, times
from testbed.tables import flights, orders, sensors, weather

TABLES = {"flights": flights, "weather": weather, "orders": orders, "sensors": sensors}


def faults(table: Draw, column: str, values: pd.Series) -> Iterator[tuple[str, Problem]]:
    yield "nulls", planted(table, column, 0.05, becomes(None))
    yield "bad join", planted(table, column, 0.15, from_other_rows)
    yield "default", planted(table, column, 0.08, becomes(values.dropna().iloc[0]))
    if values.dtype.kind in "fiu":
        yield "unit", planted(table, column, 0.1, times(1.6))
        yield "shift", planted(table, column, 1, plus(0.15 * values.std()))
        yield "noise", planted(table, column, 1, jitter(0.3 * values.std()))
    elif values.dtype.kind != "b":
        yield "new level", planted(table, column, 0.02, becomes("other"))


def trials(tables: dict[str, Draw], rows: int, seed: int) -> pd.DataFrame:
    """One row for each fault that was detected."""
    rng = np.random.default_rng(seed)
    found = []
    for name, table in tables.items():
        for column, values in table(1000, rng).items():
            for fault, problem in faults(table, str(column), values):
                result = kmedrift.compare(*problem(rows, rng))
                if result.findings:
                    first = result.findings[0]
                    named = first.columns[:1] == (column,), column in first.columns, len(result.findings) == 1
                    found.append((name, column, fault, *named, [each.description for each in result.findings[:3]]))
    return pd.DataFrame(found, columns=["table", "column", "fault", "named first", "named", "one finding", "findings"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3000, help="rows a side")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show-misses", action="store_true")
    arguments = parser.parse_args()
    found = trials(TABLES, arguments.rows, arguments.seed)
    rates = ["named first", "named", "one finding"]
    if arguments.show_misses:
        for miss in found[~found[rates].all(axis=1)].itertuples():
            print(f"{miss.table}.{miss.column}, {miss.fault}: {' | '.join(miss.findings)}")
    print(found.groupby("fault")[rates].mean().round(2).to_string())
    print(f"\nOf {len(found)} detected faults:\n{found[rates].mean().round(3).to_string()}")


if __name__ == "__main__":
    main()
