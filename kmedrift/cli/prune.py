"""`kmedrift prune`: delete old records from a store."""

from __future__ import annotations

import argparse

from kmedrift import times
from kmedrift.cli import monitor_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    age = parser.add_mutually_exclusive_group(required=True)
    age.add_argument("--older-than", metavar="DURATION", help="batches older than this, such as 400d")
    age.add_argument("--before", metavar="T", help="batches before this time")
    parser.add_argument("--monitor", metavar="NAME|FILE", help="only this monitor, and the store that its file names")
    parser.add_argument("--dry-run", action="store_true", help="count, and delete nothing")
    monitor_options.add_store(parser)


def run(arguments: argparse.Namespace) -> int:
    from kmedrift.store.retention import prune

    monitor = monitor_options.monitor_from(arguments.monitor) if arguments.monitor else None
    if arguments.before is not None:
        before = times.parse_time(arguments.before, monitor.timezone if monitor else None)
    else:
        before = times.now() - times.parse_duration(arguments.older_than)
    with monitor_options.store_of(arguments, monitor) as store:
        pruned = prune(store, before, monitor=monitor.name if monitor else None, dry_run=arguments.dry_run)
    verb = "Would delete" if arguments.dry_run else "Deleted"
    print(
        f"{verb} {pruned.results:,} result(s) and {pruned.incidents:,} incident(s) before {before:%Y-%m-%d %H:%M %Z}."
    )
    return 0
