"""`ksd_test`: whether a sample comes from a model that is known only by its score function."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from kmedrift.api.kernel_tests import KernelTestResult, Seed, check_rows, checked_seed
from kmedrift.checks.goodness_of_fit.measuring import measure_misfit, scores_at
from kmedrift.checks.goodness_of_fit.models import score_of
from kmedrift.checks.goodness_of_fit.options import GoodnessOfFit
from kmedrift.checks.learned.given import choice
from kmedrift.errors import ConfigurationError, InputError
from kmedrift.kernels import Gaussian
from kmedrift.kernels.distances import median_distance
from kmedrift.kernels.rows import as_rows, numbers
from kmedrift.stats import stein


def ksd_test(
    x: Any, model: Any, *, kernel: Gaussian | None = None, n_resamples: int = 999, rng: Seed = 0
) -> KernelTestResult:
    """Tests whether the rows come from a model, by their kernel Stein discrepancy. The level is asymptotic.

    Parameters
    ----------
    x
        A data frame, series or array of finite numbers.
    model
        A function from rows (a data frame if `x` has names, else an array) to the gradient of the model's log density
        at each, so the density need not be normalised. Or `{"mean": ..., "covariance": ...}` for a normal model, or
        a list of those, each with a `"weight"`, for a mixture. It must not have been fitted to `x`.
    kernel
        A `kernels.Gaussian`. The statistic is then the exact unbiased KSD², in time quadratic in the rows. Without
        one, the test fuses several kernels in linear time, and its statistic is their evidence, about -log p.
        The first takes up to 20,000 rows, and the second 20 rows or more and up to 100 columns.
    n_resamples
        Draws of the wild bootstrap. The smallest p-value is 1 / (n_resamples + 1).
    rng
        A seed, a NumPy generator, or None for a fresh seed.

    References
    ----------
    Liu, Lee and Jordan (2016), A kernelized Stein discrepancy for goodness-of-fit tests.
    """
    seed, score, rows = checked_seed(rng, n_resamples), score_of(model), as_rows(x, "x")
    if not isinstance(kernel, Gaussian | None):
        raise ConfigurationError("the kernel of ksd_test must be a kernels.Gaussian, or None")
    if len(rows) < GoodnessOfFit.min_rows:
        raise InputError(f"x has {len(rows)} rows, and needs at least {GoodnessOfFit.min_rows}")
    if not all(pd.api.types.is_numeric_dtype(dtype) for dtype in rows.dtypes) or rows.isna().any(axis=None):
        raise InputError("a score function is defined on numbers only, and x has other values or nulls")
    if kernel is not None:
        check_rows(len(rows), stein.MAX_ROWS)
    points, names = numbers(rows), tuple(rows.columns)
    is_bare = isinstance(rows.columns, pd.RangeIndex)
    scores = scores_at(score(points.copy() if is_bare else rows.copy()), names, len(rows))
    if not np.isfinite(scores).all():
        raise InputError("the score function is not finite at some rows, which the model therefore rules out")
    generator = np.random.default_rng(seed)
    if kernel is None:
        misfit = measure_misfit(points, scores, list(map(str, names)), n_resamples, generator)
        resampled, kernels = misfit.fused, misfit.kernels
    else:
        bandwidth = kernel.bandwidth or median_distance(points, generator.spawn(1)[0])
        resampled = stein.exact_stein(points, scores, bandwidth, n_resamples, generator)
        kernels = (choice(kernel, Gaussian(bandwidth), names),)
    return KernelTestResult(resampled.observed, resampled.pvalue, resampled.null, kernels, seed)
