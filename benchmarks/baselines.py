"""What users would run instead. Each takes two frames and a seed, and gives a p-value."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial.distance import pdist, squareform
from scipy.special import logsumexp

import kmedrift
from kmedrift import kernels


def _pooled(reference: pd.DataFrame, batch: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """Both sides with vectors as plain columns, and which rows are the batch's."""
    frame = pd.concat([reference, batch], ignore_index=True)
    if isinstance(frame.iloc[0, 0], np.ndarray):
        frame = pd.DataFrame(np.stack(frame.iloc[:, 0].to_list()))
    return frame, np.arange(len(frame)) >= len(reference)


def _matrix(frame: pd.DataFrame) -> np.ndarray:
    """Standardised numbers, flags for their nulls, and indicators of each label's 30 commonest levels."""
    numbers = frame.select_dtypes(["number", "bool"]).astype("float64")
    labels = frame.drop(columns=numbers.columns)
    parts = [((numbers - numbers.mean()) / numbers.std()).fillna(0), numbers.isna().loc[:, numbers.isna().any()]]
    parts += [
        pd.get_dummies(values.where(values.isin(values.value_counts().index[:30]))) for _, values in labels.items()
    ]
    return np.hstack([part.to_numpy("float64") for part in parts])


def column_tests(reference: pd.DataFrame, batch: pd.DataFrame, seed: int) -> float:
    """Kolmogorov-Smirnov for numbers, chi-squared for levels and for nulls, with Bonferroni's correction."""
    frame, in_batch = _pooled(reference, batch)
    pvalues = []
    for _, values in frame.items():
        if values.dtype.kind in "fiu":
            pvalues.append(stats.ks_2samp(values[in_batch].dropna(), values[~in_batch].dropna(), method="asymp").pvalue)
            values = values.isna()
        if values.nunique() > 1:
            pvalues.append(
                stats.chi2_contingency(stats.contingency.crosstab(values.factorize()[0], in_batch).count).pvalue
            )
    return min(min(pvalues) * len(pvalues), 1.0)


def median_mmd(reference: pd.DataFrame, batch: pd.DataFrame, seed: int) -> float:
    """One Gaussian kernel at the median distance, as kernel drift detectors use by default."""
    frame, in_batch = _pooled(reference, batch)
    points = _matrix(frame)
    kernel = kernels.Gaussian(float(np.median(pdist(points[:: len(points) // 300 + 1]))) / np.sqrt(2))
    return kmedrift.mmd_test(points[~in_batch], points[in_batch], kernel=kernel, n_resamples=199, rng=seed).pvalue


def mmd_fuse(reference: pd.DataFrame, batch: pd.DataFrame, seed: int) -> float:
    """MMD-FUSE (Biggs, Schrab and Gretton 2023), written from the paper, since its authors' package is not on PyPI.

    It has their 10 Laplace and 10 Gaussian kernels, but 199 permutations in place of 2,000.
    """
    frame, in_batch = _pooled(reference, batch)
    points, rng = _matrix(frame), np.random.default_rng(seed)
    second = np.column_stack([in_batch, *(rng.permutation(in_batch) for _ in range(199))]).astype("float32")
    m, n, scores = len(reference), len(batch), []
    for metric, power in ("cityblock", 1), ("euclidean", 2):
        apart = pdist(points, metric).astype("float32")
        low, high = np.quantile(apart[apart > 0][::7], (0.05, 0.95))
        exponents = squareform(apart**power / -power)
        gram = np.empty_like(exponents)
        for bandwidth in np.linspace(low / 2, 2 * high, 10).tolist():
            np.exp(np.multiply(exponents, bandwidth**-power, out=gram), out=gram)
            norm = np.sqrt(np.einsum("ij,ij->i", gram, gram).sum(dtype="float64") - len(gram))
            gram -= gram[:100].mean()  # MMD ignores a constant, and float32 sums are better without it
            np.fill_diagonal(gram, 0)
            totals = gram.sum(axis=1).astype("float64")
            within = ((gram @ second) * second).sum(axis=0, dtype="float64")
            between = totals @ second - within
            others = totals.sum() - 2 * between - within
            mmd = others / (m * (m - 1)) + within / (n * (n - 1)) - 2 * between / (m * n)
            scores.append(mmd * min(m, n) * (min(m, n) - 1) / norm)
    fused = logsumexp(scores, axis=0)
    return float(np.mean(fused >= fused[0]))


def boosted_trees(reference: pd.DataFrame, batch: pd.DataFrame, seed: int) -> float:
    """A classifier learns the side on half the rows; a rank test compares its scores on the other half."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    frame, in_batch = _pooled(reference, batch)
    points = _matrix(frame)
    training = np.random.default_rng(seed).random(len(points)) < 0.5
    model = HistGradientBoostingClassifier(max_iter=40, max_leaf_nodes=8, min_samples_leaf=10, max_bins=63)
    scores = model.fit(points[training], in_batch[training]).decision_function(points[~training])
    tested = in_batch[~training]
    return float(stats.mannwhitneyu(scores[tested], scores[~tested], alternative="greater").pvalue)


BASELINES = {
    "column tests": column_tests,
    "median MMD": median_mmd,
    "MMD-FUSE": mmd_fuse,
    "boosted trees": boosted_trees,
}
