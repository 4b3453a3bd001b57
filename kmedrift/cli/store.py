"""`kmedrift store`: what a store's owner does, so that its writers need no right to change the schema."""

from __future__ import annotations

import argparse

from kmedrift.cli import monitor_options
from kmedrift.cli.output import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    monitor_options.add_action(actions, "upgrade", "create the schema, or bring it up to this release's")


def run(arguments: argparse.Namespace) -> int:
    from kmedrift.store.schema import REVISION

    with monitor_options.store_of(arguments) as store:
        print(printable(f"{store.label} {'now' if store.upgrade() else 'already'} has schema {REVISION}."))
    return 0
