"""The series that any column has, and those of the batch as a whole."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kmedrift.checks.usual.forecasts import forecast
from kmedrift.checks.usual.panel import Panel
from kmedrift.checks.usual.rule import side_variances
from kmedrift.checks.usual.series import FALLS, RISES, Account, Cause, Series, Shares, Swings, always
from kmedrift.reference.profiles import relations
from kmedrift.reference.profiles.cells import TABLE, Facet
from kmedrift.settings import FEWEST_PERIODS
from kmedrift.verdicts import Condition, Figures, FindingKind, Measure

_POISSON_ROWS = 25  # below it chance moves a row count, and above it everything else does, by factors
_THIN = 0.6  # of the rows of a typical period that shows a relation
_MIN_STRENGTH, _MAX_ERROR = 0.3, 0.17  # of a relation that is watched


def knows_row_counts(panel: Panel) -> bool:
    return bool(panel.familiar(TABLE).sum() >= FEWEST_PERIODS)


def row_count_series(panel: Panel) -> Swings:
    """Counts that were reported show what comes back, which is how a shop's closing days become known."""
    values, sound = to_count_scale(panel.rows), panel.sound(TABLE)
    seen = np.append(np.where(panel.familiar(TABLE), values, np.nan)[:-1], values[-1])
    forecasts = forecast(seen, panel.starts, panel.reported([TABLE]))
    # A timetable or a catalogue varies less than chance would. Where weekdays differ, a holiday is like one of them.
    chance = 1 / np.sqrt(np.nan_to_num(from_count_scale(forecasts)) + _POISSON_ROWS)
    steady = 3 * np.sqrt(np.mean(side_variances((values - forecasts)[None, sound]))) if sound.sum() >= 10 else np.inf
    steps = np.diff(values[sound])
    rhythm = np.clip(0.35 * np.sqrt(np.square(steps).mean()) if len(steps) else 1, 0.012, 0.06)
    noise = np.hypot(np.where(chance < 0.1, np.minimum(chance, steady), chance), rhythm)

    def tell(_: int) -> Account:
        usual = float(from_count_scale(forecasts[-1]))
        return Account(FindingKind.ROW_COUNT, Figures(Measure.COUNT, round(usual), float(panel.rows[-1])))

    # An outage says nothing of how widely the count swings.
    shown = np.where(panel.reported([TABLE]) & (panel.rows == 0), np.nan, values)
    return Swings((TABLE,), shown[None], noise[None], tell, cause=Cause.FAULT, forecasts=forecasts[None])


def to_count_scale(rows: np.ndarray) -> np.ndarray:
    """Like the root of a few rows and the logarithm of many."""
    return 2 * np.arcsinh(np.sqrt(rows / _POISSON_ROWS))


def from_count_scale(values: np.ndarray) -> np.ndarray:
    return _POISSON_ROWS * np.square(np.sinh(np.maximum(values, 0) / 2))


def duplicate_series(panel: Panel) -> Iterator[Series]:
    """Rows with few possible values repeat more in a larger batch, so for such a table the share is no guide."""
    (cells, counts), rows = panel.counts(TABLE, Facet.DUPLICATES), panel.rows_with(TABLE)
    shares = Shares(panel, TABLE, cells, counts, rows, FindingKind.DUPLICATES, lambda _: "exact duplicates", RISES)
    if not rows[-1]:
        return
    usual = panel.typical(counts[0] / rows.clip(1), TABLE)
    growth = panel.rows[-1] / (panel.typical(panel.rows, TABLE) or 1)
    if usual > 0 and counts[0, -1] / rows[-1] < usual * growth * 1.2 and growth > 1:
        return
    yield from shares.swings(cause=Cause.FAULT, side=RISES, may_ramp=True)
    yield from shares.breaches()


def null_series(panel: Panel, column: str) -> Iterator[Series]:
    """A column that has always been null together with another is also watched for being null alone."""
    rows, own = panel.rows_with(column), panel.nulls(column)
    if not own.any():
        return
    nulls = Shares(
        panel, column, [""], own[None], rows, FindingKind.NULLS, lambda _: Condition(column, is_null=True), RISES, 5
    )
    yield from nulls.swings(cause=Cause.FAULT, may_ramp=True, width=1.1 if nulls.is_rare else 1.3)
    yield from nulls.breaches()
    for other in panel.columns if own[-1] else ():
        cells, counts = panel.counts(min(column, other), Facet.NULL_WITH)
        if max(column, other) in cells:
            both = counts[cells.index(max(column, other))]
            if both[:-1].sum() >= max(0.9 * own[:-1].sum(), 0.3 * panel.nulls(other)[:-1].sum(), 1):
                what = f"where {other} is not null"
                yield from replace(nulls, counts=(own - both)[None], rows_of=always(what), clarity=1).breaches()


def distinct_series(panel: Panel, column: str) -> Iterator[Swings]:
    """The logarithm of the distinct values over that of the rows, which hardly depends on the rows."""
    distinct, present = panel.figure(column, Facet.DISTINCT)[0], panel.present(column)
    usual = panel.typical(distinct, column)
    if usual >= 20 and distinct[-1] < usual / 2:
        account = Account(
            FindingKind.FORM, Figures(Measure.COUNT, usual, float(distinct[-1]), what="distinct values"), True, 0.3
        )
        values, noise = np.log(distinct.clip(1)) / np.log(present.clip(2)), 0.03 + 0.4 / np.sqrt(present.clip(1))
        yield Swings((column,), values[None], noise[None], lambda _: account, cause=Cause.FAULT, side=FALLS)


def relation_series(panel: Panel, column: str) -> Iterator[Swings]:
    """Only a relation that weakens is unusual: rows in clumps strengthen many."""
    for facet in relations.FACETS:
        for other, values, errors in panel.figures(column, facet):
            columns = (column, *other.split(relations.SEPARATOR))
            usual = panel.typical(values, *columns)
            if not (abs(usual) >= _MIN_STRENGTH and values[-1] * np.sign(usual) < abs(usual)):
                continue
            typical_error, is_known = panel.typical(errors, *columns), ~np.isnan(values)
            # One that only some periods show may have been strong by chance. Thin periods cannot show any.
            is_thin = panel.rows < _THIN * panel.typical(np.where(is_known, panel.rows, np.nan), *columns)
            known = is_known[panel.sound(*columns) & (is_known | ~is_thin)]
            if known[known.argmax() :].mean() < 0.9 or known.mean() < 0.4:
                continue
            # Errors are those under independence. Rows that nearly always agree vary less.
            if typical_error * np.sqrt(max(1 - abs(usual), 0.25)) > _MAX_ERROR:
                continue
            errors = np.maximum(errors, typical_error)
            strengths = values * np.sign(usual)
            if facet == Facet.RANK_CORRELATION:
                strengths, noise = np.arctanh(strengths.clip(-0.999, 0.999)), np.hypot(1.06 * errors, 0.02)
            else:
                noise = np.hypot(
                    errors * np.sqrt(np.maximum(1 - usual, errors.clip(max=0.1))), 0.002 + 0.1 * (1 - usual)
                ) / (usual + _MIN_STRENGTH)
                strengths = np.log(strengths + _MIN_STRENGTH)
            figures = Figures(Measure.DEPENDENCE, usual, float(values[-1]), what=relations.describe(facet, columns[1:]))
            account = Account(FindingKind.RELATION, figures)
            yield Swings(
                columns,
                strengths[None],
                noise[None],
                always(account),
                cause=Cause.EITHER,
                side=FALLS,
                width=1.1,
            )


def vector_series(panel: Panel, column: str) -> Iterator[Swings]:
    """The distance of a period's mean vector from the others', in units of the vectors' own spread."""
    means = [each.mean_vectors.get(column) for each in panel.profiles]
    has_mean = np.array([each is not None and len(each) == len(means[-1] or ()) for each in means])
    sound, rows = has_mean & panel.sound(column), panel.present(column).clip(1)
    if not has_mean[-1] or sound.sum() < 3:
        return
    vectors = np.full((len(means), len(means[-1] or ())), np.nan)
    vectors[has_mean] = [each for each, has in zip(means, has_mean, strict=True) if has]
    others = sound.sum() - sound[:, None]
    gaps = vectors - (vectors[sound].sum(axis=0) - vectors * sound[:, None]) / others
    variance = panel.typical(panel.figure(column, Facet.VARIANCE)[0], column) or 1.0
    chance = 1 / rows + 1 / (others[:, 0] * np.median(rows[sound]))
    excess = np.square(gaps).sum(axis=1) / variance - chance
    # A squared distance varies as a chi-squared variable does, with a degree of freedom for each axis that matters.
    axes = np.linalg.svd(gaps[sound], compute_uv=False) ** 2
    degrees = np.clip(axes.sum() ** 2 / (np.square(axes).sum() or 1), 1, None)
    values, noise = np.sqrt(np.maximum(excess + np.median(chance), 0)), np.sqrt(chance / 2 / degrees)

    def tell(_: int) -> Account:
        what = "its mean vector moved, in units of the vectors' spread, by"
        return Account(
            FindingKind.SHIFT, Figures(Measure.DISTANCE, None, float(np.sqrt(max(excess[-1], 0))), what=what)
        )

    yield Swings((column,), values[None], noise[None], tell, side=RISES, width=0.8)
