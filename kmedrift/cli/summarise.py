"""`kmedrift summarise`: a few rows that stand for a table."""

from __future__ import annotations

import argparse
import json

from kmedrift.cli import monitor_options
from kmedrift.cli.output import print_json, print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", help="a file, a folder or a glob")
    parser.add_argument("--count", type=int, default=20, help="of rows to pick (default: 20)")
    parser.add_argument("--columns", nargs="+", metavar="COLUMN", help="match and show only these")
    parser.add_argument("--exclude", nargs="+", default=(), metavar="COLUMN", help="neither match nor show these")
    monitor_options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    from kmedrift.api.summarising import summarise

    summary = summarise(arguments.table, arguments.count, columns=arguments.columns, exclude=arguments.exclude)
    rows = summary.rows[arguments.columns or summary.rows.columns].drop(
        columns=list(arguments.exclude), errors="ignore"
    )
    records = json.loads(rows.to_json(orient="records", date_format="iso", default_handler=str))
    figures = {name: getattr(summary, name) for name in ("error", "random_error", "worth", "rows_used")}
    if arguments.json:
        print_json({**figures, "positions": rows.index.tolist(), "rows": records})
        return 0
    cells = [[None if value is None else str(value) for value in record.values()] for record in records]
    print_table(["Row", *rows.columns], [[at, *each] for at, each in zip(rows.index, cells, strict=True)])
    errors = f"MMD {summary.error:.2g}, against {summary.random_error:.2g} for as many random rows"
    print(f"\n{errors}: these {len(rows):,} stand for the table as well as {summary.worth:,} random ones.")
    return 0
