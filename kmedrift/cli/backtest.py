"""`kmedrift backtest`: what a monitor would have made of a table's history."""

from __future__ import annotations

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from kmedrift.alerts import AlertKind
from kmedrift.cli import monitor_options, output
from kmedrift.cli.options import add_options, given_options
from kmedrift.errors import ConfigurationError
from kmedrift.monitor import Monitor, Receipt
from kmedrift.monitor.definition.resolving import is_monitor_file

if TYPE_CHECKING:
    from kmedrift.monitor.backtest.running import Backtest

_PICTURES = (".png", ".svg", ".pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="TABLE|MONITOR.yaml", help="a table with a history, or a monitor's definition")
    parser.add_argument("table", nargs="?", metavar="TABLE", help="a file to replay instead of the monitor's source")
    parser.add_argument("--from", dest="first", metavar="T", help="the first period to replay")
    parser.add_argument("--to", dest="last", metavar="T", help="the last one")
    parser.add_argument("--no-faults", action="store_true", help="plant no faults")
    parser.add_argument("--plot", metavar="FILE", help="draw it in a .png, .svg or .pdf file")
    monitor_options.add_json(parser)
    add_options(
        parser,
        "in place of the monitor's keys (a table alone is cut by its only timestamp column)",
    )


def run(arguments: argparse.Namespace) -> int:
    from kmedrift.monitor.backtest import backtest

    if arguments.plot and not (
        Path(arguments.plot).suffix.lower() in _PICTURES and Path(arguments.plot).parent.is_dir()
    ):
        raise ConfigurationError("--plot takes a .png, .svg or .pdf file in a folder that exists")
    if is_monitor_file(arguments.file):
        monitor, table = Monitor.load(arguments.file), arguments.table
    elif arguments.table is None:
        monitor, table = Monitor(name=Path(arguments.file).name.split(".")[0] or "table"), arguments.file
    else:
        raise ConfigurationError("a backtest takes one table, or a monitor's .yaml file and then a table")
    monitor = replace(monitor, **given_options(arguments))
    with output.progress_bar("Replaying") as progress:
        done = backtest(
            monitor,
            table,
            first=arguments.first,
            last=arguments.last,
            faults=not arguments.no_faults,
            progress=progress,
        )
    if (empty := sum(each.result.batch_rows == 0 for each in done.receipts)) > len(done.receipts) / 2:
        output.warn(
            f"{empty:,} of {len(done.receipts):,} periods have no rows: try a longer --period, such as 1W or 1M"
        )
    if arguments.json:
        output.print_json(done.to_dict())
    else:
        _print(done)
    if arguments.plot:
        _plot(done, arguments.plot)
    return 0


def _summary(done: Backtest) -> str:
    states = Counter(output.status_word(each.result) for each in done.receipts)
    counts = ", ".join(f"{count:,} {state}" for state, count in states.most_common())
    keys = done.receipts[0].outcome.batch_key, done.receipts[-1].outcome.batch_key
    return f"{done.monitor}, {keys[0]} to {keys[1]}: {counts}"


def _print(done: Backtest) -> None:
    from kmedrift.explain.smallest_faults import FAULTS, share_text

    print(output.printable(_summary(done)))
    alerts = [(each, alert) for each in done.receipts for alert in each.alerts]
    incidents = sum(alert.kind == AlertKind.OPENED for _, alert in alerts)
    if alerts:
        print(f"\nIt would have sent these alerts ({len(alerts):,}; incidents: {incidents:,}):")
        rows = [(each.outcome.batch_key, alert.kind, _why(each, alert.kind)) for each, alert in alerts]
        output.print_table(["Batch", "Alert", "Why"], rows)
    else:
        print("\nIt would have sent no alert.")
    if done.smallest_faults:
        print("\nThe smallest share of a batch's rows in which a planted fault is caught:")
        shares = [
            [each.column, *(share_text(each.smallest[kind]) if kind in each.smallest else "" for kind in FAULTS)]
            for each in done.smallest_faults
        ]
        output.print_table(["Column", *map(str.capitalize, FAULTS)], shares)
        print("A bad join gives rows the values of other rows, so it can show only in a column that goes with others.")


def _why(receipt: Receipt, kind: str) -> str:
    recovered = kind == AlertKind.RESOLVED and receipt.outcome.adopts_since is None
    return "The batch passes again." if recovered else receipt.result.reason


def _plot(done: Backtest, path: str) -> None:
    from kmedrift.report.backtest import save_backtest
    from kmedrift.report.timeline import Point

    points = [
        Point(
            each.outcome.batch_time,
            each.result.status,
            each.result.unusualness,
            each.result.batch_rows,
            each.incident_id,
        )
        for each in done.receipts
    ]
    pages = [
        (each.outcome.batch_time, next(((*f.columns, f.kind)[0] for f in each.result.findings), each.result.status))
        for each in done.receipts
        if any(alert.kind == AlertKind.OPENED for alert in each.alerts)
    ]
    save_backtest(path, _summary(done), points, pages, done.smallest_faults)
