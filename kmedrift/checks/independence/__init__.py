"""Tests of dependence between columns: HSIC, fused over many kernels, and the monitors built on it."""
