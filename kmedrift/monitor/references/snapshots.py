"""Stored row samples as `Reference` objects. They never change, so a process that replays many batches keeps them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from threading import Lock
from typing import Any, TypeVar

import sqlalchemy as sa

from kmedrift.errors import StoreError
from kmedrift.reference.packing import profile_in
from kmedrift.reference.profiles.profile import Profile
from kmedrift.reference.snapshot import Reference
from kmedrift.store import references

_Read = TypeVar("_Read")
_CACHE_BYTES = 32 * 2**20  # as stored; some ten times that in memory
_cache: dict[tuple[str, object], tuple[Any, int]] = {}  # least recently used first
_lock = Lock()
_AT_ONCE = 32


def load(connection: sa.Connection, snapshot_ids: Iterable[str | None]) -> Reference:
    """The snapshots joined, oldest first."""
    if not (parts := _read(connection, snapshot_ids, Reference.from_bytes)):
        raise StoreError("the reference's rows are no longer in the store")
    return Reference.join(parts.values())


def profiles(connection: sa.Connection, snapshot_ids: Iterable[str | None]) -> dict[str, Profile]:
    return {name: profile for name, profile in _read(connection, snapshot_ids, profile_in).items() if profile}


def _read(
    connection: sa.Connection, snapshot_ids: Iterable[str | None], read: Callable[[bytes], _Read]
) -> dict[str, _Read]:
    """In the order of the ids. One that a rerun in another process has just replaced is left out."""
    ids = [each for each in snapshot_ids if each]
    with _lock:
        found = {each: _cache.pop((each, read)) for each in ids if (each, read) in _cache}
    missing = sorted(set(ids) - found.keys())
    for start in range(0, len(missing), _AT_ONCE):
        stored = references.load_snapshots(connection, missing[start : start + _AT_ONCE])
        found |= {each: (read(content), len(content)) for each, content in stored.items()}
    with _lock:
        _cache.update({(name, read): each for name, each in found.items()})
        size = sum(length for _, length in _cache.values())
        while size > _CACHE_BYTES:
            size -= _cache.pop(next(iter(_cache)))[1]
    return {each: found[each][0] for each in ids if each in found}
