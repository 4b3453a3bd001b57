import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from kmedrift import (
    ConfigurationError,
    InputError,
    classifier_test,
    deep_kernel_test,
    kernels,
    learned_kernel_test,
    locations_test,
    mmd_test,
)
from kmedrift.stats import classifiers
from kmedrift.stats.criterion import Sample, criterion_gradient
from testbed.problems import mixture
from tests.support.tables import plant, shop

TESTS = [learned_kernel_test, deep_kernel_test, classifier_test, locations_test]


def mixed(rows, seed):
    rng = np.random.default_rng([seed, 1])
    frame = plant(shop(rows, seed), "weight", 0.1, np.nan, seed)
    vectors = [None if rng.random() < 0.05 else rng.normal(size=6) for _ in range(rows)]
    return frame.assign(text=vectors, order_id=np.arange(rows) + rows * seed, city=frame.city.mask(frame.gift))


@pytest.mark.parametrize(
    ("test", "options"),
    [
        (learned_kernel_test, {}),
        (deep_kernel_test, {"steps": 10}),
        (classifier_test, {"model": DecisionTreeClassifier()}),
        (locations_test, {}),
    ],
)
@pytest.mark.slow
def test_level_though_training_overfits(test, options):
    draws = [(shop(90, seed), shop(40, 1000 + seed)) for seed in range(80)]
    pvalues = np.array([test(x, y, n_resamples=99, rng=i, **options).pvalue for i, (x, y) in enumerate(draws)])
    assert (pvalues <= 0.1).sum() <= stats.binom.ppf(0.999, 80, 0.1)
    assert 0.4 < pvalues.mean() < 0.68  # a tree's scores tie


@pytest.mark.parametrize("test", [learned_kernel_test, deep_kernel_test])
@pytest.mark.slow
def test_power_where_the_median_bandwidth_has_none(test):
    draws = [mixture(2, 500)(np.random.default_rng(seed)) for seed in range(12)]
    assert sum(test(x, y, n_resamples=99).pvalue <= 0.05 for x, y in draws) >= 9
    assert sum(mmd_test(x, y, kernel=kernels.Gaussian(), n_resamples=99).pvalue <= 0.05 for x, y in draws) <= 3


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.slow
def test_the_stored_kernel_repeats_the_result_on_a_mixed_table(test):
    x, y = mixed(500, 0), plant(mixed(300, 1), "city", 0.4, "Bern")
    result = test(x, y, n_resamples=199, rng=3)
    assert result.pvalue == 0.005
    assert (list(result.left_out), result.rows_used) == (["order_id"], (500, 300))
    stored = json.loads(json.dumps(result.kernels[0].spec, allow_nan=False))
    again = test(x, y, kernel=stored, n_resamples=199, rng=result.seed)
    assert again.statistic == result.statistic
    np.testing.assert_array_equal(again.null_distribution, result.null_distribution)
    fresh = mixed(300, 2), plant(mixed(300, 3), "city", 0.4, "Bern")
    assert mmd_test(*fresh, kernel=kernels.from_dict(stored), n_resamples=99).pvalue == 0.01


@pytest.mark.slow
def test_only_training_imports_pytorch_or_scikit_learn(tmp_path, rng):
    x, y = rng.normal(size=(2, 100, 2))
    results = {test.__name__: test(x, y) for test in (deep_kernel_test, classifier_test)}
    np.save(tmp_path / "rows.npy", [x, y])
    (tmp_path / "kernels.json").write_text(json.dumps({name: each.kernels[0].spec for name, each in results.items()}))
    script = """
import json, sys, numpy, kmedrift
x, y = numpy.load("rows.npy")
kmedrift.learned_kernel_test(x, y), kmedrift.locations_test(x, y)
print([getattr(kmedrift, name)(x, y, kernel=spec).pvalue for name, spec in json.load(open("kernels.json")).items()])
assert not {"torch", "sklearn"} & set(sys.modules)
sys.modules["torch"] = None
kmedrift.deep_kernel_test(x, y)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert json.loads(done.stdout) == [each.pvalue for each in results.values()]
    assert done.stderr.endswith("install kmedrift's extra `deep`\n")


def test_the_column_that_changed_gets_the_narrowest_bandwidth_in_its_own_units(rng):
    units = 10.0 ** np.arange(-4, 6)
    x, y = rng.normal(size=(2, 1000, 10))
    y[:, 7] *= 1.6
    bandwidths = learned_kernel_test(x * units, y * units).bandwidths
    relative = np.array([bandwidths[str(i)] for i in range(10)]) / units
    assert relative.argmin() == 7
    assert 0.2 < relative[7] < 3


def test_a_location_is_where_the_rows_were_added(rng):
    x, y = shop(2000, 0), shop(2000, 1)
    hit = (y.city == "Lima") & (rng.random(2000) < 0.4)
    y.loc[hit, "price"] = rng.normal(45, 1, hit.sum())
    first = locations_test(x, y).locations[0]
    assert (first.values["city"], first.values["price"]) == ("Lima", pytest.approx(45, abs=2))
    assert first.batch > 3 * first.reference
    assert first.pvalue == 0.001


def test_the_criterion_s_gradient_agrees_with_differences(rng):
    points, direction = rng.normal(size=(2, 30, 3))
    value, gradient = criterion_gradient(Sample(points, 12))
    moved, _ = criterion_gradient(Sample(points + 1e-7 * direction, 12))
    assert (moved - value) / 1e-7 == pytest.approx(np.vdot(gradient, direction), rel=1e-4)


@pytest.mark.parametrize(
    "model",
    [
        None,
        LogisticRegression(),
        LinearDiscriminantAnalysis(),
        RidgeClassifier(),
        "LinearSVC",
        MLPClassifier((5, 4), max_iter=20),
        DecisionTreeClassifier(),
        RandomForestClassifier(5, min_samples_leaf=3),
        ExtraTreesClassifier(5),
    ],
)
def test_stored_weights_score_as_the_model_does(model, rng):
    fitted = classifiers.fit(model, {}, Sample(rng.normal(size=(150, 4)).astype("float32"), 100), rng)
    rows = rng.normal(size=(200, 4))
    stored = classifiers.as_map(fitted).matrix(pd.DataFrame(rows))[:, 0]
    np.testing.assert_allclose(stored, classifiers.scores(fitted, rows), atol=1e-9)


@pytest.mark.parametrize(
    "model", [make_pipeline(StandardScaler(), SVC()), HistGradientBoostingClassifier(max_iter=5), Ridge()]
)
def test_any_other_model_is_recorded_and_repeats_by_its_seed(model):
    x, y = mixed(200, 0), plant(mixed(200, 1), "price", 0.5, 90)
    result, again = (classifier_test(x, y, model=model, n_resamples=99) for _ in range(2))
    assert (result.pvalue, result.kernel, result.statistic) == (0.01, None, again.statistic)
    assert json.loads(json.dumps(result.kernels[0].spec, allow_nan=False))["model"] == type(model).__name__
    assert not hasattr(model, "n_features_in_")


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.slow
def test_odd_columns(test, rng):
    constant = pd.DataFrame({"a": np.full(60, 0.1), "b": "same", "c": np.nan})
    assert test(constant, constant.astype({"a": "float32"}), n_resamples=99).pvalue == 1
    wild = [
        pd.DataFrame({"a": rng.choice([1e308, -1e308, np.inf, 0, 1], 60), "b": 1e-60 * rng.random(60)}) for _ in "xy"
    ]
    assert test(*wild, n_resamples=99).pvalue > 0.01
    assert test(wild[0], wild[1].assign(b=wild[1].b + 0.7e-60), n_resamples=99).pvalue == 0.01


@pytest.mark.parametrize(
    ("test", "rows", "options", "error", "message"),
    [
        (learned_kernel_test, 19, {}, InputError, "at least 20"),
        (learned_kernel_test, 40, {"kernel": "gaussian"}, ConfigurationError, "JSON form of a kernel"),
        (deep_kernel_test, 40, {"hidden": [0]}, ConfigurationError, "1 to 512 units"),
        (locations_test, 40, {"count": 0}, ConfigurationError, "from 1 to 50"),
        (locations_test, 40, {"kernel": kernels.Gaussian()}, ConfigurationError, "has stored"),
        (classifier_test, 40, {"model": "RandomForest"}, ConfigurationError, "'RandomForestClassifier'"),
        (classifier_test, 40, {"model": LogisticRegression}, ConfigurationError, "estimator, such as"),
        (classifier_test, 40, {"model": LogisticRegression(C=-1)}, ConfigurationError, "'C' parameter"),
    ],
)
def test_bad_input_names_its_cause(test, rows, options, error, message):
    with pytest.raises(error, match=message):
        test(shop(rows, 0), shop(rows, 1), **options)


def test_a_tree_that_would_never_end_is_refused():
    with pytest.raises(ConfigurationError, match="after its parent"):
        kernels.Trees([[0, 0.5, 1, 0], [-1, 1, 0, 0]], [0])
