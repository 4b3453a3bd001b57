"""What a service answered over HTTP. Apprise reports only whether it was a success, and keeps the headers to itself."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any

from kmedrift import times

_METHODS = ("request", "get", "post", "put", "patch", "delete")


@dataclass
class Exchange:
    """One request. Without a `status` it had no answer."""

    is_sent: bool = True
    status: int | None = None
    retry_after: float | None = None  # seconds


_recorded: ContextVar[list[Exchange] | None] = ContextVar("exchanges", default=None)


@contextmanager
def recorded(service: Any) -> Iterator[list[Exchange]]:
    """The requests that this Apprise service makes within the block. Other users of Apprise notice nothing."""
    for kind in type(service).__mro__:
        plugin = vars(sys.modules[kind.__module__])
        if "requests" in plugin:
            plugin["requests"] = requests
    exchanges: list[Exchange] = []
    token = _recorded.set(exchanges)
    try:
        yield exchanges
    finally:
        _recorded.reset(token)


class _Requests:
    """Stands in for the module `requests`."""

    def __getattr__(self, name: str) -> Any:
        import requests

        original, exchanges = getattr(requests, name), _recorded.get()
        return partial(_record, exchanges, original) if name in _METHODS and exchanges is not None else original


requests = _Requests()


def _record(exchanges: list[Exchange], request: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    exchanges.append(exchange := Exchange())
    try:
        response = request(*arguments, **options)
    except requests.RequestException as error:
        exchange.is_sent = isinstance(error, requests.ReadTimeout)
        raise
    exchange.status, exchange.retry_after = response.status_code, _seconds(response.headers.get("Retry-After", ""))
    if exchange.status == 429:
        # Some plugins would sleep and send again, long after we have stopped waiting and put the alert back.
        raise requests.HTTPError("too many requests")
    return response


def _seconds(retry_after: str) -> float | None:
    """The header holds seconds or a date."""
    try:
        if retry_after.replace(".", "", 1).isdecimal():
            return float(retry_after)
        until = parsedate_to_datetime(retry_after)
        return max((until.replace(tzinfo=until.tzinfo or UTC) - times.now()).total_seconds(), 0)
    except (OverflowError, ValueError):
        return None
