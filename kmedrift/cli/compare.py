"""`kmedrift compare`: one batch against one reference, stored and alerted on if asked."""

from __future__ import annotations

import argparse
from pathlib import PurePath
from typing import Any

from kmedrift import monitor
from kmedrift.cli.output import EXIT_STATUS, print_json, print_result, progress_bar, warn
from kmedrift.cli.report import add_html, write_html
from kmedrift.errors import ConfigurationError
from kmedrift.settings import Role, Settings
from kmedrift.sources import FileSource, describe
from kmedrift.sources.definitions import FORMATS
from kmedrift.text import printable

_FILE_OPTIONS = ("format", "delimiter", "decimal", "date_format", "encoding")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reference", metavar="REFERENCE", help="a CSV, Parquet or JSON Lines file, folder or pattern")
    parser.add_argument("batch", metavar="BATCH", help="the same, for the data to test")
    parser.add_argument("--json", action="store_true", help="print the whole result as JSON")
    add_html(parser)

    test = parser.add_argument_group("what to test")
    names: dict[str, Any] = {"metavar": "A,B", "type": _names, "action": "extend"}
    test.add_argument("--test", metavar="KIND", type=_test, help="such as classifier, or '{kind: locations, count: 3}'")
    test.add_argument("--columns", help="only these columns", **names)
    test.add_argument("--exclude", help="not these columns", default=[], **names)
    test.add_argument("--role", metavar="COLUMN=ROLE", type=_role, action="append", default=[], help=", ".join(Role))
    test.add_argument("--time-column", metavar="COLUMN", help="judge by the reference's own periods in this column")
    test.add_argument("--period", help="their length, such as 1D or 1h")
    test.add_argument("--group", metavar="COLUMN", help="a column whose rows belong together")
    test.add_argument("--segments", help="also test within each level of these columns", default=[], **names)
    test.add_argument("--unique-key", help="columns that no two rows may share", default=[], **names)
    test.add_argument("--rule", choices=("usual", "plain"), help="plain ignores the reference's periods")
    test.add_argument("--max-effect", metavar="SIZE", type=float, help="tolerate effect sizes up to this, from 0 to 1")
    test.add_argument(
        "--tolerance",
        metavar="COLUMN=AMOUNT",
        type=_tolerance,
        action="append",
        default=[],
        help="a shift, or 2%% of rows",
    )
    test.add_argument("--alpha", type=float, default=Settings.alpha, help="the level (default: %(default)s)")
    test.add_argument("--n-resamples", metavar="N", type=int, default=Settings.n_resamples, help="default: %(default)s")
    test.add_argument("--seed", type=int, default=Settings.seed, help="default: %(default)s")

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


def run(arguments: argparse.Namespace) -> int:
    if arguments.store is not None and not (arguments.store and arguments.monitor):
        raise ConfigurationError("--store needs a URL, and --monitor NAME to store the result under")
    if arguments.store and not (arguments.batch_key or arguments.batch_time):
        raise ConfigurationError("--store needs --batch-key or --batch-time, so that a rerun is not a new batch")
    definition = _definition(arguments)
    monitor.check_channels(definition.channels)
    options = {name: getattr(arguments, name) for name in _FILE_OPTIONS}
    with progress_bar("Comparing") as progress:
        receipt = monitor.run(
            definition,
            FileSource(arguments.batch, **options),
            reference=FileSource(arguments.reference, **options),
            key=arguments.batch_key,
            time=arguments.batch_time,
            store=arguments.store,
            progress=progress,
        )
    for failure in receipt.failures:
        warn(failure)
    write_html(arguments, receipt, arguments.store)
    if receipt.error:
        raise receipt.error
    if arguments.json:
        print_json(receipt.to_dict() if arguments.store or arguments.alert else receipt.result.to_dict())
    else:
        _print_receipt(receipt)
    return EXIT_STATUS[receipt.result.status]


def _definition(arguments: argparse.Namespace) -> monitor.Monitor:
    given = {
        "columns": arguments.columns and tuple(arguments.columns),
        **{name: tuple(getattr(arguments, name)) for name in ("exclude", "segments", "unique_key")},
        "tolerances": dict(arguments.tolerance),
        "roles": dict(arguments.role),
        "channels": arguments.alert,
        **{name: getattr(arguments, name) for name in ("test", "time_column", "period", "group", "rule", "max_effect")},
    }
    return monitor.Monitor(
        name=arguments.monitor or printable(PurePath(describe(arguments.batch)).name) or "batch",
        alpha=arguments.alpha,
        n_resamples=arguments.n_resamples,
        seed=arguments.seed,
        volume=arguments.store is not None,  # two files by themselves may be samples of any size
        **{name: value for name, value in given.items() if value},
    )


def _print_receipt(receipt: monitor.Receipt) -> None:
    print_result(receipt.result)
    if receipt.result_id is not None:
        print(f"{'Stored':<12} batch {receipt.outcome.batch_key} of monitor {receipt.outcome.monitor}")
    for alert in receipt.alerts:
        print(f"{'Alert':<12} {alert.title}")


def _test(text: str) -> Any:
    import yaml

    try:
        return yaml.safe_load(text)
    except yaml.YAMLError:
        raise argparse.ArgumentTypeError("give a kind, or a mapping such as '{kind: locations, count: 3}'") from None


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _tolerance(text: str) -> tuple[str, str | float]:
    column, _, amount = text.rpartition("=")
    try:
        return column, amount if amount.endswith("%") else float(amount)
    except ValueError:
        raise argparse.ArgumentTypeError("write COLUMN=AMOUNT, such as price=0.5 or price=2%") from None


def _role(text: str) -> tuple[str, Role]:
    column, _, role = text.rpartition("=")
    if not column or role not in list(Role):
        raise argparse.ArgumentTypeError(f"write COLUMN=ROLE, with one of {', '.join(Role)}")
    return column, Role(role)
