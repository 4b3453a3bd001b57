"""`kmedrift rank`: a table's columns in the order of their dependence on a target."""

from __future__ import annotations

import argparse
import json
from dataclasses import asdict

from kmedrift.cli.output import print_json, print_table, warn
from kmedrift.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", help="a file, a folder or a glob")
    parser.add_argument("--target", required=True, metavar="COLUMN", help="what the others are ranked by")
    parser.add_argument("--exclude", nargs="+", default=(), metavar="COLUMN", help="columns not to rank")
    parser.add_argument("--group", metavar="COLUMN", help="a column whose rows belong together")
    parser.add_argument("--top", type=int, metavar="N", help="how many to choose (default: all that are dependent)")
    parser.add_argument("--json", action="store_true", help="print the ranking as JSON")


def run(arguments: argparse.Namespace) -> int:
    from kmedrift.api.ranking import rank_columns

    ranking = rank_columns(arguments.table, arguments.target, exclude=arguments.exclude, group=arguments.group)
    chosen = ranking.top(arguments.top)
    if arguments.json:
        print_json({**asdict(ranking), "chosen": chosen})
        return 0
    rows = [
        [each.column, f"{each.effect_size:.3f}", "{:.3f} to {:.3f}".format(*each.effect_interval), f"{each.pvalue:.3g}"]
        for each in ranking
    ]
    print_table(["Column", "Normalised HSIC", "95% interval", "Adjusted p"], rows)
    if ranking.left_out:
        warn(f"left out: {', '.join(ranking.left_out)}")
    if chosen:
        print(printable(f"For a monitor file:  columns: {json.dumps(chosen, ensure_ascii=False)}"))
    return 0
