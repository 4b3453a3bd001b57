"""`mmd_test` and `hsic_test`: permutation tests of two samples, with your kernel or with one they choose."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kmedrift.checks.independence.fusion import MAX_COLUMNS, MAX_PAIRS, fit_sides, measure_dependence
from kmedrift.checks.independence.sides import left_out_of
from kmedrift.checks.learned.given import bound, kernel_test, on_tables
from kmedrift.checks.mmd.fused import fused_test
from kmedrift.checks.samples import Samples, tested_columns
from kmedrift.errors import ConfigurationError, InputError
from kmedrift.kernels import Gaussian, Kernel
from kmedrift.kernels.rows import as_rows, matched, pooled
from kmedrift.settings import MAX_RESAMPLES, Estimation, Role, Settings
from kmedrift.stats import hsic, mmd
from kmedrift.stats.resampling import Resampled, seed_of
from kmedrift.stats.threads import single_threaded_blas
from kmedrift.tables.alignment import Aligned, align
from kmedrift.tables.columns import Table, Vectors
from kmedrift.tables.schema import Schema
from kmedrift.verdicts import KernelChoice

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
    rows_used: tuple[int, int] | None = None  # of x and of y, in a two-sample test


def mmd_test(
    x: Any,
    y: Any,
    *,
    kernel: Kernel | None = None,
    estimator: str = "unbiased",
    null: str = "permutation",
    block_size: int | None = None,
    n_resamples: int = 999,
    rng: Seed = 0,
) -> KernelTestResult:
    """Tests whether two samples come from one distribution, by their maximum mean discrepancy.

    Parameters
    ----------
    x, y
        Data frames, series or arrays with a row for each item. Columns are matched by name, or else by position.
    kernel
        One of `kmedrift.kernels`. The statistic is then MMD².
        Without one, this is the test of `kmedrift.compare`: it fuses many kernels, takes levels and nulls, and is
        linear in the rows. Its statistic is then the fused evidence, about -log p. But with another `estimator` or
        `null`, the kernel is a Gaussian one on the standardised columns.
    estimator
        "unbiased", which can be negative, and "biased" use every pair of rows, in quadratic time. The others use as
        many rows of each sample as the smaller has: "linear" sets each row against one other, "incomplete" against
        `block_size` others (64), and "block" against the rest of its block of `block_size` (the root of the rows).
    null
        "permutation" is exact. "asymptotic" resamples nothing, and can give smaller p-values, which are approximate:
        a weighted sum of χ² variables from the kernel matrix of up to 768 pooled rows or, for the cheaper estimators,
        a normal limit that is corrected for skewness or heavy tails.
    n_resamples
        The number of random relabelings. The smallest p-value is 1 / (n_resamples + 1).
    rng
        A seed, a NumPy generator, or None for a fresh seed.

    Notes
    -----
    The kernel matrix is computed in float64 tiles, beside at most 270 MB of labellings. Resamples are summed in float32
    once it is centred, and one within rounding of the observed statistic is a tie. A large offset, such as seconds
    since 1970, costs no digits under a kernel of distances or `Linear`. A kernel that overflows is an error.

    References
    ----------
    Gretton, Borgwardt, Rasch, Schölkopf and Smola (2012), A kernel two-sample test.
    """
    seed = checked_seed(rng, n_resamples)
    how = Estimation(estimator, null, block_size)
    first, second = samples(x, y, how.fewest_rows)
    if kernel is None and how == Estimation():
        return _fused_mmd(first, second, n_resamples, seed)
    if how.is_quadratic:
        check_rows(len(first) + len(second), mmd.MAX_ROWS, "choose estimator='block'")
    left_out: Mapping[str, str] = {}
    if kernel is None:
        tables, left_out = aligned_samples(first, second)
        test = on_tables(tables, [np.arange(len(first)), np.arange(len(second))], None, how, n_resamples, seed)
    else:
        test = kernel_test(kernel, pooled(first, second), len(first), how, n_resamples, seed)
    found = test.estimate
    return KernelTestResult(found.statistic, found.pvalue, found.null, test.kernels, seed, left_out, found.rows_used)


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

    Notes
    -----
    With kernels, one float32 matrix is kept for up to 10,000 rows (400 MB). Beyond that it is computed again for each
    resample, which is slow, unless both have low rank, as for `Linear`, `Delta` on few levels, or `Gaussian` on one or
    two columns. Without kernels, up to 31 rows are left over, and an array that is too wide is read as one vector.

    References
    ----------
    Gretton, Fukumizu, Teo, Song, Schölkopf and Smola (2007), A kernel statistical test of independence.
    """
    seed = checked_seed(rng, n_resamples)
    first, second = as_rows(x, "x"), as_rows(y, "y")
    n = len(first)
    if len(second) != n or n < 4:
        raise InputError(f"x has {n:,} rows and y has {len(second):,}: they need the same number, and at least 4")
    if kernel_x is None and kernel_y is None:
        widths = first.shape[1], second.shape[1]
        too_wide = max(widths) > MAX_COLUMNS or widths[0] * widths[1] > MAX_PAIRS
        return _fused_hsic(_table(first, "x", too_wide), _table(second, "y", too_wide), n, n_resamples, seed)
    check_rows(n, hsic.MAX_ROWS)
    generator = np.random.default_rng(seed)
    with single_threaded_blas(), np.errstate(over="ignore", invalid="ignore"):
        gram_x, choices_x = bound(Gaussian() if kernel_x is None else kernel_x, "kernel_x", first, generator)
        gram_y, choices_y = bound(Gaussian() if kernel_y is None else kernel_y, "kernel_y", second, generator)
        resampled = hsic.permuted_hsic(gram_x, gram_y, n, n_resamples, generator)
    return _result(resampled, (*choices_x, *choices_y), seed)


def samples(x: Any, y: Any, fewest_rows: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    first, second = matched(as_rows(x, "x"), as_rows(y, "y"))
    if min(len(first), len(second)) < fewest_rows:
        raise InputError(f"x has {len(first):,} rows and y has {len(second):,}: each needs at least {fewest_rows}")
    return first, second


def aligned_samples(x: pd.DataFrame, y: pd.DataFrame) -> tuple[Samples, dict[str, str]]:
    """The columns whose values can be tested, and why the others cannot."""
    aligned = _aligned(x, y)
    return tested_columns(Samples(aligned.reference, aligned.batch), aligned, map(str, x.columns))


def _aligned(x: pd.DataFrame, y: pd.DataFrame) -> Aligned:
    # The numbers of a bare array are measurements, even if they count up as an identifier would.
    is_bare = isinstance(x.columns, pd.RangeIndex)
    roles = {str(name): Role.NUMBER for name, dtype in x.dtypes.items() if is_bare and dtype.kind in "iuf"}
    aligned = align(x, y, Settings(roles=roles))
    if aligned.schema_findings:
        raise InputError(f"x and y are not of one kind in column {aligned.schema_findings[0].description}")
    if not aligned.has_values:
        raise InputError("there is no column to test: each is an identifier or a time")
    return aligned


def _fused_mmd(x: pd.DataFrame, y: pd.DataFrame, n_resamples: int, seed: int) -> KernelTestResult:
    aligned = _aligned(x, y).by_form(None)
    test = fused_test(aligned.reference, aligned.batch, n_resamples=n_resamples, seed=seed)
    null, rows = test.null_distribution, (test.rows_used[0], test.rows_used[1])
    return KernelTestResult(test.statistic, test.pvalue, null, test.kernels, seed, aligned.left_out, rows)


def _fused_hsic(x: Table, y: Table, n: int, n_resamples: int, seed: int) -> KernelTestResult:
    generator = np.random.default_rng(seed)
    first, second = fit_sides(x, y, generator)
    left_out = left_out_of(x, first) | left_out_of(y, second)
    if first is None or second is None:  # every pairing ties
        return KernelTestResult(0.0, 1.0, np.zeros(n_resamples), (), seed, left_out)
    dependence = measure_dependence(first, second, n, n_resamples, generator)
    return replace(_result(dependence.fused.resampled, dependence.kernels, seed), left_out=left_out)


def checked_seed(rng: Seed, n_resamples: int) -> int:
    if not isinstance(n_resamples, Integral) or not 1 <= n_resamples <= MAX_RESAMPLES:
        raise ConfigurationError(f"n_resamples must be a whole number from 1 to {MAX_RESAMPLES:,}, not {n_resamples!r}")
    return seed_of(rng)


def check_rows(rows: int, limit: int, remedy: str = "test without a kernel") -> None:
    if rows > limit:
        raise InputError(
            f"{rows:,} rows are more than the {limit:,} that a test with a given kernel takes, as its time is "
            f"quadratic: sample them, or {remedy}"
        )


def _table(rows: pd.DataFrame, side: str, too_wide: bool) -> Table:
    """Where there are too many pairs of columns to test each, a wide array is one column of vectors."""
    is_bare = isinstance(rows.columns, pd.RangeIndex)
    if too_wide and is_bare and rows.shape[1] ** 2 > MAX_PAIRS and all(dtype.kind in "biuf" for dtype in rows.dtypes):
        values = rows.to_numpy(np.float64, na_value=np.nan)
        if np.isfinite(values).all():  # a vector with one hole would be missing as a whole
            return {side: Vectors((values - values.mean(axis=0)).astype(np.float32))}
    named = rows.add_prefix(side) if is_bare else rows
    return Schema.fit_and_read(named, Settings())[1]


def _result(resampled: Resampled, kernels: tuple[KernelChoice, ...], seed: int) -> KernelTestResult:
    return KernelTestResult(resampled.observed, resampled.pvalue, resampled.null, kernels, seed)
