"""`kmedrift demo`: the whole job on real flights, from one test to a small warehouse with its alert and its site."""

from __future__ import annotations

import argparse
import os
import shlex
import shutil
import sys
import textwrap
from datetime import timedelta
from pathlib import Path

from kmedrift import times
from kmedrift.cli.main import main
from kmedrift.cli.output import EXIT_ERROR, console, print_result, print_table
from kmedrift.errors import KmedriftError
from kmedrift.monitor.definition.files import DEFAULTS_FILE
from kmedrift.text import printable

_REFERENCE_ROWS = 50_000
_BATCH_ROWS = 5_000
_DAYS = 22
_QUERY = "SELECT monitor, status, count(*) AS batches FROM kmedrift_results GROUP BY monitor, status ORDER BY 1, 2"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--folder", type=Path, default="kmedrift-demo", help="for its files (default: %(default)s)")


def run(arguments: argparse.Namespace) -> int:
    folder = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)
    print("These are the real flights out of New York in 2013, from the US Bureau of Transportation Statistics.")
    _compare_samples(folder)
    store = _watch_warehouse(folder)

    place = printable(folder)
    _heading("Try")
    print(f"  {place}/site/index.html, in a browser")
    print(f'  sqlite3 {printable(store)} "{_QUERY}"')
    # After `make demo`, the command is in an environment that is not active.
    command = "kmedrift" if shutil.which("kmedrift") else os.path.relpath(Path(sys.executable).with_name("kmedrift"))
    print(f"  {command} compare {place}/reference.parquet {place}/planted-fault.csv")
    return 0


def _compare_samples(folder: Path) -> None:
    from kmedrift import compare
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
        print_result(compare(reference, batch))


def _watch_warehouse(folder: Path) -> Path:
    """Returns its store."""
    from kmedrift.alerts.messages import Alert, digest
    from kmedrift.store import Store

    database, monitors, store = folder / "demo-warehouse.db", folder / "demo-monitors", folder / "demo-results.db"
    yesterday = times.now().date() - timedelta(1)
    first, day_before = yesterday - timedelta(_DAYS - 1), yesterday - timedelta(1)
    files = [monitors / f"{name}.yaml" for name in _fill(database)]
    # An earlier demo's incidents would be known already, and send no alert.
    for earlier in (*files, monitors / DEFAULTS_FILE, *folder.glob(f"{store.name}*")):
        earlier.unlink(missing_ok=True)

    _heading("A small warehouse, with its dates moved up to yesterday. A monitor for each table:")
    _command("init", database, "--out", monitors, "--store", store, "--no-backtest")
    _heading("They learn from three weeks of history. These days are untouched, with their real cancellations")
    _command("run", monitors, "--from", first, "--to", day_before)
    _heading("Today's run. A PLANTED FAULT: some of yesterday's flights have a delay of -999")
    _command("run", monitors)
    with Store(store) as opened:
        raised = opened.query("SELECT monitor, kind, severity, title, body FROM kmedrift_alerts WHERE kind = 'opened'")
        rows = opened.query(_QUERY)
    if alerts := [Alert(**each, thread="") for each in raised]:
        _heading("The one message that Slack, Teams or e-mail would get")
        message = digest(alerts) if len(alerts) > 1 else alerts[0]
        print(textwrap.indent(f"{message.title}\n\n{message.body}", "  "))
    _heading("From the alert to the rows")
    _command("rows", monitors / "flights.yaml", "--out", folder / "suspect-rows.csv")
    _heading("Every result is stored in SQL, and the site is drawn from it")
    print_table(list(rows[0]), [list(row.values()) for row in rows])
    print()
    _command("report", "--site", folder / "site", "--store", store)
    return store


def _fill(database: Path) -> list[str]:
    """Returns the names of its tables."""
    import sqlalchemy as sa

    from kmedrift.sources.flights import small_warehouse

    tables = small_warehouse(times.now().date() - timedelta(1), _DAYS)
    engine = sa.create_engine(sa.URL.create("sqlite", database=str(database)))
    for name, table in tables.items():
        table.to_sql(name, engine, index=False, if_exists="replace")
    engine.dispose()
    return list(tables)


def _command(*words: object) -> None:
    argv = list(map(str, words))
    console().print(f"$ kmedrift {printable(shlex.join(argv))}\n", style="cyan", soft_wrap=True)
    if main(argv) == EXIT_ERROR:
        raise KmedriftError(f"the demo's `kmedrift {argv[0]}` failed")


def _heading(title: str) -> None:
    console().print(f"\n== {title}\n", style="bold", soft_wrap=True)
