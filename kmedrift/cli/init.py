"""`kmedrift init`: a folder of monitors, from a database or from a folder of files."""

from __future__ import annotations

import argparse
import shlex
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kmedrift import times, wording
from kmedrift.alerts import AlertKind
from kmedrift.cli import monitor_options, output
from kmedrift.text import printable
from kmedrift.verdicts import Rule

if TYPE_CHECKING:
    from kmedrift.monitor.backtest.running import Backtest
    from kmedrift.monitor.warehouse.initialising import Setup, TableSetup


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a database's URL or ${VARIABLE}, or a folder of files")
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER", help="for the monitors' files")
    parser.add_argument("--schema", metavar="NAME", help="the database's schema (default: the connection's own)")
    parser.add_argument(
        "--tables", action="append", default=[], metavar="PATTERN", help="only these tables or views, such as 'fact_*'"
    )
    parser.add_argument("--timezone", metavar="ZONE", help="the zone of the periods (default: UTC)")
    parser.add_argument("--store", metavar="URL", help="the store that the monitors name")
    parser.add_argument("--no-backtest", action="store_true", help="do not try the monitors on recent history")
    parser.add_argument("--no-faults", action="store_true", help="plant no faults in the backtests")
    monitor_options.add_jobs(parser)
    monitor_options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    from kmedrift.monitor.warehouse.initialising import initialise

    with output.progress_bar("Looking at the tables") as progress:
        setup = initialise(
            arguments.source,
            arguments.out,
            schema=arguments.schema,
            patterns=arguments.tables,
            timezone=arguments.timezone,
            store=arguments.store,
            backtests=not arguments.no_backtest,
            faults=not arguments.no_faults,
            jobs=arguments.jobs,
            progress=progress,
        )
    if arguments.json:
        output.print_json({"tables": list(map(_as_json, setup.tables)), "variables": setup.variables})
    else:
        _print_setup(setup, with_backtests=not arguments.no_backtest)
        _print_next_steps(setup, arguments.out)
    return 0 if any(each.survey or each.existed for each in setup.tables) else output.EXIT_ERROR


def _print_setup(setup: Setup, *, with_backtests: bool) -> None:
    from kmedrift.explain.smallest_faults import FAULTS

    written = [(each, each.survey) for each in setup.tables if each.survey]
    chosen = [
        (each.name, found.kind, found.time_column, found.period, f"{found.rows:,}", ", ".join(found.unique_key) or None)
        for each, found in written
    ]
    if chosen:
        output.print_table(["Table", "Kind", "Time column", "Period", "Rows", "Key"], chosen)
    tried = [(each.name, each.backtest) for each, _ in written if each.backtest]
    if tried:
        has_faults = any(done.smallest_faults for _, done in tried)
        faults = (
            ", and the smallest share of rows in which a planted fault is typically caught (in so many columns)"
            if has_faults
            else ""
        )
        print(f"\nThe pages that recent history would have given{faults}:")
        rows = [(name, _pages(done), *(_smallest(done, kind) for kind in FAULTS)) for name, done in tried]
        width = None if has_faults else 2
        output.print_table(["Table", "Pages", *map(str.capitalize, FAULTS)][:width], [row[:width] for row in rows])
    notes = [f"No backtest of {each.name}: {each.note}." for each, _ in written if each.note and with_backtests]
    notes += [f"Skipped {each.name}: {each.note}." for each in setup.tables if not each.survey and not each.existed]
    if kept := [each.file.name for each in setup.tables if each.existed]:
        notes.append(f"Left as they were: {wording.listed(kept, 10)}.")
    if notes:
        print("\n" * bool(chosen) + "\n".join(map(printable, notes)))


def _pages(done: Backtest) -> str:
    judged = sum(each.result.rule != Rule.WARMING_UP for each in done.receipts)
    pages = sum(alert.kind == AlertKind.OPENED for each in done.receipts for alert in each.alerts)
    return f"{pages} in {wording.counted(judged, 'period')}"


def _smallest(done: Backtest, kind: str) -> str | None:
    from kmedrift.explain.smallest_faults import share_text

    planted = [each.smallest[kind] for each in done.smallest_faults if kind in each.smallest]
    if caught := list(filter(None, planted)):
        return f"{share_text(statistics.median_low(caught))} ({len(caught)}/{len(planted)})"
    return share_text(None) if planted else None


def _print_next_steps(setup: Setup, folder: Path) -> None:
    written = [each for each in setup.tables if each.survey]
    if not written:
        return
    place = shlex.quote(str(folder))
    print(f"\nWrote {wording.counted(len(written), 'monitor')} to {printable(folder)}.")
    if stale := [each.name for each in written if each.held.is_stale]:
        print(printable(f"No recent rows, so a run today finds an empty batch: {wording.listed(stale, 10)}."))
    steps = [f"export {name}=...  # the URL has a secret, so the files hold only this name" for name in setup.variables]
    dated = [each for each in written if each.held.periods]
    quick = [each for each in dated if each.survey and each.survey.period not in ("1W", "1M")]
    end_alike = len({each.held.periods[-1].date() for each in quick}) == 1
    together = [each for each in quick if end_alike or not each.held.is_stale]
    steps += [
        f"kmedrift run {shlex.quote(str(each.file))} {_history([each])}  # its history has dates of its own"
        for each in dated
        if each not in together
    ]
    if together:
        steps.append(f"kmedrift run {place} {_history(together)}  # learn from history; pages nobody")
    steps.append(f"kmedrift run {place}  # schedule this, once {folder / '_defaults.yaml'} has your channels")
    print("Next:\n" + "\n".join(f"  {printable(step)}" for step in steps))


def _history(tables: Sequence[TableSetup]) -> str:
    """The span of a typical table, as options."""
    typical = sorted(tables, key=lambda each: each.held.periods[0])[len(tables) // 2].held
    first, last = (times.format_time(typical.periods[at])[:10] for at in (0, -1))
    return f"--from {first} --to {last}" if typical.is_stale else f"--from {first}"


def _as_json(table: TableSetup) -> dict[str, Any]:
    chosen = ("kind", "time_column", "period", "unique_key", "rows")
    return {
        "table": table.name,
        "file": str(table.file) if table.survey or table.existed else None,
        "written": table.survey is not None,
        **{name: getattr(table.survey, name, None) for name in chosen},
        "note": table.note,
        "backtest": table.backtest and table.backtest.to_dict(),
    }
