"""Every test that a monitor can name, by its `kind`."""

from __future__ import annotations

from kmedrift.checks.dependence_kinds import HSIC, Dependence, Paired, Time
from kmedrift.checks.kernel_kinds import Classifier, DeepKernel, GivenKernel, LearnedKernel, Locations
from kmedrift.checks.kinds import MMD, Kind
from kmedrift.checks.model_kinds import Conditional, GoodnessOfFit

KINDS: dict[str, type[Kind]] = {
    each.kind: each
    for each in (
        MMD,
        GivenKernel,
        LearnedKernel,
        DeepKernel,
        Classifier,
        Locations,
        HSIC,
        Dependence,
        Paired,
        Time,
        Conditional,
        GoodnessOfFit,
    )
}
