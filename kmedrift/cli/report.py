"""`kmedrift report`: the HTML report on a stored batch, or a static site of all monitors."""

from __future__ import annotations

import argparse
import re
from typing import Any

from kmedrift.cli import monitor_options
from kmedrift.cli.output import progress_bar
from kmedrift.errors import ConfigurationError
from kmedrift.monitor import Receipt
from kmedrift.report.files import check_replaceable, save
from kmedrift.text import printable
from kmedrift.verdicts import Provenance


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("monitor", nargs="?", metavar="MONITOR", help="a monitor's name, or its YAML file")
    parser.add_argument("--batch-key", metavar="KEY", help="default: the latest batch")
    parser.add_argument("--html", metavar="FILE", help="where to write it (default: MONITOR-KEY.html)")
    parser.add_argument("--site", metavar="FOLDER", help="write the pages of all monitors, or of this one, as a site")
    monitor_options.add_store(parser)
    parser.set_defaults(refuse=parser.error)


def run(arguments: argparse.Namespace) -> int:
    if arguments.site:
        return _write_site(arguments)
    if arguments.monitor is None:
        arguments.refuse("name a MONITOR, or give --site FOLDER")
    from kmedrift.monitor.reporting import stored_report

    monitor = monitor_options.monitor_from(arguments.monitor)
    with monitor_options.store_of(arguments, monitor) as store, store.read() as connection:
        report = stored_report(connection, monitor.name, arguments.batch_key)
    path = arguments.html or re.sub(r"[^\w-]+", "_", f"{monitor.name}-{report.batch_key}")[:60] + ".html"
    save(report.html(), path)
    print(printable(f"Wrote {path}: batch {report.batch_key} of {monitor.name}, {report.result.status}"))
    return 0


def add_html(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--html", metavar="FILE", type=_replaceable, help="also write the report to this file")


def write_html(
    arguments: argparse.Namespace, receipt: Receipt, store: Any, provenance: Provenance | None = None
) -> None:
    """Write the report that `--html` asks for, after an error too."""
    if arguments.html is not None:
        from kmedrift.monitor.reporting import receipt_report

        save(receipt_report(receipt, store, provenance), arguments.html)


def _replaceable(path: str) -> str:
    try:
        check_replaceable(path)
    except ConfigurationError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return path


def _write_site(arguments: argparse.Namespace) -> int:
    if arguments.html or arguments.batch_key:
        arguments.refuse("--site writes many pages, and takes neither --html nor --batch-key")
    from kmedrift.web.site import write_site

    monitor = monitor_options.monitor_from(arguments.monitor) if arguments.monitor else None
    with monitor_options.store_of(arguments, monitor) as store, progress_bar("Writing the site") as progress:
        index = write_site(arguments.site, store, [monitor.name] if monitor else (), progress)
    print(printable(f"Wrote {index}"))
    return 0
