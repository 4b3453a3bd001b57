"""Findings name the right column, once, in its own units."""

import re

import numpy as np
import pandas as pd
import pytest

from kmedrift import compare
from tests.support.tables import plant, shop


@pytest.fixture(scope="module")
def sides(flights):
    rows = flights.sample(8000, random_state=0).reset_index(drop=True)
    return rows[:4000], rows[4000:]


def shuffled(values):
    return np.random.default_rng(0).permutation(values.to_numpy())


FAULTS = {
    r"distance: [\d.]+% of rows are about 1\.6 times what .*(air_time|dest)": lambda b: plant(
        b, "distance", 0.09, b.distance * 1.609
    ),
    r"origin: new level HPN, 2(\.\d)?% of rows": lambda b: plant(b, "origin", 0.022, "HPN"),
    r"arr_delay: nulls [23](\.\d)?% to 3\d%": lambda b: plant(b, "arr_delay", 0.3, np.nan),
    r"air_time: the value 100: 0\.\d+% to [56](\.\d)?% of rows": lambda b: plant(b, "air_time", 0.05, 100),
    r"air_time: rows far from what .* impl": lambda b: plant(b, "air_time", 0.1, shuffled(b.air_time)),
    r"air_time: median 1[23]\d to [78],\d+ \((59|60|61|62) times\)": lambda b: b.assign(air_time=b.air_time * 60),
    r"dep_delay: the value -999: 0% to": lambda b: plant(b, "dep_delay", 0.02, -999),
}


@pytest.mark.parametrize("words", FAULTS)
@pytest.mark.slow
def test_one_fault_is_one_finding_in_the_columns_units(sides, words):
    result = compare(sides[0], FAULTS[words](sides[1]))
    assert len(result.findings) == 1
    finding = result.findings[0]
    assert re.match(words, finding.description)
    assert finding.description.startswith(finding.columns[0])
    assert finding.segment is None
    assert result.pvalue <= finding.pvalue <= result.alpha
    assert 0 < finding.effect_size <= result.effect_size


@pytest.mark.slow
def test_two_faults_are_two_findings_strongest_first(sides):
    broken = plant(plant(sides[1], "origin", 0.01, "HPN"), "dep_delay", 0.3, -999, seed=1)
    assert [finding.columns[0] for finding in compare(sides[0], broken).findings] == ["dep_delay", "origin"]


def test_columns_that_go_null_together_are_one_finding():
    broken = plant(plant(shop(2000, 2), "price", 0.1, np.nan), "city", 0.1, None)
    (finding,) = compare(shop(2000, 1), broken).findings
    assert re.match(r"city and price: nulls 0% to", finding.description)


def test_a_changed_correlation_names_both_columns():
    before, after = np.random.default_rng(0).normal(size=(2, 3000, 8))
    after[:, 5] = 0.3 * after[:, 2] + np.sqrt(1 - 0.3**2) * after[:, 5]
    (finding,) = compare(before, after).findings
    assert re.fullmatch(r"x2 and x5: correlation -?0\.0\d to 0\.[23]\d", finding.description)


@pytest.mark.parametrize(
    ("column", "values"),
    [("arr_delay", lambda b: np.nan), ("distance", lambda b: b.distance * 1.609), ("dest", lambda b: "???")],
)
@pytest.mark.slow
def test_a_fault_points_to_its_segment(sides, column, values):
    reference, batch = sides
    hit = batch.origin == "LGA"
    broken = pd.concat([batch[~hit], plant(batch[hit], column, 0.3, values(batch[hit]))])
    first = compare(reference, broken).findings[0]
    assert (first.columns[0], first.segment) == (column, "origin = LGA")


@pytest.mark.slow
def test_a_lost_level_does_not_point_to_where_it_was_common(sides):
    first = compare(sides[0], sides[1].query("carrier != 'UA'")).findings[0]
    assert (first.kind, first.columns, first.segment) == ("lost level", ("carrier",), None)


def test_long_and_odd_levels_stay_one_short_line():
    description = compare(shop(500, 1), plant(shop(500, 2), "city", 0.2, "a\nb" * 100)).findings[0].description
    assert "\n" not in description
    assert len(description) < 100


@pytest.mark.slow
def test_gross_faults_do_not_hide_a_faint_one(flights):
    rows = flights.sample(40_000, random_state=0).reset_index(drop=True)
    broken = plant(plant(rows[20_000:], "arr_delay", 0.5, np.nan), "origin", 0.3, "HPN", seed=1)
    result = compare(rows[:20_000], plant(broken, "dep_delay", 0.002, -999, seed=2))
    assert [finding.columns[0] for finding in result.findings] == ["arr_delay", "origin", "dep_delay"]


def test_a_renamed_level_is_both_new_and_gone():
    before, after = (pd.DataFrame({"k": ["a", name] * 100}) for name in ("b", "c"))
    assert compare(before, after).reason == "Drift in k: new level c, 50% of rows; level b is gone, from 50% of rows."
