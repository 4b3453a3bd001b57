"""`kmedrift alerts`: drain the outbox and page for silent monitors; list, test and discard."""

from __future__ import annotations

import argparse
import os
from dataclasses import asdict

from kmedrift import monitor as monitoring
from kmedrift.alerts import DeliveryError, parse_channels, send
from kmedrift.cli import monitor_options
from kmedrift.cli.output import EXIT_ERROR, print_json, print_table, printable, warn
from kmedrift.errors import ConfigurationError
from kmedrift.monitor import Monitor
from kmedrift.monitor.definition.files import monitor_files
from kmedrift.monitor.incidents.paging import trial_alert


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    flush = monitor_options.add_action(actions, "flush", "send waiting alerts, and page for silent monitors")
    flush.add_argument("files", nargs="*", metavar="FILE|FOLDER", help="monitors whose channels are written as URLs")
    flush.add_argument("--alert", action="append", default=[], metavar="URL", help="a channel that was given as a URL")
    monitor_options.add_json(flush)
    monitor_options.add_action(actions, "list", "list the alerts that are waiting")
    discard = monitor_options.add_action(actions, "discard", "give up on a monitor's waiting alerts")
    discard.add_argument("monitor", metavar="NAME|FILE")
    discard.add_argument("--channel", metavar="NAME", help="only those to this channel")
    test = actions.add_parser("test", help="send a test message to each of a monitor's channels")
    test.add_argument("file", metavar="MONITOR.yaml")


def run(arguments: argparse.Namespace) -> int:
    return {"flush": _flush, "list": _list, "discard": _discard, "test": _test}[arguments.action](arguments)


def _flush(arguments: argparse.Namespace) -> int:
    monitoring.check_channels(arguments.alert)
    files = [file for each in arguments.files for file in (monitor_files(each) if os.path.isdir(each) else [each])]
    monitors = [Monitor.load(file) for file in files]
    if not arguments.store and len({each.store for each in monitors}) > 1:
        raise ConfigurationError("these monitors name different stores: flush one store at a time")
    with monitor_options.store_of(arguments, next(iter(monitors), None)) as store:
        flushed = monitoring.flush(store, monitors=monitors, channels=arguments.alert)
    for failure in flushed.failures:
        warn(failure, kind="error")
    if arguments.json:
        print_json(asdict(flushed))
    else:
        print(
            printable(f"Alerts delivered: {flushed.delivered}. Silent monitors: {', '.join(flushed.silent) or 'none'}.")
        )
    return EXIT_ERROR if flushed.failures else 0


def _list(arguments: argparse.Namespace) -> int:
    columns = "monitor, channel, title, batch_key, attempts, last_error"
    with monitor_options.store_of(arguments) as store:
        rows = store.query(f"SELECT {columns} FROM kmedrift_alerts WHERE state = 'pending' ORDER BY alert_id, channel")
    if rows:
        print_table(("Monitor", "Channel", "Alert", "Batch", "Tries", "Last error"), ([*row.values()] for row in rows))
    else:
        print("No alerts are waiting.")
    return 0


def _discard(arguments: argparse.Namespace) -> int:
    from kmedrift.monitor.incidents.delivery import discard

    monitor = monitor_options.monitor_from(arguments.monitor)
    with monitor_options.store_of(arguments, monitor) as store:
        print(f"Alerts discarded: {discard(store, monitor.name, arguments.channel)}.")
    return 0


def _test(arguments: argparse.Namespace) -> int:
    monitor = Monitor.load(arguments.file)
    if not monitor.channels:
        raise ConfigurationError(f"{arguments.file} has no channels")
    status = 0
    for channel in parse_channels(monitor.channels):
        try:
            send(trial_alert(monitor), channel)
            print(f"Sent to {channel.name}.")
        except DeliveryError as error:
            warn(f"could not alert {channel.name}: {error}", kind="error")
            status = EXIT_ERROR
    return status
