"""How badly a row's label matches its other columns, by naive Bayes with a fitted weight for each column."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kmedrift.features.encoding import Rows
from kmedrift.features.variables import FEW_VALUES, LevelVariable, Variable, mid_ranks

MAX_CLASSES = 16  # the last stands for all rarer levels
MAX_CLUES = 48
_PARTS = 8  # of a number's range
_PRIOR_ROWS = 2
_MIN_GAIN, _MIN_TOTAL_GAIN = 0.002, 0.02  # log likelihood for each row, of one column and of them all
_WEIGHING_ROWS = 1024
_NEWTON_STEPS = 2
_RIDGE = 3


@dataclass(frozen=True, eq=False)
class Clue:
    """A variable, with its bins in groups. The last group is the null."""

    index: int
    groups: np.ndarray

    @classmethod
    def of(cls, index: int, variable: Variable) -> list[Clue]:
        """A number is read coarsely. If its values recur, it may be a code, and is also read value by value."""
        counts, each_bin = variable.counts[:-1], cls(index, np.arange(len(variable.counts)))
        if is_label(variable) or isinstance(variable, LevelVariable):
            return [each_bin]
        coarse = cls(index, np.append((_PARTS * mid_ranks(counts)).astype(int).clip(0, _PARTS - 1), _PARTS))
        return [coarse, each_bin] if counts @ variable.bins.is_atom > counts.sum() / 2 else [coarse]


@dataclass(frozen=True, eq=False)
class Mismatch:
    """log p(label) - log p(label | the other columns): the evidence that a row has the label of some other row."""

    index: int
    classes: np.ndarray  # of each bin; -1 for nulls
    log_shares: np.ndarray
    clues: list[Clue]  # the most telling first
    own: list[np.ndarray]  # for each clue, groups by classes: the weighted log odds for the class that a row has
    rival: list[np.ndarray]  # ... and for the others. A row must not vouch for itself, so they differ by one count.

    @classmethod
    def fit(cls, index: int, variable: Variable, clues: list[Clue], codes: np.ndarray, rows: Rows) -> Mismatch | None:
        """`codes` is clues by rows, and numbers the groups of all clues in turn. None if they say little."""
        counts = np.bincount(rows.bins[index], minlength=len(variable.counts))[:-1]
        width = min(MAX_CLASSES, int(np.count_nonzero(counts)))
        if width < 2:
            return None
        classes = np.append(np.minimum(np.argsort(np.argsort(-counts, kind="stable")), width - 1), -1)
        labels = classes[rows.bins[index]]
        if (labels < 0).any():
            codes, labels = codes[:, labels >= 0], labels[labels >= 0]
        shares = (np.bincount(labels) / len(labels)).astype("float32")
        ends = np.cumsum([0, *(clue.groups[-1] + 1 for clue in clues)])
        table = np.bincount((codes * width + labels).ravel(), minlength=ends[-1] * width).reshape(-1, width)
        table = table.astype("float32")
        others = np.maximum(table.sum(axis=1, keepdims=True) - 1, 0) + _PRIOR_ROWS
        own, rival = (np.log((np.maximum(table - less, 0) / shares + _PRIOR_ROWS) / others) for less in (1, 0))
        gains = np.add.reduceat((table * own).sum(axis=1), ends[:-1]) * [clue.index != index for clue in clues]
        kept = np.argsort(-gains, kind="stable")[
            : min(MAX_CLUES, np.count_nonzero(gains > _MIN_GAIN * len(labels) + 2))
        ]
        if gains[kept].sum() < _MIN_TOTAL_GAIN * len(labels):
            return None
        codes, labels = codes[kept, :_WEIGHING_ROWS], labels[:_WEIGHING_ROWS]
        odds = rival.T.take(codes, axis=1)
        odds[labels, :, np.arange(len(labels))] = own[codes, labels].T
        weights = _weights(odds, labels, np.log(shares))
        order = [at for at in np.argsort(-weights * gains[kept], kind="stable") if abs(weights[at]) > 0.05]
        if not order:
            return None
        own_parts, rival_parts = (
            [weights[at] * each[ends[kept[at]] : ends[kept[at] + 1]] for at in order] for each in (own, rival)
        )
        return cls(index, classes, np.log(shares), [clues[kept[at]] for at in order], own_parts, rival_parts)

    def __call__(self, rows: Rows) -> np.ndarray:
        """NaN where the label is null."""
        labels = self.classes[rows.bins[self.index]]
        log_odds, for_own = np.tile(self.log_shares, (len(rows), 1)), np.zeros(len(rows), "float32")
        for clue, own, rival in zip(self.clues, self.own, self.rival, strict=True):
            groups = clue.groups.take(rows.bins[clue.index])
            log_odds += rival.take(groups, axis=0)
            for_own += own.take(groups * own.shape[1] + labels)
        log_odds[np.arange(len(rows)), labels] = for_own + self.log_shares[labels]
        total = np.exp(log_odds.clip(-60, 60)) @ np.ones(len(self.log_shares), "float32")
        return np.where(labels < 0, np.nan, np.log(total) - for_own)


def is_label(variable: Variable) -> bool:
    return isinstance(variable, LevelVariable) or int(np.count_nonzero(variable.counts[:-1])) <= FEW_VALUES


def _weights(odds: np.ndarray, labels: np.ndarray, log_shares: np.ndarray) -> np.ndarray:
    """Newton's steps for a conditional logit. `odds` is classes by clues by rows. Clues that agree share a weight."""
    weights, rows = np.zeros(odds.shape[1], "float32"), np.arange(len(labels))
    for _ in range(_NEWTON_STEPS):
        chances = np.exp((weights @ odds + log_shares[:, None]).clip(-30, 30))
        chances /= chances.sum(axis=0)
        centred = odds - np.einsum("kjn,kn->jn", odds, chances)
        slope = centred[labels, :, rows].sum(axis=0) - _RIDGE * weights
        centred *= np.sqrt(chances)[:, None]
        curvature = (centred @ centred.transpose(0, 2, 1)).sum(axis=0) + _RIDGE * np.eye(len(weights), dtype="float32")
        weights = (weights + np.linalg.solve(curvature, slope)).clip(-1.5, 1.5)
    return weights
