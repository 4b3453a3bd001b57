"""The MMD test under one kernel that is given, by any estimator."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kmedrift.checks.learned.check import Estimated
from kmedrift.checks.learned.encoding import (
    as_frame,
    fit_encoding,
    in_one_precision,
    independent_rows,
    pooled_table,
    worth_using,
)
from kmedrift.checks.samples import Samples
from kmedrift.errors import ConfigurationError
from kmedrift.kernels import Gaussian, Kernel
from kmedrift.kernels.base import Gram
from kmedrift.settings import Estimation, Settings
from kmedrift.stats import mmd, paired
from kmedrift.stats.threads import single_threaded_blas
from kmedrift.verdicts import KernelChoice

_QUADRATIC_ROWS, _LINEAR_ROWS = 10_000, 1_000_000  # of a side, in a monitor


@dataclass(frozen=True, eq=False)
class KernelTest:
    estimate: mmd.Estimate
    kernels: tuple[KernelChoice, ...]
    gram: Gram


def kernel_test(kernel: Kernel, rows: pd.DataFrame, m: int, how: Estimation, n_resamples: int, seed: int) -> KernelTest:
    """Between the first `m` of the rows and the others."""
    n, rng, is_asymptotic = len(rows) - m, np.random.default_rng(seed), how.null == "asymptotic"
    with single_threaded_blas(), np.errstate(over="ignore", invalid="ignore"):  # an overflow is an InputError
        gram, choices = bound(kernel, "kernel", rows, rng)
        if not how.is_quadratic:
            design = paired.Design.of(how.estimator, min(m, n), how.block_size)
            estimate = paired.paired_mmd(gram, m, n, design, None if is_asymptotic else n_resamples, rng)
        elif is_asymptotic:
            estimate = mmd.asymptotic_mmd(gram, m, n, how.estimator, rng)
        else:
            estimate = mmd.exact_mmd(gram, m, n, how.estimator, n_resamples, rng)
    return KernelTest(estimate, choices, gram)


def on_tables(
    samples: Samples, rows: list[np.ndarray], kernel: Kernel | None, how: Estimation, n_resamples: int, seed: int
) -> KernelTest:
    """Without a kernel, it is a Gaussian one on the standardised columns."""
    table = pooled_table(in_one_precision(samples), rows)
    kernel = kernel or Gaussian().after(fit_encoding(table, np.random.default_rng([seed, 1])))
    return kernel_test(kernel, as_frame(table), len(rows[0]), how, n_resamples, seed)


def estimate(samples: Samples, settings: Settings, kernel: Kernel | None, how: Estimation) -> Estimated:
    rng = np.random.default_rng([settings.seed, 2])
    limits = (4, _QUADRATIC_ROWS) if how.is_quadratic else (1, _LINEAR_ROWS)
    rows = [np.sort(side) for side in worth_using(independent_rows(samples, rng), *limits)]
    test = on_tables(samples, rows, kernel, how, settings.n_resamples, settings.seed)
    found = test.estimate
    effect = mmd.relative_effect(test.gram, len(rows[0]), len(rows[1]), found, rng)
    return Estimated(found, effect, test.kernels, found.rows_used or (len(rows[0]), len(rows[1])))


def bound(
    kernel: Kernel, argument: str, rows: pd.DataFrame, rng: np.random.Generator
) -> tuple[Gram, tuple[KernelChoice, ...]]:
    """The kernel on these rows, and its record: the whole kernel first and then, if it has several, its parts."""
    check_kernel(kernel, argument)
    # Fitting has its own random stream, so that the stored kernel and the seed repeat the test.
    fitted, names = kernel.fitted(rows, rng.spawn(1)[0]), tuple(rows.columns)
    gram = fitted.bind(rows, centred=True)
    parts = [
        (given, part, columns)
        for (given, _), (part, columns) in zip(kernel.parts(names), fitted.parts(names), strict=True)
    ]
    if parts[0][1] is not fitted:
        parts.insert(0, (kernel, fitted, tuple(dict.fromkeys(name for *_, columns in parts for name in columns))))
    return gram, tuple(choice(*part) for part in parts)


def check_kernel(kernel: Any, argument: str = "kernel") -> None:
    if not isinstance(kernel, Kernel):
        raise ConfigurationError(f"{argument} must be a kernel such as kernels.Gaussian(), not {kernel!r}")


def choice(given: Kernel, fitted: Kernel, columns: tuple[Any, ...]) -> KernelChoice:
    try:
        spec = fitted.to_dict()
    except ConfigurationError:  # it holds a Python function
        spec = None
    chosen_by = "given" if given == fitted else "median distance"
    return KernelChoice(fitted.family, tuple(map(str, columns)), getattr(fitted, "bandwidth", None), chosen_by, spec)
