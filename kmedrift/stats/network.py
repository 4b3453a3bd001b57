"""Training a deep kernel's network on the power criterion (Liu et al. 2020). Only this module uses PyTorch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch

from kmedrift.stats.criterion import Adam, Sample, batches, criterion_gradient

Layer = tuple[np.ndarray, np.ndarray]  # weights, a row for each input, and offsets; a relu comes between two layers

_OUTPUTS = 8
_RATE = 0.1  # of a layer's first weights
_START = 0.1  # the first features' size, in bandwidths


def train_network(
    sample: Sample, hidden: Sequence[int], steps: int, rng: np.random.Generator
) -> tuple[list[Layer], float]:
    """The layers of φ, and the factor c, in a Gaussian kernel on the points' φ(x) and c x together."""
    spread = float(np.sqrt(sample.points.var(axis=0).mean())) or 1.0
    widths = [sample.points.shape[1], *hidden, _OUTPUTS]
    sizes = np.sqrt(2 / np.array(widths[:-1]))
    sizes[-1] *= _START
    layers = [
        (rng.normal(0, size, shape).astype(np.float32), np.zeros(shape[1], np.float32))
        for size, shape in zip(sizes, pairwise(widths), strict=True)
    ]
    arrays, log_factor = [array for layer in layers for array in layer], np.zeros(1)
    tensors = [torch.from_numpy(array).requires_grad_() for array in arrays]  # they share the arrays' memory
    climb = Adam([*arrays, log_factor], [*np.repeat(_RATE * sizes, 2), 0.05])
    with _one_thread(), torch.enable_grad():
        for batch in batches(sample, steps, rng):
            features = _forward(torch.from_numpy(batch.points / spread), tensors)
            plain = batch.points * float(np.exp(log_factor[0]))
            gradient = criterion_gradient(Sample(np.hstack([features.detach().numpy(), plain]), batch.m))[1]
            by_arrays = torch.autograd.grad(features, tensors, torch.from_numpy(gradient[:, :_OUTPUTS]))
            by_factor = np.array([np.vdot(gradient[:, _OUTPUTS:], plain)])
            climb.step([*(each.numpy() for each in by_arrays), by_factor])
    return [(layers[0][0] / spread, layers[0][1]), *layers[1:]], float(np.exp(log_factor[0]))


def _forward(rows: torch.Tensor, tensors: Sequence[torch.Tensor]) -> torch.Tensor:
    for depth, (weights, offsets) in enumerate(zip(tensors[::2], tensors[1::2], strict=True)):
        rows = torch.addmm(offsets, rows.relu() if depth else rows, weights)
    return rows


@contextmanager
def _one_thread() -> Iterator[None]:
    """The layers are too small to gain from threads, whose number would change the rounding."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
