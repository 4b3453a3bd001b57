"""The SQL store. `Store` owns connections and transactions; each other module queries one kind of record."""

from kmedrift.store.database import Store

__all__ = ["Store"]
