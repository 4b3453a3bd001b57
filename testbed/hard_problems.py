"""Families of changes that no column shows by itself, over sizes and dimensions. The defaults were tuned on TUNING."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pandas as pd

from testbed.problems import Draw, Problem, each_column_moves, rewritten
from testbed.tables import digits, embeddings, noise, sensors

Change = Callable[[pd.DataFrame, np.random.Generator], pd.DataFrame]


def wide(width: int, table: Callable = noise) -> Draw:
    return partial(table, width=width)


def clump(share: float, spread: float) -> Change:
    """Some rows gather, `spread` times as closely as all do, at a place inside the bulk."""

    def change(rows: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        centre = rows.mean() + 0.7 * (rows.iloc[0] - rows.mean())
        gathered = centre + spread * (rows - rows.mean())
        return rows.mask(np.outer(rng.random(len(rows)) < share, np.ones(rows.shape[1], bool)), gathered)

    return change


def latent_shift(width: int, factors: int, shift: float, sizes: tuple[float, float] = (1, 1)) -> Problem:
    """Columns that share a few factors, of which one moves by `shift` standard deviations."""
    loadings = np.random.default_rng(width).normal(size=(factors, width))

    def table(n: int, rng: np.random.Generator, shift: float = 0) -> pd.DataFrame:
        state = rng.normal(size=(n, factors)) + shift * np.eye(factors)[0]
        return noise(n, rng, width) + state @ loadings

    return Problem(table, partial(table, shift=shift), sizes=sizes)


def pattern(width: int, depth: float, wave: Callable, sizes: tuple[float, float] = (1, 1)) -> Problem:
    """Uniform columns. In the batch, the density of the first two is 1 + depth * wave(x, y)."""

    def table(n: int, rng: np.random.Generator, depth: float = 0) -> pd.DataFrame:
        points = rng.random((3 * n + 100, width))
        kept = 2 * rng.random(len(points)) < 1 + depth * wave(*points.T[:2])
        return pd.DataFrame(points[kept][:n]).add_prefix("x")

    return Problem(table, partial(table, depth=depth), sizes=sizes)


def chequers(squares: int) -> Callable:
    return lambda x, y: np.sin(squares * np.pi * x) * np.sin(squares * np.pi * y)


def stripes(across: float, up: float) -> Callable:
    return lambda x, y: np.sin(2 * np.pi * (across * x + up * y))


def rings(count: float) -> Callable:
    return lambda x, y: np.sin(2 * np.pi * count * np.hypot(x - 0.5, y - 0.5))


def interaction(share: float) -> Change:
    """In some rows the sign of one column follows those of two others, so that no column and no pair changes."""
    return lambda rows, rng: rows.assign(
        x0=rows.x0.mask(rng.random(len(rows)) < share, np.copysign(rows.x0, rows.x1 * rows.x2))
    )


def as_vectors(points: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"embedding": list(points.astype("float32"))})


def falling_spectrum(n: int, rng: np.random.Generator, width: int) -> pd.DataFrame:
    """Vectors whose axes have ever less variance, in a random basis."""
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(width, width)))[0]
    return as_vectors((rng.normal(size=(n, width)) * np.arange(1, width + 1) ** -0.7) @ basis)


def images(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Handwritten digits as vectors, with a little noise so that none comes twice."""
    return as_vectors(digits(n, rng).drop(columns="target").to_numpy() + rng.normal(size=(n, 64)))


def stretched(table: Draw, axis: int, factor: float) -> Change:
    """One principal axis of a vector column, counted from the main one."""

    @cache
    def frame() -> tuple[np.ndarray, np.ndarray]:
        points = np.stack(table(6000, np.random.default_rng(0)).embedding)
        return points.mean(axis=0), np.linalg.eigh(np.cov(points.T))[1][:, -1 - axis]

    def change(rows: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        (mean, direction), points = frame(), np.stack(rows.embedding)
        stretch = points + (factor - 1) * np.outer((points - mean) @ direction, direction)
        lengths = np.linalg.norm(points, axis=1)
        return as_vectors(stretch / np.linalg.norm(stretch, axis=1)[:, None] if np.ptp(lengths) < 1e-3 else stretch)

    return change


def minor_axis(table: Draw, axis: int, factor: float, sizes: tuple[float, float] = (1, 1)) -> Problem:
    return rewritten(table, stretched(table, axis, factor), sizes)


TUNING = {
    "clump: 12 columns, 2%, tight": rewritten(wide(12), clump(0.02, 0.15)),
    "clump: 12 columns, 4%, loose": rewritten(wide(12), clump(0.04, 0.45)),
    "clump: 4 columns, 3%": rewritten(wide(4), clump(0.03, 0.2)),
    "clump: 30 sensors, 2%": rewritten(wide(30, sensors), clump(0.02, 0.25)),
    "latent: 100 columns, 5 factors": latent_shift(100, 5, 0.15),
    "latent: 40 columns, 2 factors": latent_shift(40, 2, 0.14),
    "all move: 120 columns": rewritten(wide(120), each_column_moves(0.027)),
    "pattern: 12 by 12 in 2 columns": pattern(2, 0.6, chequers(12)),
    "pattern: stripes in 5 columns": pattern(5, 0.5, stripes(5.3, 3.6)),
    "interaction: 8 columns, 40%": rewritten(wide(8), interaction(0.4)),
    "interaction: 20 columns, 45%": rewritten(wide(20), interaction(0.45)),
    "minor axis: 25th of 64": minor_axis(wide(64, falling_spectrum), 24, 1.3),
    "minor axis: 40th of embeddings": minor_axis(embeddings, 39, 1.4),
}

HELD_OUT = {
    "clump: 12 columns, 3%": rewritten(wide(12), clump(0.03, 0.25)),
    "clump: 8 columns, 6%, 300 rows": rewritten(wide(8), clump(0.06, 0.2), (0.3, 0.3)),
    "clump: 50 columns, 1.5%": rewritten(wide(50), clump(0.015, 0.4)),
    "clump: 16 sensors, 3%, 4:1": rewritten(sensors, clump(0.03, 0.2), (2, 0.5)),
    "latent: 96 columns, 8 factors": latent_shift(96, 8, 0.14),
    "latent: 110 columns, 3 factors": latent_shift(110, 3, 0.11),
    "latent: 60 columns, 4 factors, 300 rows": latent_shift(60, 4, 0.3, (0.3, 0.3)),
    "all move: 200 columns": rewritten(wide(200), each_column_moves(0.025)),
    "all move: 50 columns, 400 rows": rewritten(wide(50), each_column_moves(0.055), (0.4, 0.4)),
    "pattern: 16 by 16 in 2 columns, 2,000 rows": pattern(2, 0.9, chequers(16), (2, 2)),
    "pattern: rings in 3 columns": pattern(3, 0.6, rings(8)),
    "pattern: 9 by 9 in 8 columns": pattern(8, 0.7, chequers(9)),
    "interaction: 10 columns, 35%, 2,000 rows": rewritten(wide(10), interaction(0.35), (2, 2)),
    "interaction: 5 columns, 60%, 400 rows": rewritten(wide(5), interaction(0.6), (0.4, 0.4)),
    "minor axis: 21st of 48, 2,000 rows": minor_axis(wide(48, falling_spectrum), 20, 1.5, (2, 2)),
    "minor axis: 30th of images": minor_axis(images, 29, 1.3),
}
