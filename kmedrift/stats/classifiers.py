"""scikit-learn's classifiers: fitting one to tell two samples apart, and keeping its weights without pickle."""

from __future__ import annotations

import difflib
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, RidgeClassifier, SGDClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import all_estimators

from kmedrift.errors import ConfigurationError, InputError
from kmedrift.kernels import Affine, Chain, Elementwise, Trees
from kmedrift.kernels.maps import Map, network
from kmedrift.kernels.rows import Floats
from kmedrift.stats.criterion import Sample

MAX_STORED_NODES = 50_000

_LINEAR = (
    LogisticRegression,
    LogisticRegressionCV,
    LinearDiscriminantAnalysis,
    RidgeClassifier,
    SGDClassifier,
    LinearSVC,
)
_LOGISTIC = (Affine(0.5), Elementwise("tanh"), Affine(0.5, 0.5))


def fit(model: Any, options: Mapping[str, Any], sample: Sample, rng: np.random.Generator) -> Any:
    """`model` is an estimator, which is left as it is, or the name of one, or None for small boosted trees."""
    order = rng.permutation(len(sample.points))  # some models set their last rows aside
    try:
        model = _unfitted(model, options, sample.points.shape[1])
        unseeded = [
            name for name, value in model.get_params().items() if name.endswith("random_state") and value is None
        ]
        model.set_params(**dict.fromkeys(unseeded, int(rng.integers(2**31))))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # a poor model costs power, never the level
            return model.fit(sample.points[order].astype(np.float64), (order >= sample.m).astype(int))
    except ConfigurationError:
        raise
    except (TypeError, ValueError) as error:
        raise ConfigurationError(f"the model cannot be fitted: {str(error).strip().splitlines()[0]}") from None


def scores(model: Any, points: Floats) -> Floats:
    """The chance that each row is of the second sample, or what the model has in place of one."""
    if hasattr(model, "predict_proba"):
        values = model.predict_proba(points)[:, 1]
    else:
        values = getattr(model, "decision_function", model.predict)(points)
    if not np.isfinite(values).all():
        raise InputError(f"{type(model).__name__} gives scores that are not finite on these rows")
    return np.asarray(values, np.float64)


def as_map(model: Any) -> Map | None:
    """The model's score as a storable map: for linear models, perceptrons, and trees that are not too large."""
    kind = type(model)
    if kind in _LINEAR:
        linear = Affine(model.coef_.reshape(-1, 1), model.intercept_)
        return Chain((linear, *_LOGISTIC)) if hasattr(model, "predict_proba") else linear
    if kind is MLPClassifier and model.activation in ("relu", "tanh"):
        return Chain((network(list(zip(model.coefs_, model.intercepts_, strict=True)), model.activation), *_LOGISTIC))
    if kind in (DecisionTreeClassifier, RandomForestClassifier, ExtraTreesClassifier):
        members = getattr(model, "estimators_", [model])
        return _trees(members, 1 / len(members))
    if kind is GradientBoostingClassifier and model.init is None and model.loss == "log_loss":
        trees = _trees(model.estimators_[:, 0], model.learning_rate)
        prior = model.init_.class_prior_
        return trees and Chain((trees, Affine(1, math.log(prior[1] / prior[0])), *_LOGISTIC))
    return None


def plain_options(model: Any) -> dict[str, Any]:
    """The model's options as JSON. One that is no plain value is recorded by the name of its type."""

    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [plain(each) for each in value]
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, float):
            return value if math.isfinite(value) else str(value)
        return value if value is None or isinstance(value, str | int) else type(value).__name__

    return {name: plain(value) for name, value in model.get_params().items()}


def _unfitted(model: Any, options: Mapping[str, Any], width: int) -> Any:
    if model is None:
        shown = min(width, max(8, 2 * math.isqrt(width)))
        small = {"n_estimators": 60, "max_depth": 3, "min_samples_leaf": 8, "subsample": 0.6, "max_features": shown}
        return GradientBoostingClassifier(**{**small, **options})
    if isinstance(model, str):
        known = dict(all_estimators(type_filter="classifier"))
        if model not in known:
            close = difflib.get_close_matches(model, known, n=1, cutoff=0)[0]
            raise ConfigurationError(f"scikit-learn has no classifier {model!r}: did you mean {close!r}?")
        return known[model](**options)
    if not isinstance(model, BaseEstimator) or not hasattr(model, "predict"):
        raise ConfigurationError("model must be a scikit-learn estimator, such as LogisticRegression(), or its name")
    return clone(model).set_params(**options)


def _trees(members: Sequence[Any], factor: float) -> Trees | None:
    trees = [each.tree_ for each in members]
    starts = np.cumsum([0, *(tree.node_count for tree in trees)])
    if starts[-1] > MAX_STORED_NODES:
        return None
    nodes = [
        np.where(
            tree.children_left[:, None] < 0,
            np.array([-1, 0, 0, 0]) + np.outer(factor * tree.value[:, 0, -1], [0, 1, 0, 0]),
            np.column_stack([tree.feature, tree.threshold, start + tree.children_left, start + tree.children_right]),
        )
        for tree, start in zip(trees, starts, strict=False)
    ]
    return Trees(np.vstack(nodes), starts[:-1])
