"""The report on one batch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from kmedrift import times
from kmedrift.explain.overview import SAMPLED_ROWS
from kmedrift.explain.pictures import Pictures
from kmedrift.report.columns import summaries
from kmedrift.report.decision import DEPENDENCE_TESTS, decided_by
from kmedrift.report.history import Moment, TimeAxis
from kmedrift.report.plots import plot_of
from kmedrift.report.rendering import render
from kmedrift.sql_conditions import where_clause
from kmedrift.verdicts import FindingKind, KernelChoice, Status, Verdict

_MAX_FINDINGS = 100
_OF_LOST_DEPENDENCE = (FindingKind.INDEPENDENCE, FindingKind.MISALIGNED)


@dataclass(frozen=True)
class Incidents:
    """Some of a monitor's incidents, open ones first, and the result that opened each. A rerun may have replaced it."""

    shown: Sequence[Any] = ()
    first_results: Mapping[int, int] = field(default_factory=dict)
    total: int = 0


@dataclass(frozen=True, kw_only=True)
class Report:
    """All that the page shows. Only `result` is needed; the rest is what a monitor knows."""

    result: Verdict
    pictures: Pictures | None = None
    monitor: str | None = None
    zone: str | None = None
    batch_key: str | None = None
    batch_time: datetime | None = None
    result_id: int | None = None
    superseded_at: datetime | None = None
    current_id: int | None = None  # of the batch's result that replaced this one
    task: tuple[str, str, str] | None = None  # Airflow's DAG, task and run
    record: Mapping[str, Any] = field(default_factory=dict)  # more facts about the run, by their captions
    rows_command: str | None = None
    needs_batch: bool = False  # whether that command has BATCH in place of a file, as the run was given a table
    history: Sequence[Moment] = ()
    incidents: Incidents = field(default_factory=Incidents)
    incident_id: int | None = None
    similar: Any = None  # the monitor's batches and incidents that are most like this one

    @classmethod
    def of(cls, result: Verdict, **context: Any) -> Report:
        return cls(result=result, pictures=result.explanation and result.explanation.pictures, **context)

    def html(self, **surroundings: Any) -> str:
        """A whole page or, with `inline`, an element for a notebook. With a `site`, it links to the other pages."""
        result, pictures = self.result, self.pictures or Pictures([], [])
        # Where dependence is required, the rows that show it are the sound ones.
        has_suspects = result.status == Status.DRIFT and not any(f.kind in _OF_LOST_DEPENDENCE for f in result.findings)
        findings = result.findings[:_MAX_FINDINGS]
        return render(
            "report.html",
            **vars(replace(self, pictures=pictures)),
            decided_by=decided_by(result),
            dependence_test=DEPENDENCE_TESTS.get(result.test),
            has_suspects=has_suspects,
            findings=findings,
            conditions=[where_clause(each) if has_suspects else None for each in findings],
            plots={e.finding: plot_of(e, pictures.sides, marks_excess=has_suspects) for e in pictures.pictures},
            columns=summaries(result, times.parse_zone(self.zone or "UTC")),
            sampled_rows=SAMPLED_ROWS,
            timeline=TimeAxis(self.history, self.batch_time) if len(self.history) > 1 else None,
            kernels=_grouped(result.kernels),
            **surroundings,
        )


def _grouped(kernels: Sequence[KernelChoice]) -> dict[str, list[KernelChoice]]:
    families: dict[str, list[KernelChoice]] = {}
    for kernel in kernels:
        families.setdefault(kernel.family, []).append(kernel)
    return families
