"""Draws docs/images/performance.png from the results of benchmarks.power and benchmarks.speed.

python -m benchmarks.plot
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from kmedrift.report.style import COLOURS, figure

RESULTS = Path(__file__).resolve().parent / "results"
PICTURE = RESULTS.parents[1] / "docs" / "images" / "performance.png"
JOBS = {
    "large-scipy": "compare, 1,000,000 rows",
    "mixed-scipy": "… with levels and nulls",
    "small-scipy": "compare, 1,000 rows",
    "text": "free text, 100,000 rows",
    "hsic-exact": "hsic_test, 1,000 rows",
}


def draw_pairs(axes, labels, ours, theirs, peer):
    places = np.arange(len(labels))
    axes.hlines(places, ours, theirs, color=COLOURS["rule"], linewidth=0.8)
    axes.plot(theirs, places, "o", color=COLOURS["reference"], label=peer)
    axes.plot(ours, places, "o", color=COLOURS["ok"], label="kmedrift")
    axes.set_yticks(places, labels)
    axes.invert_yaxis()
    axes.grid(axis="x")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.1), ncols=2)


def main() -> None:
    power = pd.read_csv(RESULTS / "power.csv").query("rows == 1000").set_index("problem").sort_values("kmedrift")[::-1]
    speed = json.loads((RESULTS / "speed.json").read_text())
    seconds = [[run["seconds"] for run in speed[job]["runs"].values() if "seconds" in run] for job in JOBS]
    with figure(11.5, 5.6) as picture:
        left, right = picture.subplots(1, 2)
        best = power.drop(columns=["rows", "kmedrift", "named"]).max(axis=1)
        draw_pairs(left, power.index, power["kmedrift"], best, "the best baseline for that problem")
        left.set(title="Power on held-out problems, 1,000 rows a side", xlim=(-0.03, 1.03))
        draw_pairs(right, JOBS.values(), [s[0] for s in seconds], [min(s[1:]) for s in seconds], "the fastest peer")
        right.set(title="Seconds, on two cores", xscale="log")
        right.xaxis.set_major_formatter("{x:g}")
        picture.savefig(PICTURE, dpi=130)


if __name__ == "__main__":
    main()
