"""The pipeline, called on tables and snapshots as they are."""

from kmedrift import Result
from kmedrift.checks.context import Context
from kmedrift.checks.independence.options import HSIC
from kmedrift.checks.mmd.options import MMD
from kmedrift.checks.pipeline import decide
from kmedrift.settings import Settings


def judge(reference, batch, settings, test=None, **context):
    test = test or MMD()
    test.check(settings)
    return Result.of(decide(test, reference, batch, test.scope(settings), Context(**context)))


def judge_independence(table, x, y, min_effect=None, max_effect=None, **options):
    return judge(None, table, Settings(**options), HSIC(x=x, y=y, min_effect=min_effect, max_effect=max_effect))
