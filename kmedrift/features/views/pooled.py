"""Rows of both sides, shuffled together: all that a family of views may be fitted on."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kmedrift.features.additive import AdditiveModel
from kmedrift.features.encoding import Encoder, Rows
from kmedrift.features.variables import Variable
from kmedrift.features.views.scores import Score, by_dependence, coordinates_of, scores_of
from kmedrift.tables.columns import Table, stack

_FEW_ROWS = 2048
MODEL_ROWS = 8192


@dataclass(frozen=True, eq=False)
class Pooled:
    encoder: Encoder
    rows: Rows  # in random order

    @classmethod
    def of(cls, samples: list[Table], rng: np.random.Generator) -> Pooled:
        encoder = Encoder.fit(samples)
        prepared = encoder.prepare({name: stack([sample[name] for sample in samples]) for name in samples[0]})
        return cls(encoder, encoder.encode(prepared, rng.permutation(len(prepared))))

    @property
    def variables(self) -> list[Variable]:
        return self.encoder.variables

    @cached_property
    def few(self) -> Rows:
        return self.rows.head(_FEW_ROWS)

    @cached_property
    def scores(self) -> list[Score]:
        return scores_of(self.variables)

    @cached_property
    def ranked(self) -> list[int]:
        """The variables that have scores, those most correlated with another first."""
        return by_dependence(self.scores, self.few)

    @cached_property
    def coordinates(self) -> list[Score]:
        return coordinates_of(self.scores, self.ranked)

    @cached_property
    def additive(self) -> AdditiveModel | None:
        return AdditiveModel.fit(self.variables, self.ranked, self.rows.head(MODEL_ROWS))
