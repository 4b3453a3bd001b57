"""A figure of each batch over time, in the band where it is usual."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial

import numpy as np

from kmedrift.report import charts
from kmedrift.report.charts import Chart, Tick
from kmedrift.report.columns import figure_texts
from kmedrift.verdicts import Metric, Status

ROWS = "rows"  # the table's own metric
_DATES = 9
_MAX_LINEAR_UNUSUALNESS = 4  # a gross fault would flatten the usual range


@dataclass(frozen=True, kw_only=True)
class Moment:
    """A batch, as the charts show it. `time` is in the monitor's zone."""

    time: datetime
    status: str
    verdict: str
    unusualness: float | None
    effect_size: float | None
    rows: int | None
    in_incident: bool
    metrics: Sequence[Metric] = ()


@dataclass(frozen=True)
class ColumnHistory:
    name: str
    charts: list[Chart]
    constant: dict[str, str]  # the metrics that never moved, with their value


@dataclass(frozen=True)
class TimeAxis:
    """`moments` are oldest first."""

    moments: Sequence[Moment]
    marked: datetime | None = None

    def overview(self) -> list[Chart]:
        """The figure that decides, and the row count."""
        _, low, high = self._metric(None, ROWS)
        rows = self._chart("rows", self._of("rows"), low, high, partial(figure_texts, ROWS), from_zero=True)
        if np.isfinite(unusualness := self._of("unusualness")).any():
            return [self._unusualness(unusualness), rows]
        if np.isfinite(effects := self._of("effect_size")).any():
            no_band = np.full(len(effects), np.nan)
            return [self._chart("effect size", effects, no_band, no_band, partial(figure_texts, ""), True), rows]
        return [rows]

    def legend(self) -> dict[str, str]:
        verdicts = {_style(each): each.verdict for each in self.moments}
        has_band = any(each.unusualness is not None for each in self.moments)
        others = {"usual": has_band, "incident": any(each.in_incident for each in self.moments), "marked": self.marked}
        names = {"usual": "usual range", "incident": "incident", "marked": "this batch"}
        return verdicts | {style: names[style] for style, is_shown in others.items() if is_shown}

    def column(self, column: str, names: Sequence[str]) -> ColumnHistory:
        drawn, constant = [], {}
        for name in names:
            texts = partial(figure_texts, name, zone=self.moments[-1].time.tzinfo or UTC)
            values, low, high = self._metric(column, name)
            known = np.unique(values[np.isfinite(values)])
            if len(known) == 1:
                constant[name] = texts(known.tolist())[0]
            elif len(known):
                drawn.append(self._chart(name, values, low, high, texts, by_band=True))
        return ColumnHistory(column, drawn, constant)

    def _unusualness(self, values: np.ndarray) -> Chart:
        limit = np.where(np.isfinite(values), 1.0, np.nan)
        if (highest := np.nanmax(values)) <= _MAX_LINEAR_UNUSUALNESS:
            return self._chart("unusualness", values, 0 * limit, limit, partial(figure_texts, ""), from_zero=True)

        def height(value: np.ndarray) -> np.ndarray:
            return (np.minimum(value, 1) + np.log10(np.maximum(value, 1))) / (1.15 + np.log10(highest))

        powers = 10 ** np.arange(0, np.log10(highest) + 0.15, np.log10(highest) // 3 + 1)
        marks = [0, *powers, *[3] * bool(highest < 30)]
        ticks = [Tick(float(height(np.array(mark))), f"{mark:,.0f}") for mark in marks]
        title = "unusualness (log scale above 1)"
        return self._drawn(title, height(values), 0 * limit, height(limit), ticks, by_band=False)

    def _chart(
        self,
        title: str,
        values: np.ndarray,
        low: np.ndarray,
        high: np.ndarray,
        texts: Callable[[list[float]], list[str]],
        from_zero: bool = False,
        by_band: bool = False,
    ) -> Chart:
        figures = np.clip([values, low, high], -1e300, 1e300)
        known = np.append(figures[np.isfinite(figures)], [0] * from_zero)
        bottom, top = float(known.min()), float(known.max())
        margin = max(0.06 * (top - bottom), 1e-9 * abs(top), 1e-290) if top > bottom else 1.0
        bottom, top = max(bottom - margin, 0) if bottom >= 0 else bottom - margin, top + margin
        marks = charts.round_values(bottom, top, 2 if by_band else 3)
        ticks = [Tick((mark - bottom) / (top - bottom), text) for mark, text in zip(marks, texts(marks), strict=True)]
        values, low, high = (figures - bottom) / (top - bottom)
        return self._drawn(title, values, low, high, ticks, by_band)

    def _drawn(
        self, title: str, y: np.ndarray, low: np.ndarray, high: np.ndarray, ticks: list[Tick], by_band: bool
    ) -> Chart:
        """A metric marks only the points outside its band; the other charts mark every batch by its verdict."""
        x, edges = self._places, self._edges
        during = np.array([each.in_incident for each in self.moments])
        starts, ends = np.flatnonzero(np.diff(during, prepend=False, append=False)).reshape(-1, 2).T
        marks = [("incident", charts.boxes(edges[starts], edges[ends])), ("usual", charts.band(edges, low, high))]
        if self.marked:
            marks.append(("marked", charts.line(np.full(2, self._place(self.marked.timestamp())), np.arange(2.0))))
        marks.append(("trend", charts.line(x, y)))
        if by_band:
            outside = (y < low) | (y > high)
            marks.append(("dot outside", charts.dots(x[outside], y[outside])))
        else:
            styles = np.array([_style(each) for each in self.moments])
            for style in dict.fromkeys(styles.tolist()):
                # A run that measured nothing is a stroke on the axis, so that it does not read as zero.
                own, lacking = (styles == style) & np.isfinite(y), (styles == style) & np.isnan(y)
                marks.append((style, charts.dots(x[own], y[own])))
                marks.append((style.replace("dot", "untested"), charts.boxes(x[lacking], x[lacking], 0, 0.06)))
        return Chart(marks=[mark for mark in marks if mark[1]], x=self._dates, y=ticks, y_title=title)

    def _of(self, name: str) -> np.ndarray:
        return np.array([getattr(each, name) for each in self.moments], float)

    def _metric(self, column: str | None, name: str) -> np.ndarray:
        found = (each.get((column, name)) for each in self._by_name)
        return np.array([(m.value, m.usual_low, m.usual_high) if m else (None,) * 3 for m in found], float).T

    @cached_property
    def _by_name(self) -> list[dict[tuple[str | None, str], Metric]]:
        return [{(each.column, each.name): each for each in moment.metrics} for moment in self.moments]

    @cached_property
    def _seconds(self) -> np.ndarray:
        return np.array([each.time.timestamp() for each in self.moments])

    @cached_property
    def _step(self) -> float:
        gaps = np.diff(np.unique(self._seconds))
        return float(np.median(gaps)) if len(gaps) else 86_400.0

    def _place(self, seconds: np.ndarray | float) -> np.ndarray:
        return (seconds - self._seconds[0] + self._step / 2) / (np.ptp(self._seconds) + self._step)

    @cached_property
    def _places(self) -> np.ndarray:
        return self._place(self._seconds)

    @cached_property
    def _edges(self) -> np.ndarray:
        return np.concatenate([[0], (self._places[1:] + self._places[:-1]) / 2, [1]])

    @cached_property
    def _dates(self) -> list[Tick]:
        """Of every so many batches, back from the newest. The coarsest divisions go first."""
        span = timedelta(seconds=float(np.ptp(self._seconds)))
        is_daily = self._step >= 82_800 or span > timedelta(days=_DATES)
        form = "%Y-%m-%d" if span > timedelta(days=300) else "%b %d" if is_daily else "%b %d %H:%M"
        every = list(range(len(self.moments)))[:: -math.ceil(len(self.moments) / _DATES)]
        chosen = dict.fromkeys([*every[::8], *every[::4], *every[::2], *every])
        return charts.spaced((float(self._places[at]), f"{self.moments[at].time:{form}}") for at in chosen)


def _style(moment: Moment) -> str:
    is_excused = moment.status == Status.INCONCLUSIVE and moment.verdict != Status.INCONCLUSIVE
    return f"dot {'past' if is_excused else moment.status}"
