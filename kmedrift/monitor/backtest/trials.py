"""The smallest planted faults that the usual rule catches, in batches that passed."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from kmedrift.checks.mmd.tolerances import Tolerated
from kmedrift.checks.usual import judging
from kmedrift.checks.usual.assessing import Assessor
from kmedrift.checks.usual.panel import Panel
from kmedrift.checks.usual.rule import LIMITS
from kmedrift.explain.smallest_faults import FAULTS, JOIN, SHARES, SmallestFaults
from kmedrift.monitor.backtest.planting import faults_for, planted
from kmedrift.monitor.definition import inputs
from kmedrift.monitor.definition.identity import identify
from kmedrift.monitor.definition.monitor import Monitor, Rolling
from kmedrift.monitor.outcome import Outcome
from kmedrift.monitor.runs import rolling
from kmedrift.reference.profiles import relations
from kmedrift.reference.profiles.profile import Past, Profile
from kmedrift.reference.profiles.profiling import Profiler
from kmedrift.store import Store
from kmedrift.tables.columns import Table, is_empty
from kmedrift.tables.large import sample_of
from kmedrift.tables.schema import Schema


@dataclass(frozen=True, eq=False)
class Trial:
    """A batch, and what its monitor judged it by."""

    frame: pd.DataFrame
    values: Table
    start: datetime
    profiler: Profiler
    past: Sequence[Past]

    @classmethod
    def of(cls, monitor: Monitor, batch: Any, outcome: Outcome, store: Store) -> Trial:
        assert isinstance(monitor.reference, Rolling)
        _, start = identify(outcome.batch_key, outcome.batch_time, monitor.timezone)
        with store.read() as connection:
            memory = rolling.recall(connection, monitor, monitor.reference, outcome.batch_key, start)
        assert memory.window is not None
        frame, settings = sample_of(inputs.read(monitor, batch)), replace(monitor.settings, segments=())
        schema, values = Schema.fit_and_read(frame, settings, None, memory.window.rows.settled_schema)
        past = [each.as_past(profile, start) for each, profile in memory.profiles]
        return cls(frame, values, start, Profiler(schema, settings, memory.latest), past)

    def profile(self, values: Table) -> Profile:
        return self.profiler.of_batch(self.frame, values, self.start)

    def caught(self, fault: str, shares: Mapping[str, float]) -> set[str]:
        """Of these columns, each with the fault in its share of rows, those that have a finding for it.

        They are judged in one go. A feature that reads two of them counts for neither.
        """
        settings, rng = self.profiler.settings, np.random.default_rng(self.profiler.settings.seed)
        held = {name: self.values[name] for name in shares if name in self.values and not is_empty(self.values[name])}
        faulty = {name: planted(column, fault, shares[name], rng) for name, column in held.items()}
        panel = Panel(self.past, Past(self.profile(self.values | faulty), self.start))
        own = defaultdict(list)
        for each in Assessor(panel.profiles[-1].roles, {}, settings.limit_scale, LIMITS).departures_of_rows(panel):
            if len(names := faulty.keys() & each.series.columns) == 1:
                own[names.pop()].append(each)
        tolerated = Tolerated.of(held, faulty, settings.tolerances)
        return {
            name
            for name, departures in own.items()
            if not all(map(tolerated.excuses, judging.findings_of(panel, departures, settings.limit_scale)))
        }


def smallest_faults(trials: Sequence[Trial]) -> list[SmallestFaults]:
    """For each column of the last trial, the share from which on most trials catch each fault."""
    if not trials:
        return []
    profile = trials[-1].profile(trials[-1].values)
    found: dict[str, dict[str, float | None]] = {name: {} for name in profile.roles}
    for fault in FAULTS:
        names = [name for name, role in profile.roles.items() if fault in faults_for(role)]
        for group in _groups(names, profile, unrelated=fault == JOIN):
            for name, share in _bisected(trials, fault, group).items():
                found[name][fault] = share
    return [SmallestFaults(name, shares) for name, shares in found.items()]


def _groups(names: Sequence[str], profile: Profile, *, unrelated: bool) -> Iterator[list[str]]:
    """Columns that can be faulty together.

    Other columns are measured from the clock and by a snapshot's key, and numbers by their breakdowns' levels.
    """
    partners: dict[str, set[str]] = defaultdict(set)
    for breakdown in profile.breakdowns:
        for level, (_, number) in product(breakdown.by, breakdown.arrays):
            partners[level].add(number)
            partners[number].add(level)
    for column, facet, others in profile.figures if unrelated else ():
        if facet in relations.FACETS:
            members = {column, *str(others).split(relations.SEPARATOR)}
            for name in members:
                partners[name] |= members
    groups: list[list[str]] = []
    for name in names:
        if name == profile.clock or (profile.trace and name in profile.trace.key):
            yield [name]
        elif group := next((each for each in groups if partners[name].isdisjoint(each)), None):
            group.append(name)
        else:
            groups.append([name])
    yield from groups


def _bisected(trials: Sequence[Trial], fault: str, names: Collection[str]) -> dict[str, float | None]:
    low, high = dict.fromkeys(names, 0), dict.fromkeys(names, len(SHARES))
    while middles := {name: (low[name] + high[name]) // 2 for name in names if low[name] < high[name]}:
        caught = _mostly_caught(trials, fault, {name: SHARES[at] for name, at in middles.items()})
        for name, at in middles.items():
            low[name], high[name] = (low[name], at) if name in caught else (at + 1, high[name])
    return {name: SHARES[at] if at < len(SHARES) else None for name, at in low.items()}


def _mostly_caught(trials: Sequence[Trial], fault: str, shares: Mapping[str, float]) -> set[str]:
    votes, needed = Counter[str](), len(trials) // 2 + 1
    for done, trial in enumerate(trials):
        undecided = {name: share for name, share in shares.items() if 0 < needed - votes[name] <= len(trials) - done}
        votes.update(trial.caught(fault, undecided) if undecided else ())
    return {name for name, count in votes.items() if count >= needed}
