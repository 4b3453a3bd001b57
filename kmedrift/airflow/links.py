"""The links between a task and its report in Airflow's UI."""

from __future__ import annotations

from typing import Any
from urllib.parse import quote

from airflow.configuration import conf
from airflow.sdk import BaseOperatorLink

URL_PREFIX = "/kmedrift"


def base_url() -> str:
    return (conf.get("api", "base_url", fallback="") or "").rstrip("/")


def pages_url() -> str:
    return f"{base_url()}{URL_PREFIX}/"


def task_url(dag_id: str, task_id: str, run_id: str) -> str:
    return "{}/dags/{}/runs/{}/tasks/{}".format(base_url(), *(quote(each, "") for each in (dag_id, run_id, task_id)))


class ReportLink(BaseOperatorLink):
    """Airflow asks for it in the worker once the task has ended, also if it failed."""

    name = "Drift report"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return pages_url() + operator.report_address
