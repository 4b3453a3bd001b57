"""A batch's profile: counts of all its rows, and figures from a bounded sample of them. It holds no personal data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from functools import cached_property
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np

from kmedrift.reference.profiles.cells import Key, Total
from kmedrift.reference.profiles.trace import Trace
from kmedrift.settings import Role
from kmedrift.verdicts import Condition

Figure = tuple[float, float]  # a value and its standard error
_KEYED = ("counts", "figures", "labels")


@dataclass(frozen=True, eq=False)
class Breakdown:
    """Rounded figures for each group of rows that share the levels of some columns."""

    by: Sequence[str]
    ids: list[int]  # the groups' short hashes
    names: list[list[str | None]]  # for each of those columns, the groups' labels or tokens; None is null
    figures: dict[str, dict[str, list[float]]]  # by `Total` and column; NaN is none
    exact: Sequence[float] = ()  # a metric's values as its bounds see them, which are never stored

    def take(self, groups: Sequence[int] | np.ndarray) -> Breakdown:
        """Of one that has no figures yet."""
        return Breakdown(self.by, [self.ids[at] for at in groups], [[n[at] for at in groups] for n in self.names], {})

    def conditions(self, group: int) -> tuple[Condition, ...]:
        named = ((column, names[group]) for column, names in zip(self.by, self.names, strict=True))
        return tuple(Condition(column, is_null=name is None, equals=name) for column, name in named)

    def to_dict(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.name != "exact"}

    @cached_property
    def arrays(self) -> dict[tuple[str, str], np.ndarray]:
        """The figures, once they are all there, for the many later batches that are held against them."""
        return {(total, name): np.array(own) for total, each in self.figures.items() for name, own in each.items()}

    @cached_property
    def largest_errors(self) -> dict[str, float]:
        """Among the groups, for each column that has any."""
        known = {name: [e for e in own if e == e] for name, own in self.figures.get(Total.ERROR, {}).items()}
        return {name: max(own) for name, own in known.items() if own}


class Entries(NamedTuple):
    """A profile's counts or figures as arrays. Equal keys have equal `hashes`, within one process."""

    keys: list[Key]
    hashes: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, entries: Mapping[Key, Any], width: int) -> Entries:
        hashes = np.fromiter((hash((key, key[2] == -1)) for key in entries), "int64")  # hash(-1) is hash(-2)
        values = np.fromiter(chain.from_iterable(entries.values()) if width > 1 else entries.values(), float)
        return cls(list(entries), hashes, values.reshape(-1, width))


@dataclass(frozen=True, eq=False)
class Profile:
    """A column that has counts and no role was seen only as nulls and values."""

    rows: int  # of the batch
    counted: int = 0  # fewer than `rows` if only a sample could be read
    roles: dict[str, Role] = field(default_factory=dict)
    clock: str | None = None  # the column that dates its rows
    counts: dict[Key, int] = field(default_factory=dict)
    figures: dict[Key, Figure] = field(default_factory=dict)
    labels: dict[Key, str] = field(default_factory=dict)  # of the levels that may be quoted
    sketches: dict[str, list[int]] = field(default_factory=dict)  # the smallest hashes of a column's values, shortened
    mean_vectors: dict[str, list[float]] = field(default_factory=dict)
    segments: dict[str, Profile] = field(default_factory=dict)  # by a short hash of their values
    trace: Trace | None = None  # if it may be a snapshot
    breakdowns: Sequence[Breakdown] = ()
    metrics: Mapping[str, Breakdown] = field(default_factory=dict)  # by their formulas' signatures

    @cached_property
    def entries(self) -> tuple[Entries, Entries]:
        """Its counts and its figures, once they are all there."""
        return Entries.of(self.counts, 1), Entries.of(self.figures, 2)

    def to_dict(self) -> dict[str, Any]:
        def by_facet(entries: Mapping[Key, Any]) -> list[Any]:
            ordered = sorted(entries.items(), key=lambda each: each[0][:2])
            facets = ((facet, list(own)) for facet, own in groupby(ordered, lambda each: each[0][:2]))
            return [[*facet, [key[2] for key, _ in own], [value for _, value in own]] for facet, own in facets]

        return {
            **{each.name: getattr(self, each.name) for each in fields(self)},
            **{name: by_facet(getattr(self, name)) for name in _KEYED},
            "segments": {name: each.to_dict() for name, each in self.segments.items()},
            "trace": self.trace and self.trace.to_dict(),
            "breakdowns": [each.to_dict() for each in self.breakdowns],
            "metrics": {name: each.to_dict() for name, each in self.metrics.items()},
        }

    @classmethod
    def from_dict(cls, described: Mapping[str, Any]) -> Profile:
        typed: dict[str, Any] = {
            name: {
                (column, facet, cell): value
                for column, facet, cells, values in described[name]
                for cell, value in zip(cells, values, strict=True)
            }
            for name in _KEYED
        }
        typed["roles"] = {name: Role(role) for name, role in described["roles"].items()}
        typed["segments"] = {name: cls.from_dict(each) for name, each in described["segments"].items()}
        typed["trace"] = described["trace"] and Trace.from_dict(described["trace"])
        typed["breakdowns"] = [Breakdown(**each) for each in described["breakdowns"]]
        typed["metrics"] = {name: Breakdown(**each) for name, each in described["metrics"].items()}
        return cls(**{**described, **typed})


@dataclass(frozen=True, eq=False)
class Past:
    """One period of the reference. The sets name columns, and `TABLE` for what concerns the whole batch."""

    profile: Profile
    start: datetime | None = None
    reported: frozenset[str] = frozenset()  # as drift: it says how wide their swings are, but not what to expect
    damaged: frozenset[str] = frozenset()  # those of them whose finding was damage, which never becomes familiar
    ignored: frozenset[str] = frozenset()  # it says nothing of these, as during their incident or before their adoption
    is_anchor: bool = False  # it is from the start of the present normal, and serves only to show a ramp
    expected: frozenset[str] = frozenset()  # they drifted, and a person has said that this was to be expected
