"""Judging a whole history quickly: periods share their sketches, and only a doubtful batch gets the full judgement."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np
import pandas as pd

from kmedrift.checks import integrity
from kmedrift.checks.context import Context
from kmedrift.checks.kind import Kind
from kmedrift.checks.mmd.options import MMD
from kmedrift.checks.mmd.period_views import Dealt, PeriodViews
from kmedrift.checks.mmd.usual import unusualness
from kmedrift.checks.pipeline import decide
from kmedrift.reference.census import Census
from kmedrift.reference.history import history_of_batches
from kmedrift.reference.snapshot import PERIOD_ROWS, Reference
from kmedrift.settings import FEWEST_PERIODS, Role, Settings
from kmedrift.stats.threads import single_threaded_blas
from kmedrift.tables.alignment import Aligned, align
from kmedrift.tables.columns import group_numbers
from kmedrift.tables.large import AnyTable
from kmedrift.tables.sampling import sample_rows
from kmedrift.tables.selection import stated_roles
from kmedrift.verdicts import Rule, Status, Verdict

_AHEAD = 60  # periods that are sketched together with those they will be judged by
_DOUBTFUL = 0.85  # of the usual limit: a shared feature map gives nearly, not exactly, the figure of a batch's own
_FEWEST_ROWS = 20


@dataclass(eq=False)
class Replay:
    """`periods` has the positions in `table` of each period's rows, by the timestamp of its start, oldest first."""

    table: pd.DataFrame
    periods: Mapping[float, np.ndarray]
    _views: PeriodViews | None = None
    _sketched: dict[float, int] = field(default_factory=dict)
    _asked: list[set[float]] = field(default_factory=list)

    def judge(
        self, test: Kind, reference: AnyTable | Reference | None, batch: AnyTable, settings: Settings, context: Context
    ) -> Verdict:
        """As `decide`, but under the default test a batch that is plainly usual gets no row-level test or p-value."""
        start = context.start
        is_simple = isinstance(test, MMD) and settings.rule == "usual" and not (settings.segments or context.repeats)
        if is_simple and isinstance(reference, Reference) and start and len(batch) >= _FEWEST_ROWS:
            past = periods_judged_by(reference, start)
            if len(past) >= FEWEST_PERIODS and not any(_faults(reference, batch, settings, start)):
                distance = self._unusualness(past, start.timestamp(), reference.roles, settings)
                if distance < _DOUBTFUL * min(PERIOD_ROWS / len(batch), 1) ** 0.2:
                    return _usual(distance, len(past), reference, batch, settings)
                # Beyond the usual, the row-level test only has to reject, and a small one mostly does.
                few = replace(settings, n_resamples=min(settings.n_resamples, math.ceil(1 / settings.alpha)))
                result = decide(test, reference, batch, few, replace(context, hurried=True))
                if result.pvalue and (result.pvalue <= settings.alpha or (result.unusualness or 0) <= 1):
                    return result
        return decide(test, reference, batch, settings, context)

    def dealt(self, starts: Sequence[float], roles: Mapping[str, Role], settings: Settings) -> tuple[Dealt, Aligned]:
        """Those periods' rows, as many as a stored reference would hold."""
        rng = np.random.default_rng(settings.seed)
        groups = group_numbers(self.table[settings.group]) if settings.group else None
        rows = [sample_rows(self.periods[start], PERIOD_ROWS, groups, rng) for start in starts]
        frame = self.table.iloc[np.concatenate(rows)]
        aligned = align(frame, frame.iloc[-1:], replace(settings, roles={**roles, **stated_roles(settings)}))
        labels = np.repeat(np.arange(len(rows)), [len(each) for each in rows])
        blocks = max(112 // len(rows), 2)
        return Dealt(aligned.reference, labels, len(rows), blocks, aligned.groups and aligned.groups[0]), aligned

    def _unusualness(self, past: list[float], start: float, roles: Mapping[str, Role], settings: Settings) -> float:
        self._asked = [*self._asked[-1:], set(past)]  # a monitor asks about its window and its anchor in turn
        with single_threaded_blas():
            if self._views is None or not self._sketched.keys() >= {*past, start}:
                ahead = [each for each, rows in self.periods.items() if each >= start and len(rows)][:_AHEAD]
                starts = sorted(set(ahead).union(*self._asked))
                self._sketched = {each: position for position, each in enumerate(starts)}
                part, _ = self.dealt(starts, roles, settings)
                self._views = PeriodViews.of([part], np.random.default_rng(settings.seed))
            positions = np.array([self._sketched[each] for each in (*past, start)])
            return float(unusualness(self._views, positions[:-1], positions[-1:], sifted=True).largest[0])


def periods_judged_by(reference: Reference, start: datetime) -> list[float]:
    sizes = [len(period.sample) for period in reference.periods]
    labels = history_of_batches(reference, start).labels[np.cumsum(sizes) - 1]
    return [
        each.start.timestamp() for each, at in zip(reference.periods, labels, strict=True) if each.start and at >= 0
    ]


def _faults(reference: Reference, batch: AnyTable, settings: Settings, start: datetime) -> Iterator[object]:
    """Those that need no test."""
    counted = Census(batch, settings)
    yield from integrity.repeated_keys(counted, settings.unique_key)
    if settings.volume:
        yield from integrity.unusual_row_count(
            len(batch), start, [(each.start, each.rows) for each in reference.periods]
        )
    for name in reference.periods[-1].distinct:
        yield from integrity.changed_identifier(counted, name, *reference.distinct_shares(name))


def _usual(distance: float, periods: int, reference: Reference, batch: AnyTable, settings: Settings) -> Verdict:
    return Verdict(
        status=Status.OK,
        reason=f"Nothing is beyond the usual variation of the reference's {periods} periods.",
        rule=Rule.USUAL,
        alpha=settings.alpha,
        periods=periods,
        unusualness=distance,
        reference_rows=reference.rows,
        batch_rows=len(batch),
        seed=settings.seed,
    )
