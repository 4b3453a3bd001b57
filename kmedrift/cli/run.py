"""`kmedrift run`: one batch of a monitor, a backfill of many, or a whole folder of monitors."""

from __future__ import annotations

import argparse
import os
from dataclasses import replace

from kmedrift import monitor as monitoring
from kmedrift import times
from kmedrift.alerts import parse_channels
from kmedrift.cli import monitor_options, output, report
from kmedrift.cli.options import add_options, given_options
from kmedrift.errors import ConfigurationError
from kmedrift.monitor import Monitor, Receipt
from kmedrift.monitor.definition import inputs
from kmedrift.monitor.warehouse.schedule import from_first_rows, periods_between


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="MONITOR.yaml|FOLDER", help="a monitor's definition, or a folder of them")
    parser.add_argument("batch", nargs="?", metavar="BATCH", help="a file to test instead of the monitor's source")
    parser.add_argument("--batch-key", metavar="KEY", help="the batch's name (default: its time)")
    parser.add_argument(
        "--batch-time", metavar="T", help="the start of its period (default: the source's last, or now)"
    )
    parser.add_argument("--backfill", action="store_true", help="page nobody")
    parser.add_argument("--from", dest="first", metavar="T", help="backfill each period from the one that holds T")
    parser.add_argument("--to", dest="last", metavar="T", help="... to this one (default: the last that has ended)")
    parser.add_argument("--alert", action="append", default=[], metavar="URL", help="one more channel")
    monitor_options.add_jobs(parser)
    monitor_options.add_store(parser)
    monitor_options.add_json(parser)
    report.add_html(parser)
    add_options(parser, "in place of the monitor's keys")


def run(arguments: argparse.Namespace) -> int:
    def adjusted(monitor: Monitor) -> Monitor:
        channels, store = [*parse_channels(monitor.channels), *arguments.alert], arguments.store or monitor.store
        return replace(monitor, channels=channels, store=store, **given_options(arguments))

    monitoring.check_channels(arguments.alert)
    if os.path.isdir(arguments.file):
        from kmedrift.cli import run_folder

        return run_folder.run(arguments, adjusted)
    monitor = adjusted(Monitor.load(arguments.file))
    if arguments.batch is None and monitor.source is None:
        raise ConfigurationError(f"{arguments.file} has no source: add one, or give the batch's file after it")
    if arguments.first or arguments.last:
        return _backfill(monitor, arguments)
    with monitor_options.store_of(arguments, monitor) as store, output.progress_bar("Testing") as progress:
        receipt = monitoring.run(
            monitor,
            arguments.batch,
            key=arguments.batch_key,
            time=arguments.batch_time,
            store=store,
            backfill=arguments.backfill,
            progress=progress,
        )
    for failure in receipt.failures:
        output.warn(failure)
    report.write_html(arguments, receipt, arguments.store or monitor.store)
    if arguments.json:
        output.print_json(receipt.to_dict())
    elif receipt.error is None:
        output.print_result(receipt.result)
        _print_record(receipt, store.label)
    if receipt.error is not None:
        raise receipt.error
    return output.exit_status(receipt.result)


def _backfill(monitor: Monitor, arguments: argparse.Namespace) -> int:
    if not arguments.first or arguments.batch or arguments.batch_key or arguments.batch_time or arguments.html:
        raise ConfigurationError("a range of batches takes --from and perhaps --to, and no batch, key, time or --html")
    periods = periods_between(monitor, arguments.first, arguments.last)
    if not periods:
        last = arguments.last or times.format_time(inputs.last_period(monitor))
        raise ConfigurationError(f"--from is after the last batch, {last}")
    receipts = []
    with monitor_options.store_of(arguments, monitor) as store:
        for time in from_first_rows(monitor, periods, store):
            receipt = monitoring.run(monitor, time=time, store=store, backfill=True)
            receipts.append(receipt.to_dict())
            for failure in receipt.failures:
                output.warn(failure)
            if not arguments.json:
                line = f"{receipt.outcome.batch_key}  {output.status_word(receipt.result):<12}  {receipt.result.reason}"
                print(output.printable(line), flush=True)
    if arguments.json:
        output.print_json(receipts)
    return output.EXIT_ERROR if any(each["status"] == "error" for each in receipts) else 0


def _print_record(receipt: Receipt, store: str) -> None:
    outcome = receipt.outcome
    lines = {"Batch": f"{outcome.batch_key} of {outcome.monitor}, result {receipt.result_id} in {store}"}
    if receipt.held_until:
        lines["Batch"] = f"{outcome.batch_key} of {outcome.monitor}, not stored"
    if outcome.reference_name:
        version = f", version {outcome.reference_version}" if outcome.reference_version else ""
        lines["Reference"] = f"{outcome.reference_name} ({outcome.reference_kind}{version})"
    if receipt.incident_id is not None:
        lines["Incident"] = str(receipt.incident_id)
    if receipt.alerts:
        lines["Alert"] = "; ".join(alert.title for alert in receipt.alerts)
    elif receipt.backfill:
        lines["Alert"] = "none: this was a backfill, or a newer batch is on record"
    for label, text in lines.items():
        print(f"{label:<12} {output.printable(text)}")
    for each in receipt.rechecked:
        print(
            output.printable(f"{'Rechecked':<12} {each.outcome.batch_key}, {each.result.status}: {each.result.reason}")
        )
