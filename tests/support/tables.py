"""A small mixed table, and ways to break it."""

import numpy as np
import pandas as pd


def shop(rows, seed):
    rng = np.random.default_rng(seed)
    price = rng.lognormal(3, 0.5, rows)
    return pd.DataFrame(
        {
            "price": price,
            "weight": 0.1 * price + rng.normal(0, 0.2, rows),
            "items": rng.poisson(3, rows),
            "city": rng.choice(["Oslo", "Lima", "Pune", "Kyiv"], rows, p=[0.4, 0.3, 0.2, 0.1]),
            "gift": rng.random(rows) < 0.2,
        }
    )


def plant(frame, column, share, values, seed=0):
    """A copy in which a random share of one column holds `values`: a constant, or one value for each row."""
    hit = np.random.default_rng(seed).random(len(frame)) < share
    original = frame[column].astype("float64") if frame[column].dtype.kind in "iub" else frame[column]
    return frame.assign(**{column: original.mask(hit, values)})
