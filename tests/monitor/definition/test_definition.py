import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import MISSING, fields, replace
from datetime import datetime, timedelta
from itertools import product

import pandas as pd
import pytest

from kmedrift import ConfigurationError, KmedriftError, times
from kmedrift.checks.registry import KINDS
from kmedrift.monitor import HSIC, Fixed, Monitor, Rolling, run
from kmedrift.monitor.definition import inputs
from kmedrift.monitor.definition.identity import identify
from kmedrift.settings import Role, Settings
from kmedrift.sources import FileSource, SqlSource, read_table
from tests.support.tables import shop


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "m.yaml").write_text(text, encoding=encoding)
    return Monitor.load(tmp_path / "m.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_and_python_define_the_same_monitor(tmp_path, encoding):
    text = """
        name: café
        source: days/{batch_key}.csv
        exclude: note
        roles: {zip: level}
        alpha: 1e-2
        reference: {kind: same_weekday, anchor: false}
        channels: {chat: "${CHAT}"}
    """
    monitor = Monitor(
        name="café",
        source=str(tmp_path / "days/{batch_key}.csv"),
        exclude=["note"],
        roles={"zip": Role.LEVEL},
        reference=Rolling(kind="same_weekday", batches=12, anchor=False),
        channels={"chat": "${CHAT}"},
    )
    assert load(tmp_path, text, encoding) == monitor == replace(monitor)
    assert monitor.settings == Settings(exclude=("note",), roles={"zip": Role.LEVEL}, volume=True)


def test_kinds_may_be_words_or_mappings():
    monitor = Monitor(name="m", reference="fixed", test={"kind": "hsic", "x": "score", "y": ["age", "sex"]})
    assert (monitor.reference, monitor.test) == (Fixed(), HSIC(x=("score",), y=("age", "sex")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds keys and values"),
        ("source: a.csv", "'name' is missing"),
        ("name: m\nexclued: [a]", "unknown key 'exclued'; did you mean 'exclude'"),
        ("name: m\nalpha: 0.1\nalpha: 0.2", "line 3: the key 'alpha' is repeated"),
        ("name: m\nalpha: 5", "alpha must be between 0 and 1"),
        ("name: m\nalpha: hunter2", "alpha must be a valid number"),
        ("name: m\nexclude: [a, 2013]", r"exclude\[1\] must be a valid string"),
        ("name: m\nroles: {a: numeric}", r"roles\['a'\] must be 'number', 'level'"),
        ("name: m\nseverity: high", "severity must be 'critical'"),
        ("name: m\nreference: last_week", "reference: its kind must be one of fixed, rolling, same_weekday"),
        ("name: m\nreference: {kind: rolling, batches: 2}", "batches must be from 7"),
        ("name: m\nreference: {kind: fixed, name: a, source: b.csv}", "not both"),
        ("name: m\ntest: {kind: hsic, x: a}", "test: the key 'y' is missing"),
        ("name: m\nsource: {url: 'sqlite://'}", "either a table or a query"),
        ("name: m\nsource: [a.csv]", "source must be a path"),
        ("name: m\nsource: {path: a.csv, encoding: 1252}", "source: encoding must be a valid string"),
        ("name: m\nsource: {path: a.csv, encodng: utf-8}", "did you mean 'encoding'"),
        ("name: m\nsource: {path: a.csv, window: 5}", "window must be a column"),
        (
            "name: m\nsource: {path: a.csv, window: {column: t, start: 2024-02-30}}",
            "line 2: this is not a valid timest",
        ),
        ("name: m\nsource: {path: a.csv, window: {column: t, end: 20240301}}", "end must be a date or a time"),
        ("name: m\nmax_effect: yes", "max_effect must be a number"),
        ("name: m\nstore: 1.5", "store must be a URL or a path"),
        pytest.param("name: " + "[" * 2000, "nested too deeply", id="nested"),
        ("name: m\nchannels: [hunter2]", "a channel is an Apprise URL"),
        ("name: m\nchannels: ['json://hunter2", "line 2 is not valid YAML"),
        ("name: m\nsilent_after: soon", "not a duration"),
        ("name: m\ntimezone: Mars/Base", "not a time zone"),
        ("name: m\nseed: -1", "seed must be"),
        ("name: ' '", "name must be one line"),
        ("name: !!python/object/apply:os.getcwd []", "not valid YAML"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(tmp_path, text, message):
    with pytest.raises(ConfigurationError, match=message) as failure:
        load(tmp_path, text)
    assert str(failure.value).startswith(str(tmp_path / "m.yaml"))
    assert "\n" not in str(failure.value)
    assert "hunter2" not in str(failure.value)


def test_a_monitor_prints_no_secret():
    url = "postgresql://user:hunter2@127.0.0.1/db"
    monitor = Monitor(name="m", store=url, source={"url": url, "table": "t"}, channels="json://127.0.0.1/hunter2")
    assert "hunter2" not in repr(monitor)


def test_defining_a_monitor_imports_nothing_heavy():
    code = """
import sys
from kmedrift.monitor import Monitor
Monitor(name="m", exclude=["a"], source="a.csv", channels=["${A}"], reference={"kind": "rolling", "batches": 14})
print(*{"numpy", "pandas", "sqlalchemy", "apprise"} & set(sys.modules), end="")
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == ""


def test_key_and_time_come_from_each_other():
    assert identify(None, "2024-03-01", None)[0] == "2024-03-01"
    assert identify("2024-03-01", None, "Asia/Tokyo")[1] == datetime.fromisoformat("2024-02-29T15:00Z")
    assert identify("20240301", None, None)[1] == datetime.fromisoformat("2024-03-01T00:00Z")
    assert times.now() - identify("10000101", None, None)[1] < timedelta(minutes=1)  # a serial number
    with pytest.raises(ConfigurationError, match="not a time"):
        identify("a", "03/01/2024", None)


def source_for(time, **options):
    monitor = Monitor(name="m", **options)
    return inputs.batch_source(monitor, *identify("k'1", time, monitor.timezone))


def test_placeholders_and_variables_fill_a_path_and_are_bound_in_a_query(monkeypatch):
    monkeypatch.setenv("DATA", "sqlite:///shop.db")
    source = source_for("2024-03-01", source="${DATA}/{batch_time:%Y/%m}/{batch_key}.{csv,tsv}")
    assert source.path == "sqlite:///shop.db/2024/03/k'1.{csv,tsv}"
    spec = {"url": "${DATA}", "query": "SELECT '{batch_key}'", "params": {"k": "{batch_key}", "end": "{batch_end}"}}
    source = source_for("2024-03-01", source=spec, period="1D", time_column="ts")
    assert (source.url, source.query, source.window) == ("sqlite:///shop.db", "SELECT '{batch_key}'", None)
    assert source.params == {"k": "k'1", "end": datetime.fromisoformat("2024-03-02T00:00Z")}
    with pytest.raises(ConfigurationError, match="batch_date"):
        source_for("2024-03-01", source="{batch_date}.csv")


@pytest.mark.parametrize(
    ("time", "period", "hours"),
    [("2024-03-10", "1D", 23), ("2024-11-03", "D", 25), ("2024-11-03T01:00", "1h", 1), ("2024-02-01", "1MS", 29 * 24)],
)
def test_a_batch_is_one_period_of_a_whole_table(time, period, hours):
    window = source_for(time, source="all.csv", time_column="ts", period=period, timezone="America/New_York").window
    assert (window.column, window.end.timestamp() - window.start.timestamp()) == ("ts", hours * 3600)


@pytest.mark.parametrize(
    ("period", "start"), [("1D", "2024-03-06"), ("1h", "2024-03-07T07:00"), ("1W", "2024-02-26"), ("1MS", "2024-02-01")]
)
def test_the_default_batch_is_the_last_period_that_has_ended(monkeypatch, period, start):
    monkeypatch.setattr(times, "now", lambda: datetime.fromisoformat("2024-03-06T23:30Z"))
    monitor = Monitor(name="m", period=period, time_column="ts", timezone="Asia/Tokyo")
    assert inputs.last_period(monitor) == times.parse_time(start, "Asia/Tokyo")


def test_a_loaded_monitor_keeps_its_results_in_the_store_of_the_environment(tmp_path, monkeypatch, webhook):
    monkeypatch.setenv("KMEDRIFT_STORE", str(tmp_path / "store.db"))
    monitor = load(tmp_path, f"name: m\nchannels: ['{webhook.url}']")
    receipts = [run(monitor, shop(200, day), time=f"2024-03-0{day}") for day in (1, 2)]
    assert [(each.result_id, each.result.passes) for each in receipts] == [(1, True), (2, True)]
    assert webhook.messages == []
    assert load(tmp_path, "name: m\nstore: own.db").store == str(tmp_path / "own.db")
    monkeypatch.delenv("KMEDRIFT_STORE")
    assert load(tmp_path, "name: m").store is None


WRONG = [
    "5",
    "1.5",
    "true",
    "null",
    "[a, 1]",
    "{a: 1}",
    "{1: a}",
    "2024-02-28",
    "2024-02-30",
    "!!binary aGk=",
    "!!set {a}",
]
SOURCES = [
    *(f"{{path: t.csv, {each.name}: %s}}" for each in fields(FileSource)[1:]),
    *(f"{{url: 'sqlite:///t.db', table: t, {each.name}: %s}}" for each in fields(SqlSource)[2:]),
    *(f"{{path: t.csv, window: {{column: at, {bound}: %s}}}}" for bound in ("start", "end")),
    *("{path: %s}", "{url: %s, table: t}", "{path: t.csv, window: {column: %s}}", "{path: t.csv, %s: a}"),
    *("{url: 'sqlite:///t.db', table: %s}", "{url: 'sqlite:///t.db', query: %s}"),
]
REQUIRED = {"x": "[a]", "y": "[b]", "key": "[a]", "given": "[b]", "model": "{mean: [0], covariance: [1]}"}


def options_of_kind(kind, cls):
    required = [each.name for each in fields(cls) if each.default is MISSING and each.default_factory is MISSING]
    for each in fields(cls):
        options = {"kind": kind, **{name: REQUIRED[name] for name in required}, each.name: "%s"}
        yield "{" + ", ".join(f"{name}: {value}" for name, value in options.items()) + "}"


PLACES = [
    *((each.name, "%s") for each in fields(Monitor)),
    *(("source", each) for each in SOURCES),
    *(("test", each) for kind, cls in KINDS.items() for each in options_of_kind(kind, cls)),
    *(("reference", each) for cls in (Fixed, Rolling) for each in options_of_kind(cls.kind, cls)),
    ("reference", "{kind: fixed, source: {path: t.csv, encoding: %s}}"),
    *((key, "{a: %s}") for key in ("roles", "tolerances", "channels")),
]


@pytest.mark.slow
def test_a_value_of_any_type_under_any_key_is_taken_or_refused_in_one_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"a": [1, 2], "b": [3, 4], "at": ["2024-03-01", "2024-03-02"]})
    table.to_csv("t.csv", index=False)
    with closing(sqlite3.connect("t.db")) as database:
        table.to_sql("t", database, index=False)
    unclear = []
    for (key, place), value in product(PLACES, WRONG):
        keys = {"name": "m", "source": "t.csv", key: place % value}
        try:
            monitor = load(tmp_path, "\n".join(f"{name}: {each}" for name, each in keys.items()))
            if key == "source":
                read_table(inputs.batch_source(monitor, *identify(None, "2024-03-01", None)))
        except Exception as error:
            if not isinstance(error, KmedriftError) or "\n" in str(error):
                unclear.append(f"{key}: {place % value} gives {error!r}")
    assert unclear == []
