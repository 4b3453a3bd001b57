"""The DAG that test_stack.py runs under a real scheduler."""

import os
from datetime import timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG

from kmedrift.airflow import MMDDriftOperator

with DAG("shop", default_args={"retries": 2, "retry_delay": timedelta(0)}):
    check = MMDDriftOperator(
        task_id="check",
        monitor="shop/orders",
        batch=f"{os.environ['TABLES']}/batch.parquet",
        reference=f"{os.environ['TABLES']}/reference.parquet",
        store_conn_id="drift_store",
        channels=["connection:drift_alerts"],
    )
    check >> EmptyOperator(task_id="publish")
