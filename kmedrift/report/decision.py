"""A verdict and the figure that decided it, in plain words. Its other figures may seem to say the opposite."""

from __future__ import annotations

from kmedrift import wording
from kmedrift.verdicts import FindingKind, Rule, Status, Verdict

DEPENDENCE_TESTS = {
    "hsic": "independence test",
    "dependence": "dependence against the reference's",
    "paired": "rows paired by key",
    "time": "rows against time",
}
_LIMIT = "the limit of what is usual for this table"
_EXCUSES = {Rule.WARMING_UP: "warming up", Rule.CLOCK_CHANGE: "none due", Rule.OCCASION: "excused"}


def verdict_name(status: str, rule: str) -> str:
    """A batch that passes untested is inconclusive, but that word reads as a failure."""
    return _EXCUSES.get(Rule(rule), str(status)) if status == Status.INCONCLUSIVE else str(status)


def decided_by(result: Verdict) -> str | None:
    """None if nothing was decided."""
    if result.status not in (Status.OK, Status.DRIFT):
        return None
    drifted = result.status == Status.DRIFT
    if drifted and (checked := next(filter(None, (each.direct_check for each in result.findings)), None)):
        return f"A direct check of {checked} decided this, whatever the test of the values says."
    if result.rule == Rule.USUAL and result.unusualness is not None and (result.unusualness > 1) == drifted:
        if drifted:
            size = wording.amounts([result.unusualness, 1], digits=2)[0]
            return f"The most unusual change is {size} times {_LIMIT}."
        return f"The largest change reaches {min(result.unusualness, 0.99):.0%} of {_LIMIT}."
    if drifted and any(each.kind is FindingKind.ROW_COUNT for each in result.findings[:1]):
        return "The row count decided this, whatever the test of the values says."
    if result.pvalue is None or result.rule == Rule.WARMING_UP:
        return None
    return _by_chance(result, result.pvalue, drifted)


def _by_chance(result: Verdict, pvalue: float, drifted: bool) -> str | None:
    is_dependence = result.test in DEPENDENCE_TESTS
    if (
        is_dependence
        and result.effect_size is not None
        and (result.reference_rows_used is None or result.test == "paired")
    ):
        chance = "more" if pvalue <= result.alpha else "no more"
        size = max(result.effect_size, 0)
        return f"The dependence is {size:.2g} on a scale from 0 to 1, {chance} than chance would give."
    if pvalue > result.alpha and drifted:
        return None  # something else decided, which the findings say
    if pvalue <= result.alpha and not drifted:
        return "The difference is more than chance would give, but within the bounds that apply to this table."
    odds = f"1 of {1 / pvalue:,.0f}" if 0 < pvalue < 0.1 else f"{100 * pvalue:.0f} of 100"
    return (
        f"Chance alone gives a difference this large in {'at most' if drifted else 'about'} {odds} comparisons "
        f"(p = {pvalue:.2g}). Drift is anything rarer than {100 * result.alpha:g} in 100."
    )
