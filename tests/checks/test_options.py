"""Each option of `Settings` across each kind of test: it changes what it should, or it is refused."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kmedrift import ConfigurationError
from kmedrift.checks.registry import KINDS
from kmedrift.monitor import Monitor, evaluate, run
from kmedrift.options import options_of
from kmedrift.settings import Settings
from kmedrift.store import Store

ROWS = 200
TESTS = {kind: {"kind": kind} for kind in KINDS} | {
    "deep": {"kind": "deep", "steps": 2, "hidden": [4]},
    "classifier": {"kind": "classifier", "model": "LogisticRegression"},
    "conditional": {"kind": "conditional", "given": "a"},
    "goodness_of_fit": {"kind": "goodness_of_fit", "model": np.negative},
    "hsic": {"kind": "hsic", "x": "a", "y": "b"},
    "dependence": {"kind": "dependence", "x": "a", "y": "b"},
    "paired": {"kind": "paired", "key": "id", "max_effect": 0.2},
}
OF_DEPENDENCE = {"hsic", "dependence", "paired", "time"}
WITH_PERIODS = set(KINDS) - {"hsic", "paired", "goodness_of_fit"}
REFUSED = {
    "segments": set(KINDS) - {"mmd"},
    "tolerances": set(KINDS) - {"mmd"},
    "metrics": set(KINDS) - {"mmd"},
    "max_effect": OF_DEPENDENCE,
    "columns": {"hsic", "dependence"},
}


def table(seed, rows=ROWS):
    a, b, c = np.random.default_rng(seed).normal(size=(3, rows))
    return pd.DataFrame({"id": range(rows), "a": a, "b": b, "c": c})


def dated(frame, day):
    return frame.assign(at=pd.date_range(f"2024-01-{day:02}", periods=len(frame), freq=f"{86_400 // len(frame)}s"))


REFERENCE, SOUND = table(0), table(1)
# Every test finds this b: it has moved, and it follows a, the order of the rows and its earlier self.
FAULTY = SOUND.assign(b=1.5 + (SOUND["a"] + REFERENCE["b"] + np.linspace(-2, 2, ROWS)) / 2)
WEEK = pd.concat(dated(table(10 + day), day) for day in range(1, 9))


@dataclass
class Case:
    kind: str

    def monitor(self, **options):
        return Monitor(name="m", test=TESTS[self.kind], **{"n_resamples": 199} | options)

    def result(self, batch=FAULTY, reference=REFERENCE, **options):
        return evaluate(self.monitor(**options), batch, reference=reference).result


def columns(case):
    assert case.result(columns=["a", "c"]).status == "ok"
    assert case.result(columns=["a", "b"]).status == "drift"


def exclude(case):
    if "y" in TESTS[case.kind]:
        with pytest.raises(ConfigurationError, match="it is excluded"):
            case.monitor(exclude=["b"])
    else:
        assert case.result(exclude=["b"]).status == "ok"


def roles(case):
    if case.kind == "dependence":
        with pytest.raises(ConfigurationError, match="marked as identifier"):
            case.result(roles={"b": "identifier"})
    else:
        assert case.result(roles={"b": "identifier"}).status == ("inconclusive" if case.kind == "hsic" else "ok")


def group(case):
    batch, reference = (frame.assign(order=np.arange(ROWS) % 4) for frame in (FAULTY, REFERENCE))
    result = case.result(batch, reference, group="order")
    assert result.status == "inconclusive"
    assert "Too few groups of order" in result.reason


def rule(case):
    if case.kind == "goodness_of_fit":
        with Store("sqlite://") as store:
            batch = table(1, 2000).eval("b = b + 0.2")
            rules = [run(case.monitor(rule=each), batch, store=store).result.rule for each in ("usual", "plain")]
        assert rules == ["warming_up", "plain"]
    else:
        rules = [case.result(dated(SOUND, 9), WEEK, time_column="at", rule=each).rule for each in ("usual", "plain")]
        assert rules == ["usual" if case.kind in WITH_PERIODS else "plain", "plain"]


def window_of_a_source(case, tmp_path, period):
    WEEK.assign(id=np.arange(len(WEEK)) % (2 * ROWS)).to_parquet(tmp_path / "week.parquet")
    monitor = case.monitor(source=str(tmp_path / "week.parquet"), time_column="at", period=period)
    return evaluate(monitor, time="2024-01-03", reference=dated(REFERENCE, 1)).result.batch_rows


def time_column(case):
    assert window_of_a_source(case, Path.cwd(), "1D") == ROWS


def period(case):
    assert window_of_a_source(case, Path.cwd(), "12h") == ROWS / 2


def tolerances(case):
    assert [case.result(SOUND.eval("b = b + 1"), tolerances={"b": each}).status for each in (0.1, 2)] == ["drift", "ok"]


def max_effect(case):
    batch = SOUND.eval("b = b + 0.9")
    assert [case.result(batch, max_effect=each).status for each in (0.01, 1)] == ["drift", "ok"]


def segments(case):
    batch, reference = (frame.assign(site=["x", "y"] * (ROWS // 2)) for frame in (SOUND, REFERENCE))
    assert "2 segments" in case.result(batch, reference, segments=["site"]).reason


def unique_key(case):
    batch, reference = (frame.assign(line=np.arange(ROWS) // 2) for frame in (SOUND, REFERENCE))
    [finding] = case.result(batch, reference, unique_key=["line"]).findings
    assert (finding.kind, finding.columns, finding.figures.after) == ("repeated keys", ("line",), 0.5)


def metrics(case):
    results = (case.result(SOUND, metrics={"level": {"mean": "a", "min": each}}) for each in (-1, 1))
    assert [each.status for each in results] == ["ok", "drift"]


def volume(case):
    with Store("sqlite://") as store:
        for day in range(1, 8):
            run(case.monitor(), table(day, 4), time=f"2024-01-0{day}", reference=REFERENCE, store=store)
        results = (
            evaluate(case.monitor(volume=each), SOUND, time="2024-01-08", reference=REFERENCE, store=store).result
            for each in (True, False, None)
        )
        found = [[finding.kind for finding in result.findings] for result in results]
    assert found == [["row count"], [], [] if case.kind in {*OF_DEPENDENCE, "goodness_of_fit"} else ["row count"]]


def sensitivity(case):
    def unusualness(**options):
        if case.kind in WITH_PERIODS:
            return case.result(dated(FAULTY, 9), WEEK, time_column="at", **options).unusualness
        outcome = evaluate(
            case.monitor(volume=True, **options), SOUND, time="2024-01-08", reference=REFERENCE, store=store
        )
        return outcome.result.findings[0].unusualness

    with Store("sqlite://") as store:
        for day in range(1, 8) if case.kind not in WITH_PERIODS else ():
            run(case.monitor(), table(day, 4), time=f"2024-01-0{day}", reference=REFERENCE, store=store)
        assert unusualness(sensitivity="low") < unusualness(sensitivity="high")


def alpha(case):
    strict, lax = (case.result(SOUND, alpha=each) for each in (0.01, 0.9999))
    assert "(p = " in strict.reason  # nothing is found
    assert "(p = " not in lax.reason
    assert case.result().status == "drift"


def n_resamples(case):
    assert [case.result(n_resamples=each).pvalue for each in (99, 199)] == [0.01, 0.005]


def seed(case):
    first, again, other = (case.result(SOUND, seed=each) for each in (1, 1, 2))
    assert first == again
    assert (first.pvalue, first.statistic) != (other.pvalue, other.statistic)


PROOFS = {
    proof.__name__: proof
    for proof in (
        *(columns, exclude, roles, group, rule, time_column, period, tolerances),
        *(max_effect, segments, unique_key, metrics, volume, sensitivity, alpha, n_resamples, seed),
    )
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("option", options_of(Settings))
@pytest.mark.slow
def test_an_option_works_or_is_refused(option, kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if kind in REFUSED.get(option, ()):
        with pytest.raises(ConfigurationError, match=rf"^the {kind} test takes no {option}: .*$"):
            PROOFS[option](Case(kind))
    else:
        PROOFS[option](Case(kind))
