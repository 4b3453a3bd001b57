"""Each module here has a list `CASES`, which benchmarks/methods.py finds and measures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Draw = Callable[[np.random.Generator], Any]
Test = Callable[[Any, int], float]  # the p-value of drawn data, with a seed


@dataclass(frozen=True)
class Case:
    """A method, data on which it should stay quiet, and a problem on which it is a better choice than `versus`."""

    name: str
    pvalue: Test
    null: Draw
    problem: Draw
    about: str
    versus: Mapping[str, Test] = field(default_factory=dict)
    draws: int = 100
