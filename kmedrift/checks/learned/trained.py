"""Kernels trained on the power criterion: a bandwidth for each column, and a deep kernel on top of those."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pandas as pd

from kmedrift.checks.learned.encoding import encoders_of, owners_of
from kmedrift.checks.learned.given import bound
from kmedrift.checks.learned.split import Learned, Split
from kmedrift.checks.samples import Samples
from kmedrift.errors import ConfigurationError
from kmedrift.kernels import Affine, Chain, Gaussian, Joined, Kernel
from kmedrift.kernels.maps import Map, network
from kmedrift.kernels.rows import Floats
from kmedrift.stats import criterion
from kmedrift.stats.held_out import contrast, held_out_mmd
from kmedrift.stats.mmd import relative_effect
from kmedrift.stats.threads import single_threaded_blas
from kmedrift.verdicts import KernelChoice

CHOSEN_BY = "power criterion"

_TRAINING_ROWS, _HELD_ROWS = 3000, 4000  # of a side; the test is quadratic in them
_SPREAD_ROWS, _WITNESS_ROWS, _CHOOSING_ROWS = 128, 384, 768
_STORED_DIGITS = 5

Training = Callable[[Split], tuple[Kernel, list[KernelChoice]]]


def weighted_test(samples: Samples, kernel: Kernel | None, n_resamples: int, seed: int) -> Learned:
    def train(split: Split) -> tuple[Kernel, list[KernelChoice]]:
        scale, weights = _scale_and_weights(split)
        bandwidths = [
            KernelChoice("gaussian", (each.column,), getattr(each, "scale", 1.0) / float(weight), CHOSEN_BY)
            for each, weight in zip(encoders_of(split.encoding), weights, strict=True)
        ]
        return _hedged(split, Affine(weights[owners_of(split.encoding)]), scale), bandwidths

    return _test(samples, kernel, train, "learned", n_resamples, seed)


def deep_test(
    samples: Samples, kernel: Kernel | None, hidden: Sequence[int], steps: int, n_resamples: int, seed: int
) -> Learned:
    def train(split: Split) -> tuple[Kernel, list[KernelChoice]]:
        if find_spec("torch") is None:
            raise ConfigurationError("the deep kernel needs PyTorch: install kmedrift's extra `deep`")
        from kmedrift.stats.network import train_network

        scale, weights = _scale_and_weights(split)
        rng, sample = split.rng("network"), split.sample
        projections = [Affine(weights[owners_of(split.encoding)])]
        if sample.points.shape[1] > 1:
            projections.append(Affine(np.round(criterion.learn_axes(sample, rng), _STORED_DIGITS)))
        some = sample.some(_CHOOSING_ROWS, rng)
        projection = max(projections, key=lambda each: criterion.value_of(_mapped(some, each)))
        layers, factor = train_network(_mapped(sample, projection), hidden, steps, rng)
        rounded = [[np.round(array.astype(float), _STORED_DIGITS) for array in layer] for layer in layers]
        return _hedged(split, Chain((projection, Joined((network(rounded, "relu"), Affine(factor))))), scale), []

    return _test(samples, kernel, train, "deep", n_resamples, seed)


def _scale_and_weights(split: Split) -> tuple[float, np.ndarray]:
    rng = split.rng("weights")
    scale = criterion.best_scale(split.sample, rng)
    return scale, criterion.learn_weights(split.sample, owners_of(split.encoding), scale, rng)


def _mapped(sample: criterion.Sample, function: Map) -> criterion.Sample:
    return replace(sample, points=function.matrix(pd.DataFrame(sample.points)).astype(np.float32))


def _hedged(split: Split, features: Map, scale: float) -> Kernel:
    """What is learned from few rows can be wrong, so the best kernel with equal weights has an equal say."""
    if len(split.columns) == 1 and isinstance(features, Affine):
        return Gaussian(1 / scale).after(split.encoding)
    some = split.sample.some(_SPREAD_ROWS, split.rng("spread"))
    learned, plain = (criterion.null_spread(each.points) for each in (_mapped(some, features), some.scaled(scale)))
    share = plain / (learned + plain)
    return (share * Gaussian(1).after(features) + (1 - share) * Gaussian(1 / scale)).after(split.encoding)


def _test(samples: Samples, given: Kernel | None, train: Training, family: str, n_resamples: int, seed: int) -> Learned:
    split = Split.of(samples, seed, most_training=_TRAINING_ROWS, most_held=_HELD_ROWS)
    held, trained = ((len(first), len(second)) for first, second in (split.held, split.training))
    rows = pd.concat([split.frame(split.held), split.frame(split.training)], ignore_index=True)
    with single_threaded_blas(), np.errstate(over="ignore", invalid="ignore"):
        kernel, parts = train(split) if given is None else (given, [])
        rng = split.rng("test")
        gram, (whole, *_) = bound(kernel, "kernel", rows, rng)
        estimate = held_out_mmd(gram, held, trained, n_resamples, rng)
        effect = relative_effect(gram, *held, estimate, rng)
    whole = replace(whole, family=family, chosen_by=CHOSEN_BY) if given is None else whole

    def witness(frame: pd.DataFrame) -> Floats:
        some = [side[:_WITNESS_ROWS] for side in split.training]
        known = split.frame(some)
        return kernel.fitted(known, split.rng("test"))(frame, known) @ contrast(*map(len, some))

    return Learned(split, kernel, (whole, *parts), estimate, effect, witness)
