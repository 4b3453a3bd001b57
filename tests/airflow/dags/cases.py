"""DAGs for test_operators.py. Most take the name of their batch from the run's `batch`."""

import os
from datetime import timedelta
from pathlib import Path

import pendulum
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, BaseNotifier, CronPartitionTimetable, ObjectStoragePath, task, task_group
from airflow.timetables.interval import CronDataIntervalTimetable

from kmedrift.airflow import DriftBranchOperator, DriftStoreHook, DriftTaskGroup, HSICOperator, MMDDriftOperator
from kmedrift.kernels import Gaussian
from kmedrift.monitor import Monitor
from kmedrift.sources import FileSource, SqlSource, Window

SAMPLES = os.environ["SAMPLES"]
BATCH = SAMPLES + "/{{ params.batch }}.parquet"
REFERENCE = f"{SAMPLES}/reference.parquet"
ALERTS = ["connection:drift_alerts"]
COLUMNS = ["distance", "dest", "air_time"]
CHECK = {"reference": REFERENCE, "columns": COLUMNS, "channels": ALERTS}


def case(dag_id, **options):
    defaults = {"store_conn_id": "kmedrift_default", "retry_delay": timedelta(0), **options.pop("default_args", {})}
    return DAG(dag_id, params={"batch": "clean"}, default_args=defaults, **options)


def after(task_id="after", **options):
    return EmptyOperator(task_id=task_id, **options)


class FileNotifier(BaseNotifier):
    template_fields = ("text",)

    def __init__(self, text):
        super().__init__()
        self.text = text

    def notify(self, context):
        with open(Path(os.environ["SCRATCH"], "notified"), "a") as file:
            print(self.text, file=file)


class BrokenNotifier(BaseNotifier):
    def notify(self, context):
        raise OSError("down")


with case("fail"):
    notifiers = [BrokenNotifier(), FileNotifier("{{ alert.title }}, {{ drift.status }}")]
    monitor = Monitor(name="flights", seed=2**62 + 5)
    MMDDriftOperator(task_id="check", monitor=monitor, batch=BATCH, retries=1, notifiers=notifiers, **CHECK) >> after()

for on_drift in ("skip", "continue"):
    with case(on_drift):
        assets = {"outlets": [Asset("checked")], "drift_asset": Asset("drifted")}
        check = MMDDriftOperator(task_id="check", batch=FileSource(BATCH), on_drift=on_drift, **assets, **CHECK)
        check >> after() >> after("whatever_happens", trigger_rule="all_done")

with case("branch"):
    branch = DriftBranchOperator(
        task_id="check", batch=BATCH, if_ok="publish", if_drift="quarantine", if_inconclusive="wait", **CHECK
    )
    branch >> [after("publish"), after("quarantine"), after("wait")]

with case("mapped"):
    batches = [f"{SAMPLES}/clean.parquet", f"{SAMPLES}/faulty.parquet"]
    MMDDriftOperator.partial(task_id="check", on_drift="skip", **CHECK).expand(batch=batches) >> after()
    MMDDriftOperator.partial(task_id="shared", monitor="shared", on_drift="continue", **CHECK).expand(batch=batches)
    branches = DriftBranchOperator.partial(task_id="branch", if_ok="publish", if_drift=None, **CHECK)
    branches.expand(batch=batches[1:]) >> after("publish")

with case("loop"):

    @task_group
    def again():
        HSICOperator(task_id="check", monitor="looped", batch=BATCH, x="distance", y="air_time", min_effect=0.3)

    again.loop(max_iterations=2)

with case("decorated"):

    @task
    def name(params=None):
        return params["batch"]

    @task.drift(on_drift="continue", **CHECK)
    def check_frame(name, run_id=None, **context):
        import pandas as pd

        assert run_id == context["dag_run"].run_id
        return pd.read_parquet(f"{SAMPLES}/{name}.parquet")

    check_frame(name())

with case("independence"):
    HSICOperator(task_id="leak", batch=BATCH, x=["distance"], y=["air_time"], channels=ALERTS)
    HSICOperator(task_id="tied", batch=BATCH, x=["distance"], y=["air_time"], min_effect=0.3)

with case("other_tests"):
    by_distance = {"kind": "kernel", "kernel": Gaussian(1).on("distance").to_dict(), "estimator": "block"}
    MMDDriftOperator(task_id="given", batch=BATCH, test=by_distance, on_drift="continue", **CHECK)
    MMDDriftOperator(task_id="learned", batch=BATCH, test="locations", on_drift="continue", **CHECK)

with case("model_tests"):
    by_route = {"kind": "conditional", "given": ["origin", "distance"]}
    MMDDriftOperator(task_id="given", batch=BATCH, test=by_route, on_drift="continue", **CHECK)
    normal = {"kind": "goodness_of_fit", "model": {"mean": [100], "covariance": [400]}}
    MMDDriftOperator(task_id="model", batch=BATCH, test=normal, columns=["air_time"])

with case("dependence"):
    pair = {"x": "distance", "y": "air_time", "batch": BATCH}
    HSICOperator(task_id="matches", reference=REFERENCE, max_change=0.3, **pair)
    HSICOperator(task_id="grouped", group="origin", on_drift="continue", **pair)
    flights = {"batch": {"conn_id": "warehouse", "table": "flights", "window": "time_hour"}, "period": "1D"}
    HSICOperator(task_id="paired", key=["carrier", "flight"], columns=["dest"], batch_time="2013-03-05", **flights)
    HSICOperator(task_id="time", kind="time", batch=BATCH, time_column="time_hour", columns=["month"], max_effect=0.1)

with case("storage"):
    MMDDriftOperator(task_id="path", batch=ObjectStoragePath(f"file://{BATCH}"), **CHECK)
    MMDDriftOperator(task_id="connection", batch={"conn_id": "lake", "path": f"file://{BATCH}"}, **CHECK)

with case("interval", schedule=CronDataIntervalTimetable("@daily", "UTC"), start_date=pendulum.datetime(2013, 1, 1)):
    independent = {"x": "distance", "y": "air_time", "on_drift": "continue"}
    HSICOperator(
        task_id="open", batch={"conn_id": "warehouse", "table": "flights", "window": "time_hour"}, **independent
    )
    window = Window("time_hour", "{{ data_interval_start }}", "{{ data_interval_end }}")
    HSICOperator(
        task_id="bounded", batch=SqlSource("connection:warehouse", table="flights", window=window), **independent
    )
    HSICOperator(task_id="whole", batch=BATCH, time_column="time_hour", period="1D", **independent)

with case("waiting"):
    flights = {"conn_id": "warehouse", "table": "flights", "window": "time_hour"}
    wait = "{{ '6h' if task_reschedule_count else '9999w' }}"  # as if it had run out by the second turn
    HSICOperator(task_id="check", batch=flights, period="1D", batch_time="2013-03-05", wait=wait, **independent)

with case("wrong"):
    wrong = {"batch": BATCH, "reference": REFERENCE, "retries": 1}
    MMDDriftOperator(task_id="no_store", store_conn_id=None, **wrong)
    MMDDriftOperator(task_id="no_connection", store_conn_id="absent", **wrong)
    MMDDriftOperator(task_id="no_sql", **wrong | {"batch": {"conn_id": "lake", "table": "t"}})
    MMDDriftOperator(task_id="bad_level", alpha=2, **wrong)
    HSICOperator(task_id="no_columns", **wrong)

with case("hook"):

    @task
    def statuses():
        return DriftStoreHook().query("SELECT status FROM kmedrift_results WHERE monitor = :name", name="hook.check")

    MMDDriftOperator(task_id="check", batch=BATCH, **CHECK) >> statuses()

with case("options", default_args={"seed": 11, "timezone": pendulum.timezone("Asia/Tokyo")}):
    MMDDriftOperator(task_id="templated", batch=BATCH, alpha="{{ 1 / 50 }}", **CHECK)
    MMDDriftOperator.partial(task_id="mapped", batch=BATCH, volume=False, **CHECK).expand(alpha=[0.03, 0.04])

    @task.drift(alpha=0.05, seed=12, **CHECK)
    def decorated():
        return f"{SAMPLES}/clean.parquet"

    decorated()

with case("partitioned", schedule=CronPartitionTimetable("0 0 * * *", timezone="America/New_York", run_offset=-1)):
    flights = {"conn_id": "warehouse", "table": "flights", "window": "time_hour"}
    HSICOperator(task_id="check", batch=flights, period="1D", x="distance", y="air_time", on_drift="continue")

with case("extras"):
    HSICOperator(task_id="source", batch={"conn_id": "shop", "table": "orders"}, x="a", y="b", on_drift="continue")
    HSICOperator(task_id="encrypted_source", batch={"conn_id": "encrypted", "table": "orders"}, x="a", y="b")
    MMDDriftOperator(task_id="encrypted_store", batch=BATCH, store_conn_id="encrypted", **CHECK)

with case("lineage"):
    secret = os.environ.get("LINEAGE_SECRET", "")
    pair = {"x": "a", "y": "b", "on_drift": "continue"}
    hidden = {"store_conn_id": None, "store": f"{os.environ['AIRFLOW_HOME']}/{secret}.db"}
    channels = [f"{os.environ.get('LINEAGE_CHANNEL', 'json://127.0.0.1')}?token={secret}"]
    HSICOperator(
        task_id="table",
        batch={"conn_id": "shop", "table": "orders"},
        channels=channels,
        outlets=[Asset("file:///checked.csv")],
        **hidden,
        **pair,
    )
    keys = {"source": {"url": os.environ.get("LINEAGE_URL"), "query": "SELECT * FROM public.orders"}}
    HSICOperator(task_id="query", monitor=keys | {"channels": channels}, **hidden, **pair)
    MMDDriftOperator(
        task_id="files",
        monitor=Monitor(name="files", channels=channels, store=hidden["store"]),
        batch=SAMPLES + "/{batch_key}.parquet",
        batch_key="faulty",
        reference=REFERENCE,
        columns=COLUMNS,
        store_conn_id=None,
    )

with case("csv"):

    @task.drift(reference="${SCRATCH}/reference.csv")
    def check():
        import pandas as pd

        return pd.read_csv(Path(os.environ["SCRATCH"], "batch.csv"))

    check()

with case("group", user_defined_macros={"scratch": lambda: os.environ["SCRATCH"]}):
    (
        DriftTaskGroup("group", columns=COLUMNS, quarantine="{{ scratch() }}/quarantine/{{ task.task_id }}.parquet")
        >> after()
    )
