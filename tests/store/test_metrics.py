import json
from dataclasses import astuple, replace

import numpy as np
import pytest

from kmedrift.monitor import Outcome, record
from kmedrift.store import metrics
from kmedrift.verdicts import Metric
from tests.support.outcomes import outcome

MEASURED = (
    Metric(None, "rows", 1000, 900, 1100),
    Metric("price", "mean", 10.25),
    Metric("price", "sum", -1e300, -2e300, 0),
)
VIEW = "SELECT column_name, metric, value, usual_low, usual_high FROM kmedrift_metrics ORDER BY metric"


def measured(figures, number=0, **options):
    plain = outcome(number, **options)
    return replace(plain, result=replace(plain.result, metrics=tuple(figures)))


def test_the_view_has_the_metrics_of_current_results_only(store):
    record(measured([Metric(None, "rows", 5)], rows=5), store=store)
    receipt = record(measured(MEASURED), store=store)
    assert [tuple(row.values()) for row in store.query(VIEW)] == [astuple(MEASURED[at]) for at in (1, 0, 2)]
    assert list(store.query("SELECT * FROM kmedrift_metrics")[0])[:3] == ["monitor", "batch_key", "batch_time"]
    with store.read() as connection:
        assert metrics.load(connection, [receipt.result_id]) == {receipt.result_id: list(MEASURED)}


def test_any_name_stays_text(store):
    record(measured([Metric("a\0'", 'share of "\0\udc80é\\', 0.5)]), store=store)
    assert [tuple(row.values()) for row in store.query(VIEW)] == [("a\\0'", 'share of "\\0\\udc80é\\', 0.5, None, None)]


def test_metrics_and_the_sample_survive_an_outcomes_json_form():
    whole = replace(measured(MEASURED), sample=b"rows")
    restored = Outcome.from_dict(json.loads(json.dumps(whole.to_dict(rows=True))))
    assert (restored, restored.result.metrics) == (whole, MEASURED)
    assert Outcome.from_dict(whole.to_dict()).result.metrics == MEASURED


@pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
@pytest.mark.slow
def test_two_hundred_metrics_cost_under_15_kb(store):
    rng = np.random.default_rng(0)
    for number in range(20):
        figures = [Metric(f"a_column_{at // 10}", f"metric {at % 10}", *rng.normal(size=3)) for at in range(200)]
        record(measured(figures, number), store=store)
    (size,) = store.query("SELECT sum(pgsize) AS bytes FROM dbstat WHERE name LIKE '%metrics%'")
    assert size["bytes"] / 20 < 15_000
