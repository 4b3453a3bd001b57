"""`kmedrift incidents`: list, acknowledge, snooze, close and label."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from kmedrift import monitor as monitoring
from kmedrift import times
from kmedrift.cli import monitor_options
from kmedrift.cli.monitor_options import minute
from kmedrift.cli.output import print_table, printable
from kmedrift.monitor import Monitor

if TYPE_CHECKING:
    from kmedrift.store.incidents import Incident

_ACTIONS = ("list", "ack", "acknowledge", "snooze", "close", "label")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", default="list", choices=_ACTIONS)
    parser.add_argument("incident", nargs="?", type=int, metavar="ID", help="the incident to act on")
    parser.add_argument("label", nargs="?", metavar="real|expected", help="the label to give it")
    parser.add_argument("--monitor", metavar="NAME|FILE", help="only this monitor, and the store that its file names")
    parser.add_argument("--all", action="store_true", help="list resolved incidents too")
    parser.add_argument("--for", dest="duration", default="1d", metavar="DURATION", help="of a snooze (default: 1d)")
    parser.add_argument("--by", metavar="WHO", help="who acts (default: your login)")
    parser.add_argument("--note", metavar="TEXT", help="kept with an acknowledgement or a closing")
    monitor_options.add_store(parser)
    monitor_options.add_json(parser)
    parser.set_defaults(refuse=parser.error)


def run(arguments: argparse.Namespace) -> int:
    if (arguments.action == "list") != (arguments.incident is None):
        arguments.refuse("ack, snooze, close and label take an incident's ID, and list takes none")
    if (arguments.action == "label") == (arguments.label is None):
        arguments.refuse("label takes real or expected after the ID, and no other action does")
    monitor = monitor_options.monitor_from(arguments.monitor) if arguments.monitor else None
    with monitor_options.store_of(arguments, monitor) as store:
        if arguments.action == "list":
            found = monitoring.list_incidents(store, monitor.name if monitor else None, resolved_too=arguments.all)
        elif arguments.action == "snooze":
            found = [monitoring.snooze(arguments.incident, arguments.duration, store=store, by=arguments.by)]
        elif arguments.action == "label":
            found = [monitoring.label_incident(arguments.incident, arguments.label, store=store, by=arguments.by)]
        else:
            act = monitoring.close_incident if arguments.action == "close" else monitoring.acknowledge
            found = [act(arguments.incident, store=store, by=arguments.by, note=arguments.note)]
        if arguments.action == "close":
            is_its_own = monitor is not None and monitor.name == found[0].monitor
            monitor_options.deliver(store, monitor if monitor and is_its_own else Monitor(name=found[0].monitor))
    if arguments.json:
        monitor_options.print_records(found, hidden="announced")
    elif arguments.action != "list":
        print(printable(f"Incident {found[0].id} of {found[0].monitor}: {_state(found[0])}."))
    elif found:
        rows = [(each.id, each.monitor, _state(each), _batches(each), each.summary) for each in found]
        print_table(("ID", "Monitor", "State", "Batches", "Summary"), rows)
    else:
        print("No incidents." if arguments.all else "No open incidents.")
    return 0


def _state(incident: Incident) -> str:
    parts = ["open" if incident.is_open else str(incident.resolution)]
    if incident.is_open and incident.acknowledged_by:
        parts.append(f"acknowledged by {incident.acknowledged_by}")
    if incident.is_open and incident.is_snoozed(times.now()):
        parts.append(f"snoozed until {minute(incident.snoozed_until)} UTC")
    if incident.label:
        parts.append(f"labelled {incident.label}")
    return ", ".join(parts)


def _batches(incident: Incident) -> str | None:
    if incident.batches <= 1:
        return incident.first_batch_key
    return f"{incident.first_batch_key} to {incident.last_batch_key} ({incident.batches})"
