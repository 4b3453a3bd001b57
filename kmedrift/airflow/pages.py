"""The pages as Airflow's API server mounts them. It leaves a mounted application open to all, so we guard our own."""

from contextlib import AbstractContextManager
from functools import cache

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagDetails
from airflow.api_fastapi.core_api.security import GetUserDep
from airflow.configuration import conf
from airflow.models import DagModel

from kmedrift.airflow.hooks import DriftStoreHook
from kmedrift.store import Store
from kmedrift.web.app import MayRead, create_app

_NO_DAG = "(no DAG)"  # no DAG can have this id, so only the right to read every DAG covers it


def _access(user: GetUserDep) -> MayRead:
    @cache
    def may_read(dag_id: str | None) -> bool:
        team = DagModel.get_team_name(dag_id) if dag_id and hasattr(DagModel, "get_team_name") else None
        details = DagDetails(id=dag_id or _NO_DAG, **({"team_name": team} if team else {}))
        return get_auth_manager().is_authorized_dag(method="GET", details=details, user=user)

    return may_read


def _open_store() -> AbstractContextManager[Store]:
    return DriftStoreHook(conf.get("kmedrift", "store_conn_id", fallback=DriftStoreHook.default_conn_name)).open()


app = create_app(_open_store, _access)
