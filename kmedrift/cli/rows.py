"""`kmedrift rows`: the suspect rows of a stored batch, read again from its source."""

from __future__ import annotations

import argparse
from dataclasses import replace

from kmedrift import wording
from kmedrift.cli import monitor_options, output
from kmedrift.errors import ConfigurationError
from kmedrift.monitor import Fixed, Monitor
from kmedrift.sources import SqlSource
from kmedrift.sql_conditions import where_clause
from kmedrift.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("monitor", metavar="MONITOR", help="a monitor's YAML file, or its name and then the batch")
    parser.add_argument("batch", nargs="?", metavar="BATCH", help="the batch's file, instead of the monitor's source")
    parser.add_argument("--batch-key", metavar="KEY", help="default: the latest batch that did not pass")
    parser.add_argument("--out", required=True, metavar="FILE", help="a .csv or .parquet file")
    parser.add_argument("--url", metavar="URL", help="the source's database, where only Airflow knows it")
    parser.add_argument("--reference", metavar="FILE", help="the reference, if the run was given one")
    monitor_options.add_store(parser)


def run(arguments: argparse.Namespace) -> int:
    from kmedrift.monitor.suspect_rows import stored_verdict, write_suspect_rows

    monitor = _monitor(arguments)
    with monitor_options.store_of(arguments, monitor) as store, output.progress_bar("Reading") as progress:
        key, time, verdict = stored_verdict(store, monitor.name, arguments.batch_key)
        written = write_suspect_rows(
            monitor, verdict, arguments.out, key=key, time=time, batch=arguments.batch, store=store, progress=progress
        )
    if verdict.batch_rows not in (None, written.batch_rows):
        output.warn(f"the batch had {verdict.batch_rows:,} rows when it was tested, and has {written.batch_rows:,} now")
    print(printable(f"Batch {key} of {monitor.name}, {verdict.status}: {verdict.reason}"))
    for finding, count in zip(verdict.findings, written.counts, strict=True):
        print(f"\n{printable(finding.description)}")
        print(f"  {wording.counted(count, 'row')}" if count is not None else "  It points to no row in particular.")
        if clause := where_clause(finding):
            print(f"  WHERE {clause}")
    print(f"\nWrote {written.rows:,} of {wording.counted(written.batch_rows, 'row')} to {printable(arguments.out)}.")
    return 0


def _monitor(arguments: argparse.Namespace) -> Monitor:
    monitor = monitor_options.monitor_from(arguments.monitor)
    if arguments.reference:
        monitor = replace(monitor, reference=Fixed(source=arguments.reference))
    source = monitor.source
    if arguments.batch is None and source is None:
        raise ConfigurationError(
            "the store holds no rows: give the monitor's .yaml file, or the batch's after its name"
        )
    if arguments.batch is not None or not isinstance(source, SqlSource):
        return monitor
    if not arguments.url and str(source.url).startswith("connection:"):
        raise ConfigurationError(f"only Airflow can open {source.url}: give that database with --url")
    return replace(monitor, source=replace(source, url=arguments.url or source.url))
