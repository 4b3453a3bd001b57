"""`mmd_test` and `hsic_test`: permutation tests of two samples, with your kernel or with one they choose."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kmedrift.drift.alignment import align
from kmedrift.drift.columns import Table, Vectors, named_columns, read_column
from kmedrift.drift.fused import fused_test
from kmedrift.drift.independence.fusion import MAX_COLUMNS, MAX_PAIRS, fit_sides, measure_dependence
from kmedrift.drift.independence.sides import left_out_of
from kmedrift.drift.roles import natural_form
from kmedrift.errors import ConfigurationError, InputError
from kmedrift.kernels import Gaussian, Kernel
from kmedrift.kernels.base import Gram
from kmedrift.kernels.rows import as_rows, matched, pooled
from kmedrift.results import KernelChoice
from kmedrift.settings import MAX_RESAMPLES, Role, Settings
from kmedrift.stats import hsic, mmd
from kmedrift.stats.resampling import Resampled, seed_of
from kmedrift.stats.threads import single_threaded_blas

Seed = int | np.random.Generator | None


@dataclass(frozen=True, eq=False)
class KernelTestResult:
    """A test's statistic and p-value, the resampled statistics, the kernels used, and the seed that repeats it."""

    statistic: float
    pvalue: float
    null_distribution: NDArray[np.float64] = field(repr=False)
    kernels: tuple[KernelChoice, ...] = field(repr=False)
    seed: int
    left_out: Mapping[str, str] = field(default_factory=dict)  # column: why its values were not tested


def mmd_test(
    x: Any,
    y: Any,
    *,
    kernel: Kernel | None = None,
    estimator: str = "unbiased",
    n_resamples: int = 999,
    rng: Seed = 0,
) -> KernelTestResult:
    """Tests whether two samples come from one distribution, by their maximum mean discrepancy.

    Parameters
    ----------
    x, y
        Data frames, series or arrays with a row for each item. Columns are matched by name, or else by position.
    kernel
        One of `kmedrift.kernels`. The statistic is then the exact MMD², in time quadratic in the rows.
        Without one, this is the test of `kmedrift.compare`: it fuses many kernels, takes levels and nulls, and is
        linear in the rows. Its statistic is then the fused evidence, about -log p.
    estimator
        "unbiased", which can be negative, or "biased". It applies to a given kernel.
    n_resamples
        The number of random relabelings. The smallest p-value is 1 / (n_resamples + 1).
    rng
        A seed, a NumPy generator, or None for a fresh seed.

    References
    ----------
    Gretton, Borgwardt, Rasch, Schölkopf and Smola (2012), A kernel two-sample test.
    """
    seed = _checked_seed(rng, n_resamples)
    if not isinstance(estimator, str) or estimator not in mmd.ESTIMATORS:
        raise ConfigurationError(f"estimator must be one of {', '.join(mmd.ESTIMATORS)}, not {estimator!r}")
    first, second = matched(as_rows(x, "x"), as_rows(y, "y"))
    m, n = len(first), len(second)
    if min(m, n) < 2:
        raise InputError(f"x has {m} rows and y has {n}: each needs at least 2")
    if kernel is None:
        if estimator != "unbiased":
            raise ConfigurationError(f"estimator={estimator!r} needs a kernel, such as kernels.Gaussian()")
        return _fused_mmd(first, second, n_resamples, seed)
    _check_rows(m + n, mmd.MAX_ROWS)
    generator = np.random.default_rng(seed)
    with (
        single_threaded_blas(),
        np.errstate(over="ignore", invalid="ignore"),
    ):  # an overflow is reported as an InputError
        gram, choices = _bound(kernel, "kernel", pooled(first, second), generator)
        resampled = mmd.permuted_mmd(gram, m, n, mmd.ESTIMATORS[estimator], n_resamples, generator)
    return _result(resampled, choices, seed)


def hsic_test(
    x: Any,
    y: Any,
    *,
    kernel_x: Kernel | None = None,
    kernel_y: Kernel | None = None,
    n_resamples: int = 999,
    rng: Seed = 0,
) -> KernelTestResult:
    """Tests whether paired rows are independent, by the Hilbert-Schmidt independence criterion.

    Parameters
    ----------
    x, y
        Data frames, series or arrays with the same number of rows, paired by position.
    kernel_x, kernel_y
        Kernels from `kmedrift.kernels`. The statistic is then the exact tr(KHLH) / n², in time quadratic in the
        rows; if only one is given, the other is `Gaussian()`. Without either, the test fuses many kernels, takes
        levels, nulls, timestamps and vectors, and is linear in the rows. Its statistic is then the fused evidence,
        about -log p.
    n_resamples
        The number of random pairings. The smallest p-value is 1 / (n_resamples + 1).
    rng
        A seed, a NumPy generator, or None for a fresh seed.

    References
    ----------
    Gretton, Fukumizu, Teo, Song, Schölkopf and Smola (2007), A kernel statistical test of independence.
    """
    seed = _checked_seed(rng, n_resamples)
    first, second = as_rows(x, "x"), as_rows(y, "y")
    n = len(first)
    if len(second) != n or n < 4:
        raise InputError(f"x has {n:,} rows and y has {len(second):,}: they need the same number, and at least 4")
    if kernel_x is None and kernel_y is None:
        widths = first.shape[1], second.shape[1]
        too_wide = max(widths) > MAX_COLUMNS or widths[0] * widths[1] > MAX_PAIRS
        return _fused_hsic(_table(first, "x", too_wide), _table(second, "y", too_wide), n, n_resamples, seed)
    _check_rows(n, hsic.MAX_ROWS)
    generator = np.random.default_rng(seed)
    with single_threaded_blas(), np.errstate(over="ignore", invalid="ignore"):
        gram_x, choices_x = _bound(Gaussian() if kernel_x is None else kernel_x, "kernel_x", first, generator)
        gram_y, choices_y = _bound(Gaussian() if kernel_y is None else kernel_y, "kernel_y", second, generator)
        resampled = hsic.permuted_hsic(gram_x, gram_y, n, n_resamples, generator)
    return _result(resampled, (*choices_x, *choices_y), seed)


def _fused_mmd(x: pd.DataFrame, y: pd.DataFrame, n_resamples: int, seed: int) -> KernelTestResult:
    # The numbers of a bare array are measurements, even if they count up as an identifier would.
    is_bare = isinstance(x.columns, pd.RangeIndex)
    roles = {str(name): Role.NUMBER for name, dtype in x.dtypes.items() if is_bare and dtype.kind in "iuf"}
    aligned = align(x, y, Settings(roles=roles))
    if aligned.schema_findings:
        raise InputError(f"x and y are not of one kind in column {aligned.schema_findings[0].description}")
    if not aligned.has_values:
        raise InputError("there is no column to test: each is an identifier or a time")
    test = fused_test(aligned.reference, aligned.batch, n_resamples=n_resamples, seed=seed)
    return KernelTestResult(test.statistic, test.pvalue, test.null_distribution, test.kernels, seed, aligned.left_out)


def _fused_hsic(x: Table, y: Table, n: int, n_resamples: int, seed: int) -> KernelTestResult:
    generator = np.random.default_rng(seed)
    first, second = fit_sides(x, y, generator)
    left_out = left_out_of(x, first) | left_out_of(y, second)
    if first is None or second is None:  # every pairing ties
        return KernelTestResult(0.0, 1.0, np.zeros(n_resamples), (), seed, left_out)
    dependence = measure_dependence(first, second, n, n_resamples, generator)
    return replace(_result(dependence.fused, dependence.kernels, seed), left_out=left_out)


def _checked_seed(rng: Seed, n_resamples: int) -> int:
    if not isinstance(n_resamples, Integral) or not 1 <= n_resamples <= MAX_RESAMPLES:
        raise ConfigurationError(f"n_resamples must be a whole number from 1 to {MAX_RESAMPLES:,}, not {n_resamples!r}")
    return seed_of(rng)


def _check_rows(rows: int, limit: int) -> None:
    if rows > limit:
        raise InputError(
            f"{rows:,} rows are more than the {limit:,} that a test with a given kernel takes, as its time is "
            "quadratic: sample them, or test without a kernel"
        )


def _bound(
    kernel: Kernel, argument: str, rows: pd.DataFrame, rng: np.random.Generator
) -> tuple[Gram, tuple[KernelChoice, ...]]:
    """The kernel on these rows, and its record: the whole kernel first and then, if it has several, its parts."""
    if not isinstance(kernel, Kernel):
        raise ConfigurationError(f"{argument} must be a kernel such as kernels.Gaussian(), not {kernel!r}")
    # Fitting has its own random stream, so that the stored kernel and the seed repeat the test.
    fitted, names = kernel.fitted(rows, rng.spawn(1)[0]), tuple(rows.columns)
    gram = fitted.bind(rows, centred=True)
    parts = [
        (given, part, columns)
        for (given, _), (part, columns) in zip(kernel.parts(names), fitted.parts(names), strict=True)
    ]
    if parts[0][1] is not fitted:
        parts.insert(0, (kernel, fitted, tuple(dict.fromkeys(name for *_, columns in parts for name in columns))))
    return gram, tuple(_choice(*part) for part in parts)


def _choice(given: Kernel, fitted: Kernel, columns: tuple[Any, ...]) -> KernelChoice:
    try:
        spec = fitted.to_dict()
    except ConfigurationError:  # it holds a Python function
        spec = None
    chosen_by = "given" if given == fitted else "median distance"
    return KernelChoice(fitted.family, tuple(map(str, columns)), getattr(fitted, "bandwidth", None), chosen_by, spec)


def _table(rows: pd.DataFrame, side: str, too_wide: bool) -> Table:
    """Where there are too many pairs of columns to test each, a wide array is one column of vectors."""
    is_bare = isinstance(rows.columns, pd.RangeIndex)
    if too_wide and is_bare and rows.shape[1] ** 2 > MAX_PAIRS and all(dtype.kind in "biuf" for dtype in rows.dtypes):
        values = rows.to_numpy(np.float64, na_value=np.nan)
        if np.isfinite(values).all():  # a vector with one hole would be missing as a whole
            return {side: Vectors((values - values.mean(axis=0)).astype(np.float32))}
    named = rows.add_prefix(side) if is_bare else rows
    return {name: natural_form(read_column(series)) for name, series in named_columns(named, side).items()}


def _result(resampled: Resampled, kernels: tuple[KernelChoice, ...], seed: int) -> KernelTestResult:
    return KernelTestResult(resampled.observed, resampled.pvalue, resampled.null, kernels, seed)
