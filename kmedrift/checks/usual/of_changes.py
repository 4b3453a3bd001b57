"""The series of a snapshot: what has changed since the one before, among the keys of its trace."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from kmedrift.checks.usual.forecasts import forecast
from kmedrift.checks.usual.panel import Panel
from kmedrift.checks.usual.rule import median, stabilised
from kmedrift.checks.usual.series import FALLS, RISES, Account, Cause, Series, Swings
from kmedrift.checks.usual.tracks import MIN_PERIODS, last_known
from kmedrift.reference.profiles.cells import TABLE
from kmedrift.reference.profiles.grouping import MAX_GROUPS, distinct_in
from kmedrift.reference.profiles.trace import HASHES, NULL, Trace
from kmedrift.settings import Role
from kmedrift.verdicts import Condition, Figures, FindingKind, Measure

_ABSENT = NULL + 2  # in place of a cell, for a key that a period did not have
_SEEN = 1 - 1 / HASHES  # of the changes: the others leave the hash as it was
_STALE_BELOW = 0.1  # of the usual changes
_MIN_EXPECTED = 8  # changes, for their absence to say anything
_FIXED_BELOW = 0.005  # of its values change, in a column whose levels make regions
_FOLLOWS_BELOW, _LASTING_BELOW = 0.3, 0.1  # of its values move, in a column that follows its key loosely, and closely
_MISALIGNED_FROM, _DAMAGED_FROM = 0.04, 0.1  # of the values move, beyond the usual
# Less than any account of the values themselves, which says what they changed to.
_MOVED_CLARITY, _CHANGED_CLARITY = 0.05, 0.001


@dataclass(frozen=True, eq=False)
class Changes:
    """Arrays have a row for each key of the batch's trace, and a column for each period."""

    panel: Panel
    trace: Trace

    @classmethod
    def of(cls, panel: Panel) -> Changes | None:
        """None unless most of the earlier periods had mostly the keys of the one before."""
        trace = panel.profiles[-1].trace
        if trace is None:
            return None
        past = [each.profile.trace for each in panel.periods[:-1] if each.profile.counted and not each.is_anchor]
        first = next((at for at, each in enumerate(past) if each and each.key == trace.key), len(past))
        recurs = [bool(each and each.standing) for each in past[first + 1 :]]
        return cls(panel, trace) if sum(recurs) > len(recurs) / 2 or (not recurs and trace.standing) else None

    @cached_property
    def has_lasting_values(self) -> bool:
        """Whether some column that varies follows its key, as far as is known. None does if keys only number rows."""

        def follows(name: str) -> bool:
            varies = distinct_in(self.panel.profiles[-1], name) > 1
            return varies and not self._typical(*self._moved(name), name) > _LASTING_BELOW

        return any(map(follows, self.trace.cells))

    def has_changed(self, name: str) -> bool:
        """Whether more than a few keys have another value than in the last period."""
        if name not in self.trace.cells:
            return False
        changed, shared = self._changed(name)
        return bool(changed[:, -1].sum() > 4 * _FIXED_BELOW * shared[:, -1].sum())

    def harmless_nulls(self, series: Series) -> Series:
        """Nulls that came with new keys, while the keys of the last sound period kept their values, destroy nothing."""

        def tell(at: int) -> Account:
            account, name = series.tell(at), series.columns[0]
            sound = [each for each in np.flatnonzero(self.panel.sound(name)) if each in self._matches]
            if account.kind is not FindingKind.NULLS or name not in self.trace.cells or not sound:
                return account
            cells = self._cells(name)
            before = cells[cells[:, -1] == NULL, sound[-1]]
            are_new = np.count_nonzero(before == _ABSENT) > 4 * np.count_nonzero(before < NULL)
            return replace(account, is_damage=account.is_damage and not are_new)

        return replace(series, tell=tell)

    def series(self, roles: Mapping[str, Role]) -> Iterator[Swings]:
        if np.count_nonzero(self._last >= 0) <= MIN_PERIODS:
            return
        yield from self._of_keys()
        names = [name for name in self.trace.cells if name in roles]
        changes = {name: self._changed(name) for name in names}

        def is_fixed(name: str) -> bool:
            return name in changes and self._typical(*changes[name], name) < _FIXED_BELOW and not self.has_changed(name)

        fixed = [(codes, breakdown.conditions) for codes, breakdown in self.trace.groups if is_fixed(breakdown.by[0])]
        for name, (changed, shared) in changes.items():
            yield from self._of_changed(name, changed, shared)
            yield from self._of_stale(name, changed, shared, fixed)
            if roles[name] is not Role.TIMESTAMP:
                yield from self._of_moved(name, roles[name])

    def of_standstill(self) -> list[Swings]:
        """The share of rows that are new, lost or changed, as if the batch had none. Empty while it is unknown."""
        if np.count_nonzero(self._last[:-1] >= 0) < MIN_PERIODS:
            return []
        changed = np.zeros(self._shape, bool)
        for name in self.trace.cells:
            changed |= self._changed(name)[0]
        own, before, shared = self._overlaps
        counts = np.append((changed.sum(axis=0) + own + before - 2 * shared)[:-1], 0)
        account = Account(FindingKind.REPEATED_BATCH, Figures(Measure.COUNT))
        return [self._swings((TABLE,), counts, own + before - shared, 0, lambda *_: account, FALLS, Cause.FAULT)]

    def _of_keys(self) -> Iterator[Swings]:
        """A small table's lost keys have a series of their own, by what they stood for."""
        own, before, shared = self._overlaps
        key = self.trace.key
        tell = _telling(FindingKind.KEYS, "keys that the last batch lacked", clarity=0.3)
        yield self._swings(key, own - shared, own * self._is_step(*key), 0.03, tell, RISES, Cause.BUSINESS)
        if self.panel.rows[-1] > MAX_GROUPS or self.panel.typical(self.panel.rows, TABLE) > MAX_GROUPS:
            tell = _telling(FindingKind.KEYS, "the last batch's keys that are gone", clarity=0.5)
            yield self._swings(key, before - shared, before * self._is_step(*key), 0.015, tell, RISES, Cause.FAULT)

    def _of_changed(self, name: str, changed: np.ndarray, shared: np.ndarray) -> Iterator[Swings]:
        if changed[:, -1].any():
            tell = _telling(FindingKind.CHANGES, "values that changed since the last batch", _CHANGED_CLARITY, _SEEN)
            counts, keys = changed.sum(axis=0), shared.sum(axis=0) * self._is_step(name)
            yield self._swings((name,), counts, keys, 0.03, tell, RISES, Cause.BUSINESS)

    def _of_stale(
        self,
        name: str,
        changed: np.ndarray,
        shared: np.ndarray,
        groupings: Sequence[tuple[np.ndarray, Callable[[int], tuple[Condition, ...]]]],
    ) -> Iterator[Swings]:
        """The whole column, or else each region, largest first, in which hardly a value has changed.

        Each is held to its own record, since one region's day off says nothing of another's.
        """
        sound, candidates = self.panel.sound(name), []
        if not changed[:, sound].any():
            return
        for codes, conditions in [(np.zeros(len(changed), int), lambda _: ()), *groupings]:
            order = np.argsort(codes, kind="stable")
            firsts = np.flatnonzero(np.diff(codes[order], prepend=-1))
            counts, keys = (np.add.reduceat(each[order], firsts, dtype=np.int32) for each in (changed, shared))
            expected = median(np.where(sound, counts / np.where(keys > 0, keys, np.nan), np.nan))[:, 0] * keys[:, -1]
            is_stale = (expected >= _MIN_EXPECTED) & (counts[:, -1] <= _STALE_BELOW * expected)
            is_stale &= np.count_nonzero(keys[:, sound], axis=1) >= MIN_PERIODS
            candidates += [(codes == at, conditions(at), counts[at], keys[at]) for at in np.flatnonzero(is_stale)]
        covered = np.zeros(len(changed), bool)
        for rows, within, counts, keys in sorted(candidates, key=lambda each: -each[0].sum()):
            if covered[rows].mean() < 0.5:
                covered |= rows
                tell = _telling(FindingKind.STALE, "values that changed since the last batch", 1, _SEEN, True, within)
                yield self._swings((name,), counts, keys, 0.003, tell, FALLS, Cause.FAULT)

    def _of_moved(self, name: str, role: Role) -> Iterator[Swings]:
        moved, shared = self._moved(name)
        what = "values that are unlike their key's last one"
        if role is Role.NUMBER:
            what = "values on the other side of the median than their key's last one"
        counts, keys = moved.sum(axis=0), shared.sum(axis=0)
        usual = self._typical(moved, shared, name)
        if usual < _FOLLOWS_BELOW and counts[-1] > (usual + _MISALIGNED_FROM) * keys[-1]:
            is_damage = bool(counts[-1] > (usual + _DAMAGED_FROM) * keys[-1])
            tell = _telling(FindingKind.MISALIGNED, what, _MOVED_CLARITY, _SEEN, is_damage)
            yield self._swings((name,), counts, keys, 0.02, tell, RISES, Cause.FAULT)

    def _swings(
        self,
        columns: tuple[str, ...],
        counts: np.ndarray,
        keys: np.ndarray,
        least: float,
        tell: Callable[[float, float], Account],
        side: int,
        cause: Cause,
    ) -> Swings:
        """Against its weekday, since many tables change only on working days. `least` is added to the noise.

        Reported periods count once their incident is over, which is how a region's days off become known.
        """
        values, noise = stabilised(counts, keys)
        known = np.where(self.panel.ignored(columns), np.nan, values)
        is_known, reported = (
            np.count_nonzero(~np.isnan(known[self.panel.sound(*columns)])) >= 3,
            self.panel.reported(columns),
        )
        forecasts = forecast(known, self.panel.starts, reported) if is_known else np.full(len(known), np.nan)

        def account(_: int) -> Account:
            usual = np.fmax(np.rint(np.sin(forecasts[-1]) ** 2 * (keys[-1] + 3 / 4) - 3 / 8), 0)
            return tell(float(usual / keys[-1]), float(counts[-1] / keys[-1]))

        options: dict[str, Any] = {"cause": cause, "side": side, "forecasts": forecasts[None]}
        return Swings(
            columns, np.where(is_known, values, np.nan)[None], np.hypot(noise, least)[None], account, **options
        )

    def _typical(self, marked: np.ndarray, shared: np.ndarray, name: str) -> float:
        keys = shared.sum(axis=0)
        return self.panel.typical(marked.sum(axis=0) / np.where(keys > 0, keys, np.nan), name)

    def _is_step(self, *columns: str) -> np.ndarray:
        """More changes are due after a longer gap than usual, and after a fault, which is then put right."""
        starts = np.array([each.timestamp() if each else np.nan for each in self.panel.starts])
        gaps = np.where(self._last >= 0, starts - starts[self._last], np.nan)
        return ~(gaps > 1.5 * median(gaps[None])[0, 0]) & ~self.panel.reported(columns)[self._last]

    def _changed(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Which keys' values differ from those of the period before, and which keys have a value in both."""
        hashes = self._cells(name) >> 1
        before = hashes[:, self._last]
        shared = (hashes < HASHES) & (before < HASHES) & (self._last >= 0)
        return shared & (hashes != before), shared

    def _moved(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The same for numbers that crossed their median and labels that changed, since the last aligned period.

        So a join that stays misaligned stays unusual, and the batch that puts it right is not.
        """
        cells, is_number = self._cells(name), self.panel.profiles[-1].roles[name] is Role.NUMBER
        moved, shared, last = np.zeros(self._shape, bool, "F"), np.zeros(self._shape, bool, "F"), None
        for period in np.flatnonzero((cells < NULL).any(axis=0)).tolist():
            own = cells[:, period]
            if last is not None:
                shared[:, period], differences = (own < NULL) & (last < NULL), own ^ last
                # The median may cross a number that has not changed.
                differ = (differences & 1 > 0) & (differences > 1) if is_number else differences > 0
                moved[:, period] = shared[:, period] & differ
            is_damaged = name in self.panel.periods[period].damaged
            if not (is_damaged and moved[:, period].sum() > _DAMAGED_FROM * shared[:, period].sum()):
                last = own
        return moved, shared

    def _cells(self, name: str) -> np.ndarray:
        cells, role = np.full(self._shape, _ABSENT, "uint8", order="F"), self.panel.profiles[-1].roles[name]
        for period, (trace, own, theirs) in self._matches.items():
            if name in trace.cells and self.panel.profiles[period].roles.get(name) is role:
                cells[own, period] = trace.codes(name)[theirs]
        return cells

    @cached_property
    def _matches(self) -> dict[int, tuple[Trace, np.ndarray, np.ndarray]]:
        """For each period that has a trace: the positions of the keys that it shares with the batch, in both."""
        traces = {at: each.profile.trace for at, each in enumerate(self.panel.periods) if not each.is_anchor}
        return {
            at: (each, *np.intersect1d(self.trace.ids, each.ids, assume_unique=True, return_indices=True)[1:])
            for at, each in traces.items()
            if each and each.key == self.trace.key
        }

    @cached_property
    def _shape(self) -> tuple[int, int]:
        return len(self.trace.ids), len(self.panel.periods)

    @cached_property
    def _last(self) -> np.ndarray:
        """For each period, the one before it, or -1 if either has no trace."""
        has_trace = np.isin(np.arange(len(self.panel.periods)), list(self._matches))
        return np.where(has_trace, last_known(np.where(has_trace, 0.0, np.nan)[None])[0], -1)

    @cached_property
    def _overlaps(self) -> np.ndarray:
        """Each period's keys, those of the one before, and those of both."""
        traces = {at: each[0] for at, each in self._matches.items()}
        steps = enumerate(self._last.tolist())
        return np.array([traces[at].overlap(traces[last]) if last >= 0 else (0, 0, 0) for at, last in steps]).T


def _telling(
    kind: FindingKind,
    what: str,
    clarity: float,
    seen: float = 1.0,
    is_damage: bool = False,
    within: tuple[Condition, ...] = (),
) -> Callable[[float, float], Account]:
    """Of the rows that are counted, the trace shows a share `seen`."""

    def tell(before: float, after: float) -> Account:
        figures = Figures(Measure.SHARE, min(before / seen, 1), min(after / seen, 1), what=what)
        return Account(kind, figures, is_damage, clarity, within)

    return tell
