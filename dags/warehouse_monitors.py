"""Run every monitor of a folder, such as `kmedrift init` writes. Unpause it to replay two months of 2013."""

import pendulum
from airflow.sdk import DAG

from kmedrift.airflow import DriftTaskGroup

with DAG(
    "warehouse_monitors",
    schedule="@daily",
    start_date=pendulum.datetime(2013, 1, 2, tz="America/New_York"),
    end_date=pendulum.datetime(2013, 3, 1, tz="America/New_York"),
    catchup=True,
    max_active_runs=1,
    doc_md=__doc__,
):
    DriftTaskGroup("warehouse", store_conn_id="kmedrift_default", on_drift="continue")
