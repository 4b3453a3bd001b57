"""A reference that outlives its source: column roles and, for each period, its profile and a sample of its rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from kmedrift.errors import InputError
from kmedrift.periods import Calendar
from kmedrift.reference.census import Census, Cut
from kmedrift.reference.coding import Coding
from kmedrift.reference.packing import packed, unpacked
from kmedrift.reference.precision import has_last_digits
from kmedrift.reference.profiles.figures import add_distinct_share
from kmedrift.reference.profiles.profile import Profile
from kmedrift.reference.profiles.profiling import Profiler
from kmedrift.reference.samples import stored_array
from kmedrift.settings import FEWEST_PERIODS, Role, Settings
from kmedrift.tables.calendar import Clock, only_clock, timestamp_columns
from kmedrift.tables.columns import Column, Times, group_numbers, named_columns, take
from kmedrift.tables.dates import read_times
from kmedrift.tables.fields import VALUES_TESTED, Content, Field
from kmedrift.tables.large import AnyTable, sample_of
from kmedrift.tables.sampling import sample_rows
from kmedrift.tables.schema import Schema
from kmedrift.tables.selection import chooser, monitored_columns, require_columns, stated_roles, why_stated

# A period's sample is bounded by rows and by cells. A reference of few periods has larger samples.
PERIOD_ROWS, PERIOD_CELLS = 5_000, 1_000_000
PROFILED_CELLS = 16_000  # where the profile decides, and the sample gives only the row-level p-value
REFERENCE_ROWS, REFERENCE_CELLS = 200_000, 10_000_000
_FEWEST_SAMPLE_ROWS, _FEWEST_WIDE_ROWS = 250, 64
_SETTLING_ROWS = 100


@dataclass(frozen=True, eq=False)
class Period:
    start: datetime | None
    rows: int  # before sampling
    fingerprint: str
    sample: pa.Table = field(repr=False)
    distinct: Mapping[str, float] = field(default_factory=dict)  # the share of each identifier's values that differ
    profile: Profile | None = field(default=None, repr=False)
    digits: Mapping[str, int] | None = None  # of each number, if the sample is coded
    exact: Sequence[str] = ()  # the identifiers that are long numbers with all their digits


@dataclass(frozen=True, eq=False)
class Reference:
    """A sample holds no excluded column, and its groups are numbered afresh.

    A monitor's batch has a coded sample, with only the nulls of text, identifiers and times. A table that somebody
    asked to have stored `keeps_values`, and has no profiles.
    """

    periods: tuple[Period, ...]
    schema: Schema
    unwatched: tuple[str, ...] = ()  # the names of the table's other columns
    time_column: str | None = None
    group: str | None = None
    keeps_values: bool = False

    @classmethod
    def of(
        cls,
        table: AnyTable,
        settings: Settings,
        start: datetime | None = None,
        earlier: Schema | None = None,
        latest: Profile | None = None,
        cells: int = PERIOD_CELLS,
    ) -> Reference:
        """With a `start` the table is one batch, whose sample has about so many `cells`.

        An `earlier` reference's fields hold where they still fit, and the `latest` profile hands on what it follows.
        """
        frame = sample_of(table)
        if not len(frame):
            raise InputError("the reference has no rows")
        columns = named_columns(frame, "reference")
        if start is None:  # a batch may lack a column that the settings name: it may yet become the normal
            require_columns(settings.segments, columns, "segments")
            monitored_columns(columns, (), settings)
        time_column, times = (None, None) if start is not None else _time_column(columns, settings)
        calendar = Calendar.of(settings.period or "1D")
        cut = Clock.of(times).periods(calendar) if times else [(start, np.arange(len(frame)))]
        labels = np.zeros(len(frame), int)
        for position, (begins, rows) in enumerate(cut):
            labels[rows] = position if begins else -1
        kept = replace(settings, columns=settings.columns and (*settings.columns, *settings.segments))
        schema, read = Schema.fit_and_read(table, kept, labels if len(cut) > 1 else None, earlier)
        groups = group_numbers(columns[settings.group]) if settings.group and settings.group in columns else None
        size = _sample_size(read.values(), None if start is not None else len(cut), cells)
        rng = np.random.default_rng(settings.seed)
        identifiers = [name for name, role in schema.roles.items() if role is Role.IDENTIFIER and name in columns]
        exact = [name for name in identifiers if has_last_digits(columns[name])]
        valued = {*(name for name, field in schema.fields.items() if field.is_tested), *settings.segments}
        valued |= {name for name, role in settings.roles.items() if role is Role.NUMBER}  # the time test's clock
        census = Census(table, settings, Cut(time_column, calendar, times.values.tz) if time_column and times else None)

        coding = None if start is None else Coding.of({name: read[name] for name in read if name in valued})
        profile = None if start is None else Profiler(schema, settings, latest).of_batch(table, read, start)

        def period(begins: datetime | None, rows: np.ndarray) -> Period:
            chosen = sample_rows(rows, size, groups, rng)
            some = take(read, chosen) if coding is None else coding(take(read, chosen))
            arrays = {name: stored_array(each, values=not coding or name in valued) for name, each in some.items()}
            if time_column and times:
                arrays[time_column] = stored_array(times.take(chosen), values=True)
            if settings.group and groups is not None:
                arrays[settings.group] = pa.array(groups[chosen])
            shares = {name: census.distinct_share(name, begins) for name in identifiers}
            if profile:
                for name, share in shares.items():
                    add_distinct_share(profile, name, share)
            counted = census.rows(begins), census.fingerprint(begins)
            return Period(begins, *counted, pa.table(arrays), shares, profile, coding.digits if coding else None, exact)

        periods = tuple(period(*each) for each in cut)
        unwatched = tuple(name for name in schema.unwatched if name not in periods[0].sample.column_names)
        return cls(
            periods, schema, unwatched, time_column, settings.group if groups is not None else None, start is None
        )

    @classmethod
    def join(cls, references: Iterable[Reference]) -> Reference:
        """The periods of all, oldest first, with the columns and roles of the last.

        A column that older periods lack, or hold in another form, waits until enough periods have it.
        """
        *older, newest = references
        forms = newest._forms
        unlike = [{name for name, form in forms.items() if not each._fits(name, form)} for each in older]
        alike = [each for each, names in zip(older, unlike, strict=True) if not names]
        waiting = set[str]().union(*unlike)
        if waiting == set(forms) or sum(len(each.periods) for each in [*alike, newest]) >= FEWEST_PERIODS:
            older, waiting = alike, set()
        names = [name for name in forms if name not in waiting]
        periods = tuple(
            period if period.sample.column_names == names else replace(period, sample=period.sample.select(names))
            for each in [*older, newest]
            for period in each.periods
        )
        fields = dict(newest.schema.select(names).fields)
        for each in [*older, newest]:  # a column without values says nothing new
            fields |= {name: each.schema.fields[name] for name in fields if name in each.roles}
        schema = replace(newest.schema, fields=fields)
        return replace(newest, periods=periods, schema=schema, unwatched=(*newest.unwatched, *sorted(waiting)))

    @cached_property
    def roles(self) -> dict[str, Role]:
        """A column without values has none yet."""
        return {name: own.role for name, own in self.schema.fields.items() if own.content is not Content.NOTHING}

    @property
    def settled_schema(self) -> Schema | None:
        """The one that later batches keep. A guess from a handful of rows is made again."""
        return self.schema if self.rows >= _SETTLING_ROWS else None

    def schema_for(self, settings: Settings, periods: np.ndarray | None = None) -> Schema:
        """Under settings that may have changed since. It has only the columns of which the samples hold enough."""
        fields, stated = dict(self.schema.fields), stated_roles(settings)
        unheld = [name for name in fields if stated.get(name) in VALUES_TESTED and not fields[name].is_tested]
        for name in stated.keys() & fields.keys():
            if stated[name] not in VALUES_TESTED:
                fields[name] = replace(fields[name], role=stated[name], reason=why_stated(name, settings))
        unwatched = (*unheld, *(name for name in self._forms if name not in fields), *self.unwatched)
        held = replace(settings, exclude=(*settings.exclude, *unwatched))
        schema = Schema({}, settings.columns, settings.exclude)
        if any(map(chooser(held, fields), fields)):
            schema = Schema.fit(self.frame, held, periods, Schema(fields))
        return replace(schema, unwatched=(*schema.unwatched, *unwatched))

    @property
    def rows(self) -> int:
        return sum(period.rows for period in self.periods)

    @property
    def valued(self) -> list[str]:
        """The columns whose values its samples hold."""
        return [name for name, own in self.schema.fields.items() if self.keeps_values or own.is_tested]

    @property
    def digits(self) -> dict[str, int] | None:
        """The fewest that any period has of each number, if any sample is coded."""
        coded = [period.digits for period in self.periods if period.digits is not None]
        return {name: min(each.get(name, 99) for each in coded) for name in set().union(*coded)} if coded else None

    def distinct_shares(self, identifier: str) -> tuple[list[float], list[int]]:
        """The share of its values that differ in each period, and that period's rows."""
        periods = [period for period in self.periods if identifier in period.distinct]
        return [period.distinct[identifier] for period in periods], [period.rows for period in periods]

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The samples, one after the other."""
        frame = self._table().to_pandas()
        if self.group in frame and self.time_column is None:
            # Each batch numbered its own groups.
            sizes = [len(period.sample) for period in self.periods]
            frame[self.group] += np.repeat(np.arange(len(sizes)) << 40, sizes)
        return frame

    @cached_property
    def like(self) -> pd.DataFrame:
        """Rows with the reference's names and types, by which to read a batch."""
        return self.periods[-1].sample.select([name for name in self._forms if name != self.group]).to_pandas()

    def to_bytes(self) -> bytes:
        periods = [
            {
                **vars(each),
                "start": each.start and each.start.isoformat(),
                "sample": len(each.sample),
                "profile": each.profile and each.profile.to_dict(),
            }
            for each in self.periods
        ]
        named = {name: getattr(self, name) for name in ("unwatched", "time_column", "group", "keeps_values")}
        described = {"periods": periods, "schema": self.schema.to_dict(), **named}
        return packed(described, self._table())

    @classmethod
    def from_bytes(cls, data: bytes) -> Reference:
        (described, table), periods, offset = unpacked(data), [], 0
        for own in described["periods"]:
            typed = {
                "start": own["start"] and datetime.fromisoformat(own["start"]),
                "sample": table.slice(offset, own["sample"]),
                "profile": own.get("profile") and Profile.from_dict(own["profile"]),
            }
            periods.append(Period(**{**own, **typed}))
            offset += own["sample"]
        typed = {"schema": Schema.from_dict(described["schema"]), "unwatched": tuple(described["unwatched"])}
        return cls(**{**described, **typed, "periods": tuple(periods)})

    @cached_property
    def _forms(self) -> dict[str, Field | None]:
        """None for a column that has no values yet, or is not tested."""
        names = self.periods[-1].sample.column_names
        return {name: self.schema.fields[name] if name in self.roles else None for name in names}

    def _fits(self, name: str, other: Field | None) -> bool:
        if name not in self._forms:
            return False
        own = self._forms[name]
        if own is None or other is None or not (own.is_tested or other.is_tested):
            return True
        return own.role == other.role and len({own.unit, other.unit} - {None}) < 2

    def _table(self) -> pa.Table:
        samples = [period.sample for period in self.periods]
        schemas = [sample.schema for sample in samples]
        if all(schema.equals(schemas[-1]) for schema in schemas):
            return pa.concat_tables(samples)
        columns = {}
        for name in schemas[-1].names:
            parts = [sample[name] for sample in samples]
            kinds = list(dict.fromkeys(part.type for part in reversed(parts) if part.type != pa.null())) or [pa.null()]
            is_mixed_numbers = len(kinds) > 1 and self.roles.get(name) is Role.NUMBER
            kind = pa.float64() if is_mixed_numbers else kinds[0]
            columns[name] = pa.chunked_array([chunk for part in parts for chunk in _cast(part, kind).chunks], kind)
        return pa.table(columns)


def _cast(part: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    """Identifiers may have changed type, and vectors their width: what cannot be cast keeps only its nulls."""
    try:
        return part.cast(kind, safe=False)
    except pa.ArrowException:
        filler = "" if pa.types.is_string(kind) else None if pa.types.is_nested(kind) else 0
        return pa.chunked_array([pa.array([filler] * len(part), kind, mask=part.is_null().to_numpy())])


def _time_column(columns: Mapping[str, pd.Series], settings: Settings) -> tuple[str | None, Times | None]:
    allowed = {name: series for name, series in columns.items() if name not in settings.exclude}
    name = settings.time_column
    if name is None:
        found = timestamp_columns(allowed)
        name = only_clock(allowed) if settings.period and found else next(iter(found)) if len(found) == 1 else None
    if name is None or name not in allowed:
        return None, None
    times = read_times(name, allowed[name])
    if times.missing().all():
        return None, None
    first, last = Clock.of(times).span()
    is_clock = settings.time_column or settings.period or last - first < 3 * 366 * 86_400  # not dates of birth
    return (name, times) if is_clock else (None, None)


def _sample_size(columns: Iterable[Column], periods: int | None, cells: int) -> int:
    width = sum(np.prod(np.shape(getattr(column, "values", ()))[1:], dtype=int) for column in columns) or 1
    size = max(min(PERIOD_ROWS, cells // width), min(_FEWEST_SAMPLE_ROWS, 5 * cells // width), _FEWEST_WIDE_ROWS)
    return int(size if periods is None else max(size, min(REFERENCE_ROWS, REFERENCE_CELLS // width) // periods))
