"""The default test: many kernels on many views, fused into one permutation test."""
