"""Fixtures for tests that store and alert. A conftest imports those it needs."""

from datetime import timedelta

import pytest

from kmedrift import times
from kmedrift.store import Store
from tests.support.postgres import shared_server
from tests.support.webhook import Webhook


@pytest.fixture(params=["sqlite", "postgresql"])
def store_url(request, tmp_path):
    """The URL of an empty database, once for each kind."""
    return f"sqlite:///{tmp_path / 'store.db'}" if request.param == "sqlite" else shared_server().new_database()


@pytest.fixture
def store(store_url):
    with Store(store_url) as opened:
        yield opened


@pytest.fixture
def webhook():
    with Webhook() as hook:
        yield hook


@pytest.fixture
def wait(monkeypatch):
    """`wait(hours=3)` moves the monitors' clock on."""

    def move(**duration):
        earlier = times.now
        monkeypatch.setattr(times, "now", lambda: earlier() + timedelta(**duration))

    return move
