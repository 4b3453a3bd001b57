"""The series of a column level by level, and those of each key of a small table."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping

import numpy as np

from kmedrift.checks.usual.of_numbers import RESCALED
from kmedrift.checks.usual.panel import Panel
from kmedrift.checks.usual.rule import LIMITS, median
from kmedrift.checks.usual.series import RISES, Account, Cause, Swings
from kmedrift.checks.usual.tracks import MEASURED, MIN_PERIODS, SET_BY_HAND, Levelled, Tracks, last_known, values_before
from kmedrift.reference.profiles.breakdowns import SAMPLE_ROWS
from kmedrift.reference.profiles.cells import TABLE, Facet, Total
from kmedrift.verdicts import Figures, FindingKind, Measure

_OF_A_UNIT = 0.4  # the least noise of a level's logarithm, so that it takes a factor of 6 or more
_OF_A_SPREAD = 0.65  # and more by the spread of its rows' logarithms, up to a factor of about 40
_KEYED_FROM = 0.7  # of the periods
_MIN_TYPICAL_ROWS = 10
_LOCATED = 30.0  # the clarity of an account that says where the fault is
_MIN_RISES, _FALLS_AT_MOST = 8, 0.02  # of the changes in a count that only grows


class Breakdowns:
    """`tracked` are the columns that each level or key sets once a period, and `growing` those that only grow."""

    def __init__(
        self,
        panel: Panel,
        columns: Collection[str],
        units: Mapping[str, str | None],
        has_changed: Callable[[str], bool],
    ) -> None:
        """If a column `has_changed`, keys have moved between its levels, whose sums may then fall."""
        self._panel, self._units = panel, units
        self.series: list[Swings] = []
        self.tracked: set[str] = set()
        self.growing: set[str] = set()
        trace = panel.profiles[-1].trace
        for own in panel.profiles[-1].breakdowns:
            if not all(name in columns for name in own.by):
                continue
            alike = ([b for b in each.breakdowns if tuple(b.by) == tuple(own.by)] for each in panel.profiles)
            namers = [each for _, each in (trace.groups if trace else ()) if each.by == own.by]
            levelled = Levelled([each[0] if each else None for each in alike], namers)
            if (levelled.has_period & ~panel.is_anchor)[:-1].sum() < max(MIN_PERIODS, 0.3 * (~panel.is_anchor).sum()):
                continue
            # In a handful of rows, any column may look like a key.
            if Total.OF_KEY in own.figures and levelled.has_total(Total.OF_KEY)[~panel.is_anchor].mean() < _KEYED_FROM:
                continue
            names = {total: [name for name in each if name in columns] for total, each in own.figures.items()}
            for name in names.get(Total.TYPICAL, ()):
                self.series += self._of_typical(levelled, name)
            for total, what in (Total.SUM, "its sum"), (Total.OF_KEY, "its value"):
                for name in names.get(total, ()):
                    falls = falls_series(panel, name, levelled.figures(total, name), what, units.get(name), levelled)
                    self.series += [] if any(map(has_changed, own.by)) else falls
                    self.growing.update([name] if falls else [])
            if Total.OF_KEY in names:
                self.series += self._of_keys(levelled, tuple(own.by), names[Total.OF_KEY])

    def _of_keys(self, levelled: Levelled, key: tuple[str, ...], names: list[str]) -> Iterator[Swings]:
        tables = {name: levelled.figures(Total.OF_KEY, name) for name in names}
        for name, figures in tables.items():
            yield from self._of_values(levelled, name, figures)
        yield from _of_lost_keys(self._panel, levelled, key, tables.values())

    def _of_values(self, levelled: Levelled, name: str, figures: np.ndarray) -> list[Swings]:
        steps = np.abs(np.diff(figures[:, self._panel.sound(name)]))
        is_measured = np.count_nonzero(steps > 0) > np.count_nonzero(steps == 0)
        tracks = Tracks(self._panel, (name,), figures, MEASURED if is_measured else SET_BY_HAND)
        if not tracks.is_known.any():
            return []
        self.tracked.add(name)
        gaps = np.abs(tracks.values - tracks.forecasts)[:, -1]
        return tracks.swings(lambda at: self._shift(levelled, name, at, tracks.expected, figures, gaps, "its value"))

    def _of_typical(self, levelled: Levelled, name: str) -> list[Swings]:
        """Levels' typical values swing with their business, so only a factor such as a unit gives is unusual."""
        panel = self._panel
        if panel.typical(panel.figure(name, Facet.QUANTILE, 0.75)[0], name) == 0:
            return []  # the few other values come in clumps
        figures, is_sound = levelled.figures(Total.TYPICAL, name), panel.sound(name)
        sound = np.where(is_sound, figures, np.nan)
        if name not in self.tracked and levelled.is_constant(name, is_sound) and (np.abs(np.diff(sound)) > 0).any():
            return self._of_values(levelled, name, figures)  # a price list, or a rate for each currency
        usual = median(sound)[:, 0]
        kept = np.flatnonzero(np.count_nonzero(~np.isnan(sound), axis=1) >= MIN_PERIODS)
        gaps = np.full(len(usual), np.nan)
        gaps[kept] = np.abs(np.log(figures[kept, -1] / usual[kept]))
        if not (gaps >= LIMITS.swing * _OF_A_UNIT).any():
            return []
        errors = levelled.figures(Total.ERROR, name)

        def tell(at: int) -> Account:
            return self._shift(levelled, name, kept[at], usual, figures, gaps, "its typical value")

        # Where a level's own rows differ by factors, as delays and flight numbers do, so may its typical value.
        precision = np.nansum(np.where(errors > 0, errors, np.nan) ** -2.0, axis=0)  # rows / variance
        spread = panel.typical(
            np.sqrt(panel.present(name).clip(0, SAMPLE_ROWS) / np.where(precision, precision, np.inf)), name
        )
        # That gives a least factor, and no noise, or the wider limits of the first weeks would miss even cents.
        least = LIMITS.swing * np.hypot(errors[kept, -1], np.clip(_OF_A_SPREAD * spread, _OF_A_UNIT, 2 * _OF_A_UNIT))
        values = np.log(figures[kept])
        is_thin = errors[kept, -1] > spread / np.sqrt(_MIN_TYPICAL_ROWS)  # such as one invoice for freight
        values[(gaps[kept] < least) | is_thin, -1] = np.nan
        return [Swings((name,), values, np.hypot(errors[kept], _OF_A_UNIT), tell, cause=Cause.FAULT)]

    def _shift(
        self,
        levelled: Levelled,
        name: str,
        at: int,
        usual: np.ndarray,
        figures: np.ndarray,
        gaps: np.ndarray,
        what: str,
    ) -> Account:
        """It is the level's own unless most levels are far off too."""
        before, after = float(usual[at]), float(figures[at, -1])
        factor = after / before if before * after > 0 else None
        is_local = np.count_nonzero(gaps > min(gaps[at] / 2, 0.5)) <= np.count_nonzero(gaps >= 0) / 2
        told = Figures(Measure.MEDIAN, before, after, factor=factor, what=what, unit=self._units.get(name))
        is_damage = not 1 / RESCALED < (factor or 0) < RESCALED
        return Account(FindingKind.SHIFT, told, is_damage, _LOCATED if is_local else 0.01, levelled.conditions(at))


def falls_series(
    panel: Panel, name: str, figures: np.ndarray, what: str, unit: str | None, levelled: Levelled | None
) -> list[Swings]:
    """If the tracks only grow: by what share each is below its last value, unless that had collapsed.

    They do if they have risen in 8 periods, and have at most 2 falls to 100 rises. A level that has lost keys is
    not judged, and nor is a null or a placeholder, which loses them as they are filled in.
    """
    intact = np.where(panel.is_anchor, np.nan, figures)
    for period in (at for at, each in enumerate(panel.periods) if name in each.damaged):
        intact[intact[:, period] < values_before(intact[:, : period + 1])[:, -1] / RESCALED, period] = np.nan
    before = values_before(intact)
    if levelled:
        rows = levelled.figures(Total.ROWS, TABLE)
        has_lost_keys = rows < values_before(np.where(np.isnan(intact), np.nan, rows))
        before[has_lost_keys | levelled.is_unknown[:, None]] = np.nan
    past = np.where(panel.familiar(name), figures, np.nan)
    rises, falls = past > before, past < before
    if rises.any(axis=0).sum() < _MIN_RISES or falls.sum() > _FALLS_AT_MOST * rises.sum() or (past < 0).any():
        return []

    def tell(at: int) -> Account:
        old, new = float(before[at, -1]), float(figures[at, -1])
        told = Figures(Measure.COUNT, old, new, what=f"{what}, which only grows, fell from", unit=unit)
        return Account(FindingKind.SHIFT, told, new < old / RESCALED, 3, levelled.conditions(at) if levelled else ())

    size = np.where(before > 0, before, np.nan)
    # Among many counts, one is put right by a few now and then.
    noise = np.hypot(0.002, 2 / size) if levelled else np.full(size.shape, 1e-4)
    return [Swings((name,), (1 - figures / size).clip(0, 1), noise, tell, cause=Cause.FAULT, side=RISES)]


def _of_lost_keys(
    panel: Panel, levelled: Levelled, key: tuple[str, ...], tables: Collection[np.ndarray]
) -> Iterator[Swings]:
    """What the keys of the last sound period that are gone stood for: their share of the keys, or of a column's sum."""
    held, has_period = levelled.held, levelled.has_period
    earlier = last_known(np.where(panel.sound(*key) & has_period, 0.0, np.nan)[None])[0]
    sizes = [np.nan_to_num(np.abs(each[:, earlier])) for each in (held.astype(float), *tables)]
    gone = held[:, earlier] & ~held
    weights = np.array([each * gone / np.maximum(each.sum(axis=0), 1e-300) for each in sizes])
    values = np.where((earlier >= 0) & has_period, weights.sum(axis=1).max(axis=0), np.nan)

    def tell(_: int) -> Account:
        count, largest = int(gone[:, -1].sum()), int(weights[:, :, -1].sum(axis=0).argmax())
        had = int(held[:, earlier[-1]].sum())
        told = Figures(Measure.COUNT, after=count, what=f"of the last batch's {had} keys, it has lost")
        return Account(FindingKind.KEYS, told, False, _LOCATED, levelled.conditions(largest) if count == 1 else ())

    yield Swings(key, values[None], np.full((1, len(values)), 0.005), tell, cause=Cause.FAULT, side=RISES)
