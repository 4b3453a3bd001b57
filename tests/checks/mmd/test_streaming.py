"""Verdicts on tables that do not fit in memory."""

import subprocess
import sys
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
import threadpoolctl

from kmedrift import InputError, compare
from kmedrift.monitor import Monitor, create_reference, evaluate, run
from kmedrift.reference.census import Census
from kmedrift.reference.snapshot import Reference
from kmedrift.settings import Settings
from kmedrift.sources import chunks, open_table
from tests.support.tables import plant, shop

ROWS = 20_000


def kinds(result):
    return [(finding.columns, finding.kind) for finding in result.findings]


def days(count, rows, seed, first="2024-03-01"):
    times = pd.Timestamp(first) + pd.to_timedelta(np.arange(count * rows) * 86_400 // rows, "s")
    return shop(count * rows, seed).assign(created=times, order_id=np.arange(count * rows) + seed * 10**6)


@pytest.mark.parametrize("ending", ["parquet", "csv", "jsonl"])
@pytest.mark.slow
def test_every_row_is_tested_and_the_verdict_is_that_of_the_frames(saved, ending):
    reference, batch = shop(ROWS, 0), plant(shop(ROWS + 7, 1), "price", 0.03, np.nan)
    shares = []
    result = compare(saved(reference, f"a.{ending}"), saved(batch, f"b.{ending}"), progress=shares.append)
    local = compare(reference, batch)
    assert (result.batch_rows, result.batch_rows_used, result.reference_rows_used) == (ROWS + 7, ROWS + 7, ROWS)
    assert result.findings[0].description == local.findings[0].description
    assert result.effect_size == pytest.approx(local.effect_size, rel=0.1)
    assert (shares == sorted(shares), shares[-1]) == (True, 1)
    assert batch["price"][result.herd(3)].isna().all()
    assert "price" in result.to_html()


@pytest.mark.slow
def test_a_fault_too_rare_for_the_sample_is_found(saved):
    reference, batch = shop(100_000, 0), plant(shop(100_000, 1), "weight", 0.0008, 99.0)
    paths = saved(reference, "a.parquet"), saved(batch, "b.parquet")
    assert compare(*(open_table(path, Settings()).sample for path in paths)).status == "ok"
    assert compare(*paths).findings[0].columns[0] == "weight"


@pytest.mark.parametrize("reference_rows", [6000, 150], ids=["equal", "a capped batch"])
@pytest.mark.slow
def test_the_level_holds_on_sorted_rows(saved, reference_rows):
    pvalues = []
    for seed in range(40):
        sides = [shop(rows, 2 * seed + side)[["price", "city"]] for side, rows in enumerate([reference_rows, 6000])]
        paths = [saved(each.sort_values("price"), f"{side}.parquet") for side, each in enumerate(sides)]
        pvalues.append(compare(*paths, n_resamples=99, rng=seed).pvalue)
    assert 0.36 < np.mean(pvalues) < 0.64
    assert np.mean(np.array(pvalues) <= 0.1) <= 0.25


@pytest.mark.slow
def test_chunks_row_groups_and_threads_change_nothing(saved, monkeypatch):
    reference, batch = saved(shop(ROWS, 0), "a.parquet"), shop(ROWS, 1)
    first = compare(reference, saved(batch, "b.parquet"))
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 1777)
    with threadpoolctl.threadpool_limits(2):
        second = compare(reference, saved(batch, "b.parquet", row_group_size=999))
    assert second.statistic == pytest.approx(first.statistic, abs=1e-3)
    assert second.pvalue == pytest.approx(first.pvalue, abs=0.002)


@pytest.mark.slow
def test_a_stream_meets_a_frame_in_every_kind_of_column(saved):
    def odd(seed):
        rng, start = np.random.default_rng(seed), seed * ROWS
        frame = shop(ROWS, seed).assign(
            n=np.arange(start, start + ROWS),
            token=[f"t{each}" for each in range(start, start + ROWS)],
            seen=np.where(rng.random(ROWS) < 0.1, None, "2024-03-01T10:00:00"),
            amount=rng.normal(size=ROWS).round(3).astype(str),
            embedding=list(rng.normal(size=(ROWS, 3))),
            nothing=None,
        )
        frame.loc[:5000, "embedding"] = None
        return frame.astype({"city": "category"})

    reference, batch = odd(0), odd(1)
    local = compare(reference, batch)
    for sides in (saved(reference, "a.parquet"), batch), (reference, saved(batch, "b.parquet")):
        result = compare(*sides)
        assert (result.status, result.left_out) == ("ok", local.left_out)
    assert set(local.left_out) == {"n", "token", "seen"}


def test_a_boolean_level_with_one_null(saved):
    reference, batch = (shop(ROWS, seed).astype({"gift": "boolean"}) for seed in (0, 1))
    batch.loc[7, "gift"] = None
    assert compare(saved(reference, "a.parquet"), saved(batch, "b.parquet"), roles={"gift": "level"}).status == "ok"


def with_word(frame):
    return frame.assign(weight=[*frame["weight"][:-3], "heavy", *frame["weight"][-2:]])


@pytest.mark.slow
def test_one_word_far_down_among_numbers_is_a_schema_finding(saved):
    result = compare(saved(shop(ROWS, 0), "a.csv"), saved(with_word(shop(ROWS, 1)), "b.csv"))
    assert [finding.description for finding in result.findings] == ["weight: numbers became text in 0.005% of rows"]


@pytest.mark.slow
def test_a_word_outside_the_sample_of_the_reference_excuses_those_of_the_batch(saved):
    result = compare(saved(with_word(shop(ROWS, 0)), "a.csv"), saved(with_word(shop(500, 1)), "b.csv"))
    assert result.status == "ok"


@pytest.mark.slow
def test_one_vector_of_another_width(saved):
    vectors = list(np.random.default_rng(0).normal(size=(ROWS, 3)))
    clean = saved(shop(ROWS, 0).assign(embedding=vectors), "a.parquet")
    odd = saved(shop(ROWS, 1).assign(embedding=[*vectors[:-1], np.zeros(2)]), "b.parquet")
    assert kinds(compare(clean, odd)) == [(("embedding",), "schema")]
    with pytest.raises(InputError, match="several widths"):
        compare(odd, clean)


@pytest.mark.parametrize("key", [["order_id"], ["city", "line"]])
@pytest.mark.slow
def test_repeated_keys_are_counted_exactly(saved, key):
    reference, batch = (shop(ROWS, seed).assign(order_id=np.arange(ROWS) + 2**60) for seed in (0, 1))
    reference, batch = (each.assign(line=each["order_id"].astype(str)) for each in (reference, batch))
    batch = batch.astype({"order_id": "Int64"})
    batch.loc[[5, 6], ["order_id", "line"]] = None
    reference = saved(reference, "a.parquet")
    assert compare(reference, saved(batch, "b.parquet"), unique_key=key).status == "ok"
    result = compare(reference, saved(pd.concat([batch, batch[:3]]), "b.parquet"), unique_key=key)
    assert "3 of the rows" in result.findings[0].description


def clustered(groups, size, seed, shift=0.0):
    rng = np.random.default_rng(seed)
    owner = rng.permutation(np.repeat(np.arange(groups), size))
    return pd.DataFrame({"customer": owner, "x": rng.normal(shift, 1, groups)[owner] + rng.normal(0, 0.2, len(owner))})


@pytest.mark.parametrize(("groups", "size"), [(3000, 4), (60, 200)], ids=["small groups", "large groups"])
@pytest.mark.slow
def test_groups_are_permuted_whole(saved, groups, size):
    def test(seed, shift=0.0):
        sides = clustered(groups, size, 2 * seed), clustered(groups, size, 2 * seed + 1, shift)
        return compare(saved(sides[0], "a.parquet"), saved(sides[1], "b.parquet"), group="customer", n_resamples=199)

    assert 0.3 < np.mean([test(seed).pvalue for seed in range(20)]) < 0.7
    result = test(0, shift=10 / groups**0.5)
    assert (result.status, result.batch_rows_used) == ("drift", 12_000)


def test_a_sample_holds_whole_groups_and_too_many_groups_are_cut(saved, monkeypatch):
    monkeypatch.setattr("kmedrift.tables.groups.MOST_GROUPS", 2000)
    paths = [saved(clustered(3000, 4, seed), f"{seed}.parquet") for seed in (0, 1)]
    assert set(open_table(paths[0], Settings(group="customer")).sample["customer"].value_counts()) == {4}
    result = compare(*paths, group="customer")
    assert (result.batch_rows, result.batch_rows_used) == (12_000, 8000)


@pytest.mark.slow
def test_periods_segments_and_row_counts_of_a_large_reference(saved):
    history, day = days(10, 4000, 0), days(1, 4000, 1, "2024-03-11")
    reference = saved(history, "a.parquet")

    def judged(batch):
        return compare(reference, saved(batch, "b.parquet"), volume=True, segments=["gift"])

    result = judged(day)
    assert (result.status, result.rule, result.periods, result.reference_rows) == ("ok", "usual", 10, 40_000)
    assert kinds(judged(day[::2])) == [((), "row count")]
    assert kinds(judged(plant(day, "items", 0.3, np.nan)))[0] == (("items",), "nulls")
    again = history[-4000:].assign(created=day["created"].to_numpy(), order_id=day["order_id"].to_numpy())
    assert "2024-03-10" in judged(again).findings[0].description
    assert (("order_id",), "repeated keys") in kinds(judged(day.assign(order_id=day["order_id"] // 2)))


@pytest.mark.slow
def test_a_snapshot_of_a_stream_has_the_exact_counts_and_content_of_each_period(saved):
    history, settings = days(8, 2500, 0).drop(range(100)), Settings()
    streamed, local = (
        Reference.of(each, settings) for each in (open_table(saved(history, "a.parquet"), settings), history)
    )
    assert streamed.roles == local.roles
    for own, expected in zip(streamed.periods, local.periods, strict=True):
        assert (own.start, own.rows, own.distinct) == (expected.start, expected.rows, expected.distinct)
        assert own.fingerprint == expected.fingerprint
    whole = Reference.of(open_table(saved(history, "a.parquet"), settings), settings, datetime(2024, 3, 1))
    assert whole.periods[0].fingerprint == Census(history, settings).fingerprint()


@pytest.mark.slow
def test_a_stored_reference_is_not_read_again(saved, tmp_path):
    monitor = Monitor(name="shop", reference={"kind": "fixed"}, store=f"sqlite:///{tmp_path / 'store.db'}")
    path = saved(shop(ROWS, 0), "a.csv")
    assert create_reference(monitor, path).row_count == ROWS
    path.unlink()
    clean = run(monitor, saved(shop(ROWS, 1), "b.parquet"), key="2024-03-01").result
    assert (clean.status, clean.reference_rows, clean.batch_rows_used) == ("ok", ROWS, ROWS)
    faulty = run(monitor, saved(plant(shop(ROWS, 2), "price", 0.05, 0.0), "b.parquet"), key="2024-03-02").result
    assert faulty.findings[0].columns[0] == "price"
    again = run(monitor, saved(shop(ROWS, 1)[::-1], "b.parquet"), key="2024-03-03").result
    assert kinds(again) == [((), "repeated batch")]


def test_independence_is_tested_on_the_sample(saved):
    monitor = Monitor(name="leak", test={"kind": "hsic", "x": ["price"], "y": ["weight"]})
    result = evaluate(monitor, saved(shop(ROWS, 0), "b.parquet")).result
    assert (result.status, result.batch_rows) == ("drift", ROWS)
    assert result.batch_rows_used < ROWS / 4


PEAK = """
import sys, kmedrift
from kmedrift.sources import chunks
chunks.HELD_BYTES = chunks.SAMPLE_BYTES = 8 << 20
assert kmedrift.compare(*sys.argv[1:]).batch_rows_used
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""


@pytest.mark.slow
def test_memory_does_not_follow_the_row_count(tmp_path):
    def megabytes(rows):
        path = tmp_path / "t.parquet"
        pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 4)), columns=list("abcd")).to_parquet(path)
        return int(subprocess.check_output([sys.executable, "-c", PEAK, path, path])) / 1024

    assert megabytes(5_000_000) - megabytes(1_000_000) < 80  # the added rows are 256 MB
