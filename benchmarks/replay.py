"""A default monitor lives through real tables, period by period. How often does it page, and what does it find?

python -m benchmarks.replay [--only NAME ...] [--periods 150] [--every 20] [--sensitivity normal] [--peers] [--pages]

Untouched periods hold real changes too, so some pages are right. A peer need not name the column, and its threshold
is set for each table from the other tables, to stop 3% of the median one's periods.
"""

import argparse
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.real_tables import TABLES, RealTable
from kmedrift.monitor import Monitor, evaluate, run
from kmedrift.periods import Calendar
from kmedrift.settings import LIMIT_SCALES
from kmedrift.store import Store
from kmedrift.tables.calendar import Clock
from kmedrift.tables.dates import read_times
from testbed.incidents import incidents_of

UNSCORED, WINDOW = 28, 56  # periods
STOPPED = 0.03
SCALES = np.arange(0.8, 2, 0.05)  # of the limits, among which leaving one table out chooses
UNTOUCHED = "untouched"


def batches_of(table: RealTable, count: int) -> list:
    rows = table.load().reset_index(drop=True)
    periods = Clock.of(read_times("at", rows["at"])).periods(Calendar.of(table.period))
    return [(start, rows.iloc[own].reset_index(drop=True)) for start, own in islice(periods, 1, count + 1) if start]


def trials(table: RealTable, number: int, batch: pd.DataFrame, every: int) -> Iterator:
    if number >= UNSCORED and (number - UNSCORED) % every == 0:
        rng = np.random.default_rng(number)
        yield from ((incident, incident.plant(batch, rng)) for incident in incidents_of(table.victims))


def monitored(table: RealTable, batches: list, every: int, sensitivity: str, tell: bool) -> Iterator[dict]:
    """Scores are in units of the normal limits. Incidents are tried at the highest sensitivity, and not recorded."""
    with Store.scratch() as store:
        options = {"time_column": "at", "period": table.period, "timezone": table.timezone}
        monitor, keen = (Monitor(name="m", sensitivity=each, **options) for each in (sensitivity, "high"))
        for number, (start, batch) in enumerate(batches):
            for incident, faulty in trials(table, number, batch, every):
                findings = evaluate(keen, faulty, time=start, store=store).result.findings
                named = [each.unusualness or 99 for each in findings if incident.column in (None, *each.columns)]
                yield {
                    "family": incident.family,
                    "incident": incident.name,
                    "score": max(named, default=0) * LIMIT_SCALES["high"],
                }
            receipt = run(monitor, batch, time=start, store=store)
            if receipt.error:
                raise receipt.error
            paged = any(alert.kind in ("opened", "updated") for alert in receipt.alerts)
            if paged and tell:
                print(
                    f"  {number} {start:%Y-%m-%d} {receipt.result.unusualness or 0:.2f} {receipt.result.reason}",
                    flush=True,
                )
            if number >= UNSCORED:
                yield {
                    "family": UNTOUCHED,
                    "score": (receipt.result.unusualness or 0) * LIMIT_SCALES[sensitivity],
                    "paged": paged,
                }


def column_metrics(batch: pd.DataFrame) -> np.ndarray:
    numbers, texts = batch.select_dtypes("number").astype(float), batch.select_dtypes(["object", "string", "category"])
    lengths = texts.astype("string").apply(lambda cells: cells.str.len()).astype(float)
    summaries = [each.agg(["mean", "std", "min", "max"]).to_numpy().ravel() for each in (numbers, lengths) if each.size]
    shares = [batch.isna().mean(), batch.nunique() / len(batch), (numbers == 0).mean()]
    return np.nan_to_num(np.concatenate([[len(batch)], *shares, *summaries]))


def standard_scores(table: RealTable, batches: list, every: int) -> Iterator[dict]:
    """The largest standard score of a column metric among the periods before, as warehouse monitors have it."""
    metrics = np.array([column_metrics(batch) for _, batch in batches])
    for number in range(UNSCORED, len(batches)):
        past = metrics[max(number - WINDOW, 0) : number]
        centre, spread = past.mean(axis=0), past.std(axis=0) + 1e-3 * (1 + np.abs(past).mean(axis=0))
        yield {"family": UNTOUCHED, "score": np.max(np.abs(metrics[number] - centre) / spread)}
        for incident, faulty in trials(table, number, batches[number][1], every):
            yield {"family": incident.family, "score": np.max(np.abs(column_metrics(faulty) - centre) / spread)}


def nannyml(table: RealTable, batches: list, every: int) -> Iterator[dict]:
    """Its univariate drift and missing values, by period, fitted on the periods before each trial of the incidents."""
    with tempfile.TemporaryDirectory() as folder:
        for first in range(UNSCORED, len(batches), every):
            judged = [(UNTOUCHED, batch) for _, batch in batches[first : first + every]]
            judged += [(incident.family, rows) for incident, rows in trials(table, first, batches[first][1], every)]
            sides = [batch for _, batch in batches[max(first - WINDOW, 0) : first]], [rows for _, rows in judged]
            for name, side in zip(("past", "judged"), sides, strict=True):
                rows = pd.concat([each.assign(chunk=at) for at, each in enumerate(side)]).drop(columns="at")
                rows.to_csv(Path(folder, f"{first}-{name}.csv"), index=False)
            families = [family for family, _ in judged]
            Path(folder, f"{first}-families").write_text("\n".join(families))
        yield from peers.call("nannyml", "nannyml_scores", folder=folder)


def at_threshold(scores: pd.DataFrame, threshold: float) -> dict[str, float]:
    is_untouched, beyond = scores["family"] == UNTOUCHED, scores["score"] > threshold
    stopped = beyond[is_untouched]
    pages = stopped & ~stopped.shift(fill_value=False)
    return {"pages": 100 * pages.mean(), "stopped": 100 * stopped.mean(), "found": 100 * beyond[~is_untouched].mean()}


def leaving_one_out(scores: dict[str, pd.DataFrame], thresholds: np.ndarray) -> pd.DataFrame:
    """Each table at the lowest threshold that stops at most 3% of the untouched periods of the median other table.

    No threshold would do for their mean, since nobody here accepts a table's lasting damage.
    """
    stopped = pd.DataFrame(
        {name: [at_threshold(own, each)["stopped"] for each in thresholds] for name, own in scores.items()}
    )

    def chosen(name: str) -> float:
        fits = stopped.drop(columns=name).median(axis=1) <= 100 * STOPPED
        return thresholds[fits.argmax() if fits.any() else -1]

    return pd.DataFrame(
        {name: at_threshold(own, chosen(name)) | {"threshold": chosen(name)} for name, own in scores.items()}
    ).T


def show(title: str, figures: pd.DataFrame) -> None:
    held_out = [name for name in figures.index if TABLES[name].held_out]
    means = {"mean": figures.mean(), "held out": figures.loc[held_out].mean()}
    print(f"\n{title}\n{pd.concat([figures, pd.DataFrame(means).T]).round(1).to_string()}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="*", default=list(TABLES), choices=list(TABLES))
    parser.add_argument("--periods", type=int, default=150)
    parser.add_argument("--every", type=int, default=20, help="periods between trials of the incidents")
    parser.add_argument("--sensitivity", default="normal", choices=list(LIMIT_SCALES))
    parser.add_argument("--peers", action="store_true", help="measure the peers instead")
    parser.add_argument("--pages", action="store_true", help="print every page")
    options = parser.parse_args()
    batches = {name: batches_of(TABLES[name], options.periods) for name in options.only}
    if options.peers:
        for peer in standard_scores, nannyml:
            scores = {name: pd.DataFrame(peer(TABLES[name], own, options.every)) for name, own in batches.items()}
            untouched = pd.concat(scores.values()).query("family == @UNTOUCHED")["score"]
            show(peer.__name__, leaving_one_out(scores, np.quantile(untouched, np.linspace(0.5, 1, 201))))
        return
    scores = {
        name: pd.DataFrame(monitored(TABLES[name], own, options.every, options.sensitivity, options.pages))
        for name, own in batches.items()
    }
    scale = LIMIT_SCALES[options.sensitivity]
    figures = pd.DataFrame({name: at_threshold(own, scale) for name, own in scores.items()}).T
    show(
        "kmedrift", figures.assign(pages=[100 * own["paged"].dropna().astype(float).mean() for own in scores.values()])
    )
    tried = (
        pd.concat(scores, names=["table"])
        .query("family != @UNTOUCHED")
        .assign(found=lambda rows: 100 * (rows["score"] > scale))
    )
    print(tried.pivot_table("found", ["family", "incident"], "table").round().to_string(na_rep=""))
    print(tried.groupby("family")["found"].mean().round().to_string())
    if len(scores) > 1:
        show("kmedrift, with the scale of its limits chosen on the other tables", leaving_one_out(scores, SCALES))
    for name, each in LIMIT_SCALES.items():
        mean = pd.DataFrame(at_threshold(own, each) for own in scores.values()).mean()
        print(f"these scores at the limits of {name}: {mean.round(1).to_dict()}")


if __name__ == "__main__":
    main()
