"""`kmedrift report`: the HTML report on a stored batch."""

from __future__ import annotations

import argparse
import re
from typing import Any

from kmedrift.cli import monitor_options
from kmedrift.monitor import Receipt
from kmedrift.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("monitor", metavar="MONITOR", help="a monitor's name, or its YAML file")
    parser.add_argument("--batch-key", metavar="KEY", help="default: the latest batch")
    parser.add_argument("--html", metavar="FILE", help="where to write it (default: MONITOR-KEY.html)")
    monitor_options.add_store(parser)


def run(arguments: argparse.Namespace) -> int:
    from kmedrift.monitor.reporting import stored_report
    from kmedrift.report.pages import save

    monitor = monitor_options.monitor_from(arguments.monitor)
    with monitor_options.store_of(arguments, monitor) as store, store.read() as connection:
        report = stored_report(connection, monitor.name, arguments.batch_key)
    path = arguments.html or re.sub(r"[^\w-]+", "_", f"{monitor.name}-{report.batch_key}")[:60] + ".html"
    save(report.html(), path)
    print(printable(f"Wrote {path}: batch {report.batch_key} of {monitor.name}, {report.result.status}"))
    return 0


def add_html(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--html", metavar="FILE", help="also write the report to this file")


def write_html(arguments: argparse.Namespace, receipt: Receipt, store: Any) -> None:
    """Write the report that `--html` asks for, after an error too, so that the file never shows an earlier run."""
    if arguments.html is not None:
        from kmedrift.monitor.reporting import receipt_report
        from kmedrift.report.pages import save

        save(receipt_report(receipt, store), arguments.html)
