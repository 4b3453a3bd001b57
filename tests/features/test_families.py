"""Each family of views finds a drift that no other does, and all keep one contract."""

import numpy as np
import pandas as pd
import pytest

from kmedrift import compare
from kmedrift.features.sketch import FAMILIES, FeatureMap
from kmedrift.features.views.base import Contrast, Form
from kmedrift.features.views.means import TableMeans
from kmedrift.settings import Settings
from kmedrift.stats.effect import Sides
from kmedrift.tables.columns import take
from kmedrift.tables.forms import plans_for
from kmedrift.tables.schema import Schema
from testbed.hard_problems import as_vectors, clump, interaction, pattern, stripes
from testbed.tables import tickets
from tests.support.tables import shop

ALL = (*FAMILIES, TableMeans)


def noise(rng, rows, width):
    return pd.DataFrame(rng.normal(size=(rows, width))).add_prefix("x")


def a_default_in_a_few_rows(rng, drifted):
    table = noise(rng, 3000, 8)
    table.loc[: 24 if drifted else -1, "x0"] = 0.25
    return table


def nulls_that_come_together(rng, drifted):
    table = noise(rng, 2000, 12)
    first, second = rng.random((2, 2000)) < 0.04
    return table.mask(np.pad(np.column_stack([first, first if drifted else second]), ((0, 0), (0, 10))))


def one_correlation_among_many(rng, drifted):
    table = noise(rng, 2000, 40)
    return table.assign(x1=0.22 * table.x0 + 0.975 * table.x1) if drifted else table


def a_chequerboard_in_a_small_batch(rng, drifted):
    points = rng.random((20_000, 4))
    density = 1 + 0.55 * drifted * np.cos(4 * np.pi * points[:, 0]) * np.cos(5 * np.pi * points[:, 1])
    return pd.DataFrame(points[rng.random(20_000) * 2 < density][: 900 if drifted else 9000])


def a_few_rows_off_an_exact_sum(rng, drifted):
    table = noise(rng, 2000, 6)
    return table.assign(total=table.sum(axis=1) + 0.2 * drifted * (np.arange(2000) < 40))


def a_mean_that_moves_along_minor_axes(rng, drifted):
    vectors = rng.normal(size=(1000, 80)) * np.repeat([5, 1], 40) + 0.06 * drifted * (np.arange(80) >= 40)
    return pd.DataFrame({"embedding": list(vectors)})


def waves_in_three_columns(rng, drifted):
    points = rng.random((8000, 3))
    density = 1 + drifted * np.cos(np.pi * points * [3, 3, 2]).prod(axis=1)
    return pd.DataFrame(points[rng.random(8000) * 2 < density][:3500])


def modes_that_tilt_opposite_ways(rng, drifted):
    corners = np.stack(np.unravel_index(rng.integers(8, size=2000), (2, 2, 2)), axis=1)
    within = rng.normal(size=(2000, 3))
    tilt = 0.27 * drifted * (-1.0) ** corners.sum(axis=1)
    within[:, 1] = tilt * within[:, 0] + np.sqrt(1 - tilt**2) * within[:, 1]
    return pd.DataFrame(12 * corners + within)


def every_column_a_little(rng, drifted):
    return noise(rng, 1000, 150) + 0.04 * drifted * np.resize([1, -1], 150)


def a_fine_pattern(rng, drifted):
    return pattern(3, 0.7 * drifted, stripes(9.4, 7.3)).batch(1500, rng)


def three_columns_that_interact(rng, drifted):
    return interaction(0.4 * drifted)(noise(rng, 1500, 14), rng)


def a_tight_clump(rng, drifted):
    return clump(0.025 * drifted, 0.2)(noise(rng, 1500, 12), rng)


def a_stretched_minor_axis(rng, drifted):
    spreads = 0.97 ** np.arange(80) * np.where(np.arange(80) == 30, 1 + 0.4 * drifted, 1)
    return as_vectors(rng.normal(size=(1500, 80)) * spreads)


def a_few_vectors_on_a_new_topic(rng, drifted):
    topic = np.where(np.arange(1000) < 25 * drifted, 150, rng.integers(150, size=1000))
    return as_vectors(np.random.default_rng(1).normal(size=(151, 60))[topic] + 1.5 * rng.normal(size=(1000, 60)))


def a_gain_that_rises(rng, drifted):
    table = noise(rng, 1500, 8) + 1.5 * rng.normal(size=(1500, 1))
    return table.assign(x0=table.x0 + 0.13 * drifted * table.iloc[:, 1:].mean(axis=1))


def labels_from_other_rows(rng, drifted):
    shop = rng.integers(120, size=1500)
    region = np.where(rng.random(1500) < 0.03 * drifted, rng.integers(6, size=1500), shop % 6)
    return pd.DataFrame({"shop": shop, "region": np.array(list("abcdef"))[region]})


def codes_that_lose_their_prefix(rng, drifted):
    numbers = rng.integers(10**8, 10**9, 1000)
    return pd.DataFrame({"code": [f"{'ORD-' * (not drifted or row > 40)}{each}" for row, each in enumerate(numbers)]})


def some_rows_twice(rng, drifted):
    return noise(rng, 1000, 3).iloc[np.arange(1000) // np.where(drifted & (np.arange(1000) < 100), 2, 1)]


def a_new_subject(rng, drifted):
    texts = tickets(1000, rng)[["body"]]
    return texts.assign(body=texts.body.mask(drifted & (texts.index % 4 == 0), texts.body.str.replace("box", "app")))


DRIFTS = {
    "FormViews": codes_that_lose_their_prefix,
    "Repeats": some_rows_twice,
    "Subjects": a_new_subject,
    "Marginals": a_default_in_a_few_rows,
    "NullPatterns": nulls_that_come_together,
    "Pairs": one_correlation_among_many,
    "Ripples": a_chequerboard_in_a_small_batch,
    "Residuals": a_few_rows_off_an_exact_sum,
    "VectorViews": a_mean_that_moves_along_minor_axes,
    "Joint": waves_in_three_columns,
    "Clusters": modes_that_tilt_opposite_ways,
    "Textures": a_fine_pattern,
    "Triples": three_columns_that_interact,
    "Clumps": a_tight_clump,
    "MinorAxes": a_stretched_minor_axis,
    "Neighbourhoods": a_few_vectors_on_a_new_topic,
    "Gains": a_gain_that_rises,
    "Labels": labels_from_other_rows,
    "TableMeans": every_column_a_little,
}


@pytest.mark.parametrize("family", ALL, ids=lambda family: family.__name__)
@pytest.mark.slow
def test_a_family_finds_a_drift_that_the_others_miss(family, monkeypatch):
    rng = np.random.default_rng(0)
    sides = [DRIFTS[family.__name__](rng, drifted) for drifted in (False, True)]
    result = compare(*sides)
    assert result.status == "drift"
    assert result.findings[0].figures.after is not None
    assert np.ptp(result.witness(sides[1])) > 0 or not result.findings[0].columns
    monkeypatch.setattr(family, "views", lambda self, sums: iter(()))
    assert compare(*sides).status == "ok"


def tables_for(family):
    rng = np.random.default_rng(1)
    frames = [DRIFTS[family.__name__](rng, drifted)[:900] for drifted in (False, True)]
    if family.__name__ in ("Marginals", "Pairs"):
        frames = [shop(900, seed).mask(rng.random((900, 5)) < [0.1, 0, 0, 0.1, 0]) for seed in (1, 2)]
    schema = Schema.fit(frames[0], Settings())
    tables = list(map(schema.read, frames))
    return [schema.tested(table, plans_for(schema.roles, *tables)) for table in tables]


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
def test_the_contract_of_a_family(family):
    tables = tables_for(family)
    feature_map = FeatureMap.fit(tables, np.random.default_rng(0))
    own = next(each for each in feature_map.families if isinstance(each, family))
    encoder, starts = feature_map.encoder, np.arange(0, 901, 30)

    def sums(table, rows=slice(None), fitted=own, encoder=encoder):
        rows = np.arange(900)[rows]
        return fitted.sums(encoder.encode(encoder.prepare(table), rows, np.searchsorted(rows, starts)))

    def assert_alike(first, second):
        for one, other in zip(first, second, strict=True):
            np.testing.assert_allclose(one, other, atol=2e-3, rtol=1e-4)

    # Sums add up over chunks, of which one may be empty, and do not depend on the order of a block's rows.
    whole = sums(tables[1])
    chunks = [sums(tables[1], rows) for rows in (slice(0), slice(0, None, 2), slice(1, None, 2))]
    assert_alike(whole, map(sum, zip(*chunks, strict=True)))
    assert_alike(whole, sums(take(tables[1], np.arange(900).reshape(-1, 30)[:, ::-1].ravel())))

    # The same pooled rows give the same map, wherever the reference ends and the batch begins.
    cut = [take(tables[0], np.arange(100)), take(tables[0], np.arange(100, 900)), tables[1]]
    again = FeatureMap.fit(cut, np.random.default_rng(0))
    assert_alike(whole, sums(tables[1], fitted=again.families[feature_map.families.index(own)], encoder=again.encoder))

    both = [np.hstack(pair).astype("float64") for pair in zip(sums(tables[0]), whole, strict=True)]
    sides = Sides(np.full(60, 30), np.arange(60) >= 30)
    contrast = Contrast(sides, encoder.variables, lambda side: encoder.rows_of(tables[side]))
    view_sets = list(own.views(both))
    assert view_sets
    for views in view_sets:
        assert np.isfinite(views.sums).all()
        assert views.sums.shape[1] == 60
        assert (views.prior > 0).all()
        if views.form is Form.KERNEL:
            assert views.weights.shape == (len(views.prior), len(views.sums))
        else:
            assert len(views.prior) == len(views.sums)
        if views.form is Form.CELL:
            assert ((views.sums >= 0) & (views.sums <= 30)).all()
        change = views.explain(len(views.prior) - 1, contrast)
        assert change is None or set(change.columns) <= set(tables[0])
    assert all(-0.1 < effect.squared <= 2 for effect in own.effects(both, sides))
    assert all(set(kernel.columns) <= set(tables[0]) for kernel in own.kernels())
