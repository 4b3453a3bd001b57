"""What a test of a batch returns: the one record that the store, the alerts and every adapter share."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from kmedrift.version import __version__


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
    findings: tuple[Finding, ...] = ()
    kernels: tuple[KernelChoice, ...] = field(default=(), repr=False)
    reference_rows: int | None = None
    batch_rows: int | None = None
    reference_rows_used: int | None = None
    batch_rows_used: int | None = None
    left_out: Mapping[str, str] = field(default_factory=dict)  # column: why its values were not tested
    n_resamples: int | None = None
    seed: int | None = None
    version: str = __version__

    @property
    def passes(self) -> bool:
        """Whether a gate lets the batch through: it is `ok`, or its monitor is still learning what is usual."""
        return self.status == Status.OK or (self.status == Status.INCONCLUSIVE and self.rule == Rule.WARMING_UP)

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON: no NaN, tuples or enumerations."""
        return json.loads(json.dumps(asdict(self), allow_nan=False))

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Result:
        """The inverse of `to_dict`."""
        interval = fields["effect_interval"]
        typed = {
            "status": Status(fields["status"]),
            "rule": Rule(fields["rule"]),
            "effect_interval": tuple(interval) if interval else None,
            "findings": tuple(Finding(**{**each, "columns": tuple(each["columns"])}) for each in fields["findings"]),
            "kernels": tuple(KernelChoice(**{**each, "columns": tuple(each["columns"])}) for each in fields["kernels"]),
        }
        return cls(**{**fields, **typed})
