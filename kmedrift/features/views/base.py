"""What a family of views provides: block sums of features, the views on them, and words for what they saw."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import Protocol

import numpy as np

from kmedrift.features.encoding import Rows
from kmedrift.features.variables import Variable
from kmedrift.stats.effect import Effect, Sides
from kmedrift.verdicts import KernelChoice


class Form(Enum):
    SCORE = auto()  # each feature is a view
    CELL = auto()  # each feature is a view, and counts rows
    KERNEL = auto()  # a view is a weighted sum of squared standardised features


class Cause(IntEnum):
    """How simple an explanation is. A change in one column also moves every view that involves it."""

    COLUMN = 0
    RELATION = 1
    PAIR = 2
    TABLE = 3


@dataclass(frozen=True)
class Change:
    """What a view saw, in the columns' own units."""

    columns: tuple[str, ...]  # the most suspect first
    kind: str
    description: str
    cause: Cause
    strength: float  # a row-level log likelihood ratio: it ranks changes whose p-values tie
    effect: Effect
    moved_by: frozenset[str] = frozenset()  # other columns whose change would also move this view
    clarity: float = 1.0  # how much the description says, against another account of the same column
    marks: Callable[[Rows], np.ndarray] | None = None  # whether each row is of the kind whose share changed
    rivals: Callable[[], Iterator[Change | None]] | None = None  # the same relation, seen from its other columns


@dataclass(frozen=True, eq=False)
class Contrast:
    """What an explanation may look at."""

    sides: Sides
    variables: list[Variable]
    sample: Callable[[int], Rows]  # random rows of the reference (0) or of the batch (1)


@dataclass(frozen=True, eq=False)
class ViewSet:
    """Views of one `aspect` of one `subject`. Each has a `prior`: its share of the aspect's weight in the test."""

    aspect: str
    subject: tuple[str, ...]
    form: Form
    sums: np.ndarray  # features by blocks
    prior: np.ndarray
    explain: Callable[[int, Contrast], Change | None]  # given a view's position
    weights: np.ndarray | None = None  # for kernels: views by features
    rising: float = 0.5  # for cells: the share of the prior on the batch having more such rows


class Family(Protocol):
    """A feature map that was fitted without knowing which side a row is on."""

    def sums(self, rows: Rows) -> list[np.ndarray]:
        """Arrays of features by blocks. Those of several chunks add up."""

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        """The views; they may depend on totals over all blocks, but not on sides."""

    def effects(self, sums: list[np.ndarray], sides: Sides) -> Iterator[Effect]:
        """The size of the difference under each of the family's bounded kernels."""

    def kernels(self) -> Iterator[KernelChoice]:
        """What was chosen, for the record."""


def even(count: int, total: float = 1.0) -> np.ndarray:
    return np.full(count, total / max(count, 1))
