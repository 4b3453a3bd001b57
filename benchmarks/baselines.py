"""What users would run instead. Each takes two frames and a seed, and gives a p-value."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial.distance import pdist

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


BASELINES = {"column tests": column_tests, "median MMD": median_mmd, "boosted trees": boosted_trees}
