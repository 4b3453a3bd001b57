"""For a finding, the features of the views that could have seen it, fitted again on the result's sample."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kmedrift.explain.sample import Subject
from kmedrift.features.encoding import Rows
from kmedrift.features.sketch import FAMILIES
from kmedrift.features.views.base import Lens
from kmedrift.features.views.joint import joint_lens
from kmedrift.features.views.pooled import Pooled
from kmedrift.tables.columns import Table, only_nulls
from kmedrift.verdicts import FindingKind


@dataclass(frozen=True, eq=False)
class Lenses:
    """The candidates, of which the witness keeps the one that differs most between the sides."""

    encode: Callable[[Table], Rows]
    candidates: list[Lens]

    @classmethod
    def fit(cls, subject: Subject, samples: list[Table], rng: np.random.Generator) -> Lenses:
        is_of_nulls = subject.finding.kind is FindingKind.NULLS

        def columns(table: Table) -> Table:
            return {name: only_nulls(table[name]) if is_of_nulls else table[name] for name in subject.columns}

        pooled = Pooled.of(list(map(columns, samples)), rng)
        candidates = [lens for family in FAMILIES for lens in family.lenses(subject.finding, pooled)]
        encoder = pooled.encoder
        return cls(lambda table: encoder.rows_of(columns(table)), candidates or [joint_lens(pooled)])
