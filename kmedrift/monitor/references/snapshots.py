"""Stored row samples as `Reference` objects. They never change, so a process that replays many batches keeps them."""

from __future__ import annotations

from collections.abc import Iterable
from threading import Lock

import sqlalchemy as sa

from kmedrift.errors import StoreError
from kmedrift.reference.snapshot import Reference
from kmedrift.store import references

_CACHE_BYTES = 32 * 2**20  # as stored; some ten times that in memory
_cache: dict[str, tuple[Reference, int]] = {}  # least recently used first
_lock = Lock()


def load(connection: sa.Connection, snapshot_ids: Iterable[str | None]) -> Reference:
    """The snapshots joined, oldest first."""
    ids = [each for each in snapshot_ids if each]
    with _lock:
        found = {each: _cache.pop(each) for each in ids if each in _cache}
    if missing := set(ids) - found.keys():
        stored = references.load_snapshots(connection, missing)
        found |= {each: (Reference.from_bytes(content), len(content)) for each, content in stored.items()}
    with _lock:
        _cache.update(found)
        size = sum(length for _, length in _cache.values())
        while size > _CACHE_BYTES:
            size -= _cache.pop(next(iter(_cache)))[1]
    # A rerun in another process may have just replaced one of them.
    parts = [found[each][0] for each in ids if each in found]
    if not parts:
        raise StoreError("the reference's rows are no longer in the store")
    return Reference.join(parts)
