"""What a verdict's witness says of any rows."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from kmedrift.errors import ConfigurationError
from kmedrift.explain.sample import Explanation, is_about_rows, keys_of
from kmedrift.explain.witness import combined, standing_for_drift
from kmedrift.verdicts import Verdict

MAX_HERD = 10_000


def explanation_of(verdict: Verdict) -> Explanation | None:
    if verdict.explanation is None and any(map(is_about_rows, verdict.findings)):
        raise ConfigurationError("a result that was stored or sent as JSON has no witness: compare the tables again")
    return verdict.explanation


def witness_scores(explanation: Explanation | None, frame: pd.DataFrame) -> pd.Series:
    scores = np.zeros(len(frame))
    if explanation and len(frame):
        scores = combined(explanation.witness.by_finding(explanation.witness.read(frame)))
    return pd.Series(scores, frame.index, name="witness")


def herded_keys(explanation: Explanation, count: int, frame: pd.DataFrame | None) -> list[Any]:
    """Of rows of the `frame`, or else of the batch."""
    if frame is None:
        chosen = standing_for_drift(explanation.batch, explanation.witness.by_finding(explanation.batch), count)
        return list(explanation.keys[chosen].tolist())
    if not len(frame):
        return []
    table = explanation.witness.read(frame)
    chosen = standing_for_drift(table, explanation.witness.by_finding(table), count)
    return list(keys_of(frame, explanation.key_columns, chosen).tolist())


def check_count(count: int) -> None:
    if not isinstance(count, Integral) or not 1 <= count <= MAX_HERD:
        raise ConfigurationError(f"count must be a whole number from 1 to {MAX_HERD:,}, not {count!r}")
