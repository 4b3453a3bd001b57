"""Options and output that the commands on monitors share."""

from __future__ import annotations

import argparse
import os
from contextlib import AbstractContextManager
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Any

from kmedrift.cli.output import print_json, warn
from kmedrift.monitor import Monitor
from kmedrift.monitor.definition.resolving import is_monitor_file
from kmedrift.monitor.stores import opened

if TYPE_CHECKING:
    from kmedrift.store import Store


def add_store(parser: argparse.ArgumentParser) -> None:
    default = "the monitor file's, else $KMEDRIFT_STORE, else kmedrift.db"
    parser.add_argument("--store", metavar="URL", help=f"a SQLAlchemy URL or a SQLite file (default: {default})")


def add_jobs(parser: argparse.ArgumentParser) -> None:
    def count(text: str) -> int:
        if not (text.isdecimal() and int(text) > 0):
            raise argparse.ArgumentTypeError("write a whole number from 1")
        return int(text)

    default = min(os.cpu_count() or 1, 4)
    parser.add_argument(
        "--jobs", type=count, default=default, metavar="N", help="tables at once (default: %(default)s)"
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_action(actions: Any, name: str, summary: str) -> argparse.ArgumentParser:
    parser = actions.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
    add_store(parser)
    return parser


def monitor_from(file_or_name: str) -> Monitor:
    return Monitor.load(file_or_name) if is_monitor_file(file_or_name) else Monitor(name=file_or_name)


def store_of(arguments: argparse.Namespace, monitor: Monitor | None = None) -> AbstractContextManager[Store]:
    return opened(arguments.store or (monitor.store if monitor else None))


def deliver(store: Store, monitor: Monitor) -> None:
    """Send the alerts that an action by hand has raised."""
    from kmedrift.alerts import parse_channels
    from kmedrift.monitor.incidents.delivery import drain

    for failure in drain(store, monitor.name, parse_channels(monitor.channels), None).failures:
        warn(failure)


def print_records(records: list[Any], hidden: str) -> None:
    def plain(value: Any) -> Any:
        return value.isoformat() if isinstance(value, datetime) else value

    print_json([{name: plain(value) for name, value in asdict(each).items() if name != hidden} for each in records])


def minute(moment: datetime | None) -> str | None:
    return f"{moment:%Y-%m-%d %H:%M}" if moment else None
