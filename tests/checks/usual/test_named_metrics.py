"""The option `metrics`."""

import zlib

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

import kmedrift
from kmedrift import ConfigurationError, InputError
from kmedrift.reference.profiles import named_metrics
from kmedrift.settings import Settings
from kmedrift.sources import open_table
from kmedrift.tables.large import LargeTable
from kmedrift.tables.schema import Schema
from tests.support.replays import Replay

METRICS = {
    "revenue": {"sum": "amount", "by": "store"},
    "basket": {"mean": "amount"},
    "refund_rate": {"ratio": ["refund", "amount"], "max": 0.2},
    "buyers": {"distinct": "buyer"},
}


def orders(seed, rows=1200):
    rng = np.random.default_rng(seed)
    amount = rng.lognormal(3, 0.3, rows).round(2)
    columns = {"store": rng.choice(["north", "south", "west"], rows), "amount": amount}
    buyers = [f"buyer{number}@example.org" for number in rng.integers(0, rows, rows)]
    return pd.DataFrame({**columns, "refund": amount * (rng.random(rows) < 0.1), "buyer": buyers})


@pytest.fixture(scope="module")
def life():
    return Replay.of(map(orders, range(14)), metrics=METRICS, exclude=["buyer"])


def of_metrics(result):
    return [(each.columns[0], each.segment) for each in result.findings if each.kind == "metric"]


@pytest.mark.slow
def test_the_view_has_each_value_and_its_band(life):
    query = "SELECT metric, value, usual_low, usual_high FROM kmedrift_metrics WHERE batch_key LIKE '2024-01-14%'"
    with life.store.read() as connection:
        rows = {name: figures for name, *figures in connection.execute(sa.text(query))}
    table = orders(13)
    expected = {
        "revenue where store = west": table["amount"][table["store"] == "west"].sum(),
        "basket": table["amount"].mean(),
        "buyers": table["buyer"].nunique(),
    }
    assert life.letters == "w" * 7 + "." * 7
    for name, value in expected.items():
        assert rows[name][0] == pytest.approx(value, rel=1e-5)
        assert 0.6 * value < rows[name][1] < value < rows[name][2] < 1.5 * value
    assert rows["refund_rate"] == [pytest.approx(table["refund"].sum() / table["amount"].sum(), rel=1e-5), None, 0.2]


def test_a_learned_band_names_the_metric_and_the_level(life):
    today = orders(20)
    result = life.judges(today.assign(buyer=today["buyer"].str[:8]))
    assert of_metrics(result) == [("buyer", None)] == [(each.columns[0], None) for each in result.findings[:1]]
    assert "the metric buyers" in result.reason
    assert of_metrics(life.judges(today[today["store"] != "west"])).count(("amount", "store = west")) == 1


def test_bounds_hold_from_the_first_batch_and_in_a_comparison():
    refunded = orders(1).eval("refund = 0.25 * amount")
    first = Replay.of([refunded], metrics=METRICS).receipts[0].result
    assert first.reason == "Drift in refund: the metric refund_rate is above 0.2, at 0.25."
    result = kmedrift.compare(refunded, refunded, metrics=METRICS, n_resamples=99)
    assert of_metrics(result) == [("refund", None)]
    assert "without bounds" in result.left_out["basket"]


def test_a_metric_that_cannot_be_worked_out_is_not_ok(life):
    assert life.judges(orders(20).drop(columns="buyer")).reason == "Drift in buyer: the metric buyers has no value."
    assert "takes numbers in store" in kmedrift.compare(orders(0), orders(1), metrics={"m": {"sum": "store"}}).reason


def test_a_level_that_may_not_be_quoted_is_a_token():
    metrics = {"spent": {"sum": "amount", "by": "buyer", "max": 1}}
    [receipt] = Replay.of([orders(0, 100)], metrics=metrics).receipts
    said = f"{receipt.result.to_dict()}{receipt.result.metrics}{zlib.decompress(receipt.outcome.sample)}"
    assert receipt.result.findings[0].segment.startswith("buyer = §")
    assert "example.org" not in said


@pytest.mark.slow
def test_chunks_give_the_values_of_the_whole(saved, monkeypatch):
    table, settings = orders(0, 30_000), Settings(metrics=METRICS | {"regulars": {"distinct": "buyer", "by": "store"}})
    large = open_table(saved(table, "table.parquet"), settings)
    assert isinstance(large, LargeTable)

    def values(table):
        measured = named_metrics.metrics_in(table, Schema({}), settings)[0]
        return {(name, id): v for name, each in measured.items() for id, v in zip(each.ids, each.exact, strict=True)}

    assert values(large) == pytest.approx(values(table))
    monkeypatch.setattr(named_metrics, "_MAX_HASHES", 6000)
    assert values(table) != pytest.approx(values(large))
    assert values(large) == pytest.approx(values(table), rel=0.08)


@pytest.mark.parametrize(
    ("formula", "error", "message"),
    [
        ("amount", ConfigurationError, "write a mapping"),
        ({"summ": "amount"}, ConfigurationError, "did you mean 'sum'"),
        ({"sum": "amount", "mean": "amount"}, ConfigurationError, "exactly one"),
        ({"ratio": "amount"}, ConfigurationError, "two columns"),
        ({"sum": "amount", "min": 2, "max": 1}, ConfigurationError, "not above max"),
        ({"sum": "amonut"}, ConfigurationError, "did you mean 'amount'"),
        ({"sum": "amount", "by": "buyer"}, InputError, "over 250 levels"),
    ],
)
def test_a_wrong_formula_is_refused(formula, error, message):
    with pytest.raises(error, match=message):
        kmedrift.compare(orders(0), orders(1), metrics={"m": formula})
