"""The test: at equal context, is a row's side correlated with any feature of its targets (Shah and Peters 2020)?

The side and the features are both regressed on the context, so the statistic's bias is the product of two errors.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from kmedrift import wording
from kmedrift.checks.conditional import coverage
from kmedrift.checks.conditional.describe import Teller
from kmedrift.checks.conditional.features import context_features
from kmedrift.checks.conditional.periods import variation_of
from kmedrift.checks.conditional.residuals import residuals_of
from kmedrift.checks.inputs import Inputs
from kmedrift.checks.measurement import Measurement, Signal
from kmedrift.checks.samples import Samples
from kmedrift.errors import ConfigurationError, InputError
from kmedrift.features.coordinates import encoded_together
from kmedrift.settings import Settings
from kmedrift.stats.blocks import units_worth_using
from kmedrift.stats.effect import Effect
from kmedrift.stats.fusion import Fused
from kmedrift.stats.multipliers import redrawn_sums, signs, sums_by
from kmedrift.stats.ridge import Ridge
from kmedrift.tables.columns import row_count
from kmedrift.tables.sampling import sample_rows
from kmedrift.verdicts import Finding, KernelChoice

MAX_TARGETS = 500
_ROWS, _CELLS = 100_000, 2_000_000  # of a side
_GROUP_BLOCKS = 512
_EXCESS_RIDGE, _CHANCES_RIDGE = 2.0, 10.0
_TARGET_KERNEL = "target: mean, spread and tails of residuals, levels and nulls, alone and times the context's kernel"


def measure(inputs: Inputs, given: Sequence[str], settings: Settings) -> Measurement:
    samples, left_out = inputs.valued(settings)
    targets = _targets(samples, given)
    rng = np.random.default_rng(settings.seed)
    samples = _sampled(samples, len(targets), rng)
    offered = row_count(samples.batch)
    beyond, cause = coverage.beyond_reference(samples.reference, samples.batch, given)
    note = coverage.checked_note(beyond.sum(), offered, cause)
    samples = samples.take(np.arange(row_count(samples.reference)), np.flatnonzero(~beyond))
    sides = samples.reference, samples.batch
    in_batch = np.repeat([False, True], [row_count(side) for side in sides])

    context, context_rows = encoded_together([{name: side[name] for name in given} for side in sides])
    features, kernels = context_features(context, context_rows, rng)
    ridge = Ridge.of(features)
    tested = np.ones(len(in_batch), bool)
    tested[in_batch] = ~coverage.between_reference(ridge, in_batch)
    if (~tested).sum() > beyond.sum():
        cause = f"values of {wording.listed(given)} that are far from all its rows"
    note = coverage.checked_note(beyond.sum() + (~tested).sum(), offered, cause)

    variables, rows = encoded_together([{name: side[name] for name in targets} for side in sides])
    residuals = residuals_of(variables, rows, ridge)
    kernels.append(KernelChoice("residual features", tuple(targets), None, _TARGET_KERNEL))
    used = int((~in_batch).sum()), int(tested[in_batch].sum())
    where = f"in {wording.counted(len(targets), 'column')}, given {wording.listed(given)}"
    measurement = partial(
        Measurement, kernels=tuple(kernels), rows_used=used, left_out=left_out, where=where, note=note
    )
    if not (views := residuals.views):  # no target varies, so every relabeling ties
        return measurement(statistic=0.0, pvalue=1.0, effect_size=0.0, signals=(), findings=lambda _: ())
    residuals.features *= tested
    side = in_batch[None].astype("float32")
    # Shrinkage would leave some of the context in both regressions, and their product would pass for drift.
    excess = ridge.residuals(side, largest=_EXCESS_RIDGE)[0] * tested
    chances = in_batch - ridge.residuals(side, largest=_CHANCES_RIDGE)[0]
    sums = _resampled_sums(residuals.features, excess, chances, samples, settings.n_resamples, rng)
    noise = sums[:, 1:].std(axis=1)
    fused = Fused.of_scores(sums / (noise[:, None] + 1e-9), [v.span for v in views], [v.prior for v in views])

    information = float(np.square(excess).sum()) + 1e-9
    effects = [_effect(sums[view.span, 0] / information, noise[view.span] / information) for view in views]
    pvalues, teller = (
        fused.adjusted_pvalues(),
        Teller(variables, rows, context, context_rows, residuals, excess, in_batch & tested),
    )
    signals = [
        Signal(float(pvalue), each.size, settings.max_effect) for pvalue, each in zip(pvalues, effects, strict=True)
    ]
    suspects = np.flatnonzero(pvalues <= max(settings.alpha, fused.pvalue))
    effect = max((effects[at] for at in suspects), key=lambda each: each.squared)

    def findings(drifted: Sequence[int]) -> Iterator[Finding]:
        """One for each column. A column that changed by itself also moves its products with others."""
        blamed: set[str] = set()
        for at in sorted(drifted, key=lambda at: (views[at].aspect == "pair", -fused.observed[at])):
            if blamed.isdisjoint(names := [variables[index].name for index in views[at].targets]):
                blamed.update(names)
                yield teller.finding(views[at], signals[at])

    return measurement(
        statistic=fused.resampled.observed,
        pvalue=fused.pvalue,
        effect_size=effect.size,
        effect_interval=effect.interval(),
        signals=signals,
        findings=findings,
        variations=[variation_of(residuals, samples, tested)] if inputs.periods else (),
    )


def _targets(samples: Samples, given: Sequence[str]) -> list[str]:
    for name in given:
        if name not in samples.reference:
            raise ConfigurationError(
                f"the reference holds no values of {name!r} to serve as context: it is an identifier or a timestamp "
                "(add a column such as its hour, or set `roles`), or the reference was stored for another test"
            )
    targets = [name for name in samples.reference if name not in given]
    if not 0 < len(targets) <= MAX_TARGETS:
        raise InputError(
            f"a conditional test takes 1 to {MAX_TARGETS} columns beside its context, not {len(targets):,}"
        )
    return targets


def _sampled(samples: Samples, width: int, rng: np.random.Generator) -> Samples:
    """Periods need rows of their own, so with them the reference is used beyond what the batch's size would ask."""
    counts = row_count(samples.reference), row_count(samples.batch)
    most = min(_ROWS, _CELLS // width)
    wanted = units_worth_using(*counts) * (1 if samples.periods is None else 3), units_worth_using(*counts[::-1])
    groups = samples.groups or (None, None)
    sides = zip(counts, wanted, groups, strict=True)
    return samples.take(*(sample_rows(np.arange(count), min(size, most), own, rng) for count, size, own in sides))


def _resampled_sums(
    features: np.ndarray,
    excess: np.ndarray,
    chances: np.ndarray,
    samples: Samples,
    n_resamples: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Features by resamples, the observed first. Rows get their sides drawn again; groups get their signs flipped."""
    if samples.groups:
        groups = np.concatenate([samples.groups[0], samples.groups[1] + samples.units[0]])
        blocks = (rng.permutation(sum(samples.units)) % _GROUP_BLOCKS)[groups]
        count = int(blocks.max()) + 1
        return sums_by(features * excess, blocks, count) @ signs(count, n_resamples, rng)
    share = float(chances.mean())
    chances = np.clip(chances, 0.05 * share, 1 - 0.05 * (1 - share))
    return np.column_stack([features @ excess, redrawn_sums(features, chances, n_resamples, rng)])


def _effect(shifts: np.ndarray, errors: np.ndarray) -> Effect:
    """A shift of d standard deviations is the correlation d / √(d² + 4), which it would have between equal sides."""
    squared = float(np.square(shifts).sum() - np.square(errors).sum())
    error = float(np.sqrt(4 * np.square(shifts * errors).sum() + 2 * (errors**4).sum()))
    total = 4 + max(squared, 0)
    return Effect(squared / total, 4 * error / total**2)
