"""A verdict as users get it: with its witness, its example rows and its report."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kmedrift.sources import read_table
from kmedrift.verdicts import Verdict


@dataclass(frozen=True, kw_only=True)
class Result(Verdict):
    """The verdict on one batch, with its evidence. Each method imports what it needs, since DAG files load this."""

    @classmethod
    def of(cls, verdict: Verdict) -> Result:
        return cls(**vars(verdict))

    def witness(self, rows: Any) -> Any:
        """A Series that scores any rows, from -1 (only the reference has such rows) to 1 (only the batch has).

        It follows the views behind the findings, and is zero without any.
        """
        from kmedrift.explain.scoring import explanation_of, witness_scores

        explanation = explanation_of(self)
        return witness_scores(explanation, read_table(rows, like=explanation and explanation.like))

    def herd(self, count: int = 5, rows: Any = None) -> list[Any]:
        """The keys of up to `count` rows of the batch, or of `rows`, that stand for the drift.

        A key is the value of `unique_key`, or else the frame's index label.
        """
        from kmedrift.explain.scoring import check_count, explanation_of, herded_keys

        check_count(count)
        if (explanation := explanation_of(self)) is None:
            return []
        return herded_keys(explanation, count, None if rows is None else read_table(rows, like=explanation.like))

    def to_html(self, path: str | Path | None = None) -> str:
        """The report, as one page that needs no network. With a `path`, it is also saved there."""
        from kmedrift.report.files import save
        from kmedrift.report.pages import Report

        page = Report.of(self).html()
        if path is not None:
            save(page, path)
        return page

    def _repr_html_(self) -> str:
        from kmedrift.report.pages import Report

        return Report.of(self).html(inline=True)
