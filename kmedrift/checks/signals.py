"""What a measurement's signals amount to, against their bounds and against the usual."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kmedrift.checks import describe, limits
from kmedrift.checks.inputs import Inputs
from kmedrift.checks.measurement import Measurement, Signal
from kmedrift.settings import Settings
from kmedrift.verdicts import Rule, Status, Verdict


def judged(verdict: Verdict, measured: Measurement, inputs: Inputs, settings: Settings) -> Verdict:
    """A signal has drifted if it is too weak, or else if it is too strong and, under the usual rule, unusual."""
    weak, strong, unproven = _bounds(measured.signals, settings.alpha)
    drifted = weak | strong
    if inputs.periods:
        verdict = replace(verdict, rule=Rule.USUAL, periods=inputs.periods)
        verdict, ratios = _usual_variation(verdict, measured, strong, settings.limit_scale)
        if ratios is not None:
            drifted = weak | (strong & (ratios > 1))
        elif strong.any():
            return replace(verdict, reason="Too few of the reference's periods have the rows that this test needs.")
    findings = tuple(measured.findings(np.flatnonzero(drifted).tolist())) if drifted.any() else ()
    if findings:
        return replace(verdict, status=Status.DRIFT, findings=findings)
    if unproven.any():
        return replace(verdict, reason=describe.unproven(measured))
    is_tolerated = drifted.any() and bool(settings.tolerances or settings.max_effect is not None)
    if is_tolerated:
        reason = describe.within_tolerances(measured.where)
    elif strong.any():
        reason = describe.within_usual(measured.where, verdict.periods or 0)
    else:
        reason = describe.within_bounds(measured, settings.alpha)
    return replace(verdict, status=Status.OK, reason=reason)


def _bounds(signals: Sequence[Signal], alpha: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which signals are too weak, which too strong, and which are required but cannot be told from chance.

    Too weak: size < min_size or, where that is 0, p > alpha. Too strong: p <= alpha and size > max_size, if any.
    """
    pvalues, sizes, highs, lows = np.array(signals, float).reshape(-1, 4).T  # no bound is NaN
    significant = pvalues <= alpha
    weak = (sizes < lows) | ((lows == 0) & ~significant)
    return weak, significant & ~(sizes <= highs), (lows > 0) & ~significant & ~weak


def _usual_variation(
    verdict: Verdict, measured: Measurement, strong: np.ndarray, scale: float
) -> tuple[Verdict, np.ndarray | None]:
    """Also gives each signal's unusualness. It stops once all are usual, as more periods could only raise a limit."""
    ratios = None
    for variation in measured.variations:
        ratios = limits.unusualness(variation) / scale
        verdict = replace(verdict, periods=variation.periods.shape[1], usual_effect=variation.effect_range)
        if not (ratios[strong] > 1).any():
            break
    if ratios is None:
        return verdict, None
    return replace(verdict, unusualness=float((ratios[strong] if strong.any() else ratios).max())), ratios
