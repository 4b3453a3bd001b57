"""The pages as Airflow's API server mounts them. It leaves a mounted application open to all, so we guard our own."""

from contextlib import AbstractContextManager
from functools import cache, partial
from typing import Literal
from urllib.parse import urlencode

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagDetails
from airflow.api_fastapi.core_api.security import GetUserDep
from airflow.configuration import conf
from airflow.models import DagModel

from kmedrift.airflow.connections import channel_url
from kmedrift.airflow.hooks import DriftStoreHook
from kmedrift.airflow.links import base_url, pages_url, task_url
from kmedrift.store import Store
from kmedrift.web.access import User
from kmedrift.web.app import Host, create_app

_NO_DAG = "(no DAG)"  # no DAG can have this id, so only a right on every DAG covers it


def _user(user: GetUserDep) -> User:
    @cache
    def may(method: Literal["GET", "PUT"], dag_id: str | None) -> bool:
        team = DagModel.get_team_name(dag_id) if dag_id and hasattr(DagModel, "get_team_name") else None
        details = DagDetails(id=dag_id or _NO_DAG, **({"team_name": team} if team else {}))
        return get_auth_manager().is_authorized_dag(method=method, details=details, user=user)

    return User(user.get_name(), partial(may, "GET"), partial(may, "PUT"))


def _open_store() -> AbstractContextManager[Store]:
    return DriftStoreHook(conf.get("kmedrift", "store_conn_id", fallback=DriftStoreHook.default_conn_name)).open()


def _login(then: str) -> str:
    return f"{base_url()}/api/v2/auth/login?{urlencode({'next': then})}"


app = create_app(
    Host(open_store=_open_store, user=_user, url=pages_url(), login=_login, task=task_url, connections=channel_url)
)
