"""The examination of two aligned tables, or of one segment of them: the row-level test, then what is usual."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from kmedrift.checks.mmd.accounting import Suspect
from kmedrift.checks.mmd.findings import blame, significant_changes
from kmedrift.checks.mmd.fused import FusedTest, fused_test
from kmedrift.checks.mmd.period_views import Dealt, PeriodViews, usual_effects
from kmedrift.checks.mmd.tolerances import Tolerated
from kmedrift.checks.mmd.usual import Unusualness, unusualness
from kmedrift.checks.samples import Samples
from kmedrift.features.encoding import Rows
from kmedrift.features.views.base import Cause, Change, Contrast
from kmedrift.settings import Progress, Settings
from kmedrift.stats.effect import Sides
from kmedrift.stats.threads import thread_map
from kmedrift.tables.columns import row_count, take
from kmedrift.tables.sampling import sample_rows
from kmedrift.verdicts import Finding, FindingKind

_MAX_ROWS, _MAX_CELLS = 2_000_000, 40_000_000  # of the reference's periods together
_REFERENCE_BLOCKS, _BATCH_BLOCKS = 112, 32
_MAX_VIEWS_OF_A_SET = 10
_EXPLAINING_ROWS = 8192


@dataclass(frozen=True, eq=False)
class Examination:
    samples: Samples
    settings: Settings
    test: FusedTest
    period_views: PeriodViews | None
    widening: float = 1.0  # of the usual limits, when there are many examinations

    @classmethod
    def of(cls, samples: Samples, settings: Settings, progress: Progress | None = None) -> Examination:
        tested = samples
        if samples.hurried:
            old, new = (np.arange(row_count(side)) for side in (samples.reference, samples.batch))
            groups, rng = samples.groups and samples.groups[0], np.random.default_rng(settings.seed)
            tested = samples.take(sample_rows(old, max(2 * len(new), 1000), groups, rng), new)
        row_level = partial(
            fused_test,
            tested.reference,
            samples.batch,
            n_resamples=settings.n_resamples,
            seed=settings.seed,
            groups=tested.groups,
            streams=samples.streams,
            progress=progress,
        )
        jobs: list[Callable[[], Any]] = [row_level, partial(_by_period, samples, settings.seed)]
        test, views = thread_map(lambda job: job(), jobs, worthwhile=samples.periods is not None)
        return cls(samples, settings, test, views)

    @property
    def unusualness(self) -> float:
        return float(self._unusual.largest[0]) / self.widening

    def usual_effect(self) -> tuple[float, float]:
        sizes = usual_effects(self._views)
        return float(sizes.min()), float(sizes.max())

    @cached_property
    def suspects(self) -> list[Suspect]:
        """What changed, given that the row-level test rejects."""
        if self.samples.periods is None:
            return significant_changes(self.test, self.settings.alpha)
        return list(self._beyond_usual())

    def findings(self) -> tuple[Finding, ...]:
        """The suspects that are not tolerated, each blamed on its simplest cause."""
        settings, samples, suspects, contrast = self.settings, self.samples, self.suspects, self._contrast
        if settings.tolerances and suspects:
            tolerated = Tolerated.of(samples.reference, samples.batch, settings.tolerances)
            if tolerated.unshifted and any(each.change.cause is not Cause.COLUMN for each in suspects):
                # A shift also moves the column's relations: see what is left of them without it.
                unshifted = replace(samples, batch=samples.batch | tolerated.unshifted, streams=(None, None))
                again = Examination.of(unshifted, settings)
                again = replace(again, widening=self.widening)
                suspects, contrast = again.suspects if again.rejects else [], again._contrast
            suspects = _not_tolerated(suspects, tolerated)
        findings = blame(suspects, contrast, (samples.reference, samples.batch), [not each for each in samples.streams])
        if settings.max_effect is None:
            return findings
        return tuple(each for each in findings if (each.effect_size or 0) > settings.max_effect)

    @property
    def rejects(self) -> bool:
        return self.test.pvalue <= self.settings.alpha

    @property
    def _views(self) -> PeriodViews:
        assert self.period_views is not None
        return self.period_views

    @cached_property
    def _unusual(self) -> Unusualness:
        periods = np.arange(len(self._views.rows))
        return unusualness(self._views, periods[:-1], periods[-1:], sifted=self.samples.sifted)

    @cached_property
    def _contrast(self) -> Contrast:
        """In the feature map of the views that name the suspects."""
        if self.samples.periods is None:
            return self.test.contrast
        views, samples = self._views, (self.samples.reference, self.samples.batch)
        encoder = views.feature_map.encoder

        def sample(side: int) -> Rows:
            rows = np.arange(row_count(samples[side]))
            rows = sample_rows(rows, _EXPLAINING_ROWS, None, np.random.default_rng(self.settings.seed))
            return encoder.encode(encoder.prepare(take(samples[side], rows)), np.arange(len(rows)))

        sides = Sides(views.sketch.rows, views.period_of_block == len(views.rows) - 1)
        return Contrast(sides, encoder.variables, cache(sample))

    def _beyond_usual(self) -> Iterator[Suspect]:
        views, unusual, contrast = self._views, self._unusual, self._contrast
        ratios = unusual.ratios[:, 0] / self.widening
        beyond = np.flatnonzero(ratios > 1)
        asked: dict[object, int] = {}
        for feature in beyond[np.argsort(-ratios[beyond], kind="stable")]:
            position, view = unusual.owner[feature], int(unusual.within[feature])
            own = views.view_sets[position]
            # The views of one column tell one story; those of pairs or clusters each tell their own.
            asked[own.explain] = asked.get(own.explain, 0) + 1
            if asked[own.explain] > (1 if own.subject else _MAX_VIEWS_OF_A_SET):
                continue
            if change := own.explain(view, contrast):
                yield Suspect(change, self._adjusted_pvalue(position, view))
                if change.kind == FindingKind.NULLS and change.cause is not Cause.COLUMN:
                    yield from self._nulls_behind(change, asked)

    def _nulls_behind(self, pattern: Change, asked: dict[object, int]) -> Iterator[Suspect]:
        """An unusual pattern of nulls is told by its columns' own null rates, which account for what those move."""
        for position, views in enumerate(self._views.view_sets):
            if views.aspect.name == "nulls" and views.subject[0] in pattern.columns and views.explain not in asked:
                change = views.explain(0, self._contrast)
                if change and change.strength > pattern.strength / 4:
                    asked[views.explain] = 1
                    yield Suspect(change, self._adjusted_pvalue(position, 0))

    def _adjusted_pvalue(self, position: int, view: int) -> float | None:
        """That of the same view in the row-level test: for a column, of the strongest of its views."""
        own = self._views.view_sets[position]
        evidence = [
            observed[view] if not own.subject and len(observed) == len(own.prior) else observed.max()
            for views, observed in zip(self.test.view_sets, self.test.fused.observed, strict=True)
            if views.subject == own.subject and (own.subject or views.aspect == own.aspect)
        ]
        return float(self.test.fused.adjusted_pvalues(np.array([max(evidence)]))[0]) if evidence else None


def _by_period(samples: Samples, seed: int) -> PeriodViews | None:
    if samples.periods is None:
        return None
    rng = np.random.default_rng(seed)
    count = int(samples.periods.max()) + 1
    size = max(min(_MAX_ROWS, _MAX_CELLS // len(samples.reference)) // count, 250)
    rows, batch_rows = np.bincount(samples.periods), row_count(samples.batch)
    if max(rows.max(), batch_rows / 4) > size:
        groups = samples.groups or (None, None)
        by_period = np.split(np.argsort(samples.periods, kind="stable"), np.cumsum(rows)[:-1])
        old = np.concatenate([sample_rows(each, size, groups[0], rng) for each in by_period])
        samples = samples.take(old, sample_rows(np.arange(batch_rows), 4 * size, groups[1], rng))
    assert samples.periods is not None
    groups = samples.groups or (None, None)
    parts = [
        Dealt(samples.reference, samples.periods, count, max(_REFERENCE_BLOCKS // count, 2), groups[0]),
        Dealt(samples.batch, np.zeros(row_count(samples.batch), int), 1, _BATCH_BLOCKS, groups[1]),
    ]
    return PeriodViews.of(parts, rng)


def _not_tolerated(suspects: list[Suspect], tolerated: Tolerated) -> list[Suspect]:
    """A tolerated change still accounts for what it moves in pairs of columns and in the whole table."""
    excused = {each.change.columns[0] for each in suspects if tolerated.covers(each.change)}
    loose = excused - tolerated.unshifted.keys()

    def follows(suspect: Suspect) -> bool:
        change = suspect.change
        if change.cause is Cause.TABLE:
            return bool(excused)
        involved = {*change.columns, *change.moved_by}
        return change.cause is not Cause.COLUMN and not involved.isdisjoint(loose)

    return [each for each in suspects if not tolerated.covers(each.change) and not follows(each)]
