"""The file of `--html` never shows an earlier run, however this one ends."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from contextlib import suppress

from kmedrift.errors import ConfigurationError
from kmedrift.report.files import is_page, save

_NO_REPORT = "The command that was to write this report has not finished, or has failed. Its output says why."


def withdraw_report(words: Sequence[str]) -> None:
    """This comes before the command line is parsed, since a wrong option ends the command there."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--html", "--htm", "--ht")
    parser.add_argument("-h", "--help", action="store_true")
    with suppress(argparse.ArgumentError, ConfigurationError):  # the command itself reports them
        given, _ = parser.parse_known_args(words)
        if given.html and not given.help and is_page(given.html):
            from kmedrift.report.rendering import render

            save(render("problem.html", heading="No report", message=_NO_REPORT, onward=None), given.html)
