"""The series of a column of numbers, and of any other ordered facet."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from kmedrift.checks.usual.forecasts import forecast
from kmedrift.checks.usual.panel import Cell, Panel
from kmedrift.checks.usual.rule import median, record
from kmedrift.checks.usual.series import EITHER, FALLS, RISES, Account, Cause, Series, Shares, Swings, always
from kmedrift.reference.profiles.cells import Facet
from kmedrift.reference.profiles.figures import QUANTILES
from kmedrift.rounding import rounded
from kmedrift.verdicts import Condition, Figures, FindingKind, Measure

RESCALED = 3.0  # a factor that a change of unit gives, and a busy day does not
_OTHER_UNIT, _FAR_AT_MOST = 10.0, 30.0
_COMMON = 0.05  # of a column's values
_OFTEN_ZERO, _OF_INTERMITTENT = 0.15, 0.6  # of the periods; the least noise of such a figure's logarithm
_ROUNDING = 0.006  # of a figure with three digits

# From a column's record value and its typical largest one: the least value that is far beyond them.
Far = Callable[[float, float], float]


def series_of_numbers(panel: Panel, column: str, unit: str | None) -> Iterator[Series]:
    quantiles = {share: each for share, *each in panel.figures(column, Facet.QUANTILE)}
    if 0.5 not in quantiles:
        return
    middle, present = quantiles[0.5][0], panel.present(column)
    distinct = panel.figure(column, Facet.DISTINCT)[0][panel.sound(column)]
    if (
        np.count_nonzero(distinct > 1) <= len(distinct) // 10
        and len(np.unique(middle[panel.sound(column) & ~np.isnan(middle)])) > 1
    ):
        yield _once_a_period(panel, column, middle, unit)
        return

    shift = _shift(panel, column, middle, unit)
    for series in (*magnitude_series(panel, column, Facet.MAGNITUDE, unit), *_of_quantiles(panel, column, unit)):
        yield replace(series, tell=lambda at, tell=series.tell: shift or tell(at))  # type: ignore[misc]

    def rows_with(value: Cell) -> Condition | str:
        return f"one value, about {value}" if isinstance(value, str) else Condition(column, equals=value, unit=unit)

    values = Shares(panel, column, *panel.counts(column, Facet.VALUE), present, FindingKind.VALUE, rows_with, clarity=2)
    unlisted = np.append(panel.unlisted(column, Facet.VALUE)[:-1], 0)
    # Where no value is common, one that becomes so is more likely a default than a promotion.
    is_spread_out = panel.typical(values.counts.max(axis=0, initial=0) / present.clip(1), column) < _COMMON
    cause, width = (Cause.EITHER, 1.15) if is_spread_out else (Cause.BUSINESS, 1.0)
    yield from values.swings(least=0.015, unlisted=unlisted, side=RISES, cause=cause, width=width)

    named = {"zero": Condition(column, equals=0.0), "negative": Condition(column, high=0.0)}
    told = {"fractional": "values with a fraction", "all nines": "values such as 999", "infinite": "infinite values"}
    flaws = replace(values, rows_of=(named | told).get, clarity=1.5, damaging=RISES)
    cells, counts = panel.counts(column, Facet.FLAW)
    for flaw in replace(flaws, cells=cells, counts=counts).each():
        if flaw.cells[0] == "fractional":
            flaw = replace(flaw, kind=FindingKind.SHAPE, clarity=0.2, damaging=EITHER)
        elif spike := _spike_within(values, flaw):
            flaw = replace(flaw, rows_of=always(spike))
        is_fault = flaw.is_rare and flaw.kind is FindingKind.VALUE
        is_fault &= not (flaw.cells[0] == "negative" and _wanders(panel, column))
        yield from flaw.swings(cause=Cause.FAULT if is_fault else Cause.BUSINESS, may_ramp=is_fault)
        is_placeholder = flaw.cells[0] in ("all nines", "infinite", "zero")
        cause = Cause.FAULT if is_placeholder else Cause.BUSINESS
        yield from flaw.breaches(cause=cause, either_way=flaw.kind is FindingKind.SHAPE)


def magnitude_series(panel: Panel, column: str, facet: Facet, unit: str | None) -> Iterator[Series]:
    """The shares above each edge; those far beyond the bulk of the values; and those far beyond all of them."""
    ordered = Ordered(panel, column, facet, unit)
    if not ordered.is_known:
        return
    yield from ordered.tails().swings(shows_clumps=facet == Facet.MAGNITUDE)
    bulk = ordered.bulk()
    near, far = (
        ordered.outside(partial(_far_in_magnitude, factor), *bulk).each() for factor in (RESCALED, _OTHER_UNIT)
    )
    wanders = facet == Facet.MAGNITUDE and _wanders(panel, column)
    for (end, _), side, outlying, rescaled in zip(bulk, (FALLS, RISES), near, far, strict=True):
        if end:  # an end at zero gives no scale to be off by
            # Nor does a column that is mostly zero, and one whose level wanders may come near zero, as temperatures do.
            cause = Cause.BUSINESS if ordered.is_mostly_zero or (wanders and side * end < 0) else Cause.FAULT
            near_cause = Cause.EITHER if cause is Cause.FAULT else cause
            yield from replace(outlying, damaging=None).swings(cause=near_cause, side=RISES, may_ramp=True, width=1.15)
            yield from rescaled.swings(cause=cause, side=RISES)
            yield from rescaled.breaches(cause=cause)
    records = ordered.outside(partial(_far_in_magnitude, RESCALED), *ordered.extremes())
    yield from replace(records, damaging=None).breaches(cause=Cause.BUSINESS)


class Ordered:
    """A histogram for each period."""

    def __init__(self, panel: Panel, column: str, facet: Facet, unit: str | None = None) -> None:
        cells, self._counts = panel.counts(column, facet)
        self._panel, self._column, self._unit, self._edges = panel, column, unit, np.array(cells, float)
        self._aspect = None if facet == Facet.MAGNITUDE else facet.value
        self._rows = self._counts.sum(axis=0)
        self._past = self._counts[:, panel.familiar(column) & (self._rows > 0)]
        self._kind = FindingKind.FORM if facet == Facet.LENGTH else FindingKind.TAIL
        self.is_known = bool(self._past.size)
        self.is_mostly_zero = self._past[self._edges == 0].sum() > 0.8 * self._past.sum()

    def tails(self) -> Shares:
        """The rows below each edge, or from it on, whichever are fewer. A negative edge belongs to the bin below it."""
        cuts = np.where(self._edges[1:] > 0, self._edges[1:], np.minimum(self._edges[:-1], 0))
        cuts[self._edges[1:] == 0] = 0
        below = np.cumsum(self._counts, axis=0)[:-1]
        is_low = np.cumsum(self._past.sum(axis=1))[:-1] < self._past.sum() / 2
        cells = [(None, cut) if low else (cut, None) for cut, low in zip(cuts.tolist(), is_low, strict=True)]
        return self._shares(cells, np.where(is_low[:, None], below, self._rows - below))

    def bulk(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """The ends of the middle 98% of rows, each twice."""
        low, high = self._edges[
            np.searchsorted(np.cumsum(self._past.sum(axis=1)), np.multiply((0.01, 0.99), self._past.sum()))
        ]
        return (low, low), (high, high)

    def extremes(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """For the low end and the high end: the record of the periods, and what is typical of them."""
        low, high = (
            np.where(self._past > 0, side * self._edges[:, None], -np.inf).max(axis=0)[None] for side in (-1, 1)
        )
        return (-record(low)[0], -median(low)[0, 0]), (record(high)[0], median(high)[0, 0])

    def outside(self, far: Far, low: tuple[float, float], high: tuple[float, float]) -> Shares:
        """The rows far below the `low` end, and those far above the `high` one, by the nearest edge that has any."""
        picked = self._edges <= -far(-low[0], -low[1]), self._edges >= far(*high)
        above = self._edges[~picked[0]]
        cut = max(self._edges[picked[0]], default=0.0)
        cells = [
            (None, float(cut if cut < 0 else min(above[0], self._next_edge(cut)) if len(above) else cut)),
            (float(min(self._edges[picked[1]], default=0.0)), None),
        ]
        found = self._shares(cells, np.array([self._counts[each].sum(axis=0) for each in picked]))
        return replace(found, damaging=RISES, clarity=1.2)

    def _next_edge(self, edge: float) -> float:
        if self._kind is FindingKind.FORM:
            return edge + 1 if edge < 32 else np.inf
        return np.inf if not edge else edge * (1.5 if np.frexp(edge)[0] == 0.5 else 4 / 3)

    def _shares(self, cells: list[Cell], counts: np.ndarray) -> Shares:
        def rows_within(ends: Cell) -> Condition:
            # A negative edge belongs to the bin below it, and a condition's `high` to the rows above.
            low, high = (float(rounded(0.999 * each, 4)) if each and each < 0 else each for each in ends)
            return Condition(self._column, self._aspect, low=low, high=high, unit=self._unit)

        return Shares(self._panel, self._column, cells, counts, self._rows, self._kind, rows_within)


def _wanders(panel: Panel, column: str) -> bool:
    """Whether the periods' medians range over half their size, and over the width of a period's middle half."""
    low, middle, high = (panel.figure(column, Facet.QUANTILE, share)[0] for share in (QUANTILES[2], 0.5, QUANTILES[-3]))
    middles = middle[panel.sound(column) & ~np.isnan(middle)]
    return len(middles) > 1 and np.ptp(middles) > max(abs(np.median(middles)) / 2, panel.typical(high - low, column))


def _far_in_magnitude(factor: float, largest: float, typical: float) -> float:
    """A `factor` as far from zero, or more where the largest value itself varies by more than that."""
    if largest > 0:
        return largest * float(np.clip(largest / typical if typical > 0 else np.inf, factor, _FAR_AT_MOST))
    return largest / float(np.clip(typical / largest, factor, _FAR_AT_MOST)) if largest else 1e-300


def _of_quantiles(panel: Panel, column: str, unit: str | None) -> Iterator[Swings]:
    """For a column that varies too little around a large value for the bins of its magnitudes to show a change."""
    shares, values, errors = map(np.array, zip(*panel.figures(column, Facet.QUANTILE), strict=True))
    usual = np.array([panel.typical(each, column) for each in values])
    if np.isnan(usual).all() or not np.nanmax(np.abs(usual)) < 2 * abs(np.nanmin(usual * np.sign(np.nanmean(usual)))):
        return
    centre, rows = usual[list(shares).index(0.5)], np.sqrt(panel.present(column).clip(1))
    scale = (np.nanmax(usual) - np.nanmin(usual)) / 3 or _ROUNDING * abs(centre)
    steps = np.diff(np.unique(values[:, :-1][~np.isnan(values[:, :-1])]))
    noise = np.fmax(median((errors * rows)[:, :-1]) / rows, np.fmin(errors, scale))
    noise = np.maximum(noise, min(steps, default=0) / 2) / np.hypot(scale, usual - centre)[:, None]

    def tell(at: int) -> Account:
        if shares[at] == 0.5:
            return Account(FindingKind.SHIFT, Figures(Measure.MEDIAN, usual[at], values[at, -1], unit=unit), clarity=2)
        figures = Figures(Measure.MEDIAN, usual[at], values[at, -1], unit=unit, what=f"the {shares[at]:.0%} quantile")
        return Account(FindingKind.TAIL, figures, clarity=0.5)

    yield Swings((column,), np.arcsinh((values - centre) / scale), np.maximum(noise, 0.03), tell)


def _shift(panel: Panel, column: str, middle: np.ndarray, unit: str | None) -> Account | None:
    """If the bulk of the values has moved, and is not merely one value, that says more than any tail does."""
    low, high = (panel.figure(column, Facet.QUANTILE, share)[0] for share in (QUANTILES[2], QUANTILES[-3]))
    before, after, width = panel.typical(middle, column), float(middle[-1]), panel.typical(high - low, column)
    if not abs(after - before) > width / 2 or (width and low[-1] == high[-1]):
        return None
    factor = after / before if before and panel.typical(low, column) > 0 and after > 0 else 1.0
    figures = Figures(Measure.MEDIAN, before, after, factor=None if 0.8 < factor < 1.25 else factor, unit=unit)
    return Account(FindingKind.SHIFT, figures, not 1 / RESCALED < factor < RESCALED, clarity=3)


def _once_a_period(panel: Panel, column: str, values: np.ndarray, unit: str | None) -> Swings:
    """Such as an exchange rate, a running total, or the one row of a daily summary."""
    sound, level = panel.sound(column), panel.typical(np.abs(values), column)
    past = values[sound & ~np.isnan(values)]
    # Logarithmic, but linear within its usual step of zero, which a temperature may yet cross.
    is_positive, step = bool((past > 0).all()), max(np.median(np.abs(np.diff(past))), level / 1e4)
    # Rain and refunds are often nothing, and otherwise of any size.
    if is_intermittent := bool(past.min() == 0 and np.mean(past == 0) >= _OFTEN_ZERO):
        is_positive, step = True, np.median(past[past > 0]) / 2
    scaled = np.arcsinh(values / step / 2) if is_positive else values / (level or 1)
    forecasts = forecast(np.where(sound | (np.arange(len(sound)) == len(sound) - 1), scaled, np.nan), panel.starts)

    def tell(_: int) -> Account:
        before = float(2 * step * np.sinh(forecasts[-1]) if is_positive else forecasts[-1] * (level or 1))
        factor, sizes = values[-1] / before if before else np.inf, np.abs(past)
        figures = Figures(Measure.MEDIAN, before, float(values[-1]), unit=unit, what="its value")
        is_of_known_size = sizes.min() <= abs(values[-1]) <= sizes.max() * (RESCALED if is_intermittent else 1)
        return Account(FindingKind.SHIFT, figures, not (is_of_known_size or 1 / RESCALED < factor < RESCALED))

    whole = np.abs(np.diff(np.unique(past))).min() / (level or 1)
    noise = np.full((1, len(values)), _OF_INTERMITTENT if is_intermittent else max(_ROUNDING, min(whole, 1) / 4))
    return Swings((column,), scaled[None], noise, tell, cause=Cause.FAULT, width=1.2, forecasts=forecasts[None])


def _spike_within(values: Shares, flaw: Shares) -> Condition | None:
    """The one value, such as -999, that all the batch's rows with a flaw have."""
    for value, count in zip(values.cells, values.counts[:, -1], strict=True):
        if count == flaw.counts[0, -1] > 0 and not isinstance(value, str):
            fits = {"negative": value < 0, "all nines": set(f"{abs(value):.0f}") == {"9"}}
            if fits.get(flaw.cells[0]):
                return Condition(flaw.column, equals=value)
    return None
