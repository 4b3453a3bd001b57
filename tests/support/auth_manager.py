"""Airflow's simple auth manager has no permissions by DAG. This one does, as those used in production do."""

from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager


class DagAuthManager(SimpleAuthManager):
    """A user named `only_X` may read the DAG `X` and no other."""

    def is_authorized_dag(self, *, user, details=None, **rest):
        name = user.get_name()
        if name.startswith("only_") and details and details.id and details.id != name.removeprefix("only_"):
            return False
        return super().is_authorized_dag(user=user, details=details, **rest)
