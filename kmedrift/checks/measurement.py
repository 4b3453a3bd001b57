"""What a test gives the pipeline: figures, and a way to put them into words. It decides nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kmedrift.checks.limits import Variation
from kmedrift.explain.sample import Explanation
from kmedrift.verdicts import Finding, KernelChoice, Verdict


class Untestable(Exception):
    """Raised by `measure`, with the reason, for a batch that it can say nothing about but for any `faults`."""

    def __init__(self, reason: str, left_out: Mapping[str, str] | None = None, faults: Sequence[Finding] = ()) -> None:
        super().__init__(reason)
        self.left_out, self.faults = left_out, faults


class Signal(NamedTuple):
    """One thing that may have drifted: the table, a pair of columns, a view. Its p-value is adjusted for the others."""

    pvalue: float
    size: float
    max_size: float | None = None  # up to which a significant one is tolerated
    min_size: float | None = None  # of one that has to be there, as a required dependence has


@dataclass(frozen=True, eq=False, kw_only=True)
class Measurement:
    """The first fields go into the verdict as they are."""

    statistic: float
    pvalue: float
    effect_size: float
    effect_interval: tuple[float, float] | None = None
    kernels: tuple[KernelChoice, ...]
    rows_used: tuple[int | None, int]
    left_out: Mapping[str, str] | None = None  # if not what alignment left out
    covered: Mapping[str, int] = field(default_factory=dict)

    signals: Sequence[Signal]
    # From the positions of the signals that drifted. It is called only on drift, since words cost time.
    findings: Callable[[Sequence[int]], Iterable[Finding]]
    faults: Sequence[Finding] = ()  # that the test came across, and that need no p-value

    # Under the usual rule. Where each period costs a test, each of these has one more period than the one before.
    variations: Iterable[Variation] = ()

    what: str = "drift"  # as in "No {what} found {where}"
    where: str
    note: str = ""  # a sentence that ends the reason
    explanation: Callable[[Verdict], Explanation | None] | None = None  # if not from the aligned tables
