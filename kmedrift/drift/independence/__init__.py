"""Whether two sets of columns of one table are independent: HSIC, fused over many kernels."""

from kmedrift.drift.independence.verdict import check_independence_settings, judge_independence

__all__ = ["check_independence_settings", "judge_independence"]
