"""The store, reached through an Airflow connection."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseHook

from kmedrift.airflow import connections
from kmedrift.alerts import ChannelSpec
from kmedrift.monitor import Monitor
from kmedrift.monitor.stores import opened

if TYPE_CHECKING:
    from kmedrift.monitor.incidents.delivery import Flushed
    from kmedrift.store import Store


class DriftStoreHook(BaseHook):
    """A store in a `postgres` or `sqlite` connection, or in a `kmedrift` one whose password is the store's URL."""

    conn_name_attr = "store_conn_id"
    default_conn_name = "kmedrift_default"
    conn_type = "kmedrift"
    hook_name = "kmedrift URL"

    def __init__(self, store_conn_id: str = default_conn_name) -> None:
        super().__init__()
        self.store_conn_id = store_conn_id

    @classmethod
    def get_ui_field_behaviour(cls) -> dict[str, Any]:
        return {
            "hidden_fields": ["host", "schema", "login", "port", "extra"],
            "relabeling": {"password": "URL of a store, database or alert channel"},
        }

    @contextmanager
    def open(self) -> Iterator[Store]:
        """The store, for the functions of `kmedrift.monitor`."""
        with ExitStack() as cleanup:
            yield open_store(connections.PREFIX + self.store_conn_id, cleanup)

    def query(self, sql: str, **parameters: Any) -> list[dict[str, Any]]:
        """The rows of a SELECT on the store's views, in which `:name` stands for a keyword argument."""
        with self.open() as store:
            return store.query(sql, **parameters)

    def flush(self, *, monitors: Iterable[Monitor] = (), channels: ChannelSpec = ()) -> Flushed:
        """Page for monitors that have gone silent, and send the alerts that wait. See `kmedrift.monitor.flush`."""
        from kmedrift.monitor import flush

        with self.open() as store:
            return flush(store, monitors=monitors, channels=channels, connections=connections.channel_url)


def open_store(location: Any, cleanup: ExitStack) -> Store:
    database = connections.database(location, cleanup)
    # With the URL alone the store sets its own waits, which tasks that write at once depend on.
    return cleanup.enter_context(opened(database if database is location else getattr(database, "url", database)))
