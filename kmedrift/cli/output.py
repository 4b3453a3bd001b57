"""What commands print. Results go to standard output; progress and problems go to standard error."""

from __future__ import annotations

import json
import sys
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from kmedrift.report.decision import DEPENDENCE_TESTS, decided_by, verdict_name
from kmedrift.settings import Progress
from kmedrift.text import printable
from kmedrift.verdicts import Rule, Status, Verdict

if TYPE_CHECKING:
    from rich.console import Console

EXIT_ERROR = 2
EXIT_STATUS = {Status.OK: 0, Status.DRIFT: 1, Status.ERROR: EXIT_ERROR, Status.INCONCLUSIVE: 3}

_COLOURS = {Status.OK: "green", Status.DRIFT: "red", Status.ERROR: "red", Status.INCONCLUSIVE: "yellow"}
_RULES = {
    Rule.PLAIN: "plain (drift when the test rejects)",
    Rule.USUAL: "usual variation (drift when the change is beyond the reference's own periods)",
    Rule.WARMING_UP: "warming up (too few periods to know what is usual)",
    Rule.CLOCK_CHANGE: "clock change (the clocks skip this period)",
    Rule.OCCASION: "occasion (a holiday or a mute leaves too few rows to test)",
}
_DID_NOT_DECIDE = ", for the rows alone: it is small on ordinary days too"
_MAX_FINDINGS = 10
_MAX_NAMES = 12
_QUIET_SECONDS = 1.0  # work that ends sooner shows no progress
_LOG_SECONDS = 10.0


def exit_status(result: Verdict) -> int:
    """The status of a monitor's run, which is a gate: one that is warming up passes."""
    return 0 if result.passes else EXIT_STATUS[result.status]


def status_word(result: Verdict) -> str:
    return verdict_name(result.status, result.rule)


def console(*, stderr: bool = False) -> Console:
    """A console that takes text literally, since column names and levels may look like markup."""
    from rich.console import Console

    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=None if is_terminal else 160)


def warn(text: str, kind: str = "warning") -> None:
    print(f"kmedrift: {kind}: {printable(text)}", file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.table import Column, Table

    columns = [Column(printable(header), overflow="fold") for header in headers]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(_cell, row))
    console().print(table)


def print_result(result: Verdict) -> None:
    """The verdict, then what changed, then the evidence."""
    out = console()
    out.print(status_word(result).upper(), style=f"bold {_COLOURS[result.status]}", end="  ")
    out.print(printable(result.reason), soft_wrap=True)
    if decided := decided_by(result):
        out.print(decided, soft_wrap=True)
    if result.findings:
        out.print()
        headers = ["What changed", "Kind", "Effect", "p-value", "Segment"]
        rows = [(each.description, each.kind, each.effect_size, each.pvalue, each.segment) for each in result.findings]
        width = len(headers) if any(each.segment for each in result.findings) else -1
        print_table(headers[:width], [row[:width] for row in rows[:_MAX_FINDINGS]])
        if len(rows) > _MAX_FINDINGS:
            out.print(f"... and {len(rows) - _MAX_FINDINGS} more, which --json lists")
    out.print()
    for label, text in _evidence(result):
        out.print(f"{label:<12} {printable(text)}", soft_wrap=True)


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """Show the share of long work that is done: as a bar in a terminal, and as a line now and then in a log."""
    share = 0.0
    finished = threading.Event()

    def advance(done: float) -> None:
        nonlocal share
        share = done

    def write_lines() -> None:
        while not finished.wait(_LOG_SECONDS):
            print(f"{printable(label)}: {share:.0%}", file=sys.stderr)

    def draw_bar() -> None:
        if finished.wait(_QUIET_SECONDS):
            return
        from rich import progress

        columns = (progress.SpinnerColumn(), *progress.Progress.get_default_columns()[:3], progress.TimeElapsedColumn())
        with progress.Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(label, total=1)
            while not finished.wait(0.1):
                bar.update(task, completed=share)

    thread = threading.Thread(target=draw_bar if sys.stderr.isatty() else write_lines, daemon=True)
    thread.start()
    try:
        yield advance
    finally:
        finished.set()
        thread.join()


def _evidence(result: Verdict) -> Iterator[tuple[str, str]]:
    sides = [
        (result.batch_rows, result.batch_rows_used, "batch"),
        (result.reference_rows, result.reference_rows_used, "reference"),
    ]
    counts = [
        f"{rows:,} in the {side}" + (f" ({used:,} used)" if used and used < rows else "")
        for rows, used, side in sides
        if rows is not None
    ]
    if counts:
        yield "Rows", ", ".join(counts)
    if result.sampled:
        shares = [f"{100 * share:.2g}% of the {side}" for side, share in result.sampled.items()]
        yield "Sampled", f"the database sent {' and '.join(shares)}"
    if result.pvalue is not None:
        yield (
            "p-value",
            f"{result.pvalue:.3g} at level {result.alpha:g}" + _DID_NOT_DECIDE * (result.rule == Rule.USUAL),
        )
        if result.rule != Rule.PLAIN or result.test not in DEPENDENCE_TESTS:  # whose bounds decide, as the reason says
            yield "Rule", _RULES[result.rule]
    if result.effect_size is not None:
        interval = " ({:.2g} to {:.2g})".format(*result.effect_interval) if result.effect_interval else ""
        yield "Effect size", f"{result.effect_size:.2g}{interval}"
    if not result.batch_rows:
        return
    if result.coverage:
        yield "Tested", result.coverage
    left_out = defaultdict(list)
    for column, why in result.left_out.items():
        left_out[why].append(column)
    for at, (why, columns) in enumerate(left_out.items()):
        more = f" and {len(columns) - _MAX_NAMES} more" if len(columns) > _MAX_NAMES else ""
        yield "" if at or result.coverage else "Left out", f"{', '.join(columns[:_MAX_NAMES])}{more}: {why}"


def _cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.3g}" if isinstance(value, float) else printable(value)
