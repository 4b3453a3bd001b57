"""`kmedrift reference`: create, list, promote and roll back."""

from __future__ import annotations

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING

from kmedrift import monitor as monitoring
from kmedrift import times
from kmedrift.cli import monitor_options
from kmedrift.cli.monitor_options import minute
from kmedrift.cli.output import print_table, printable, warn
from kmedrift.monitor import Fixed, Monitor

if TYPE_CHECKING:
    from kmedrift.store import Store
    from kmedrift.store.references import ReferenceVersion


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    create = monitor_options.add_action(actions, "create", "store a new version of a fixed reference")
    create.add_argument("monitor", metavar="FILE|NAME", help="a monitor's file, or the reference's name")
    create.add_argument("data", nargs="?", metavar="DATA", help="a file (default: the monitor's source)")
    create.add_argument("--from", dest="first", metavar="T", help="only the rows from this time")
    create.add_argument("--until", dest="end", metavar="T", help="only the rows before this time")
    create.add_argument("--exclude", action="append", default=[], metavar="COLUMN", help="keep it out of the store")
    promote = monitor_options.add_action(actions, "promote", "make a monitor's recent batches the new normal")
    promote.add_argument("monitor", metavar="FILE|NAME")
    promote.add_argument("--since", metavar="T", help="the first batch's time (default: that of the open incident)")
    rollback = monitor_options.add_action(actions, "rollback", "go back to an earlier version")
    rollback.add_argument("monitor", metavar="FILE|NAME", help="a monitor's file, or the reference's name")
    rollback.add_argument("--to", type=int, metavar="VERSION", help="default: the one before")
    for change in (create, promote, rollback):
        change.add_argument("--reason", required=change is promote, metavar="WHY")
        change.add_argument("--by", metavar="WHO", help="default: your login")
        change.add_argument("--effective", metavar="T", help="for batches from this time (default: after the newest)")
    listing = monitor_options.add_action(actions, "list", "list the versions of references")
    listing.add_argument("monitor", nargs="?", metavar="FILE|NAME")
    for each in (create, promote, rollback, listing):
        monitor_options.add_json(each)


def run(arguments: argparse.Namespace) -> int:
    monitor = monitor_options.monitor_from(arguments.monitor) if arguments.monitor else None
    with monitor_options.store_of(arguments, monitor) as store:
        if monitor is None or arguments.action == "list":
            versions = monitoring.list_references(store, monitor.reference_name if monitor else None)
        else:
            versions = [_change(monitor, store, arguments)]
    if arguments.json:
        monitor_options.print_records(versions, hidden="snapshot_id")
    elif arguments.action != "list":
        start = versions[0].effective_from
        batches = f"batches from {minute(start)} UTC on" if start else "all batches"
        if start and start.microsecond:
            batches = f"batches after {minute(start)} UTC"
        print(
            printable(
                f"Version {versions[0].version} of {versions[0].name} ({_content(versions[0])}) holds for {batches}."
            )
        )
    elif versions:
        print_table(("Name", "Version", "Kind", "Effective (UTC)", "Content", "By", "Why"), map(_row, versions))
    else:
        print("No versions are stored. A rolling reference gets one when a new normal is adopted or promoted.")
    return 0


def _change(monitor: Monitor, store: Store, arguments: argparse.Namespace) -> ReferenceVersion:
    common = {"store": store, "effective": arguments.effective, "by": arguments.by, "reason": arguments.reason}
    if arguments.action == "rollback":
        return monitoring.roll_back(monitor, to=arguments.to, **common)
    if arguments.action == "promote":
        version = monitoring.promote(monitor, since=arguments.since, **common)
        monitor_options.deliver(store, monitor)
        return version
    monitor = replace(monitor, exclude=(*monitor.exclude, *arguments.exclude))
    version = monitoring.create_reference(monitor, arguments.data, start=arguments.first, end=arguments.end, **common)
    is_used = isinstance(monitor.reference, Fixed) and monitor.reference.source is None
    if arguments.monitor != monitor.name and not is_used:
        warn(f"{arguments.monitor} will use this reference once it says `reference: fixed`")
    return version


def _row(version: ReferenceVersion) -> tuple[object, ...]:
    effective = minute(version.effective_from) or "always"
    why = f"{version.action}: {version.reason}" if version.reason else version.action
    return version.name, version.version, version.kind, effective, _content(version), version.created_by, why


def _content(version: ReferenceVersion) -> str:
    if version.origin != version.version:
        return f"as version {version.origin}" if version.origin else "the first normal"
    if version.row_count is None:
        return f"batches since {times.format_time(version.since)}" if version.since else "batches"
    return f"{version.row_count:,} rows" + (f" in {version.periods} periods" if (version.periods or 0) > 1 else "")
