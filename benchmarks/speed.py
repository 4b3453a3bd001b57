"""Times kmedrift beside its peers, one after the other, and prints each ratio against its target. Needs Linux.

    python -m benchmarks.speed                      everything; installs the peers on first use, and keeps them
    python -m benchmarks.speed --only hsic cold     some jobs
    python -m benchmarks.speed --quick              the main targets, in about three minutes
    python -m benchmarks.speed --earlier FOLDER     also beside another checkout, such as that of the last release
    python -m benchmarks.speed --no-peers           kmedrift and SciPy alone
    python -m benchmarks.speed --smoke              tiny inputs, to see that every tool runs; writes nothing

Run it on an idle machine. Each time is the median of up to 21 runs in a fresh process, after a small warm-up.
"""

import argparse
import json
import os
import platform
import re
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache
from pathlib import Path

import numpy as np

import kmedrift
from benchmarks import peers
from benchmarks.method_cases import two_sample

RESULTS = Path(__file__).resolve().parent / "results" / "speed.json"
MILLION = 1_000_000
DRAWS = 20  # of each problem


@dataclass(frozen=True)
class Run:
    """`tool` and `data` name functions of speed_worker.py; `peer` names the environment."""

    label: str
    tool: str
    data: str
    rows: int
    columns: int
    options: tuple = ()
    peer: str | None = None
    checkout: Path = peers.HERE.parent


@dataclass(frozen=True)
class Job:
    """kmedrift against the fastest of `others`: at least `faster` times as fast, or at most `within` times as slow."""

    title: str
    ours: Run
    others: list[Run] = field(default_factory=list)
    faster: float | None = None
    within: float | None = None
    megabytes: int | None = None
    seconds: float | None = None
    problems: dict = field(default_factory=dict)  # on each of which kmedrift must have at least the others' power


def compare(rows, columns, data="numeric_tables", label="kmedrift"):
    return Run(label, "compare", data, rows, columns)


def scipy_tests(rows, columns, data="numeric_tables"):
    return Run("SciPy, column by column", "per_column", data, rows, columns)


def evidently(rows, columns, data="numeric_tables"):
    return Run("Evidently's drift preset", "evidently", data, rows, columns, peer="evidently")


def alibi(rows, columns, *options):
    return Run("alibi-detect's MMD", "alibi_mmd", "matrices", rows, columns, options, "alibi-detect")


def mmd(n_resamples, rows=5000):
    return Run("kmedrift", "mmd_test", "matrices", rows, 20, (("n_resamples", n_resamples), ("bandwidth", 6.0)))


def hsic(rows, *options):
    return Run("kmedrift", "hsic_test", "matrices", rows, 5, options)


# It first drops rows down to a power of 4, so of 1,000,000 it tests 262,144. Of 4**10, it tests them all.
CTT = Run("Compress-Then-Test, g=0, 1,048,576 rows", "compress_then_test", "matrices", 4**10, 20, peer="goodpoints")
FEW = ("n_resamples", 200)
HYPPO = [
    Run(f"hyppo's HSIC, {label}", "hyppo_hsic", "matrices", 1000, 5, (FEW, ("workers", workers)), "hyppo")
    for label, workers in (("one process", 1), ("a process a core", -1))
]
LARGE = compare(MILLION, 20, label="compare, 1,000,000 by 20")

JOBS = {
    "large": Job(
        "compare, 1,000,000 rows a side, 20 numeric columns",
        compare(MILLION, 20),
        [scipy_tests(MILLION, 20), CTT, evidently(MILLION, 20)],
        faster=2,
        megabytes=500,
    ),
    "large-scipy": Job(
        "compare, 1,000,000 rows a side, beside tests of one column",
        compare(MILLION, 20),
        [scipy_tests(MILLION, 20)],
        faster=6,
    ),
    "large-thinned": Job(
        "compare, 1,000,000 rows a side, beside a test that drops most of them",
        compare(MILLION, 20),
        [replace(CTT, label="Compress-Then-Test, on 26% of the rows", rows=MILLION)],
    ),
    "small": Job(
        "compare, 1,000 rows a side, 20 numeric columns",
        compare(1000, 20),
        [alibi(1000, 20), evidently(1000, 20)],
        faster=10,
    ),
    "small-scipy": Job(
        "compare, 1,000 rows a side, beside tests of one column", compare(1000, 20), [scipy_tests(1000, 20)], within=3
    ),
    "small-drift": Job(
        "the same with a shifted column, which takes every permutation and is explained",
        compare(1000, 20, "shifted_tables"),
        [scipy_tests(1000, 20, "shifted_tables")],
    ),
    "mixed": Job(
        "compare, 1,000,000 rows a side, 20 columns with text and nulls",
        compare(MILLION, 20, "mixed_tables"),
        [scipy_tests(MILLION, 20, "mixed_tables"), evidently(MILLION, 20, "mixed_tables")],
    ),
    "mixed-scipy": Job(
        "compare, 1,000,000 rows a side with levels and nulls, beside tests of one column",
        compare(MILLION, 20, "mixed_tables"),
        [scipy_tests(MILLION, 20, "mixed_tables")],
        faster=4,
    ),
    "text": Job(
        "compare, 100,000 rows a side, two columns of free text",
        compare(100_000, 2, "text_tables"),
        [Run("Evidently's text drift", "evidently_text", "text_tables", 100_000, 2, peer="evidently")],
        faster=20,
    ),
    "events": Job(
        "compare, 1,000,000 rows a side, two columns of free text and one of JSON",
        compare(MILLION, 3, "event_tables"),
        seconds=10,
    ),
    "long": Job(
        "compare, 10,000,000 rows a side, 20 numeric columns",
        compare(10 * MILLION, 20),
        [
            scipy_tests(10 * MILLION, 20),
            replace(CTT, label="Compress-Then-Test, on 42% of the rows", rows=10 * MILLION),
        ],
    ),
    "wide": Job(
        "compare, 1,000,000 rows a side, 200 numeric columns",
        compare(MILLION, 200),
        [scipy_tests(MILLION, 200), replace(CTT, columns=200)],
    ),
    "mmd": Job(
        "mmd_test, one kernel, 5,000 rows a side, 20 columns, 100 permutations",
        mmd(100),
        [alibi(5000, 20, *mmd(100).options)],
        faster=100,
    ),
    "mmd-999": Job(
        "mmd_test, one kernel, 5,000 rows a side, 20 columns, 999 permutations",
        mmd(999),
        [Run("bare float32 matrix product", "matrix_product", "product_operands", 5000, 1000)],
        within=2.5,
    ),
    "mmd-memory": Job("mmd_test, one kernel, 20,000 rows a side, 999 permutations", mmd(999, 20_000), megabytes=1000),
    "deep": Job(
        "deep_kernel_test, 1,500 rows a side, 20 columns, 100 permutations",
        Run("kmedrift", "deep_kernel", "matrices", 1500, 20),
        [Run("alibi-detect's learned kernel", "alibi_learned", "matrices", 1500, 20, peer="alibi-detect")],
        faster=2,
        problems={
            "a wider mode": two_sample.mixture(1.3, 1500),
            "a stretched minor axis": two_sample.faint_direction(1.5, 1500),
            "a shift of every column": two_sample.shifted(0.06, 1500, 20),
        },
    ),
    "hsic": Job("hsic_test, 1,000 rows, 5 + 5 columns, 200 permutations", hsic(1000, FEW), HYPPO, faster=100),
    "hsic-exact": Job(
        "hsic_test, Gaussian kernels, 1,000 rows, 5 + 5 columns, 200 permutations",
        hsic(1000, FEW, ("gaussian", True)),
        HYPPO,
        faster=100,
    ),
    "hsic-large": Job("hsic_test, 1,000,000 rows, 5 + 5 columns", hsic(MILLION), [LARGE], within=2),
    "cold": Job(
        "a cold process: kmedrift compare on two CSV files of 1,000 rows, 20 mixed columns",
        Run("kmedrift", "cold_compare", "csv_files", 1000, 20),
        [Run("importing pandas, scipy.stats, SQLAlchemy", "cold_imports", "csv_files", 1000, 20)],
        within=2.5,
    ),
}
QUICK = ["large-scipy", "mixed-scipy", "small-scipy", "small-drift", "text", "events", "hsic-exact"]
KEPT_UP = {  # with an earlier checkout
    "1,000,000 rows of numbers": compare(MILLION, 20),
    "1,000 rows of numbers": compare(1000, 20),
    "100,000 flights": compare(100_000, 19, "flight_tables"),
    "1,000 flights": compare(1000, 19, "flight_tables"),
}


@cache
def _measure(run):
    arguments = {"tool": run.tool, "data": run.data, "rows": run.rows, "columns": run.columns}
    try:
        return peers.call(run.peer, "measure", checkout=run.checkout, **arguments, options=dict(run.options))
    except RuntimeError as error:
        return {"error": str(error)}


def measure(run, smoke):
    """Measured once, however many jobs use it."""
    found = dict(_measure(replace(run, label="", rows=min(run.rows, 512) if smoke else run.rows)))
    if run.data == "csv_files":
        found.pop("megabytes", None)  # the work is in another process
    memory = f"{found['megabytes']:>8,} MB" if "megabytes" in found else ""
    print(f"  {run.label:<44}{found.get('error') or format(found['seconds'], '>10.3f') + ' s'}{memory}", flush=True)
    return found


def verdicts(job, ours, others):
    """A line, and whether its target is met, for each ratio. Without every peer's time there is no verdict on time."""
    times = [each["seconds"] for each in others if "seconds" in each]
    if times:
        speed, complete = min(times) / ours["seconds"], len(times) == len(job.others)
        if job.within:
            yield f"{1 / speed:.2f} times as long; target at most {job.within:g}", 1 / speed <= job.within
        elif job.faster:
            met = speed >= job.faster if complete else None
            yield f"{speed:.1f} times as fast as the fastest; target at least {job.faster:g}", met
        else:
            yield f"{speed:.2f} times as fast as the fastest", None
    if job.seconds:
        yield f"{ours['seconds']:.1f} s; target under {job.seconds:g}", ours["seconds"] < job.seconds
    if job.megabytes:
        yield (
            f"{ours['megabytes']} MB beyond the input; target under {job.megabytes}",
            ours["megabytes"] < job.megabytes,
        )


def power_verdicts(job, runs):
    draws = [draw(np.random.default_rng(seed)) for draw in job.problems.values() for seed in range(DRAWS)]
    powers = [np.reshape(peers.rejections(run.peer, draws, run.tool), (-1, DRAWS)).mean(axis=1) for run in runs]
    for name, ours, *others in zip(job.problems, *powers, strict=True):
        against = f" against {max(others):.2f}" if others else ""
        yield f"power {ours:.2f}{against} on {name}", bool(ours >= max(others)) if others else None


def run_job(job, *, smoke=False, no_peers=False):
    print(f"\n{job.title}", flush=True)
    runs = [job.ours, *(run for run in job.others if not (run.peer and no_peers))]
    ours, *others = measured = [measure(run, smoke) for run in runs]
    lines = [] if smoke or "error" in ours else list(verdicts(job, ours, others))
    if job.problems and not smoke and not any("error" in each for each in measured):
        lines += power_verdicts(job, runs)
    for line, met in lines:
        print(f"  => {line}" + {True: ": met", False: ": MISSED", None: ""}[met])
    return {
        "title": job.title,
        "date": date.today().isoformat(),
        "version": kmedrift.__version__,
        "machine": machine(),
        "runs": {run.label: found for run, found in zip(runs, measured, strict=True)},
        "verdicts": [{"text": line, "met": met} for line, met in lines],
    }


def machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    return f"{model[1] if model else platform.machine()}, {cores} cores, Python {platform.python_version()}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS), metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--quick", dest="only", action="store_const", const=QUICK, help=", ".join(QUICK))
    parser.add_argument("--earlier", type=Path, metavar="FOLDER", help="a checkout to be no slower than")
    parser.add_argument("--no-peers", action="store_true", help="skip the tools that need an environment")
    parser.add_argument("--reinstall", action="store_true", help="make the peers' environments afresh")
    parser.add_argument("--smoke", action="store_true", help="tiny inputs, no verdicts and no file")
    parser.add_argument("--output", type=Path, default=RESULTS, help="jobs that are not run keep their entry in it")
    options = parser.parse_args()

    if not options.no_peers:
        for peer in sorted({run.peer for name in options.only for run in JOBS[name].others if run.peer}):
            peers.python_of(peer, reinstall=options.reinstall)
    results = json.loads(options.output.read_text()) if options.output.exists() else {}
    for name in options.only:
        results[name] = run_job(JOBS[name], smoke=options.smoke, no_peers=options.no_peers)
        if not options.smoke:
            options.output.parent.mkdir(parents=True, exist_ok=True)
            options.output.write_text(json.dumps(results, indent=1) + "\n")
    for title, run in KEPT_UP.items() if options.earlier else ():
        earlier = replace(run, label="the earlier checkout", checkout=options.earlier.resolve())
        run_job(Job(f"compare, {title}", run, [earlier], within=1), smoke=options.smoke)
    if failed := [name for name in options.only if any("error" in run for run in results[name]["runs"].values())]:
        raise SystemExit(f"\nA tool failed in: {', '.join(failed)}")


if __name__ == "__main__":
    main()
