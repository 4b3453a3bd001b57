"""Every test that a monitor can name, by its `kind`."""

from __future__ import annotations

from kmedrift.monitor.dependence_kinds import HSIC, Dependence, Paired, Time
from kmedrift.monitor.kernel_kinds import Classifier, DeepKernel, GivenKernel, LearnedKernel, Locations
from kmedrift.monitor.kinds import MMD, Kind
from kmedrift.monitor.model_kinds import Conditional, GoodnessOfFit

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
