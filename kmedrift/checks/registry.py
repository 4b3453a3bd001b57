"""Every test that a monitor can name, by its `kind`."""

from __future__ import annotations

from kmedrift.checks.conditional.options import Conditional
from kmedrift.checks.goodness_of_fit.options import GoodnessOfFit
from kmedrift.checks.independence.options import HSIC, Dependence, Paired, Time
from kmedrift.checks.kind import Kind
from kmedrift.checks.learned.options import Classifier, DeepKernel, GivenKernel, LearnedKernel, Locations
from kmedrift.checks.mmd.options import MMD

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
