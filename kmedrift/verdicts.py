"""What a test of a batch returns: the one record that the store, the alerts and every adapter share."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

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
    CLOCK_CHANGE = "clock_change"  # the clocks skip the batch's period, so it has no rows
    OCCASION = "occasion"  # a holiday or a mute leaves too few rows to test


@dataclass(frozen=True)
class KernelChoice:
    """A kernel that took part in a test. `spec` is its JSON form, when it is one of `kmedrift.kernels`."""

    family: str
    columns: tuple[str, ...]
    bandwidth: float | None
    chosen_by: str
    spec: Mapping[str, Any] | None = None


class FindingKind(StrEnum):
    """docs/compare.md gives an example of each."""

    SCHEMA = "schema"
    ROLE = "role"
    ROW_COUNT = "row count"
    REPEATED_KEYS = "repeated keys"
    REPEATED_BATCH = "repeated batch"
    NULLS = "nulls"
    NEW_LEVEL = "new level"
    LOST_LEVEL = "lost level"
    LEVELS = "levels"
    SHIFT = "shift"
    SPREAD = "spread"
    VALUE = "value"
    TAIL = "tail"
    SHAPE = "shape"
    FORM = "form"
    WORDS = "words"
    DUPLICATES = "duplicates"
    RELATION = "relation"
    DEPENDENCE = "dependence"
    CLUSTER = "cluster"
    JOINT = "joint"
    CONDITIONAL = "conditional"
    MISFIT = "misfit"
    INDEPENDENCE = "independence"
    MISALIGNED = "misaligned"
    STALE = "stale"
    KEYS = "keys"
    CHANGES = "changes"
    METRIC = "metric"
    MORE = "more"  # stands for the findings beyond the limit


_CHECKED_DIRECTLY = {
    FindingKind.SCHEMA: "the table's columns",
    FindingKind.ROLE: "the table's columns",
    FindingKind.REPEATED_KEYS: "the keys",
    FindingKind.REPEATED_BATCH: "the batch against earlier ones",
    FindingKind.METRIC: "a metric",
}


class Measure(StrEnum):
    """What a finding's `before` and `after` are of."""

    SHARE = "share"  # of all rows, or of all rows in the finding's segment, null or not
    MEDIAN = "median"
    MEAN = "mean"
    SPREAD = "spread"  # the width of the middle 80% of values
    DEPENDENCE = "dependence"
    COUNT = "count"
    OFFSET = "offset"  # the median of a column less what the finding's other columns imply
    DISTANCE = "distance"


@dataclass(frozen=True)
class Condition:
    """The rows whose `column` is null, `equals` a value, or has `low` <= value < `high`. An end may be open."""

    column: str
    aspect: str | None = None  # something that is measured of each cell, such as its length, in place of its value
    is_null: bool = False
    equals: str | float | None = None
    low: float | None = None
    high: float | None = None
    unit: str | None = None  # as in `wording.amounts`


@dataclass(frozen=True)
class Figures:
    """What a finding says, as data. Its sentence and its plot are made from these."""

    measure: Measure
    before: float | None = None
    after: float | None = None
    factor: float | None = None  # by which values were multiplied
    rows: Condition | None = None  # those that a share counts, where a plain condition picks them
    and_rows: tuple[Condition, ...] = ()  # further conditions that those rows meet
    what: str | None = None  # what is counted or measured, in words, where the other fields do not say it
    aspect: str | None = None  # of the first column, if a median, mean or spread is not of its values
    unit: str | None = None  # of `before` and `after`, as in `wording.amounts`
    ends: tuple[float, ...] = ()  # of a spread: low and high before, then low and high after
    twin_of: str | None = None  # the known label that a level is another spelling of
    also: tuple[Figures, ...] = ()  # more of the same change, such as the level that a new one replaced

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return () if self.rows is None else (self.rows, *self.and_rows)

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Figures:
        typed = {
            "measure": Measure(fields["measure"]),
            "rows": fields["rows"] and Condition(**fields["rows"]),
            "and_rows": tuple(Condition(**each) for each in fields.get("and_rows", ())),
            "ends": tuple(fields.get("ends", ())),
            "also": tuple(map(cls.from_dict, fields.get("also", ()))),
        }
        return cls(**{**fields, **typed})


@dataclass(frozen=True)
class Finding:
    """One thing that changed. `pvalue` is adjusted for all that was tested; faults that need no test have none."""

    columns: tuple[str, ...]
    kind: FindingKind
    pvalue: float | None
    effect_size: float | None
    description: str
    segment: str | None = None  # `within`, in words
    within: tuple[Condition, ...] = ()
    figures: Figures | None = None
    unusualness: float | None = None  # under the usual rule, where the usual ends at 1
    is_breach: bool = False  # rows of a kind that the column hardly ever held, and not familiar ones in new proportions
    is_damage: bool = False  # information is lost or a unit has changed, so only a person may accept it as normal
    is_slow: bool = False  # the last few batches were much the same, and those that began the present normal were not

    @property
    def changed_columns(self) -> tuple[str, ...]:
        """The other columns of a relation only predict the one that changed."""
        return self.columns[:1] if self.kind is FindingKind.RELATION else self.columns

    @property
    def direct_check(self) -> str | None:
        """What was checked, for a fault that needs neither a test nor a limit."""
        return None if self.kind is FindingKind.METRIC and self.unusualness else _CHECKED_DIRECTLY.get(self.kind)

    def to_dict(self) -> dict[str, Any]:
        return json.loads(json.dumps(asdict(self), allow_nan=False))

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Finding:
        figures = fields.get("figures")
        typed = {
            "columns": tuple(fields["columns"]),
            "kind": FindingKind(fields["kind"]),
            "within": tuple(Condition(**each) for each in fields.get("within", ())),
            "figures": figures and Figures.from_dict(figures),
        }
        return cls(**{**fields, **typed})


@dataclass(frozen=True)
class Metric:
    """One of a batch's figures for a chart, with the ends of the usual once they are known."""

    column: str | None  # None for the batch as a whole
    name: str
    value: float
    usual_low: float | None = None
    usual_high: float | None = None


@dataclass(frozen=True)
class Location:
    """A point in the columns' own units, and each side's mean similarity to it: about its share of rows near there."""

    values: Mapping[str, Any]
    reference: float
    batch: float
    pvalue: float  # adjusted for the other locations


@dataclass(frozen=True)
class Provenance:
    """What a comparison read, and when. A query's rows have no order, so a position among them means nothing."""

    reference: str
    batch: str
    tested_at: datetime
    has_row_order: bool = True


@dataclass(frozen=True, kw_only=True)
class Verdict:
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
    group: str | None = None  # the column, named or found, whose rows were permuted together
    covered: Mapping[str, int] = field(default_factory=dict)  # how many columns were tested by "value", "form", "nulls"
    n_resamples: int | None = None
    seed: int | None = None
    version: str = __version__
    metrics: tuple[Metric, ...] = field(default=(), repr=False, compare=False)  # a monitor's; not in `to_dict`
    overview: tuple[Any, ...] = field(default=(), repr=False, compare=False)  # of each column, for the report
    provenance: Provenance | None = field(default=None, repr=False, compare=False)
    # A bounded sample of the findings' columns, behind `witness`, `herd` and the report. It is never serialised.
    explanation: Any = field(default=None, repr=False, compare=False)

    @property
    def passes(self) -> bool:
        """Whether a gate lets the batch through: it is `ok`, its monitor is warming up, or no rows were due."""
        is_excused = self.rule in (Rule.WARMING_UP, Rule.CLOCK_CHANGE, Rule.OCCASION)
        return self.status == Status.OK or (self.status == Status.INCONCLUSIVE and is_excused)

    @property
    def has_usual_ranges(self) -> bool:
        return any(each.column is not None and each.usual_low is not None for each in self.metrics)

    @property
    def coverage(self) -> str | None:
        """For example "9 columns: 6 by value, 3 by form"."""
        from kmedrift import wording  # it loads NumPy, which a DAG file must not

        total = wording.counted(sum(self.covered.values()), "column")
        return f"{total}: {wording.ways(self.covered)}" if self.covered else None

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON: no NaN, tuples or enumerations."""
        fields = asdict(replace(self, explanation=None, metrics=(), overview=()))
        del fields["explanation"], fields["metrics"], fields["overview"], fields["provenance"]
        return json.loads(json.dumps(fields, allow_nan=False))

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        interval, usual = fields["effect_interval"], fields["usual_effect"]
        typed = {
            "status": Status(fields["status"]),
            "rule": Rule(fields["rule"]),
            "effect_interval": tuple(interval) if interval else None,
            "usual_effect": tuple(usual) if usual else None,
            "findings": tuple(map(Finding.from_dict, fields["findings"])),
            "kernels": tuple(KernelChoice(**{**each, "columns": tuple(each["columns"])}) for each in fields["kernels"]),
        }
        return cls(**{**fields, **typed})
