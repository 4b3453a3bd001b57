"""Every option is defined once, and reaches the test through every interface."""

import inspect
import json
import multiprocessing
import os
import pydoc
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import fields
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import kmedrift
from kmedrift import ConfigurationError
from kmedrift.checks.independence.options import DependenceKind
from kmedrift.checks.registry import KINDS
from kmedrift.cli import main
from kmedrift.monitor import Monitor
from kmedrift.monitor.definition.monitor import OPTIONS
from kmedrift.options import options_of
from kmedrift.settings import Settings
from tests.support.options import EXAMPLES, as_in_a_monitor

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)))
DEPENDENCE_OPTIONS = {
    each.name for kind in KINDS.values() if issubclass(kind, DependenceKind) for each in fields(kind)
} - {"kind"}


def handed_to(target, call, position=0):
    """The argument with which `call` reaches the function `target`."""
    with mock.patch(target, side_effect=KeyboardInterrupt) as spy, suppress(KeyboardInterrupt):
        call()
    return spy.call_args.args[position]


def by_compare(options):
    return handed_to("kmedrift.api.comparing.open_table", lambda: kmedrift.compare(FRAME, FRAME, **options), 1)


def by_file(options):
    with open("given.yaml", "w") as file:
        json.dump({"name": "m", **options}, file)
    return Monitor.load("given.yaml")


def by_command(target, *words):
    def through(options):
        [(name, value)] = options.items()
        flag = OPTIONS[name].flag or f"--{name.replace('_', '-')}"
        if isinstance(value, bool):
            flags = [flag if value else flag.replace("--", "--no-")]
        elif OPTIONS[name].shape is dict:
            flags = [f"{flag}={column}={each}" for column, each in value.items()]
        else:
            flags = [flag, ",".join(value) if isinstance(value, list) else str(value)]
        by_file({})
        return handed_to(target, lambda: main([*words, *flags]))

    return through


def by_expectation(options):
    import great_expectations as gx

    from kmedrift.gx import ExpectTableToMatchReference

    saved = gx.ExpectationSuite("suite", [ExpectTableToMatchReference(**options)]).to_json_dict()
    [loaded] = gx.ExpectationSuite(**json.loads(json.dumps(saved))).expectations
    batch = gx.get_context(mode="ephemeral").data_sources.pandas_default.read_dataframe(FRAME)
    return handed_to("kmedrift.gx.base.evaluate", lambda: batch.validate(loaded))


def by_operator(options, default_args=None):
    from airflow.sdk import DAG

    from kmedrift.airflow import MMDDriftOperator

    with DAG("dag", default_args=default_args or {}):
        operator = MMDDriftOperator(task_id="task", batch="batch.csv", store=":memory:", **options)
    context = {
        "ti": SimpleNamespace(dag_id="dag", task_id="task", map_index=-1),
        "dag_run": SimpleNamespace(run_type="manual", run_after=datetime.now(UTC)),
        "run_id": "run",
    }
    return handed_to("kmedrift.airflow.base.run", lambda: operator.execute(context))


def rescheduled_for(batch_time):
    from airflow.exceptions import AirflowRescheduleException
    from airflow.sdk import DAG

    from kmedrift.airflow import MMDDriftOperator

    options = {"batch": "days/{batch_time:%F}.csv"} if batch_time is None else {"batch_time": batch_time}
    monitor = {"source": "table.csv", "time_column": "t", "period": "1D"}
    with DAG("dag"):
        operator = MMDDriftOperator(task_id="task", monitor=monitor, wait="6h", store=":memory:", **options)
    context = {
        "ti": SimpleNamespace(dag_id="dag", task_id="task", map_index=-1),
        "dag_run": SimpleNamespace(run_type="manual", run_after=datetime.now(UTC)),
        "data_interval_start": datetime(2998, 12, 31, tzinfo=UTC),
        "data_interval_end": datetime(2999, 1, 1, tzinfo=UTC),
        "run_id": "run",
    }
    with pytest.raises(AirflowRescheduleException) as raised:
        operator.execute(context)
    return raised.value.reschedule_date, "reschedule" in operator.get_serialized_fields()


def operator_arguments():
    from kmedrift.airflow import HSICOperator

    return set(inspect.signature(HSICOperator.__init__).parameters)


@pytest.fixture(scope="module")
def in_airflow(tmp_path_factory):
    """Importing Airflow takes over a process's logging, so it has one of its own."""
    home = str(tmp_path_factory.mktemp("airflow"))
    with (
        mock.patch.dict(os.environ, AIRFLOW_HOME=home),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
    ):
        yield lambda function, *arguments: process.submit(function, *arguments).result()


@pytest.fixture(params=["compare", "file", "cli compare", "cli run", "cli backtest", "gx", "operator", "default_args"])
def interface(request, tmp_path, monkeypatch):
    """A function from options to what the test is given, and the options that it must take."""
    monkeypatch.chdir(tmp_path)
    through = {
        "compare": by_compare,
        "file": by_file,
        "cli compare": by_command("kmedrift.monitor.run", "compare", "a.csv", "b.csv"),
        "cli run": by_command("kmedrift.monitor.run", "run", "given.yaml", "b.csv"),
        "cli backtest": by_command("kmedrift.monitor.backtest.backtest", "backtest", "a.csv"),
        "gx": by_expectation,
        "operator": lambda options: request.getfixturevalue("in_airflow")(by_operator, options),
        "default_args": lambda options: request.getfixturevalue("in_airflow")(by_operator, {}, options),
    }[request.param]
    return through, options_of(Settings) if through is by_compare else OPTIONS


@pytest.mark.slow
def test_each_option_reaches_each_interface(interface):
    through, options = interface
    for name, option in options.items():
        assert getattr(through({name: EXAMPLES[name]}), name) == as_in_a_monitor(name) != option.default, name


def test_each_option_of_a_dependence_test_reaches_its_operator_and_expectation(in_airflow):
    from kmedrift.gx import ExpectColumnDependenceToMatchReference

    assert in_airflow(operator_arguments) >= DEPENDENCE_OPTIONS
    assert set(ExpectColumnDependenceToMatchReference.__fields__) >= DEPENDENCE_OPTIONS


def test_a_task_is_rescheduled_for_the_end_of_its_wait(in_airflow):
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    assert in_airflow(rescheduled_for, today.isoformat()) == (today + timedelta(hours=30), True)
    assert in_airflow(rescheduled_for, None) == (datetime(2999, 1, 1, 6, tzinfo=UTC), True)


def test_a_misspelt_option_gets_one_error_without_its_value(in_airflow, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for through in by_compare, by_file, by_expectation, lambda options: in_airflow(by_operator, options):
        with pytest.raises(ValueError, match=r"unknown \w+ 'exclued'; did you mean 'exclude'\?") as raised:
            through({"exclued": ["hunter2"]})
        assert "hunter2" not in str(raised.value)


def test_help_describes_each_option():
    text = " ".join(pydoc.render_doc(kmedrift.compare).split())
    parameters = inspect.signature(kmedrift.compare).parameters
    for name, option in options_of(Settings).items():
        assert name in parameters
        assert f"{name} {option.help}" in text
    assert (parameters["alpha"].default, parameters["volume"].default) == (0.01, False)
    assert "given" not in parameters


@pytest.mark.parametrize("command", ["compare", "run", "backtest"])
def test_a_command_s_help_describes_each_option(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "400")
    with pytest.raises(SystemExit):
        main([command, "--help"])
    printed = capsys.readouterr().out
    assert [name for name, option in OPTIONS.items() if option.help not in printed] == []


@pytest.mark.parametrize("name", options_of(Settings))
def test_compare_refuses_a_wrong_type_as_a_monitor_does(name):
    wrong = {name: True if OPTIONS[name].shape in (int, float) else 2.5}
    with pytest.raises(ConfigurationError, match=f"^{name} must") as in_a_monitor:
        Monitor(name="m", **wrong)
    with pytest.raises(ConfigurationError) as in_compare:
        kmedrift.compare(FRAME, FRAME, **wrong)
    assert str(in_compare.value) == str(in_a_monitor.value)


@pytest.mark.slow
def test_compare_takes_a_frame_s_labels_and_numpy_s_numbers():
    options = {"columns": FRAME.columns[:2], "roles": {1: "level"}, "n_resamples": np.int64(199), "volume": np.True_}
    settings = by_compare(options | {"tolerances": None, "rng": np.int64(3)})
    assert settings == Settings(columns=("0", "1"), roles={"1": "level"}, n_resamples=199, volume=True, seed=3)
    with pytest.raises(ConfigurationError, match="rng or seed"):
        kmedrift.compare(FRAME, FRAME, rng=1, seed=2)
