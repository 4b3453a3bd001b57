"""Parses the command line, runs one command, and turns any failure into one line and exit status 2.

A command is a module of this package with `add_arguments(parser)` and `run(arguments) -> exit status`.
"""

from __future__ import annotations

import argparse
import atexit
import gc
import io
import os
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from kmedrift.cli.output import EXIT_ERROR, warn
from kmedrift.cli.stale_reports import withdraw_report
from kmedrift.errors import KmedriftError
from kmedrift.version import __version__

COMMANDS = {
    "compare": "test a batch against a reference",
    "init": "write a monitor for each table of a database or a folder",
    "run": "run a monitor or a folder of them, store the results and alert",
    "rows": "write out the suspect rows of a batch",
    "backtest": "replay a table's history: the alerts a monitor would have sent",
    "rank": "rank a table's columns by their dependence on a target",
    "report": "write the HTML report on a stored batch, or a static site of all",
    "similar": "list the earlier batches and incidents most like a batch",
    "predict": "predict a late-arriving metric for the batches that lack it",
    "summarise": "pick a few rows that stand for a table",
    "reference": "create, list, promote and roll back references",
    "incidents": "list, acknowledge, snooze, close and label incidents",
    "mute": "expect swings for a while, as in a campaign or a migration",
    "alerts": "send waiting alerts, and page for silent monitors",
    "store": "create a store's schema, or upgrade it",
    "prune": "delete old results from a store",
    "demo": "see kmedrift at work on real flights",
}
_EXIT_INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        warn(f"{message} (see {self.prog} --help)", kind="error")
        self.exit(EXIT_ERROR)


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:  # the process is ours, and the collector would go over every imported object again and again
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    words = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a level's name may not fit the terminal's encoding
    withdraw_report(words)
    arguments = _parser(words[0]).parse_args(words)
    try:
        status = import_module(f"kmedrift.cli.{words[0]}").run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again as it exits
        return EXIT_ERROR
    except Exception as error:  # left to Python, it would exit with 1, which means drift
        if os.environ.get("KMEDRIFT_TRACEBACK"):
            traceback.print_exc()
        unexpected = f"unexpected {type(error).__name__}: set KMEDRIFT_TRACEBACK=1 to see where"
        warn(str(error) if isinstance(error, KmedriftError) else unexpected, kind="error")
        return EXIT_ERROR
    return status


def _parser(chosen: str) -> argparse.ArgumentParser:
    """Only the chosen command's module is imported."""
    parser = _Parser(
        prog="kmedrift",
        description="A drift monitor for data pipelines.",
        epilog="Exit status: 0 ok, 1 drift, 2 error, 3 inconclusive.",
    )
    parser.add_argument("--version", action="version", version=f"kmedrift {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name == chosen:
            import_module(f"kmedrift.cli.{name}").add_arguments(command)
    return parser
