"""A batch's profile against those of the reference's periods: every series, through the rule, into findings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kmedrift import sentences
from kmedrift.checks.usual import of_table
from kmedrift.checks.usual.of_labels import series_of_labels
from kmedrift.checks.usual.of_numbers import magnitude_series, series_of_numbers
from kmedrift.checks.usual.of_times import series_of_times
from kmedrift.checks.usual.panel import Panel
from kmedrift.checks.usual.rule import Band, Limits, breaches, climb, median, side_variances, usual_band
from kmedrift.checks.usual.series import Account, Breaches, Cause, Series, Swings
from kmedrift.reference.profiles import relations
from kmedrift.reference.profiles.cells import TABLE, Facet
from kmedrift.settings import Role
from kmedrift.verdicts import Finding, FindingKind

RAMP_RUN = 3  # a ramp lasts, so one odd batch against an old anchor is no alarm
_EARLY_RAMP_FROM = 14  # periods
_TOLD_APART = (FindingKind.NULLS, FindingKind.ROW_COUNT, FindingKind.STALE, FindingKind.METRIC)
_BUSINESS_CLUMPS = 0.35  # of variance beyond chance, in any table
_WEAKENED_FROM = 0.6  # of a relation's limit
_CLUMPED_FROM = 1.5  # times the variance that chance gives


@dataclass(frozen=True, eq=False)
class Departure:
    """The most unusual feature of one series."""

    series: Series
    feature: int
    unusualness: float
    is_slow: bool = False  # whether only the start of the present normal shows it

    @property
    def account(self) -> Account:
        return self.series.tell(self.feature)


def series_of(panel: Panel, roles: Mapping[str, Role], units: Mapping[str, str | None]) -> Iterator[Series]:
    """Of the columns that have a role, and of the batch's rows as a whole, but not of their count."""
    if not panel.rows[-1]:
        return
    yield from of_table.duplicate_series(panel)
    for column in (name for name in panel.columns if name in roles):
        role = roles[column]
        yield from of_table.null_series(panel, column)
        if not panel.present(column)[-1]:
            continue
        yield from of_table.distinct_series(panel, column)
        yield from of_table.relation_series(panel, column)
        if role is Role.NUMBER:
            yield from series_of_numbers(panel, column, units.get(column))
        elif role is Role.TIMESTAMP:
            yield from series_of_times(panel, column)
        elif role is Role.VECTOR:
            yield from of_table.vector_series(panel, column)
            yield from magnitude_series(panel, column, Facet.NORM, None)
        elif role is not Role.CALENDAR:
            yield from series_of_labels(panel, column)


def departures(panel: Panel, series: Sequence[Series], limits: Limits) -> list[Departure]:
    swings = [each for each in series if isinstance(each, Swings)]
    cells = [each for each in series if isinstance(each, Breaches)]
    clumping = _clumping(panel, [each for each in swings if each.shows_clumps])
    swung = list(_swung(panel, swings, clumping, limits)) if swings else []
    return [
        *(_corroborated(swung, limits) if clumping else swung),
        *(_breached(panel, cells, clumping, limits) if cells else ()),
    ]


def findings_of(
    panel: Panel, found: Sequence[Departure], threshold: float, excuses: Callable[[Finding], bool] | None = None
) -> list[Finding]:
    """One for each fault, the most unusual first: a column's clearest account, unless a simpler one explains it."""
    beyond = [(each, each.account) for each in found if each.unusualness > threshold]
    by_subject: dict[tuple[str, object], list[tuple[Departure, Account]]] = {}
    for each, account in beyond:
        if account.kind is not FindingKind.RELATION:
            apart = account.kind in _TOLD_APART and (account.kind, account.within)
            by_subject.setdefault((each.series.columns[0], apart), []).append((each, account))
    own = [_clearest(accounts, threshold) for accounts in by_subject.values()]
    own = [each for each in own if not (excuses and excuses(each))]
    changed = {finding.columns[0] for finding in own if finding.columns and finding.kind is not FindingKind.NULLS}
    broken = [
        pair for pair in beyond if pair[1].kind is FindingKind.RELATION and changed.isdisjoint(pair[0].series.columns)
    ]
    own.sort(key=lambda finding: -(finding.unusualness or 0))
    kept = _with_nulls_merged([each for each in own if not _follows_another(panel, each, own)])
    return sorted([*kept, *_of_relations(broken, threshold)], key=lambda finding: -(finding.unusualness or 0))


def _swung(panel: Panel, series: list[Swings], clumping: float, limits: Limits) -> Iterator[Departure]:
    sizes = [len(each.values) for each in series]
    owners, firsts = np.repeat(np.arange(len(series)), sizes), np.cumsum(sizes) - sizes
    values, noise = (np.vstack([getattr(each, name) for each in series]) for name in ("values", "noise"))
    forecasts = np.full(values.shape, np.nan)
    for each, first in zip(series, firsts, strict=True):
        if each.forecasts is not None:
            forecasts[first : first + len(each.values)] = each.forecasts
    ignored, reported = (
        np.array([marks(each.columns) for each in series])[owners] for marks in (panel.ignored, panel.reported)
    )
    is_anchor = panel.is_anchor
    is_business, side, may_ramp, is_fault, width = (
        np.array(each)[owners]
        for each in zip(
            *((s.cause is Cause.BUSINESS, s.side, s.may_ramp, s.cause is Cause.FAULT, s.width) for s in series),
            strict=True,
        )
    )
    width = width * np.where(is_business, limits.business, 1)
    recent = np.where(ignored | is_anchor, np.nan, values)
    overdispersion = limits.clumping * clumping * ~is_fault

    def band(rows: np.ndarray, known: np.ndarray) -> Band:
        options = {"families": owners[rows], "reported": reported[rows], "overdispersion": overdispersion[rows]}
        return usual_band(known[rows], noise[rows], limits, forecasts=forecasts[rows], **options)

    def unusualness(band: Band, rows: np.ndarray, period: int) -> np.ndarray:
        signed = band.unusualness(values[rows, period]) / width[rows]
        return np.where(side[rows] == 0, np.abs(signed), np.maximum(signed * side[rows], 0))

    every = np.arange(len(values))
    ratios, slow = unusualness(band(every, recent), every, -1), np.zeros(len(values))
    early = is_anchor if is_anchor.any() else np.arange(len(is_anchor)) < (len(is_anchor) - 1) // 2
    watched = np.flatnonzero((may_ramp | (is_anchor.any() & is_business)) & np.isnan(forecasts).all(axis=1))
    if len(watched) and len(is_anchor) > _EARLY_RAMP_FROM:
        anchored = band(watched, np.where(early & ~ignored, values, np.nan))
        slow[watched] = np.min([unusualness(anchored, watched, -1 - ago) for ago in range(RAMP_RUN)], axis=0)
    damage = np.flatnonzero(may_ramp & is_fault & ~np.isnan(values[:, -1]))
    slow[damage] = np.maximum(slow[damage], climb(recent[damage], noise[damage], limits) / width[damage])
    worst = np.maximum(ratios, slow)
    for each, first, size in zip(series, firsts, sizes, strict=True):
        at = first + int(worst[first : first + size].argmax())
        yield Departure(each, at - first, float(worst[at]), bool(slow[at] > ratios[at] and ratios[at] <= 1))


def _corroborated(found: list[Departure], limits: Limits) -> Iterator[Departure]:
    """A bad join weakens all of a column's relations, and one clump of rows that are an exception only one."""
    weakened = [each for each in found if each.unusualness > _WEAKENED_FROM and len(each.series.columns) > 1]
    pairs = {frozenset(each.series.columns) for each in weakened}
    for each in found:
        is_alone = (
            each in weakened
            and each.account.kind is FindingKind.RELATION
            and sum(not pair.isdisjoint(each.series.columns) for pair in pairs) == 1
        )
        yield replace(each, unusualness=each.unusualness / limits.lone) if is_alone else each


def _clumping(panel: Panel, series: list[Swings]) -> float:
    """Where most columns vary far more than chance would have them, rows come in clumps, and any cell may get one."""
    if len(series) < 3:
        return 0.0
    sizes = [len(each.values) for each in series]
    past = np.vstack([np.where(panel.familiar(*each.columns), each.values, np.nan) for each in series])
    chance = median(np.square(np.vstack([each.noise[:, :-1] for each in series])))
    ratios = (np.mean(side_variances(past - median(past)), axis=0) / chance)[:, 0]
    return float(np.fmax(median(np.fmax.reduceat(ratios, np.cumsum(sizes) - sizes)[None])[0, 0] - _CLUMPED_FROM, 0))


def _breached(panel: Panel, series: list[Breaches], clumping: float, limits: Limits) -> Iterator[Departure]:
    series = sorted(series, key=lambda each: each.family or "")
    sizes, numbers = [len(each.counts) for each in series], dict[object, int]()
    owners = np.repeat(np.arange(len(series)), sizes)
    families = [numbers.setdefault(s.family or (s, at), len(numbers)) for s in series for at in range(len(s.counts))]
    hidden = np.array([~panel.familiar(*each.columns) for each in series])
    hidden[:, -1] = False
    is_business = np.array([each.cause is not Cause.FAULT for each in series])[owners]
    overdispersion = is_business * (_BUSINESS_CLUMPS + 1.25 * clumping)
    counts = np.where(hidden[owners], np.nan, np.vstack([each.counts for each in series]))
    rows, rarity = (np.array([getattr(each, name) for each in series])[owners] for name in ("rows", "rarity"))
    ratios = breaches(counts, rows, np.array(families), limits, rarity, overdispersion)
    for each, own in zip(series, np.split(ratios, np.cumsum(sizes)[:-1]), strict=True):
        yield Departure(each, int(own.argmax()), float(own.max()))


def _clearest(accounts: Sequence[tuple[Departure, Account]], threshold: float) -> Finding:
    departure, account = max(accounts, key=lambda each: each[0].unusualness * each[1].clarity)
    finding = sentences.finding(
        [name for name in departure.series.columns if name != TABLE], account.kind, account.figures, account.within
    )
    return replace(
        finding,
        unusualness=max(each.unusualness for each, _ in accounts) / threshold,
        is_breach=any(isinstance(each.series, Breaches) for each, _ in accounts),
        is_damage=account.is_damage or any(own.is_damage and own.clarity >= 1.5 for _, own in accounts),
        is_slow=all(each.is_slow for each, _ in accounts),
    )


def _follows_another(panel: Panel, finding: Finding, others: Sequence[Finding]) -> bool:
    """A swing in a column that goes with one which changed more, as its flights go with an airline."""
    if finding.is_breach or not finding.columns or finding.kind in (FindingKind.NULLS, FindingKind.LOST_LEVEL):
        return False
    column, figures = finding.columns[0], panel.profiles[-1].figures
    causes = [
        each.columns[0]
        for each in others
        if each.columns
        and each.kind in (FindingKind.LOST_LEVEL, FindingKind.LEVELS)
        and (each.kind is FindingKind.LOST_LEVEL or (each.unusualness or 0) > (finding.unusualness or 0))
    ]
    return any(
        figures.get((a, facet, b), (np.nan,))[0] >= -1  # NaN if the batch cannot show it
        for cause in causes
        for a, b in ((column, cause), (cause, column))
        for facet in relations.FACETS
    )


def _with_nulls_merged(findings: Sequence[Finding]) -> list[Finding]:
    """Columns that have become null in the same share of rows are one fault."""
    merged: dict[object, Finding] = {}
    for each in findings:
        is_nulls = each.kind is FindingKind.NULLS and each.figures is not None
        key = (
            (each.figures.after, round(each.figures.before or 0, 3), each.figures.what)
            if is_nulls and each.figures
            else id(each)
        )
        if (earlier := merged.setdefault(key, each)) is not each and earlier.figures:
            columns = earlier.columns + each.columns
            merged[key] = replace(
                earlier, columns=columns, description=sentences.sentence(columns, each.kind, earlier.figures)
            )
    return list(merged.values())


def _of_relations(broken: Sequence[tuple[Departure, Account]], threshold: float) -> Iterator[Finding]:
    """The likeliest culprit is the column that takes part in most of what broke."""
    while broken:
        weights: Counter[str] = Counter()
        for each, _ in broken:
            weights.update(
                {name: each.unusualness * (1.05 if at == 0 else 1) for at, name in enumerate(each.series.columns)}
            )
        culprit = max(weights, key=weights.__getitem__)
        departure, account = max(
            (each for each in broken if culprit in each[0].series.columns),
            key=lambda each: each[0].unusualness * (1 + (each[0].series.columns[0] == culprit)),
        )
        finding = _clearest([(departure, account)], threshold)
        yield replace(finding, columns=tuple(dict.fromkeys([culprit, *finding.columns])))
        broken = [each for each in broken if culprit not in each[0].series.columns]
