"""CSV files with cells that pandas and kmedrift read differently."""

import numpy as np
import pandas as pd

CELLS = {
    "country": ["NA", "DE", "FR"],
    "answer": ["None", "some", "N/A", ""],
    "postcode": ["01234", "00501", "90210", ""],
    "day": ["13/01/2024", "14/01/2024"],
    "price": ["1,234.50", "12.25", "n/a", "-"],
    "size": ["1", "2", "3"],
}
LOST_BY_PANDAS = {"card": ["123456789012345678901234", "123456789012345678901235"]}


def write_csv(path, seed, cells=CELLS, **options):
    rng = np.random.default_rng(seed)
    pd.DataFrame({name: rng.choice(each, 400) for name, each in cells.items()}).to_csv(path, index=False, **options)
    return path
