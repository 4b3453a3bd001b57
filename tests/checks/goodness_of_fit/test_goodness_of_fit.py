from importlib import metadata

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import kmedrift
from kmedrift import ConfigurationError, InputError, kernels
from kmedrift.checks.goodness_of_fit.models import score_of
from kmedrift.monitor import Monitor, evaluate, run
from kmedrift.store import Store

MODEL = {"mean": [10, 0], "covariance": [[4, 1], [1, 1]]}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def readings(rows, rng):
    return pd.DataFrame(rng.multivariate_normal(MODEL["mean"], MODEL["covariance"], rows), columns=["volts", "skew"])


def monitor_of(model=MODEL, **options):
    test = {"kind": "goodness_of_fit", "model": model, "given": options.pop("given", ())}
    return Monitor(name="fit", test=test, **{"columns": ["volts", "skew"], "n_resamples": 199, **options})


def test_the_exact_statistic_is_the_stein_kernel_by_finite_differences(rng):
    x, step = rng.normal(size=(25, 2)), 1e-4
    kernel, scores = kernels.Gaussian(0.8), -(x**3)
    stein = kernel(x) * (scores @ scores.T)
    for column, nudge in enumerate(step * np.eye(2)):
        up, down = x + nudge, x - nudge
        along_y = (kernel(x, up) - kernel(x, down)) / (2 * step) * scores[:, column, None]
        both = (kernel(up, up) - kernel(up, down) - kernel(down, up) + kernel(down, down)) / (2 * step) ** 2
        stein += along_y + along_y.T + both
    result = kmedrift.ksd_test(x, lambda rows: -(rows**3), kernel=kernel)
    assert result.statistic == pytest.approx(stein[~np.eye(25, dtype=bool)].mean(), rel=1e-4)


def test_a_described_mixture_has_the_gradient_of_its_log_density(rng):
    parts = [{**MODEL, "weight": 3}, {"mean": [8, 1], "covariance": [1, 2]}]
    laws = stats.multivariate_normal(MODEL["mean"], MODEL["covariance"]), stats.multivariate_normal([8, 1], [1, 2])

    def log_density(points):
        return np.log(3 * laws[0].pdf(points) + laws[1].pdf(points))

    x = readings(10, rng).to_numpy()
    slopes = [(log_density(x + nudge) - log_density(x - nudge)) / 2e-6 for nudge in 1e-6 * np.eye(2)]
    np.testing.assert_allclose(score_of(parts)(x), np.column_stack(slopes), atol=1e-6)


@pytest.mark.parametrize("kernel", [None, kernels.Gaussian()])
@pytest.mark.slow
def test_level_and_power_on_a_skewed_model(rng, kernel):
    def pvalues(draw, count):
        options = {"kernel": kernel, "n_resamples": 199}
        tests = (kmedrift.ksd_test(draw((60, 2)), lambda x: np.exp(-x) - 1, rng=n, **options) for n in range(count))
        return np.array([each.pvalue for each in tests])

    null = pvalues(lambda size: rng.gumbel(size=size), 200)
    assert (null <= 0.05).mean() <= 0.09
    assert 0.4 < null.mean() < 0.62
    assert (pvalues(lambda size: rng.gumbel(0.7, size=size), 20) <= 0.05).mean() >= 0.9


def test_a_stored_kernel_repeats_the_test(rng):
    x = readings(80, rng)
    first = kmedrift.ksd_test(x, MODEL, kernel=kernels.Gaussian(), rng=None)
    again = kmedrift.ksd_test(x, MODEL, kernel=kernels.from_dict(first.kernels[0].spec), rng=first.seed)
    assert (again.statistic, again.pvalue) == (first.statistic, first.pvalue)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda t: t.assign(volts=t.volts + 1), "volts: higher than the model implies"),
        (lambda t: t.assign(volts=t.volts * 1000), "volts: "),
        (lambda t: t.assign(skew=t["skew"] * 2), "skew: more spread out"),
    ],
)
def test_a_misfit_is_told_by_column(rng, change, words):
    independent = {"mean": [10, 0], "covariance": [4, 1]}
    batch = pd.DataFrame({"skew": rng.normal(size=1000), "volts": rng.normal(10, 2, 1000), "site": "a"})
    assert evaluate(monitor_of(independent), batch).result.status == "ok"
    assert evaluate(monitor_of(independent), change(batch)).result.findings[0].description.startswith(words)


def test_a_function_gets_the_given_columns_and_nulls_are_reported(rng):
    site = rng.choice(["a", "b"], 500)
    batch = pd.DataFrame({"row_id": range(500), "site": site, "volts": rng.normal(5 * (site == "a"))})
    monitor = monitor_of(lambda rows: 5 * (rows["site"] == "a") - rows["volts"], given="site", columns=None)
    result = evaluate(monitor, batch.assign(volts=batch["volts"].mask(batch.index < 50))).result
    assert (result.status, result.batch_rows_used) == ("ok", 450)
    assert "10% of rows have a null" in result.reason
    assert evaluate(monitor, batch.assign(site=site[::-1])).result.status == "drift"
    for untestable in (batch[:0], batch[:10], batch.assign(volts=np.nan)):
        assert not evaluate(monitor_of(np.negative, columns=["volts"]), untestable).result.passes
    positive = monitor_of(lambda rows: rows.where(rows > 0), columns=["volts"])
    assert "the model rules out" in evaluate(positive, batch).result.reason


@pytest.mark.slow
def test_a_monitor_file_learns_how_wrong_its_model_usually_is(rng, tmp_path):
    path = tmp_path / "fit.yaml"
    path.write_text(f"name: fit\ncolumns: [volts, skew]\ntest: {{kind: goodness_of_fit, model: {MODEL}}}\n")
    monitor = Monitor.load(path)
    with Store("sqlite://") as store:

        def day(number, bias):
            batch = readings(3000, rng).eval(f"volts = volts + {bias}")
            return run(monitor, batch, time=f"2024-03-{number:02}", store=store).result

        assert day(1, bias=3).status == "drift"  # a gross misfit needs no history
        usual = [day(number, rng.uniform(0.2, 0.3)) for number in range(2, 12)]
        assert all(result.passes and result.pvalue <= 0.01 for result in usual)
        assert [str(result.rule) for result in usual] == ["warming_up"] * 7 + ["usual"] * 3
        assert day(12, bias=1.2).status == "drift"
        stored = store.query("SELECT DISTINCT batch_key FROM kmedrift_kernels WHERE bandwidth > 0 AND pvalue > 0")
    assert len(stored) == 12


def test_a_name_picks_an_installed_model_and_never_a_module(rng, monkeypatch, tmp_path):
    folder = tmp_path / "acme_models-1.0.dist-info"
    folder.mkdir()
    (folder / "METADATA").write_text("Name: acme-models\nVersion: 1.0\n")
    (folder / "entry_points.txt").write_text("[kmedrift.models]\nunit_normal = numpy:negative\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert metadata.version("acme-models") == "1.0"
    batch = pd.DataFrame(rng.normal(size=(200, 2)), columns=["volts", "skew"])
    assert evaluate(monitor_of("unit_normal"), batch).result.status == "ok"
    with pytest.raises(ConfigurationError, match="installed: unit_normal"):
        evaluate(monitor_of("numpy:negative"), batch)


@pytest.mark.parametrize(
    ("model", "error", "words"),
    [
        ({"mean": [0, 0], "covariance": [[1, 2], [2, 1]]}, ConfigurationError, "positive definite"),
        ({"mean": [0, 0, 0], "covariance": 1}, ConfigurationError, "3 means for 2 columns"),
        ({"mean": [0, 0]}, ConfigurationError, "`mean` and `covariance`"),
        (lambda rows: rows["volts"], InputError, "30 rows of 2 numbers"),
        (lambda rows: rows * np.nan, InputError, "not finite"),
    ],
)
def test_mistakes_are_named(rng, model, error, words):
    with pytest.raises(error, match=words):
        kmedrift.ksd_test(readings(30, rng), model)
