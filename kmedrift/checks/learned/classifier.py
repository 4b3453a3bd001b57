"""The classifier test: a model's score on held-out rows, as a kernel of one feature (Lopez-Paz and Oquab 2017)."""

from __future__ import annotations

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import pandas as pd

from kmedrift.checks.learned.split import Learned, Split, Witness
from kmedrift.checks.samples import Samples
from kmedrift.errors import ConfigurationError
from kmedrift.kernels import Chain, Kernel, Linear, Mapped
from kmedrift.kernels.rows import Floats
from kmedrift.stats.blocks import MAX_RATIO
from kmedrift.verdicts import KernelChoice

_TRAINING_ROWS, _HELD_ROWS = 10_000, 1_000_000  # of a side


def classifier_test(
    samples: Samples, given: Kernel | None, model: Any, options: Mapping[str, Any], n_resamples: int, seed: int
) -> Learned:
    split = Split.of(samples, seed, most_training=_TRAINING_ROWS, most_held=_HELD_ROWS, ratio=MAX_RATIO)
    if given is None:
        kernel, score, choice = _train(split, model, options)
    else:
        kernel, score = given, _score_of(given)
        choice = KernelChoice("classifier", split.columns, None, "given", given.to_dict())
    test, _ = split.test_scores(score, n_resamples)
    return Learned(split, kernel, (choice,), test.estimate, test.effect, score)


def _train(split: Split, model: Any, options: Mapping[str, Any]) -> tuple[Kernel | None, Witness, KernelChoice]:
    if find_spec("sklearn") is None:
        raise ConfigurationError("the classifier test needs scikit-learn: install kmedrift's extra `classifier`")
    from kmedrift.stats import classifiers

    fitted = classifiers.fit(model, options, split.sample, split.rng("classifier"))
    name, stored = type(fitted).__name__, classifiers.as_map(fitted)
    if stored is not None:
        kernel = Linear().after(Chain((split.encoding, stored)))
        return kernel, _score_of(kernel), KernelChoice("classifier", split.columns, None, name, kernel.to_dict())

    def score(rows: pd.DataFrame) -> Floats:
        return classifiers.scores(fitted, split.encoding.matrix(rows))

    recipe = {"model": name, "options": classifiers.plain_options(fitted)}
    return None, score, KernelChoice("classifier", split.columns, None, name, recipe)


def _score_of(kernel: Kernel) -> Witness:
    match kernel:
        case Mapped(Linear(), Chain() as function):
            return lambda rows: function.matrix(rows)[:, 0]
    raise ConfigurationError("kernel must be one that a classifier test has stored")
