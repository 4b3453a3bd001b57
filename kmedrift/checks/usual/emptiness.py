"""A batch without rows: usual on a closing day or in a thin table, and otherwise a table that has stopped."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kmedrift import times, wording
from kmedrift.checks.usual.assessing import Assessment
from kmedrift.checks.usual.of_table import knows_row_counts
from kmedrift.checks.usual.panel import Panel
from kmedrift.checks.usual.rhythms import Rhythm
from kmedrift.reference.profiles.cells import TABLE
from kmedrift.verdicts import Rule, Status, Verdict

MAX_DUE = 10  # rows: chance withholds so many once in 22,000 times
_THIN = 6  # rows in a period


def of_empty(verdict: Verdict, counts: Panel, row_count: Assessment) -> Verdict:
    """It passes if its own row count is usual, and so is the run of empty periods that it ends.

    A run is unusual if one of its periods was, or if 10 rows were due in it and it is over twice as long as any other.
    """
    filled = np.flatnonzero(counts.rows)
    if not len(filled):
        return verdict
    first, sound = filled[-1] + 1, counts.sound(TABLE)
    due, is_known = _due(counts, first), knows_row_counts(counts)
    longest = _longest_run((counts.rows == 0)[:first] & sound[:first])
    is_long = due >= MAX_DUE and len(counts.rows) - first > max(2 * longest, 1)
    is_thin = counts.rows[:first][-3:].mean() <= _THIN
    if is_long or counts.reported([TABLE])[first:].any() or (row_count.findings if is_known else not is_thin):
        return replace(verdict, reason=_stopped(counts, first, due))
    if not is_known:
        return replace(
            verdict, rule=Rule.WARMING_UP, reason="Warming up: the batch has no rows, and those before had few."
        )
    reason = "The batch has no rows, as is usual at this time."
    return replace(verdict, status=Status.OK, rule=Rule.USUAL, reason=reason, unusualness=row_count.unusualness)


def _due(counts: Panel, first: int) -> float:
    """From the `first` period on: for each, the mean of the earlier ones on its weekday and hour.

    One that has none takes the least of the others' or, in the first week, the mean of its hour.
    """
    rhythm, familiar = Rhythm.of(counts.starts), counts.familiar(TABLE)[:first]
    for phase in rhythm.week_slot, rhythm.slot:
        alike = np.equal.outer(phase[first:], phase[:first]) & familiar
        if (has_peers := alike.any(axis=1)).any():
            means = alike[has_peers] @ counts.rows[:first] / alike[has_peers].sum(axis=1)
            return float(means.sum() + means.min() * np.count_nonzero(~has_peers))
    return 0.0


def _longest_run(marks: np.ndarray) -> int:
    edges = np.flatnonzero(np.diff(marks, prepend=False, append=False))
    return int((edges[1::2] - edges[::2]).max(initial=0))


def _stopped(counts: Panel, first: int, due: float) -> str:
    last = counts.starts[first - 1]
    since = f" since the batch of {times.format_time(last)}" if last else ""
    missed = f", when about {wording.counted(round(due), 'row')} would be usual" if due >= 2 else ""
    return f"The batch has no rows. The table has stopped getting any: none{since}{missed}."
