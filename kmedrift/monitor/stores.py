"""Opening the store that a caller named. SQLAlchemy is imported only if there is one."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from kmedrift.environment import expand

if TYPE_CHECKING:
    from kmedrift.store import Store

# A URL or a path (with ${VARIABLES} if need be), a SQLAlchemy engine, or a Store.
StoreSpec = Any


@contextmanager
def opened(spec: StoreSpec) -> Iterator[Store]:
    """None opens the default store."""
    from kmedrift.store import Store

    if isinstance(spec, Store):
        yield spec
    else:
        with Store(expand(spec) if isinstance(spec, str) else spec) as store:
            yield store


@contextmanager
def opened_if_any(*specs: StoreSpec) -> Iterator[Store | None]:
    """The first store that is named."""
    spec = next((each for each in specs if each is not None), None)
    if spec is None:
        yield None
    else:
        with opened(spec) as store:
            yield store
