"""What a test of a batch returns: the one record that the store, the alerts and every adapter share."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

from kmedrift.version import __version__

EMBEDDING = "embedding"  # the name of a stored result's artifact that holds its batch's feature means, and no row


class Status(StrEnum):
    OK = "ok"
    DRIFT = "drift"
    INCONCLUSIVE = "inconclusive"
    ERROR = "error"  # only in a monitor's record of a run that raised; `compare` raises instead


class Rule(StrEnum):
    """How the verdict was reached."""

    PLAIN = "plain"  # drift when the row-level test rejects
    USUAL = "usual"  # ... and the change is beyond what the reference's own periods show
    WARMING_UP = "warming_up"  # too few periods to know what is usual


@dataclass(frozen=True)
class KernelChoice:
    """A kernel that took part in a test. `spec` is its JSON form, when it is one of `kmedrift.kernels`."""

    family: str
    columns: tuple[str, ...]
    bandwidth: float | None
    chosen_by: str
    spec: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Finding:
    """One thing that changed. `pvalue` is adjusted for all that was tested; faults that need no test have none."""

    columns: tuple[str, ...]
    kind: str
    pvalue: float | None
    effect_size: float | None
    description: str
    segment: str | None = None


@dataclass(frozen=True)
class Location:
    """A point in the columns' own units, and each side's mean similarity to it: about its share of rows near there."""

    values: Mapping[str, Any]
    reference: float
    batch: float
    pvalue: float  # adjusted for the other locations


@dataclass(frozen=True, kw_only=True)
class Result:
    """The verdict on one batch, with its evidence."""

    status: Status
    reason: str
    test: str = "mmd"  # or "hsic"
    rule: Rule = Rule.PLAIN
    statistic: float | None = None
    pvalue: float | None = None
    alpha: float
    effect_size: float | None = None
    effect_interval: tuple[float, float] | None = None
    periods: int | None = None  # of the reference, that the batch was judged by
    unusualness: float | None = None  # of the most unusual view; the usual ends at 1
    usual_effect: tuple[float, float] | None = None  # the range of those periods' own effect sizes
    findings: tuple[Finding, ...] = ()
    kernels: tuple[KernelChoice, ...] = field(default=(), repr=False)
    reference_rows: int | None = None
    batch_rows: int | None = None
    reference_rows_used: int | None = None
    batch_rows_used: int | None = None
    sampled: Mapping[str, float] = field(default_factory=dict)  # "batch" or "reference": the share a database sent
    left_out: Mapping[str, str] = field(default_factory=dict)  # column: why its values were not tested
    n_resamples: int | None = None
    seed: int | None = None
    version: str = __version__
    # A bounded sample of the findings' columns, behind `witness`, `herd` and the report. It is never serialised.
    explanation: Any = field(default=None, repr=False, compare=False)

    @property
    def passes(self) -> bool:
        """Whether a gate lets the batch through: it is `ok`, or its monitor is still learning what is usual."""
        return self.status == Status.OK or (self.status == Status.INCONCLUSIVE and self.rule == Rule.WARMING_UP)

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON: no NaN, tuples or enumerations."""
        fields = asdict(replace(self, explanation=None))
        del fields["explanation"]
        return json.loads(json.dumps(fields, allow_nan=False))

    def witness(self, rows: Any) -> Any:
        """A Series that scores any rows, from -1 (only the reference has such rows) to 1 (only the batch has).

        It follows the views behind the findings, and is zero without any.
        """
        from kmedrift.explaining import witness_of_result

        return witness_of_result(self, rows)

    def herd(self, count: int = 5, rows: Any = None) -> list[Any]:
        """The keys of up to `count` rows of the batch, or of `rows`, that stand for the drift.

        A key is the value of `unique_key`, or else the frame's index label.
        """
        from kmedrift.explaining import herd_of_result

        return herd_of_result(self, count, rows)

    def to_html(self, path: str | Path | None = None) -> str:
        """The report, as one page that needs no network. With a `path`, it is also saved there."""
        from kmedrift.report.pages import Report, save

        page = Report.of(self).html()
        if path is not None:
            save(page, path)
        return page

    def _repr_html_(self) -> str:
        from kmedrift.report.pages import Report

        return Report.of(self).html(inline=True)

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Result:
        """The inverse of `to_dict`."""
        interval, usual = fields["effect_interval"], fields["usual_effect"]
        typed = {
            "status": Status(fields["status"]),
            "rule": Rule(fields["rule"]),
            "effect_interval": tuple(interval) if interval else None,
            "usual_effect": tuple(usual) if usual else None,
            "findings": tuple(Finding(**{**each, "columns": tuple(each["columns"])}) for each in fields["findings"]),
            "kernels": tuple(KernelChoice(**{**each, "columns": tuple(each["columns"])}) for each in fields["kernels"]),
        }
        return cls(**{**fields, **typed})
