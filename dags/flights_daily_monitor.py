"""Each night, judge the day that has just ended by the days before it. Unpause it to replay three months of 2013."""

import pendulum
from airflow.sdk import DAG, Asset

from kmedrift.airflow import HSICOperator, MMDDriftOperator

with DAG(
    "flights_daily_monitor",
    schedule="@daily",
    start_date=pendulum.datetime(2013, 1, 2, tz="America/New_York"),
    end_date=pendulum.datetime(2013, 4, 1, tz="America/New_York"),
    catchup=True,
    max_active_runs=1,
    default_args={"store_conn_id": "kmedrift_default", "retries": 2},
    doc_md=__doc__,
):
    MMDDriftOperator(
        task_id="drift",
        monitor="monitors/flights.yaml",
        on_drift="continue",
        drift_asset=Asset("flights_drifted"),
    )
    # A bad join would cut the tie between a flight's distance and its time in the air.
    HSICOperator(
        task_id="air_time_follows_distance",
        batch={"conn_id": "warehouse", "table": "flights", "window": "time_hour"},
        period="1D",
        x=["distance"],
        y=["air_time"],
        min_effect=0.5,
        channels=["connection:drift_alerts"],
    )
