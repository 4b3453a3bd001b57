"""`kmedrift compare`: one batch against one reference, stored and alerted on if asked."""

from __future__ import annotations

import argparse
from pathlib import PurePath

from kmedrift import monitor, times
from kmedrift.cli.options import add_options, given_options
from kmedrift.cli.output import EXIT_STATUS, print_json, print_result, progress_bar, warn
from kmedrift.cli.report import add_html, write_html
from kmedrift.errors import ConfigurationError
from kmedrift.sources import FileSource, describe
from kmedrift.sources.definitions import FORMATS
from kmedrift.text import printable
from kmedrift.verdicts import Provenance

_FILE_OPTIONS = ("format", "delimiter", "decimal", "date_format", "encoding", "sheet", "version")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "reference", metavar="REFERENCE", help="a CSV, Parquet, JSON or Excel file, a folder or a pattern"
    )
    parser.add_argument("batch", metavar="BATCH", help="the same, for the data to test")
    parser.add_argument("--json", action="store_true", help="print the whole result as JSON")
    add_html(parser)

    add_options(parser, "what to test")

    keep = parser.add_argument_group("storing and alerting")
    keep.add_argument("--store", metavar="URL", help="a SQLite path, or a SQLite or PostgreSQL URL")
    keep.add_argument("--monitor", metavar="NAME", help="the name to store the result under")
    keep.add_argument("--batch-key", metavar="KEY", help="names the batch: the same key again replaces its result")
    keep.add_argument("--batch-time", metavar="TIME", help="when the batch's data begin (default: the key, or now)")
    keep.add_argument("--alert", metavar="URL", action="append", default=[], help="an Apprise URL; may be repeated")

    files = parser.add_argument_group("where a file leaves it open")
    files.add_argument("--format", choices=FORMATS, help="default: from the file's name")
    files.add_argument("--delimiter", metavar="CHARACTER", help="default: comma, tab, semicolon or bar, as found")
    files.add_argument("--decimal", metavar="MARK", help="the decimal mark: . or ,")
    files.add_argument("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")
    files.add_argument("--encoding", default="utf-8", help="default: %(default)s")
    files.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook that has several")
    files.add_argument("--reference-sheet", metavar="NAME", help="the reference's, if it is another")
    files.add_argument(
        "--version", metavar="N", type=int, help="of a batch that is a Delta table (default: the latest)"
    )
    files.add_argument("--reference-version", metavar="N", type=int, help="the same, of the reference")


def run(arguments: argparse.Namespace) -> int:
    if arguments.store is not None and not (arguments.store and arguments.monitor):
        raise ConfigurationError("--store needs a URL, and --monitor NAME to store the result under")
    if arguments.store and not (arguments.batch_key or arguments.batch_time):
        raise ConfigurationError("--store needs --batch-key or --batch-time, so that a rerun is not a new batch")
    definition = _definition(arguments)
    monitor.check_channels(definition.channels)
    options = {name: getattr(arguments, name) for name in _FILE_OPTIONS}
    of_reference = {"sheet": arguments.reference_sheet or arguments.sheet, "version": arguments.reference_version}
    with progress_bar("Comparing") as progress:
        receipt = monitor.run(
            definition,
            FileSource(arguments.batch, **options),
            reference=FileSource(arguments.reference, **options | of_reference),
            key=arguments.batch_key,
            time=arguments.batch_time,
            store=arguments.store,
            progress=progress,
        )
    for failure in receipt.failures:
        warn(failure)
    provenance = Provenance(describe(arguments.reference), describe(arguments.batch), times.now())
    write_html(arguments, receipt, arguments.store, provenance)
    if receipt.error:
        raise receipt.error
    if arguments.json:
        print_json(receipt.to_dict() if arguments.store or arguments.alert else receipt.result.to_dict())
    else:
        _print_receipt(receipt)
    return EXIT_STATUS[receipt.result.status]


def _definition(arguments: argparse.Namespace) -> monitor.Monitor:
    options = given_options(arguments)
    options.setdefault("volume", arguments.store is not None)  # two files by themselves may be samples of any size
    name = arguments.monitor or printable(PurePath(describe(arguments.batch)).name) or "batch"
    return monitor.Monitor(name=name, channels=arguments.alert, **options)


def _print_receipt(receipt: monitor.Receipt) -> None:
    print_result(receipt.result)
    if receipt.result_id is not None:
        print(f"{'Stored':<12} batch {receipt.outcome.batch_key} of monitor {receipt.outcome.monitor}")
    for alert in receipt.alerts:
        print(f"{'Alert':<12} {alert.title}")
