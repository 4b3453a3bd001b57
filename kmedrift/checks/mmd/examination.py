"""The examination of two aligned tables, or of one segment of them: the row-level test, and what it blames."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

from kmedrift.checks.mmd.accounting import Suspect
from kmedrift.checks.mmd.findings import blame, significant_changes
from kmedrift.checks.mmd.fused import FusedTest, fused_test
from kmedrift.checks.mmd.tolerances import Tolerated
from kmedrift.checks.samples import Samples
from kmedrift.features.views.base import Scope
from kmedrift.settings import Progress, Settings
from kmedrift.verdicts import Finding


@dataclass(frozen=True, eq=False)
class Examination:
    samples: Samples
    settings: Settings
    test: FusedTest

    @classmethod
    def of(
        cls, samples: Samples, settings: Settings, progress: Progress | None = None, *, is_alone: bool = True
    ) -> Examination:
        """A test that is not alone needs all its permutations, to be calibrated with the others."""
        test = fused_test(
            samples.reference,
            samples.batch,
            n_resamples=settings.n_resamples,
            seed=settings.seed,
            groups=samples.groups,
            streams=samples.streams,
            progress=progress,
            alpha=settings.alpha if is_alone else None,
        )
        return cls(samples, settings, test)

    @property
    def rejects(self) -> bool:
        return self.test.pvalue <= self.settings.alpha

    @cached_property
    def suspects(self) -> list[Suspect]:
        """What changed, given that the test rejects."""
        return significant_changes(self.test, self.settings.alpha)

    def findings(self) -> tuple[Finding, ...]:
        """The suspects that are not tolerated, each blamed on its simplest cause."""
        settings, samples, suspects, contrast = self.settings, self.samples, self.suspects, self.test.contrast
        if settings.tolerances and suspects:
            tolerated = Tolerated.of(samples.reference, samples.batch, settings.tolerances)
            if tolerated.unshifted and any(each.change.cause is not Scope.COLUMN for each in suspects):
                # A shift also moves the column's relations: see what is left of them without it.
                unshifted = replace(samples, batch=samples.batch | tolerated.unshifted, streams=(None, None))
                again = Examination.of(unshifted, settings)
                suspects, contrast = again.suspects if again.rejects else [], again.test.contrast
            suspects = _not_tolerated(suspects, tolerated)
        findings = blame(suspects, contrast, samples)
        if settings.max_effect is None:
            return findings
        return tuple(each for each in findings if (each.effect_size or 0) > settings.max_effect)


def _not_tolerated(suspects: list[Suspect], tolerated: Tolerated) -> list[Suspect]:
    """A tolerated change still accounts for what it moves in pairs of columns and in the whole table."""
    excused = {each.change.columns[0] for each in suspects if tolerated.covers(each.change)}
    loose = excused - tolerated.unshifted.keys()

    def follows(suspect: Suspect) -> bool:
        change = suspect.change
        if change.cause is Scope.TABLE:
            return bool(excused)
        involved = {*change.columns, *change.moved_by}
        return change.cause is not Scope.COLUMN and not involved.isdisjoint(loose)

    return [each for each in suspects if not tolerated.covers(each.change) and not follows(each)]
