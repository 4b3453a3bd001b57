"""Levels that succeed one another, as app versions and campaigns do, so that no share of one is usual for long."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from kmedrift.checks.usual.panel import Panel
from kmedrift.checks.usual.rule import stabilised
from kmedrift.checks.usual.series import RISES, Account, Cause, Swings
from kmedrift.reference.profiles.cells import Facet
from kmedrift.verdicts import Figures, FindingKind, Measure

_VERSION = re.compile(r"\D*(\d{1,9}(?:\.\d{1,9})+).*")
_FIRST_PERIODS = 3  # whose levels were there from the start
_MAIN_SHARE, _MIN_ROWS = 0.15, 10
_FADED_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class Turnover:
    """`counts` are levels by periods. `is_outdated` marks the levels that cannot be a successor in the batch."""

    column: str
    counts: np.ndarray
    is_outdated: np.ndarray

    @classmethod
    def of(cls, panel: Panel, column: str) -> Turnover | None:
        """None unless an earlier period, reported or not, has shown it.

        One does if a higher version number came, or if a level that came and took 15% of the rows has lost half of its
        share to another such.
        """
        levels, counts = panel.counts(column, Facet.LEVEL)
        held, rows = counts[:, :-1] > 0, counts.sum(axis=0)
        was_held = np.asarray(held.any(axis=1))
        is_old: np.ndarray = held[:, np.flatnonzero(rows[:-1])[:_FIRST_PERIODS]].sum(axis=1) > 0
        if not (has_come := was_held & ~is_old).any() or panel.unlisted(column, Facet.LEVEL).any():
            return None
        first, shares = (counts > 0).argmax(axis=1), counts / rows.clip(1)
        versions = [_version(panel.label(column, each)) for each in levels]
        known = [each for each, is_known in zip(versions, was_held, strict=True) if each and is_known]
        is_version = np.array([bool(each) for each in versions])
        if known and counts[is_version, :-1].sum() > 0.8 * rows[:-1].sum():
            newest = max(known)
            if is_old[versions.index(newest)]:
                return None
            return cls(column, counts, is_old | np.array([each < min(known) for each in versions]))
        main = np.flatnonzero(~is_old & ((shares >= _MAIN_SHARE) & (counts >= _MIN_ROWS)).any(axis=1))
        peaks, lately = shares[main].max(axis=1), shares[main, -2:].max(axis=1)
        has_faded, stays = lately < peaks / 2, (counts[main] > 0).sum(axis=1) >= 2
        succeeds = (first[main][:, None] > first[main]) & (stays & (lately >= peaks / 2))[:, None] & stays & has_faded
        is_lasting = np.array([(counts[at, first[at] : shares[at].argmax() + 2] > 0).all() for at in main], bool)
        return cls(column, counts, is_old | has_come) if (succeeds & is_lasting).any() else None

    def series(self) -> Swings:
        """The rows that outdated levels have gained which had all but gone in the period before."""
        rows = self.counts.sum(axis=0)
        had_faded = np.roll(self.counts / rows.clip(1), 1, axis=1) < _FADED_SHARE
        is_back = had_faded & (np.cumsum(self.counts > 0, axis=1) > _FIRST_PERIODS)
        is_back[:, -1] |= had_faded[:, -1] & self.is_outdated & ~self.counts[:, -2].astype(bool)
        back = np.append(np.nan, (self.counts * is_back).sum(axis=0)[1:])
        figures = Figures(Measure.SHARE, 0.0, float(back[-1] / max(rows[-1], 1)), what="outdated levels")
        values, noise = stabilised(back[None], rows)
        account = Account(FindingKind.LEVELS, figures, clarity=0.5)
        return Swings((self.column,), values, np.hypot(noise, 0.05), lambda _: account, cause=Cause.FAULT, side=RISES)


def _version(label: str | None) -> tuple[int, ...]:
    match = _VERSION.fullmatch(label or "")
    return tuple(map(int, match[1].split("."))) if match else ()
