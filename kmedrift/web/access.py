"""Who may see a monitor and act on it, and whether a request comes from the pages themselves."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

# Whether the user has a right on a DAG. It is asked of None for a monitor that no DAG has run.
Right = Callable[[str | None], bool]


@dataclass(frozen=True)
class User:
    name: str
    may_read: Right
    may_edit: Right


def covers(right: Right, dags: Collection[str]) -> bool:
    """Batches are judged against one another, so a monitor that several DAGs share needs the right on them all."""
    return all(map(right, dags)) if dags else right(None)


def is_same_origin(headers: Mapping[str, str], own_urls: Collection[str]) -> bool:
    """Another site's form is sent with the user's cookie, but cannot set or remove any of these headers."""
    if "sec-fetch-site" in headers:
        return headers["sec-fetch-site"] == "same-origin"
    if "origin" in headers:  # all that a browser sends over plain HTTP
        return headers["origin"] in {"{0.scheme}://{0.netloc}".format(urlsplit(url)) for url in own_urls}
    return headers.get("authorization", "").lower().startswith("bearer ")
