"""The verdict of a test that gives one number for the whole table.

Real batches are never samples of one distribution, so such a test rejects every day. Where the reference has periods,
each of them is therefore tested against the others in the same way, and drift is an effect well beyond theirs.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kmedrift import wording
from kmedrift.checks.pipeline import FEWEST_ROWS, drift_reason
from kmedrift.checks.samples import Samples
from kmedrift.errors import KmedriftError
from kmedrift.settings import FEWEST_PERIODS, Settings
from kmedrift.stats.effect import Effect
from kmedrift.tables.alignment import ONLY_NULLS, Aligned
from kmedrift.verdicts import Finding, FindingKind, KernelChoice, Rule, Status, Verdict

_MOST_PERIODS = 28  # the latest; each costs a test
_ONE_BAD_PERIOD_FROM = 14
_MARGIN, _WIDENING = 1.5, 4.0  # the limit is the usual effect times the first plus the second over the periods
_FEW_RESAMPLES = 19  # of a period's test, only the effect is wanted


class Untestable(Exception):
    """Raised by `measure`, with the reason, for a batch that it can say nothing about."""


@dataclass(frozen=True, eq=False)
class Measurement:
    """`findings` are read only on drift, so a generator puts off their cost. `note` is added to the reason."""

    statistic: float
    pvalue: float
    effect: Effect
    kernels: tuple[KernelChoice, ...]
    findings: Iterable[Finding] = ()
    rows_used: tuple[int, int] | None = None
    note: str = ""
    unusualness: float | None = None  # from a test that judges by `Samples.periods` itself


@dataclass(frozen=True)
class Method:
    """`measure` gets the columns whose values are tested, in the order of `columns` or else of the reference."""

    name: str
    measure: Callable[[Samples, Settings], Measurement]
    fewest_rows: int = FEWEST_ROWS  # of a side, or its groups

    def judged(
        self, result: Verdict, tables: Samples, settings: Settings, aligned: Aligned, order: Iterable[str]
    ) -> Verdict:
        tables = tested_columns(tables, aligned, order)
        result = replace(result, left_out=untested_columns(result.left_out), reason="No column could be tested.")
        try:
            return self._measured(result, tables, settings) if tables.batch else result
        except Untestable as why:
            return replace(result, reason=str(why))
        except KmedriftError:
            if aligned.schema_findings:  # it may need the column that changed, and that change is the verdict
                return result
            raise

    def _measured(self, result: Verdict, tables: Samples, settings: Settings) -> Verdict:
        units = tables.units
        if min(units) < self.fewest_rows:
            reason = f"The {self.name} test needs {self.fewest_rows} {'groups' if tables.groups else 'rows'} a side"
            return replace(result, reason=f"{reason}: the batch has {units[1]:,} and the reference {units[0]:,}.")
        measured = self.measure(tables, settings)
        rows = measured.rows_used or [len(next(iter(side.values()))) for side in (tables.reference, tables.batch)]
        result = replace(
            result,
            statistic=measured.statistic,
            pvalue=measured.pvalue,
            effect_size=measured.effect.size,
            effect_interval=measured.effect.interval(),
            kernels=measured.kernels,
            reference_rows_used=rows[0],
            batch_rows_used=rows[1],
            n_resamples=settings.n_resamples,
            rule=Rule.PLAIN if tables.periods is None else Rule.USUAL,
        )
        result = self._decided(result, measured, tables, settings)
        return replace(result, reason=f"{result.reason} {measured.note}".strip())

    def _decided(self, result: Verdict, measured: Measurement, tables: Samples, settings: Settings) -> Verdict:
        size, found = measured.effect.size, f"The difference that the {self.name} test finds"
        if measured.pvalue > settings.alpha:
            reason = f"No drift found by the {self.name} test (p = {measured.pvalue:.2g})."
            return replace(result, status=Status.OK, reason=reason)
        if settings.max_effect is not None and size <= settings.max_effect:
            return replace(result, status=Status.OK, reason=f"{found} is within max_effect.")
        if tables.periods is not None:
            result = replace(result, periods=int(tables.periods.max()) + 1, unusualness=measured.unusualness)
            if measured.unusualness is None:
                result = self._against_periods(result, size, tables, settings)
            if result.unusualness is None:
                reason = f"Too few of the reference's periods have the rows that the {self.name} test needs."
                return replace(result, reason=reason)
            if result.unusualness <= 1:
                reason = f"{found} is no more than is usual among the reference's periods."
                return replace(result, status=Status.OK, reason=reason)
        findings = tuple(measured.findings) or (self._whole_table(measured, tables),)
        return replace(result, status=Status.DRIFT, findings=findings, reason=drift_reason(findings))

    def _against_periods(self, result: Verdict, size: float, tables: Samples, settings: Settings) -> Verdict:
        """Stops once the batch is known to be usual, since more periods could only raise the limit."""
        assert tables.periods is not None
        splits = (_period_and_others(tables, period) for period in range(int(tables.periods.max()), -1, -1))
        sizes: list[float] = []
        quick = replace(settings, n_resamples=_FEW_RESAMPLES, alpha=1 / (_FEW_RESAMPLES + 1))
        for split in (each for each in splits if min(each.units) >= self.fewest_rows):
            effect = self.measure(split, replace(quick, seed=settings.seed + len(sizes))).effect
            sizes.append(effect.size)
            if len(sizes) < FEWEST_PERIODS:
                continue
            unusualness = beyond_usual(size, sizes, int(tables.periods.max()) + 1)
            usual = min(sizes), max(sizes)
            result = replace(result, periods=len(sizes), unusualness=unusualness, usual_effect=usual)
            if unusualness <= 1 or len(sizes) == _MOST_PERIODS:
                break
        return result

    def _whole_table(self, measured: Measurement, tables: Samples) -> Finding:
        names = tuple(dict.fromkeys(name for each in measured.kernels for name in each.columns if name in tables.batch))
        text = f"{wording.listed(list(names or tables.batch))}: the {self.name} test tells the batch from the reference"
        return Finding(names, FindingKind.JOINT, measured.pvalue, measured.effect.size, text)


def tested_columns(tables: Samples, aligned: Aligned, order: Iterable[str]) -> Samples:
    """Without the columns of which the default test looks only at the nulls."""
    names = [name for name in order if name in aligned.reference and name not in aligned.left_out]
    reference, batch = ({name: side[name] for name in names} for side in (tables.reference, tables.batch))
    return replace(tables, reference=reference, batch=batch)


def untested_columns(left_out: Mapping[str, str]) -> dict[str, str]:
    return {name: why.removesuffix(ONLY_NULLS) for name, why in left_out.items()}


def _period_and_others(tables: Samples, period: int) -> Samples:
    """The reference's other periods as a reference, and this one as a batch."""
    both = Samples(tables.reference, tables.reference, tables.groups and (tables.groups[0], tables.groups[0]))
    return both.take(np.flatnonzero(tables.periods != period), np.flatnonzero(tables.periods == period))


def beyond_usual(size: float, sizes: Sequence[float], periods: int, ceiling: float = math.sqrt(2)) -> float:
    """An effect size over the limit that those of the `periods` set. No effect size exceeds the `ceiling`."""

    def separation(size: float) -> float:
        """Near the ceiling a multiple of the usual effect could be out of reach. This has no end."""
        return size / math.sqrt(max(ceiling**2 - size**2, 1e-6))

    usual = sorted(sizes)[-2 if periods >= _ONE_BAD_PERIOD_FROM else -1]
    return separation(size) / max((_MARGIN + _WIDENING / min(periods, _MOST_PERIODS)) * separation(usual), 1e-3)
