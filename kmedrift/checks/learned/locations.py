"""The test at a few optimised locations, and those locations in the columns' own units."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from kmedrift import wording
from kmedrift.checks.learned.encoding import encoders_of, owners_of
from kmedrift.checks.learned.split import Learned, Split
from kmedrift.checks.samples import Samples
from kmedrift.errors import ConfigurationError
from kmedrift.kernels import Affine, Bumps, Chain, Joined, Kernel, Linear, Mapped
from kmedrift.kernels.rows import Floats
from kmedrift.stats.blocks import MAX_RATIO
from kmedrift.stats.locations import optimise_locations
from kmedrift.stats.threads import single_threaded_blas
from kmedrift.verdicts import Finding, FindingKind, KernelChoice, Location

_TRAINING_ROWS, _HELD_ROWS = 8192, 5_000_000  # of a side
_MAX_NAMED = 3


def locations_test(samples: Samples, given: Kernel | None, count: int, n_resamples: int, seed: int) -> Learned:
    """The kernel is linear in one score: a weighted sum of the row's similarities to the locations."""
    split = Split.of(samples, seed, most_training=_TRAINING_ROWS, most_held=_HELD_ROWS, ratio=MAX_RATIO)
    with single_threaded_blas():
        kernel = _train(split, count) if given is None else given
        encoding, weights, bumps, slopes = _parts(kernel)
        near, sides = Chain((encoding, weights, bumps)), _sides(split, Chain((encoding, weights, bumps)))

        def scores(rows: pd.DataFrame) -> Floats:
            similarities = near(rows)
            return np.hstack([slopes.matrix(similarities), similarities.to_numpy() * sides])

        test, values = split.test_scores(scores, n_resamples)
    means = [np.abs(side.mean(axis=1)) for side in np.split(values[1:], [len(split.held[0])], axis=1)]
    owners, encoders = owners_of(encoding), encoders_of(encoding)
    found = [
        Location({each.column: each.value(point[owners == i]) for i, each in enumerate(encoders)}, *map(float, figures))
        for point, *figures in zip(
            np.divide(bumps.centres, weights.weights), *means, test.adjusted_pvalues, strict=True
        )
    ]
    order = np.argsort(-test.gaps[1:, 0], kind="stable")
    whole = KernelChoice("locations", split.columns, None, "given" if given else "power criterion", kernel.to_dict())
    locations = tuple(found[each] for each in order)

    def witness(rows: pd.DataFrame) -> Floats:
        return scores(rows)[:, 0]

    return Learned(split, kernel, (whole,), test.estimate, test.effect, witness, locations)


def findings(learned: Learned, alpha: float) -> Iterator[Finding]:
    """One finding: the columns that the test rests on, and in those the locations that stand out by themselves."""
    names = learned.split.blame(learned.witness) or (learned.split.columns if len(learned.split.columns) <= 4 else ())
    if not names or learned.kernel is None:
        return
    scales = {each.column: getattr(each, "scale", 1.0) for each in encoders_of(_parts(learned.kernel)[0])}
    clear = [each for each in learned.locations if each.pvalue <= alpha] or learned.locations[:1]
    places = dict.fromkeys(map(partial(_in_words, {name: scales[name] for name in names}), clear))
    text = f"{wording.listed(names, 4)}: {'; '.join(list(places)[:_MAX_NAMED])}"
    yield Finding(names, FindingKind.JOINT, learned.estimate.pvalue, learned.effect.size, text)


def _in_words(scales: dict[str, float], location: Location) -> str:
    def told(name: str, value: Any) -> str:
        if isinstance(value, np.ndarray):
            return f"one point of {name}"
        if isinstance(value, str):
            return f"{name} = {wording.short(value)}"
        return f"{name} is null" if np.isnan(value) else f"{name} = {wording.number(value, scales[name])}"

    place = ", ".join(told(name, location.values[name]) for name in scales)
    return f"{'more' if location.batch > location.reference else 'fewer'} rows near {place}"


def _train(split: Split, count: int) -> Kernel:
    owners = owners_of(split.encoding)
    found = optimise_locations(split.sample, owners, count, split.rng("locations"))
    steps = (split.encoding, Affine(found.weights[owners]), Bumps(found.centres), Affine(found.slopes[:, None]))
    return Linear().after(Chain(steps))


def _sides(split: Split, near: Chain) -> Floats:
    """For each location, 1 if the batch had more training rows near it, and otherwise -1."""
    old, new = np.split(near.matrix(split.frame(split.training)), [len(split.training[0])])
    return np.where(new.mean(axis=0) >= old.mean(axis=0), 1.0, -1.0)


def _parts(kernel: Kernel) -> tuple[Joined, Affine, Bumps, Affine]:
    match kernel:
        case Mapped(Linear(), Chain((Joined() as encoding, Affine() as weights, Bumps() as bumps, Affine() as slopes))):
            return encoding, weights, bumps, slopes
    raise ConfigurationError("kernel must be one that a test of locations has stored")
