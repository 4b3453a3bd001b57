"""Groups that nobody named."""

import numpy as np
import pandas as pd
import pytest

import kmedrift
from kmedrift.settings import Settings
from kmedrift.tables.schema import Schema


def compare(reference, batch, **options):
    return kmedrift.compare(reference, batch, n_resamples=199, **options)


def lines(seed, invoices=150, shift=0.0, name="invoice_no"):
    rng = np.random.default_rng(seed)
    own = rng.permutation(np.repeat(np.arange(invoices), rng.geometric(1 / 8, invoices)))
    return pd.DataFrame(
        {
            name: [f"INV{500_000 + seed * invoices + each}" for each in own],
            "country": rng.choice(["UK", "FR", "DE"], invoices)[own],
            "price": rng.normal(shift, 1, invoices)[own] + rng.normal(0, 0.5, len(own)),
        }
    )


@pytest.mark.parametrize("name", ["invoice_no", "beleg"])
@pytest.mark.slow
def test_whole_invoices_are_permuted_and_the_result_says_so(name):
    results = [compare(lines(2 * seed, name=name), lines(2 * seed + 1, name=name)) for seed in range(12)]
    assert 0.3 < np.mean([result.pvalue for result in results]) < 0.75
    assert {result.group for result in results} == {name}
    assert f"share {name}" in results[0].reason
    assert compare(lines(0, name=name), lines(1, shift=1, name=name)).findings[0].columns[0] == "price"


def test_a_named_group_overrides_the_one_that_is_found():
    reference, batch = (lines(seed).assign(line=lambda frame: np.arange(len(frame))) for seed in (0, 1))
    result = compare(reference, batch, group="line")
    assert (result.group, result.status) == ("line", "drift")


def test_rows_that_were_split_at_random_are_permuted_one_by_one():
    table = lines(0, 300)
    assert Schema.fit(table[::2], Settings()).groups == ("invoice_no",)
    result = compare(table[::2], table[1::2])
    assert (result.group, result.status) == (None, "ok")


def test_a_key_or_a_category_that_merely_repeats_ties_nothing():
    rng, table = np.random.default_rng(0), lines(0)
    table["invoice_no"] = rng.permutation(table["invoice_no"].to_numpy())
    schema = Schema.fit(table.assign(region=table["country"].str.lower()), Settings())
    assert (schema.roles["invoice_no"], schema.groups) == ("identifier", ())


@pytest.mark.parametrize("placeholder", ["UNKNOWN", None])
def test_an_identifier_that_collapses_does_not_stop_the_test(placeholder):
    assert compare(lines(0), lines(1, shift=1).assign(invoice_no=placeholder)).status == "drift"


@pytest.mark.slow
def test_large_tables_are_sampled_and_permuted_by_group(saved):
    results = [
        compare(saved(lines(2 * seed, 2000), "a.parquet"), saved(lines(2 * seed + 1, 2000), "b.parquet"))
        for seed in range(4)
    ]
    assert [(result.group, result.status) for result in results] == [("invoice_no", "ok")] * 4
