"""Where a batch's missing rows are: in some hours, or in some levels. What follows from that is no further finding."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kmedrift import sentences, wording
from kmedrift.checks.usual.panel import Panel
from kmedrift.checks.usual.rhythms import Rhythm
from kmedrift.checks.usual.rule import median
from kmedrift.checks.usual.series import Account, Breaches
from kmedrift.periods import HOUR
from kmedrift.reference.profiles import relations
from kmedrift.reference.profiles.cells import TABLE, Facet
from kmedrift.verdicts import Condition, Figures, Finding, FindingKind, Measure

_THINNED = 0.4  # of the rows that the rest of the batch implies
_MIN_DEFICIT = 4.0  # standard deviations of chance
_MIN_EXPLAINED = 0.6  # of the missing rows
_MIN_DUE, _MOVED = 15, 0.05
_MAX_PLACES = 3
_MIN_PEERS = 2


@dataclass(frozen=True)
class _Hole:
    """Each of the `places` has the rows that were due there, and those that came."""

    column: str
    places: Sequence[Figures]
    whole: float  # the batch's rows without the hole

    @property
    def missing(self) -> float:
        return sum((each.before or 0) - (each.after or 0) for each in self.places)


def is_of_extent(finding: Finding) -> bool:
    """Whether it says that the batch's rows begin late, end early or have a gap."""
    figures = finding.figures
    return figures is not None and figures.measure is Measure.COUNT and figures.unit == wording.SECONDS


def empty_hours_series(panel: Panel) -> Iterator[Breaches]:
    """The rows that were due in hours without any, where two in a row nearly always have 15. Clocks may skip one."""
    column = panel.clock or ""
    hours, counts = panel.counts(column, Facet.TIME_OF_DAY)
    rows, sound = counts.sum(axis=0), panel.sound(column) & counts.any(axis=0)
    if len(hours) <= 2 or not sound.any() or (column, Facet.EXTENT, "gap") not in panel.profiles[-1].figures:
        return
    due = median(counts[:, sound] / rows[sound]) * rows
    if counts[due[:, -1] == 0, -1].sum() > _MOVED * rows[-1]:  # the rows are elsewhere, so the clock is off
        return
    is_steady = np.quantile(counts[:, sound] / rows[sound], 0.1, axis=1, keepdims=True) * rows >= _MIN_DUE
    is_empty = (counts == 0) & is_steady & (np.sort(counts[:, sound], axis=1)[:, :2].max(axis=1, keepdims=True) > 0)
    pairs = is_empty[1:] & is_empty[:-1] & (np.diff(hours) == 1)[:, None]
    is_gap = np.pad(pairs, ((1, 0), (0, 0))) | np.pad(pairs, ((0, 1), (0, 0)))
    told = Figures(Measure.COUNT, after=float(HOUR * is_gap[:, -1].sum()), what="no rows for", unit=wording.SECONDS)
    missing = np.minimum((due * is_gap).sum(axis=0), rows)
    yield Breaches((column,), missing[None], rows, lambda _: Account(FindingKind.FORM, told, True, 2))


def located(findings: Sequence[Finding], panel: Panel) -> list[Finding]:
    """A low row count, or else a gap in time or a lost level, with where the rows are missing.

    A cell is a hole if it has under 0.4 of the rows that the other cells imply. A column's holes explain a low row
    count if they lack 60% of the missing rows. A swing follows from them if none of its rows were gained.
    """
    lead = next((each for each in findings if _is_low_count(each)), None)
    if lead and lead.figures:
        short = (lead.figures.before or 0) - (lead.figures.after or 0)
        holes = [each for each in _holes(panel, panel.columns) if each.missing >= _MIN_EXPLAINED * short]
    else:
        lead = next((each for each in findings if is_of_extent(each) or _is_lost_level(each)), None)
        holes = list(_holes(panel, lead.columns[:1])) if lead else []
    if not (lead and lead.figures and holes):
        return list(findings)
    largest = max(each.missing for each in holes)
    hole = min(holes, key=lambda each: (each.missing < 0.9 * largest, len(each.places), each.column != panel.clock))
    merged = [each for each in findings if each is lead or _follows(each, hole, panel)]
    figures = lead.figures if _is_lost_level(lead) else replace(lead.figures, also=tuple(hole.places))
    columns = lead.columns or (hole.column,)
    told = replace(
        lead,
        columns=columns,
        figures=figures,
        description=sentences.sentence(columns, lead.kind, figures),
        unusualness=max(each.unusualness or 0 for each in merged),
        is_damage=any(each.is_damage for each in merged),
        is_breach=False,
    )
    return [told if each is lead else each for each in findings if each is lead or each not in merged]


def _is_low_count(finding: Finding) -> bool:
    figures = finding.figures
    return finding.kind is FindingKind.ROW_COUNT and bool(figures and (figures.after or 0) < (figures.before or 0))


def _is_lost_level(finding: Finding) -> bool:
    return finding.kind is FindingKind.LOST_LEVEL and not (finding.within or finding.is_breach)


def _holes(panel: Panel, columns: Sequence[str]) -> Iterator[_Hole]:
    rhythm, scale = Rhythm.of(panel.starts), panel.rows[-1] / max(panel.rows_with(TABLE)[-1], 1)
    for column in columns:
        is_clock = column == panel.clock
        cells, counts = panel.counts(column, Facet.TIME_OF_DAY if is_clock else Facet.LEVEL)
        peers = panel.sound(column) & counts.any(axis=0)
        # Opening hours differ by weekday, and a batch of a few hours has its own.
        alike = [peers & (phase == phase[-1]) for phase in (rhythm.week_slot, rhythm.slot)]
        peers = next((each for each in alike if each.sum() >= _MIN_PEERS), peers & (not is_clock))
        if len(cells) < 2 or not peers.any() or (not is_clock and panel.unlisted(column, Facet.LEVEL)[-1]):
            continue
        shares, came = counts[:, peers].sum(axis=1) / counts[:, peers].sum(), counts[:, -1]
        thinned = came < _THINNED * shares * came.sum()
        for _ in range(2):  # a hole lowers what the batch seems to imply
            whole = came[~thinned].sum() / max(shares[~thinned].sum(), 1e-9)
            thinned = (came < _THINNED * shares * whole) & (shares * whole >= 3)
        if shares[~thinned].sum() < 0.02:
            continue
        runs = _runs(cells, thinned) if is_clock else np.flatnonzero(thinned)[:, None]
        places = []
        for run in runs:
            due, rows = shares[run].sum() * whole, came[run].sum()
            if due - rows > _MIN_DEFICIT * np.sqrt(due):
                where = _hours(column, cells, run) if is_clock else _level(panel, column, cells[run[0]])
                what = None if where else f"one level of {column}"
                places.append(Figures(Measure.COUNT, round(due * scale), round(rows * scale), rows=where, what=what))
        places = sorted(places, key=lambda each: (each.after or 0) - (each.before or 0))[:_MAX_PLACES]
        if places:
            yield _Hole(column, places, panel.rows[-1] + (whole - came.sum()) * scale)


def _runs(hours: Sequence[float], thinned: np.ndarray) -> list[np.ndarray]:
    positions = np.flatnonzero(thinned)
    return np.split(positions, np.flatnonzero(np.diff(np.array(hours)[positions]) > 1) + 1) if len(positions) else []


def _hours(column: str, hours: Sequence[float], run: np.ndarray) -> Condition:
    low, high = float(hours[run[0]] * HOUR), float((hours[run[-1]] + 1) * HOUR)
    ends = {"low": low or None, "high": high if hours[run[-1]] < 23 else None}
    return Condition(column, Facet.TIME_OF_DAY.value, unit=wording.TIME_OF_DAY, **ends)  # type: ignore[arg-type]


def _level(panel: Panel, column: str, level: int) -> Condition | None:
    label = panel.label(column, level)
    return None if label is None else Condition(column, equals=label)


def _follows(finding: Finding, hole: _Hole, panel: Panel) -> bool:
    figures, column = finding.figures, next(iter(finding.columns), None)
    if figures is None or column is None or finding.unusualness is None:
        return False
    if column == hole.column and (is_of_extent(finding) or figures.aspect == Facet.TIME_OF_DAY):
        return True
    if finding.is_breach:
        return False
    if figures.measure is Measure.SHARE and not finding.within:
        before, after = (figures.before or 0) * hole.whole, (figures.after or 0) * panel.rows[-1]
        slack = 3 * np.sqrt(before) + 0.1 * before
        is_kept = -slack <= before - after <= hole.missing + slack
        return is_kept and finding.kind not in (FindingKind.NULLS, FindingKind.RELATION)
    if finding.kind is FindingKind.RELATION:
        return hole.column in finding.columns
    pairs, known = ((column, hole.column), (hole.column, column)), panel.profiles[-2].figures
    return not finding.is_damage and any((a, facet, b) in known for a, b in pairs for facet in relations.FACETS)
