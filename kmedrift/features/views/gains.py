"""Views of each number's slope against what the other columns imply. A wrong gain moves it more than the spread."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from kmedrift.features.additive import AdditiveModel
from kmedrift.features.encoding import Rows
from kmedrift.features.variables import Variable
from kmedrift.features.views.base import (
    Change,
    Contrast,
    Family,
    Form,
    Scope,
    Story,
    ViewAspect,
    ViewSet,
    centred,
    even,
)
from kmedrift.features.views.pooled import Pooled
from kmedrift.stats.effect import Sides
from kmedrift.verdicts import Figures, FindingKind, Measure

_GAIN = ViewAspect("gain", Form.SCORE, 1.0)
_MIN_NOISE = 0.03  # what is left of a tighter relation is the model's own error
_REACH = 3  # standard deviations, beyond which neither factor has more leverage


@dataclass(frozen=True, eq=False)
class Gains(Family):
    variables: list[Variable]
    model: AdditiveModel
    positions: list[int]  # of the model's targets that are a column itself

    is_costly = True

    @classmethod
    def fit(cls, pooled: Pooled) -> Iterator[Self]:
        targets = pooled.additive.targets if pooled.additive else []
        positions = [
            at
            for at, each in enumerate(targets)
            if each.unit and each.noise > _MIN_NOISE and not pooled.variables[each.index].aspect
        ]
        if pooled.additive and positions:
            yield cls(pooled.variables, pooled.additive, positions)

    def sums(self, rows: Rows) -> list[np.ndarray]:
        residuals, implied = self._parts(rows, self.positions)
        return [rows.block_sums(residuals * implied), rows.block_sums((implied != 0).astype("float32"))]

    def views(self, sums: list[np.ndarray]) -> Iterator[ViewSet]:
        for position, products, rows in zip(self.positions, *sums, strict=True):
            target = self.model.targets[position]
            subject, prior = (self.variables[target.index].name,), even(1, 1.1 - min(target.noise, 1))
            explain = partial(self._explain, position, products, rows)
            yield ViewSet(_GAIN, subject, centred(products[None], rows), prior, explain)

    def _parts(self, rows: Rows, positions: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Residuals and implied values, in the columns' standard deviations. Both are 0 where either is unknown."""
        residuals = self.model.residuals(rows)[positions]
        implied = np.empty_like(residuals)
        for position, own, out in zip(positions, residuals, implied, strict=True):
            target = self.model.targets[position]
            variable = self.model.numbers[target.index]
            mean = variable.bounded(variable.bins.centres) @ variable.counts[:-1] / variable.counts[:-1].sum()
            out[:] = (variable.bounded(rows.standard[target.index]) - float(mean)) * (
                variable.scale / (target.unit or 1)
            )
            out -= own
            own.clip(-_REACH * target.noise, _REACH * target.noise, out=own)
        unknown = np.isnan(residuals)
        residuals[unknown] = implied[unknown] = 0
        return residuals, implied.clip(-_REACH, _REACH)

    def _story(self, position: int, *sides: Rows) -> Story | None:
        slopes, variance = [], 1e-12
        for rows in sides:
            (residuals,), (implied,) = self._parts(rows, [position])
            residuals, implied = residuals[implied != 0], implied[implied != 0]
            if len(implied) < 3 or not (scatter := float(len(implied) * implied.var())):
                return None
            products = (residuals - residuals.mean()) * (implied - implied.mean())
            slopes.append(1 + float(products.sum()) / scatter)
            variance += len(implied) * float(products.var()) / scatter**2
        what = "its slope against what the other columns imply went from"
        figures = Figures(Measure.DEPENDENCE, slopes[0], slopes[1], what=what)
        return Story(FindingKind.RELATION, figures, (slopes[1] - slopes[0]) ** 2 / (2 * variance), np.zeros(0, bool))

    def _names(self, position: int) -> tuple[str, ...]:
        target = self.model.targets[position]
        return tuple(dict.fromkeys(self.variables[index].name for index in (target.index, *target.parents)))

    def _explain(
        self, position: int, products: np.ndarray, rows: np.ndarray, _: int, contrast: Contrast
    ) -> Change | None:
        retold, target = partial(self._story, position), self.model.targets[position]
        if (story := retold(contrast.sample(0), contrast.sample(1))) is None:
            return None
        return Change(
            self._names(position)[:3],
            story.kind,
            story.figures,
            Scope.RELATION,
            story.strength,
            Sides(rows, contrast.sides.in_batch).effect(products[None] / (_REACH**2 * target.noise)),
            moved_by=frozenset(self.variables[index].name for index in target.movers),
            clarity=0.2,
            retold=retold,
        )
