"""A table that is too large to hold: a bounded sample of its rows, and a way to go over all of them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

import pandas as pd

from kmedrift.stats.shuffle import Shuffle

if TYPE_CHECKING:
    from kmedrift.tables.groups import Groups

Answer = TypeVar("Answer")
Source = TypeVar("Source")


class Chunks(Protocol):
    """Rows that can be read any number of times, in the same order."""

    rows: int

    def fold(
        self,
        function: Callable[[pd.DataFrame, int], Answer],
        add: Callable[[Answer, Answer], Answer],
        columns: Sequence[str] | None = None,
        advance: Callable[[int], None] | None = None,
    ) -> Answer:
        """Add up `function(chunk, number of its first row)` over all chunks, in any order and on any machine.

        `add` may change its first argument. `advance` is told how many more rows are done.
        """

    def repeats(self, key: Sequence[str]) -> int:
        """How many rows repeat an earlier row's key, exactly. A row with a null in its key repeats nothing."""


@dataclass(frozen=True, eq=False)
class LargeTable:
    """The `sample` holds the rows that `shuffle` puts first, or whole `groups`, and has their numbers as its index."""

    chunks: Chunks
    sample: pd.DataFrame
    shuffle: Shuffle
    rows: int  # of the source: more than the chunks hold if a database sampled them
    groups: Groups | None = None
    regrouped: Callable[[str], LargeTable] | None = field(default=None, repr=False)  # sampled again, by that column
    _answers: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return self.rows

    @property
    def columns(self) -> pd.Index:
        return self.sample.columns

    @property
    def empty(self) -> bool:
        return self.sample.empty

    @property
    def weight(self) -> float:
        """How many rows each row of the sample stands for."""
        return self.rows / max(len(self.sample), 1)

    def once(self, question: Hashable, answer: Callable[[], Answer]) -> Answer:
        """A monitor judges one batch against several references, and each answer costs a pass over the rows."""
        if question not in self._answers:
            self._answers[question] = answer()
        return self._answers[question]


AnyTable: TypeAlias = pd.DataFrame | LargeTable


def sample_of(table: AnyTable) -> pd.DataFrame:
    return table.sample if isinstance(table, LargeTable) else table


def weight_of(table: object) -> float:
    return table.weight if isinstance(table, LargeTable) else 1.0


def large_or_none(table: object) -> LargeTable | None:
    return table if isinstance(table, LargeTable) else None


def sampled_at_source(**sides: object) -> dict[str, float]:
    """The share of each side's rows that its database sent, where that was not all."""
    large = {side: table for side, table in sides.items() if isinstance(table, LargeTable)}
    return {side: table.chunks.rows / table.rows for side, table in large.items() if table.chunks.rows < table.rows}


def by_group(table: Source, column: str) -> Source:
    """With a sample of whole groups, if it is a large table."""
    return table.regrouped(column) if isinstance(table, LargeTable) and table.regrouped else table  # type: ignore[return-value]
