"""Writes the fixture database of the present schema. Run it once for each release that changes the schema:

python -m tests.store.released
"""

from pathlib import Path

import numpy as np
import pandas as pd

from kmedrift.monitor import Monitor, create_reference, run
from kmedrift.store import Store, schema
from tests.support.outcomes import day

FOLDER = Path(__file__).with_name("released_stores")
ROLLING = Monitor(name="rolling", channels="${FIXTURE_HOOK}", n_resamples=199)
FIXED = Monitor(name="fixed", reference="fixed", n_resamples=199)


def orders(number, price=10):
    rng = np.random.default_rng(number)
    return pd.DataFrame({"price": rng.normal(price, 1, 100).round(2), "colour": rng.choice(["red", "blue"], 100)})


def write(path):
    """Eight quiet days and a drift whose alert still waits, and a stored reference."""
    with Store(path) as store:
        for number in range(9):
            run(ROLLING, orders(number, price=15 if number == 8 else 10), time=day(number), store=store)
        create_reference(FIXED, orders(100), store=store, by="fixture")
        with store.read() as connection:
            connection.exec_driver_sql("VACUUM")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    target = FOLDER / f"{schema.REVISION}.sqlite"
    target.unlink(missing_ok=True)
    write(target)
