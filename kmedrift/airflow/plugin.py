"""The plugin that puts the pages into Airflow's UI. Every Airflow process imports it, so it loads them on first use."""

from __future__ import annotations

from typing import Any
from urllib.parse import urlsplit

from airflow.plugins_manager import AirflowPlugin

from kmedrift.airflow.links import URL_PREFIX, pages_url

_PATH = urlsplit(pages_url()).path  # without the host, so that the frame is of the UI's own origin and gets its cookie


async def _pages(scope: Any, receive: Any, send: Any) -> None:
    from kmedrift.airflow.pages import app

    await app(scope, receive, send)


class DriftPlugin(AirflowPlugin):
    name = "kmedrift"
    fastapi_apps = [{"app": _pages, "url_prefix": URL_PREFIX, "name": "kmedrift"}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {"name": "Drift monitors", "href": _PATH, "destination": "nav", "url_route": "kmedrift", "category": "browse"},
        {"name": "Drift", "href": _PATH + "?dag_id={DAG_ID}", "destination": "dag", "url_route": "kmedrift-dag"},
    ]
