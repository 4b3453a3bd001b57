"""`kmedrift mute`: add, list and end the spans in which swings are expected."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from kmedrift import monitor as monitoring
from kmedrift.cli import monitor_options
from kmedrift.cli.monitor_options import minute
from kmedrift.cli.output import print_table, printable

if TYPE_CHECKING:
    from kmedrift.store.mutes import Mute


def add_arguments(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument("monitor", nargs="?", metavar="NAME|FILE", help="the monitor, and the store that its file names")
    which.add_argument("--all", action="store_true", help="every monitor of the store")
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--until", metavar="T", help="mute the batches before this time")
    action.add_argument("--list", action="store_true", help="list the mutes")
    action.add_argument("--end", type=int, metavar="ID", help="end a mute now, or withdraw one that is not under way")
    parser.add_argument("--from", dest="start", metavar="T", help="the start of the mute (default: now)")
    parser.add_argument("--reason", metavar="TEXT", help="why, as the batches' results will say")
    parser.add_argument("--by", metavar="WHO", help="who acts (default: your login)")
    monitor_options.add_store(parser)
    monitor_options.add_json(parser)
    parser.set_defaults(refuse=parser.error)


def run(arguments: argparse.Namespace) -> int:
    if arguments.until is not None and not (arguments.monitor or arguments.all):
        arguments.refuse("name the monitor to mute, or give --all")
    monitor = monitor_options.monitor_from(arguments.monitor) if arguments.monitor else None
    with monitor_options.store_of(arguments, monitor) as store:
        if arguments.list:
            found = monitoring.list_mutes(store, monitor.name if monitor else None)
        elif arguments.end is not None:
            found = list(filter(None, [monitoring.end_mute(arguments.end, store=store)]))
        else:
            named = monitor if monitor and monitor.file else arguments.monitor
            options = {name: getattr(arguments, name) for name in ("start", "until", "reason", "by")}
            found = [monitoring.mute(named, store=store, **options)]
    if arguments.json:
        monitor_options.print_records(found, hidden="")
    elif not found:
        print("No mutes." if arguments.list else f"Mute {arguments.end} is withdrawn.")
    elif arguments.list:
        rows = [(each.id, each.monitor or "all", _span(each), each.created_by, each.reason) for each in found]
        print_table(("ID", "Monitor", "Batches", "By", "Reason"), rows)
    else:
        print(printable(f"Mute {found[0].id} of {found[0].monitor or 'every monitor'}: {_span(found[0])}."))
    return 0


def _span(mute: Mute) -> str:
    return f"from {minute(mute.starts_at)} until {minute(mute.ends_at)} {mute.ends_at:%Z}"
