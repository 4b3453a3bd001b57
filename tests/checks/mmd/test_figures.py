"""A finding's figures are what pandas counts in the same tables, and one fault is one finding."""

import re

import numpy as np
import pandas as pd
import pytest

from kmedrift import compare
from kmedrift.verdicts import Measure
from tests.support.tables import plant, shop


def table(rows, seed):
    rng = np.random.default_rng(seed + 100)
    return shop(rows, seed).assign(
        coupon=pd.Series(rng.choice(["VIP", "NEW", "FALL"], rows)).mask(rng.random(rows) < 0.9),
        rating=pd.Series(rng.integers(1, 6, rows)).mask(rng.random(rows) < 0.5),
        store=rng.choice([2001, 2002, 2003, 2004], rows),
        ratio=rng.normal(1.3, 0.002, rows),
    )


def meeting(frame, conditions):
    rows = pd.Series(True, frame.index)
    for each in conditions:
        values = frame[each.column]
        if each.is_null or each.equals is not None:
            rows &= values.isna() if each.is_null else values == each.equals
        else:
            low, high = (-np.inf if each.low is None else each.low), (np.inf if each.high is None else each.high)
            rows &= values.astype(float).between(low, high, inclusive="left")
    return rows


def recomputed(frame, finding, figures):
    frame = frame[meeting(frame, finding.within)]
    if figures.measure is Measure.SHARE:
        return meeting(frame, figures.conditions).mean() if figures.conditions else None
    values = frame[finding.columns[0]]
    if figures.measure is Measure.SPREAD:
        return values.quantile(0.9) - values.quantile(0.1)
    return values.median() if figures.measure is Measure.MEDIAN else None


def faults(values):
    yield 0.3, np.nan
    yield 0.2, values.dropna().iloc[0]
    if values.dtype.kind in "if":
        yield from [(0.1, -999), (1, values * 100), (0.3, values + 2 * values.std())]
        yield 1, values.mean() + 2 * (values - values.mean())
        yield 0.3, values.median() + values.std() * (1 + np.linspace(0, 0.1, len(values)))
    else:
        yield from [(0.05, "other"), (1, values.str.swapcase())]


@pytest.mark.parametrize("is_local", [False, True])
@pytest.mark.parametrize("column", ["price", "items", "city", "coupon", "rating", "ratio"])
@pytest.mark.slow
def test_figures_are_those_of_the_tables(column, is_local):
    reference, sound = table(4000, 1), table(2500, 2)
    checked = located = 0
    for share, values in faults(sound[column]):
        batch = plant(sound, column, share, values)
        batch = batch.where(sound.store == 2002, sound) if is_local else batch
        findings = compare(reference, batch, n_resamples=199).findings
        assert [each.columns[0] for each in findings] in ([column], []), [each.description for each in findings]
        for finding in findings:
            assert finding.segment in (None, "store = 2002" if is_local else None)
            assert finding.effect_size > 0
            assert not re.search(r"(?<![\d.,])([\d.,]+%?) to (under )?\1(?![\d.,])", finding.description)
            for figures in finding.figures, *finding.figures.also:
                truth = [recomputed(side, finding, figures) for side in (reference, batch)]
                if None not in truth:
                    assert [figures.before, figures.after] == pytest.approx(truth), finding.description
                    checked, located = checked + 1, located + bool(finding.within)
    assert checked >= 2
    assert located or not is_local


def test_a_share_is_of_all_rows_however_many_are_null():
    batch = table(5000, 2)
    (finding,) = compare(table(5000, 1), batch.replace({"coupon": {"VIP": "GOLD"}})).findings
    assert re.search(r"new level GOLD, 3(\.\d)?% of rows", finding.description)


@pytest.mark.parametrize("options", [{}, {"segments": ["store"]}])
@pytest.mark.slow
def test_a_numbered_segment_reaches_the_witness_and_the_plot(options):
    batch = table(4000, 2)
    inside = batch.store == 2002
    batch["price"] = batch.price.mask(inside, batch.price + 15)
    result = compare(table(4000, 1).drop(columns="weight"), batch.drop(columns="weight"), **options)
    assert result.findings[0].segment == "store = 2002"
    scores = result.witness(batch)
    assert scores[inside].mean() > 0.25 > 0.05 > scores[~inside].abs().mean()
    picture = result.explanation.pictures.of(0)
    assert (picture.segment, picture.rows[1]) == ("store = 2002", inside.sum())


def test_a_duration_has_a_unit_in_its_sentence_and_its_plot():
    def trips(seed, minutes):
        return pd.DataFrame({"took": pd.to_timedelta(np.random.default_rng(seed).gamma(9, minutes / 9, 1000), "min")})

    result = compare(trips(1, 20), trips(2, 60))
    assert re.match(r"took: median [\d.]+ min to [\d.]+ min \(", result.findings[0].description)
    assert result.explanation.pictures.of(0).axes[0].name == "took (min)"


def test_a_factor_is_given_only_if_the_values_were_multiplied():
    reference, batch = (pd.DataFrame({"x": np.random.default_rng(seed).lognormal(2, 0.5, 2000)}) for seed in (1, 2))
    assert compare(reference, batch * 1.5).findings[0].figures.factor == pytest.approx(1.5, 0.1)
    assert compare(reference, batch + 3).findings[0].figures.factor is None


def test_a_joint_change_names_rows_that_can_be_counted():
    flags = np.random.default_rng(0).normal(size=(2, 4000, 2))
    flags[1, :, 1] = np.copysign(flags[1, :, 1], np.abs(flags[1, :, 0]) - 0.674)
    reference, batch = (pd.DataFrame(side, columns=["a", "b"]) for side in flags)
    batch["b"] = batch.b.where(np.arange(4000) % 4 == 0, np.random.default_rng(1).normal(size=4000))
    (finding,) = compare(reference, batch).findings
    before, after = (meeting(side, finding.figures.conditions).mean() for side in (reference, batch))
    assert len(finding.figures.conditions) == 2
    assert (finding.figures.before, finding.figures.after) == pytest.approx((before, after))
    assert abs(after - before) > 0.03


@pytest.mark.parametrize(
    ("column", "values"),
    [("origin", lambda b: "LGA"), ("carrier", lambda b: b.carrier.str.lower()), ("air_time", lambda b: b.air_time * 0)],
)
@pytest.mark.slow
def test_a_gross_fault_does_not_blame_the_columns_that_it_helps_to_predict(flights, column, values):
    rows = flights.sample(16_000, random_state=0).reset_index(drop=True)
    batch = rows[12_000:].assign(**{column: values})
    assert [finding.columns[0] for finding in compare(rows[:12_000], batch).findings] == [column]


def test_two_scaled_columns_do_not_blame_a_third():
    def invoices(rows, seed):
        rng = np.random.default_rng(seed)
        lines = 1 + rng.poisson(3, rows)
        total = lines * rng.lognormal(3, 0.1, rows)
        return pd.DataFrame({"lines": lines, "total": total, "discount": total * rng.uniform(0.05, 0.1, rows)})

    findings = compare(invoices(5000, 1), invoices(1000, 2) * [1, 1.28, 1.28]).findings
    assert sorted(finding.columns[0] for finding in findings) == ["discount", "total"]


@pytest.mark.slow
def test_a_drift_in_a_predictor_does_not_hide_a_bad_join(flights):
    rows = flights.sample(12_000, random_state=0).reset_index(drop=True)
    batch = rows[6000:].query("distance < 2000 or index % 2 == 0")
    batch = plant(batch, "air_time", 0.2, np.random.default_rng(0).permutation(batch.air_time))
    assert "air_time" in [finding.columns[0] for finding in compare(rows[:6000], batch).findings]


def test_nulls_that_were_filled_are_one_finding():
    (finding,) = compare(table(2000, 1), table(2000, 2).fillna({"rating": 0})).findings
    assert re.fullmatch(r"rating: the value 0: 0% to \d\d% of rows; nulls \d\d% to 0%", finding.description)


@pytest.mark.slow
def test_every_changed_column_is_named():
    reference, batch = np.random.default_rng(0).normal(size=(2, 400, 140))
    batch[:, :130] += 3
    named = {name for finding in compare(reference, batch).findings for name in finding.columns}
    assert named == {f"x{i}" for i in range(130)}
