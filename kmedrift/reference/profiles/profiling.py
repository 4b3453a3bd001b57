"""Making the profile of a table, or of each of its periods, in one pass over the rows."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pandas as pd

from kmedrift.reference.profiles import figures, relations
from kmedrift.reference.profiles.breakdowns import breakdowns_of
from kmedrift.reference.profiles.cells import TABLE, Facet, Key
from kmedrift.reference.profiles.counting import SKETCH_SIZE, Tally
from kmedrift.reference.profiles.named_metrics import metrics_in
from kmedrift.reference.profiles.profile import Profile
from kmedrift.reference.profiles.tracing import trace_of
from kmedrift.settings import Role, Settings
from kmedrift.tables.aspects import DAY, wall_seconds
from kmedrift.tables.calendar import Calendar
from kmedrift.tables.columns import Levels, Numbers, Table, Times, Vectors, named_columns, row_count, take
from kmedrift.tables.large import AnyTable, LargeTable, sample_of
from kmedrift.tables.schema import Schema
from kmedrift.tables.segments import segments_of

_SAMPLE_ROWS, _SAMPLE_CELLS = 100_000, 2_000_000
_HASHED_ROWS = 2_000_000  # among which a large table's duplicates are counted
_LONGEST_BATCH = 35 * DAY  # for a timestamp that nobody named to be taken for the clock
_HOUR = 3600


@dataclass(frozen=True)
class Profiler:
    """How one table's batches are profiled. The `earlier` profile hands on its clock and the relations it follows."""

    schema: Schema
    settings: Settings
    earlier: Profile | None = None

    def of_batch(self, table: AnyTable, values: Table, start: datetime | None) -> Profile:
        """`values` are the frame, or the sample of a large table, as the schema reads it."""
        if not len(table) or not values:
            return Profile(len(table))
        timing = self._timing(values, start)
        if isinstance(table, LargeTable):
            tally = self._tallies(table, list(values), {0: timing}, lambda frame: np.zeros(len(frame), int))[0]
        else:
            tally = self._tally(values, timing)
        profile = self._by_level(self._profile(tally, values, timing, len(table)), table, values)
        profile = replace(profile, metrics=metrics_in(table, self.schema, self.settings).get(0, {}))
        return self._with_segments(profile, sample_of(table), values, timing)

    def of_periods(
        self,
        frame: pd.DataFrame,
        values: Table,
        periods: Sequence[tuple[datetime | None, np.ndarray]],
        large: tuple[LargeTable, Callable[[pd.DataFrame], np.ndarray]] | None = None,
    ) -> Iterator[Profile]:
        """Each has a start and its rows in the `frame`. With a `large` table comes each row's position among them."""
        parts = [take(values, rows) for _, rows in periods]
        timings = {at: self._timing(part, periods[at][0]) for at, part in enumerate(parts)}
        tallies = self._tallies(large[0], list(values), timings, large[1]) if large else {}
        scale, profiler = large[0].rows / large[0].chunks.rows if large else 1, self
        metrics = metrics_in(large[0], self.schema, self.settings, large[1]) if large else {}
        for at, part in enumerate(parts):
            tally = tallies.get(at) or self._tally(part, timings[at])
            profile = profiler._profile(tally, part, timings[at], round(tally.rows * scale))
            rows = frame.iloc[periods[at][1]]
            own = metrics.get(at, {}) if large else metrics_in(rows, self.schema, self.settings).get(0, {})
            profile = replace(profiler._by_level(profile, None if large else rows, part), metrics=own)
            yield self._with_segments(profile, rows, part, timings[at])
            profiler = replace(self, earlier=profile)

    def _by_level(self, profile: Profile, table: AnyTable | None, values: Table) -> Profile:
        """With its trace, unless the `values` are a sample and there is no whole `table`, and with its breakdowns."""
        if table is not None:
            profile = replace(profile, trace=trace_of(table, values, profile, self.earlier, self.schema, self.settings))
        return replace(profile, breakdowns=list(breakdowns_of(values, profile, self.settings)))

    def _with_segments(self, whole: Profile, frame: pd.DataFrame, values: Table, timing: _Timing) -> Profile:
        """A segment follows the relations that the whole does, and says nothing of the hours that the batch covers."""
        segments = segments_of(named_columns(frame, "batch"), self.settings.segments)
        of_part = replace(self, settings=replace(self.settings, volume=False), earlier=whole)
        for segment in segments if len(segments) > 1 else ():
            part, own = take(values, segment.rows), replace(timing, length=None)
            profile = of_part._profile(of_part._tally(part, own), part, own, len(segment.rows), True)
            # Within one customer's rows, even a name looks like a category.
            labels = {key: label for key, label in profile.labels.items() if key in whole.labels}
            whole.segments[segment.key] = replace(profile, labels=labels)
        return whole

    def _timing(self, values: Table, start: datetime | None) -> _Timing:
        times = {name: column for name, column in values.items() if isinstance(column, Times)}
        clock = self.settings.time_column or (self.earlier and self.earlier.clock) or _shortest(times)
        if clock not in times:
            return _Timing(None, Times(pd.DatetimeIndex([start])) if start else None)
        begins = wall_seconds(Times(pd.DatetimeIndex([start])), like=times[clock])[0] if start else np.nan
        if start and self.settings.time_column and self.settings.period and self.settings.volume:
            return _Timing(clock, begins=begins, length=Calendar.of(self.settings.period).length)
        # The batch's time may then be anything, such as that of the run.
        wall = wall_seconds(times[clock])
        middle = 0 if np.isnan(wall).all() else np.nanmedian(wall)
        return _Timing(clock, begins=begins if 0 <= middle - begins < DAY else middle // DAY * DAY)

    def _tally(self, values: Table, timing: _Timing, hashed_share: float = 1.0) -> Tally:
        clock = values[timing.clock] if timing.clock else timing.start
        assert clock is None or isinstance(clock, Times)
        tally = Tally.of(values, self.schema.roles, clock, hashed_share)
        if timing.clock and clock is not None:
            offsets = wall_seconds(clock) - timing.begins
            tally.newest = float(np.fmax.reduce(offsets, initial=-np.inf))
            if timing.length:
                outside = (offsets < -_HOUR) | (offsets >= timing.length + _HOUR)  # the clocks may change
                tally.counts[timing.clock, Facet.OUTSIDE.value, ""] = int(np.count_nonzero(outside))
        return tally

    def _tallies(
        self,
        table: LargeTable,
        names: list[str],
        timings: Mapping[int, _Timing],
        positions: Callable[[pd.DataFrame], np.ndarray],
    ) -> dict[int, Tally]:
        schema, share = self.schema.select(names), min(_HASHED_ROWS / table.chunks.rows, 1.0)

        def of_chunk(frame: pd.DataFrame, _: int) -> dict[int, Tally]:
            values, own = schema.read(frame), positions(frame)
            parts = {at: np.flatnonzero(own == at) for at in np.unique(own[own >= 0]).tolist()}
            return {
                at: self._tally(values if len(rows) == len(frame) else take(values, rows), timings[at], share)
                for at, rows in parts.items()
            }

        def add(own: dict[int, Tally], more: dict[int, Tally]) -> dict[int, Tally]:
            return own | {at: own[at].add(each) if at in own else each for at, each in more.items()}

        return table.chunks.fold(of_chunk, add)

    def _profile(
        self,
        tally: Tally,
        sample: Table,
        timing: _Timing,
        rows: int,
        only_followed: bool = False,
    ) -> Profile:
        roles, rng = {name: self.schema.fields[name].role for name in sample}, np.random.default_rng(0)
        profile = Profile(rows, tally.rows, roles, timing.clock, dict(tally.counts))
        size = min(_SAMPLE_ROWS, max(_SAMPLE_CELLS // len(sample), 10_000))
        if row_count(sample) > size:
            sample = take(sample, np.sort(rng.choice(row_count(sample), size, replace=False, shuffle=False)))
        for name, column in sample.items():
            _add_column(profile, name, column, tally)
        hashes = np.concatenate(tally.row_hashes)
        repeated = 1 - len(pd.unique(hashes)) / len(hashes) if len(hashes) else 0
        profile.counts[TABLE, Facet.DUPLICATES.value, ""] = round(tally.rows * repeated)
        if timing.clock and isinstance(clock := sample[timing.clock], Times) and np.isfinite(tally.newest):
            if self.settings.volume:  # or the batch may be any part of a period
                figures.add_extent(profile, timing.clock, wall_seconds(clock) - timing.begins)
            # As an instant, where the column has a zone.
            offset = clock.values.max().utcoffset() if clock.values.tz and not clock.missing().all() else None
            begins = float(timing.begins - (offset.total_seconds() if offset else 0))
            profile.figures[timing.clock, Facet.NEWEST.value, ""] = (begins + tally.newest) // 60 * 60, 0
            profile.figures[timing.clock, Facet.NEWEST.value, "begins"] = begins, 0

        followed = _followed(self.earlier)
        wanted = {name for y, _, x in followed for name in (y, *str(x).split(relations.SEPARATOR))}
        names = [n for n in sample if roles[n] is not Role.CALENDAR and (n in wanted or not only_followed)]
        # A thin batch, as on a Sunday, cannot show a relation, and must still hand it on.
        held = (key for key in followed if {key[0], *str(key[2]).split(relations.SEPARATOR)} <= set(names))
        profile.figures.update(dict.fromkeys(held, (np.nan, np.nan)))
        if names:
            some = rng.permutation(row_count(sample))[: relations.rows_for(len(names))]
            profile.figures.update(relations.relations_of({n: sample[n].take(some) for n in names}, followed))
        return profile


def as_of_sample(profile: Profile, rows: int, valued: Collection[str]) -> Profile:
    """What holds of a batch of so many `rows`, given the profile of a sample that kept only the `valued` columns."""
    is_whole = rows == profile.counted and set(valued) >= profile.roles.keys()

    def holds(key: Key) -> bool:
        name, facet, other = key
        if facet in (Facet.DUPLICATES, Facet.DISTINCT, Facet.EXTENT):
            return is_whole or (name in valued and facet == Facet.DISTINCT and profile.figures[key][0] < SKETCH_SIZE)
        is_related = facet not in relations.FACETS or set(str(other).split(relations.SEPARATOR)) <= set(valued)
        return facet in (Facet.NULL, Facet.NULL_WITH) or (name in valued and is_related)

    return replace(
        profile,
        rows=rows,
        roles={name: role for name, role in profile.roles.items() if name in valued},
        clock=profile.clock if profile.clock in valued else None,
        counts={key: count for key, count in profile.counts.items() if holds(key)},
        figures={key: figure for key, figure in profile.figures.items() if holds(key)},
        sketches=profile.sketches if is_whole else {},
        trace=profile.trace if is_whole else None,
        breakdowns=profile.breakdowns if is_whole else (),
        metrics=profile.metrics if is_whole else {},
    )


@dataclass(frozen=True)
class _Timing:
    """Without a `clock`, lags are from the batch's `start`. Seconds are on the clock's wall."""

    clock: str | None
    start: Times | None = None
    begins: float = 0.0
    length: int | None = None  # of the period, if the batch is meant to be one


def _shortest(times: Mapping[str, Times]) -> str | None:
    """The timestamp whose rows span the least time, if they could be one batch's."""
    known = {name: wall[~np.isnan(wall)] for name, column in times.items() for wall in [wall_seconds(column)]}
    spans = {name: np.ptp(np.quantile(wall, (0.05, 0.95))) for name, wall in known.items() if len(wall)}

    def length(name: str) -> float:
        """One date spans its day. One moment may be the time of the load, and comes last."""
        return spans[name] or (_LONGEST_BATCH if known[name][0] % DAY else DAY)

    best = min(sorted(spans), key=length, default=None)
    return best if best is not None and spans[best] <= _LONGEST_BATCH else None


def _followed(profile: Profile | None) -> list[Key]:
    return [key for key in (profile.figures if profile else ()) if key[1] in relations.FACETS]


def _add_column(profile: Profile, name: str, column: object, tally: Tally) -> None:
    role, present = profile.roles[name], tally.rows - tally.counts[name, Facet.NULL.value, ""]
    if isinstance(column, Times):
        figures.add_stamp(profile, name, column)
    if role is Role.CALENDAR or not present or not isinstance(column, Numbers | Levels | Vectors):
        return
    weight = tally.rows / len(column)
    if isinstance(column, Vectors):
        figures.add_vectors(profile, name, column, tally.sums[name] / present)
        return
    figures.add_distinct(profile, name, tally.smallest_hashes[name], sketched=role is not Role.NUMBER)
    if isinstance(column, Numbers) and role is Role.NUMBER:
        figures.add_numbers(profile, name, column.values, weight, float(tally.sums[name][0]))
        return
    if name in tally.levels:
        figures.add_levels(profile, name, tally.levels[name])
    else:
        figures.add_commonest(profile, name, column, weight)
    if isinstance(column, Levels):
        shapes = [key for key in tally.counts if key[0] == name and key[1] == Facet.SHAPE]
        figures.keep_commonest(profile, name, Facet.SHAPE, {key[2]: profile.counts.pop(key) for key in shapes})
        if role is Role.TEXT:
            figures.add_words(profile, name, column)
