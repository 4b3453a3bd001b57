"""`kmedrift run FOLDER`: every monitor of a folder, with one summary."""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Callable
from typing import Any

from kmedrift import times, wording
from kmedrift.cli import output
from kmedrift.cli.output import status_word
from kmedrift.errors import ConfigurationError
from kmedrift.monitor import Monitor, Receipt
from kmedrift.monitor.warehouse.running import MonitorRun, run_folder
from kmedrift.verdicts import Status

_WORST_FIRST = (Status.ERROR, Status.DRIFT, Status.INCONCLUSIVE, Status.OK)


def run(arguments: argparse.Namespace, adjust: Callable[[Monitor], Monitor]) -> int:
    if arguments.batch or arguments.batch_key or arguments.html:
        raise ConfigurationError("a folder of monitors takes no batch, --batch-key or --html")
    if (arguments.last and not arguments.first) or (arguments.first and arguments.batch_time):
        raise ConfigurationError("a range of batches takes --from and perhaps --to, and no --batch-time")
    first, last = (times.parse_time(each or times.now()) for each in (arguments.first, arguments.last))
    if arguments.first and first > last:
        raise ConfigurationError(f"--from is after {'--to' if arguments.last else 'now'}")
    with output.progress_bar("Testing") as progress:
        done = run_folder(
            arguments.file,
            adjust=adjust,
            first=arguments.first,
            last=arguments.last,
            at=arguments.batch_time,
            backfill=arguments.backfill,
            jobs=arguments.jobs,
            progress=progress,
        )
    for failure in done.failures:
        output.warn(failure)
    runs = sorted(done.runs, key=lambda each: _WORST_FIRST.index(_status(each)))
    if arguments.json:
        output.print_json([_as_json(each) for each in done.runs])
    else:
        _print(runs)
    worst = _status(runs[0])
    return output.EXIT_STATUS[worst] if worst == Status.ERROR or not arguments.first else 0


def _worst(done: MonitorRun) -> Receipt | None:
    """The latest of the worst batches."""
    return min(done.receipts[::-1], key=lambda each: _WORST_FIRST.index(_gate(each)), default=None)


def _gate(receipt: Receipt) -> Status:
    return Status.OK if receipt.result.passes else receipt.result.status


def _status(done: MonitorRun) -> Status:
    worst = _worst(done)
    return Status.ERROR if done.error else _gate(worst) if worst else Status.OK


def _print(runs: list[MonitorRun]) -> None:
    rows: list[tuple[str, str, str | None, str]] = []
    for done in runs:
        worst = _worst(done)
        if done.error or worst is None:
            rows.append((done.name, "error" if done.error else "no batch", None, done.error or "No period has ended."))
        elif len(done.receipts) == 1:
            rows.append((done.name, status_word(worst.result), worst.outcome.batch_key, worst.result.reason))
        else:
            keys = " to ".join(done.receipts[at].outcome.batch_key for at in (0, -1))
            reason = "" if worst.result.passes else f" {worst.outcome.batch_key}: {worst.result.reason}"
            counts = _counted([status_word(each.result) for each in done.receipts])
            rows.append((done.name, status_word(worst.result), keys, f"{counts}.{reason}"))
    output.print_table(["Monitor", "Status", "Batch", "Why"], rows)
    alerts = sum(len(receipt.alerts) for done in runs for receipt in done.receipts)
    raised = f" {wording.counted(alerts, 'alert')} raised." if alerts else ""
    print(f"\n{wording.counted(len(runs), 'monitor')}: {_counted([row[1] for row in rows])}.{raised}")


def _counted(words: list[str]) -> str:
    return ", ".join(f"{count:,} {word}" for word, count in Counter(words).most_common())


def _as_json(done: MonitorRun) -> dict[str, Any]:
    return {
        "file": str(done.file),
        "monitor": done.monitor and done.monitor.name,
        "status": str(_status(done)),
        "error": done.error,
        "batches": [each.to_dict() for each in done.receipts],
    }
