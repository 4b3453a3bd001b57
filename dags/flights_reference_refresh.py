"""Store each month as the reference for the next, for monitors with `reference: {kind: fixed, name: last-month}`."""

import pendulum
from airflow.sdk import DAG
from airflow.timetables.interval import CronDataIntervalTimetable

from kmedrift.airflow import ReferenceOperator

with DAG(
    "flights_reference_refresh",
    schedule=CronDataIntervalTimetable("@monthly", timezone="America/New_York"),
    start_date=pendulum.datetime(2013, 1, 1, tz="America/New_York"),
    end_date=pendulum.datetime(2013, 3, 1, tz="America/New_York"),
    catchup=True,
    doc_md=__doc__,
):
    ReferenceOperator(
        task_id="refresh",
        monitor="monitors/flights.yaml",
        name="last-month",
        source={"conn_id": "warehouse", "table": "flights", "window": "time_hour"},
        reason="monthly refresh",
        store_conn_id="kmedrift_default",
    )
