"""Publish a staged load only if it matches the reference. Trigger it with `staged_with_fault` to see it stop."""

from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.sdk import DAG, Param

from kmedrift.airflow import MMDDriftOperator

with DAG(
    "flights_publish_gate",
    params={"table": Param("staged", enum=["staged", "staged_with_fault"])},
    doc_md=__doc__,
):
    gate = MMDDriftOperator(
        task_id="gate",
        batch={"conn_id": "warehouse", "table": "{{ params.table }}"},
        reference={"conn_id": "warehouse", "table": "reference"},
        store_conn_id="kmedrift_default",
        channels=["connection:drift_alerts"],
    )
    publish = SQLExecuteQueryOperator(
        task_id="publish",
        conn_id="warehouse",
        sql=["DELETE FROM published", "INSERT INTO published SELECT * FROM {{ params.table }}"],
    )
    gate >> publish
