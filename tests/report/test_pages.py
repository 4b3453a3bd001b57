from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kmedrift
from kmedrift import Finding, KernelChoice
from kmedrift.explain import picturing
from kmedrift.monitor import Monitor, Outcome, evaluate, record, run
from kmedrift.monitor.reporting import stored_report
from kmedrift.store import Store
from tests.support.tables import plant, shop

REFERENCE, BATCH = shop(1000, 0), plant(shop(1000, 1), "city", 0.1, "Atlantis")


def load(path):
    with Store(path) as store, store.read() as connection:
        return stored_report(connection, "shop")


def test_the_size_is_bounded_whatever_the_columns_and_their_names():
    rng = np.random.default_rng(0)
    base = rng.normal(size=(2, 3000, 10))
    reference = pd.DataFrame(np.hstack([base[0], base[0] + rng.normal(size=(3000, 10))]))
    result = kmedrift.compare(reference, pd.DataFrame(np.hstack([base[1], rng.normal(size=(3000, 10)) - base[1]])))
    names = tuple(f"{number} " + "<'&" * 500 for number in range(10_000))
    result = replace(
        result,
        findings=(*result.findings, *(Finding((name,), "schema", None, None, name, name) for name in names)),
        kernels=tuple(KernelChoice(f"family {n % 9}", names, 1.0, name) for n, name in enumerate(names)),
        left_out=dict(zip(names, names, strict=True)),
    )
    page = result.to_html()
    assert page.count("<figure") == 9
    assert len(page.encode()) < 5_000_000
    assert len(result.explanation.pictures.to_bytes()) < 100_000


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (1.0, 2.0),
        (np.nan, REFERENCE.price),
        (REFERENCE.price, np.nan),
        (REFERENCE.city, None),
        (REFERENCE.price, REFERENCE.price.where(REFERENCE.gift, np.inf)),
        (REFERENCE.price, REFERENCE.price.where(REFERENCE.gift, 1e300)),
        (REFERENCE.gift, ~REFERENCE.gift),
        (pd.Timestamp("2024-01-01"), pd.Series(pd.Timestamp("2024-01-01"), range(500))),
    ],
)
def test_odd_columns_are_drawn_and_scored(before, after):
    def frame(values):
        return pd.DataFrame(index=range(1000)).assign(odd=values)

    batch = frame(after)
    result = kmedrift.compare(frame(before).assign(price=BATCH.price), batch.assign(price=BATCH.price))
    assert result.to_html().encode().count(b"<figure") == len(result.findings) + 1 > 1
    assert result.witness(batch).max() > 0.3


def test_pictures_survive_being_recorded_in_another_process(tmp_path):
    outcome = evaluate(Monitor(name="shop"), BATCH, key="a", reference=REFERENCE)
    assert outcome.to_dict()["artifacts"] == {}
    record(Outcome.from_dict(outcome.to_dict(rows=True)), store=tmp_path / "store.db")
    assert load(tmp_path / "store.db").pictures.pictures == outcome.result.explanation.pictures.pictures


def test_a_failure_of_the_pictures_loses_neither_result_nor_alert(tmp_path, webhook, monkeypatch):
    monkeypatch.setattr(picturing, "pictures_of", lambda explanation: 1 / 0)
    run(Monitor(name="shop", channels=[webhook.url]), BATCH, key="a", reference=REFERENCE, store=tmp_path / "store.db")
    assert webhook.events == ["opened"]
    assert "Atlantis" in load(tmp_path / "store.db").html()
