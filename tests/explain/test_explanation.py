import gc
import json
import weakref
import zlib

import numpy as np
import pandas as pd
import pytest

import kmedrift
from kmedrift.explain.axes import binning_of
from kmedrift.explain.pictures import Pictures
from kmedrift.results import Result
from kmedrift.tables.columns import Numbers
from tests.support.deciding import judge_independence
from tests.support.tables import plant, shop

REFERENCE, CLEAN = shop(4000, 0), shop(4000, 1)
FAULTS = {
    "new level": ("city", 0.02, "Atlantis"),
    "nulls": ("items", 0.05, np.nan),
    "default value": ("price", 0.03, 20.0),
    "far tail": ("price", 0.01, CLEAN.price * 100),
    "unit error within the range": ("weight", 0.06, CLEAN.weight * 2.2),
}


def faulty(column, share, values):
    batch = plant(CLEAN, column, share, values)
    return batch, (batch[column] != CLEAN[column]).to_numpy()


def share_of_top(scores, planted):
    return planted[np.argsort(-scores.to_numpy())[: planted.sum()]].mean()


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.slow
def test_planted_rows_score_highest_and_are_herded(fault):
    batch, planted = faulty(*FAULTS[fault])
    result = kmedrift.compare(REFERENCE, batch)
    scores = result.witness(batch)
    assert share_of_top(scores, planted) > 0.85
    assert scores[planted].median() > 0.8
    assert abs(scores[~planted].median()) < 0.1
    assert planted[result.herd(5)].tolist() == [True] * 5


def test_rows_that_the_batch_lost_score_below_zero():
    result = kmedrift.compare(REFERENCE, CLEAN[CLEAN.city != "Kyiv"])
    assert result.witness(REFERENCE)[REFERENCE.city == "Kyiv"].max() < -0.9


def test_a_herd_stands_for_every_finding_however_few_its_rows():
    batch = plant(plant(CLEAN, "items", 0.4, np.nan), "city", 0.01, "Atlantis", seed=1)
    rows = batch.loc[kmedrift.compare(REFERENCE, batch).herd(4)]
    assert rows["items"].isna().any()
    assert (rows.city == "Atlantis").any()


@pytest.mark.slow
def test_a_fault_in_one_segment_is_not_blamed_on_the_others():
    reference = plant(REFERENCE, "items", 0.05, np.nan)
    batch = plant(CLEAN, "items", 0.05, np.nan).pipe(
        lambda rows: rows.assign(items=rows["items"].mask(rows.city == "Kyiv"))
    )
    result = kmedrift.compare(reference, batch, segments=["city"])
    scores = result.witness(batch)[batch["items"].isna()]
    assert scores[batch.city == "Kyiv"].min() > 0.8
    assert scores[batch.city != "Kyiv"].max() < 0.3
    assert result.explanation.pictures.of(0).segment == "city = Kyiv"


def test_a_new_cluster_of_vectors_scores_highest():
    rng = np.random.default_rng(0)
    vectors, planted = rng.normal(size=(2, 1500, 48)), np.arange(1500) < 60
    vectors[1, planted] += 1.2 * rng.normal(size=48)
    reference, batch = (pd.DataFrame({"embedding": list(side)}) for side in vectors)
    assert share_of_top(kmedrift.compare(reference, batch).witness(batch), planted) > 0.85


@pytest.mark.slow
def test_keys_are_the_unique_key_or_else_the_index():
    batch, planted = faulty(*FAULTS["new level"])
    batch = batch.assign(order_id=[f"b-{n}" for n in range(4000)], line=1).set_axis(np.arange(4000)[::-1] * 3)
    reference = REFERENCE.assign(order_id=[f"a-{n}" for n in range(4000)], line=1)
    assert set(kmedrift.compare(reference, batch).herd(3)) <= set(batch.index[planted])
    result = kmedrift.compare(reference, batch, unique_key=["order_id", "line"])
    for keys in result.herd(3), result.herd(3, batch[2000:]):
        assert len(keys) == 3
        assert set(keys) <= {(order, 1) for order in batch.order_id[planted]}

    pictures = result.explanation.pictures
    assert pictures.examples[0].key.startswith("b-")
    assert "b-" not in json.dumps(result.to_dict()) + zlib.decompress(pictures.to_bytes()).decode()
    assert Pictures.from_bytes(pictures.to_bytes()).pictures == pictures.pictures


def test_any_rows_can_be_scored(tmp_path):
    codes = {"Oslo": "0150", "Lima": "0015", "Pune": "0411", "Kyiv": "0100"}
    reference, batch = (frame.assign(city=frame.city.map(codes)) for frame in (REFERENCE, CLEAN))
    batch = plant(batch, "city", 0.05, "0007")
    result = kmedrift.compare(reference, batch)
    batch.to_csv(tmp_path / "batch.csv", index=False)
    pd.testing.assert_series_equal(result.witness(tmp_path / "batch.csv"), result.witness(batch))
    assert result.witness(pd.DataFrame({"city": ["0007", "0150", None]})).round().tolist() == [1, 0, 0]
    assert result.witness(batch[:0]).empty
    with pytest.raises(kmedrift.InputError, match="lack city"):
        result.witness(batch[["price"]])


def test_without_a_finding_the_witness_is_zero_and_a_restored_result_has_none():
    quiet = kmedrift.compare(REFERENCE, CLEAN)
    assert (quiet.explanation, quiet.herd(), quiet.witness(CLEAN).abs().max()) == (None, [], 0)
    result = kmedrift.compare(REFERENCE, faulty(*FAULTS["nulls"])[0])
    restored = kmedrift.Result.from_dict(result.to_dict())
    assert restored == result
    with pytest.raises(kmedrift.ConfigurationError, match="no witness"):
        restored.herd()


@pytest.mark.slow
def test_a_result_keeps_a_bounded_copy_and_lets_the_tables_go():
    arrays = [np.random.default_rng(seed).normal(size=(3, 150_000)) for seed in (0, 1)]
    arrays[1][0] += 0.2
    alive = [weakref.ref(array) for array in arrays]
    result = kmedrift.compare(*(pd.DataFrame(array.T, copy=False) for array in arrays))
    del arrays
    gc.collect()
    assert [each() for each in alive] == [None, None]
    assert {name: len(column) for name, column in result.explanation.batch.items()} == {"0": 131_072}


def test_pictures_count_the_rows():
    batch, _ = faulty(*FAULTS["new level"])
    picture = kmedrift.compare(REFERENCE, batch).explanation.pictures.of(0)
    labels = [label for _, label in picture.axes[0].ticks]
    assert dict(zip(labels, picture.batch, strict=True)) == batch.city.value_counts().to_dict()
    assert dict(zip(labels, picture.reference, strict=True)) == REFERENCE.city.value_counts().to_dict() | {
        "Atlantis": 0
    }


def test_a_dependence_is_shown_against_independence():
    result = Result.of(judge_independence(CLEAN, ["price"], ["weight"]))
    picture = result.explanation.pictures.of(0)
    apart, together = (
        np.reshape(side, [axis.size for axis in picture.axes]) for side in (picture.reference, picture.batch)
    )
    assert apart.sum(axis=0).tolist() == together.sum(axis=0).tolist()
    assert np.count_nonzero(apart) > 2 * np.count_nonzero(together)
    assert np.sign(result.witness(pd.DataFrame({"price": [40, 40], "weight": [4, 1]}))).tolist() == [1, -1]


@pytest.mark.parametrize("scale", [1e-200, 1e-7, 1, 1e9, 1e200])
@pytest.mark.parametrize("shape", ["normal", "whole", "skewed", "offset", "tied", "infinite"])
def test_every_number_gets_one_of_a_few_bins_in_order(shape, scale):
    noise = np.random.default_rng(0).normal(size=2000)
    values = (
        scale
        * {
            "normal": noise,
            "whole": np.rint(9 * noise),
            "skewed": np.exp(8 * noise),
            "offset": 1e12 + noise,
            "tied": np.where(noise > 2.3, noise, 0),
            "infinite": np.where(np.abs(noise) > 2, noise * np.inf, noise),
        }[shape]
    )
    binning = binning_of("x", [Numbers(values[:1000]), Numbers(values[1000:])], 40)
    cells = np.concatenate(binning.cells)[np.argsort(values)]
    assert 0 <= cells[0] < cells[-1] < binning.axis.size <= 60
    assert (np.diff(cells) >= 0).all()
    labels = [label for _, label in binning.axis.ticks]
    assert len(set(labels)) == len(labels) > 1


@pytest.mark.slow
def test_a_new_level_is_pointed_to_although_a_column_that_predicts_it_has_a_fault_too(flights):
    reference, batch = (flights[flights.month == 9].sample(rows, random_state=rows) for rows in (3000, 1000))
    rng = np.random.default_rng(0)
    recased, stretched = rng.random(1000) < 0.02, rng.random(1000) < 0.2
    batch = batch.assign(origin=batch.origin.mask(recased, "jfk"), distance=batch.distance * (1 + 0.609 * stretched))
    result = kmedrift.compare(reference, batch)
    (position,) = (at for at, each in enumerate(result.findings) if each.kind == "new level")
    assert result.explanation.pictures.of(position).witness[-1] > 0.9
