"""A batch's kernel mean embedding: the mean of random Fourier features, for each column and for columns together.

The frequencies come from hashes of names and levels, so they are the same in every process and release. All that is
fitted is one scale a number, which each embedding hands on to the next.
"""

from __future__ import annotations

import base64
import hashlib
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from kmedrift.tables.columns import Column, Levels, Numbers, Table, Vectors, as_levels

OWN, JOINT = 24, 128  # frequencies
MOST_ROWS, MOST_CELLS = 5_000, 250_000
_OWN_BANDWIDTHS = np.repeat([2.0, 0.7, 0.25], OWN // 3)  # in units of the scale
_IN_A_JOINT_FEATURE = 2.5  # columns, on average
_MOST_JOINT_COLUMNS = 64


@dataclass(frozen=True, eq=False)
class Embedding:
    """`scales` has 0 for a column of levels. `joint` names the columns of the joint features, which never change."""

    scales: Mapping[str, float]
    joint: tuple[str, ...]
    means: Mapping[str | None, np.ndarray]  # complex; by column, and under None for the joint features
    rows: int

    @classmethod
    def of(cls, table: Table, earlier: Embedding | None = None) -> Embedding:
        scales = dict(earlier.scales) if earlier else {}
        for name, column in table.items():
            if name not in scales and (scale := _scale(column)) is not None:
                scales[name] = scale
        joint = earlier.joint if earlier else tuple(sorted(table)[:_MOST_JOINT_COLUMNS])
        rows = len(next(iter(table.values())))
        share = _IN_A_JOINT_FEATURE / max(len(joint), 1)
        together = np.zeros((JOINT, rows), "float32")
        means: dict[str | None, np.ndarray] = {}
        for name in dict.fromkeys([*table, *joint]):
            taken = np.flatnonzero(_uniform(f"joins {name}", JOINT) < share) if name in joint else np.zeros(0, int)
            column = table.get(name, Numbers(np.full(rows, np.nan)))
            phases = _phases(name, column, scales.get(name, 1.0), np.append(np.arange(OWN), OWN + taken))
            together[taken] += phases[OWN:]
            if name in table:
                means[name] = _mean_wave(phases[:OWN])
        if len(joint) > 1:
            means[None] = _mean_wave(together)
        return cls(scales, joint, means, rows)

    def shares_map(self, other: Embedding) -> bool:
        """False only if neither descends from the other, as when a monitor's first batches ran at the same time."""
        return self.joint == other.joint and all(other.scales.get(name, at) == at for name, at in self.scales.items())

    def to_bytes(self) -> bytes:
        halves = np.concatenate(list(self.means.values())).astype("complex64").view("float32").astype("<f2")
        means = base64.b64encode(halves.tobytes()).decode()
        return zlib.compress(json.dumps([self.scales, self.joint, list(self.means), means, self.rows]).encode(), 1)

    @classmethod
    def from_bytes(cls, content: bytes) -> Embedding:
        scales, joint, parts, means, rows = json.loads(zlib.decompress(content))
        values = np.frombuffer(base64.b64decode(means), "<f2").astype("float32").view("complex64")
        ends = np.cumsum([JOINT if part is None else OWN for part in parts])
        return cls(scales, tuple(joint), dict(zip(parts, np.split(values, ends[:-1]), strict=True)), rows)


def _scale(column: Column) -> float | None:
    """The middle 80% of a normal column spans 2.56 of it. None while the column has only nulls, which need none."""
    known = ~column.missing()
    if not known.any():
        return None
    if not isinstance(column, Numbers | Vectors):
        return 0.0
    values = column.values[known].astype("float64").clip(-1e150, 1e150)
    if isinstance(column, Vectors):
        spread = float(np.median(np.linalg.norm(values - np.median(values, axis=0), axis=1)))
    else:
        spread = float(np.ptp(np.quantile(values, (0.1, 0.9)))) / 2.56 or float(values.std())
    size = float(np.abs(values).min())
    return float(f"{spread if spread > 1e-12 * size else size / 4 or 1:.2g}")


def _phases(name: str, column: Column, scale: float, features: np.ndarray) -> np.ndarray:
    """Features by rows. Each level has its own random phases, and so has a null."""
    if not scale or not isinstance(column, Numbers | Vectors):
        phases = _level_phases(name, as_levels(column), features)
    else:
        values = column.values.reshape(len(column), -1)
        frequencies = _frequencies(name, values.shape[1])[features] / (2 * np.pi * scale)
        with np.errstate(over="ignore", invalid="ignore"):
            turns = frequencies * values.T if values.shape[1] == 1 else frequencies @ values.T
            turns -= np.rint(turns)  # in float64, so that a column far from zero keeps its digits
        phases = turns.astype("float32") * np.float32(2 * np.pi)
        phases[:, ~np.isfinite(turns[0] + turns[OWN - 1])] = 0
    phases[:, column.missing()] = _angles(f"null {name}")[features, None]
    return phases


def _level_phases(name: str, column: Levels, features: np.ndarray) -> np.ndarray:
    """A level's hash times each feature's own odd number: the top bits are as good as independent."""
    hashes = np.array([*(zlib.crc32(label.encode(errors="backslashreplace")) for label in column.labels.tolist()), 0])
    mixed = (hashes + 1).astype("uint64") * np.uint64(0x9E3779B97F4A7C15)
    odd = (_uniform(f"levels {name}", OWN + JOINT)[features] * 2**52).astype("uint64") | np.uint64(1)
    turns = (odd[:, None] * (mixed ^ (mixed >> np.uint64(29))) >> np.uint64(40)).astype("float32")
    return (turns * np.float32(2 * np.pi / 2**24)).take(column.codes, axis=1)


def _mean_wave(phases: np.ndarray) -> np.ndarray:
    return np.cos(phases).mean(axis=1) + 1j * np.sin(phases).mean(axis=1)


def _uniform(text: str, count: int) -> np.ndarray:
    digest = hashlib.shake_128(text.encode(errors="backslashreplace")).digest(4 * count)
    return (np.frombuffer(digest, "<u4") + 0.5) / 2**32


def _angles(text: str) -> np.ndarray:
    return (2 * np.pi * _uniform(text, OWN + JOINT)).astype("float32")


@lru_cache(256)
def _frequencies(name: str, width: int) -> np.ndarray:
    """Features by coordinates, of Gaussian kernels. A number's own are evenly spaced in probability: less noise."""
    chances = _uniform(f"frequencies {name}", (OWN + JOINT) * width).reshape(-1, width)
    if width == 1:
        each = OWN // 3
        chances[:OWN, 0] = 0.5 + (np.arange(OWN) % each + chances[:OWN, 0]) / (2 * each)
    bandwidths = _OWN_BANDWIDTHS if width == 1 else np.ones(OWN)
    return ndtri(chances) / np.append(bandwidths, np.ones(JOINT))[:, None]
