"""Tests of dependence between columns: HSIC, fused over many kernels, and the monitors that are built on it."""

from kmedrift.drift.independence.verdict import judge_independence

__all__ = ["judge_independence"]
