"""`kmedrift demo`: the whole job on real flights, from the test to the SQL report."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
import textwrap
from pathlib import Path

from kmedrift import monitor
from kmedrift.cli.output import console, print_result, print_table
from kmedrift.text import printable

_REFERENCE_ROWS = 50_000
_BATCH_ROWS = 5_000
_QUERY = "SELECT batch_key, status, pvalue, effect_size FROM kmedrift_results ORDER BY batch_time"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--folder", type=Path, default="kmedrift-demo", help="for its files (default: %(default)s)")


def run(arguments: argparse.Namespace) -> int:
    from kmedrift.sources.flights import FAULTY_SHARE, sample_flights
    from kmedrift.store import Store

    reference, clean, faulty = sample_flights(_REFERENCE_ROWS, _BATCH_ROWS)
    folder = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)
    reference.to_parquet(folder / "reference.parquet", index=False)
    for earlier in folder.glob("demo-results.db*"):  # or the incident would be open already, and send no alert
        earlier.unlink()
    print(f"The reference is {_REFERENCE_ROWS:,} random flights out of New York in 2013 (real data, from the US")
    print(f"Bureau of Transportation Statistics). Each batch is {_BATCH_ROWS:,} other flights.")

    batches = {
        "clean": (clean, "A clean batch"),
        "planted-fault": (faulty, f"A PLANTED FAULT: distance in kilometres, not miles, in {FAULTY_SHARE:.0%} of rows"),
    }
    with Store(folder / "demo-results.db") as store:
        for key, (batch, title) in batches.items():
            _heading(title)
            batch.to_csv(folder / f"{key}.csv", index=False)
            receipt = monitor.run(monitor.Monitor(name="flights"), batch, reference=reference, key=key, store=store)
            if receipt.error:
                raise receipt.error
            print_result(receipt.result)
            for alert in receipt.alerts:
                _heading("The alert that Slack, PagerDuty or e-mail would get")
                print(textwrap.indent(f"{alert.title}\n{alert.body}", "  "))

        _heading("Both results are stored in SQL")
        rows = store.query(_QUERY)
        print_table(list(rows[0]), [list(row.values()) for row in rows])

    place = printable(folder)
    _heading("Try")
    print(f'  sqlite3 {place}/demo-results.db "{_QUERY}"')
    # After `make demo`, the command is in an environment that is not active.
    command = "kmedrift" if shutil.which("kmedrift") else os.path.relpath(Path(sys.executable).with_name("kmedrift"))
    print(f"  {command} compare {place}/reference.parquet {place}/planted-fault.csv")
    return 0


def _heading(title: str) -> None:
    console().print(f"\n== {title}\n", style="bold", soft_wrap=True)
