"""A snapshot's trace: short hashes of a consistent sample of its keys, and under four bits for each of their cells."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from kmedrift.reference.profiles.profile import Breakdown

# A cell is null, or twice one of so few hashes plus a bit: of a number, whether it is above its column's median.
HASHES = 7
NULL = 2 * HASHES
_FIRST_LETTER = ord("a")
_MOSTLY = 0.7


@dataclass(eq=False)
class Trace:
    key: tuple[str, ...]
    ids: np.ndarray  # in order
    limit: int | None  # the ids from which on keys were left out
    cells: dict[str, str]  # a letter for each key
    standing: int  # rises with each snapshot that keeps the last one's keys, and falls with one that does not
    groups: Sequence[tuple[np.ndarray, Breakdown]] = field(default=())  # each key's levels, which are never stored

    def codes(self, column: str) -> np.ndarray:
        return np.frombuffer(self.cells[column].encode(), "uint8") - _FIRST_LETTER

    def overlap(self, other: Trace) -> tuple[int, int, int]:
        """In the range that both sampled: its keys, the other's, and those of both."""
        limit = min((each.limit for each in (self, other) if each.limit is not None), default=2**32)
        own, others = (each.ids[: each.ids.searchsorted(limit)] for each in (self, other))
        return len(own), len(others), len(np.intersect1d(own, others, assume_unique=True))

    def follows(self, earlier: Trace) -> bool:
        own, others, shared = self.overlap(earlier)
        return self.key == earlier.key and shared >= _MOSTLY * max(own, others, 1)

    def to_dict(self) -> dict[str, Any]:
        described = {**vars(self), "ids": np.diff(self.ids, prepend=0).tolist()}
        del described["groups"]
        return described

    @classmethod
    def from_dict(cls, described: Mapping[str, Any]) -> Trace:
        return cls(**{**described, "key": tuple(described["key"]), "ids": np.cumsum(described["ids"], dtype=int)})


def spelt(codes: np.ndarray) -> str:
    return (codes + _FIRST_LETTER).astype("uint8").tobytes().decode()
