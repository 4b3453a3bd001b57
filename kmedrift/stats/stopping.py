"""Ending a permutation test after a first look, when that is plainly chance (after Besag and Clifford, 1991)."""

from __future__ import annotations

from collections.abc import Callable

from kmedrift.stats.fusion import Fused

FIRST_LOOK = 99  # resamples
_CUSTOMARY_LEVEL = 0.05  # against which people read a p-value, whatever `alpha` is


def stopping_early(test: Callable[[int], Fused], n_resamples: int, alpha: float | None) -> Fused:
    """`test` with `FIRST_LOOK` resamples if its p-value is then above a bar, and otherwise with `n_resamples`.

    P(p <= a) <= a still holds for every a. Up to the bar, p <= a needs the whole test to give it; beyond the bar, it
    needs the first look to. The bar is over 6 standard errors above `alpha`, so that no power is lost.
    """
    if alpha is not None and n_resamples > 2 * (FIRST_LOOK + 1):
        first = test(FIRST_LOOK)
        if first.pvalue > 0.075 + 2.5 * max(alpha, _CUSTOMARY_LEVEL):
            return first
    return test(n_resamples)
