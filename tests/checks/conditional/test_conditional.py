import numpy as np
import pandas as pd
import pytest

import kmedrift
from kmedrift import ConfigurationError, InputError
from kmedrift.monitor import Monitor, evaluate, run
from kmedrift.monitor.references.snapshots import load
from kmedrift.stats.ridge import Ridge
from kmedrift.store import Store
from testbed.tables import rentals

CONTEXT = ["hour", "temp", "sky"]


def given(reference, batch, context=CONTEXT, **options):
    options = {"n_resamples": 199, **options}
    return kmedrift.compare(reference, batch, test={"kind": "conditional", "given": context}, **options)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_low_rank_fit_is_kernel_ridge_regression(rng):
    features = rng.normal(size=(6, 80))
    target = features[0] + 2 * rng.normal(size=80)
    centred = features - features.mean(axis=1, keepdims=True)
    gram, y = centred.T @ centred, target - target.mean()
    textbook = [y - gram @ np.linalg.solve(gram + ridge * np.eye(80), y) for ridge in np.geomspace(1e-3, 1e5, 25)]
    gaps = np.abs(textbook - Ridge.of(features.astype("float32")).residuals(target[None])).max(axis=1)
    assert gaps.min() < 1e-4
    assert 5 < gaps.argmin() < 24  # neither no shrinkage nor no fit


def test_more_evening_flights_are_drift_only_without_their_context(flights, rng):
    sample = flights.sample(12_000, random_state=0)
    reference, batch = sample[:4000], sample[4000:]
    batch = batch[rng.random(len(batch)) < np.where(batch["hour"] > 16, 0.8, 0.1)]
    columns = ["dep_delay", "arr_delay", "carrier"]
    assert kmedrift.compare(reference, batch, columns=columns).status == "drift"
    result = given(reference, batch, ["hour"], columns=columns)
    assert (result.status, result.test) == ("ok", "conditional")
    assert ("hour",) in {kernel.columns for kernel in result.kernels}


@pytest.mark.parametrize("sizes", [(400, 400), (600, 30)])
@pytest.mark.slow
def test_the_level_holds_when_only_the_context_moves(rng, sizes):
    draws = [(rentals(sizes[0], rng), rentals(sizes[1], rng, rush=4, warmth=3)) for _ in range(100)]
    pvalues = np.array([given(*draw, rng=seed).pvalue for seed, draw in enumerate(draws)])
    assert (pvalues <= 0.05).mean() <= 0.1
    assert 0.4 < pvalues.mean() < 0.65


@pytest.mark.slow
def test_groups_keep_the_level_when_rows_are_alike(rng):
    def visits():
        shop = np.repeat(np.arange(40), 10)
        x = rng.normal(size=400)
        return pd.DataFrame({"shop": shop, "x": x, "y": x + rng.normal(size=40)[shop] + 0.3 * rng.normal(size=400)})

    draws = [(visits(), visits()) for _ in range(40)]
    grouped = np.mean([given(*draw, ["x"], group="shop").pvalue <= 0.05 for draw in draws])
    ignored = np.mean([given(*draw, ["x"], exclude="shop").pvalue <= 0.05 for draw in draws[:10]])
    assert grouped <= 0.15 < 0.5 <= ignored


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda t, r: t.assign(y=t.y + 3), r"y: (2\.[6-9]|3|3\.[0-4]) higher on average than x implies\."),
        (lambda t, r: t.assign(y=t.y + np.where(t.x > 0, -3, 3)), r"y: .* on average than x implies, where x "),
        (lambda t, r: t.assign(y=t.y + r.normal(0, 6, len(t))), "y: more (scattered|rows that are far)"),
        (lambda t, r: t.assign(y=t.y.mask(r.random(len(t)) < 0.1)), "y: more nulls"),
        (lambda t, r: t.assign(kind=t.kind.mask(r.random(len(t)) < 0.05, "new")), "kind: more rows of level new"),
        (lambda t, r: t.assign(kind=r.permutation(t.kind.to_numpy())), "kind: .* level .*, where x "),
        (lambda t, r: t.assign(z=0.6 * t.z + 0.8 * (t.y - 20 * t.x) / 4), "y and z: they rise together more"),
    ],
)
def test_a_changed_relation_is_found_and_told(rng, change, words):
    def table(rows, centre):
        x = rng.uniform(-2, 2, rows) * 0.8 + centre * rng.random(rows)
        kind = np.where(x + rng.normal(size=rows) > 0, "a", "b")
        return pd.DataFrame({"x": x, "y": 20 * x + rng.normal(0, 4, rows), "z": rng.normal(size=rows), "kind": kind})

    result = given(table(2000, 0.3), change(table(1500, 0), rng), ["x"])
    assert result.status == "drift"
    assert pd.Series([result.reason]).str.contains(words.replace("(", "(?:")).all(), result.reason
    assert result.findings[0].columns[-1] == "x"


def test_rows_outside_the_references_context_are_counted_and_left_out(rng):
    reference, batch = rentals(1500, rng), rentals(1000, rng)
    snow = np.arange(1000) < 300
    result = given(reference, batch.assign(sky=batch["sky"].mask(snow, "snow"), hires=batch["hires"].mask(snow, 0)))
    assert result.status == "ok"
    assert "of the batch's rows have a context outside the reference's (sky is snow)" in result.reason
    assert 690 <= result.batch_rows_used <= 700

    result = given(reference, rentals(500, rng, warmth=45))
    assert (result.status, result.pvalue, result.passes) == ("inconclusive", None, False)
    assert "temp is above" in result.reason


def test_a_new_combination_of_known_values_is_outside_too(rng):
    def table(slope):
        a = rng.normal(size=1000)
        return pd.DataFrame({"a": a, "b": slope * a + 0.2 * rng.normal(size=1000), "y": a + rng.normal(size=1000)})

    result = given(table(1), table(-1), ["a", "b"])
    assert result.status != "drift"
    assert "values of a and b that are far from all its rows" in result.reason


def test_awkward_columns_raise_nothing(rng):
    def table():
        frame = rentals(300, rng).assign(one=1, empty=np.nan, huge=rng.choice([1e300, np.inf, 0.0, 1.0], 300))
        return frame.assign(temp=frame["temp"].mask(rng.random(300) < 0.2), vector=list(rng.normal(size=(300, 5))))

    for context in (CONTEXT, ["one"], ["empty", "huge", "vector", *CONTEXT]):
        assert given(table(), table(), context).status == "ok"
    assert given(table(), table(), ["hour"], columns=["one"]).pvalue == 1
    assert given(table(), table()[:6]).status == "inconclusive"
    assert given(table(), table().drop(columns="hour")).findings[0].kind == "schema"


def test_mistakes_are_named(rng):
    table = rentals(200, rng).assign(order_id=[f"o{n}" for n in range(200)])
    with pytest.raises(ConfigurationError, match=r"'huor'.*`given`.*did you mean 'hour'"):
        given(table, table, ["huor"])
    with pytest.raises(ConfigurationError, match=r"no values of 'order_id'.*identifier"):
        given(table, table, ["order_id"])
    with pytest.raises(ConfigurationError, match="'hour' cannot be context"):
        given(table, table, exclude="hour")
    with pytest.raises(InputError, match="beside its context"):
        given(table, table, columns=["hour"])
    with pytest.raises(ConfigurationError, match="kind: conditional"):
        Monitor(name="hires", given=["hour"])


@pytest.mark.slow
def test_a_monitor_learns_how_much_days_differ_and_keeps_its_calendar_context(rng, tmp_path):
    def day(start, factor=1.0):
        rows = rentals(400, rng, rush=rng.uniform(1, 3)).assign(weekend=int(start.weekday() > 4), note="private")
        mood = rng.normal(1, 0.06) * factor * (0.4 if start.weekday() > 4 else 1)
        return rows.assign(hires=rows["hires"] * mood, ticket_id=rng.integers(1 << 50, size=400))

    path = tmp_path / "hires.yaml"
    test = "{kind: conditional, given: [hour, temp, sky, weekend]}"
    path.write_text(f"name: hires\nexclude: [note]\nn_resamples: 199\ntest: {test}\n")
    monitor, starts = Monitor.load(path), pd.date_range("2024-03-04", periods=17)
    with Store("sqlite://") as store:
        results = [run(monitor, day(start), time=start, store=store).result for start in starts[:-1]][7:]
        assert {result.status for result in results} == {"ok"}
        assert sum(result.pvalue <= 0.01 for result in results) >= 2
        faulty = evaluate(monitor, day(starts[-1], 0.4), time=starts[-1], store=store).result
        assert (faulty.status, faulty.rule) == ("drift", "usual")
        assert "hires" in faulty.findings[0].description
        assert "<svg" in faulty.to_html()
        assert store.query("SELECT 1 FROM kmedrift_kernels WHERE family = 'gaussian' AND pvalue > 0")
        ids = [row["id"] for row in store.query("SELECT id FROM kmedrift_base_snapshots")]
        with store.read() as connection:
            kept = load(connection, ids).frame
    assert (set(kept["weekend"]), set(kept["ticket_id"]), "note" in kept) == ({0, 1}, {0}, False)


def test_a_finding_s_figures_are_those_of_its_segment(rng):
    def table(shares):
        site = rng.choice(list("abcd"), 4000, p=shares)
        return pd.DataFrame(
            {"site": site, "y": rng.normal(site == "a"), "late": rng.random(4000) < 0.1 + 0.3 * (site == "b")}
        )

    reference, batch = table([0.25] * 4), table([0.4, 0.3, 0.2, 0.1])
    [moved] = given(
        reference, batch.assign(y=batch.y + 2 * (batch.site == "d") - 0.3 * (batch.site != "d")), ["site"]
    ).findings
    assert (moved.segment, moved.within[0].equals) == ("site = d", "d")
    assert moved.figures.after == pytest.approx(2, abs=0.2)
    batch["late"] |= rng.random(4000) < 0.2
    [later] = given(reference, batch, ["site"]).findings
    assert (later.within, later.figures.after) == ((), pytest.approx(batch["late"].mean()))
    assert later.figures.before == pytest.approx(0.19, abs=0.02)  # at the batch's mix of sites
