"""`kmedrift demo`: the whole job on real flights, from one test to a monitor's incident and the SQL report."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
import textwrap
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kmedrift import monitor
from kmedrift.cli.output import console, print_result, print_table
from kmedrift.text import printable
from kmedrift.verdicts import Rule, Status

if TYPE_CHECKING:
    from kmedrift.store import Store

_REFERENCE_ROWS = 50_000
_BATCH_ROWS = 5_000
_FIRST_DAY, _LAST_DAY = "2013-09-02", "2013-11-03"
_FAULTY_DAYS = ("2013-10-23", "2013-10-24")
_DAILY_SHARE = 0.1
_QUERY = "SELECT monitor, status, count(*) AS batches FROM kmedrift_results GROUP BY monitor, status ORDER BY 1, 2"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--folder", type=Path, default="kmedrift-demo", help="for its files (default: %(default)s)")


def run(arguments: argparse.Namespace) -> int:
    from kmedrift.store import Store

    folder = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)
    for earlier in folder.glob("demo-results.db*"):  # or the incidents would be known already, and send no alert
        earlier.unlink()
    print("These are the real flights out of New York in 2013, from the US Bureau of Transportation Statistics.")
    with Store(folder / "demo-results.db") as store:
        _compare_samples(folder, store)
        _follow_days(folder, store)
        _heading("Every result is stored in SQL")
        rows = store.query(_QUERY)
        print_table(list(rows[0]), [list(row.values()) for row in rows])

    place = printable(folder)
    _heading("Try")
    print(f"  {place}/report.html, in a browser")
    print(f'  sqlite3 {place}/demo-results.db "{_QUERY}"')
    # After `make demo`, the command is in an environment that is not active.
    command = "kmedrift" if shutil.which("kmedrift") else os.path.relpath(Path(sys.executable).with_name("kmedrift"))
    print(f"  {command} compare {place}/reference.parquet {place}/planted-fault.csv")
    return 0


def _compare_samples(folder: Path, store: Store) -> None:
    from kmedrift.sources.flights import FAULTY_SHARE, sample_flights

    reference, clean, faulty = sample_flights(_REFERENCE_ROWS, _BATCH_ROWS)
    reference.to_parquet(folder / "reference.parquet", index=False)
    batches = {
        "clean": (clean, f"{_BATCH_ROWS:,} random flights against {_REFERENCE_ROWS:,} others"),
        "planted-fault": (faulty, f"A PLANTED FAULT: distance in kilometres, not miles, in {FAULTY_SHARE:.0%} of rows"),
    }
    for key, (batch, title) in batches.items():
        _heading(title)
        batch.to_csv(folder / f"{key}.csv", index=False)
        print_result(_tested(monitor.Monitor(name="samples"), batch, reference=reference, key=key, store=store).result)


def _follow_days(folder: Path, store: Store) -> None:
    import pandas as pd

    from kmedrift.monitor.reporting import receipt_report
    from kmedrift.sources.flights import in_kilometres, load_flights

    _heading("A monitor follows two months of days, each against those before it")
    print(f"The same fault is PLANTED in {_DAILY_SHARE:.0%} of the rows of {' and '.join(_FAULTY_DAYS)}.\n")
    flights = load_flights()
    dates = pd.to_datetime(flights[["year", "month", "day"]])
    daily = monitor.Monitor(name="days", period="1D", timezone="America/New_York")
    receipts = []
    for day in pd.date_range(_FIRST_DAY, _LAST_DAY):
        key, batch = f"{day:%Y-%m-%d}", flights[dates == day]
        receipt = _tested(
            daily, in_kilometres(batch, _DAILY_SHARE) if key in _FAULTY_DAYS else batch, key=key, store=store
        )
        receipts.append(receipt)
        word = {Status.OK: "ok", Status.DRIFT: "DRIFT"}.get(receipt.result.status, "learn")
        start = f"  {key}  " if day.day_of_week == 0 else ""
        print(f"{start}{word:7}", end="\n" if day.day_of_week == 6 else "", flush=True)

    judged = [r.result for r in receipts if r.result.rule == Rule.USUAL and r.outcome.batch_key not in _FAULTY_DAYS]
    rejected = sum((result.pvalue or 1) <= result.alpha for result in judged)
    drifted = Counter(result.status for result in judged)[Status.DRIFT]
    print(f"\nOf {len(judged)} untouched days, a row-level test rejects {rejected}. The monitor flags {drifted}.")
    _heading("The alerts that Slack, PagerDuty or e-mail would get")
    for alert in (alert for receipt in receipts for alert in receipt.alerts):
        print(textwrap.indent(f"{alert.title}\n{alert.body}\n", "  "))
    faulty = next(receipt for receipt in receipts if receipt.outcome.batch_key == _FAULTY_DAYS[0])
    (folder / "report.html").write_text(receipt_report(faulty, store), encoding="utf-8")


def _tested(definition: monitor.Monitor, batch: Any, **options: Any) -> monitor.Receipt:
    receipt = monitor.run(definition, batch, **options)
    if receipt.error:
        raise receipt.error
    return receipt


def _heading(title: str) -> None:
    console().print(f"\n== {title}\n", style="bold", soft_wrap=True)
