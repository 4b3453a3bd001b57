"""A batch and its reference, as the pipeline hands them to a test."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kmedrift.checks.context import Context
from kmedrift.checks.measurement import Untestable
from kmedrift.checks.samples import Samples, tested_columns
from kmedrift.features.streams import Stream
from kmedrift.reference.baseline import Baseline
from kmedrift.reference.history import History
from kmedrift.settings import Settings
from kmedrift.tables.alignment import Aligned
from kmedrift.tables.columns import row_count
from kmedrift.tables.large import AnyTable, large_or_none, weight_of
from kmedrift.tables.sampling import sample_rows
from kmedrift.tables.schema import Schema

_THINNED_ROWS = 2_000
_NOTHING = Aligned(Schema({}), {}, {}, ({}, {}), {}, [], None)


@dataclass(frozen=True, eq=False)
class Inputs:
    """Without a reference there is no `baseline`, and nothing is `aligned`."""

    batch: AnyTable
    context: Context
    baseline: Baseline | None = None
    aligned: Aligned = _NOTHING
    periods: int | None = None  # that show what is usual; None under the plain rule

    @property
    def reference(self) -> Baseline:
        assert self.baseline is not None
        return self.baseline

    @property
    def history(self) -> History | None:
        return self.baseline.history if self.baseline else None

    @cached_property
    def samples(self) -> Samples:
        """The aligned rows that take part in a two-sample test."""
        every = self._every_row
        if every.periods is None or (every.periods >= 0).all():
            return every
        return replace(
            self.some(np.arange(len(every.periods)), np.arange(row_count(every.batch))),
            streams=(None, every.streams[1]),
        )

    def valued(self, settings: Settings) -> tuple[Samples, dict[str, str]]:
        """The columns whose values are tested, in the order of `columns` or else of the reference, and the others."""
        samples, left_out = tested_columns(self.samples, self.aligned, settings.columns or self.reference.names)
        if not samples.batch:
            raise Untestable("No column could be tested.")
        return samples, left_out

    def thinned(self, seed: int) -> Inputs:
        """Against coded samples, more rows than those hold would cost time and add little."""
        old, new = (np.arange(row_count(side)) for side in (self.aligned.reference, self.aligned.batch))
        if self.aligned.coding is None or not self.aligned.reference:
            return self
        rng, groups = np.random.default_rng(seed), self.aligned.groups or (None, None)
        new = sample_rows(new, max(len(old), _THINNED_ROWS), groups[1], rng)
        old = sample_rows(old, max(2 * len(new), _THINNED_ROWS), groups[0], rng)
        some = Samples(self.aligned.reference, self.aligned.batch, self.aligned.groups).take(old, new)
        return replace(
            self,
            periods=None,
            aligned=replace(self.aligned, reference=some.reference, batch=some.batch, groups=some.groups),
        )

    def some(self, old: np.ndarray, new: np.ndarray) -> Samples:
        """Those among these rows of the reference's frame and of the batch's."""
        periods = self._every_row.periods
        return self._every_row.take(old if periods is None else old[periods[old] >= 0], new)

    @cached_property
    def _every_row(self) -> Samples:
        aligned, history, large = self.aligned, self.history, (self.reference.large, large_or_none(self.batch))
        labels, sifted = history.labels if history and self.periods else None, bool(history and history.sifted)
        weights = self.reference.rows / len(self.reference.frame), weight_of(self.batch)
        if aligned.coding is not None:
            coded = aligned.coding(aligned.reference), aligned.coding(aligned.batch)
            return Samples(*coded, aligned.groups, labels, sifted, weights=weights)
        before, after = (Stream(each, aligned.schema, aligned.plans) if each else None for each in large)
        return Samples(aligned.reference, aligned.batch, aligned.groups, labels, sifted, (before, after), weights)
