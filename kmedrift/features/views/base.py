"""What a family of views provides: block sums of features, the views on them, and figures for what they saw."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import ClassVar, Self

import numpy as np

from kmedrift.features.encoding import Rows
from kmedrift.features.variables import Variable
from kmedrift.features.views.pooled import Pooled
from kmedrift.stats.effect import Effect, Sides
from kmedrift.verdicts import Figures, Finding, FindingKind, KernelChoice


class Form(Enum):
    SCORE = auto()  # each feature is a view
    CELL = auto()  # each feature is a view, and counts rows
    KERNEL = auto()  # a view is a weighted sum of squared standardised features


@dataclass(frozen=True)
class ViewAspect:
    """What some views of a family look at, with their share of the test. It changes power, never the level."""

    name: str
    form: Form
    weight: float  # the weights of the aspects that have any view are scaled to add up to 1
    rising: float = 0.5  # for cells: the share of the prior on the batch having more such rows
    is_one_sided: bool = False  # for kernels: only the features that the batch has more of count
    is_fine: bool = False  # fine structure can be seen in few dimensions only, so that is where it gets its weight
    breadth: float = 0.0  # its growth with each further column: in a wide table, only simple changes can be seen

    def weight_in(self, dimension: int) -> float:
        return self.weight * (1 + self.is_fine * 20 / dimension**2 + self.breadth * min(dimension, 200))


class Scope(IntEnum):
    """How simple an explanation is. A change in one column also moves every view that involves it."""

    COLUMN = 0
    RELATION = 1
    PAIR = 2
    TABLE = 3


@dataclass(frozen=True)
class Story:
    """The simplest account of the difference between two histograms."""

    kind: FindingKind
    figures: Figures
    strength: float
    bins: np.ndarray  # whether each bin is one that the story is about


@dataclass(frozen=True)
class Change:
    """What a view saw, in the columns' own units."""

    columns: tuple[str, ...]  # the most suspect first
    kind: FindingKind
    figures: Figures | None  # None if the view cannot say which rows changed, and they are to be searched for
    cause: Scope
    strength: float  # a row-level log likelihood ratio: it ranks changes whose p-values tie
    effect: Effect
    moved_by: frozenset[str] = frozenset()  # other columns whose change would also move this view
    clarity: float = 1.0  # how much the figures say, against another account of the same column
    marks: Callable[[Rows], np.ndarray] | None = None  # whether each row is of the kind whose share changed
    rivals: Callable[[], Iterator[Change | None]] | None = None  # the same relation, seen from its other columns
    retold: Callable[[Rows, Rows], Story | None] | None = None  # for other rows of the reference and of the batch


@dataclass(frozen=True, eq=False)
class Contrast:
    """What an explanation may look at."""

    sides: Sides
    variables: list[Variable]
    sample: Callable[[int], Rows]  # random rows of the reference (0) or of the batch (1)


Explain = Callable[[int, Contrast], Change | None]  # given a view's position in its set


@dataclass(frozen=True, eq=False)
class ViewSet:
    """Views of one `aspect` of one `subject`. Each has a `prior`: its share of the aspect's weight in the test."""

    aspect: ViewAspect
    subject: tuple[str, ...]
    sums: np.ndarray  # features by blocks
    prior: np.ndarray
    explain: Explain
    weights: np.ndarray | None = None  # for kernels: views by features

    @property
    def form(self) -> Form:
        return self.aspect.form

    @property
    def rising(self) -> float:
        return self.aspect.rising


@dataclass(frozen=True, eq=False)
class Binned:
    """Witness features of the bins of one scalar, so that any number of rows is cheap."""

    bins: Callable[[Rows], np.ndarray]
    features: np.ndarray  # features by bins
    implied: Callable[[Rows], np.ndarray] | None = None  # for a relation: the column as the others predict it
    predictors: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Dense:
    features: Callable[[Rows], np.ndarray]  # witness features by rows


Lens = Binned | Dense


class Family:
    """A feature map that was fitted without knowing which side a row is on. `sketch.FAMILIES` lists them."""

    is_costly: ClassVar[bool] = False  # if so, it sees only a random part of a large table

    @classmethod
    def fit(cls, pooled: Pooled) -> Iterator[Self]:
        """One for the table or one for each column that it suits, or none."""
        raise NotImplementedError

    def sums(self, rows: Rows) -> list[np.ndarray]:
        """Arrays of features by blocks. Those of several chunks add up."""
        raise NotImplementedError

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        """The views; they may depend on totals over all blocks, but not on sides."""
        raise NotImplementedError

    def effects(self, sums: list[np.ndarray], sides: Sides) -> Iterator[Effect]:
        """The size of the difference under each bounded kernel. Views of a few rows give theirs with their finding."""
        return iter(())

    def kernels(self) -> Iterator[KernelChoice]:
        """What was chosen, for the record."""
        return iter(())

    @staticmethod
    def lenses(finding: Finding, pooled: Pooled) -> Iterator[Lens]:
        """Witness features, for a finding that the family could have seen. Its columns come first in `pooled`."""
        return iter(())


def centred(sums: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Block sums about their mean, where blocks differ in how many `rows` were read and are not null."""
    return sums - np.outer(sums.sum(axis=1), rows / max(rows.sum(), 1))


def tilted(prior: np.ndarray, standard_scores: np.ndarray) -> np.ndarray:
    """What comes or goes on one side shows in the pooled rows too, so what stands out there gets most of the prior."""
    likely = prior * np.exp(np.minimum(np.square(standard_scores) / 2, np.log(len(prior)) + 1))
    return 0.25 * prior / prior.sum() + 0.75 * likely / likely.sum()


def even(count: int, total: float = 1.0) -> np.ndarray:
    return np.full(count, total / max(count, 1))
