import pytest

from kmedrift.store import Store
from tests.support.pages import client_of


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "store.db") as opened:
        yield opened


@pytest.fixture
def get(store):
    client = client_of(store)

    def page(address, reads="*", **headers):
        return client.get(address, headers=headers | ({"reads": reads} if reads else {}))

    return page
