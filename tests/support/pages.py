"""The pages under a prefix of another application, whose users are named by headers."""

from contextlib import nullcontext
from urllib.parse import urlencode

from fastapi import FastAPI, Header, HTTPException
from fastapi.testclient import TestClient

from kmedrift.web.access import User
from kmedrift.web.app import Host, create_app

HOME = "http://testserver/some/prefix/"


def user(reads: str | None = Header(None), edits: str = Header("")):
    """Each header lists DAGs, or has * for all."""
    if reads is None:
        raise HTTPException(401)
    return User("ana", *(lambda dag_id, own=own: own == "*" or dag_id in own.split() for own in (reads, edits)))


def client_of(store, **options):
    host = {
        "open_store": lambda: nullcontext(store),
        "user": user,
        "login": lambda then: "/login?" + urlencode({"next": then}),
        "task": lambda *names: "/tasks/" + "/".join(names),
    }
    server = FastAPI()
    server.mount("/some/prefix", create_app(Host(**host | options)))
    return TestClient(server, HOME, follow_redirects=False)
