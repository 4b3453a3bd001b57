"""The measurement of a test that gives one number for the whole table.

Real batches are never samples of one distribution, so such a test rejects every day. Where the reference has periods,
each of them is therefore tested against the others in the same way, training included.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from kmedrift import wording
from kmedrift.checks.inputs import Inputs
from kmedrift.checks.limits import Variation
from kmedrift.checks.measurement import Measurement, Signal
from kmedrift.checks.samples import Samples
from kmedrift.settings import FEWEST_PERIODS, Settings
from kmedrift.stats.effect import Effect
from kmedrift.stats.mmd import Estimate
from kmedrift.verdicts import Finding, FindingKind, KernelChoice

if TYPE_CHECKING:
    from kmedrift.checks.learned.options import KernelKind

_MAX_PERIODS = 28  # the latest; each costs a test
_FEW_RESAMPLES = 19  # of a period's test, only the effect is wanted


@dataclass(frozen=True, eq=False)
class Estimated:
    """`findings` are read only on drift, so a generator puts off their cost."""

    estimate: Estimate
    effect: Effect
    kernels: tuple[KernelChoice, ...]
    rows_used: tuple[int, int]
    findings: Iterable[Finding] = ()


def measure(test: KernelKind, inputs: Inputs, settings: Settings) -> Measurement:
    samples, left_out = inputs.valued(settings)
    found = test.estimate(samples, settings)
    pvalue, size = found.estimate.pvalue, found.effect.size

    def findings(_: Sequence[int]) -> list[Finding]:
        names = tuple(dict.fromkeys(name for each in found.kernels for name in each.columns if name in samples.batch))
        text = (
            f"{wording.listed(names or list(samples.batch))}: the {test.kind} test tells the batch from the reference"
        )
        return list(found.findings) or [Finding(names, FindingKind.JOINT, pvalue, size, text)]

    is_open = pvalue <= settings.alpha and (settings.max_effect is None or size > settings.max_effect)
    return Measurement(
        statistic=found.estimate.statistic,
        pvalue=pvalue,
        effect_size=size,
        effect_interval=found.effect.interval(),
        kernels=found.kernels,
        rows_used=found.rows_used,
        left_out=left_out,
        signals=[Signal(pvalue, size, settings.max_effect)],
        findings=findings,
        variations=_variations(test, size, samples, settings) if is_open else (),
        what="difference",
        where=f"in {wording.counted(len(samples.batch), 'column')} under the {test.kind} test",
    )


def _variations(test: KernelKind, size: float, samples: Samples, settings: Settings) -> Iterator[Variation]:
    assert samples.periods is not None
    count, sizes = int(samples.periods.max()) + 1, []
    both = Samples(samples.reference, samples.reference, samples.groups and (samples.groups[0], samples.groups[0]))
    is_own = (samples.periods == period for period in reversed(range(count)))
    splits = (both.take(np.flatnonzero(~own), np.flatnonzero(own)) for own in is_own)
    quick = replace(settings, n_resamples=_FEW_RESAMPLES, alpha=1 / (_FEW_RESAMPLES + 1))
    for done, split in enumerate(islice((each for each in splits if min(each.units) >= test.min_rows), _MAX_PERIODS)):
        sizes.append(test.estimate(split, replace(quick, seed=settings.seed + done)).effect.size)
        if len(sizes) >= FEWEST_PERIODS:
            yield Variation.of_effects(size, sizes, math.sqrt(2), min(count, _MAX_PERIODS))
