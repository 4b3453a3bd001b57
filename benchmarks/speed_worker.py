"""One measurement in a fresh process. It runs in the peers' environments too, so it imports a tool only to use it."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from itertools import pairwise
from pathlib import Path

import numpy as np

MOST_REPEATS, ENOUGH_SECONDS = 21, 6.0
WARM_UP_ROWS = 512  # from which joblib maps its arrays into memory, and hyppo compiles for those


def matrices(rows, columns):
    return np.random.default_rng(0).standard_normal((2, rows, columns))


def numeric_tables(rows, columns):
    import pandas as pd

    sides = np.random.default_rng(0).standard_normal((2, columns, rows))
    return [pd.DataFrame(side.T, columns=[f"x{i}" for i in range(columns)], copy=False) for side in sides]


def mixed_tables(rows, columns):
    """Half numbers, a quarter whole numbers and a quarter text, of 5 to 5,000 levels; nulls in half the columns."""
    import pandas as pd

    rng = np.random.default_rng(0)

    def column(i):
        if i % 4 == 3:
            levels = 5 * 10 ** (i // 4 % 4)
            labels = np.array([f"level {level}" for level in range(levels)], dtype=object)
            values = pd.Series(labels[rng.zipf(1.3, rows) % levels])
        else:
            values = pd.Series(rng.poisson(30, rows) if i % 4 == 2 else rng.lognormal(size=rows))
        return values.mask(rng.random(rows) < 0.05) if i % 2 else values

    return [pd.DataFrame({f"x{i}": column(i) for i in range(columns)}) for _ in range(2)]


def shifted_tables(rows, columns):
    reference, batch = numeric_tables(rows, columns)
    return reference, batch.assign(x0=batch["x0"] + 0.5)


def text_tables(rows, columns):
    """Sentences of 6 to 20 words, from a vocabulary of 20,000 whose frequencies follow Zipf's law."""
    import pandas as pd

    rng = np.random.default_rng(0)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    vocabulary = np.array(["".join(rng.choice(letters, size)) for size in rng.integers(2, 10, 20_000)], dtype=object)
    chances = 1 / np.arange(1, len(vocabulary) + 1)

    def column():
        ends = np.cumsum(rng.integers(6, 21, rows)).tolist()
        words = rng.choice(vocabulary, ends[-1], p=chances / chances.sum()).tolist()
        return [" ".join(words[start:end]).capitalize() + "." for start, end in pairwise([0, *ends])]

    return [pd.DataFrame({f"text{i}": column() for i in range(columns)}) for _ in range(2)]


def event_tables(rows, columns):
    """Columns of text, and a last one of JSON objects that hold a number, a label, an object and a list."""
    rng = np.random.default_rng(1)

    def payloads():
        cells = rng.lognormal(3, 1, rows), rng.choice(["web", "app", "shop"], rows), rng.integers(1, 9, rows)
        return [
            f'{{"price": {price:.2f}, "channel": "{channel}", "user": {{"tier": {n}}}, "items": [{n}, {n % 3}]}}'
            for price, channel, n in zip(*(each.tolist() for each in cells), strict=True)
        ]

    return [table.assign(payload=payloads()) for table in text_tables(rows, columns - 1)]


def flight_tables(rows, columns):
    from kmedrift.sources.flights import sample_flights

    return sample_flights(rows, rows)[:2]


def compare(reference, batch):
    import kmedrift

    result = kmedrift.compare(reference, batch)
    if (result.reference_rows_used, result.batch_rows_used) != (len(reference), len(batch)):
        raise RuntimeError("compare did not use every row")


def per_column(reference, batch):
    """SciPy's Kolmogorov-Smirnov test for each column of numbers, and its chi-squared test for each of text."""
    import pandas as pd
    from scipy import stats

    for name in reference:
        sides = reference[name], batch[name]
        if sides[0].dtype.kind in "if":
            stats.ks_2samp(*(side.dropna() if side.hasnans else side for side in sides))
        else:
            stats.chi2_contingency(pd.concat([side.value_counts(dropna=False) for side in sides], axis=1).fillna(0))


def evidently(reference, batch):
    from evidently import Report
    from evidently.presets import DataDriftPreset

    Report([DataDriftPreset()]).run(current_data=batch, reference_data=reference)


def evidently_text(reference, batch):
    """Its default test of each text column."""
    from evidently import DataDefinition, Dataset, Report
    from evidently.metrics import ValueDrift

    definition = DataDefinition(text_columns=list(reference))
    sides = (Dataset.from_pandas(side, definition) for side in (batch, reference))
    Report([ValueDrift(column=name) for name in reference]).run(*sides)


def compress_then_test(x, y):
    from goodpoints.ctt import ctt
    from scipy.spatial.distance import pdist

    median = np.median(pdist(np.vstack([x[:200], y[:200]])))
    return float(ctt(x, y, g=0, lam=median, null_seed=0, statistic_seed=0).rejects)


def alibi_mmd(x, y, n_resamples=100, bandwidth=None):
    from alibi_detect.cd import MMDDrift

    sigma = None if bandwidth is None else np.array([bandwidth])
    detector = MMDDrift(x.astype("float32"), backend="pytorch", n_permutations=n_resamples, sigma=sigma, device="cpu")
    return float(detector.predict(y.astype("float32"))["data"]["is_drift"])


def alibi_learned(x, y):
    """The detector's default training, on a network of the same shape as kmedrift's."""
    from alibi_detect.cd import LearnedKernelDrift
    from alibi_detect.utils.pytorch.kernels import DeepKernel
    from torch import manual_seed, nn

    manual_seed(0)
    x, y = (((side - x.mean(axis=0)) / x.std(axis=0)).astype("float32") for side in (x, y))
    network = nn.Sequential(nn.Linear(x.shape[1], 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 8))
    detector = LearnedKernelDrift(x, DeepKernel(network, eps=0.01), backend="pytorch", device="cpu")
    return float(detector.predict(y)["data"]["is_drift"])


def deep_kernel(x, y):
    """With as many permutations as alibi-detect's default."""
    import kmedrift

    return float(kmedrift.deep_kernel_test(x, y, n_resamples=100).pvalue <= 0.05)


def mmd_test(x, y, n_resamples, bandwidth):
    import kmedrift

    kmedrift.mmd_test(x, y, kernel=kmedrift.kernels.Gaussian(bandwidth), n_resamples=n_resamples)


def product_operands(rows, columns):
    """A float32 matrix the size of the pooled kernel matrix, and `columns` labellings."""
    rng = np.random.default_rng(0)
    return rng.random((2 * rows, 2 * rows), dtype="float32"), rng.random((2 * rows, columns), dtype="float32")


def hsic_test(x, y, n_resamples=999, gaussian=False):
    import kmedrift

    kernel = kmedrift.kernels.Gaussian() if gaussian else None
    kmedrift.hsic_test(x, y, kernel_x=kernel, kernel_y=kernel, n_resamples=n_resamples)


def hyppo_hsic(x, y, n_resamples, workers):
    from hyppo.independence import Hsic

    Hsic().test(x, y, reps=n_resamples, auto=False, workers=workers, random_state=0)


def csv_files(rows, columns):
    paths = Path("reference.csv"), Path("batch.csv")
    for path, table in zip(paths, mixed_tables(rows, columns), strict=True):
        table.to_csv(path, index=False)
    return paths


def cold_compare(reference, batch):
    done = subprocess.run(
        [sys.executable, "-m", "kmedrift", "compare", reference, batch], capture_output=True, text=True
    )
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        raise RuntimeError(done.stderr.strip())


def cold_imports(reference, batch):
    subprocess.run([sys.executable, "-c", "import pandas, scipy.stats, sqlalchemy"], check=True)


def no_data(rows, columns):
    return ()


def read_table(place):
    from kmedrift import sources

    sources.read_table(sources.SqlSource(place, table="t") if "://" in place else place)


def open_table(place):
    """As `compare` does: a large file is typed, spooled to disk and sampled."""
    from kmedrift import sources
    from kmedrift.settings import Settings

    sources.open_table(place, Settings())


def arrow_csv(place):
    from pyarrow import csv

    csv.read_csv(place)


def cursor(place):
    import sqlalchemy as sa

    with sa.create_engine(place).connect() as connection:
        chunks = connection.execution_options(yield_per=10_000).execute(sa.text("SELECT * FROM t")).partitions()
        return sum(map(len, chunks))


def matrix_product(matrix, labels):
    matrix @ labels


def measure(tool, data, rows, columns, options):
    """The median time of several runs, and the first one's peak memory beyond what the process held before it."""
    run, make = globals()[tool], globals()[data]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        # Imports and compilation are not what these jobs measure.
        run(*make(min(rows, WARM_UP_ROWS), columns), **options)
        inputs = make(rows, columns)
        Path("/proc/self/clear_refs").write_text("5")  # Linux then measures the peak afresh
        before, seconds = _megabytes("VmRSS"), []
        while len(seconds) < MOST_REPEATS and sum(seconds) < ENOUGH_SECONDS:
            start = time.perf_counter()
            run(*inputs, **options)
            seconds.append(time.perf_counter() - start)
            if len(seconds) == 1:
                peak = _megabytes("VmHWM") - before
    return {"seconds": round(statistics.median(seconds), 4), "runs": len(seconds), "megabytes": round(peak)}


def _megabytes(name):
    return int(re.search(rf"{name}:\s+(\d+) kB", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def rejections(tool, path):
    test = globals()[tool]
    sides = [np.ascontiguousarray(side, dtype=float) for side in np.load(path).values()]
    return [test(x, y) for x, y in zip(sides[::2], sides[1::2], strict=True)]


def nannyml_scores(folder):
    """For each chunk, the largest standard score of its metrics, of which its own thresholds are a multiple."""
    os.environ.update(NML_DISABLE_USAGE_LOGGING="1", NML_DISABLE_USER_ANALYTICS="1")
    import nannyml
    import pandas as pd

    by_day = {"timestamp_column_name": "chunk", "chunk_period": "D"}
    scores = []
    for families in sorted(Path(folder).glob("*-families"), key=lambda path: int(path.name.split("-")[0])):
        past, judged = (pd.read_csv(str(families).replace("families", f"{side}.csv")) for side in ("past", "judged"))
        past["chunk"], judged["chunk"] = (
            pd.to_datetime(past["chunk"], unit="D"),
            pd.to_datetime(judged["chunk"] + 1000, unit="D"),
        )
        names = [name for name in past if name != "chunk"]
        labels = [name for name in names if object in (past[name].dtype, judged[name].dtype)]
        past, judged = (
            side.astype(dict.fromkeys(labels, "string")).astype(dict.fromkeys(labels, "category"))
            for side in (past, judged)
        )
        # As its user would, leave out identifiers, free text, and the calendar, which each period has one value of.
        varies = past.groupby("chunk")[names].nunique().median() > 1
        tested = [name for name in names if varies[name] and (name not in labels or past[name].nunique() <= 100)]
        calculators = (
            nannyml.UnivariateDriftCalculator(tested, **by_day),
            nannyml.MissingValuesCalculator(names, **by_day),
        )
        values = pd.concat(
            [each.fit(past).calculate(judged).to_df().xs("value", axis=1, level=-1) for each in calculators], axis=1
        ).astype(float)
        before, after = values[: past["chunk"].nunique()], values[past["chunk"].nunique() :]
        largest = ((after - before.mean()) / (before.std() + 1e-3)).max(axis=1)
        scores += [
            {"family": family, "score": score}
            for family, score in zip(families.read_text().split("\n"), largest, strict=True)
        ]
    return scores


if __name__ == "__main__":
    print(
        "\n"
        + json.dumps(
            {"measure": measure, "rejections": rejections, "nannyml_scores": nannyml_scores}[sys.argv[1]](
                **json.loads(sys.argv[2])
            )
        )
    )
