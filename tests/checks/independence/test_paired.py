import numpy as np
import pandas as pd
import pytest

import kmedrift
from kmedrift import ConfigurationError
from kmedrift.checks.independence import keys
from kmedrift.sources import chunks
from tests.support.tables import shop

BEFORE = shop(1000, 0).assign(id=np.arange(1000) + 2**60, loaded=pd.Timestamp("2024-01-01"))
NOISE = np.random.default_rng(1).lognormal(0, 0.1, 1000)
AFTER = BEFORE.assign(price=BEFORE["price"] * NOISE, items=shop(1000, 2)["items"], loaded=pd.Timestamp("2024-01-02"))


def compare(batch, test=(), reference=BEFORE, **options):
    test = {"kind": "paired", "key": "id"} | dict(test)
    return kmedrift.compare(reference, batch.sample(frac=1, random_state=0), test=test, n_resamples=199, **options)


def faults(result):
    return [(finding.kind, *finding.columns) for finding in result.findings]


def test_a_fresh_load_passes_though_rows_come_and_go():
    result = compare(AFTER[100:], reference=BEFORE[:900], columns=["price", "city"])
    assert (result.status, result.test, result.batch_rows_used) == ("ok", "paired", 800)
    assert 0.8 < result.effect_size < 0.95
    assert result.effect_interval[0] < result.effect_size < result.effect_interval[1]


def test_one_misaligned_column_is_named_though_its_values_are_the_same():
    result = compare(AFTER.assign(price=np.roll(AFTER["price"], 1)), columns=["price", "city"])
    assert faults(result) == [("misaligned", "price")]
    assert "price in the reference" in result.to_html()


def test_unnamed_columns_need_not_all_follow_but_one_must():
    assert compare(AFTER).status == "ok"
    assert "nor does any other column" in compare(AFTER.assign(id=np.roll(AFTER["id"], 1))).reason


@pytest.mark.slow
def test_a_reload_is_stale_however_it_was_stamped_and_saved(tmp_path):
    again = BEFORE.assign(loaded=pd.Timestamp("2024-01-02"), price=BEFORE["price"].astype("float32"))
    again.to_csv(tmp_path / "again.csv", index=False)
    result = kmedrift.compare(BEFORE, tmp_path / "again.csv", test={"kind": "paired", "key": "id"})
    assert faults(result) == [("stale", "price", "weight", "items", "city", "gift")]
    assert compare(again, {"max_unchanged": 1}).status == "ok"


def test_a_partly_stale_load_is_found_by_either_bound():
    partly = AFTER.assign(items=AFTER["items"].mask(np.arange(1000) < 500, BEFORE["items"]))
    for bound in {"max_unchanged": 0.3, "min_effect": 0}, {"max_effect": 0.05}:
        assert faults(compare(partly, bound, columns=["items"])) == [("stale", "items")]
        assert compare(AFTER, bound, columns=["items"]).status == "ok"


@pytest.mark.parametrize("kind", ["Int64", "float64", "str", "object"])
def test_keys_pair_whatever_their_type(kind):
    ids = pd.Series(np.arange(1000))
    result = compare(AFTER.assign(id=ids.astype(kind)), {"key": ["id", "city"]}, BEFORE.assign(id=ids))
    assert (result.status, result.batch_rows_used) == ("ok", 1000)


@pytest.mark.parametrize(
    ("batch", "status", "words"),
    [
        (AFTER[:0], "inconclusive", "no rows"),
        (AFTER.assign(id=range(1000)), "inconclusive", "Only 0 rows"),
        (AFTER.assign(id=None), "inconclusive", "Only 0 rows"),
        (pd.concat([AFTER, AFTER[:5]]), "drift", "repeat an earlier row's key"),
        (AFTER.drop(columns="price"), "drift", "price: missing"),
        (AFTER.assign(price=0), "drift", "price: misaligned"),
        (AFTER.assign(price=None), "drift", "price: misaligned"),
    ],
)
def test_loads_that_pair_badly_never_pass(batch, status, words):
    result = compare(batch, columns=["price", "city"])
    assert result.status == status
    assert words in result.reason


def test_groups_count_once_and_a_key_must_exist():
    assert compare(AFTER, group="city").status == "inconclusive"
    assert faults(compare(AFTER.drop(columns="id"))) == [("schema", "id")]
    with pytest.raises(ConfigurationError, match=r"no column 'idd' \(named in `key`"):
        compare(AFTER, {"key": "idd"})


def test_large_tables_are_paired_on_a_sample_of_their_keys(tmp_path, monkeypatch):
    for name in ("HELD_BYTES", "SAMPLE_BYTES", "CHUNK_ROWS"):
        monkeypatch.setattr(chunks, name, 4096)
    monkeypatch.setattr(keys, "_KEYS_HELD", 2000)
    before = shop(20_000, 0).assign(id=range(20_000))
    before.to_parquet(tmp_path / "before.parquet")
    before.assign(items=np.roll(before["items"], 1))[::-1].to_parquet(tmp_path / "after.parquet")
    paths = tmp_path / "before.parquet", tmp_path / "after.parquet"
    result = kmedrift.compare(*paths, test={"kind": "paired", "key": "id"}, columns=["price", "items"])
    assert (faults(result), result.batch_rows) == ([("misaligned", "items")], 20_000)
    assert result.batch_rows_used == pytest.approx(2000, rel=0.1)
