"""Which of a monitor's stored results a new one replaces. Nothing here reads or writes the store."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta

from kmedrift.monitor.outcome import Outcome
from kmedrift.settings import FEWEST_PERIODS
from kmedrift.store.timeline import Entry
from kmedrift.verdicts import Status, Verdict

MAX_BY_HAND = FEWEST_PERIODS - 1  # more undated runs in a row are the monitor's own way of running
_MAX_LAG = timedelta(days=15)  # of a monitor's first scheduled batch, which may be a week's, behind a trial by hand


def is_behind(outcome: Outcome, earlier: Entry | None, latest: Sequence[Entry]) -> bool:
    """Whether another batch is newer, which makes this one a backfill."""
    others = [entry for entry in latest if entry != earlier]
    if not others:
        return False
    newest = others[-1]
    if newest.batch_time == outcome.batch_time and earlier is not None:
        return newest.arrived_at > earlier.arrived_at
    return newest.batch_time > outcome.batch_time


def overtaken(outcome: Outcome, latest: Sequence[Entry]) -> list[Entry]:
    """The runs by hand that a scheduled batch replaces, of the monitor's `MAX_BY_HAND` + 1 latest entries.

    They took the time of the clock, while a schedule dates a batch by its data, which are a period or two behind.
    """
    ahead = [each for each in latest if each.batch_time > outcome.batch_time and each.batch_key != outcome.batch_key]
    if outcome.undated or not 0 < len(ahead) <= MAX_BY_HAND or not all(each.undated for each in ahead):
        return []
    goes_on = not all(each.undated for each in latest)
    return ahead if goes_on or ahead[0].batch_time - outcome.batch_time <= _MAX_LAG else []


def stands(earlier: Entry, result: Verdict, backfill: bool) -> bool:
    """Whether a batch keeps its verdict against a rerun that saw less, as when the source has purged its rows.

    The newest batch does not keep a pass: its gate has just failed, and the monitor must say so.
    """
    return saw_less(result, earlier) and (backfill or not earlier.passes)


def saw_less(result: Verdict, earlier: Entry) -> bool:
    return _extent(result) < _extent(earlier)


def is_untested(result: Verdict | Entry) -> bool:
    return not result.passes and result.status != Status.DRIFT


def _extent(result: Verdict | Entry) -> int:
    """How far a run got: 0 if it raised, 1 if it found no rows, 2 if it could not test them, 3 if it did."""
    return 0 if result.status == Status.ERROR else 1 if result.batch_rows == 0 else 2 if is_untested(result) else 3
