"""The link from a task to its report in Airflow's UI."""

from __future__ import annotations

from typing import Any

from airflow.configuration import conf
from airflow.sdk import BaseOperatorLink

URL_PREFIX = "/kmedrift"


def pages_url() -> str:
    return f"{(conf.get('api', 'base_url', fallback='') or '').rstrip('/')}{URL_PREFIX}/"


class ReportLink(BaseOperatorLink):
    """Airflow asks for it in the worker once the task has ended, also if it failed."""

    name = "Drift report"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return pages_url() + operator.report_address
