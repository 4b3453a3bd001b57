"""A batch's profile: counts of all its rows, and figures from a bounded sample of them. It holds no personal data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby
from typing import Any

from kmedrift.reference.profiles.cells import Key
from kmedrift.settings import Role

Figure = tuple[float, float]  # a value and its standard error
_KEYED = ("counts", "figures", "labels")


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

    def to_dict(self) -> dict[str, Any]:
        def by_facet(entries: Mapping[Key, Any]) -> list[Any]:
            ordered = sorted(entries.items(), key=lambda each: each[0][:2])
            facets = ((facet, list(own)) for facet, own in groupby(ordered, lambda each: each[0][:2]))
            return [[*facet, [key[2] for key, _ in own], [value for _, value in own]] for facet, own in facets]

        segments = {name: each.to_dict() for name, each in self.segments.items()}
        return {**vars(self), **{name: by_facet(getattr(self, name)) for name in _KEYED}, "segments": segments}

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
